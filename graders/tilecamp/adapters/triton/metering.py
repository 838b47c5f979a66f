"""Lets a meter see the floating-point work of one Walker. Any other Walker runs as it did."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import triton.language as tl

from tilecamp.adapters.triton.expressions import plain
from tilecamp.adapters.triton.lanes import Lanes
from tilecamp.adapters.triton.numerics import is_floating
from tilecamp.adapters.triton.walker import Walker

ORDINARY = {
    **{f"f{name}": (name, 1) for name in ("add", "sub", "mul")},
    **{f"{name}{rest}": (name, 1) for name in ("min", "max") for rest in ("numf", "imumf")},
    **dict.fromkeys(("fp_to_fp", "fp_ext", "fp_trunc", "si_to_fp"), ("cast", 0)),
    **{name: (name, 0) for name in ("fabs", "floor", "ceil")},
    "fma": ("fma", 2),
    "clampf": ("clamp", 2),
}
"""The builder's methods, each with its name in a profile and its FLOPs an element."""
SPECIAL = {
    **dict.fromkeys(("fdiv", "precise_divf", "approx_divf"), "div"),
    **{name: name for name in ("frem", "cos", "sin", "exp", "exp2", "log", "log2", "sqrt")},
    "precise_sqrt": "sqrt",
}


class Watcher(Protocol):
    def arithmetic(self, name: str, special: bool, flops: int, result: Lanes) -> None: ...

    def fold(self, name: str, size: int, length: int, of_floats: bool) -> None: ...

    def product(self, left: Lanes, right: Lanes, result: Lanes) -> None: ...


def watch(walker: Walker, watcher: Watcher) -> None:
    folding = False

    def after(method: str, report: Callable[..., None]) -> None:
        original = getattr(walker.builder, f"create_{method}", None)

        def watched(*args: Any, **kwargs: Any) -> Any:
            assert original is not None
            result = original(*args, **kwargs)
            if not folding and (method == "dot" or is_floating(result.data)):
                report(result, *args)
            return result

        setattr(walker.builder, f"create_{method}", watched)

    def arithmetic(name: str, special: bool, flops: int) -> Callable[..., None]:
        return lambda result, *_: watcher.arithmetic(name, special, flops, result)

    def library(result: Lanes, _library: str, _path: str, symbol: str, *_: Any) -> None:
        watcher.arithmetic(symbol.removeprefix("__nv_"), True, 1, result)

    def as_one_operation(function: Any, name: str) -> None:
        """The calls of a fold's combining function are not counted one by one."""
        original = walker.replacements[function]

        def watched(input: Any, axis: Any, *args: Any, **kwargs: Any) -> Any:
            nonlocal folding
            tile = (input if isinstance(input, tl.tensor) else input[0]).handle
            folding = True
            result = original(input, axis, *args, **kwargs)
            folding = False
            size = math.prod(tile.shape)
            length = size if plain(axis) is None else tile.shape[plain(axis)]
            watcher.fold(name, size, length, is_floating(tile.data))
            return result

        walker.replacements[function] = watched

    for method, (name, flops) in ORDINARY.items():
        after(method, arithmetic(name, False, flops))
    for method, name in SPECIAL.items():
        after(method, arithmetic(name, True, 1))
    after("extern_elementwise", library)
    after("dot", lambda result, left, right, *_: watcher.product(left, right, result))
    as_one_operation(tl.reduce, "reduce")
    as_one_operation(tl.core._reduce_with_indices, "reduce_with_indices")
    as_one_operation(tl.associative_scan, "scan")
