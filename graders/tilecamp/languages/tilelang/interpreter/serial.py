"""Serial loops. Trips that are independent run as one array, so a loop in one thread is no slower here.

The results, the findings and the counts are those of one trip after another.
"""

import math
from collections.abc import Iterator

import numpy as np

from tilecamp.languages.tilelang.interpreter import budget
from tilecamp.languages.tilelang.interpreter.arithmetic import ELEMENTWISE
from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.expressions import Address, certain, evaluate, rounded
from tilecamp.languages.tilelang.interpreter.fragments import is_spread, storing_threads
from tilecamp.languages.tilelang.interpreter.independence import NEUTRAL, Fold, independent_trips, is_target
from tilecamp.languages.tilelang.interpreter.statements import STATEMENTS, execute, let, repeat
from tilecamp.languages.tilelang.interpreter.values import (
    FIRST_TILE_AXIS,
    RANK,
    THREAD_AXIS,
    Mask,
    Value,
    along,
    both,
    choose,
    joint_shape,
    merge,
    restrict,
    uniform,
)
from tilecamp.languages.tilelang.syntax import Body, Buffer, Call, If, Let, Loop, Store
from tilecamp.records.dtypes import Array

FEWEST_TRIPS = 8
"""Fewer than this are quicker one at a time."""


class PerTrip:
    """The Bank of a temporary, of which each trip along `axis` has its own."""

    def __init__(self, batch: BlockBatch, axis: int) -> None:
        self.axis = axis
        self._batch = batch
        self._value: Value | None = None

    @property
    def copies(self) -> int:
        return 1 if self._value is None else int(self._value.data.shape[THREAD_AXIS])

    def load(self, buffer: Buffer, offsets: Array, mask: Mask) -> Value:
        assert self._value is not None
        return self._value

    def store(self, buffer: Buffer, offsets: Array, value: Value, mask: Mask) -> None:
        value = Value(value.data, restrict(merge(value.taint, self._batch.doubt), mask))
        if self._value is not None and mask is not None:
            # The trips of an inner loop's Fold all store the same.
            inner = tuple(range(self.axis + 1, RANK))
            taint = None if value.taint is None else value.taint.max(axis=inner, keepdims=True)
            value = choose(
                np.asarray(mask.any(axis=inner, keepdims=True)), Value(value.data, taint), self._value
            )
        self._value = value

    def atomic(self, buffer: Buffer, offsets: Array, value: Value, mask: Mask, operation: str) -> Value:
        self._batch.refuse("an atomic on a thread's own variable")


def loop(batch: BlockBatch, statement: Loop) -> None:
    start, extent, step = (
        certain(batch, each) for each in (statement.start, statement.extent, statement.step)
    )
    if step.size > 1 or step.item() < 1:
        batch.refuse("a loop step that is not a positive constant")
    if batch.mask is not None and extent.size > 1:
        extent = np.where(batch.mask, extent, 0)
    shortest, counts = int(extent.min()), range(0, int(extent.max()), int(step.item()))

    def turns(left: range) -> Iterator[Mask]:
        for (count,) in budget.paced(batch, statement, left, 1):
            batch.variables[statement.variable] = Value(start + count)
            going = None if count < shortest else count < extent
            if batch.follower:
                with batch.changed(mask=both(batch.mask, going)):
                    batch.follower.noted(statement.variable.name, start + count, is_trip=True)
            yield going

    batch.machine.trips += len(counts) * batch.trips_at_once
    with batch.changed(loop=statement, pipelined=batch.pipelined or statement.has_stages):
        done = _run_together(batch, statement, counts, start, extent) if len(counts) >= FEWEST_TRIPS else 0
        repeat(batch, statement.body, turns(counts[done:]))


def _run_together(batch: BlockBatch, loop: Loop, counts: range, start: Array, extent: Array) -> int:
    """Run trips on an axis of their own, for as long as none meet. Returns how many have run."""
    trips, axis, done = independent_trips(loop), FIRST_TILE_AXIS + len(batch.extents), 0
    if trips is None or axis == RANK or not _may_run_together(batch, loop):
        return 0
    if trips.temporaries:
        if extent.size > 1:
            return 0
        # The last trip runs alone, and leaves them as the loop would.
        counts = counts[:-1]
    masked = batch.mask is not None and batch.mask.shape[THREAD_AXIS] > 1
    by_thread = masked or batch.differs_between_threads(loop)
    size = budget.BATCH_LANES // (math.prod(batch.shape) // (1 if by_thread else batch.shape[THREAD_AXIS]))
    if size < FEWEST_TRIPS:
        return 0
    for some in budget.paced(batch, loop, counts, size):
        numbers = along(axis, np.arange(some.start, some.stop, some.step, dtype=start.dtype))
        batch.variables[loop.variable] = Value(start + numbers)
        # With this axis in the mask, an access that every trip makes alike is still counted for each.
        mask, extents = both(batch.mask, numbers < extent), (*batch.extents, len(some))
        banks = batch.banks | {memory: PerTrip(batch, axis) for memory in trips.temporaries}
        with (
            batch.changed(mask=mask, extents=extents, banks=banks, site=loop.site),
            batch.changed(trip_axis=axis, trips_at_once=batch.trips_at_once * len(some)),
        ):
            moved = batch.machine.bytes_moved
            with batch.changed(reporter=None):
                apart = _keep_apart(batch, trips.body)
            batch.machine.bytes_moved = moved
            if apart:
                execute(batch, trips.body)
        if not apart:
            break
        done += len(some)
    return done


