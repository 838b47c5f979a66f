"""RMSNorm and a matrix-vector product in one launch."""

from functools import partial

from tilecamp.exercises import decoding
from tilecamp.exercises.decoding import GAIN, MATRIX, X, Y, case, streaming

EXERCISE = decoding.exercise(
    "tl_norm_gemv",
    (X, GAIN, MATRIX),
    output=Y,
    reference=decoding.norm_gemv,
    tolerance=decoding.norm_gemv_error,
    listed=(
        case(5, 576, "shapes", eps=1e-5),
        case(8, 1024, "shapes", "faint", eps=1e-6),
        case(128, 2048, "budget", eps=1e-5),
    ),
    draw=partial(decoding.draw, values="faint", eps=4e-6),
    groups={"shapes": 2, "drawn": 1, "budget": 3},
    budgets={"budget": streaming(traffic=3.1)},
)
