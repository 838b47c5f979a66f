"""The maximum of each row of a matrix, which zero padding must not win."""

import numpy as np

from tilecamp.authoring import Array, Case, Exercise, Operand, busy, exactly
from tilecamp.exercises.reductions import odd_rows
from tilecamp.exercises.values import far_below


def row_max(values: Array) -> Array:
    return np.asarray(values.max(axis=-1))


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    families = ((2, 64, "mixed"), (65, 1000, "far_below"), (1025, 3000, "large"))
    return [Case(odd_rows(generator, low, high), {}, values, group="drawn") for low, high, values in families]


EXERCISE = Exercise(
    id="nt_row_max",
    task="task3",
    file="ninetoothed_row_max.py",
    language="ninetoothed",
    inputs=(Operand("matrix", ("N", "M"), "float32"),),
    output=Operand("output", ("N",), "float32"),
    reference=row_max,
    tolerance=exactly,
    listed=(
        Case({"N": 8, "M": 256}, group="whole_tiles"),
        Case({"N": 3, "M": 7}, values="negative", group="padding"),
        Case({"N": 17, "M": 513}, values="negative", group="padding"),
    ),
    draw=draw,
    groups={"whole_tiles": 1, "padding": 2, "drawn": 2},
    values={"far_below": far_below},
    budgets=dict.fromkeys(("whole_tiles", "drawn"), busy()),
)
