"""Distances that reread their inputs. Each group has a case on which the start is over the budget."""

from typing import Any

import numpy as np

from tilecamp.authoring import Array, Benchmark, Budget, Case, Exercise, Operand, summation
from tilecamp.exercises.budgets import BUSY, has_long_rows


def distances(first: Array, second: Array) -> Array:
    total = np.zeros((first.shape[1], second.shape[1]))
    for these, those in zip(first, second, strict=True):
        total += np.abs(these[:, None] - those)
    return total


def distances_error(expected: Array, first: Array, second: Array) -> Array:
    """No term is negative, so the sum of their sizes is the result itself."""
    return summation(len(first)) * expected


def distances_peer(first: Any, second: Any) -> Any:
    return (first[:, :, None] - second[:, None, :]).abs_().sum(0)


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    """Tiles that meet the budget at the largest listed case meet it here. The last is for several blocks."""
    cases = [
        Case(
            {
                "K": int(generator.integers(low, high)) | 1,
                "M": int(generator.integers(65, 128)),
                "N": int(generator.integers(65, 128)),
            },
            values=values,
            group="drawn",
        )
        for low, high, values in ((17, 32, "mixed"), (32, 64, "large"))
    ]
    wide = generator.integers((9, 257, 257), (20, 300, 300))
    return [*cases, Case(dict(zip("KMN", map(int, wide), strict=True)), group="drawn")]


def distances_budget(case: Case) -> Budget:
    return Budget(traffic=4, blocks=2, idle=BUSY.idle) if has_long_rows(case) else Budget(traffic=4)


EXERCISE = Exercise(
    id="tl_speed_distances",
    task="task8",
    file="distances.py",
    language="tilelang",
    inputs=(Operand("P", ("K", "M"), "float32"), Operand("Q", ("K", "N"), "float32")),
    output=Operand("D", ("M", "N"), "float32"),
    reference=distances,
    tolerance=distances_error,
    listed=(Case({"K": 19, "M": 70, "N": 100}), Case({"K": 128, "M": 128, "N": 128})),
    draw=draw,
    groups={"listed": 3, "drawn": 3},
    budgets=dict.fromkeys(("listed", "drawn"), distances_budget),
    starts_written=True,
    benchmark=Benchmark(
        script="benchmark_distances.py",
        rows=tuple(Case({"K": 64, "M": points, "N": points}) for points in (128, 1024, 2048)),
        peer=distances_peer,
        independent=("M", "N"),
        speed_case=Case({"K": 64, "M": 2048, "N": 2048}),
        bands=((45.0, 1.0), (33.0, 0.7), (22.0, 0.4)),
    ),
)
