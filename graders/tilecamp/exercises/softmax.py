"""What the softmaxes over the last axis share."""

import numpy as np

from tilecamp.exercises.tolerance import epsilon, summation
from tilecamp.exercises.values import far_below, normal
from tilecamp.records.dtypes import Array


def reference(values: Array) -> Array:
    powers = np.exp(values - values.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def logsumexp(values: Array) -> Array:
    largest = values.max(axis=-1)
    return np.asarray(largest + np.log(np.exp(values - largest[..., None]).sum(axis=-1)))


def allowed_error(expected: Array, values: Array) -> Array:
    """Relative, since most outputs are tiny. Rounding an exponent of size x costs about x epsilons."""
    exponent = np.abs(values) + np.abs(values.max(axis=-1, keepdims=True))
    relative = summation(values.shape[-1]) + epsilon("float32") * (16 + 4 * exponent)
    return np.asarray(expected * relative + 4 * np.finfo(np.float32).tiny)


def extreme(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    return np.resize(np.array([-1000.0, 0.0, 1000.0, 1.0]), shape)


def peaked(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """One value in each row is 200 above the rest, from the first column in the first row to the last.

    Rescaling a sum from that maximum to a later tile's own overflows.
    """
    rows, columns = shape
    values = normal(generator, shape, position)
    values[np.arange(rows), np.linspace(0, columns - 1, rows).astype(int)] += 200
    return values


VALUES = {"extreme": extreme, "peaked": peaked, "far_below": far_below}
