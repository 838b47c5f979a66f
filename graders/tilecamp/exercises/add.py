"""Vector add, in both languages."""

from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises.spec import Benchmark, Case, Exercise, Operand
from tilecamp.exercises.tolerance import rounding

MILLION = 1 << 20
SIMULATED_TRITON = 131072
SIZES = {
    1: "one_block",
    127: "one_block",
    1024: "whole_blocks",
    100003: "last_block",
    MILLION: "whole_blocks",
}
BANDS = ((0.9, 1.0), (0.7, 0.7), (0.4, 0.4))


def add(lhs: Any, rhs: Any) -> Any:
    return lhs + rhs


def allowed_error(expected: Array, lhs: Array, rhs: Array) -> Array:
    return rounding(expected, "float16")


def draw_tl_add(generator: np.random.Generator, full: bool) -> list[Case]:
    families = (
        (1, 100, "mixed"),
        (100, 5000, "negative"),
        (5000, 1 << 17, "mixed"),
        (1 << 17, MILLION, "normal"),
    )
    return [
        Case(
            {"N": int(generator.integers(low, high))},
            {"BLOCK_N": int(generator.choice([128, 256, 512, 1024]))},
            values,
            group="drawn",
        )
        for low, high, values in families
    ]


def draw_nt_add(generator: np.random.Generator, full: bool) -> list[Case]:
    families = (
        (1, 2, "normal"),
        (2, 1024, "negative"),
        (1025, 16384, "mixed"),
        (16384, SIMULATED_TRITON, "normal"),
    )
    cases = [
        Case({"N": int(generator.integers(low, high))}, {}, values, group="drawn")
        for low, high, values in families
    ]
    return [*cases, Case({"N": MILLION}, group="drawn")] if full else cases


TL_ADD = Exercise(
    id="tl_add",
    task="task2",
    file="solution.py",
    function="tl_add_1d",
    language="tilelang",
    inputs=(Operand("A", ("N",), "float16"), Operand("B", ("N",), "float16")),
    output=Operand("C", ("N",), "float16"),
    reference=add,
    tolerance=allowed_error,
    listed=tuple(
        Case({"N": n}, {"BLOCK_N": block}, group=group) for n, group in SIZES.items() for block in (128, 1024)
    ),
    draw=draw_tl_add,
    groups={"whole_blocks": 3, "one_block": 2, "last_block": 2, "drawn": 3},
    benchmark=Benchmark(
        script="benchmark_add.py",
        rows=tuple(Case({"N": n}, {"BLOCK_N": block}) for n in SIZES for block in (128, 1024)),
        peer=add,
        independent=("N",),
        speed_case=Case({"N": 1 << 27}, {"BLOCK_N": 1024}),
        bands=BANDS,
    ),
)

NT_ADD = Exercise(
    id="nt_add",
    task="task2",
    file="ninetoothed_add.py",
    function="nt_add_1d",
    language="ninetoothed",
    inputs=(Operand("lhs", ("N",), "float16"), Operand("rhs", ("N",), "float16")),
    output=Operand("output", ("N",), "float16"),
    reference=add,
    tolerance=allowed_error,
    listed=(Case({"N": 98432}),),
    draw=draw_nt_add,
    groups={"listed": 3, "drawn": 3},
    benchmark=Benchmark(
        script="benchmark_ninetoothed_add.py",
        rows=tuple(Case({"N": 1 << power}) for power in range(18, 28)),
        peer=add,
        independent=("N",),
        speed_case=Case({"N": 1 << 27}),
        bands=BANDS,
    ),
)
