"""Catch Triton's launches on a machine with no GPU, before anything is compiled.

Heuristics, a `pre_hook` and a grid function all run at the launch. In capture, their tensors hold no values.
"""

import copy
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import JITFunction
from triton.tools.tensor_descriptor import TensorDescriptor

from tilecamp import limits
from tilecamp.hardware.gpus import GPUS, REGISTERS
from tilecamp.languages.launches import Chooser
from tilecamp.languages.triton import own_interpreter
from tilecamp.pytorch.tensors import unrecorded

WARP_THREADS = 32
OPTIONS = ("num_warps", "num_stages")


@dataclass(frozen=True)
class Attempt:
    """A launch under one configuration, with its arguments by parameter name."""

    arguments: Mapping[str, Any]
    grid: tuple[Any, ...]
    options: Mapping[str, Any]
    tuned: Mapping[str, Any]
    """What the autotuner chose for this attempt; empty without one."""
    keywords: Collection[str]
    """The launch's keywords that are not parameters."""


Listener = Callable[[Any, Callable[[], list[Attempt]]], None]
"""Hears of a launch: the jit function or its autotuner, and a function that works out its attempts."""


def target(arch: str) -> Any:
    major, minor = GPUS[arch].capability
    return GPUTarget("cuda", 10 * major + minor, WARP_THREADS)


class StandInDriver:
    """Answers the questions that NineToothed, the autotuner and a tutorial's launcher ask about the GPU."""

    def __init__(self, arch: str) -> None:
        self.utils = self
        self._arch = arch

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        return target(self._arch)

    def get_active_torch_device(self) -> Any:
        """`cuda`, wherever PyTorch has been told that there is a GPU."""
        return torch.device("cuda", 0) if torch.cuda.device_count() else torch.device("cpu")

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return GPUS[self._arch].capability

    def get_device_properties(self, device: int) -> dict[str, int]:
        gpu = GPUS[self._arch]
        return {
            "max_shared_mem": gpu.shared_bytes,
            "max_num_regs": REGISTERS,
            "multiprocessor_count": gpu.multiprocessors,
            "warpSize": WARP_THREADS,
        }

    def get_benchmarker(self) -> None:
        """Nothing is timed: every configuration is recorded instead."""


class StandInKernel:
    """What a launch or `warmup` returns. Nothing is compiled yet, so it claims a small kernel's needs."""

    n_regs, n_spills = 32, 0

    def __init__(self, launched: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._function = jit_function(launched)
        self._given = dict(zip(launched.arg_names, args, strict=False), **kwargs)
        self.name = self._function.__name__
        self.metadata = SimpleNamespace(name=self.name, shared=1024, num_warps=kwargs.get("num_warps", 4))

    def _init_handles(self) -> None:
        """Tutorials call this before they read `n_regs`."""

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        def launch(*args: Any, stream: Any = None) -> None:
            """The constexprs are already compiled in, and may be left out."""
            parameters = self._function.params
            if len(args) < len(parameters):
                parameters = [each for each in parameters if not each.is_constexpr]
            given = {each.name: value for each, value in zip(parameters, args, strict=True)}
            self._function[grid](**self._given | given)

        return launch


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = vars(owner)[name]
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def intercepted(listener: Listener, arch: str, for_gpu: Chooser | None = None) -> Iterator[None]:
    """Send every launch to the listener, in place of a GPU of this architecture.

    With `for_gpu` there is a real GPU, which keeps the launches whose arguments that function chooses.
    """

    def launch(launched: Any, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> StandInKernel:
        if not warmup:
            listener(launched, lambda: _attempts(launched, args, kwargs, grid, {}, set()))
        return StandInKernel(launched, args, kwargs)

    own_interpreter.switch_off()
    with ExitStack() as stack:
        if for_gpu is None:
            stack.enter_context(replaced(driver, "_active", StandInDriver(arch)))
        for owner in (JITFunction, Autotuner):
            stack.enter_context(replaced(owner, "run", _either(for_gpu, owner.run, launch)))
        yield


def _either(for_gpu: Chooser | None, real: Callable[..., Any], ours: Callable[..., Any]) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        given = [
            each.base if isinstance(each, TensorDescriptor) else each for each in (*args, *kwargs.values())
        ]
        return (real if for_gpu and for_gpu(given) else ours)(*args, **kwargs)

    return run


def spread(items: Sequence[Any], most: int) -> Sequence[Any]:
    """At most so many of the items, evenly spaced, with the first and the last among them."""
    if len(items) <= most:
        return items
    return [items[number * (len(items) - 1) // (most - 1)] for number in range(most)]


def jit_function(launched: Any) -> Any:
    """The function under any autotuners and heuristics."""
    return launched if isinstance(launched, JITFunction) else jit_function(launched.fn)


def _attempts(
    launched: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    grid: Any,
    tuned: Mapping[str, Any],
    hooks_run: set[Any],
) -> list[Attempt]:
    """Follow a launch through its decorators as Triton does, but into every configuration."""
    named = dict(zip(launched.arg_names, args, strict=False))
    if isinstance(launched, Heuristics):
        for name, heuristic in launched.values.items():
            kwargs = {**kwargs, name: heuristic({**named, **kwargs})}
        return _attempts(launched.fn, args, kwargs, grid, tuned, hooks_run)
    if not isinstance(launched, Autotuner):
        return [_attempt(launched, args, kwargs, grid, tuned)]
    configs = launched.configs
    if len(configs) > 1:
        launched.nargs = named
        configs = launched.prune_configs({**kwargs, "grid": grid, "warmup": False})
    launched.best_config = configs[0]
    attempts = []
    for config, varying in spread([*zip(configs, _differences(configs), strict=True)], limits.CANDIDATES):
        settings = dict(**kwargs, **config.all_kwargs())
        if hook := config.pre_hook:
            # The candidates share the steps before their launch, so a hook's `zero_()` is recorded once.
            code = getattr(hook, "__code__", hook)
            with unrecorded() if code in hooks_run else nullcontext():
                hook({**named, **settings})
            hooks_run.add(code)
        attempts += _attempts(launched.fn, args, settings, grid, {**tuned, **varying}, hooks_run)
    return [*spread(attempts, limits.CANDIDATES)]


def _differences(configs: Sequence[Any]) -> list[dict[str, Any]]:
    """For each configuration, the settings in it that are not the same in all."""
    settings = [config.all_kwargs() for config in configs]
    varying = {name for each in settings for name, value in each.items() if value != settings[0].get(name)}
    return [{name: each[name] for name in each if name in varying} for each in settings]


def _attempt(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], grid: Any, tuned: Mapping[str, Any]
) -> Attempt:
    named = {name: value for name, value in kwargs.items() if name in function.arg_names}
    try:
        bound = function.signature.bind(*args, **named)
    except TypeError as error:
        raise TypeError(f"{function.__name__}[grid](...): {error}") from None
    bound.apply_defaults()
    # The next configuration's hook may change a descriptor.
    arguments = {
        name: copy.copy(value) if isinstance(value, TensorDescriptor) else value
        for name, value in bound.arguments.items()
    }
    options = {name: kwargs[name] for name in OPTIONS if kwargs.get(name) is not None}
    sizes = grid(arguments) if callable(grid) else grid
    if not isinstance(sizes, Sequence):
        raise TypeError(f"a grid is a tuple such as ({sizes},), or a function that returns one")
    return Attempt(arguments, tuple(sizes), options, tuned, kwargs.keys() - named)
