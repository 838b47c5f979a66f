"""Kernels that arrive broken. Every group has a case that shows the fault, whatever the seed."""

from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises.spec import Benchmark, Case, Exercise, Operand
from tilecamp.exercises.tolerance import epsilon, rounding, summation
from tilecamp.exercises.values import normal

BLUR_TILE = {"BLOCK_H": 32, "BLOCK_W": 32}
FRAMES = 16
LEVELS = 16
EQUALISE_TILE = {"BLOCK_N": 64}


def blur(image: Array) -> Array:
    return np.asarray(np.lib.stride_tricks.sliding_window_view(np.pad(image, 1), (3, 3)).mean(axis=(2, 3)))


def blur_error(expected: Array, image: Array) -> Array:
    return summation(9) * blur(np.abs(image)) + rounding(expected, "float32")


def draw_blur(generator: np.random.Generator, full: bool) -> list[Case]:
    oblong = {"BLOCK_H": 16, "BLOCK_W": 64}
    return [
        Case(
            {"H": int(generator.integers(33, 100)), "W": int(generator.integers(65, 200))},
            tile,
            values,
            group="drawn",
        )
        for tile, values in ((BLUR_TILE, "mixed"), (oblong, "negative"))
    ]


TL_MEND_BLUR = Exercise(
    id="tl_mend_blur",
    task="task7",
    file="blur.py",
    function="tl_mend_blur",
    language="tilelang",
    inputs=(Operand("A", ("H", "W"), "float32"),),
    output=Operand("B", ("H", "W"), "float32"),
    reference=blur,
    tolerance=blur_error,
    listed=(
        Case({"H": 45, "W": 70}, BLUR_TILE),
        Case({"H": 96, "W": 160}, BLUR_TILE, "positive"),
    ),
    draw=draw_blur,
    groups={"listed": 3, "drawn": 3},
    starts_written=True,
)


def noise(frames: Array) -> Array:
    return np.asarray(frames.var(axis=0))


def noise_error(expected: Array, frames: Array) -> Array:
    """A mean that is off by d adds d² after centring, and about 2 d deviations to a running update.

    The difference of two squares is off by d times the mean itself, which is far more.
    """
    slip = 4 * epsilon("float32") * np.abs(frames).max(axis=0)
    return np.asarray(summation(len(frames)) * expected + slip * (2 * np.sqrt(expected) + slip))


def ramp(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """The same noise on every pixel, from a brightness of 1 on the left to 10,000 on the right."""
    return np.geomspace(1, 10_000, shape[-1]) + normal(generator, shape, position)


def draw_noise(generator: np.random.Generator, full: bool) -> list[Case]:
    families = ((2, 256, "mixed"), (257, 1000, "negative"), (1000, 3000, "ramp"))
    return [
        Case({"F": FRAMES, "N": int(generator.integers(low, high))}, {}, values, group="drawn")
        for low, high, values in families
    ]


NT_MEND_NOISE = Exercise(
    id="nt_mend_noise",
    task="task7",
    file="ninetoothed_noise.py",
    function="nt_mend_noise",
    language="ninetoothed",
    inputs=(Operand("frames", ("F", "N"), "float32"),),
    output=Operand("output", ("N",), "float32"),
    reference=noise,
    tolerance=noise_error,
    listed=(Case({"F": FRAMES, "N": 300}), Case({"F": FRAMES, "N": 1024}, values="ramp")),
    draw=draw_noise,
    groups={"listed": 3, "drawn": 3},
    values={"ramp": ramp},
    starts_written=True,
)


def equalise(image: Array) -> Array:
    return np.array([np.searchsorted(np.sort(row), row, side="right") for row in image]) / image.shape[1]


def equalise_error(expected: Array, image: Array) -> Array:
    """The counts are exact, but an answer may divide them before it adds them up."""
    return summation(LEVELS) * expected


def levels(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    return generator.integers(LEVELS, size=shape)


def dark(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """A third of the pixels are black. The first is white, so that no row is all black."""
    image = np.minimum(generator.geometric(1 / 3, shape) - 1, LEVELS - 1)
    image[..., 0] = LEVELS - 1
    return image


def stairs(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Every row runs through the levels again and again, so its histogram is known."""
    return np.broadcast_to(np.arange(shape[-1]) % LEVELS, shape)


def draw_equalise(generator: np.random.Generator, full: bool) -> list[Case]:
    families = ((2, 64, "dark"), (65, 400, "dark"), (400, 1000, "normal"))
    return [
        Case(
            {"M": int(generator.integers(2, 9)), "N": int(generator.integers(low, high)) | 1},
            EQUALISE_TILE,
            values,
            group="drawn",
        )
        for low, high, values in families
    ]


TL_MEND_EQUALISE = Exercise(
    id="tl_mend_equalise",
    task="task7",
    file="equalise.py",
    function="tl_mend_equalise",
    language="tilelang",
    inputs=(Operand("A", ("M", "N"), "int32"),),
    output=Operand("B", ("M", "N"), "float32"),
    reference=equalise,
    tolerance=equalise_error,
    listed=(Case({"M": 2, "N": 160}, EQUALISE_TILE, "stairs"), Case({"M": 8, "N": 300}, EQUALISE_TILE)),
    draw=draw_equalise,
    groups={"listed": 3, "drawn": 3},
    values={"normal": levels, "dark": dark, "stairs": stairs},
    starts_written=True,
)


def prefix_sum(values: Any) -> Any:
    return values.cumsum(-1)


def prefix_sum_error(expected: Array, values: Array) -> Array:
    return np.asarray(summation(values.shape[-1]) * prefix_sum(np.abs(values)))


def draw_prefix_sum(generator: np.random.Generator, full: bool) -> list[Case]:
    return [
        Case(
            {"M": int(generator.integers(2, 9)), "N": int(generator.integers(low, high))},
            values=values,
            group="drawn",
        )
        for low, high, values in ((64, 256, "mixed"), (513, 1500, "positive"))
    ]


TL_MEND_PREFIX_SUM = Exercise(
    id="tl_mend_prefix_sum",
    task="task7",
    file="prefix_sum.py",
    function="tl_mend_prefix_sum",
    language="tilelang",
    inputs=(Operand("A", ("M", "N"), "float32"),),
    output=Operand("B", ("M", "N"), "float32"),
    reference=prefix_sum,
    tolerance=prefix_sum_error,
    listed=(Case({"M": 1, "N": 256}), Case({"M": 8, "N": 1000})),
    draw=draw_prefix_sum,
    groups={"listed": 3, "drawn": 3},
    starts_written=True,
    benchmark=Benchmark(
        script="benchmark_prefix_sum.py",
        rows=tuple(Case({"M": rows, "N": 4096}) for rows in (16, 1024, 16384)),
        peer=prefix_sum,
        independent=("M",),
        speed_case=Case({"M": 16384, "N": 4096}),
        bands=((0.85, 1.0), (0.6, 0.7), (0.35, 0.4)),
    ),
)
