"""SwiGLU, silu(gate) * up: fused in TileLang, and on the halves of one tensor in NineToothed."""

from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises.spec import Benchmark, Budget, Case, Exercise, Operand
from tilecamp.exercises.tolerance import epsilon, rounding
from tilecamp.exercises.values import mixed

BLOCK = {"BLOCK_N": 1024}
SHAPES = {
    (4, 2048): "whole_blocks",
    (1, 1): "ragged",
    (3, 7): "ragged",
    (5, 1537): "ragged",
    (16, 4096): "fused",
}


def reference(gate: Array, up: Array) -> Array:
    return np.asarray(gate * np.exp(-np.logaddexp(0, -gate)) * up)


def tolerance(expected: Array, gate: Array, up: Array) -> Array:
    """Twice the error of one store, since PyTorch also rounds silu to bfloat16 on the way.

    A sigmoid that is worked out in float32, by whichever formula, may also be off by a few epsilons of 1.
    """
    return np.asarray(2 * rounding(expected, "bfloat16") + 4 * epsilon("float32") * np.abs(gate * up))


def peer(gate: Any, up: Any) -> Any:
    from torch.nn.functional import silu

    return silu(gate) * up


def _halves(packed: Array) -> tuple[Array, Array]:
    half = packed.shape[-1] // 2
    return packed[..., :half], packed[..., half : 2 * half]


def packed_reference(packed: Array) -> Array:
    return reference(*_halves(packed))


def packed_tolerance(expected: Array, packed: Array) -> Array:
    return tolerance(expected, *_halves(packed))


def wide(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Far into both tails of the sigmoid.

    Below -88, exp(-x) overflows harmlessly, and the note on it would mislead when something else is wrong.
    """
    return np.maximum(mixed(generator, shape, position), -80)


def _drawn_sizes(generator: np.random.Generator, low: int, high: int, multiple: int = 1) -> dict[str, int]:
    return {"M": int(generator.integers(2, 20)), "N": multiple * int(generator.integers(low, high))}


def draw_tl_swiglu(generator: np.random.Generator, full: bool) -> list[Case]:
    narrow = {"BLOCK_N": 256}
    families = ((2, 256, "large", narrow), (257, 1000, "wide", narrow), (1025, 3000, "wide", BLOCK))
    return [
        Case(_drawn_sizes(generator, low, high), block, values, group="drawn")
        for low, high, values, block in families
    ]


def draw_nt_swiglu(generator: np.random.Generator, full: bool) -> list[Case]:
    families = ((1, 100, "large", ()), (100, 1000, "wide", ("packed",)), (1025, 2000, "wide", ()))
    return [
        Case(_drawn_sizes(generator, low, high, 2), {}, values, transposed, group="drawn")
        for low, high, values, transposed in families
    ]


TL_SWIGLU = Exercise(
    id="tl_swiglu",
    task="task5",
    file="swiglu.py",
    function="tl_swiglu",
    language="tilelang",
    inputs=(Operand("gate", ("M", "N"), "bfloat16"), Operand("up", ("M", "N"), "bfloat16")),
    output=Operand("output", ("M", "N"), "bfloat16"),
    reference=reference,
    tolerance=tolerance,
    listed=tuple(Case({"M": m, "N": n}, BLOCK, group=group) for (m, n), group in SHAPES.items()),
    draw=draw_tl_swiglu,
    groups={"whole_blocks": 1, "ragged": 2, "fused": 4, "drawn": 3},
    values={"wide": wide},
    # Naming gate twice in the formula counts as 4/3 of the least traffic; storing silu on the way, as 5/3.
    budgets={"fused": Budget(traffic=1.5, launches=1)},
    benchmark=Benchmark(
        script="benchmark_swiglu.py",
        rows=tuple(
            Case({"M": rows, "N": 4096}, {"BLOCK_N": block})
            for rows in (16, 1024, 16384)
            for block in (128, 1024)
        ),
        peer=peer,
        independent=("M",),
        speed_case=Case({"M": 16384, "N": 4096}, BLOCK),
        bands=((1.4, 1.0), (1.0, 0.7), (0.6, 0.4)),
    ),
)

NT_SWIGLU_PACKED = Exercise(
    id="nt_swiglu_packed",
    task="task5",
    file="ninetoothed_swiglu.py",
    function="nt_swiglu_packed",
    language="ninetoothed",
    inputs=(Operand("packed", ("M", "N"), "bfloat16"),),
    output=Operand("output", ("M", "N/2"), "bfloat16"),
    reference=packed_reference,
    tolerance=packed_tolerance,
    listed=(
        Case({"M": 4, "N": 4096}, group="whole_blocks"),
        Case({"M": 3, "N": 14}, group="ragged"),
        Case({"M": 5, "N": 2200}, group="ragged"),
        Case({"M": 6, "N": 200}, transposed=("packed",), group="transposed"),
    ),
    draw=draw_nt_swiglu,
    groups={"whole_blocks": 2, "ragged": 1, "transposed": 1, "drawn": 2},
    values={"wide": wide},
    permits_copies=False,
)
