"""The builder of Triton's interpreter, corrected, and widened to run a batch of blocks at once.

Triton's type rules break every function of the language into calls of a builder. The stock one
computes each call with NumPy for one block, treats bfloat16 as an integer, and dereferences raw
addresses. This one computes the elementwise steps of operations.py, and has a method for each of the
rest. Any other step stops the simulation, so a new Triton cannot make it guess.

Integers of 8 and 16 bits wrap after every operation. A masked load with no `other` gives 0. A float32 `dot`
cuts its operands to TF32, unless `input_precision` or sm_75 says otherwise. A 16-bit `dot` sums in float32,
and a float16 result is rounded after every 16 products.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import partial, partialmethod
from typing import Any, NoReturn

import numpy as np
import triton.language as tl
from triton.language.semantic import TritonSemantic
from triton.runtime.interpreter import InterpreterBuilder

from tilecamp.hardware import numerics
from tilecamp.hardware.numerics import is_floating, to_float
from tilecamp.languages.triton.interpreter import libdevice
from tilecamp.languages.triton.interpreter.lanes import (
    Fence,
    Host,
    Lanes,
    Taint,
    Unsupported,
    combined,
    either,
    select,
    signed,
    unsigned,
)
from tilecamp.languages.triton.operations import BY_STEP, Row
from tilecamp.languages.triton.signature import TYPES, torch_dtype_name
from tilecamp.records.dtypes import DTYPES, Array

NUMPY_TYPES = {TYPES[name].name: dtype for name, dtype in DTYPES.items()}
FLOAT64 = np.dtype(np.float64)
SLOW_FUNCTION = 40
"""What one element of a libdevice function costs, in units of work."""
LEAST_BITS = 16
"""Triton converts a float to an integer of at least this width, so 300.0 gives the int8 44."""


def numpy_type(triton_type: Any) -> np.dtype[Any]:
    name = triton_type.scalar.name
    if name not in NUMPY_TYPES:
        raise Unsupported(f"the type {name}")
    return NUMPY_TYPES[name]


def _sizes(shape: Sequence[Any]) -> tuple[int, ...]:
    return tuple(int(getattr(size, "value", size)) for size in shape)


def _lacking(name: str) -> Callable[..., NoReturn]:
    def operation(*args: Any, **kwargs: Any) -> NoReturn:
        raise Unsupported(name.removeprefix("create_"))

    return operation


def _constant(dtype: str) -> Callable[..., Lanes]:
    return lambda self, value: self.constant(value, DTYPES[dtype])


class Builder(InterpreterBuilder):
    options: Any

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host = host
        # Overflow checks are computed and then thrown away, unless Triton is debugging.
        self.options = dataclasses.replace(self.options, sanitize_overflow=False)
        for name in dir(InterpreterBuilder):
            if name.startswith("create_") and name not in vars(Builder):
                setattr(self, name, _lacking(name))
        for step, row in BY_STEP.items():
            if row.compute or row.library:
                setattr(self, f"create_{step}", partial(self._compute, step, row))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("create_"):
            return _lacking(name)
        raise AttributeError(name)

    # Constants

    def constant(self, value: Any, dtype: np.dtype[Any]) -> Lanes:
        if dtype.kind in "iu":
            return Lanes(signed(np.array([int(value) % (1 << 64)], np.uint64).astype(dtype)))
        return Lanes(to_float(np.array([value], FLOAT64), dtype))

    get_int1 = _constant("bool")
    get_int8 = get_uint8 = _constant("int8")
    get_int16 = get_uint16 = _constant("int16")
    get_int32 = get_uint32 = _constant("int32")
    get_int64 = get_uint64 = _constant("int64")
    get_fp16 = _constant("float16")
    get_bf16 = _constant("bfloat16")
    get_fp32 = _constant("float32")
    get_fp64 = _constant("float64")

    def get_null_value(self, type: Any) -> Lanes:
        return self.constant(0, numpy_type(type))

    def get_all_ones_value(self, type: Any) -> Lanes:
        return self.constant(-1, numpy_type(type))

    def create_make_range(self, type: Any, start: int, stop: int) -> Lanes:
        return Lanes(np.arange(start, stop, dtype=np.int32)[None], (stop - start,))

    def create_get_program_id(self, axis: int) -> Lanes:
        return Lanes(self.host.block_index(axis))

    def create_get_num_programs(self, axis: int) -> Lanes:
        return self.get_int32((*self.host.grid, 1, 1)[axis])

    # Arithmetic

    def elementwise(
        self, function: Callable[..., Array], *operands: Lanes, exact: Callable[..., Array] | None = None
    ) -> Lanes:
        """`exact` is the function without its rounding, if it does not simply keep its operands' dtype."""
        if any(operand.tensor is not None for operand in operands):
            raise Unsupported("arithmetic on an address")
        arrays = [operand.data for operand in operands]
        result = signed(function(*arrays))
        shape = max((operand.shape for operand in operands), key=len)
        self.host.spend(result.size)
        if is_floating(result):
            self.host.watch(result, *arrays)
        made = Lanes(result, shape, None, either(*(operand.taint for operand in operands)))
        return self._made(made, exact or function, operands) if self.host.flow else made

    def _made(
        self,
        result: Lanes,
        function: Callable[..., Array] | None,
        operands: Sequence[Lanes],
        chooser: Lanes | None = None,
    ) -> Lanes:
        """The result of an operation on each element, with its origin if the run is followed."""
        flow, steering = self.host.flow, chooser.origin if chooser else None
        if flow and (steering is not None or any(each.origin is not None for each in operands)):
            name, traced = getattr(function, "__name__", ""), [each.traced for each in operands]
            result.origin = flow.mapped(self.host.site, name, result.data, traced, function, [steering])
        return result

    def _compute(self, step: str, row: Row, *operands: Lanes) -> Lanes:
        compute = row.compute
        if compute is None:
            return self.create_extern_elementwise("", "", step, operands, operands[0].data.dtype)
        function = (lambda *arrays: compute(*map(unsigned, arrays))) if row.is_unsigned else compute
        if len(operands) != 2:
            return self.elementwise(function, *operands)
        lhs, rhs = operands
        result = self.binary_op(lhs, rhs, function)
        if row.divides and not rhs.data.all():
            result.taint = either(result.taint, self.host.undefined(rhs.data == 0, "nt_division_by_zero"))
        return result

    def binary_op(self, lhs: Lanes, rhs: Lanes, function: Any) -> Lanes:
        if lhs.data.dtype == bool and function in (np.add, np.subtract):
            function = np.bitwise_xor  # One-bit integers wrap around, where NumPy's bools saturate.
        # Triton negates and inverts a tile with a scalar constant that it does not broadcast.
        lhs, rhs = self._ranked(lhs, rhs), self._ranked(rhs, lhs)
        result = self.elementwise(function, lhs, rhs)
        if result.taint and function is np.bitwise_and and result.data.dtype == bool:
            settled = _surely_false(lhs) | _surely_false(rhs)
            result.taint = Taint(result.taint.where & ~settled, result.taint.reason)
        return result

    def _ranked(self, value: Lanes, other: Lanes) -> Lanes:
        return self._splat(value, other.shape) if other.shape and not value.shape else value

    def create_clampf(self, value: Lanes, low: Lanes, high: Lanes, propagate_nan: Any) -> Lanes:
        keeps_nan = propagate_nan == tl.PropagateNan.ALL
        larger, smaller = (np.maximum, np.minimum) if keeps_nan else (np.fmax, np.fmin)
        return self.elementwise(lambda x, floor, top: smaller(larger(x, floor), top), value, low, high)

    def create_select(self, condition: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
        condition = self._ranked(condition, chosen)
        result = select(condition.data, chosen, otherwise)
        result.taint = either(condition.taint, result.taint)
        self.host.spend(result.data.size)
        return result if condition.origin is None else self._made(result, np.positive, [result], condition)

    def create_extern_elementwise(
        self, library: str, path: str, symbol: str, operands: Sequence[Lanes], type: Any, pure: bool = True
    ) -> Lanes:
        function = libdevice.external(symbol)
        if function is None:
            raise Unsupported(f"libdevice's {symbol.removeprefix('__nv_')}")
        dtype = type if isinstance(type, np.dtype) else numpy_type(type)

        def rounded(*arrays: Array) -> Array:
            exact = function(*(to_float(each, FLOAT64) if is_floating(each) else each for each in arrays))
            saturates = dtype.kind == "i" and is_floating(exact)
            return numerics.to_integer(exact, dtype, LEAST_BITS) if saturates else exact.astype(dtype)

        self.host.spend(SLOW_FUNCTION * max(operand.data.size for operand in operands))
        return self.elementwise(rounded, *operands, exact=function)

    def create_dot(self, lhs: Lanes, rhs: Lanes, accumulator: Lanes, precision: Any, *_: Any) -> Lanes:
        dtype = lhs.data.dtype
        wanted = dtype != np.float32 or precision.name == "TF32"
        on_tensor_cores = wanted and numerics.has_tensor_cores_for(self.host.arch, dtype)
        result = numerics.multiply_add(lhs.full(), rhs.full(), accumulator.data, on_tensor_cores)
        self.host.spend(result.size * (4 + lhs.shape[-1] // 16))
        if is_floating(result):
            self.host.watch(result, _peak(lhs.data, -1), _peak(rhs.data, -2), accumulator.data)
        taint = either(
            lhs.taint and Taint(lhs.taint.where.max(-1, keepdims=True), lhs.taint.reason),
            rhs.taint and Taint(rhs.taint.where.max(-2, keepdims=True), rhs.taint.reason),
            accumulator.taint,
        )
        made = Lanes(result, accumulator.shape, None, taint)
        if flow := self.host.flow:
            left, right = (each.moved(np.asarray, each.shape, whole=True).traced for each in (lhs, rhs))
            made.origin = flow.multiplied(self.host.site, result, left, right, accumulator.traced)
        return made

    # Casts

    def create_fp_to_fp(self, value: Lanes, type: Any, rounding: Any = None) -> Lanes:
        convert = numerics.toward_zero if getattr(rounding, "name", "") == "RTZ" else to_float
        return self.elementwise(lambda data: convert(data, numpy_type(type)), value, exact=np.positive)

    create_fp_ext = create_fp_trunc = create_si_to_fp = create_fp_to_fp

    def create_ui_to_fp(self, value: Lanes, type: Any) -> Lanes:
        return self.elementwise(
            lambda data: to_float(unsigned(data), numpy_type(type)), value, exact=np.positive
        )

    def create_fp_to_si(self, value: Lanes, type: Any) -> Lanes:
        return self.elementwise(lambda data: numerics.to_integer(data, numpy_type(type), LEAST_BITS), value)

    def create_fp_to_ui(self, value: Lanes, type: Any) -> Lanes:
        dtype = np.dtype(f"u{numpy_type(type).itemsize}")
        return self.elementwise(lambda data: numerics.to_integer(data, dtype, LEAST_BITS), value)

    def create_int_cast(self, value: Lanes, type: Any, is_signed: bool) -> Lanes:
        return self.elementwise(
            lambda data: (data if is_signed else unsigned(data)).astype(numpy_type(type)), value
        )

    def create_bitcast(self, value: Lanes, type: Any) -> Lanes:
        if value.tensor is None:
            result = Lanes(value.data.view(numpy_type(type)), value.shape, None, value.taint)
            return self._made(result, None, [value])
        # Triton itself makes one such cast: it reaches a tensor of bools through a pointer to bytes.
        if value.tensor.view.dtype != "bool" or type.scalar.element_ty != tl.int8:
            raise Unsupported("a cast of a pointer")
        return value

    def create_int_to_ptr(self, value: Lanes, type: Any) -> Lanes:
        return self.host.to_pointers(value, torch_dtype_name(type.scalar.element_ty))

    def create_ptr_to_int(self, value: Lanes, type: Any) -> Lanes:
        return self.host.to_integers(value)

    # Shapes

    def _splat(self, value: Lanes, shape: tuple[int, ...]) -> Lanes:
        return value.moved(lambda data: data.reshape(-1, *(1,) * len(shape)), shape)

    def create_splat(self, type: Any, value: Lanes) -> Lanes:
        return self.create_broadcast(self._splat(value, _sizes(type.shape)), type.shape)

    def create_unsplat(self, value: Lanes) -> Lanes:
        return value.moved(np.ravel, ())

    def create_broadcast(self, value: Lanes, shape: Sequence[Any]) -> Lanes:
        sizes = _sizes(shape)
        self.host.spend(0, math.prod(sizes))
        return Lanes(value.data, sizes, value.tensor, value.taint, value.origin)

    def create_expand_dims(self, value: Lanes, axis: int) -> Lanes:
        shape = (*value.shape[:axis], 1, *value.shape[axis:])
        return value.moved(lambda data: np.expand_dims(data, axis + 1), shape)

    def create_reshape(self, value: Lanes, shape: Sequence[Any], may_reorder: bool) -> Lanes:
        sizes = _sizes(shape)
        self.host.spend(len(value.data) * math.prod(sizes))
        return value.moved(lambda data: data.reshape(-1, *sizes), sizes, whole=True)

    def create_trans(self, value: Lanes, order: Sequence[Any]) -> Lanes:
        axes = _sizes(order)
        shape = tuple(value.shape[axis] for axis in axes)
        return value.moved(lambda data: data.transpose(0, *(axis + 1 for axis in axes)), shape)

    def create_cat(self, lhs: Lanes, rhs: Lanes) -> Lanes:
        return combined(lambda *parts: np.concatenate(parts, axis=1), lhs, rhs)

    def create_join(self, lhs: Lanes, rhs: Lanes) -> Lanes:
        return combined(lambda *parts: np.stack(parts, axis=-1), lhs, rhs)

    def create_split(self, value: Lanes) -> tuple[Lanes, Lanes]:
        shape = value.shape[:-1]
        return value.moved(lambda data: data[..., 0], shape), value.moved(lambda data: data[..., -1], shape)

    def create_gather(self, source: Lanes, indices: Lanes, axis: int) -> Lanes:
        wanted = indices.full()
        outside = (wanted < 0) | (wanted >= source.shape[axis])
        safe = np.where(outside, 0, wanted)
        result = source.moved(
            lambda data: np.take_along_axis(data, safe, axis + 1), indices.shape, whole=True
        )
        stray = self.host.undefined(outside, "nt_gather_out_of_range") if outside.any() else None
        result.taint = either(result.taint, indices.taint, stray)
        self.host.spend(4 * result.data.size)
        return result if indices.origin is None else self._made(result, np.positive, [result], indices)

    # Memory

    def create_addptr(self, pointers: Lanes, offsets: Lanes) -> Lanes:
        data = pointers.data + offsets.data
        self.host.spend(data.size)
        result = Lanes(data, pointers.shape, pointers.tensor, either(pointers.taint, offsets.taint))
        return self._made(result, None, [pointers, offsets]) if self.host.flow else result

    def create_barrier(self) -> None:
        """The threads of a block already run in step here."""

    def create_print(self, *_: Any) -> None:
        """Printing changes no result."""

    def create_assume(self, condition: Lanes) -> None:
        """A promise to the optimiser."""

    def create_load(self, pointers: Lanes, *_: Any) -> Lanes:
        return self.host.load(pointers, None, None)

    def create_masked_load(self, pointers: Lanes, mask: Lanes, other: Lanes | None, *_: Any) -> Lanes:
        return self.host.load(pointers, mask, other)

    def create_store(self, pointers: Lanes, values: Lanes, *_: Any) -> None:
        self.host.store(pointers, values, None)

    def create_masked_store(self, pointers: Lanes, values: Lanes, mask: Lanes, *_: Any) -> None:
        self.host.store(pointers, values, mask)


def _surely_false(value: Lanes) -> Array:
    return ~value.data if value.taint is None else ~value.data & ~value.taint.where


def _peak(values: Array, axis: int) -> Array:
    """Stands for a row or column in a product: it is NaN or infinite if any element is."""
    return np.abs(to_float(values, np.dtype(np.float32))).max(axis, keepdims=True)


class Semantic(TritonSemantic):
    """Triton's type rules. Atomics leave early: their floating-point forms go through integer tricks."""

    def _atomic(self, operation: str, pointers: Any, values: Any, mask: Any, sem: Any, scope: Any) -> Any:
        pointers, values, mask = self.atom_red_typechecking_impl(pointers, values, mask, operation)
        host, operands = self.builder.host, (pointers.handle, values.handle, mask.handle)
        if operation == "xchg":
            return tl.tensor(host.exchange(*operands, None, _fence(sem, scope)), values.type)
        return tl.tensor(host.atomic(operation, *operands, _fence(sem, scope)), values.type)

    atomic_add = partialmethod(_atomic, "add")
    atomic_max = partialmethod(_atomic, "max")
    atomic_min = partialmethod(_atomic, "min")
    atomic_and = partialmethod(_atomic, "and")
    atomic_or = partialmethod(_atomic, "or")
    atomic_xor = partialmethod(_atomic, "xor")
    atomic_xchg = partialmethod(_atomic, "xchg")

    def atomic_cas(self, pointers: Any, expected: Any, values: Any, sem: Any, scope: Any) -> Any:
        held = pointers.dtype.element_ty
        fits = all(each.dtype == held and each.shape == pointers.shape for each in (expected, values))
        if not fits or held.primitive_bitwidth < 16:
            raise TypeError("atomic_cas on values that do not fit its pointers")
        operands = pointers.handle, values.handle, None, expected.handle
        return tl.tensor(self.builder.host.exchange(*operands, _fence(sem, scope)), values.type)


def _fence(sem: str | None, scope: str | None) -> Fence:
    """An atomic whose scope is its own block orders nothing among blocks."""
    sem = "relaxed" if scope == "cta" else sem or "acq_rel"
    return Fence(acquires=sem in ("acquire", "acq_rel"), releases=sem in ("release", "acq_rel"))
