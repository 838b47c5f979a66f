"""Arithmetic as an NVIDIA GPU does it, where NumPy's own differs."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from tilecamp.dtypes import DTYPES, Array, bits

BFLOAT16 = DTYPES["bfloat16"]
TF32_BITS = np.uint32(0xFFFFE000)
"""A tensor core reads these bits of a float32: the sign, the exponent and ten bits of the fraction."""
MMA_DEPTH = 16
"""The products that one tensor-core instruction sums before it rounds to the accumulator's type."""


def is_floating(values: Array) -> bool:
    return values.dtype.kind == "f" or values.dtype == BFLOAT16


def is_finite(values: Array) -> Array:
    """NumPy's own test widens each 16-bit element first, which costs more than the arithmetic."""
    if values.itemsize != 2:
        return np.isfinite(values)
    exponent = np.uint16(0x7F80 if values.dtype == BFLOAT16 else 0x7C00)
    return bits(values) & exponent != exponent


def unsigned(values: Array) -> Array:
    return values if values.dtype == bool else bits(values)


def signed(values: Array) -> Array:
    return values.view(f"i{values.itemsize}") if values.dtype.kind == "u" else values


def to_float(values: Array, dtype: np.dtype[Any]) -> Array:
    """Convert, rounding to the nearest value and to the even one in a tie."""
    if BFLOAT16 in (values.dtype, dtype):
        values = values.astype(np.float32, copy=False)
    return values.astype(dtype, copy=False)


def toward_zero(values: Array, dtype: np.dtype[Any]) -> Array:
    nearest = to_float(values, dtype)
    too_far = np.abs(to_float(nearest, values.dtype)) > np.abs(values)
    return (bits(nearest) - too_far).view(dtype)


def to_integer(values: Array, dtype: np.dtype[Any]) -> Array:
    """Truncate. A value that does not fit saturates, and NaN becomes zero."""
    wide = np.nan_to_num(to_float(values, np.dtype(np.float64)))
    limits = np.iinfo(dtype)
    inside = np.clip(wide, limits.min, np.nextafter(limits.max + 1.0, 0)).astype(dtype)
    return np.where(wide >= limits.max, dtype.type(limits.max), inside)


def divide_integers(lhs: Array, rhs: Array) -> Array:
    """Round toward zero, as C does."""
    return (lhs - np.fmod(lhs, rhs)) // rhs


def fused_multiply_add(lhs: Array, rhs: Array, addend: Array) -> Array:
    wide = [to_float(each, np.dtype(np.float64)) for each in (lhs, rhs, addend)]
    return to_float(wide[0] * wide[1] + wide[2], addend.dtype)


def multiply_high(lhs: Array, rhs: Array) -> Array:
    """The upper half of the product of unsigned integers."""
    wide = np.uint64 if lhs.itemsize < 8 else object
    product = unsigned(lhs).astype(wide) * unsigned(rhs).astype(wide)
    return (product >> 8 * lhs.itemsize).astype(unsigned(lhs).dtype)


def dot(lhs: Array, rhs: Array, accumulator: Array, tf32: bool) -> Array:
    """Multiply the last two axes. Products of 16-bit floats are exact, and are summed in float32."""
    if not is_floating(lhs):
        exact = lhs.astype(np.float64) @ rhs.astype(np.float64)
        return accumulator + exact.astype(np.int64).astype(accumulator.dtype)
    if tf32 and lhs.dtype == np.float32:
        lhs, rhs = ((bits(each) & TF32_BITS).view(np.float32) for each in (lhs, rhs))
    wide = np.dtype(np.float64 if lhs.itemsize == 8 else np.float32)
    lhs, rhs = (np.ascontiguousarray(to_float(each, wide)) for each in (lhs, rhs))
    depth = lhs.shape[-1]
    step = MMA_DEPTH if accumulator.itemsize == 2 else depth
    for start in range(0, depth, step):
        products = lhs[..., start : start + step] @ rhs[..., start : start + step, :]
        accumulator = to_float(products + to_float(accumulator, wide), accumulator.dtype)
    return accumulator


def _one_by_one(function: Callable[[float], float]) -> Callable[[Array], Array]:
    """Apply a function that NumPy lacks. Outside its domain it gives NaN, and past its range infinity."""

    def total(value: float) -> float:
        try:
            return function(value)
        except ValueError:
            return math.nan
        except OverflowError:
            return math.inf

    return np.vectorize(total, otypes=[np.float64])


def _normal_quantile(share: float) -> float:
    return math.copysign(math.inf, share - 0.5) if share in (0, 1) else NormalDist().inv_cdf(share)


erf = _one_by_one(math.erf)
erfc = _one_by_one(math.erfc)
normal_quantile = _one_by_one(_normal_quantile)

EXTERNAL: dict[str, Callable[..., Array]] = {
    **{
        name: getattr(np, name)
        for name in """cbrt ceil copysign cos cosh exp exp2 expm1 fabs floor fmax fmin fmod hypot isinf
        isnan log log10 log1p log2 rint signbit sin sinh sqrt tan tanh trunc""".split()  # noqa: SIM905
    },
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")
    },
    "abs": np.abs,
    "llabs": np.abs,
    "cospi": lambda x: np.cos(np.pi * np.fmod(x, 2)),
    "sinpi": lambda x: np.sin(np.pi * np.fmod(x, 2)),
    "erf": erf,
    "erfc": erfc,
    "erfinv": lambda x: normal_quantile((x + 1) / 2) / math.sqrt(2),
    "normcdf": lambda x: erfc(-x / math.sqrt(2)) / 2,
    "normcdfinv": normal_quantile,
    "exp10": lambda x: 10.0**x,
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "finite": np.isfinite,
    "isfinited": np.isfinite,
    "isinfd": np.isinf,
    "isnand": np.isnan,
    "signbitd": np.signbit,
    "fma": lambda x, y, z: x * y + z,
    "ldexp": np.ldexp,
    "scalbn": np.ldexp,
    "lgamma": _one_by_one(lambda x: math.inf if x <= 0 and x.is_integer() else math.lgamma(x)),
    "tgamma": _one_by_one(lambda x: math.gamma(x) if x else math.copysign(math.inf, x)),
    "llrint": np.rint,
    "nearbyint": np.rint,
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "llround": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "popc": lambda x: np.bitwise_count(unsigned(x)),
    "popcll": lambda x: np.bitwise_count(unsigned(x)),
    "pow": np.power,
    "powi": np.power,
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "fdivide": np.divide,
    "float2int_rn": np.rint,
    "float2int_rz": np.trunc,
    "float2int_rd": np.floor,
    "float2int_ru": np.ceil,
    "fmaf_rn": lambda x, y, z: x * y + z,
    "frsqrt_rn": lambda x: 1 / np.sqrt(x),
    **{
        f"{width}{name}_rn": function
        for width in "fd"
        for name, function in (
            ("add", np.add),
            ("sub", np.subtract),
            ("mul", np.multiply),
            ("div", np.divide),
            ("rcp", np.reciprocal),
            ("sqrt", np.sqrt),
        )
    },
}
"""libdevice's functions under their C names, to be computed in float64 and rounded once."""


def external(symbol: str) -> Callable[..., Array] | None:
    """The function for a symbol such as `__nv_fast_expf`, or None if the simulator lacks it."""
    name = symbol.removeprefix("__nv_").removeprefix("fast_")
    return EXTERNAL.get(name) or EXTERNAL.get(name.removesuffix("f"))
