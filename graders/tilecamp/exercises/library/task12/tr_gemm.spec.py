"""Matrix multiplication in Triton."""

from dataclasses import replace
from functools import partial

import numpy as np

from tilecamp.authoring import Budget, Case, Exercise, Operand
from tilecamp.exercises import gemm
from tilecamp.exercises.gemm import TILE, allowed_error, drawn_sizes, matmul, roomy_sizes, sizes

OBLONG = {"BLOCK_M": 32, "BLOCK_N": 64, "BLOCK_K": 16}
SQUARE = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 32}
WIDE = {"BLOCK_M": 128, "BLOCK_N": 256, "BLOCK_K": 64, "num_warps": 8}


def tiled_on_tensor_cores(case: Case) -> Budget | None:
    """The result needs several tiles, and the sums stay in registers from the first along K to the last."""
    budget = gemm.on_tensor_cores(case)
    return budget and replace(budget, blocks=2, launches=1, atomics=0)


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    rows, columns = map(int, generator.integers(2, 16, size=2))
    return [
        Case(drawn_sizes(generator), OBLONG, "large", group="drawn"),
        Case(drawn_sizes(generator), OBLONG, "mixed", ("B",), group="drawn"),
        Case(sizes(rows, columns, 1001), TILE, "positive", group="drawn"),
        Case(roomy_sizes(generator), TILE, group="tiled"),
    ]


EXERCISE = Exercise(
    id="tr_gemm",
    task="task12",
    file="triton_gemm.py",
    language="triton",
    inputs=gemm.FLOAT16_INPUTS,
    output=Operand("C", ("M", "N"), "float16"),
    reference=matmul,
    tolerance=partial(allowed_error, "float16"),
    listed=(
        Case(sizes(128, 192, 128), TILE, group="tiled"),
        Case(sizes(65, 129, 73), TILE, group="ragged"),
        Case(sizes(96, 80, 136), TILE, transposed=("A", "B"), group="transposed"),
    ),
    draw=draw,
    groups={"tiled": 4, "ragged": 2, "transposed": 1, "drawn": 3},
    values=gemm.TAMED,
    permits_copies=False,
    budgets=dict.fromkeys(("tiled", "ragged"), tiled_on_tensor_cores),
    benchmark=gemm.benchmark(
        script="benchmark_triton_gemm.py",
        rows=tuple(Case(sizes(n, n, n), tile) for n in (256, 1024, 4096) for tile in (TILE, SQUARE, WIDE)),
        speed_case=Case(sizes(4096, 4096, 4096), WIDE),
        bands=((0.75, 1.0), (0.5, 0.7), (0.25, 0.4)),
    ),
)