def _may_run_together(batch: BlockBatch, loop: Loop) -> bool:
    if batch.follower or (batch.reporter and not (batch.by_thread and batch.machine.counts_only)):
        return False
    if batch.reporter and loop.vectors:
        return False
    memories, views = loop.reads | loop.writes, batch.run.views
    storages = [views[memory].storage for memory in memories if memory in views]
    aliased = any(storages.count(views[memory].storage) > 1 for memory in loop.writes if memory in views)
    return not aliased and not any(is_spread(batch, memory) for memory in memories)


def _keep_apart(batch: BlockBatch, body: Body) -> bool:
    """Work out where each store would go, and store nothing."""
    for statement in body:
        batch.site = statement.site
        if isinstance(statement, Let):
            let(batch, statement)
        elif isinstance(statement, If):
            condition = evaluate(batch, statement.condition)
            if restrict(condition.taint, batch.mask) is not None:
                return False
            truth = condition.data.astype(bool, copy=False)
            for taken, branch in ((truth, statement.then), (~truth, statement.otherwise)):
                with batch.where(taken) as any_left:
                    apart = not any_left or _keep_apart(batch, branch)
                if not apart:
                    return False
        elif isinstance(statement, Store) and not _has_own_elements(batch, statement):
            return False
    return True


def _has_own_elements(batch: BlockBatch, statement: Store) -> bool:
    """Whether no two lanes of a block store to one element. The trips of a Fold count as one lane."""
    if isinstance(bank := batch.banks.get(statement.buffer.memory), PerTrip):
        return bank.axis == batch.trip_axis or isinstance(statement, Fold)
    with batch.changed(mask=both(batch.mask, storing_threads(batch, statement))):
        target = Address.of(batch, statement.buffer, statement.indices)
    offsets, mask, scope = target.offsets, target.mask, statement.buffer.memory.scope
    assert mask is not None
    if isinstance(statement, Fold):
        mask = np.asarray(mask.any(axis=batch.trip_axis, keepdims=True))
        if offsets.shape[batch.trip_axis] > 1:
            return False
    shape = joint_shape(offsets, mask)
    is_private = scope in ("local", "var") or (scope == "fragment" and batch.iterations is None)
    rows = shape[0] * (shape[THREAD_AXIS] if is_private else 1)
    if rows == math.prod(shape):
        return True
    places = np.sort(np.where(mask, offsets, -1).reshape(rows, -1))
    return not ((places[:, 1:] == places[:, :-1]) & (places[:, 1:] >= 0)).any()


def fold(batch: BlockBatch, statement: Fold) -> None:
    """Take the trips' terms in order, rounding after each. Every trip then stores the last result."""
    call, axis, outer = statement.value, batch.trip_axis, batch.mask
    assert isinstance(call, Call)
    batch.mask = both(outer, storing_threads(batch, statement))
    target = Address.of(batch, statement.buffer, statement.indices)
    batch.mask = mask = target.mask
    assert mask is not None
    first, terms = (evaluate(batch, each) for each in call.arguments)
    if not is_target(call.arguments[0], statement):
        first, terms = terms, first
    shape = joint_shape(first.data, terms.data, mask)
    live = np.where(mask, terms.data, uniform(NEUTRAL[call.operation], call.dtype))
    # A lane has read the element only in the trips in which it takes part.
    taking_part = np.broadcast_to(mask, shape).argmax(axis=axis, keepdims=True)
    old = np.take_along_axis(np.broadcast_to(first.data, shape), taking_part, axis)
    chain = np.concatenate([old, np.broadcast_to(live, shape)], axis)
    running = ELEMENTWISE[call.operation].accumulate(chain, axis)  # type: ignore[attr-defined]
    before, after = (running[(slice(None),) * axis + (part,)] for part in (slice(-1), slice(1, None)))
    result = rounded(batch, call.operation, after, call.dtype, [Value(before, first.taint), terms])
    if batch.reporter:
        batch.reporter.call(batch, call)
    taint = restrict(merge(result.taint, batch.doubt), mask)
    last = result.data.take([-1], axis)
    target.store(Value(last, None if taint is None else taint.max(axis=axis, keepdims=True)))
    batch.mask = outer


STATEMENTS.update({Loop: loop, Fold: fold})
