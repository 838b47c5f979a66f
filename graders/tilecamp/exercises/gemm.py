"""Matrix multiplication, in both languages."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises.spec import Benchmark, Case, Exercise, Operand, Values
from tilecamp.exercises.tolerance import rounding, summation
from tilecamp.exercises.values import large, mixed, negative

TILE = {"BLOCK_N": 64, "BLOCK_M": 64, "BLOCK_K": 32}
PIPELINED = {"BLOCK_N": 128, "BLOCK_M": 128, "BLOCK_K": 64, "num_stages": 3}
SHAPES = {
    (64, 64, 32): "whole_tiles",
    (128, 64, 96): "whole_tiles",
    (65, 129, 73): "ragged",
    (256, 128, 128): "whole_tiles",
}


def matmul(lhs: Any, rhs: Any) -> Any:
    return lhs @ rhs


def allowed_error(dtype: str, expected: Array, lhs: Array, rhs: Array) -> Array:
    """A float32 sum, stored once in the output's dtype. A float16 accumulator is far outside this."""
    return np.asarray(rounding(expected, dtype) + summation(lhs.shape[-1]) * (np.abs(lhs) @ np.abs(rhs)))


def sizes(rows: int, columns: int, depth: int) -> dict[str, int]:
    return {"M": rows, "N": columns, "K": depth}


def flops(case: Case) -> float:
    return 2 * case.sizes["M"] * case.sizes["N"] * case.sizes["K"]


def drawn_sizes(generator: np.random.Generator, depths: tuple[int, int] = (33, 200)) -> Mapping[str, int]:
    rows, columns = generator.integers(2, 200, size=2)
    return sizes(int(rows), int(columns), int(generator.integers(*depths)))


def draw_tl_gemm(generator: np.random.Generator, full: bool) -> list[Case]:
    return [
        *(Case(drawn_sizes(generator), TILE, values, group="drawn") for values in ("large", "negative")),
        Case(drawn_sizes(generator), {**TILE, "BLOCK_N": 128}, "mixed", group="drawn"),
        Case(drawn_sizes(generator, (1000, 2000)), TILE, "positive", group="drawn"),
    ]


def draw_nt_gemm(generator: np.random.Generator, full: bool) -> list[Case]:
    return [
        *(Case(drawn_sizes(generator), {}, values, group="drawn") for values in ("large", "negative")),
        Case(drawn_sizes(generator), {}, "mixed", ("rhs",), group="drawn"),
        Case(drawn_sizes(generator, (1000, 2000)), group="drawn"),
        Case(sizes(1, *map(int, generator.integers(1, 16, size=2))), group="drawn"),
    ]


def _against_small(family: Values) -> Values:
    """Extreme values on the left and small ones on the right, so that a float16 result stays finite."""

    def values(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
        return family(generator, shape, position) if position == 0 else generator.normal(0, 0.25, shape)

    return values


TAMED = {family.__name__: _against_small(family) for family in (large, negative, mixed)}

TL_GEMM = Exercise(
    id="tl_gemm",
    task="task4",
    file="solution.py",
    function="tl_gemm",
    language="tilelang",
    inputs=(Operand("A", ("M", "K"), "float16"), Operand("B", ("K", "N"), "float16")),
    output=Operand("C", ("M", "N"), "float32"),
    reference=matmul,
    tolerance=partial(allowed_error, "float32"),
    listed=tuple(Case(sizes(*shape), TILE, group=group) for shape, group in SHAPES.items()),
    draw=draw_tl_gemm,
    groups={"whole_tiles": 4, "ragged": 3, "drawn": 3},
    benchmark=Benchmark(
        script="benchmark_gemm.py",
        rows=tuple(Case(sizes(n, n, n), tile) for n in (256, 512, 1024, 4096) for tile in (TILE, PIPELINED)),
        peer=matmul,
        independent=("M", "N"),
        flops=flops,
        speed_case=Case(sizes(4096, 4096, 4096), PIPELINED),
        bands=((0.6, 1.0), (0.4, 0.7), (0.2, 0.4)),
    ),
)

NT_GEMM = Exercise(
    id="nt_gemm",
    task="task3",
    file="ninetoothed_gemm.py",
    function="nt_gemm",
    language="ninetoothed",
    inputs=(Operand("lhs", ("M", "K"), "float16"), Operand("rhs", ("K", "N"), "float16")),
    output=Operand("output", ("M", "N"), "float16"),
    reference=matmul,
    tolerance=partial(allowed_error, "float16"),
    listed=(
        Case(sizes(512, 512, 512), group="whole_tiles"),
        Case(sizes(65, 129, 73), group="ragged"),
        Case(sizes(96, 80, 136), transposed=("lhs", "rhs"), group="transposed"),
    ),
    draw=draw_nt_gemm,
    groups={"whole_tiles": 4, "ragged": 2, "transposed": 1, "drawn": 3},
    values=TAMED,
    benchmark=Benchmark(
        script="benchmark_ninetoothed_gemm.py",
        rows=tuple(Case(sizes(n, n, n)) for n in (128, 256, 512, 1024, 2048, 4096)),
        peer=matmul,
        independent=("M", "N"),
        flops=flops,
        speed_case=Case(sizes(4096, 4096, 4096)),
        bands=((0.35, 1.0), (0.2, 0.7), (0.1, 0.4)),
    ),
)
