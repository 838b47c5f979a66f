"""Barriers that live in shared memory, and count both arrivals and bytes."""

from collections.abc import Sequence

import numpy as np

from tilecamp.records.dtypes import Array
from tilecamp.simulator.ptx.batch import Moves, Step, Threads
from tilecamp.simulator.ptx.decoder import Instruction, Read, instruction, nothing
from tilecamp.simulator.ptx.flow import jump_targets
from tilecamp.simulator.ptx.in_flight import MBARRIER_BYTES, InFlight
from tilecamp.simulator.ptx.loading import generic_base
from tilecamp.simulator.ptx.memory import shared_offsets
from tilecamp.simulator.ptx.phases import Mbarriers
from tilecamp.simulator.ptx.syntax import Statement

ORDERING = ("release", "acquire", "relaxed", "cta", "cluster")
PHASE_SHIFT = 32
"""The state that an arrival returns is opaque. Ours holds the phase, above the pending count."""


def slots_at(threads: Threads, addresses: Array) -> Array:
    return shared_offsets(threads, addresses, MBARRIER_BYTES) // MBARRIER_BYTES


def _mbarrier(op: Instruction, which: int) -> Read:
    op.ignore("b64", *ORDERING)
    space = op.space()
    address, base = op.address(which, space), generic_base("shared") if space == "generic" else 0
    return lambda threads: slots_at(threads, address(threads) - base)


@instruction("mbarrier.init")
def initialise(op: Instruction) -> Step:
    slots, count = _mbarrier(op, 0), op.read(1, "u32")
    return lambda threads: threads.batch.state(Mbarriers).initialise(threads, slots(threads), count(threads))


@instruction("mbarrier.inval")
def invalidate(op: Instruction) -> Step:
    """The state is kept apart from the bytes, which are free for other uses already."""
    _mbarrier(op, 0)
    return nothing


@instruction("mbarrier.expect_tx", "mbarrier.complete_tx")
def count_bytes(op: Instruction) -> Step:
    slots, count = _mbarrier(op, 0), op.read(1, "s32")
    sign = 1 if op.name == "mbarrier.expect_tx" else -1

    def step(threads: Threads) -> None:
        threads.batch.state(Mbarriers).update(threads, slots(threads), 0, sign * count(threads))

    return step


@instruction("mbarrier.arrive", "mbarrier.arrive_drop")
def arrive(op: Instruction) -> Step:
    op.ignore("noComplete")
    expects, drops = op.take("expect_tx"), op.name == "mbarrier.arrive_drop"
    write_state, mbarrier = op.write(0, "s64"), _mbarrier(op, 1)
    number = op.read(2 if len(op.operands) > 2 else "1", "s32")

    def step(threads: Threads) -> None:
        barriers, slots = threads.batch.state(Mbarriers), mbarrier(threads)
        state = barriers.phase[slots].astype(np.int64) << PHASE_SHIFT | barriers.pending[slots]
        arrivals, nbytes = (1, number(threads)) if expects else (number(threads), 0)
        barriers.update(threads, slots, arrivals, nbytes, drops)
        threads.batch.state(InFlight).note_arrival(threads)
        write_state(threads, state)

    return step


@instruction("mbarrier.pending_count")
def pending_count(op: Instruction) -> Step:
    op.need("b64")
    return op.compute(lambda state: state & (1 << PHASE_SHIFT) - 1, "u32", "s64")


@instruction("cp.async.mbarrier.arrive")
def arrive_after_copies(op: Instruction) -> Step:
    """Without `noinc`, the phase first expects one more arrival, so the two cancel."""
    arrivals, mbarrier = int(bool(op.take("noinc"))), _mbarrier(op, 0)

    def step(threads: Threads) -> None:
        barriers, slots = threads.batch.state(Mbarriers), mbarrier(threads)
        barriers.attach_copies(threads, slots)
        barriers.update(threads, slots, arrivals, 0)

    return step


@instruction("mbarrier.try_wait", "mbarrier.test_wait")
def wait(op: Instruction) -> Step:
    """Threads that would only try again are set aside until the phase ends. Any others are told at once."""
    by_parity = op.take("parity")
    write, mbarrier = op.write(0, "pred"), _mbarrier(op, 1)
    given, shift = (op.read(2, "u32"), 0) if by_parity else (op.read(2, "s64"), PHASE_SHIFT)
    result = op.members(0)[0]

    def step(threads: Threads) -> Moves:
        batch, slots = threads.batch, mbarrier(threads)
        barriers = batch.state(Mbarriers)
        has_ended = ((barriers.phase[slots] ^ given(threads) >> shift) & 1 != 0) & (
            barriers.expected[slots] > 0
        )
        barriers.observe(slots[has_ended])
        write(threads, has_ended)
        if has_ended.all():
            return None
        if _only_tries_again(batch.loaded.listing.statements, batch.position, result):
            return threads.wait(~has_ended)
        batch.polled = True
        return None

    return step


def _only_tries_again(statements: Sequence[Statement], position: int, result: str) -> bool:
    """Whether the wait at a position is followed by a jump back to it, which is taken if it failed."""
    for after in statements[position + 1 : position + 4]:
        if after.opcode.startswith("bra") and after.guard in (None, f"!{result}"):
            return jump_targets(after) == [position]
        if after.guard != result and not after.opcode.startswith("nanosleep"):
            break
    return False
