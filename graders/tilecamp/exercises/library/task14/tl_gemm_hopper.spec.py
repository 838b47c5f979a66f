"""Matrix multiplication with Hopper's pipeline written out: TMA, wgmma, and warps with roles.

Without a GPU each case is compiled and emulated, so there are few of them.
"""

from functools import partial

import numpy as np

from tilecamp.authoring import Budget, Case, Exercise, Operand
from tilecamp.exercises import gemm
from tilecamp.exercises.gemm import allowed_error, flops, matmul, sizes

TILE = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 64, "stages": 2}
SQUARE = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 64, "stages": 3}
WIDE = {**SQUARE, "BLOCK_N": 256}
ALIGNED = 8
"""TMA needs rows of a multiple of 16 bytes."""


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    """Two blocks that are ragged on every axis, and go round the ring more than twice.

    A slot for each of their eight steps would not fit in shared memory.
    """
    rows, columns, depth = map(int, generator.integers((129, 9, 57), (200, 16, 64)))
    return [Case(sizes(rows, columns * ALIGNED, (depth | 1) * ALIGNED), SQUARE, "mixed", group="drawn")]


def budget(case: Case) -> Budget:
    rows, columns, depth = (case.options[f"BLOCK_{axis}"] for axis in "MNK")
    blocks = 2 if case.sizes["M"] > rows else None
    lap = case.options["stages"] * depth
    ring = 2 * (rows + columns) * lap if case.sizes["K"] > lap else None
    return Budget(own_roles=True, ring=ring, tensor_cores=True, product_flops=flops(case), blocks=blocks)


EXERCISE = Exercise(
    id="tl_gemm_hopper",
    task="task14",
    file="gemm_hopper.py",
    language="tilelang",
    needs=("TMA", "wgmma"),
    inputs=gemm.FLOAT16_INPUTS,
    output=Operand("C", ("M", "N"), "float16"),
    reference=matmul,
    tolerance=partial(allowed_error, "float16"),
    listed=(
        Case(sizes(64, 64, 128), TILE, group="one_lap"),
        Case(sizes(65, 136, 328), TILE, group="laps"),
    ),
    draw=draw,
    groups={"one_lap": 3, "laps": 4, "drawn": 3},
    values=gemm.TAMED,
    budgets=dict.fromkeys(("one_lap", "laps", "drawn"), budget),
    benchmark=gemm.benchmark(
        script="benchmark_gemm_hopper.py",
        rows=(
            Case(sizes(256, 256, 256), SQUARE),
            *(Case(sizes(4096, 4096, 4096), {**WIDE, "stages": stages}) for stages in (1, 2, 3)),
        ),
        speed_case=Case(sizes(4096, 4096, 4096), WIDE),
        bands=((0.8, 1.0), (0.6, 0.7), (0.4, 0.4)),
    ),
)
