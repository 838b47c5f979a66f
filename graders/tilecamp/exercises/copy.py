"""A first kernel in each language: a copy, whose speed is the memory's bandwidth."""

from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises.spec import Benchmark, Case, Exercise, Operand

BANDS = ((0.9, 1.0), (0.7, 0.7), (0.4, 0.4))


def clone(source: Any, *others: Any) -> Any:
    """A plain copy of the first argument, which any kernel can be timed beside."""
    return source.clone()


def exactly(expected: Array, *inputs: Array) -> Array:
    return np.zeros_like(expected)


def draw_tl_copy(generator: np.random.Generator, full: bool) -> list[Case]:
    """Whole blocks only: the last block is the next task's idea."""
    return [
        Case({"N": block * int(generator.integers(2, 64))}, {"BLOCK_N": block}, values, group="drawn")
        for block, values in ((128, "mixed"), (1024, "negative"))
    ]


def draw_nt_copy(generator: np.random.Generator, full: bool) -> list[Case]:
    shapes = generator.integers(2, 300, size=(2, 2)).tolist()
    return [
        Case({"M": rows, "N": columns}, values=values, group="drawn")
        for (rows, columns), values in zip(shapes, ("mixed", "negative"), strict=True)
    ]


TL_COPY = Exercise(
    id="tl_copy",
    task="task1",
    file="copy_vector.py",
    function="tl_copy",
    language="tilelang",
    inputs=(Operand("A", ("N",), "float32"),),
    output=Operand("B", ("N",), "float32"),
    reference=np.copy,
    tolerance=exactly,
    listed=(
        Case({"N": 128}, {"BLOCK_N": 128}, group="one_block"),
        Case({"N": 1024}, {"BLOCK_N": 128}, group="many_blocks"),
        Case({"N": 65536}, {"BLOCK_N": 1024}, group="many_blocks"),
    ),
    draw=draw_tl_copy,
    groups={"one_block": 1, "many_blocks": 3, "drawn": 2},
    permits_copies=False,
    benchmark=Benchmark(
        script="benchmark_copy_vector.py",
        rows=tuple(Case({"N": 1 << power}, {"BLOCK_N": 1024}) for power in range(10, 27, 2)),
        peer=clone,
        independent=("N",),
        speed_case=Case({"N": 1 << 26}, {"BLOCK_N": 1024}),
        bands=BANDS,
    ),
)

NT_COPY = Exercise(
    id="nt_copy",
    task="task1",
    file="ninetoothed_copy.py",
    function="nt_copy",
    language="ninetoothed",
    inputs=(Operand("source", ("M", "N"), "float32"),),
    output=Operand("output", ("M", "N"), "float32"),
    reference=np.copy,
    tolerance=exactly,
    listed=(Case({"M": 8, "N": 128}), Case({"M": 64, "N": 512})),
    draw=draw_nt_copy,
    groups={"listed": 2, "drawn": 2},
    permits_copies=False,
)
