"""Floating-point arithmetic, in every width, and on packed pairs."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np

from tilecamp.hardware.numerics import widen
from tilecamp.records.dtypes import Array, bits
from tilecamp.simulator.ptx.batch import Step, Threads
from tilecamp.simulator.ptx.decoder import Instruction, Read, instruction
from tilecamp.simulator.ptx.rounding import (
    FLOAT32,
    FLOAT64,
    MODES,
    SMALLEST_NORMAL,
    by_fractions,
    canonical,
    exactly,
    flushed,
    fused,
    rounded,
    rounded_sum,
)
from tilecamp.simulator.ptx.syntax import FLOATS, TYPES

Function = Callable[..., Array]
FLOAT_WORK = 3
FRACTION_WORK = 4000
"""For each thread: the cost of most instructions here, and of a float64 that is not rounded to nearest."""
HIGH_WORD = np.uint64(0xFFFFFFFF00000000)


def clamped(values: Array, highest: float) -> Array:
    """Between plus zero and `highest`. NaN stays."""
    return np.where(values <= 0, 0, np.minimum(widen(values), highest)).astype(values.dtype)


def saturated(values: Array) -> Array:
    """`.sat`: between 0 and 1, and NaN becomes 0."""
    return np.where(values != values, 0, clamped(values, 1)).astype(values.dtype)


def _sources(op: Instruction, kind: str, count: int) -> list[Read]:
    """In a mixed form, such as `add.f32.f16`, every source but the last is of the narrower type."""
    narrow = op.take("f16", "bf16") if kind == "f32" else ""
    reads = [op.read(at, narrow if narrow and at < count else kind) for at in range(1, count + 1)]
    return [partial(_widened, read) for read in reads] if narrow else reads


def _widened(read: Read, threads: Threads) -> Array:
    return widen(read(threads))


def _without_subnormals(function: Function, operands: list[Array], dtype: np.dtype[Any], mode: str) -> Array:
    """A result is flushed too if it reaches the least normal number only by a subnormal's coarse rounding."""
    result, least = flushed(function(*operands).astype(dtype, copy=False)), SMALLEST_NORMAL[dtype]
    if dtype != FLOAT64 and np.count_nonzero(at := np.abs(result) == least):
        doubled = rounded(2 * function(*(exactly(each[at]) for each in operands)), dtype, mode)
        result[at] *= np.abs(doubled) >= 2 * least
    return result


def on_floats(op: Instruction, function: Function, count: int, work: int = FLOAT_WORK) -> Step:
    """The Step of a function of `count` floats, with `.ftz`, `.sat` and `.relu`, on both of a pair."""
    kind = op.need(*FLOATS)
    element = TYPES[kind.removesuffix("x2")]
    ftz, sat, relu = op.take("ftz"), op.take("sat"), op.take("relu")
    if len(op.operands) != 1 + count:
        raise op.unknown()
    write, reads = op.write(0, kind), _sources(op, kind, count)
    is_packed, whole = kind.endswith("x2"), TYPES[kind]
    mode = next((each for each in op.statement.opcode.split(".") if each in MODES), "rn")

    def step(threads: Threads) -> None:
        operands = [read(threads) for read in reads]
        if is_packed:
            operands = [np.ascontiguousarray(each).view(element) for each in operands]
        if ftz:
            result = _without_subnormals(function, [*map(flushed, operands)], element, mode)
        else:
            result = function(*operands).astype(element, copy=False)
        result = saturated(result) if sat else clamped(result, np.inf) if relu else result
        write(threads, canonical(result).view(whole))
        threads.batch.spend(work * threads.count)

    return step


def _mode(op: Instruction) -> tuple[str, int]:
    mode = op.take(*MODES, default="rn")
    return mode, FRACTION_WORK if mode != "rn" and "f64" in op.modifiers else FLOAT_WORK


def _once_rounded(function: Callable[..., Any], mode: str) -> Function:
    """A product, a quotient or a root. In float64, that of narrower floats is as good as exact."""

    def directed(*operands: Array) -> Array:
        if operands[0].dtype == FLOAT64:
            return by_fractions(function, function(*operands), mode, *operands)
        return rounded(function(*map(exactly, operands)), operands[0].dtype, mode)

    return function if mode == "rn" else directed


@instruction("add:float", "sub:float")
def add(op: Instruction) -> Step:
    mode, work = _mode(op)
    sign = 1 if op.name == "add" else -1
    if mode == "rn":
        return on_floats(op, np.add if sign > 0 else np.subtract, 2)
    return on_floats(op, lambda a, b: rounded_sum(exactly(a), sign * exactly(b), a.dtype, mode), 2, work)


