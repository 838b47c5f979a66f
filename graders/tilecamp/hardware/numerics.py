"""Arithmetic as an NVIDIA GPU does it, where NumPy's own differs. Both languages' interpreters use it.

Each operation on 16-bit floats rounds to nearest even. A GPU casts a float to an integer by truncating it and
saturating at some width, and keeps the low bits if the wanted type is narrower. So a negative float becomes 0
in an unsigned type, and 70000.0 as an int16 is 4464 in CUDA C++ and 32767 in Triton.

PyTorch's casts follow version 2.13, which saturates to float8_e4m3fn.
"""

import math
from typing import Any

import ml_dtypes
import numpy as np

from tilecamp.hardware.gpus import GPUS
from tilecamp.records.dtypes import DTYPES, Array, bits

BFLOAT16 = DTYPES["bfloat16"]
HALF_PRECISION = (DTYPES["float16"], BFLOAT16)
FLOAT8 = (DTYPES["float8_e4m3fn"], DTYPES["float8_e5m2"])
NARROW_FLOATS = (*HALF_PRECISION, *FLOAT8)
TF32_BITS = np.uint32(0xFFFFE000)
"""A tensor core reads these bits of a float32: the sign, the exponent and ten bits of the fraction."""
MMA_DEPTH = 16
"""The products that one tensor-core instruction sums before it rounds to the accumulator's dtype."""


def is_floating(values: Array) -> bool:
    return values.dtype.kind == "f" or values.dtype in NARROW_FLOATS


def is_finite(values: Array) -> Array:
    """NumPy's own test widens each 16-bit element first, which costs more than the arithmetic."""
    if values.itemsize != 2:
        return np.isfinite(values)
    exponent = np.uint16(0x7F80 if values.dtype == BFLOAT16 else 0x7C00)
    return bits(values) & exponent != exponent


# Casts


def widen(values: Array) -> Array:
    """Arithmetic on 8- and 16-bit floats is done in float32 and rounded back, which gives the same bits."""
    return values.astype(np.float32) if values.dtype in NARROW_FLOATS else values


def to_float(values: Array, dtype: np.dtype[Any]) -> Array:
    """Convert, rounding to the nearest value and to the even one in a tie."""
    if dtype in FLOAT8 and values.dtype != dtype:
        return to_float8(values, dtype)
    if BFLOAT16 in (values.dtype, dtype) or values.dtype in FLOAT8:
        values = values.astype(np.float32, copy=False)
    return values.astype(dtype, copy=False)


def to_float8(values: Array, dtype: np.dtype[Any]) -> Array:
    """A kernel's conversion saturates: what is too large, an infinity too, becomes the largest number."""
    largest = np.float32(ml_dtypes.finfo(dtype).max)
    return np.asarray(np.clip(values.astype(np.float32), -largest, largest)).astype(dtype)


def toward_zero(values: Array, dtype: np.dtype[Any]) -> Array:
    nearest = to_float(values, dtype)
    too_far = np.abs(to_float(nearest, values.dtype)) > np.abs(values)
    return (bits(nearest) - too_far).view(dtype)


def to_integer(values: Array, dtype: np.dtype[Any], least_bits: int) -> Array:
    """Convert floats as the instruction `cvt.rzi` does: truncate, and saturate what does not fit.

    A compiler asks for no integer narrower than its `least_bits`, and keeps the low bits of that.
    NaN becomes zero, unless either side has 64 bits: then only the top bit is set.
    """
    width = max(8 * dtype.itemsize, least_bits)
    limits = np.iinfo(f"{dtype.kind}{width // 8}")
    wide = to_float(values, DTYPES["float64"])
    top_bit = limits.min if dtype.kind == "i" else 2 ** (width - 1)
    wide = np.where(np.isnan(wide), float(top_bit) if width == 64 or values.itemsize == 8 else 0.0, wide)
    inside = np.clip(wide, limits.min, np.nextafter(limits.max + 1.0, 0)).astype(limits.dtype)
    return np.where(wide >= limits.max, limits.dtype.type(limits.max), inside).astype(dtype, copy=False)


def cuda_cast(values: Array, dtype: np.dtype[Any]) -> Array:
    """A cast in CUDA C++, where 300.0 becomes the int32 300, and that the int8 44."""
    if values.dtype == dtype:
        return values
    if dtype.kind in "iu" and is_floating(values):
        return to_integer(values, dtype, least_bits=32)
    if dtype in FLOAT8:
        return to_float8(values, dtype)
    return widen(values).astype(dtype, copy=False)


def torch_cast(values: Array, dtype: np.dtype[Any]) -> Array:
    """A cast by PyTorch on a GPU. It reaches uint8 through int64, so that negative floats wrap."""
    if dtype == DTYPES["float8_e5m2"]:
        # Unlike a kernel's cast, it overflows to an infinity.
        return values.astype(np.float32).astype(dtype)
    if dtype == np.uint8 and is_floating(values):
        values = cuda_cast(values, DTYPES["int64"])
    return cuda_cast(values, dtype)


# Operations on each element


def divide_integers(lhs: Array, rhs: Array) -> Array:
    """Round toward zero, as C does."""
    return (lhs - np.fmod(lhs, rhs)) // rhs


def round_half_away(values: Array) -> Array:
    """C's `round`."""
    whole = np.trunc(values)
    return np.where(np.abs(values - whole) >= 0.5, whole + np.sign(values), whole)


def fused_multiply_add(lhs: Array, rhs: Array, addend: Array) -> Array:
    """In float64, so that only the caller's cast rounds it."""
    a, b, c = (to_float(each, DTYPES["float64"]) for each in (lhs, rhs, addend))
    return a * b + c


def erf(values: Array) -> Array:
    return np.fromiter(map(math.erf, values.ravel().tolist()), np.float64, values.size).reshape(values.shape)


# Matrix products


def has_tensor_cores_for(arch: str, dtype: np.dtype[Any]) -> bool:
    """The first tensor cores take only float16 and 8-bit integers."""
    return GPUS[arch].capability >= (8, 0) or dtype == np.float16 or dtype.itemsize == 1


def multiply_add(lhs: Array, rhs: Array, accumulator: Array, on_tensor_cores: bool) -> Array:
    """`accumulator + lhs @ rhs` over the last two axes. Tensor cores cut float32 operands to TF32."""
    dtype = accumulator.dtype
    a, b = _operand(lhs, on_tensor_cores), _operand(rhs, on_tensor_cores)
    if dtype.kind in "iu":
        return ((a @ b).astype(np.int64) + accumulator).astype(dtype)
    if dtype not in HALF_PRECISION:
        return (a @ b + accumulator).astype(dtype, copy=False)
    depth = MMA_DEPTH if on_tensor_cores else 1
    for start in range(0, a.shape[-1], depth):
        step = slice(start, start + depth)
        accumulator = to_float(a[..., step] @ b[..., step, :] + widen(accumulator), dtype)
    return accumulator


def _operand(matrix: Array, on_tensor_cores: bool) -> Array:
    """The matrix in a dtype that NumPy multiplies quickly. Products of 16-bit floats are exact in float32."""
    if matrix.dtype == np.float32 and on_tensor_cores:
        matrix = (bits(matrix) & TF32_BITS).view(np.float32)
    return np.ascontiguousarray(widen(matrix) if is_floating(matrix) else matrix.astype(np.float64))
