"""Grouped-query attention for one token over a KV cache, split along the keys."""

import numpy as np

from tilecamp.authoring import Array, Benchmark, Budget, Case, Operand, epsilon, rounding, summation
from tilecamp.exercises import decoding, decoding_stock
from tilecamp.exercises.decoding import around, between

HEADS = ("B", "G", "P", "D")
INPUTS = (
    Operand("Q", HEADS, "bfloat16"),
    *(Operand(name, ("B", "G", "S", "D"), "bfloat16") for name in "KV"),
    Operand("positions", ("B",), "int32", indexes="S", as_shares=True),
)
VALUES = decoding.families(
    INPUTS,
    first={"positions": between(0, 0)},
    short={"positions": between(0.07, 0.12)},
    full={"positions": between(1, 1)},
    # Scores spread over hundreds, so that each part of the keys has a very different maximum.
    sharp={"Q": around(0, 6), "K": around(0, 6)},
    # Every score is below -100, so that a part with no keys wins if its maximum is 0.
    opposed={"Q": around(5, 0.25), "K": around(-5, 0.25), "positions": between(0.02, 0.2)},
)
TIMED = ((1, 8, 4, 128, 64), (1, 8, 4, 8192, 64), (8, 8, 4, 8192, 128))


def weights_of(queries: Array, keys: Array, positions: Array) -> Array:
    scores = queries @ keys.swapaxes(-1, -2) / np.sqrt(keys.shape[-1])
    np.copyto(scores, -np.inf, where=np.arange(keys.shape[-2]) > positions[:, None, None, None])
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def attention(queries: Array, keys: Array, values: Array, positions: Array) -> Array:
    return np.asarray(weights_of(queries, keys, positions) @ values)


def allowed_error(expected: Array, queries: Array, keys: Array, values: Array, positions: Array) -> Array:
    """Scores and sums in float32. The weights, and each part's result, may be rounded to bfloat16.

    An error in a score is a relative error in its weight. That reaches the result through the weight's
    own value, and again through the denominator.
    """
    length, width = keys.shape[-2:]
    in_scores = summation(width) * np.abs(queries) @ np.abs(keys).swapaxes(-1, -2) / np.sqrt(width)
    errors = weights_of(queries, keys, positions) * (in_scores + epsilon("bfloat16") + summation(length))
    moved = errors @ np.abs(values) + errors.sum(-1, keepdims=True) * np.abs(expected)
    return np.asarray(rounding(expected, "bfloat16") + moved)


def case(sizes: tuple[int, ...], group: str, values: str = "normal") -> Case:
    return Case(dict(zip("BGPSD", sizes, strict=True)), values=values, group=group)


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    shared, length, longer = map(int, generator.integers((2, 257, 1025), (6, 400, 1200)))
    return [
        case((2, 1, shared, length, 64), "drawn", "sharp"),
        case((1, 2, shared, length, 32), "drawn", "opposed"),
        case((1, 1, 4, longer, 64), "budget", "full"),
    ]


def budget(case: Case) -> Budget:
    """A second read of the keys costs 1.5. A short sequence leaves seven eighths of its cache unread."""
    return (
        Budget(launches=2, traffic=0.6)
        if case.values == "short"
        else Budget(launches=2, traffic=1.4, blocks=4, busiest=0.6)
    )


EXERCISE = decoding.exercise(
    "tl_decode_attention",
    INPUTS,
    output=Operand("output", HEADS, "bfloat16"),
    reference=attention,
    tolerance=allowed_error,
    values=VALUES,
    needs=("bf16",),
    listed=(
        case((1, 1, 1, 64, 32), "shapes", "first"),
        case((2, 3, 3, 200, 64), "shapes"),
        case((1, 1, 8, 128, 128), "shapes", "full"),
        case((1, 1, 4, 1024, 64), "budget", "full"),
        case((1, 1, 4, 2048, 64), "budget", "short"),
    ),
    draw=draw,
    groups={"shapes": 3, "drawn": 3, "budget": 4},
    budgets={"budget": budget},
    benchmark=Benchmark(
        script="benchmark_decode_attention.py",
        rows=tuple(case(sizes, "model", "full") for sizes in TIMED),
        peer=decoding_stock.flash,
        independent=("B", "G"),
        estimated=False,
        speed_case=case(TIMED[-1], "model", "full"),
        bands=((0.75, 1.0), (0.5, 0.7), (0.25, 0.4)),
    ),
)
