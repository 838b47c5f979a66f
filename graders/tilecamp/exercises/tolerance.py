"""The pieces that tolerances are built from."""

import ml_dtypes
import numpy as np

from tilecamp.dtypes import DTYPES, Array


def epsilon(dtype: str) -> float:
    """The gap between 1 and the next value of the dtype."""
    return float(ml_dtypes.finfo(DTYPES[dtype]).eps)


def rounding(expected: Array, dtype: str) -> Array:
    """The error allowed for storing a result in the dtype: one unit in the last place, or a little more."""
    return epsilon(dtype) * np.abs(expected) + float(ml_dtypes.finfo(DTYPES[dtype]).smallest_subnormal)