@instruction("mul:float")
def multiply(op: Instruction) -> Step:
    mode, work = _mode(op)
    return on_floats(op, _once_rounded(operator.mul, mode), 2, work)


@instruction("fma", "mad:float")
def fused_multiply_add(op: Instruction) -> Step:
    mode, work = _mode(op)
    return on_floats(op, lambda a, b, c: fused(a, b, c, mode), 3, 3 * work)


@instruction("div:float")
def divide(op: Instruction) -> Step:
    if op.take("approx", "full") == "approx":
        # It multiplies by the reciprocal, which is flushed to zero where it is subnormal.
        return on_floats(op, lambda a, b: np.where(np.abs(b) > 2.0**126, a * np.copysign(0, b), a / b), 2)
    mode, work = _mode(op)
    return on_floats(op, _once_rounded(operator.truediv, mode), 2, work)


def _coarse(op: Instruction, function: Function) -> Function:
    """With `.approx.ftz.f64`, only the high word of the operand and of the result counts."""
    if not {"ftz", "f64"} <= {*op.modifiers}:
        return lambda a: function(exactly(a))

    def high_word(values: Array) -> Array:
        return (bits(values) & HIGH_WORD).view(FLOAT64)

    return lambda a: high_word(function(high_word(a)))


@instruction("rcp")
def reciprocal(op: Instruction) -> Step:
    if op.take("approx"):
        return on_floats(op, _coarse(op, np.reciprocal), 1)
    mode, work = _mode(op)
    return on_floats(op, _once_rounded(lambda a: 1 / a, mode), 1, work)


@instruction("rsqrt")
def reciprocal_root(op: Instruction) -> Step:
    op.need("approx")
    return on_floats(op, _coarse(op, lambda a: 1 / np.sqrt(a)), 1)


def _root(value: Any) -> Any:
    """Of an array, or of a Fraction with far more bits than a float64 has. Zero stands for NaN there."""
    if not isinstance(value, Fraction):
        return np.sqrt(value)
    scaled = max(int(value * 4**600), 0)
    whole = math.isqrt(scaled)
    return Fraction(2 * whole + (whole * whole != scaled), 2**601)


@instruction("sqrt")
def square_root(op: Instruction) -> Step:
    op.ignore("approx")
    mode, work = _mode(op)
    return on_floats(op, _once_rounded(_root, mode), 1, work)


def _angle(radians: Array) -> Array:
    """The hardware takes an angle in turns, as a float32, and so loses the last bits of a large one."""
    turns = exactly(rounded(radians * float(np.float32(0.5 / np.pi)), FLOAT32, "rz"))
    return np.fmod(turns, 1) * (2 * np.pi)


APPROXIMATE: dict[str, Function] = {
    "ex2": np.exp2,
    "lg2": np.log2,
    "tanh": np.tanh,
    "sin": lambda a: np.sin(_angle(a)),
    "cos": lambda a: np.cos(_angle(a)),
}


@instruction(*APPROXIMATE)
def approximate(op: Instruction) -> Step:
    """The nearest value, where a GPU's may differ in the last bits."""
    op.need("approx")
    function = APPROXIMATE[op.name]
    return on_floats(op, lambda a: function(exactly(a)), 1, 3 * FLOAT_WORK)


@instruction("neg:float", "abs:float")
def change_sign(op: Instruction) -> Step:
    return on_floats(op, np.negative if op.name == "neg" else np.abs, 1)


@instruction("copysign")
def copy_sign(op: Instruction) -> Step:
    kind = op.need("f32", "f64")
    return op.compute(lambda sign, size: np.copysign(size, sign), kind, kind, kind)


@instruction("min:float", "max:float")
def extreme(op: Instruction) -> Step:
    """NaN loses to a number unless `.NaN` is given, and minus zero is less than zero."""
    keeps_nan, xorsign, absolute = op.take("NaN"), op.take("xorsign"), op.take("abs")
    beats, tie = (np.less, np.bitwise_or) if op.name == "min" else (np.greater, np.bitwise_and)

    def better(a: Array, b: Array) -> Array:
        winner = np.where(beats(a, b) | (a != a if keeps_nan else b != b), a, b)
        return np.where(a == b, tie(bits(a), bits(b)).view(a.dtype), winner)

    def function(*operands: Array) -> Array:
        result = reduce(better, map(np.abs, operands) if absolute else operands)
        return (
            np.where(np.signbit(operands[0]) ^ np.signbit(operands[1]), -result, result)
            if xorsign
            else result
        )

    return on_floats(op, function, max(len(op.operands) - 1, 2))
