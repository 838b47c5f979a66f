"""Softmax over the last axis in Triton, with a whole row in one tile."""

from dataclasses import replace
from typing import Any

import numpy as np

from tilecamp.authoring import Benchmark, Budget, Case, Exercise, Operand
from tilecamp.exercises.budgets import BUSY, has_long_rows, over_blocks
from tilecamp.exercises.reductions import odd_rows
from tilecamp.exercises.softmax import VALUES, allowed_error, reference

SHAPES = {(8, 256): "power_of_two", (1, 1): "padded", (3, 7): "padded", (17, 513): "padded"}
ROWS = tuple(Case({"N": rows, "M": width}) for rows, width in ((64, 1000), (16384, 1000), (16384, 4096)))


def softmax(values: Any) -> Any:
    return values.softmax(-1)


def read_once(case: Case) -> Budget | None:
    """A second walk along the rows would make the traffic 1.5."""
    if not has_long_rows(case):
        return None
    return over_blocks(replace(BUSY, traffic=1.1, launches=1), case.sizes["N"] > 32)


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    families = (
        (2, 128, "negative"),
        (257, 1000, "large"),
        (1025, 1500, "peaked"),
        (4097, 5000, "mixed"),
        (2, 128, "far_below"),
    )
    return [
        *(Case(odd_rows(generator, low, high), {}, values, group="drawn") for low, high, values in families),
        Case({**odd_rows(generator, 257, 500), "N": int(generator.integers(33, 80))}, group="drawn"),
    ]


EXERCISE = Exercise(
    id="tr_softmax",
    task="task12",
    file="triton_softmax.py",
    language="triton",
    inputs=(Operand("scores", ("N", "M"), "float32"),),
    output=Operand("output", ("N", "M"), "float32"),
    reference=reference,
    tolerance=allowed_error,
    listed=(
        *(Case({"N": rows, "M": columns}, group=group) for (rows, columns), group in SHAPES.items()),
        Case({"N": 1, "M": 4}, values="extreme", group="stable"),
    ),
    draw=draw,
    groups={"power_of_two": 1, "padded": 2, "stable": 1, "drawn": 2},
    values=VALUES,
    permits_copies=False,
    budgets=dict.fromkeys(("padded", "drawn"), read_once),
    benchmark=Benchmark(
        script="benchmark_triton_softmax.py",
        rows=ROWS,
        peer=softmax,
        independent=("N",),
        speed_case=ROWS[-1],
        bands=((1.0, 1.0), (0.7, 0.7), (0.4, 0.4)),
    ),
)
