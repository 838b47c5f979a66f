"""A matrix of four-bit weights times a vector, added to the residual."""

from functools import partial

import numpy as np

from tilecamp.authoring import Array, Operand, rounding
from tilecamp.exercises import decoding, int4
from tilecamp.exercises.decoding import GROUP, RESIDUAL, X, Y, case, rounded_terms_error, streaming

PACKED = Operand("packed", ("N", f"K/{int4.PER_WORD}"), "int32")
SCALES = Operand("scales", ("N", f"K/{GROUP}"), "bfloat16")


def gemv_residual(x: Array, packed: Array, scales: Array, residual: Array) -> Array:
    return np.asarray(residual + int4.dequantise(packed, scales) @ x)


def allowed_error(expected: Array, x: Array, packed: Array, scales: Array, residual: Array) -> Array:
    """A weight may be rounded once it is scaled, and the product before it is added."""
    rounded = rounding(expected, "bfloat16") + rounding(expected - residual, "bfloat16")
    return np.asarray(rounded + rounded_terms_error(x, int4.dequantise(packed, scales)))


EXERCISE = decoding.exercise(
    "tl_gemv_residual_int4",
    (X, PACKED, SCALES, RESIDUAL),
    file="int4_products.py",
    output=Y,
    reference=gemv_residual,
    tolerance=allowed_error,
    listed=(case(5, 576, "shapes"), case(128, 2048, "budget")),
    draw=partial(decoding.draw, values="positive"),
    groups={"shapes": 2, "drawn": 1, "budget": 3},
    budgets={"budget": streaming(traffic=2.2)},
)
