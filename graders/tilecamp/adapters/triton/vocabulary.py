"""Every name that Triton source in a Program may mention. Anything that is not here is refused."""

from types import MappingProxyType
from typing import Any

import triton
import triton.language
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice

LIBDEVICE_ALIAS = "ninetoothed_libdevice"

MODULES: MappingProxyType[str, Any] = MappingProxyType({"triton": triton, LIBDEVICE_ALIAS: libdevice})
"""The globals of a module that NineToothed generates."""

BUILTINS = frozenset({"float", "int", "len", "max", "min", "print", "range"})


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


MATH = _words("abs ceil cos div_rn erf exp exp2 fdiv floor fma log log2 rsqrt sin sqrt sqrt_rn umulhi")

METHODS = MATH | _words(
    """
    argmax argmin associative_scan atomic_add atomic_and atomic_cas atomic_max atomic_min atomic_or
    atomic_xchg atomic_xor broadcast_to cast cdiv cumprod cumsum expand_dims flip gather histogram max
    min permute ravel reduce reduce_or reshape sigmoid softmax sort split store sum trans view xor_sum
    """
)
"""Functions of triton.language that a tile also has as methods."""

FUNCTIONS = METHODS | _words(
    """
    add arange assume broadcast cat clamp constexpr debug_barrier device_assert device_print dot
    dot_scaled full interleave join load max_constancy max_contiguous maximum minimum mul multiple_of
    num_programs program_id rand rand4x randint randint4x randn randn4x range squeeze static_assert
    static_print static_range sub swizzle2d topk unsqueeze where zeros zeros_like
    """
)

CONSTANTS = _words(
    """
    bfloat16 float16 float32 float64 float8e4nv float8e5 int1 int8 int16 int32 int64 uint8 uint16
    uint32 uint64 PropagateNan.ALL PropagateNan.NONE
    """
)

LIBDEVICE = frozenset(
    name
    for name, value in vars(cuda_libdevice).items()
    if triton.language.core.is_builtin(value) and not name.startswith("_")
)
LIBDEVICE_PATHS = (LIBDEVICE_ALIAS, "triton.language.extra.libdevice", "triton.language.extra.cuda.libdevice")

CALLABLE_PATHS = frozenset(
    {"triton.cdiv", "triton.next_power_of_2"}
    | {f"triton.language.{name}" for name in FUNCTIONS}
    | {f"triton.language.math.{name}" for name in MATH}
    | {f"{path}.{name}" for path in LIBDEVICE_PATHS for name in LIBDEVICE}
)
CONSTANT_PATHS = frozenset(f"triton.language.{name}" for name in CONSTANTS)

VALUE_METHODS = METHODS | _words(
    """
    to item logical_and logical_or is_bf16 is_bool is_floating is_fp16 is_fp32 is_fp64 is_int
    is_int_signed is_int_unsigned
    """
)
"""What may be called on a tile or a dtype."""

VALUE_ATTRIBUTES = _words("T dtype element_ty numel primitive_bitwidth scalar shape type value")
"""What may be read from a tile, a dtype or a constexpr."""
