"""Transposing a matrix in TileLang, with reads and writes both coalesced."""

from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises.copy import exactly
from tilecamp.exercises.spec import Benchmark, Budget, Case, Exercise, Operand

SQUARE = {"BLOCK_M": 64, "BLOCK_N": 64}
OBLONG = {"BLOCK_M": 32, "BLOCK_N": 64}
LISTED = (
    Case({"M": 64, "N": 64}, SQUARE, group="whole_tiles"),
    Case({"M": 96, "N": 128}, OBLONG, group="whole_tiles"),
    Case({"M": 3, "N": 7}, SQUARE, group="ragged"),
    Case({"M": 65, "N": 130}, SQUARE, group="ragged"),
    Case({"M": 128, "N": 256}, SQUARE, group="coalesced"),
)


def reference(values: Array) -> Array:
    return values.T


def transposed_copy(values: Any) -> Any:
    return values.t().contiguous()


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    short, long = (int(generator.integers(*ends)) for ends in ((2, 100), (129, 300)))
    return [
        Case({"M": short, "N": long}, OBLONG, "mixed", group="drawn"),
        Case({"M": long, "N": short}, OBLONG, "large", group="drawn"),
        Case({"M": 1, "N": long}, SQUARE, group="drawn"),
    ]


TL_TRANSPOSE = Exercise(
    id="tl_transpose",
    task="task5",
    file="transpose.py",
    function="tl_transpose",
    language="tilelang",
    inputs=(Operand("A", ("M", "N"), "float32"),),
    output=Operand("B", ("N", "M"), "float32"),
    reference=reference,
    tolerance=exactly,
    listed=LISTED,
    draw=draw,
    groups={"whole_tiles": 2, "ragged": 2, "coalesced": 4, "drawn": 2},
    permits_copies=False,
    # Without staging, one side uses at most 16 bytes of each 32-byte sector.
    budgets={"coalesced": Budget(coalescing=0.8)},
    benchmark=Benchmark(
        script="benchmark_transpose.py",
        rows=tuple(
            Case({"M": n, "N": n}, tile)
            for n in (256, 2048, 8192)
            for tile in ({"BLOCK_M": 32, "BLOCK_N": 32}, SQUARE)
        ),
        peer=transposed_copy,
        independent=("M",),
        speed_case=Case({"M": 8192, "N": 8192}, SQUARE),
        bands=((2.4, 1.0), (1.6, 0.7), (1.1, 0.4)),
    ),
)
