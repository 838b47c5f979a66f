"""A blend of two matrices, translated from the Triton that NineToothed generates for it."""

import numpy as np

from tilecamp.authoring import Array, Case, Exercise, Operand, busy, epsilon
from tilecamp.exercises.budgets import is_large

TILE = {"BLOCK_M": 16, "BLOCK_N": 64}
TALL = {"BLOCK_M": 64, "BLOCK_N": 16}


def blend(first: Array, second: Array, shares: Array) -> Array:
    return np.asarray(first + shares * (second - first))


def allowed_error(expected: Array, first: Array, second: Array, shares: Array) -> Array:
    """A few roundings of the terms, however the formula is grouped."""
    terms = np.abs(first) + np.abs(shares) * (np.abs(first) + np.abs(second))
    return np.asarray(4 * epsilon("float32") * terms)


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    def sizes(low: int, high: int) -> dict[str, int]:
        return {axis: int(generator.integers(low, high)) | 1 for axis in "MN"}

    return [
        Case(sizes(2, 16), TILE, "mixed", group="drawn"),
        Case(sizes(65, 130), TALL, "large", ("second",), group="drawn"),
        Case(sizes(257, 300), TILE, group="drawn"),
    ]


EXERCISE = Exercise(
    id="tr_from_ninetoothed",
    task="task12",
    file="blend.py",
    function="blend",
    language="triton",
    inputs=(
        Operand("first", ("M", "N"), "float32"),
        Operand("second", ("M", "N"), "float32"),
        Operand("shares", ("N",), "float32"),
    ),
    output=Operand("output", ("M", "N"), "float32"),
    reference=blend,
    tolerance=allowed_error,
    listed=(
        Case({"M": 32, "N": 192}, TILE, group="whole_tiles"),
        Case({"M": 37, "N": 100}, TILE, group="ragged"),
        Case({"M": 48, "N": 70}, TILE, transposed=("first",), group="strided"),
    ),
    draw=draw,
    groups={"whole_tiles": 2, "ragged": 1, "strided": 1, "drawn": 2},
    permits_copies=False,
    budgets={"drawn": busy(splits=is_large)},
)
