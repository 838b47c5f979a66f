"""A stand-in for a GPU's memory: CPU tensors, with real values, that say they are on `cuda`.

A mark on a tensor's storage makes the claim, and each result takes the mark from its operands.
"""

import atexit
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils import _device

from tilecamp.pytorch.addresses import note_address
from tilecamp.pytorch.custom_ops import call_as_on_gpu, custom_operator
from tilecamp.pytorch.graphs import Graph
from tilecamp.pytorch.tensors import ALLOCATIONS, CLAIMS, CUDA, names_cuda, poisoned, tensors_in

CPU = torch.device("cpu")
MARK = "claims_cuda"


def _storage(tensor: Any) -> Any:
    with torch._C.DisableTorchFunction():
        is_plain = tensor.is_cpu and tensor.layout == torch.strided and torch._C._has_storage(tensor)
        return tensor.untyped_storage() if is_plain else None


def stands_in(value: Any) -> bool:
    """Whether this is a CPU tensor that says it is on the GPU."""
    return isinstance(value, torch.Tensor) and hasattr(_storage(value), MARK)


def real_device(tensor: Any) -> str:
    """The type of the device that holds a tensor's values."""
    with torch._C.DisableTorchFunction():
        return str(tensor.device.type)


def _mark(values: Any, unless_among: Any = ()) -> None:
    kept = [_storage(each) for each in tensors_in(unless_among)]
    for storage in map(_storage, tensors_in(values)):
        if storage is not None and not any(storage is each for each in kept):
            setattr(storage, MARK, True)


def _is_gpu(device: Any) -> bool:
    return type(device) is int or names_cuda(device)


def _destinations(name: str, args: Any, kwargs: dict[str, Any]) -> Iterator[bool]:
    """For a call that names a device, whether it is the GPU."""
    if name in ("cuda", "cpu"):
        yield name == "cuda"
    if kwargs.get("device") is not None:
        yield _is_gpu(kwargs["device"])
    for value in args[1:2] if name in ("to", "type_as") else ():
        if isinstance(value, torch.Tensor):
            yield stands_in(value)
        elif isinstance(value, str | int | torch.device):
            yield _is_gpu(value)


class StandInMode(TorchFunctionMode):
    is_used = False
    """Until something in this process asks for `cuda`, calls pass straight through."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            return function(*args, **kwargs)
        name = getattr(function, "__name__", "")
        if function is torch.device or name == "_parse_to":
            return function(*args, **kwargs)
        if name in ("data_ptr", "untyped_storage") and _storage(args[0]) is not None:
            note_address(args[0])
        if kwargs.get("pin_memory"):
            kwargs = kwargs | {"pin_memory": False}
        default = _device.CURRENT_DEVICE
        if (
            names_cuda(default)
            and kwargs.get("device") is None
            and function in _device._device_constructors()
        ):
            # The mode behind `set_default_device` lies under this one, and would ask for a real GPU.
            kwargs = kwargs | {"device": default}
        to_gpu = next(_destinations(name, args, kwargs), None)
        StandInMode.is_used |= bool(to_gpu)
        if not self.is_used:
            return function(*args, **kwargs)
        operands = list(tensors_in((args, kwargs)))
        if not (to_gpu or any(map(stands_in, operands))):
            return function(*args, **kwargs)
        if name == "__get__" and (asked := getattr(function.__self__, "__name__", "")) in CLAIMS:
            return CLAIMS[asked]
        if name in ("get_device", "record_stream"):
            return 0 if name == "get_device" else None
        if name == "__repr__" or (name == "__format__" and args[0].dim()):
            return f"{function(*args, **kwargs)[:-1]}, device='{CUDA}')"
        if operator := custom_operator(function, args, kwargs):
            with self:
                return call_as_on_gpu(operator, args, kwargs)

        def compute() -> Any:
            __tracebackhide__ = True
            return _on_cpu(function, name, args, kwargs, to_gpu)

        is_new = name in ALLOCATIONS and "out" not in kwargs
        result = compute() if is_new else Graph.noting(compute, operands)
        if to_gpu is not False:
            _mark(result, unless_among=operands)
            if is_new and stands_in(result):
                poisoned(result)
        return result


def _on_cpu(function: Any, name: str, args: Any, kwargs: dict[str, Any], to_gpu: bool | None) -> Any:
    __tracebackhide__ = True
    if name in ("sort", "argsort") and len(args) <= 3:
        # Asked or not, a GPU's sort mostly keeps equal values in order, and tests come to rely on that.
        options = dict(zip(("dim", "descending"), args[1:], strict=False))
        return function(*args[:1], **options | kwargs | {"stable": True})
    if to_gpu is None:
        return function(*args, **kwargs)
    if name in ("cuda", "cpu"):
        return args[0] if stands_in(args[0]) == to_gpu else args[0].clone()
    if name == "to" and len(args) > 1 and _is_gpu(args[1]):
        args = (args[0], CPU, *args[2:])
    result = function(*args, **kwargs | ({"device": CPU} if _is_gpu(kwargs.get("device")) else {}))
    # A move between devices copies, where a move from the CPU to the CPU would not.
    is_shared = name in ("to", "type_as", "as_tensor", "asarray") and stands_in(result) != to_gpu
    return result.clone() if is_shared else result


def _loaded(storage: Any, location: str) -> Any:
    """For `torch.load`: the storage if it is to go to the GPU, and otherwise None."""
    if not names_cuda(location):
        return None
    StandInMode.is_used = True
    setattr(storage, MARK, True)
    return storage


def _inside(mode: StandInMode, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        __tracebackhide__ = True
        with mode:
            return function(*args)

    return call


def start(told_the_truth: Collection[str]) -> None:
    """From now on this process has `cuda` tensors. `describe_gpu` answers the questions about the device.

    The packages in `told_the_truth` would reach for a driver, so `is_available` is false for them.
    """
    mode, backward, generator = StandInMode(), BackwardCFunction.apply, torch.Generator

    def is_available() -> bool:
        return sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] not in told_the_truth

    def backward_on_gpu(context: Any, *gradients: Any) -> Any:
        """Autograd makes gradients where no mode sees it."""
        __tracebackhide__ = True
        if not mode.is_used:
            return backward(context, *gradients)
        _mark(gradients)
        with mode:
            return backward(context, *gradients)

    class AnyGenerator(type):
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, generator)

        def __call__(cls, device: Any = CPU) -> Any:
            return generator(CPU if _is_gpu(device) else device)

    replacements: list[tuple[Any, str, Any]] = [
        (torch.cuda, "is_available", is_available),
        (torch.cuda, "get_rng_state", lambda *_, **__: torch.get_rng_state()),
        (torch.cuda, "set_rng_state", lambda state, *_, **__: torch.set_rng_state(state)),
        (torch.cuda, "manual_seed", torch.default_generator.manual_seed),
        (torch.cuda, "manual_seed_all", torch.default_generator.manual_seed),
        (torch, "Generator", AnyGenerator("Generator", (), {"__module__": "torch"})),
        (torch.Tensor, "pin_memory", lambda tensor, *_, **__: tensor),
        (BackwardCFunction, "apply", backward_on_gpu),
        # A mode belongs to one thread.
        (threading.Thread, "_bootstrap_inner", _inside(mode, vars(threading.Thread)["_bootstrap_inner"])),
    ]
    torch.serialization.register_package(0, lambda storage: None, _loaded)
    for owner, name, value in replacements:
        setattr(owner, name, value)
    mode.__enter__()
    # Left on PyTorch's stack, a mode would be released after Python has shut down.
    atexit.register(mode.__exit__, None, None, None)
