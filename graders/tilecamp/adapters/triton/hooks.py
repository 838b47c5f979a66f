"""Catch Triton's launches on a machine with no GPU, before anything is compiled."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from tilecamp import limits
from tilecamp.adapters.gpus import GPUS
from tilecamp.adapters.launches import Chooser

WARP_THREADS = 32
REGISTERS_PER_BLOCK = 65536
OPTIONS = ("num_warps", "num_stages")


@dataclass(frozen=True)
class Attempt:
    """A launch under one configuration, with its arguments by parameter name."""

    arguments: Mapping[str, Any]
    grid: tuple[Any, ...]
    options: Mapping[str, Any]
    tuned: Mapping[str, Any]
    """What the autotuner chose for this attempt; empty without one."""


Listener = Callable[[Any, Callable[[], list[Attempt]]], None]
"""Hears of a launch: the jit function, and a function that works out its attempts."""


def target(arch: str) -> Any:
    major, minor = GPUS[arch].capability
    return GPUTarget("cuda", 10 * major + minor, WARP_THREADS)


class StandInDriver:
    """Answers the questions that NineToothed and the autotuner ask about the GPU."""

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
        import torch

        return torch.device("cuda", 0)

    def get_device_properties(self, device: int) -> dict[str, int]:
        gpu = GPUS[self._arch]
        return {
            "max_shared_mem": gpu.shared_bytes,
            "max_num_regs": REGISTERS_PER_BLOCK,
            "multiprocessor_count": gpu.multiprocessors,
            "warpSize": WARP_THREADS,
        }

    def get_benchmarker(self) -> None:
        """Nothing is timed: every configuration is recorded instead."""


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

    def launch(function: Any, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> None:
        listener(function, lambda: [_attempt(function, args, kwargs, grid, {})])

    def tune(tuner: Any, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> None:
        function = tuner.fn
        choices = _differences([config.all_kwargs() for config in tuner.configs])
        listener(
            function,
            lambda: [
                _attempt(function, args, kwargs | settings, grid, varying)
                for settings, varying in spread(choices, limits.CANDIDATES)
            ],
        )

    with ExitStack() as stack:
        if for_gpu is None:
            stack.enter_context(replaced(driver, "_active", StandInDriver(arch)))
        for owner, ours in ((JITFunction, launch), (Autotuner, tune)):
            stack.enter_context(replaced(owner, "run", _either(for_gpu, owner.run, ours)))
        yield


def _either(for_gpu: Chooser | None, real: Callable[..., Any], ours: Callable[..., Any]) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        return (real if for_gpu and for_gpu([*args, *kwargs.values()]) else ours)(*args, **kwargs)

    return run


def spread(items: Sequence[Any], most: int) -> Sequence[Any]:
    """At most so many of the items, evenly spaced, with the first and the last among them."""
    if len(items) <= most:
        return items
    return [items[number * (len(items) - 1) // (most - 1)] for number in range(most)]


def _differences(configs: list[dict[str, Any]]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Pair each configuration with the settings in it that are not the same in all."""
    varying = {name for config in configs for name, value in config.items() if value != configs[0].get(name)}
    return [(config, {name: config[name] for name in config if name in varying}) for config in configs]


def _attempt(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], grid: Any, tuned: Mapping[str, Any]
) -> Attempt:
    named = {name: value for name, value in kwargs.items() if name in function.arg_names}
    arguments = dict(function.signature.bind(*args, **named).arguments)
    options = {name: kwargs[name] for name in OPTIONS if kwargs.get(name) is not None}
    return Attempt(arguments, tuple(grid(arguments) if callable(grid) else grid), options, tuned)
