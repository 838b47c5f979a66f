"""RMSNorm, the gate's and the up projection's products, and SwiGLU, in one launch."""

from functools import partial

import numpy as np

from tilecamp.authoring import Array, Operand, rounding
from tilecamp.exercises import decoding
from tilecamp.exercises.decoding import GAIN, X, Y, case, norm_gemv, norm_gemv_error, streaming

STEEPEST = 1.1
"""The largest slope of SiLU."""


def silu(gate: Array) -> Array:
    return np.asarray(gate / (1 + np.exp(-gate)))


def norm_swiglu(x: Array, gain: Array, weights: Array, eps: float) -> Array:
    gate, up = norm_gemv(x, gain, weights, eps)
    return np.asarray(silu(gate) * up)


def allowed_error(expected: Array, x: Array, gain: Array, weights: Array, eps: float) -> Array:
    gate, up = products = norm_gemv(x, gain, weights, eps)
    gate_error, up_error = norm_gemv_error(products, x, gain, weights, eps)
    carried = STEEPEST * gate_error * (np.abs(up) + up_error) + np.abs(silu(gate)) * up_error
    return np.asarray(2 * rounding(expected, "bfloat16") + carried)


EXERCISE = decoding.exercise(
    "tl_norm_swiglu",
    (X, GAIN, Operand("W", ("2", "N", "K"), "bfloat16")),
    output=Y,
    reference=norm_swiglu,
    tolerance=allowed_error,
    listed=(case(5, 576, "shapes", eps=1e-5), case(128, 1024, "budget", eps=1e-5)),
    draw=partial(decoding.draw, values="faint", eps=4e-6),
    groups={"shapes": 2, "drawn": 1, "budget": 3},
    budgets={"budget": streaming(traffic=3.1)},
)
