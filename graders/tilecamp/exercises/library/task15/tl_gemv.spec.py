"""A matrix times a vector, at the limit of the memory."""

from functools import partial

import numpy as np

from tilecamp.authoring import Array, Benchmark, rounding
from tilecamp.exercises import decoding, decoding_stock
from tilecamp.exercises.decoding import MATRIX, X, Y, case, streaming, sum_error

ROWS = ((576, 576), (2048, 2048), (2048, 8192), (16384, 2048))


def gemv(x: Array, weights: Array) -> Array:
    return np.asarray(weights @ x)


def allowed_error(expected: Array, x: Array, weights: Array) -> Array:
    return np.asarray(rounding(expected, "bfloat16") + sum_error(x, weights))


EXERCISE = decoding.exercise(
    "tl_gemv",
    (X, MATRIX),
    output=Y,
    reference=gemv,
    tolerance=allowed_error,
    listed=(case(8, 1024, "shapes"), case(5, 576, "shapes"), case(128, 2048, "budget")),
    draw=partial(decoding.draw, values="positive"),
    groups={"shapes": 2, "drawn": 1, "budget": 3},
    budgets={"budget": streaming(traffic=2.1)},
    benchmark=Benchmark(
        script="benchmark_gemv.py",
        rows=tuple(case(*shape, "model") for shape in ROWS),
        peer=decoding_stock.gemv,
        independent=("N",),
        speed_case=case(*ROWS[-1], "model"),
        bands=((0.95, 1.0), (0.7, 0.7), (0.4, 0.4)),
    ),
)
