"""The K largest scores of each row, in order, with their columns. Equal scores may come in any order."""

from typing import Any

import numpy as np

from tilecamp.authoring import Array, Benchmark, Budget, Case, Exercise, Operand, tied_indices
from tilecamp.exercises.cases import at_most
from tilecamp.exercises.reductions import odd_rows
from tilecamp.exercises.values import far_below, normal
from tilecamp.exercises.warps import by_shuffles, warps

Results = tuple[Array, Array]


def reference(scores: Array, k: float) -> Results:
    columns = np.argsort(-scores, axis=1, kind="stable")[:, : int(k)]
    return np.take_along_axis(scores, columns, 1), columns


def ties(expected: Results, actual: Results, scores: Array, k: float) -> Results:
    return expected[0], tied_indices(expected[1], actual[1], scores)


def top_k(scores: Any, k: float) -> Any:
    return scores.topk(int(k))


def tied(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Each value comes about three times in a row, so that both equal and unequal ones are chosen."""
    return generator.integers(shape[-1] // 3 + 1, size=shape)


def crowded(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """The winners are all in one lane, whether lanes take every 32nd column or a run of columns."""
    values = normal(generator, shape, position)
    values[0::2, 5::32] += 20
    values[1::2, -8:] += 20
    return values


def case(
    rows: int, columns: int, k: int, group: str = "drawn", values: str = "normal", count: int = 4
) -> Case:
    return Case({"N": rows, "K": k, "M": columns}, warps(count), values, group=group, scalars={"K": k})


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    families = ((9, 64, "far_below", 4), (257, 400, "crowded", 2), (900, 1024, "tied", 8))
    shapes = ((odd_rows(generator, low, high), values, count) for low, high, values, count in families)
    return [
        case(shape["N"], shape["M"], int(generator.integers(4, 9)), "drawn", values, count)
        for shape, values, count in shapes
    ]


def budget(case: Case) -> Budget:
    """A round takes 10 shuffles in five steps, and at least 31 if it visits the lanes one by one."""
    return by_shuffles(case, 24 * case.sizes["K"])


ROWS = tuple(case(rows, 256, k, "listed") for rows, k in ((64, 8), (65536, 2), (65536, 8)))
EXERCISE = Exercise(
    id="tl_warp_top_k",
    task="task12",
    file="warp_top_k.py",
    language="tilelang",
    inputs=(Operand("A", ("N", "M"), "float32"),),
    outputs=(Operand("scores", ("N", "K"), "float32"), Operand("columns", ("N", "K"), "int32", indexes="M")),
    reference=reference,
    ties=ties,
    listed=(
        case(4, 32, 1, "largest"),
        case(8, 256, 8, "whole_warps"),
        case(3, 7, 7, "ragged"),
        case(10, 300, 4, "ragged"),
        case(4, 64, 6, "ties", "tied"),
    ),
    draw=draw,
    case_problem=lambda case: at_most("K", "M", case.sizes["K"] <= case.sizes["M"]),
    groups={"largest": 1, "whole_warps": 2, "ragged": 2, "ties": 2, "drawn": 3},
    values={"tied": tied, "crowded": crowded, "far_below": far_below},
    permits_copies=False,
    budgets=dict.fromkeys(("whole_warps", "ragged", "drawn"), budget),
    benchmark=Benchmark(
        script="benchmark_warp_top_k.py",
        rows=ROWS,
        peer=top_k,
        independent=("N",),
        speed_case=ROWS[-1],
        bands=((6.0, 1.0), (3.0, 0.7), (1.5, 0.4)),
    ),
)
