"""RMSNorm, the products for queries, keys and values, RoPE and the cache's new row, in one launch."""

import numpy as np

from tilecamp.authoring import Array, Case, Operand, rounding
from tilecamp.exercises import decoding
from tilecamp.exercises.cases import at_most
from tilecamp.exercises.decoding import GAIN, X, between, norm_gemv, norm_gemv_error, streaming

INPUTS = (
    X,
    GAIN,
    Operand("W", ("R", "D", "K"), "bfloat16"),
    *(Operand(name, ("S", "D/2"), "float32", part=("D/2",)) for name in ("sin_table", "cos_table")),
    Operand("position", ("1",), "int32", indexes="S", as_shares=True),
    *(
        Operand(name, ("G", "S", "D"), "bfloat16", in_place=True, part=("G", "D"))
        for name in ("keys", "values")
    ),
)


def placed(heads: Array, now: int, keys: Array, values: Array) -> tuple[Array, Array, Array]:
    """The heads, and the caches with the last of them in the row `now`."""
    groups = len(keys)
    keys[:, now], values[:, now] = heads[-2 * groups : -groups], heads[-groups:]
    return heads, keys, values


def qkv_rope(
    x: Array,
    gain: Array,
    weights: Array,
    sin_table: Array,
    cos_table: Array,
    position: Array,
    keys: Array,
    values: Array,
    eps: float,
) -> tuple[Array, Array, Array]:
    heads, (now,) = norm_gemv(x, gain, weights, eps), position
    sin, cos, (low, high) = sin_table[now], cos_table[now], np.split(heads[: -len(keys)], 2, -1)
    heads[: -len(keys)] = np.concatenate((low * cos - high * sin, low * sin + high * cos), -1)
    return placed(heads, now, keys, values)


def allowed_error(
    expected: tuple[Array, ...],
    x: Array,
    gain: Array,
    weights: Array,
    sin_table: Array,
    cos_table: Array,
    position: Array,
    keys: Array,
    values: Array,
    eps: float,
) -> tuple[Array, Array, Array]:
    """No sine or cosine is above 1, so a rotated feature has at most the errors of both in its pair."""
    errors = norm_gemv_error(norm_gemv(x, gain, weights, eps), x, gain, weights, eps)
    errors = errors + np.roll(errors, errors.shape[-1] // 2, -1) + rounding(expected[0], "bfloat16")
    return placed(errors, position[0], np.zeros_like(keys), np.zeros_like(values))


def case(heads: tuple[int, int, int], width: int, length: int, group: str, values: str = "normal") -> Case:
    """`heads` has the number of queries, the number of keys, and the features of each."""
    queries, groups, features = heads
    sizes = {"R": queries + 2 * groups, "G": groups, "D": features, "K": width, "S": length}
    return Case(sizes, values=values, group=group, scalars={"eps": 1e-5})


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    groups, shared, length = map(int, generator.integers((1, 1, 9), (4, 4, 40)))
    return [
        case(
            (groups * shared, groups, 48), decoding.drawn_width(generator, 128, 900), length, "drawn", "faint"
        ),
        case((2, 1, 32), decoding.drawn_width(generator, 1600, 2048), length, "budget"),
    ]


EXERCISE = decoding.exercise(
    "tl_qkv_rope",
    INPUTS,
    output=Operand("heads", ("R", "D"), "bfloat16"),
    reference=qkv_rope,
    tolerance=allowed_error,
    values=decoding.families(INPUTS, first={"position": between(0, 0)}, last={"position": between(1, 1)}),
    listed=(
        case((1, 1, 16), 64, 4, "shapes", "first"),
        case((4, 2, 16), 576, 7, "shapes", "last"),
        case((2, 1, 64), 1024, 16, "budget"),
    ),
    draw=draw,
    case_problem=lambda case: at_most("G", "(R - 1) / 2", 2 * case.sizes["G"] < case.sizes["R"]),
    groups={"shapes": 3, "drawn": 2, "budget": 3},
    budgets={"budget": streaming(traffic=3.1, rows=lambda case: case.sizes["R"] * case.sizes["D"] // 2)},
)
