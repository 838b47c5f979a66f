"""Record the launches of hand-written kernels, after the checks that Triton makes of their arguments."""

import dataclasses
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import triton.language as tl
from triton.backends.nvidia.compiler import CUDAOptions
from triton.tools.tensor_descriptor import TensorDescriptor

from tilecamp.languages.launches import CandidateCall, Chooser, LaunchSink
from tilecamp.languages.triton.guard import CONSTEXPR
from tilecamp.languages.triton.interception import Attempt, intercepted, jit_function
from tilecamp.languages.triton.proton import profiled
from tilecamp.languages.triton.signature import torch_dtype_name
from tilecamp.languages.triton.source import Transcript
from tilecamp.languages.triton.tuning import timed_parameters
from tilecamp.pytorch.stand_in import stands_in
from tilecamp.records.clues import clue
from tilecamp.records.program import Kernel, Scalar

LAUNCH_OPTIONS = frozenset(field.name for field in dataclasses.fields(CUDAOptions))

_installed = ExitStack()
sinks: list[LaunchSink] = []
"""Those that take hand-written kernels. The hooks of a language that is built on Triton pass them on."""


def install(sink: LaunchSink, arch: str, scratch: Path, for_gpu: Chooser | None = None) -> None:
    """Send this process's launches to the sink from now on, in place of any earlier sink."""
    _installed.close()
    _installed.enter_context(recording(sink, arch, for_gpu))


@contextmanager
def recording(sink: LaunchSink, arch: str, for_gpu: Chooser | None = None) -> Iterator[None]:
    """Send launches to the sink for a while."""
    sinks.append(sink)
    try:
        with intercepted(partial(record, sink), arch, for_gpu):
            yield
    finally:
        sinks.remove(sink)


@dataclass(frozen=True)
class Argument:
    parameter: str
    """The jit function's parameter that it was given for."""
    name: str
    """What messages call it."""
    value: Any
    is_constexpr: bool


def checked_call(
    sink: LaunchSink,
    kernel: Kernel,
    arguments: Sequence[Argument],
    attempt: Attempt,
    label: str,
    timed: Collection[str],
) -> CandidateCall:
    """`timed` names the parameters whose tensors keep what an autotuner's timing runs write."""
    if any(stands_in(each.value) for each in arguments):
        arguments = [_with_memory(each) for each in arguments]
    values = [_checked_value(sink, each) for each in arguments]
    tensors = [each for each in arguments if isinstance(each.value, torch.Tensor)]
    on_cpu = [each.name for each in tensors if not each.value.is_cuda]
    # With every tensor on the CPU the sink decides: a notebook without a GPU simulates that launch.
    if 0 < len(on_cpu) < len(tensors):
        sink.refuse(clue("argument_on_cpu", sink.site(), name=on_cpu[0]))
    for name, value in attempt.options.items():
        if not isinstance(value, int) or not 0 <= value < 1 << 16:
            sink.refuse(clue("nt_bad_option", sink.site(), name=name, value=value))
    # Triton starts nothing for a grid that is empty or negative.
    grid = tuple(max(operator.index(size), 0) for size in attempt.grid)
    timed_on = [at for at, each in enumerate(arguments) if each.parameter in timed]
    return CandidateCall(kernel, values, grid, attempt.options, label, timed_on)


def _with_memory(argument: Argument) -> Argument:
    """Triton takes a meta tensor as a null pointer, which is fine until it is read, like new memory."""
    if isinstance(argument.value, torch.Tensor) and argument.value.is_meta:
        return dataclasses.replace(argument, value=torch.empty_like(argument.value, device="cuda"))
    return argument


