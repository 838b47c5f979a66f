"""Softmax over the last axis, tile by tile."""

from dataclasses import replace
from typing import Any

import numpy as np

from tilecamp.authoring import Benchmark, Budget, Case, Exercise, Operand
from tilecamp.exercises.budgets import BUSY, LEAN, LEAN_ROWS, has_long_rows, over_blocks
from tilecamp.exercises.reductions import odd_rows
from tilecamp.exercises.softmax import VALUES, allowed_error, reference

TILE = {"BLOCK_N": 16, "BLOCK_M": 256}
SHAPES = {
    (1, 1): "ragged",
    (3, 7): "ragged",
    (16, 256): "whole_tiles",
    (17, 513): "ragged",
    (64, 4096): "whole_tiles",
}


def softmax(values: Any) -> Any:
    return values.softmax(-1)


def tl_softmax_budget(case: Case) -> Budget | None:
    """Honest kernels do about 10 operations an element, and up to 4 times that with a tile's padding."""
    rows = case.sizes["N"]
    if not has_long_rows(case):
        return None
    return over_blocks(replace(LEAN, arithmetic=128) if rows >= LEAN_ROWS else BUSY, rows > 32)


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    narrow = {"BLOCK_N": 8, "BLOCK_M": 128}
    families = (
        (2, 128, "negative", narrow),
        (129, 1000, "large", narrow),
        (257, 1500, "negative", TILE),
        (257, 1500, "mixed", TILE),
        (2000, 5000, "normal", TILE),
        (257, 1000, "peaked", narrow),
        (2, 100, "far_below", narrow),
    )
    return [
        Case(odd_rows(generator, low, high), tile, values, group="drawn")
        for low, high, values, tile in families
    ]


EXERCISE = Exercise(
    id="tl_softmax",
    task="task3",
    file="solution.py",
    language="tilelang",
    inputs=(Operand("A", ("N", "M"), "float32"),),
    output=Operand("B", ("N", "M"), "float32"),
    reference=reference,
    tolerance=allowed_error,
    listed=(
        *(Case({"N": rows, "M": columns}, TILE, group=group) for (rows, columns), group in SHAPES.items()),
        Case({"N": 1, "M": 4}, {"BLOCK_N": 1, "BLOCK_M": 4}, "extreme", group="stable"),
    ),
    draw=draw,
    groups={"whole_tiles": 3, "ragged": 3, "stable": 1, "drawn": 3},
    values=VALUES,
    budgets=dict.fromkeys(("whole_tiles", "drawn"), tl_softmax_budget),
    benchmark=Benchmark(
        script="benchmark_softmax.py",
        rows=tuple(
            Case({"N": rows, "M": 4096}, tile)
            for rows in (64, 1024, 16384)
            for tile in (TILE, {"BLOCK_N": 4, "BLOCK_M": 1024}, {"BLOCK_N": 1, "BLOCK_M": 4096})
        ),
        peer=softmax,
        independent=("N",),
        speed_case=Case({"N": 16384, "M": 4096}, {"BLOCK_N": 1, "BLOCK_M": 4096}),
        bands=((1.0, 1.0), (0.7, 0.7), (0.4, 0.4)),
    ),
)
