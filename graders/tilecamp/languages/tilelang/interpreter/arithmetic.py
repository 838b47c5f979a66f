"""Operations on each lane by itself: operators, casts, and the math and bit functions."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tilecamp.hardware.numerics import divide_integers, erf, fused_multiply_add, round_half_away, widen
from tilecamp.languages.tilelang.interpreter import small_integers
from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.expressions import evaluate, literal, operation, rounded
from tilecamp.languages.tilelang.interpreter.values import (
    Value,
    at,
    choose,
    convert,
    first_lane,
    merge,
    uniform,
)
from tilecamp.languages.tilelang.syntax import Call, Expression
from tilecamp.records.clues import Stop
from tilecamp.records.dtypes import DTYPES, Array, bits


def _divide(a: Array, b: Array) -> Array:
    """C's division, which for integers rounds toward zero."""
    return a / b if a.dtype.kind == "f" else divide_integers(a, b)


def _leading_zeros(x: Array) -> Array:
    smeared = bits(x).copy()
    for shift in (1, 2, 4, 8, 16, 32):
        smeared |= smeared >> shift
    return x.dtype.itemsize * 8 - np.bitwise_count(smeared)


MATH: dict[str, Callable[..., Array]] = {
    "exp": np.exp,
    "exp2": np.exp2,
    "exp10": lambda x: np.power(x.dtype.type(10), x),
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "pow": np.power,
    "erf": erf,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "hypot": np.hypot,
    "fabs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": np.rint,
    "nearbyint": np.rint,
    "fmod": np.fmod,
    "copysign": np.copysign,
    "ldexp": lambda x, n: np.ldexp(x, n.astype(np.int32)),
    "fma": fused_multiply_add,
    "fmul": np.multiply,
    "fast_rcp": np.reciprocal,
    "isnan": np.isnan,
    "isinf": np.isinf,
    "isfinite": np.isfinite,
}
WRAPPING = {"Add": "+", "Sub": "-", "Mul": "*"}
UNPROMOTED = ("popcount", "clz")
"""Apart from these and casts, an operation on 8- or 16-bit integers works in 32 bits."""
FAST_MATH = ("exp", "exp10", "log", "log2", "log10", "sin", "cos", "tan")
IEEE: dict[str, Callable[..., Array]] = {
    "ieee_add": np.add,
    "ieee_sub": np.subtract,
    "ieee_mul": np.multiply,
    "ieee_fdiv": np.divide,
    "ieee_fmaf": fused_multiply_add,
    "ieee_frcp": np.reciprocal,
    "ieee_fsqrt": np.sqrt,
    "ieee_frsqrt": MATH["rsqrt"],
}
DIVISIONS: dict[str, Callable[..., Array]] = {
    "Div": _divide,
    "Mod": np.fmod,
    "FloorDiv": np.floor_divide,
    "FloorMod": np.mod,
}
ELEMENTWISE: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Min": np.fmin,
    "Max": np.fmax,
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
    "Not": np.logical_not,
    "likely": lambda x: x,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "bitwise_not": np.invert,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "popcount": lambda x: np.bitwise_count(bits(x)),
    "clz": _leading_zeros,
    "large_uint_imm": lambda low, high: low.astype(np.uint64) | (high.astype(np.uint64) << 32),
    **MATH,
    **{f"__{name}": MATH[name] for name in FAST_MATH},
}


def _apply(
    batch: BlockBatch, name: str, function: Callable[..., Array], dtype: str, *operands: Value
) -> Value:
    if dtype in small_integers.SMALL and name not in UNPROMOTED:
        exact = function(*(each.data.astype(np.int32) for each in operands))
        taint = merge(*(each.taint for each in operands))
        result = Value(small_integers.promoted(batch, exact, dtype), taint)
    else:
        result = rounded(batch, name, function(*(widen(each.data) for each in operands)), dtype, operands)
    return batch.made(result, name, function, operands) if batch.follower else result


@operation(*ELEMENTWISE)
def elementwise(batch: BlockBatch, call: Call, *arguments: Expression) -> Value:
    operands = [evaluate(batch, argument) for argument in arguments]
    result = _apply(batch, call.operation, ELEMENTWISE[call.operation], call.dtype, *operands)
    if call.operation in WRAPPING and result.data.dtype.kind == "i" and result.taint is None:
        _note_wrapping(batch, call, result.data, operands[0].data, operands[1].data)
    return result


@operation("Cast")
def cast(batch: BlockBatch, call: Call, x: Expression) -> Value:
    value = evaluate(batch, x)
    return batch.made(rounded(batch, "Cast", value.data, call.dtype, [value]), "Cast", np.positive, [value])


def _magnitude(integers: Array) -> int:
    return abs(integers.item()) if integers.size == 1 else max(-int(integers.min()), int(integers.max()))


def _note_wrapping(batch: BlockBatch, call: Call, result: Array, a: Array, b: Array) -> None:
    """The largest operands settle nearly every case, so index arithmetic costs little more."""
    one, other = _magnitude(a), _magnitude(b)
    if (one * other if call.operation == "Mul" else one + other) < 1 << (8 * result.itemsize - 1):
        return
    exact = ELEMENTWISE[call.operation](a.astype(np.float64), b)
    wrapped = batch.active(np.abs(exact - result) > np.iinfo(result.dtype).max)
    if wrapped.any():
        lane = first_lane(wrapped)
        shown = f"{at(a, lane)} {WRAPPING[call.operation]} {at(b, lane)}"
        batch.machine.notice(batch.clue("integer_overflow", lane, operation=shown, dtype=call.dtype))