def _checked_value(sink: LaunchSink, argument: Argument) -> Any:
    value = argument.value
    if isinstance(value, torch.Tensor) and not argument.is_constexpr:
        return value
    if isinstance(value, tl.constexpr):
        value = value.value
    if value is None or isinstance(value, bool | int | float):
        return value
    if argument.is_constexpr and isinstance(value, str):
        return Scalar("str", value)
    if argument.is_constexpr and isinstance(value, tl.dtype) and torch_dtype_name(value):
        return Scalar("dtype", torch_dtype_name(value))
    return sink.refuse(clue("nt_bad_argument", sink.site(), name=argument.name, type=type(value).__name__))


def record(sink: LaunchSink, launched: Any, find_attempts: Callable[[], list[Attempt]]) -> None:
    """Record the launch of a hand-written kernel, or of its autotuner."""
    function = jit_function(launched)
    transcript = Transcript(function, sink)
    attempts = find_attempts()
    timed = timed_parameters(launched, attempts[0])
    calls = []
    for attempt in attempts:
        if unknown := sorted(set(attempt.keywords) - LAUNCH_OPTIONS):
            sink.refuse(clue("tr_unknown_keyword", sink.site(), name=unknown[0], kernel=function.__name__))
        if not 1 <= len(attempt.grid) <= 3 or not all(hasattr(size, "__index__") for size in attempt.grid):
            sink.refuse(clue("tr_bad_grid", sink.site(), grid=attempt.grid))
        flat = _FlatArguments(transcript, function.params, attempt)
        parameters = [each.name + f": {CONSTEXPR}" * each.is_constexpr for each in flat.arguments]
        kernel = transcript.kernel(parameters, flat.prologue)
        label = ", ".join(
            f"{name}={getattr(value, '__name__', value)}" for name, value in attempt.tuned.items()
        )
        calls.append(checked_call(sink, kernel, flat.arguments, attempt, label, timed))
    with profiled(function, attempts[0]):
        sink.launch(calls)


class _FlatArguments:
    """A Program's arguments are tensors and scalars. The kernel's first statements rebuild anything else."""

    def __init__(self, transcript: Transcript, parameters: Sequence[Any], attempt: Attempt) -> None:
        self.arguments: list[Argument] = []
        self._transcript = transcript
        self._taken = set(attempt.arguments)
        self.prologue = [
            statement for each in parameters for statement in self._add(each, attempt.arguments[each.name])
        ]

    def _add(self, parameter: Any, value: Any) -> Iterator[str]:
        name = parameter.name
        is_constexpr = parameter.is_constexpr or isinstance(value, tl.constexpr | tl.dtype | str)
        value = value.value if isinstance(value, tl.constexpr) else value
        is_number = isinstance(value, int | float)
        if isinstance(value, tuple | TensorDescriptor) and not is_constexpr:
            yield f"{name} = {self._part(name, value)}"
        elif not is_number and not isinstance(value, list) and (text := self._transcript.literal(value)):
            yield f"{name}: {CONSTEXPR} = {text}"
        else:
            self.arguments.append(Argument(name, name, value, is_constexpr))
            if is_number and not is_constexpr and parameter.annotation_type:
                dtype = self._transcript.literal(tl.str_to_ty(parameter.annotation_type, None))
                yield f"{name} = triton.language.cast({name}, {dtype})"
            elif is_number and not is_constexpr and parameter.do_not_specialize:
                # Triton makes a constant of the argument 1, and an assignment undoes that.
                yield f"{name} = {name}"

    def _part(self, parameter: str, value: Any) -> str:
        """Source for a part of an argument, in terms of new parameters."""
        if isinstance(value, TensorDescriptor):
            parts = [self._part(parameter, each) for each in (value.base, value.shape, value.strides)]
            constants = [str(self._transcript.literal(each)) for each in (value.block_shape, value.padding)]
            return f"triton.language.make_tensor_descriptor({', '.join(parts + constants)})"
        if isinstance(value, tuple | list):
            return f"({''.join(f'{self._part(parameter, each)}, ' for each in value)})"
        number = sum(each.parameter == parameter for each in self.arguments)
        name = f"{parameter}_{number}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self.arguments.append(Argument(parameter, name, value, False))
        return name
