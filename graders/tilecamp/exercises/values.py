"""Families of input values that every exercise can draw from."""

import numpy as np

from tilecamp.exercises.spec import Values
from tilecamp.records.dtypes import Array


def normal(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    return generator.standard_normal(shape, np.float32)


def positive(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Terms that never cancel, so that a long sum grows and a narrow accumulator shows."""
    return 0.5 + generator.random(shape, np.float32)


def large(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Near 300: the square overflows float16, and the exponential overflows float32."""
    return 300 + 3 * normal(generator, shape, position)


def negative(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Far below zero, so that zero padding wins a max."""
    return -1000 + 3 * normal(generator, shape, position)


def far_below(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Below -10000 and float16's lowest, which stand in for minus infinity in many a kernel.

    A softmax's tolerance grows with its scores, and is wide here, so draw `negative` beside this.
    It overflows float16, and so is not among the common families.
    """
    return -200_000 + 3 * normal(generator, shape, position)


def mixed(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Both signs and six orders of magnitude, with some zeros."""
    spread = normal(generator, shape, position) * 10 ** (6 * generator.random(shape, np.float32) - 3)
    return np.where(generator.random(shape, np.float32) < 0.05, 0, spread)


COMMON: dict[str, Values] = {family.__name__: family for family in (normal, positive, large, negative, mixed)}
