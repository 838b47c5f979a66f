"""Matrix multiplication in 8-bit floats, with a scale for each block."""

from dataclasses import replace

import numpy as np

from tilecamp.authoring import Benchmark, Budget, Case, Exercise, Operand, rounding
from tilecamp.exercises import fp8, gemm
from tilecamp.exercises.fp8 import GROUP
from tilecamp.exercises.gemm import sizes
from tilecamp.exercises.spec import Values
from tilecamp.exercises.values import COMMON, positive
from tilecamp.records.dtypes import Array

TILE, TALL = {"BLOCK_M": 64}, {"BLOCK_M": 128}
A_SCALES = 2
LARGEST = 448
"""Of float8_e4m3fn."""


def group_products(lhs: Array, rhs: Array, lhs_scales: Array, rhs_scales: Array) -> Array:
    """What each group along K adds to the result, as K/128 by M by N."""
    left, right = (each.reshape(len(each), -1, GROUP).swapaxes(0, 1) for each in (lhs, rhs))
    return left @ right.swapaxes(1, 2) * lhs_scales[:, :, None] * rhs_scales.T.repeat(GROUP, 1)[:, None]


def reference(*inputs: Array) -> Array:
    return group_products(*inputs).sum(axis=0)


def tolerance(expected: Array, *inputs: Array) -> Array:
    """Hopper sums 8-bit floats in about 14 bits, and cuts each term off at the last bit of the sum so far.

    A group's 128 terms of one sign can so lose 2**-7 of their sum. With both signs, most of the cuts cancel.
    """
    cuts = 2**-7 * np.abs(group_products(*inputs)) + 2**-10 * group_products(*map(np.abs, inputs))
    return rounding(expected, "bfloat16") + cuts.sum(axis=0)


def quantised(family: Values) -> Values:
    """The family gives A and B, stretched to the whole range of 8 bits. The scales differ widely."""

    def values(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
        if position >= A_SCALES:
            return 2 ** generator.uniform(-10, -4, shape)
        drawn = family(generator, shape, position)
        return drawn * (LARGEST / np.abs(drawn).max())

    return values


def fading(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Each later group adds so little to the first that a sum in bfloat16 would not move."""
    if position < A_SCALES:
        return quantised(positive)(generator, shape, position)
    scales = np.full(shape, 2.0**-10)
    if position == A_SCALES:
        scales[0] *= 600
    return scales


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    def drawn(most_groups: int) -> dict[str, int]:
        rows, columns, groups = map(int, generator.integers((129, 1, 2), (200, 3, most_groups + 1)))
        return sizes(rows | 1, columns * GROUP, groups * GROUP)

    return [
        Case(drawn(4), TILE, "mixed", group="drawn"),
        Case(drawn(8), TALL, "positive", group="drawn"),
        Case(sizes(int(generator.integers(2, 16)), GROUP, 24 * GROUP), TILE, "fading", group="drawn"),
    ]


def budget(case: Case) -> Budget | None:
    limits = gemm.on_tensor_cores(case)
    blocks = 2 if case.sizes["M"] > 128 else None
    return limits and replace(limits, product_bits=8, blocks=blocks)


EXERCISE = Exercise(
    id="tl_gemm_fp8",
    task="task14",
    file="gemm_fp8.py",
    language="tilelang",
    needs=("fp8",),
    inputs=(
        Operand("A", ("M", "K"), "float8_e4m3fn"),
        Operand("B", ("N", "K"), "float8_e4m3fn"),
        Operand("a_scales", (f"K/{GROUP}", "M"), "float32"),
        Operand("b_scales", (f"N/{GROUP}", f"K/{GROUP}"), "float32"),
    ),
    output=Operand("C", ("M", "N"), "bfloat16"),
    reference=reference,
    tolerance=tolerance,
    listed=(
        Case(sizes(64, 128, 128), TILE, group="one_group"),
        Case(sizes(128, 256, 384), TILE, group="groups"),
        Case(sizes(1, 128, 256), TILE, group="ragged"),
        Case(sizes(65, 256, 256), TILE, group="ragged"),
    ),
    draw=draw,
    groups={"one_group": 2, "groups": 3, "ragged": 2, "drawn": 3},
    values={name: quantised(family) for name, family in COMMON.items()} | {"fading": fading},
    budgets=dict.fromkeys(("groups", "ragged", "drawn"), budget),
    benchmark=Benchmark(
        script="benchmark_gemm_fp8.py",
        rows=tuple(Case(sizes(n, n, n), TALL) for n in (512, 1024, 4096)),
        peer=fp8.by_torch,
        independent=("M",),
        flops=gemm.flops,
        speed_case=Case(sizes(4096, 4096, 4096), TALL),
        bands=((0.6, 1.0), (0.45, 0.7), (0.25, 0.4)),
    ),
)
