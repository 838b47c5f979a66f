"""Floating-point results with exactly one rounding, in each of PTX's modes.

A result that float64 cannot hold is "rounded to odd" in float64: of its two neighbours, the one whose last
bit is set is kept. Rounding that again, to a narrower type, gives what one rounding would have given.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from tilecamp.hardware.numerics import BFLOAT16, to_float, toward_zero
from tilecamp.records.dtypes import Array, bits

MODES = ("rn", "rz", "rm", "rp")
"""To the nearest, toward zero, down and up."""
FLOAT32, FLOAT64 = np.dtype("f4"), np.dtype("f8")
SMALLEST_NORMAL = {np.dtype("f2"): 2.0**-14, BFLOAT16: 2.0**-126, FLOAT32: 2.0**-126, FLOAT64: 2.0**-1022}


def exactly(values: Array) -> Array:
    return to_float(values, FLOAT64)


def flushed(values: Array) -> Array:
    """`.ftz`: a subnormal number becomes a zero of its sign."""
    is_tiny = np.abs(values) < SMALLEST_NORMAL[values.dtype]
    return np.where(is_tiny, values * ~is_tiny, values)


def canonical(values: Array) -> Array:
    """A GPU has one NaN in each type but float64: every bit is set except the sign."""
    is_nan = values != values
    if values.itemsize == 8 or not np.count_nonzero(is_nan):
        return values
    return np.where(is_nan, (1 << 8 * values.itemsize - 1) - 1, bits(values)).view(values.dtype)


def rounded(values: Array, dtype: np.dtype[Any], mode: str) -> Array:
    """Floats, exact or rounded to odd, in a type that is no wider."""
    if mode == "rn":
        if dtype == BFLOAT16 and values.dtype == FLOAT64:
            short = toward_zero(values, FLOAT32)
            values = (bits(short) | (short != values)).view(FLOAT32)
        return to_float(values, dtype)
    short = toward_zero(values, dtype)
    if mode == "rz":
        return short
    wide = to_float(short, values.dtype)
    return (bits(short) + (wide > values if mode == "rm" else wide < values)).view(dtype)


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The nearest float64 to a sum, and exactly what it misses by."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def to_odd(nearest: Array, error: Array) -> Array:
    is_inexact = np.abs(error) > 0
    is_too_far = is_inexact & (np.signbit(error) != np.signbit(nearest))
    return (bits(nearest) - is_too_far | is_inexact).view(FLOAT64)


def rounded_sum(a: Array, b: Array, dtype: np.dtype[Any], mode: str) -> Array:
    """The sum of two arrays of float64, in any type."""
    if dtype == FLOAT64:
        return a + b if mode == "rn" else by_fractions(lambda x, y: x + y, _sum(a, b, mode), mode, a, b)
    total = _sum(a, b, mode)
    if mode == "rn" and dtype == FLOAT32:
        # Rounding twice is wrong only half way between two float32, where the last bits are all zero.
        result = total.astype(FLOAT32)
        if not np.count_nonzero((bits(total) << 36 == 0) & (result != total)):
            return result
    return rounded(to_odd(total, two_sum(a, b)[1]), dtype, mode)


def _sum(a: Array, b: Array, mode: str) -> Array:
    """When rounding down, x + -x is minus zero."""
    return -(-a - b) if mode == "rm" else a + b


def fused(a: Array, b: Array, c: Array, mode: str) -> Array:
    """`a * b + c`. The product of two narrower floats is exact in float64."""
    if a.dtype != FLOAT64:
        return rounded_sum(exactly(a) * exactly(b), exactly(c), a.dtype, mode)
    product = a * b
    plain = np.where(np.isinf(c) & np.isfinite(a) & np.isfinite(b), c, _sum(product, c, mode))
    # The product is split in two floats, which is exact while nothing comes near the ends of the range.
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    high, low = two_sum(c, product)
    result = high + to_odd(*two_sum(low, error))
    result = np.where(result == 0, plain, result)
    is_hard = (mode != "rn") | ~np.isfinite(result) | ((np.abs(product) < 2.0**-900) & (a != 0) & (b != 0))
    hard = (each[is_hard] for each in (a, b, c))
    result[is_hard] = by_fractions(lambda x, y, z: x * y + z, plain[is_hard], mode, *hard)
    return result


def _halves(values: Array) -> tuple[Array, Array]:
    scaled = values * (2.0**27 + 1)
    high = scaled - (scaled - values)
    return high, values - high


def by_fractions(function: Callable[..., Fraction], special: Array, mode: str, *operands: Array) -> Array:
    """A float64 result, element by element. `special` has those of infinities and NaNs, and exact zeros."""
    result = special.copy()
    for at in np.flatnonzero(np.isfinite(operands).all(axis=0)):
        try:
            exact = function(*(Fraction(float(each[at])) for each in operands))
        except ZeroDivisionError:
            continue
        if exact:
            result[at] = _nearby(exact, mode)
    return result


def _nearby(exact: Fraction, mode: str) -> float:
    sign, size = (1.0 if exact > 0 else -1.0), abs(exact)
    try:
        near = float(size)
    except OverflowError:
        near = math.inf
    if mode == ("rp" if sign > 0 else "rm"):
        near = math.nextafter(near, math.inf) if near < size else near
    elif mode != "rn" and near > size:
        near = math.nextafter(near, 0)
    return sign * near
