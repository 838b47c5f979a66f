"""Running statements. Lanes go in step, and a mask says which of them a branch or a loop still holds.

Outside T.Parallel every thread runs the code, atomics included. A T.alloc_var starts at zero, and belongs to
a thread, not to an iteration.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.budget import LEAVING, charge, spend
from tilecamp.languages.tilelang.interpreter.expressions import Address, certain, evaluate, operation
from tilecamp.languages.tilelang.interpreter.fragments import storing_threads
from tilecamp.languages.tilelang.interpreter.memories import InGlobal, OnChip
from tilecamp.languages.tilelang.interpreter.small_integers import assigned
from tilecamp.languages.tilelang.interpreter.values import (
    THREAD_AXIS,
    UNIT,
    Mask,
    both,
    first_lane,
    merge,
    restrict,
)
from tilecamp.languages.tilelang.syntax import (
    Body,
    Call,
    Evaluate,
    Expression,
    If,
    Let,
    Memory,
    Statement,
    Store,
    Variable,
    While,
)
from tilecamp.records.clues import Stop
from tilecamp.records.dtypes import Array

STATEMENTS: dict[type, Callable[[BlockBatch, Any], None]] = {}
EVERY_LANE = np.ones(UNIT, bool)


def execute(batch: BlockBatch, body: Body) -> None:
    outer = batch.mask
    for statement in body:
        batch.site = statement.site
        charge(batch, statement)
        if batch.reporter:
            batch.reporter.statement(batch, statement)
        if batch.follower:
            batch.follower.statement(statement)
        STATEMENTS[type(statement)](batch, statement)
        _end_statement(batch)
        if batch.skipping is not None:
            batch.mask = batch.active(~batch.skipping)
            if not batch.mask.any():
                break
    batch.mask = outer


def _end_statement(batch: BlockBatch) -> None:
    """Between statements the compiler puts the barriers that shared memory needs, if all threads are here."""
    if batch.iterations is None:
        batch.races.end_step(in_parallel=False)
    elif batch.one_turn and batch.run.options.barriers and (batch.mask is None or batch.mask[0].size == 1):
        batch.races.end_step(in_parallel=True, scope="shared")


def let(batch: BlockBatch, statement: Let) -> None:
    variable, value = statement.variable, evaluate(batch, statement.value)
    # The compiler writes a signed formula that reads no memory in place of its name, so nothing cuts it down.
    is_inlined = variable.dtype.startswith("int") and not statement.value.reads
    value = value if is_inlined else assigned(batch, value, variable.dtype)
    batch.variables[variable] = batch.follower.named(variable, value) if batch.follower else value


def store(batch: BlockBatch, statement: Store) -> None:
    """The guard of a store encloses its value too, so lanes past an edge compute nothing."""
    outer = batch.mask
    batch.mask = both(outer, storing_threads(batch, statement))
    if batch.mask is outer or batch.active(EVERY_LANE).any():
        target = Address.of(batch, statement.buffer, statement.indices)
        batch.mask, batch.filling_fragment = target.mask, statement.buffer.memory.scope == "fragment"
        target.store(assigned(batch, evaluate(batch, statement.value), statement.buffer.dtype))
    batch.mask, batch.filling_fragment = outer, False


def discard(batch: BlockBatch, statement: Evaluate) -> None:
    evaluate(batch, statement.value)


def branch(batch: BlockBatch, statement: If) -> None:
    """A lane whose condition came from unwritten memory takes both ways, and taints what it writes."""
    condition = evaluate(batch, statement.condition)
    truth = condition.data.astype(bool, copy=False)
    taint = restrict(condition.taint, batch.mask)
    batch.steer(condition)
    if batch.follower:
        batch.follower.noted("if", truth)
    _end_statement(batch)
    for taken, body in ((truth, statement.then), (~truth, statement.otherwise)):
        if body:
            outer_doubt, batch.doubt = batch.doubt, merge(batch.doubt, taint)
            with batch.where(taken if taint is None else taken | (taint != 0)) as any_left:
                if any_left:
                    execute(batch, body)
            batch.doubt = outer_doubt


def _either(one: Mask, other: Mask) -> Mask:
    if one is None or other is None:
        return other if one is None else one
    return one | other


def repeat(batch: BlockBatch, body: Body, turns: Iterable[Mask]) -> None:
    """Run the body for each turn, in the lanes that the turn gives and that have not left the loop."""
    outer, site = (batch.mask, batch.skipping, batch.broken), batch.site
    batch.skipping = batch.broken = None
    for going in turns:
        batch.mask = both(batch.mask, going)
        if batch.mask is not None and not batch.mask.any():
            break
        execute(batch, body)
        batch.site, batch.skipping = site, None
        if batch.broken is not None:
            batch.mask = batch.active(~batch.broken)
            if not batch.mask.any():
                break
    batch.mask, batch.skipping, batch.broken = outer
    batch.skipping = _either(batch.skipping, batch.returned)
    batch.broken = _either(batch.broken, batch.returned)


@lru_cache(maxsize=256)
def _deciding(statement: While) -> frozenset[Memory]:
    """The memory that the loop changes and that can, by some chain of statements, affect whether it ends."""
    needed: set[Memory | Variable] = {*statement.condition.reads, *statement.condition.variables}
    inner = [node for part in statement.body for node in part.walk() if isinstance(node, Statement)]
    before = -1
    while before < len(needed):
        before = len(needed)
        for node in inner:
            defines = isinstance(node, Let) and node.variable in needed
            if defines or node.writes & needed or node.operations & LEAVING:
                for part in node.parts:
                    if isinstance(part, Expression):
                        needed |= part.reads | part.variables
    return frozenset(memory for memory in statement.writes if memory in needed)


def _state(batch: BlockBatch, statement: While, going: Array) -> bytes:
    digest = hashlib.blake2b(going.tobytes())
    for memory in _deciding(statement):
        bank = batch.banks.get(memory)
        if isinstance(bank, OnChip):
            contents: Array = bank.bytes
        else:
            contents = batch.machine.storages[batch.run.views[memory].storage].data
        spend(batch, contents.size // 4)
        digest.update(contents.data)
    return digest.digest()


def _others_may_write(batch: BlockBatch, memory: Memory) -> bool:
    bank = batch.banks.get(memory)
    is_common = bank.watched if isinstance(bank, InGlobal) else memory.scope == "shared"
    return is_common and (
        memory.scope == "global" or (batch.mask is not None and batch.mask.shape[THREAD_AXIS] > 1)
    )


def while_loop(batch: BlockBatch, statement: While) -> None:
    """It never ends if its state comes round again, which Brent's method finds with one saved state."""

    def turns() -> Iterator[Mask]:
        saved, count = b"", 0
        while True:
            charge(batch, statement)
            batch.machine.foresee_overhead(0, statement.site)
            going = batch.active(certain(batch, statement.condition).astype(bool))
            state = _state(batch, statement, going)
            if state == saved and going.any():
                if any(_others_may_write(batch, memory) for memory in statement.reads):
                    batch.refuse("a while loop that waits for another thread or block")
                raise Stop(batch.clue("endless_loop", first_lane(going)))
            count += 1
            if count & (count - 1) == 0:
                saved = state
            yield None if going.all() else going

    repeat(batch, statement.body, turns())


@operation(*LEAVING)
def leave(batch: BlockBatch, call: Call) -> None:
    batch.require_written(batch.doubt, batch.mask)
    leaving = batch.active(EVERY_LANE)
    batch.skipping = _either(batch.skipping, leaving)
    if call.operation != "continue_loop":
        batch.broken = _either(batch.broken, leaving)
    if call.operation == "thread_return":
        if batch.iterations is not None:
            batch.refuse("T.thread_return inside T.Parallel")
        batch.returned = _either(batch.returned, leaving)


STATEMENTS.update({Let: let, Store: store, Evaluate: discard, If: branch, While: while_loop})
