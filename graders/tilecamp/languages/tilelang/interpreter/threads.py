"""What threads know and do together: their indices, barriers, votes and warp shuffles."""

import math
from collections.abc import Callable

import numpy as np

from tilecamp.languages.tilelang.barriers import waits_for_only
from tilecamp.languages.tilelang.interpreter.batch import IDLE_LANES, BlockBatch
from tilecamp.languages.tilelang.interpreter.expressions import certain, evaluate, literal, operation
from tilecamp.languages.tilelang.interpreter.values import (
    THREAD_AXIS,
    WARP,
    Value,
    convert,
    first_lane,
    joint_shape,
    merge,
    restrict,
    uniform,
)
from tilecamp.languages.tilelang.syntax import Call, Expression
from tilecamp.records.clues import Stop
from tilecamp.records.dtypes import Array

WARPS_PER_GROUP = 4
WARP_REDUCTIONS: dict[str, np.ufunc] = {
    "warp_reduce_sum": np.add,
    "warp_reduce_max": np.fmax,
    "warp_reduce_min": np.fmin,
    "warp_reduce_bitand": np.bitwise_and,
    "warp_reduce_bitor": np.bitwise_or,
}
SHUFFLES: dict[str, Callable[[Array, Array, Array], Array]] = {
    "shfl_sync": lambda lane, n, width: lane - lane % width + n % width,
    "shfl_up_sync": lambda lane, n, width: np.where(lane % width >= n, lane - n, lane),
    "shfl_down_sync": lambda lane, n, width: np.where(lane % width + n < width, lane + n, lane),
    "shfl_xor_sync": lambda lane, n, width: np.where((lane ^ n) // width <= lane // width, lane ^ n, lane),
}
"""`(lane, argument, width)` to the lane that each one reads from."""


@operation("launch_thread_idx")
def thread_index(batch: BlockBatch, call: Call, dim: Expression) -> Value:
    axis, shape = literal(batch, dim), (*batch.thread_shape, 1, 1)
    if shape[axis] == 1:
        return Value(uniform(0, call.dtype))
    return Value(convert(batch.threads // math.prod(shape[:axis]) % shape[axis], call.dtype))


def _require_threads(batch: BlockBatch, call: Call) -> None:
    if not batch.by_thread or batch.extents:
        batch.refuse(f"T.{call.operation} in a tile operation")


@operation("get_lane_idx", "get_warp_idx", "get_warp_idx_sync", "get_warp_group_idx")
def warp_index(batch: BlockBatch, call: Call, *sizes: Expression) -> Value:
    _require_threads(batch, call)
    given = [literal(batch, size) for size in sizes]
    warp, warps = given + [WARP, WARPS_PER_GROUP][len(given) :]
    if call.operation == "get_lane_idx":
        return Value(batch.threads % warp)
    return Value(batch.threads // (warp * warps if call.operation == "get_warp_group_idx" else warp))


@operation("tvm_storage_sync")
def barrier(batch: BlockBatch, call: Call, scope: Expression, *named: Expression) -> None:
    if named or literal(batch, scope) not in ("shared", "shared.dyn"):
        batch.refuse("T.sync_threads with a barrier number or a count")
    synchronise(batch)


def _has_own_barrier(batch: BlockBatch, mask: Array) -> bool:
    """For whole warps that lie side by side, the compiler may make a barrier of their own."""
    members = np.flatnonzero(mask.any(axis=0))
    in_every_block = (mask == mask.any(axis=0)) | ~mask.any(axis=THREAD_AXIS, keepdims=True)
    in_a_row = members[-1] - members[0] + 1 == members.size
    is_range = in_every_block.all() and in_a_row and members[0] % WARP == 0 and members.size % WARP == 0
    return bool(is_range) and waits_for_only(batch.run.layouts, batch.site, members.size)


def synchronise(batch: BlockBatch) -> None:
    batch.require_written(batch.doubt, batch.mask)
    if batch.iterations is not None:
        # With several iterations to a thread, a barrier orders only those of one turn.
        if batch.one_turn:
            batch.races.end_step(in_parallel=True)
            batch.races.barrier()
        return
    if batch.mask is not None and batch.mask.shape[THREAD_AXIS] > 1:
        absent = ~batch.mask if batch.returned is None else ~batch.mask & ~batch.returned
        split = absent & batch.mask.any(axis=THREAD_AXIS, keepdims=True)
        if split.any() and not (batch.run.options.barriers and _has_own_barrier(batch, batch.mask)):
            lane = first_lane(split)
            batch.machine.notice(batch.clue("divergent_barrier", lane, thread=lane[THREAD_AXIS]))
    batch.races.end_step(in_parallel=False)
    batch.races.barrier()


@operation("sync_warp")
def sync_warp(batch: BlockBatch, call: Call, *members: Expression) -> None:
    """The lanes of a warp already go in step here."""


@operation("pdl_trigger", "pdl_sync")
def dependent_launch(batch: BlockBatch, call: Call) -> None:
    """A launch never starts before the one ahead of it has ended here."""


def _from_lanes(batch: BlockBatch, value: Value, lanes: Array) -> Value:
    """What each thread gets from the given lane of its own warp."""
    source = batch.threads - batch.threads % WARP + lanes % WARP
    exists = source < batch.threads.size
    source = np.where(exists, source, 0)

    def fetch(array: Array) -> Array:
        shape = joint_shape(array, source)
        return np.take_along_axis(np.broadcast_to(array, shape), np.broadcast_to(source, shape), THREAD_AXIS)

    present = exists if batch.mask is None else exists & fetch(batch.mask)
    taint = None if value.taint is None else fetch(value.taint)
    if batch.active(~present).any():
        taint = merge(taint, np.where(present, 0, batch.taint_codes(IDLE_LANES, lanes % WARP)))
    origin = None if value.origin is None else fetch(value.origin)
    return Value(fetch(value.data), restrict(taint, batch.mask), origin)


@operation(*SHUFFLES)
def shuffle(
    batch: BlockBatch, call: Call, members: Expression, x: Expression, argument: Expression, width: Expression
) -> Value:
    _require_threads(batch, call)
    lane = batch.threads % WARP
    distance = certain(batch, argument).astype(np.int32) % WARP
    sources = SHUFFLES[call.operation](lane, distance, certain(batch, width).astype(np.int32))
    left_out = batch.active((certain(batch, members).astype(np.int64) >> lane) & 1 == 0)
    if left_out.any():
        at = first_lane(left_out)
        raise Stop(batch.clue("outside_shuffle_mask", at, thread=at[THREAD_AXIS]))
    return _from_lanes(batch, evaluate(batch, x), sources)


@operation(*WARP_REDUCTIONS)
def warp_reduce(batch: BlockBatch, call: Call, x: Expression) -> Value:
    _require_threads(batch, call)
    value, combine = evaluate(batch, x), WARP_REDUCTIONS[call.operation]
    for distance in (16, 8, 4, 2, 1):
        other = _from_lanes(batch, value, (batch.threads % WARP) ^ distance)
        result = Value(combine(value.data, other.data), merge(value.taint, other.taint))
        value = batch.made(result, call.operation, combine, [value, other])
    return value


def _ballot(batch: BlockBatch, votes: Array) -> Array:
    """For each thread, a bit for every lane of its warp that takes part and votes yes."""
    flags = batch.active(votes).astype(np.int64) << (batch.threads % WARP)
    totals = np.add.reduceat(flags, np.arange(0, batch.threads.size, WARP), axis=THREAD_AXIS)
    return totals.take(batch.threads.ravel() // WARP, axis=THREAD_AXIS)


@operation("any_sync", "all_sync", "ballot_sync", "ballot")
def vote(batch: BlockBatch, call: Call, *arguments: Expression) -> Value:
    _require_threads(batch, call)
    votes = certain(batch, arguments[-1]) != 0
    members = certain(batch, arguments[0]).astype(np.int64) if len(arguments) > 1 else -1
    if call.operation == "all_sync":
        return Value(convert(_ballot(batch, ~votes) & members == 0, call.dtype))
    ayes = _ballot(batch, votes) & members
    return Value(convert(ayes != 0 if call.operation == "any_sync" else ayes, call.dtype))


@operation("syncthreads_count", "syncthreads_and", "syncthreads_or")
def block_vote(batch: BlockBatch, call: Call, predicate: Expression) -> Value:
    _require_threads(batch, call)
    votes = certain(batch, predicate) != 0
    synchronise(batch)
    counted = ~votes if call.operation == "syncthreads_and" else votes
    count = np.broadcast_to(batch.active(counted), batch.shape).sum(axis=THREAD_AXIS, keepdims=True)
    results = {"syncthreads_count": count, "syncthreads_and": count == 0, "syncthreads_or": count > 0}
    return Value(convert(results[call.operation], call.dtype))
