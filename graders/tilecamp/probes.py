"""Calls to put inside a kernel, in TileLang, NineToothed or Triton: print, dump and assert.

They act only under `tilecamp dump` and `tilecamp debug --dump-mode normal`. Anywhere else they leave no trace
in the kernel. Lines are sorted by launch, by block, and then as the kernel's text would run in one thread.

In a TileLang dump, one element, as in `dump_tensor(A[row, 0], 0, 64)`, stands for the tensor from there on.
Cells past an edge are zero. Of a local array, the first thread's is dumped. In NineToothed, `device_assert`
also takes a tile of conditions, and names the first element that fails.
"""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

__all__ = ["device_assert", "dump_checkpoint", "dump_tensor", "printf"]

Arguments = ParamSpec("Arguments")


def _probe(declared: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """TileLang runs a kernel's Python, and so calls the wrapper.

    NineToothed pastes the declared function's source into the kernel, which is why each body is empty.
    """
    from tilecamp.languages.probe_calls import TRACERS

    @functools.wraps(declared)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        for trace in TRACERS.values():
            trace(declared, args, kwargs)

    return call


@_probe
def printf(format: str, *values: Any) -> None:
    """Print scalars with a format in the style of C: once a block, or once a thread if threads differ."""


@_probe
def dump_tensor(tensor: Any, desc: int, count: int | None = None) -> None:
    """Save the first `count` elements of a tile, or all of them. `desc` is the number of this site."""


@_probe
def dump_checkpoint(tensor: Any, desc: int, offset: Any, count: int) -> None:
    """Save `count` elements of a tile, starting `offset` elements in."""


@_probe
def device_assert(condition: Any, format: str = "", *values: Any) -> None:
    """Stop the run if the condition is false, naming the line and the block. The rest is as in printf."""
