"""A matrix product whose weights have four bits, and are unpacked on the chip."""

from dataclasses import replace
from typing import Any

import numpy as np

from tilecamp.authoring import Benchmark, Budget, Case, Exercise, Operand, epsilon, rounding, summation
from tilecamp.exercises import int4
from tilecamp.exercises.budgets import rounded_up, whole
from tilecamp.exercises.gemm import flops, sizes
from tilecamp.exercises.int4 import GROUP, MASK, OFFSET, PER_WORD, SHIFTS
from tilecamp.exercises.spec import Values
from tilecamp.exercises.values import COMMON
from tilecamp.records.dtypes import Array

TILE = {"BLOCK_M": 16, "BLOCK_N": 64}
PACKED, SCALES = 1, 2


def reference(inputs: Array, packed: Array, scales: Array) -> Array:
    return inputs @ int4.dequantise(packed, scales).T


def tolerance(expected: Array, inputs: Array, packed: Array, scales: Array) -> Array:
    """Each weight may be rounded to float16 once. The sums are float32."""
    terms = np.abs(inputs) @ np.abs(int4.dequantise(packed, scales)).T
    return rounding(expected, "float16") + (epsilon("float16") / 2 + summation(inputs.shape[1])) * terms


def by_torch(inputs: Any, packed: Any, scales: Any) -> Any:
    import torch

    levels = torch.stack([(packed >> shift) & MASK for shift in SHIFTS], -1).view(*scales.shape, GROUP)
    return inputs @ ((levels - OFFSET).half() * scales[..., None]).flatten(1).T


def with_weights(family: Values) -> Values:
    """The family gives X. Words have any bits, and scales differ widely but keep the result finite."""

    def values(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
        if position == PACKED:
            return generator.integers(-(2**31), 2**31, shape)
        if position == SCALES:
            return 2 ** generator.uniform(-10, -5, shape)
        return family(generator, shape, position)

    return values


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    def drawn(rows: tuple[int, int]) -> dict[str, int]:
        count, columns, groups = map(int, generator.integers((rows[0], 130, 2), (rows[1], 250, 6)))
        return sizes(count, columns | 1, groups * GROUP)

    return [
        Case(drawn((1, 16)), TILE, "mixed", group="drawn"),
        Case(drawn((33, 64)), {"BLOCK_M": 32, "BLOCK_N": 128}, "large", group="drawn"),
        Case(drawn((17, 32)), TILE, group="drawn"),
    ]


def budget(case: Case) -> Budget:
    """Each block reads its rows of X and its words once. Weights in float16 would take four times as much."""
    rows, columns, depth = (case.sizes[name] for name in "MNK")
    tile_rows, tile_columns = case.options["BLOCK_M"], case.options["BLOCK_N"]
    blocks = whole(rows, tile_rows) // tile_rows * (whole(columns, tile_columns) // tile_columns)
    moved = blocks * (2 * tile_rows * depth + tile_columns * depth / 2 + 2 * tile_rows * tile_columns)
    least = 2 * rows * depth + columns * depth / 2 + 2 * rows * columns
    limits = Budget(traffic=rounded_up(1.5 * moved / least), scratch=1, blocks=min(blocks, 2))
    # With few rows, unpacking is much of the arithmetic, and tensor cores gain little.
    return replace(limits, tensor_cores=True, product_flops=flops(case)) if rows >= 16 else limits


EXERCISE = Exercise(
    id="tl_gemm_int4",
    task="task14",
    file="gemm_int4.py",
    language="tilelang",
    inputs=(
        Operand("X", ("M", "K"), "float16"),
        Operand("packed", ("N", f"K/{PER_WORD}"), "int32"),
        Operand("scales", ("N", f"K/{GROUP}"), "float16"),
    ),
    output=Operand("Y", ("M", "N"), "float16"),
    reference=reference,
    tolerance=tolerance,
    listed=(
        Case(sizes(16, 64, 128), TILE, group="one_group"),
        Case(sizes(16, 256, 512), TILE, group="groups"),
        Case(sizes(1, 70, 256), TILE, group="ragged"),
        Case(sizes(19, 129, 384), TILE, group="ragged"),
    ),
    draw=draw,
    groups={"one_group": 2, "groups": 3, "ragged": 2, "drawn": 3},
    values={name: with_weights(family) for name, family in COMMON.items()},
    budgets=dict.fromkeys(("groups", "ragged", "drawn"), budget),
    benchmark=Benchmark(
        script="benchmark_gemm_int4.py",
        rows=tuple(Case(sizes(16, *shape), TILE) for shape in ((256, 512), (4096, 4096), (16384, 8192))),
        peer=by_torch,
        compiled=True,
        independent=("M", "N"),
        speed_case=Case(sizes(16, 16384, 8192), TILE),
        bands=(),
        speed_points=0,
    ),
)
