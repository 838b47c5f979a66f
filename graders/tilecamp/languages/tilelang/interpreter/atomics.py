"""Atomic updates of global and shared memory. Lanes take their turns in order, unless it is shuffled."""

import copy

from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.expressions import (
    Address,
    compiler_guards,
    evaluate,
    literal,
    operation,
)
from tilecamp.languages.tilelang.interpreter.tiles import (
    address,
    as_region,
    long_extents,
    over,
    paired_extents,
)
from tilecamp.languages.tilelang.interpreter.values import Value, both, choose
from tilecamp.languages.tilelang.syntax import Call, Expression, Region
from tilecamp.records.dtypes import is_float

ELEMENT_ATOMICS = {
    f"atomic_{combine}{returning}_elem_op": combine
    for combine in ("add", "max", "min", "or")
    for returning in ("", "_ret")
}
TILE_ATOMICS = {f"tileop.atomic{combine}": combine for combine in ("add", "max", "min")}
VECTOR_WIDTHS = {"atomic_addx2_elem_op": 2, "atomic_addx4_elem_op": 4}
RELAXED = 0
SHUFFLED_TURNS = 4
"""A shuffled atomic on shared memory is applied by this many random groups of lanes, one after another."""


def _target(batch: BlockBatch, pointer: Expression) -> Region:
    if not isinstance(pointer, Region) or pointer.buffer.memory.scope not in ("global", "shared"):
        batch.refuse("an atomic on something other than global or shared memory")
    return pointer


def _update(target: Address, value: Value, combine: str) -> Value:
    """Global memory shuffles for itself, since it serves both languages."""
    batch = target.batch
    if not batch.machine.shuffler or target.buffer.memory.scope == "global":
        return target.atomic(value, combine)
    if combine == "add" and is_float(target.buffer.dtype):
        batch.machine.notice(batch.clue("order_of_sum"))
    turns = batch.machine.shuffler.integers(SHUFFLED_TURNS, size=batch.shape)
    found = value
    for turn in range(SHUFFLED_TURNS):
        group = copy.copy(target)
        group.mask = both(target.mask, turns == turn)
        theirs = group.atomic(value, combine)
        found = choose(turns == turn, theirs, found) if turn else theirs
    return found


@operation(*ELEMENT_ATOMICS)
def atomic(batch: BlockBatch, call: Call, pointer: Expression, x: Expression, *order: Expression) -> Value:
    if "_ret" in call.operation and order and literal(batch, order[0]) != RELAXED:
        batch.refuse("an atomic that orders memory between blocks")
    target = _target(batch, pointer)
    value = evaluate(batch, x)
    if "_ret" in call.operation and batch.follower:
        batch.follower.flow.is_exact = False
    if "_ret" in call.operation and batch.machine.shuffler:
        batch.machine.notice(batch.clue("order_of_arrival"))
    return _update(Address.of(batch, target.buffer, target.starts), value, ELEMENT_ATOMICS[call.operation])


def _further(batch: BlockBatch, pointer: Region, distance: int) -> Address:
    indices = [evaluate(batch, start) for start in pointer.starts]
    indices[-1] = indices[-1]._replace(data=indices[-1].data + distance)
    guarded = [compiler_guards(batch, pointer.buffer, start) for start in pointer.starts]
    return Address(batch, pointer.buffer, indices, guarded)


@operation(*VECTOR_WIDTHS)
def vector_atomic(batch: BlockBatch, call: Call, pointer: Expression, source: Expression) -> None:
    if not isinstance(source, Region):
        batch.refuse(f"T.{call.operation}")
    for distance in range(VECTOR_WIDTHS[call.operation]):
        value = _further(batch, source, distance).load()
        _update(_further(batch, _target(batch, pointer), distance), value, "add")


@operation(*TILE_ATOMICS)
def tile_atomic(batch: BlockBatch, call: Call, source: Expression, b: Expression) -> None:
    target = _target(batch, as_region(batch, b))
    extents = paired_extents(batch, source, target) if isinstance(source, Region) else long_extents(target)
    with over(batch, call, extents) as positions:
        if positions is not None:
            destination = address(batch, target, positions)
            with batch.changed(mask=destination.mask):
                is_tile = isinstance(source, Region)
                value = (
                    address(batch, as_region(batch, source), positions).load()
                    if is_tile
                    else evaluate(batch, source)
                )
            _update(destination, value, TILE_ATOMICS[call.operation])
