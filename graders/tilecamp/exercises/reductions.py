"""Reductions along the rows of a matrix: a sum in TileLang, and a maximum in NineToothed."""

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises.copy import exactly
from tilecamp.exercises.spec import Case, Exercise, Operand
from tilecamp.exercises.tolerance import summation

TILE = {"BLOCK_N": 8, "BLOCK_M": 128}
SUM_SHAPES = {
    (8, 128): "one_tile",
    (3, 7): "one_tile",
    (16, 512): "whole_tiles",
    (19, 300): "ragged",
}


def row_sum(values: Array) -> Array:
    return np.asarray(values.sum(axis=-1))


def allowed_sum_error(expected: Array, values: Array) -> Array:
    return np.asarray(summation(values.shape[-1]) * np.abs(values).sum(axis=-1))


def row_max(values: Array) -> Array:
    return np.asarray(values.max(axis=-1))


def odd_rows(generator: np.random.Generator, low: int, high: int) -> dict[str, int]:
    """A few rows of an odd length, which no tile divides."""
    return {"N": int(generator.integers(2, 50)), "M": int(generator.integers(low, high)) | 1}


def draw_row_sum(generator: np.random.Generator, full: bool) -> list[Case]:
    wide = {"BLOCK_N": 4, "BLOCK_M": 512}
    families = ((2, 128, "negative", TILE), (513, 1500, "mixed", wide), (2000, 4000, "positive", wide))
    return [
        Case(odd_rows(generator, low, high), tile, values, group="drawn")
        for low, high, values, tile in families
    ]


def draw_row_max(generator: np.random.Generator, full: bool) -> list[Case]:
    families = ((2, 64, "mixed"), (65, 1000, "negative"), (1025, 3000, "large"))
    return [Case(odd_rows(generator, low, high), {}, values, group="drawn") for low, high, values in families]


TL_ROW_SUM = Exercise(
    id="tl_row_sum",
    task="task3",
    file="row_sum.py",
    function="tl_row_sum",
    language="tilelang",
    inputs=(Operand("A", ("N", "M"), "float32"),),
    output=Operand("B", ("N",), "float32"),
    reference=row_sum,
    tolerance=allowed_sum_error,
    listed=tuple(Case({"N": n, "M": m}, TILE, group=group) for (n, m), group in SUM_SHAPES.items()),
    draw=draw_row_sum,
    groups={"one_tile": 1, "whole_tiles": 2, "ragged": 1, "drawn": 2},
)

NT_ROW_MAX = Exercise(
    id="nt_row_max",
    task="task3",
    file="ninetoothed_row_max.py",
    function="nt_row_max",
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
    draw=draw_row_max,
    groups={"whole_tiles": 1, "padding": 2, "drawn": 2},
)
