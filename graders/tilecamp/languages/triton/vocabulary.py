"""Every name that Triton source in a Program may mention. Anything that is not here is refused."""

import math
from functools import reduce
from types import MappingProxyType
from typing import Any

import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice

from tilecamp.languages.triton import blocks, operations

LIBDEVICE_ALIAS = "ninetoothed_libdevice"
BLOCKS_ALIAS = "tilecamp_blocks"
MATH_ALIAS = "tilecamp_math"
POINTER_TYPE = f"{BLOCKS_ALIAS}.pointer_type"

MODULES: MappingProxyType[str, Any] = MappingProxyType(
    {"triton": triton, LIBDEVICE_ALIAS: libdevice, BLOCKS_ALIAS: blocks, MATH_ALIAS: math}
)
"""The globals of a kernel's source."""

BUILTINS = frozenset({"float", "int", "len", "max", "min", "print", "range"})


def find(path: str) -> Any:
    """What a path such as `triton.language.exp` names in this version of Triton, or None."""
    module, *names = path.split(".")
    return reduce(lambda owner, name: getattr(owner, name, None), names, MODULES[module])


def function(name: str) -> Any:
    """The function of triton.language that has this name in the table of operations."""
    return find(f"triton.language.{name}")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _builtins_of(module: Any) -> frozenset[str]:
    return frozenset(
        name for name, value in vars(module).items() if tl.core.is_builtin(value) and not name.startswith("_")
    )


FUNCTIONS = frozenset(name for name in operations.BY_NAME if name.isidentifier())
METHODS = FUNCTIONS.intersection(dir(tl.tensor))
"""Functions of triton.language that a tile also has as methods."""

CONSTANTS = _words(
    """
    bfloat16 float16 float32 float64 float8e4nv float8e5 int1 int8 int16 int32 int64 uint8 uint16
    uint32 uint64 PropagateNan.ALL PropagateNan.NONE
    """
)

LIBDEVICE_PATHS = (LIBDEVICE_ALIAS, "triton.language.extra.libdevice", "triton.language.extra.cuda.libdevice")

CALLABLE_PATHS = frozenset(
    {"triton.cdiv", "triton.next_power_of_2"}
    | {f"triton.language.{name}" for name in FUNCTIONS}
    | {f"triton.language.{name}" for name in operations.BY_NAME if name.startswith("extra.")}
    | {f"triton.language.math.{name}" for name in FUNCTIONS.intersection(dir(tl.math))}
    | {f"{path}.{name}" for path in LIBDEVICE_PATHS for name in _builtins_of(cuda_libdevice)}
    | {f"{BLOCKS_ALIAS}.{name}" for name in _builtins_of(blocks)}
    | {f"{MATH_ALIAS}.{name}" for name in _words("ceil exp floor log log2 sqrt")}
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
