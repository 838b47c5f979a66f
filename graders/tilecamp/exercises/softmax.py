"""Softmax over the last axis: a whole row at once in NineToothed, and tile by tile in TileLang."""

from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises.reductions import odd_rows
from tilecamp.exercises.spec import Benchmark, Case, Exercise, Operand
from tilecamp.exercises.tolerance import epsilon, summation

TILE = {"BLOCK_N": 16, "BLOCK_M": 256}
SHAPES = {
    (1, 1): "ragged",
    (3, 7): "ragged",
    (16, 256): "whole_tiles",
    (17, 513): "ragged",
    (64, 4096): "whole_tiles",
}


def reference(values: Array) -> Array:
    powers = np.exp(values - values.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def allowed_error(expected: Array, values: Array) -> Array:
    """Relative, since most outputs are tiny. Rounding an exponent of size x costs about x epsilons."""
    exponent = np.abs(values) + np.abs(values.max(axis=-1, keepdims=True))
    relative = summation(values.shape[-1]) + epsilon("float32") * (16 + 4 * exponent)
    return np.asarray(expected * relative + 4 * np.finfo(np.float32).tiny)


def softmax(values: Any) -> Any:
    return values.softmax(-1)


def extreme(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    return np.resize(np.array([-1000.0, 0.0, 1000.0, 1.0]), shape)


def draw_tl_softmax(generator: np.random.Generator, full: bool) -> list[Case]:
    narrow = {"BLOCK_N": 8, "BLOCK_M": 128}
    families = (
        (2, 128, "negative", narrow),
        (129, 1000, "large", narrow),
        (257, 1500, "negative", TILE),
        (257, 1500, "mixed", TILE),
        (2000, 5000, "normal", TILE),
    )
    return [
        Case(odd_rows(generator, low, high), tile, values, group="drawn")
        for low, high, values, tile in families
    ]


def draw_nt_softmax(generator: np.random.Generator, full: bool) -> list[Case]:
    families = ((2, 128, "negative"), (129, 500, "large"), (129, 1000, "mixed"), (1025, 2000, "normal"))
    return [Case(odd_rows(generator, low, high), {}, values, group="drawn") for low, high, values in families]


NT_SOFTMAX = Exercise(
    id="nt_softmax",
    task="task3",
    file="ninetoothed_softmax.py",
    function="nt_softmax",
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
    draw=draw_nt_softmax,
    groups={"whole_tiles": 1, "ragged": 1, "stable": 2, "drawn": 2},
    values={"extreme": extreme},
)

TL_SOFTMAX = Exercise(
    id="tl_softmax",
    task="task3",
    file="solution.py",
    function="tl_softmax",
    language="tilelang",
    inputs=(Operand("A", ("N", "M"), "float32"),),
    output=Operand("B", ("N", "M"), "float32"),
    reference=reference,
    tolerance=allowed_error,
    listed=(
        *(Case({"N": rows, "M": columns}, TILE, group=group) for (rows, columns), group in SHAPES.items()),
        Case({"N": 1, "M": 4}, {"BLOCK_N": 1, "BLOCK_M": 4}, "extreme", group="stable"),
    ),
    draw=draw_tl_softmax,
    groups={"whole_tiles": 3, "ragged": 3, "stable": 1, "drawn": 3},
    values={"extreme": extreme},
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
