"""The one table of Triton's operations: what source may call, how it is simulated, and what it costs.

Triton's type rules break each function of the language into steps, which are calls of a builder's
`create_<step>`. The guard takes its names from this table, the simulator its steps, and a profile its costs.
A step that is neither here nor a method of the simulator's Builder stops the simulation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import triton.language as tl

from tilecamp.hardware import numerics
from tilecamp.languages.triton.interpreter.lanes import unsigned
from tilecamp.records.dtypes import Array


@dataclass(frozen=True)
class Cost:
    """How a profile counts a step on floating-point elements."""

    name: str
    flops: int = 1
    is_special: bool = False
    """Whether it runs on the special function units."""


@dataclass(frozen=True)
class Row:
    names: str = ""
    """The functions of triton.language that source may call. An operator such as `+` has none."""
    steps: str = ""
    compute: Callable[..., Array] | None = None
    """The steps, element by element. Without it or `library`, each is a method of the Builder."""
    cost: Cost | None = None
    is_unsigned: bool = False
    """Whether `compute` reads its integers as unsigned."""
    divides: bool = False
    """Whether the result is undefined where the second operand is zero."""
    library: bool = False
    """Whether the step is libdevice's function of the same name."""
    instead: Callable[..., Any] | None = None
    """What the simulator calls in place of a function that needs more of the compiler than a builder."""
    fold: str = ""
    """The function of interpreter/folds.py that the simulator calls in its place."""


def special(name: str) -> Cost:
    return Cost(name, is_special=True)


def _fused_multiply_add(lhs: Array, rhs: Array, addend: Array) -> Array:
    return numerics.to_float(numerics.fused_multiply_add(lhs, rhs, addend), addend.dtype)


def _multiply_high(lhs: Array, rhs: Array) -> Array:
    """The upper half of the product of unsigned integers."""
    wide = np.uint64 if lhs.itemsize < 8 else object
    product = unsigned(lhs).astype(wide) * unsigned(rhs).astype(wide)
    return (product >> 8 * lhs.itemsize).astype(unsigned(lhs).dtype)


def _static_assert(condition: Any, message: Any = "") -> None:
    if isinstance(condition, tl.tensor) or not condition:
        raise AssertionError(message)


OPERATIONS = (
    # Arithmetic
    Row("add", "add fadd", np.add, Cost("add")),
    Row("sub", "sub fsub", np.subtract, Cost("sub")),
    Row("mul", "mul fmul", np.multiply, Cost("mul")),
    Row("fdiv div_rn", "fdiv precise_divf approx_divf", np.divide, special("div")),
    Row("", "frem", np.fmod, special("frem")),
    Row("", "fneg", np.negative),
    Row("", "sdiv", numerics.divide_integers, divides=True),
    Row("", "udiv", np.floor_divide, is_unsigned=True, divides=True),
    Row("", "srem", np.fmod, divides=True),
    Row("", "urem", np.fmod, is_unsigned=True, divides=True),
    Row("umulhi", "umulhi", _multiply_high),
    Row("fma", "fma", _fused_multiply_add, Cost("fma", flops=2)),
    Row("abs", "iabs fabs", np.abs, Cost("fabs", flops=0)),
    Row("floor", "floor", np.floor, Cost("floor", flops=0)),
    Row("ceil", "ceil", np.ceil, Cost("ceil", flops=0)),
    Row("minimum", "minsi minimumf", np.minimum, Cost("min")),
    Row("maximum", "maxsi maximumf", np.maximum, Cost("max")),
    Row("", "minnumf", np.fmin, Cost("min")),
    Row("", "maxnumf", np.fmax, Cost("max")),
    Row("", "minui", np.minimum, is_unsigned=True),
    Row("", "maxui", np.maximum, is_unsigned=True),
    Row("clamp", "clampf", cost=Cost("clamp", flops=2)),
    Row("cast", "fp_to_fp fp_ext fp_trunc si_to_fp", cost=Cost("cast", flops=0)),
    Row("dot", "dot"),
    # Special functions
    Row("cos", "cos", np.cos, special("cos")),
    Row("sin", "sin", np.sin, special("sin")),
    Row("exp", "exp", np.exp, special("exp")),
    Row("exp2", "exp2", np.exp2, special("exp2")),
    Row("log", "log", np.log, special("log")),
    Row("log2", "log2", np.log2, special("log2")),
    Row("sqrt sqrt_rn", "sqrt precise_sqrt", np.sqrt, special("sqrt")),
    Row("erf rsqrt", "erf rsqrt", library=True),
    # Bits and comparisons
    Row("", "and", np.bitwise_and),
    Row("", "or", np.bitwise_or),
    Row("", "xor", np.bitwise_xor),
    Row("", "shl", np.left_shift),
    Row("", "ashr", np.right_shift),
    Row("", "lshr", np.right_shift, is_unsigned=True),
    Row("", "icmpEQ fcmpOEQ", np.equal),
    Row("", "icmpNE fcmpUNE", np.not_equal),
    Row("", "icmpSLT fcmpOLT", np.less),
    Row("", "icmpSLE fcmpOLE", np.less_equal),
    Row("", "icmpSGT fcmpOGT", np.greater),
    Row("", "icmpSGE fcmpOGE", np.greater_equal),
    Row("", "icmpULT", np.less, is_unsigned=True),
    Row("", "icmpULE", np.less_equal, is_unsigned=True),
    Row("", "icmpUGT", np.greater, is_unsigned=True),
    Row("", "icmpUGE", np.greater_equal, is_unsigned=True),
    Row("where", "select"),
    # Reductions and scans
    Row("reduce", fold="reduce"),
    Row("core._reduce_with_indices", fold="reduce_with_indices"),
    Row("associative_scan", fold="scan"),
    # Shapes, the grid and memory
    Row("arange full zeros zeros_like", "make_range splat"),
    Row("broadcast broadcast_to expand_dims", "broadcast expand_dims"),
    Row("reshape view permute trans", "reshape trans"),
    Row("cat join split gather", "cat join split gather"),
    Row("program_id num_programs", "get_program_id get_num_programs"),
    Row("load store debug_barrier", "load masked_load store masked_store barrier"),
    Row("atomic_add atomic_max atomic_min atomic_and atomic_or atomic_xor atomic_xchg atomic_cas"),
    # What Triton builds from the steps above
    Row("sum max min argmax argmin xor_sum reduce_or cumsum cumprod sort topk softmax sigmoid"),
    Row("cdiv swizzle2d flip interleave ravel squeeze unsqueeze"),
    Row("rand rand4x randint randint4x randn randn4x"),
    # What changes no result
    Row("constexpr range static_range"),
    Row("assume device_assert device_print", "assume print"),
    Row("multiple_of max_contiguous max_constancy", instead=lambda input, values: input),
    # A launch starts only once the last has ended, so there is nothing to wait for.
    Row("extra.cuda.gdc_wait extra.cuda.gdc_launch_dependents", instead=lambda: None),
    Row("static_assert", instead=_static_assert),
    Row("static_print", instead=lambda *args, **kwargs: None),
    # What only a GPU runs
    Row("dot_scaled histogram"),
)

BY_NAME = {name: row for row in OPERATIONS for name in row.names.split()}
BY_STEP = {step: row for row in OPERATIONS for step in row.steps.split()}
