"""The dot product of each pair of rows, summed across a warp by shuffles."""

from functools import partial

import numpy as np

from tilecamp.authoring import Array, Case, Exercise, Operand, summation
from tilecamp.exercises.reductions import odd_rows
from tilecamp.exercises.warps import by_shuffles, warps

SHAPES = {(4, 32): "one_each", (8, 256): "whole_warps", (3, 7): "ragged", (10, 300): "ragged"}


def row_dots(left: Array, right: Array) -> Array:
    return np.asarray((left * right).sum(axis=-1))


def allowed_error(expected: Array, left: Array, right: Array) -> Array:
    return np.asarray(summation(left.shape[-1]) * np.abs(left * right).sum(axis=-1))


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    families = ((2, 64, "negative", 4), (257, 600, "mixed", 2), (1025, 2000, "positive", 8))
    return [
        Case(odd_rows(generator, low, high), warps(count), values, group="drawn")
        for low, high, values, count in families
    ]


EXERCISE = Exercise(
    id="tl_warp_dot",
    task="task12",
    file="warp_dot.py",
    language="tilelang",
    inputs=(Operand("A", ("N", "M"), "float32"), Operand("B", ("N", "M"), "float32")),
    output=Operand("C", ("N",), "float32"),
    reference=row_dots,
    tolerance=allowed_error,
    listed=tuple(Case({"N": n, "M": m}, warps(4), group=group) for (n, m), group in SHAPES.items()),
    draw=draw,
    groups={"one_each": 1, "whole_warps": 2, "ragged": 2, "drawn": 3},
    permits_copies=False,
    budgets=dict.fromkeys(("whole_warps", "ragged", "drawn"), partial(by_shuffles, shuffles=16)),
)
