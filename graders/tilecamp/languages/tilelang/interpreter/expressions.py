"""Evaluating expressions, and the table through which every operation is found.

The compiler guards a global access on each axis whose index has a variable in it. The index of a loop or a
grid of length one is no variable, and nor is `T.get_lane_idx()` or `T.get_warp_idx()`.

A guarded read past an edge gives zero, or the buffer's safe value. From sm_90, a pipelined copy into shared
memory may use the TMA unit, which pads with zeros whatever the safe value.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tilecamp.languages.tilelang.interpreter import small_integers
from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.nan_origins import note_trouble
from tilecamp.languages.tilelang.interpreter.values import (
    THREAD_AXIS,
    UNIT,
    WARP,
    Mask,
    Taint,
    Value,
    at,
    both,
    choose,
    convert,
    first_lane,
    merge,
    restrict,
    uniform,
)
from tilecamp.languages.tilelang.syntax import Buffer, Call, Constant, Expression, Load, Memory, Variable
from tilecamp.records.clues import Stop, clue, file_and_line
from tilecamp.records.dtypes import Array, is_float

Operation = Callable[..., Value | None]
"""`(batch, call, *arguments)`, where the arguments are expressions that it evaluates as it needs."""
Implementation = TypeVar("Implementation", bound=Operation)

OPERATIONS: dict[str, Operation] = {}
NOTHING = Value(np.zeros(UNIT, np.int32))


def operation(*names: str) -> Callable[[Implementation], Implementation]:
    def register(function: Implementation) -> Implementation:
        OPERATIONS.update(dict.fromkeys(names, function))
        return function

    return register


def evaluate(batch: BlockBatch, expression: Expression) -> Value:
    return _EVALUATORS[type(expression)](batch, expression)


def certain(batch: BlockBatch, expression: Expression) -> Array:
    """Evaluate something that steers the kernel, and so must not come from unwritten memory."""
    value = evaluate(batch, expression)
    batch.require_written(value.taint, batch.mask)
    batch.steer(value)
    return value.data


def literal(batch: BlockBatch, expression: Expression) -> Any:
    if not isinstance(expression, Constant):
        batch.refuse("a variable in place of a constant")
    return expression.value


def _constant(batch: BlockBatch, constant: Constant) -> Value:
    known = batch.run.constants
    if constant not in known:
        if isinstance(constant.value, str):
            batch.refuse(repr(constant.value))
        known[constant] = Value(uniform(constant.value, constant.dtype))
    return known[constant]


def _variable(batch: BlockBatch, variable: Variable) -> Value:
    if variable not in batch.variables:
        batch.refuse(f"{variable.name}, which has no value here")
    return batch.variables[variable]


def _call(batch: BlockBatch, call: Call) -> Value:
    value = OPERATIONS[call.operation](batch, call, *call.arguments) or NOTHING
    if batch.reporter:
        batch.reporter.call(batch, call)
    return value


def _load(batch: BlockBatch, node: Load) -> Value:
    return Address.of(batch, node.buffer, node.indices).load()


class _Evaluators(dict[type, Callable[[BlockBatch, Any], Value]]):
    def __missing__(self, kind: type) -> Callable[[BlockBatch, Any], Value]:
        return lambda batch, node: batch.refuse(f"{node.buffer.name}[...] as a value")


_EVALUATORS = _Evaluators({Constant: _constant, Variable: _variable, Call: _call, Load: _load})


class Address:
    """The element of a buffer that each lane names, checked against the buffer's shape.

    `guarded` says for each axis whether the compiler tests its index. A guarded read past an edge gives
    the buffer's safe value, and a guarded write there does nothing. `clipped` marks the axes that a tile
    operation tests by itself, with a padding of its own.
    """

    def __init__(
        self,
        batch: BlockBatch,
        buffer: Buffer,
        indices: Sequence[Value],
        guarded: Sequence[bool],
        clipped: Sequence[bool] = (),
    ) -> None:
        self.batch = batch
        self.buffer = buffer
        if buffer.memory not in batch.banks:
            batch.refuse(f"{buffer.name}[...] outside its T.Kernel")
        self.bank = batch.banks[buffer.memory]
        self.taint: Taint = restrict(merge(*(index.taint for index in indices)), batch.mask)
        self.indices = [index.data for index in indices]
        self.origins = [index.origin for index in indices]
        self.asking = batch.mask
        """The lanes that name an element, inside the buffer or not."""
        self.inside: Mask = None
        self.unclipped: Mask = None
        """The lanes that are inside on every clipped axis."""
        self.offsets = NOTHING.data
        geometry = batch.run.geometries[buffer]
        unguarded: Mask = None
        for index, length, stride, guard, clips in zip(
            indices, geometry.shape, geometry.strides, guarded, clipped or [False] * len(indices), strict=True
        ):
            position = index.data if index.data.dtype.itemsize >= 4 else index.data.astype(np.int32)
            if position.dtype.kind == "u":
                position = position.astype(np.int64)
            if position.min() < 0 or position.max() >= length:
                within = (position >= 0) & (position < length)
                position = position.clip(0, max(length - 1, 0))
                if clips:
                    self.unclipped = both(self.unclipped, within)
                if guard:
                    self.inside = both(self.inside, within)
                else:
                    unguarded = both(unguarded, within)
            term = position if stride == 1 else position * stride
            self.offsets = term if self.offsets is NOTHING.data else self.offsets + term
        self.mask = both(batch.mask, self.inside)
        if unguarded is not None:
            self._refuse_strays(~unguarded, indices)

    @classmethod
    def of(cls, batch: BlockBatch, buffer: Buffer, indices: Sequence[Expression]) -> "Address":
        guarded = [compiler_guards(batch, buffer, index) for index in indices]
        return cls(batch, buffer, [evaluate(batch, index) for index in indices], guarded)

    def load(self, copied_to: Memory | None = None) -> Value:
        """`copied_to` is the target, if a T.copy makes the read."""
        if self.mask is not None and not self.mask.any():
            value = Value(uniform(0, self.buffer.dtype))
        else:
            value = self.bank.load(self.buffer, self.offsets, self.mask)
        if self.batch.reporter:
            self.batch.reporter.access(self, "load")
        if self.inside is not None and self.batch.active(~self.inside).any():
            value = choose(self.inside, value, self._padding(self.inside, copied_to))
        if self.taint is not None:
            value = Value(value.data, merge(value.taint, self.taint))
        return self.batch.follower.loaded(self, value) if self.batch.follower else value

    def store(self, value: Value) -> None:
        self.batch.require_written(self.taint, None)
        if self.mask is None or self.mask.any():
            kept = self._converted(value)
            self.bank.store(self.buffer, self.offsets, kept, self.mask)
            if self.batch.follower:
                self.batch.follower.stored(self, value, kept)
        if self.batch.reporter:
            self.batch.reporter.access(self, "store", value.data)

    def atomic(self, value: Value, combine: str) -> Value:
        self.batch.require_written(self.taint, None)
        if self.batch.reporter:
            self.batch.reporter.access(self, "atomic")
        if self.mask is not None and not self.mask.any():
            return Value(uniform(0, self.buffer.dtype))
        finish = self.batch.follower and self.batch.follower.updating(self, value, combine)
        found = self.bank.atomic(self.buffer, self.offsets, self._converted(value), self.mask, combine)
        if finish:
            finish()
        return found

    def _converted(self, value: Value) -> Value:
        return rounded(self.batch, "Cast", value.data, self.buffer.dtype, [value])

    def _padding(self, inside: Array, copied_to: Memory | None) -> Value:
        memory, safe = self.buffer.memory, self.batch.safe_values
        prefetched = copied_to is not None and copied_to.scope == "shared" and self.batch.pipelined
        if self.unclipped is None:
            return self._safe(safe.of_guards.get(memory), prefetched)
        own = self._safe(safe.of_copies.get(memory) if copied_to else None, prefetched)
        if not self.batch.active(self.unclipped & ~inside).any():
            return own
        return choose(self.unclipped, self._safe(safe.of_guards.get(memory), prefetched), own)

    def _safe(self, safe_value: Expression | None, prefetched: bool) -> Value:
        dtype = self.buffer.dtype
        if safe_value is not None:
            if not prefetched or self.buffer.name not in self.batch.run.layouts.bulk_loaded:
                return Value(convert(evaluate(self.batch, safe_value).data, dtype))
            arch = self.batch.machine.arch
            self.batch.machine.notice(self.batch.clue("safe_value_ignored", name=self.buffer.name, arch=arch))
        return Value(uniform(self.batch.machine.pad_value(self.batch.site) if is_float(dtype) else 0, dtype))

    def _refuse_strays(self, outside: Array, indices: Sequence[Value]) -> None:
        strays = outside if self.mask is None else outside & self.mask
        if strays.any():
            self.batch.require_written(self.taint, strays)
            lane = first_lane(strays)
            element = f"{self.buffer.name}[{', '.join(str(at(index.data, lane)) for index in indices)}]"
            shape = list(self.batch.run.geometries[self.buffer].shape)
            key = "global_out_of_range" if self.buffer.memory.scope == "global" else "on_chip_out_of_range"
            seen = self.batch.clue(key, lane, element=element, shape=shape)
            if key == "on_chip_out_of_range" and (length := self._length_for_each_thread(shape)):
                told: dict[str, Any] = {
                    "threads": self.batch.threads.size,
                    "length": length,
                    "other": file_and_line(seen.site),
                }
                seen = clue("threads_past_buffer", self.batch.kernel_site, **seen.values, **told)
            raise Stop(seen)

    def _length_for_each_thread(self, shape: Sequence[int]) -> int:
        """The length of an axis made for fewer whole warps, if all threads index it by their number."""
        threads = self.batch.threads
        is_guarded = self.asking is not None and self.asking.shape[THREAD_AXIS] > 1
        for index, length in zip(self.indices, shape, strict=True):
            if (
                not is_guarded
                and np.array_equal(index, threads)
                and length % WARP == 0
                and length < threads.size
            ):
                return length
        return 0


def compiler_guards(batch: BlockBatch, buffer: Buffer, index: Expression) -> bool:
    return buffer.memory.scope == "global" and batch.run.options.guards and not index.is_unguarded


def rounded(batch: BlockBatch, name: str, exact: Array, dtype: str, operands: Sequence[Value]) -> Value:
    """Finish an operation on each lane: round it, pass on the taint, and note the first NaN or overflow."""
    data = (
        small_integers.cast(batch, exact, dtype) if dtype in small_integers.SMALL else convert(exact, dtype)
    )
    result = Value(data, merge(*(operand.taint for operand in operands)))
    if batch.run.float_trouble:
        if is_float(dtype):
            note_trouble(batch, name, result, [operand.data for operand in operands])
        batch.run.float_trouble = False
    return result
