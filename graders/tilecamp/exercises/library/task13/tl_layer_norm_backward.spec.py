"""LayerNorm's backward pass: sums along the rows and down the columns, in one pass."""

import numpy as np

from tilecamp.authoring import Benchmark, Budget, Case, Exercise, Operand
from tilecamp.exercises import layer_norm
from tilecamp.exercises.budgets import BUSY
from tilecamp.exercises.values import normal
from tilecamp.records.dtypes import Array

INPUT = 0
ROWS = {"BLOCK_M": 32}
FEW_ROWS = {"BLOCK_M": 4}
TIMED = tuple(Case({"M": rows, "N": 2048}, ROWS) for rows in (64, 1024, 16384))


def uneven(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Each row of the input has a centre and a spread of its own. The first has one value throughout."""
    values = normal(generator, shape, position)
    if position != INPUT:
        return values
    values[0] = 0
    centres, powers = generator.uniform(-2, 2, (2, shape[0], 1))
    return np.asarray((values + 4 * centres) * 10**powers)


def case(rows: int, columns: int, tile: dict[str, int], values: str, group: str) -> Case:
    return Case({"M": rows, "N": columns}, tile, values, group=group)


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    families = (
        ((5, 30), (2, 32), "large"),
        ((5, 12), (2049, 4096), "mixed"),
        ((70, 100), (33, 200), "positive"),
    )

    def odd(low: int, high: int) -> int:
        return int(generator.integers(low, high)) | 1

    return [
        *(case(odd(*rows), odd(*columns), FEW_ROWS, values, "drawn") for rows, columns, values in families),
        # Beside a ragged edge, a row's mean would count as a read for each column. So these rows are whole.
        case(odd(129, 160), 512, ROWS, "uneven", "one_pass"),
    ]


EXERCISE = Exercise(
    id="tl_layer_norm_backward",
    task="task13",
    file="layer_norm_backward.py",
    language="tilelang",
    inputs=(
        Operand("input", ("M", "N"), "bfloat16"),
        Operand("weight", ("N",), "bfloat16"),
        Operand("grad_output", ("M", "N"), "bfloat16"),
        Operand("mean", ("M",), "float32"),
        Operand("rstd", ("M",), "float32"),
    ),
    outputs=(
        Operand("grad_input", ("M", "N"), "bfloat16"),
        Operand("grad_weight", ("N",), "float32"),
        Operand("grad_bias", ("N",), "float32"),
    ),
    saved=layer_norm.saved,
    reference=layer_norm.reference,
    tolerance=layer_norm.allowed_error,
    listed=(
        case(16, 256, FEW_ROWS, "normal", "whole_tiles"),
        case(1, 1, FEW_ROWS, "normal", "ragged"),
        case(13, 100, FEW_ROWS, "uneven", "ragged"),
        case(128, 512, ROWS, "normal", "one_pass"),
    ),
    draw=draw,
    groups={"whole_tiles": 2, "ragged": 2, "one_pass": 4, "drawn": 2},
    values={"uneven": uneven},
    deterministic=True,
    # The blocks' sums bring one pass to about 1.1. Reading one matrix again adds a third.
    budgets={"one_pass": Budget(traffic=1.25, idle=BUSY.idle, arithmetic=64, blocks=2, busiest=0.6)},
    benchmark=Benchmark(
        script="benchmark_layer_norm_backward.py",
        rows=TIMED,
        peer=layer_norm.peer,
        compiled=True,
        saved=layer_norm.saved_by_torch,
        independent=(),
        coupled="N",
        speed_case=TIMED[-1],
        bands=((0.75, 1.0), (0.5, 0.7), (0.25, 0.4)),
    ),
)
