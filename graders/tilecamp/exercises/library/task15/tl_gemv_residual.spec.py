"""A matrix times a vector, added to the residual in the same launch."""

from functools import partial

import numpy as np

from tilecamp.authoring import Array, rounding
from tilecamp.exercises import decoding
from tilecamp.exercises.decoding import MATRIX, RESIDUAL, X, Y, case, streaming, sum_error


def gemv_residual(x: Array, weights: Array, residual: Array) -> Array:
    return np.asarray(residual + weights @ x)


def allowed_error(expected: Array, x: Array, weights: Array, residual: Array) -> Array:
    """The product may be rounded before it is added, as a model's own code rounds it."""
    rounded = rounding(expected, "bfloat16") + rounding(expected - residual, "bfloat16")
    return np.asarray(rounded + sum_error(x, weights))


EXERCISE = decoding.exercise(
    "tl_gemv_residual",
    (X, MATRIX, RESIDUAL),
    output=Y,
    reference=gemv_residual,
    tolerance=allowed_error,
    listed=(case(5, 576, "shapes"), case(128, 2048, "budget")),
    draw=partial(decoding.draw, values="positive"),
    groups={"shapes": 1, "drawn": 1, "budget": 2},
    budgets={"budget": streaming(traffic=2.1)},
)
