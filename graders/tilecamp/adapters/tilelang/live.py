"""TileLang in a student's own process: launches on CPU tensors go to the sink, and a GPU keeps the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import tilelang.cache
import torch
from tilelang.autotuner.tuner import AutoTuner
from tilelang.jit.kernel import JITKernel

from tilecamp.adapters.launches import LaunchSink
from tilecamp.adapters.pytorch import holds_cuda, poisoned
from tilecamp.adapters.tilelang.hooks import Hooks, replace_gpu, take_over_compiling
from tilecamp.clues import Stop


class CpuHooks(Hooks):
    def accepts(self, tensor: Any) -> bool:
        """The sink has the last word."""
        return True

    def empty(self, shape: Sequence[Any], dtype: Any) -> Any:
        return poisoned(torch.empty(shape, dtype=dtype, device="cpu"))

    def launch(self, variants: Sequence[Any], given: Sequence[Any]) -> Any:
        try:
            return super().launch(variants, given)
        except Stop as stop:
            self.sink.refuse(stop.clue)


class EitherKernel:
    """Stands for a JITKernel. It is compiled only once the GPU, or anything but a launch, needs it."""

    def __init__(self, hooks: Hooks, build: Callable[[], Any], func: Any, *args: Any, **options: Any) -> None:
        self.prim_func = func
        self._hooks, self._build, self._args, self._options = hooks, build, args, options

    @cached_property
    def _compiled(self) -> Any:
        return self._build()

    @cached_property
    def _simulated(self) -> Any:
        kernel = JITKernel.__new__(JITKernel)
        self._hooks.create(kernel, self.prim_func, *self._args, **self._options)
        return kernel

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return (self._compiled if holds_cuda(args) else self._simulated)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._compiled, name)


class _BesideGpu:
    def __init__(self, hooks: Hooks) -> None:
        self._hooks = hooks
        self._cached, self._tune = tilelang.cache.cached, AutoTuner.run
        self._tuning = False

    def cached(self, func: Any = None, *args: Any, **options: Any) -> Any:
        def build() -> Any:
            return self._cached(self._hooks.tracer.without_probes(func), *args, **options)

        return build() if self._tuning else EitherKernel(self._hooks, build, func, *args, **options)

    def tune(self, *args: Any, **kwargs: Any) -> Any:
        """The autotuner times real kernels on inputs of its own. The winner can then be simulated too."""
        self._tuning = True
        try:
            result = self._tune(*args, **kwargs)
        finally:
            self._tuning = False
        best = result.kernel
        outputs = list(best.adapter.result_idx)
        either = EitherKernel(
            self._hooks, lambda: best, best.prim_func, outputs, pass_configs=best.pass_configs
        )
        return replace(result, kernel=either)


def install(sink: LaunchSink, arch: str, has_gpu: bool) -> None:
    hooks = CpuHooks(sink, arch)
    if not has_gpu:
        replace_gpu(hooks)
        return
    beside = _BesideGpu(hooks)
    AutoTuner.run = lambda *args, **kwargs: beside.tune(*args, **kwargs)
    take_over_compiling(hooks, beside.cached)
