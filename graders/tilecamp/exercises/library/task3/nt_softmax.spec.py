"""Softmax over the last axis, a whole row at once."""

import numpy as np

from tilecamp.authoring import Case, Exercise, Operand, busy
from tilecamp.exercises.reductions import odd_rows
from tilecamp.exercises.softmax import VALUES, allowed_error, reference


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    families = (
        (2, 128, "negative"),
        (129, 500, "large"),
        (129, 1000, "mixed"),
        (1025, 2000, "normal"),
        (1025, 1500, "peaked"),
        (2, 128, "far_below"),
    )
    return [Case(odd_rows(generator, low, high), {}, values, group="drawn") for low, high, values in families]


EXERCISE = Exercise(
    id="nt_softmax",
    task="task3",
    file="ninetoothed_softmax.py",
    language="ninetoothed",
    inputs=(Operand("scores", ("N", "M"), "float32"),),
    output=Operand("output", ("N", "M"), "float32"),
    reference=reference,
    tolerance=allowed_error,
    listed=(
        Case({"N": 8, "M": 256}, group="whole_tiles"),
        Case({"N": 3, "M": 7}, group="ragged"),
        Case({"N": 17, "M": 513}, group="ragged"),
        Case({"N": 1, "M": 4}, values="extreme", group="stable"),
    ),
    draw=draw,
    groups={"whole_tiles": 1, "ragged": 1, "stable": 2, "drawn": 2},
    values=VALUES,
    budgets=dict.fromkeys(("whole_tiles", "drawn"), busy()),
)
