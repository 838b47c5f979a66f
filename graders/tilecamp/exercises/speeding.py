"""Kernels that arrive right and slow. Every group has a Budget, and a case on which the start breaks it."""

from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises.spec import Benchmark, Budget, Case, Exercise, Operand
from tilecamp.exercises.tolerance import epsilon, rounding, summation
from tilecamp.exercises.values import mixed

GROUPS = {"listed": 3, "drawn": 3}
SILENCE = 1e-10
SECTOR_FLOATS = 8
"""Rows of a multiple of this length start on a sector, so that any tile of them can be coalesced."""


def throughout(budget: Budget) -> dict[str, Budget]:
    return dict.fromkeys(GROUPS, budget)


def decibels(real: Array, imag: Array) -> Array:
    return np.asarray(10 * np.log10(np.maximum(real * real + imag * imag, SILENCE)))


def decibels_error(expected: Array, real: Array, imag: Array) -> Array:
    """A relative error in the power becomes an absolute one, and so does a fast logarithm's near 1."""
    return np.asarray(epsilon("float32") * (64 + 8 * np.abs(expected)))


def decibels_peer(real: Any, imag: Any) -> Any:
    return (real * real + imag * imag).clamp(min=SILENCE).log10() * 10


def quiet(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Powers on both sides of the floor, and silence in the first place."""
    values = 1e-5 * mixed(generator, shape, position)
    values[0] = 0
    return values


def draw_decibels(generator: np.random.Generator, full: bool) -> list[Case]:
    return [
        Case({"N": int(generator.integers(low, high))}, values=values, group="drawn")
        for low, high, values in ((100, 1024, "quiet"), (1025, 20000, "mixed"))
    ]


NT_SPEED_DECIBELS = Exercise(
    id="nt_speed_decibels",
    task="task8",
    file="ninetoothed_decibels.py",
    function="nt_speed_decibels",
    language="ninetoothed",
    inputs=(Operand("real", ("N",), "float32"), Operand("imag", ("N",), "float32")),
    output=Operand("output", ("N",), "float32"),
    reference=decibels,
    tolerance=decibels_error,
    listed=(Case({"N": 1000}, values="quiet"), Case({"N": 65536})),
    draw=draw_decibels,
    groups=GROUPS,
    values={"quiet": quiet},
    budgets=throughout(Budget(launches=1, traffic=1.1)),
    starts_written=True,
    benchmark=Benchmark(
        script="benchmark_ninetoothed_decibels.py",
        rows=tuple(Case({"N": 1 << power}) for power in (16, 21, 26)),
        peer=decibels_peer,
        independent=("N",),
        speed_case=Case({"N": 1 << 26}),
        bands=((4.0, 1.0), (3.2, 0.7), (2.4, 0.4)),
    ),
)


def pool(image: Array) -> Array:
    height, width, channels = image.shape
    return np.asarray(image.reshape(height // 2, 2, width // 2, 2, channels).max(axis=(1, 3)))


def no_error(expected: Array, image: Array) -> Array:
    return np.zeros_like(expected)


def pool_peer(image: Any) -> Any:
    height, width, channels = image.shape
    return image.view(height // 2, 2, width // 2, 2, channels).amax((1, 3))


def draw_pool(generator: np.random.Generator, full: bool) -> list[Case]:
    return [
        Case(
            {
                "H": 2 * int(generator.integers(2, 10)),
                "W": 2 * int(generator.integers(9, 20)),
                "C": SECTOR_FLOATS * int(generator.integers(low, high)),
            },
            values=values,
            group="drawn",
        )
        for low, high, values in ((4, 8, "negative"), (9, 24, "mixed"))
    ]


TL_SPEED_POOL = Exercise(
    id="tl_speed_pool",
    task="task8",
    file="pool.py",
    function="tl_speed_pool",
    language="tilelang",
    inputs=(Operand("A", ("H", "W", "C"), "float32"),),
    output=Operand("B", ("H/2", "W/2", "C"), "float32"),
    reference=pool,
    tolerance=no_error,
    listed=(Case({"H": 6, "W": 22, "C": 72}), Case({"H": 32, "W": 64, "C": 64})),
    draw=draw_pool,
    groups=GROUPS,
    budgets=throughout(Budget(traffic=1.1, coalescing=0.8, sectors=1.5)),
    starts_written=True,
    benchmark=Benchmark(
        script="benchmark_pool.py",
        rows=tuple(Case({"H": side, "W": side, "C": c}) for side, c in ((32, 64), (128, 256), (256, 1024))),
        peer=pool_peer,
        independent=("C",),
        speed_case=Case({"H": 256, "W": 256, "C": 1024}),
        bands=((1.05, 1.0), (0.8, 0.7), (0.55, 0.4)),
    ),
)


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


def draw_distances(generator: np.random.Generator, full: bool) -> list[Case]:
    """These are smaller than the largest listed case, so tiles that meet the budget there meet it here."""
    return [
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


TL_SPEED_DISTANCES = Exercise(
    id="tl_speed_distances",
    task="task8",
    file="distances.py",
    function="tl_speed_distances",
    language="tilelang",
    inputs=(Operand("P", ("K", "M"), "float32"), Operand("Q", ("K", "N"), "float32")),
    output=Operand("D", ("M", "N"), "float32"),
    reference=distances,
    tolerance=distances_error,
    listed=(Case({"K": 19, "M": 70, "N": 100}), Case({"K": 128, "M": 128, "N": 128})),
    draw=draw_distances,
    groups=GROUPS,
    budgets=throughout(Budget(traffic=4)),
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


def drawdown(series: Array) -> Array:
    return np.asarray((np.maximum.accumulate(series, axis=1) - series).max(axis=1))


def drawdown_error(expected: Array, series: Array) -> Array:
    """Maxima are exact, so only one subtraction rounds."""
    return rounding(expected, "float32")


def drawdown_peer(series: Any) -> Any:
    return (series.cummax(1).values - series).amax(1)


def draw_drawdown(generator: np.random.Generator, full: bool) -> list[Case]:
    return [
        Case(
            {
                "M": int(generator.integers(65, 300)),
                "N": SECTOR_FLOATS * (int(generator.integers(8, 24)) | 1),
            },
            values=values,
            group="drawn",
        )
        for values in ("large", "negative")
    ]


TL_SPEED_DRAWDOWN = Exercise(
    id="tl_speed_drawdown",
    task="task8",
    file="drawdown.py",
    function="tl_speed_drawdown",
    language="tilelang",
    inputs=(Operand("A", ("M", "N"), "float32"),),
    output=Operand("B", ("M",), "float32"),
    reference=drawdown,
    tolerance=drawdown_error,
    listed=(Case({"M": 100, "N": 72}, values="positive"), Case({"M": 512, "N": 128})),
    draw=draw_drawdown,
    groups=GROUPS,
    budgets=throughout(Budget(traffic=1.1, coalescing=0.7, sectors=1.5, conflicts=2, arithmetic=48)),
    starts_written=True,
    benchmark=Benchmark(
        script="benchmark_drawdown.py",
        rows=tuple(Case({"M": rows, "N": 256}) for rows in (512, 16384, 262144)),
        peer=drawdown_peer,
        independent=("M",),
        speed_case=Case({"M": 262144, "N": 256}),
        bands=((26.0, 1.0), (20.0, 0.7), (14.0, 0.4)),
    ),
)