@operation(*DIVISIONS)
def divide(batch: BlockBatch, call: Call, a: Expression, b: Expression) -> Value:
    dividend, divisor = evaluate(batch, a), evaluate(batch, b)
    function = DIVISIONS[call.operation]
    if call.operation == "FloorDiv" and call.dtype in small_integers.SMALL:
        function = partial(small_integers.floor_divide, dtype=call.dtype)
    if divisor.data.dtype.kind in "iu" and not divisor.data.all():
        # A GPU does not trap: it gives some number, which is harmless in a lane that is dropped later.
        zero = batch.active(divisor.data == 0)
        if zero.any():
            batch.machine.notice(batch.clue("division_by_zero", first_lane(zero)))
        result = _apply(batch, call.operation, function, call.dtype, dividend, divisor)
        return result._replace(data=np.where(divisor.data == 0, uniform(-1, call.dtype), result.data))
    return _apply(batch, call.operation, function, call.dtype, dividend, divisor)


@operation(*IEEE)
def ieee(batch: BlockBatch, call: Call, *arguments: Expression) -> Value:
    if call.operation != "ieee_frsqrt":
        if (mode := literal(batch, arguments[-1])) != "rn":
            batch.refuse(f"T.{call.operation}(rounding_mode={mode!r})")
        arguments = arguments[:-1]
    operands = [evaluate(batch, argument) for argument in arguments]
    return _apply(batch, call.operation, IEEE[call.operation], call.dtype, *operands)


@operation("sigmoid")
def sigmoid(batch: BlockBatch, call: Call, x: Expression) -> Value:
    """The compiler spells it out, so each step rounds. Its inner overflow is harmless."""
    value = evaluate(batch, x)
    with np.errstate(all="ignore"):
        power = convert(np.exp(-widen(value.data)), call.dtype)
        result = Value(convert(1 / widen(convert(1 + widen(power), call.dtype)), call.dtype), value.taint)
    return batch.made(result, "sigmoid", lambda x: 1 / (1 + np.exp(-x)), [value])


@operation("pow_of_int")
def power_of_int(batch: BlockBatch, call: Call, x: Expression, exponent: Expression) -> Value:
    result = base = evaluate(batch, x)
    count = literal(batch, exponent)
    if not 1 <= count <= 1024:
        batch.refuse(f"T.pow(..., {count})")
    for _ in range(count - 1):
        result = _apply(batch, "Mul", np.multiply, call.dtype, result, base)
    return result


@operation("round_ties_away_from_zero")
def round_ties_away(batch: BlockBatch, call: Call, x: Expression) -> Value:
    return _apply(batch, "round", round_half_away, call.dtype, evaluate(batch, x))


@operation("reinterpret")
def reinterpret(batch: BlockBatch, call: Call, x: Expression) -> Value:
    value = evaluate(batch, x)
    if isinstance(x, Call):
        value = small_integers.assigned(batch, value, x.dtype)
    if call.dtype not in DTYPES or DTYPES[call.dtype].itemsize != value.data.itemsize:
        batch.refuse(f"T.reinterpret to {call.dtype}")
    return batch.made(Value(value.data.view(DTYPES[call.dtype]), value.taint), "reinterpret", None, [value])


def _only_where(batch: BlockBatch, condition: Array, expression: Expression, dtype: str) -> Value:
    with batch.where(condition) as any_left:
        return evaluate(batch, expression) if any_left else Value(uniform(0, dtype))


@operation("if_then_else")
def if_then_else(batch: BlockBatch, call: Call, test: Expression, yes: Expression, no: Expression) -> Value:
    """Only the chosen side is evaluated, so the other may be out of range."""
    condition = evaluate(batch, test)
    truth = condition.data.astype(bool, copy=False)
    if condition.taint is None and condition.origin is None and truth.all():
        return evaluate(batch, yes)
    sides = _only_where(batch, truth, yes, call.dtype), _only_where(batch, ~truth, no, call.dtype)
    chosen = choose(truth, *sides)
    result = chosen._replace(taint=merge(chosen.taint, condition.taint))
    if condition.origin is None:
        return result
    return batch.made(result, "if_then_else", np.positive, [chosen], condition)


@operation("And", "Or")
def short_circuit(batch: BlockBatch, call: Call, a: Expression, b: Expression) -> Value:
    """A side that settles the answer does so whatever the other holds, even if that was never written."""
    settles = call.operation == "Or"
    left = evaluate(batch, a)
    is_open = left.data != settles
    if left.taint is not None:
        is_open = is_open | (left.taint != 0)
    right = _only_where(batch, is_open, b, "bool")
    data = left.data | right.data if settles else left.data & right.data
    taint = merge(left.taint, right.taint)
    if taint is not None:
        for side in (left, right):
            sure = side.data == settles if side.taint is None else (side.data == settles) & (side.taint == 0)
            taint = np.where(sure, 0, taint)
    return batch.made(Value(data, taint), call.operation, None, [left, right])


@operation("device_assert", "device_assert_with_msg")
def device_assert(batch: BlockBatch, call: Call, test: Expression, message: Expression | None = None) -> None:
    condition = evaluate(batch, test)
    batch.require_written(merge(condition.taint, batch.doubt), batch.mask)
    failed = batch.active(condition.data == 0)
    if failed.any():
        # TileLang appends a stack of absolute paths to the student's own words.
        text = "" if message is None else literal(batch, message).partition("\n  at ")[0]
        raise Stop(batch.clue("assert_failed", first_lane(failed), message=text or "assert"))


@operation("assume")
def assume(batch: BlockBatch, call: Call, test: Expression) -> None:
    """The compiler drops guards on the strength of an assumption, so a false one is a fault."""
    failed = batch.active(evaluate(batch, test).data == 0)
    if failed.any():
        raise Stop(batch.clue("assert_failed", first_lane(failed), message="T.assume"))
