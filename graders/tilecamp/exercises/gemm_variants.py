"""Matrix multiplication in TileLang without tensor cores, with an epilogue, and tuned."""

from functools import partial
from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises.gemm import (
    PIPELINED,
    TAMED,
    TILE,
    allowed_error,
    drawn_sizes,
    flops,
    matmul,
    sizes,
)
from tilecamp.exercises.spec import Benchmark, Budget, Case, Exercise, Operand
from tilecamp.exercises.tolerance import rounding, summation
from tilecamp.exercises.values import normal, positive

SMALL_TILE = {"BLOCK_M": 32, "BLOCK_N": 64, "BLOCK_K": 16}
LARGE_TILE = {name: size for name, size in PIPELINED.items() if name.startswith("BLOCK")}
FLOAT16_INPUTS = (Operand("A", ("M", "K"), "float16"), Operand("B", ("K", "N"), "float16"))


def draw_shared(generator: np.random.Generator, full: bool) -> list[Case]:
    return [Case(drawn_sizes(generator), SMALL_TILE, values, group="drawn") for values in ("large", "mixed")]


TL_GEMM_SHARED = Exercise(
    id="tl_gemm_shared",
    task="task4",
    file="gemm_shared.py",
    function="tl_gemm_shared",
    language="tilelang",
    inputs=(Operand("A", ("M", "K"), "float32"), Operand("B", ("K", "N"), "float32")),
    output=Operand("C", ("M", "N"), "float32"),
    reference=matmul,
    tolerance=partial(allowed_error, "float32"),
    listed=(
        Case(sizes(32, 64, 16), SMALL_TILE, group="whole_tiles"),
        Case(sizes(96, 128, 48), SMALL_TILE, group="whole_tiles"),
        Case(sizes(33, 65, 23), SMALL_TILE, group="ragged"),
        Case(sizes(128, 128, 128), SMALL_TILE, group="reuse"),
    ),
    draw=draw_shared,
    groups={"whole_tiles": 2, "ragged": 2, "reuse": 4, "drawn": 2},
    # Reading each tile once for each block costs 7/3. Writing the sums out at every step costs over 4.
    budgets={"reuse": Budget(traffic=3, shared_memory=True, tensor_cores=False)},
)


def linear_relu(lhs: Array, rhs: Array, bias: Array) -> Array:
    return np.asarray(np.maximum(lhs @ rhs + bias, 0))


def torch_linear_relu(lhs: Any, rhs: Any, bias: Any) -> Any:
    return bias.addmm(lhs, rhs).relu_()


def epilogue_error(expected: Array, lhs: Array, rhs: Array, bias: Array) -> Array:
    """The bias is one more term of a float32 sum, and max(x, 0) makes no error larger."""
    terms = np.abs(lhs) @ np.abs(rhs) + np.abs(bias)
    return np.asarray(rounding(expected, "float16") + summation(lhs.shape[-1] + 1) * terms)


def cancelling(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Sums near 128 where K is 128, and a bias that leaves little of them, so that early rounding shows."""
    return normal(generator, shape, position) - 128 if position == 2 else positive(generator, shape, position)


def draw_epilogue(generator: np.random.Generator, full: bool) -> list[Case]:
    return [
        Case(drawn_sizes(generator), TILE, "mixed", group="drawn"),
        Case(drawn_sizes(generator, (128, 129)), TILE, "cancelling", group="drawn"),
        # The largest case is always compiled, and whole tiles compile several times faster.
        Case(sizes(128, 128, 64 * int(generator.integers(8, 16))), TILE, group="drawn"),
    ]


TL_GEMM_EPILOGUE = Exercise(
    id="tl_gemm_epilogue",
    task="task4",
    file="gemm_epilogue.py",
    function="tl_gemm_epilogue",
    language="tilelang",
    inputs=(*FLOAT16_INPUTS, Operand("bias", ("N",), "float16")),
    output=Operand("C", ("M", "N"), "float16"),
    reference=linear_relu,
    tolerance=epilogue_error,
    listed=(
        Case(sizes(64, 64, 32), TILE, group="whole_tiles"),
        Case(sizes(65, 129, 73), TILE, group="ragged"),
        Case(sizes(128, 192, 96), TILE, group="fused"),
    ),
    draw=draw_epilogue,
    groups={"whole_tiles": 2, "ragged": 2, "fused": 3, "drawn": 3},
    values={**TAMED, "cancelling": cancelling},
    budgets={"fused": Budget(launches=1, scratch=0.1, tensor_cores=True)},
    benchmark=Benchmark(
        script="benchmark_gemm_epilogue.py",
        # The shorter K is, the more of the time goes to the output, and the more fusion saves.
        rows=tuple(
            Case(sizes(*shape), LARGE_TILE)
            for shape in ((256, 256, 256), (1024, 1024, 256), (8192, 4096, 256), (8192, 4096, 4096))
        ),
        peer=torch_linear_relu,
        independent=("M", "N"),
        flops=flops,
        speed_case=Case(sizes(8192, 4096, 256), LARGE_TILE),
        bands=((0.7, 1.0), (0.5, 0.7), (0.25, 0.4)),
    ),
)


def draw_tuned(generator: np.random.Generator, full: bool) -> list[Case]:
    return [
        Case(drawn_sizes(generator), {}, "mixed", group="drawn"),
        Case(drawn_sizes(generator, (600, 1000)), {}, "positive", group="drawn"),
    ]


TL_GEMM_TUNED = Exercise(
    id="tl_gemm_tuned",
    task="task4",
    file="gemm_tuned.py",
    function="tl_gemm_tuned",
    language="tilelang",
    inputs=FLOAT16_INPUTS,
    output=Operand("C", ("M", "N"), "float16"),
    reference=matmul,
    tolerance=partial(allowed_error, "float16"),
    listed=(
        Case(sizes(1, 40, 24), group="ragged"),
        Case(sizes(65, 129, 73), group="ragged"),
        Case(sizes(256, 256, 512), group="small"),
        Case(sizes(1536, 1536, 128), group="large"),
    ),
    draw=draw_tuned,
    groups={"ragged": 2, "small": 3, "large": 3, "drawn": 2},
    values=TAMED,
    # No one tile meets both. The large case costs 2.57 with tiles of 128 by 128, and 3.43 with 128 by 64.
    budgets={"small": Budget(blocks=16, tensor_cores=True), "large": Budget(traffic=3, tensor_cores=True)},
    benchmark=Benchmark(
        script="benchmark_gemm_tuned.py",
        rows=tuple(
            Case(sizes(*shape))
            for shape in ((256, 256, 512), (1024, 1024, 1024), (64, 8192, 4096), (4096, 4096, 4096))
        ),
        peer=matmul,
        independent=("M", "N"),
        flops=flops,
        speed_case=Case(sizes(4096, 4096, 4096)),
        bands=((0.85, 1.0), (0.7, 0.7), (0.4, 0.4)),
    ),
)
