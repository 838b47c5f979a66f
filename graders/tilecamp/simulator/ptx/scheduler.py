"""Which threads run next.

All the threads that are at one instruction run it together, whatever their warps and blocks. When they part,
those earliest in the order of `flow.py` run first, so that they catch up with the others. Threads that must
wait are set aside. A round ends when only those are left, and then each tries again.

In a block with shared memory, the odd warps start alone, and run as far as they can before the even ones do.
From then on the two halves take the lead in turn, barrier by barrier. A GPU is free to do the same, so a
right kernel is not affected, and one that lacks a barrier reads stale data.

A loop that polls memory gives way to other warps and blocks, so locks and barriers of the whole grid make
progress. It is a deadlock when all threads that are left wait or loop, and their whole state has come round
again.
"""

import zlib
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from tilecamp import limits
from tilecamp.records.clues import Clue, Stop, clue
from tilecamp.simulator.ptx import flow
from tilecamp.simulator.ptx.batch import EXIT, WAIT, WARP, BlockBatch, Step, Threads
from tilecamp.simulator.ptx.decoder import Read, decode
from tilecamp.simulator.ptx.parser import SHARED_START, Listing
from tilecamp.simulator.ptx.syntax import unknown

INSTRUCTION_WORK = 2000
"""What it costs to run an instruction at all, beside one unit for each thread."""
POLLING_TRIPS, PLAIN_TRIPS = 64, 2048
"""A loop lets other threads run after this many trips. One that polls and changes nothing does so at once."""
QUIET_ROUNDS = 8
COMPARED_ROUNDS = 6
"""After QUIET_ROUNDS that change no memory, and again at each doubling, this many states are compared."""
MEET_ANYWHERE = ("shfl", "vote", "match", "redux")
"""A GPU lets a warp's lanes meet at two different instructions of these kinds, and the emulator does not."""


class DecodedKernel:
    """A Listing, ready to run. Each statement is decoded when a thread first reaches it."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.blocks = flow.basic_blocks(listing.statements)
        self.ranks = flow.ranks(self.blocks, len(listing.statements))
        self.code: list[tuple[Read | None, Step] | None] = [None] * len(listing.statements)


def work_limit() -> Stop:
    return Stop(clue("ptx_work_limit", limit=f"{limits.EMULATED_WORK:,}"))


class ThreadScheduler:
    def __init__(self, kernel: DecodedKernel, batch: BlockBatch) -> None:
        self.kernel, self.batch = kernel, batch
        self.ready: dict[int, Threads] = {}
        self._unstarted = _starting_groups(batch)
        self.waiting: dict[int, Threads] = {}
        self.spinning: dict[int, Threads] = {}
        """Threads that have given way to the others, between two trips of a loop."""
        self._last_trip: dict[int, int] = {}
        self._trips = 0

    def advance(self) -> bool:
        """Run until every thread has ended, and return True, or until none of them ever could."""
        batch, quiet, states = self.batch, 0, set[int]()
        try:
            while batch.living:
                changes = batch.loaded.changes
                self._round()
                quiet = quiet + 1 if batch.loaded.changes == changes else 0
                if quiet < QUIET_ROUNDS or quiet - (1 << quiet.bit_length() - 1) >= COMPARED_ROUNDS:
                    states.clear()
                elif (state := self._fingerprint()) in states:
                    return False
                else:
                    states.add(state)
        except Stop as stop:
            raise Stop(replace(stop.clue, site=stop.clue.site or batch.site)) from None
        return True

    def deadlock(self) -> Clue:
        """Say where the threads are stuck. A loop or an mbarrier is likelier the cause than a barrier is."""
        statements, stuck = self.kernel.listing.statements, {**self.waiting, **self.spinning}
        places = sorted(stuck, key=lambda at: (at in self.waiting, statements[at].opcode.startswith("bar")))
        site, who = self.batch.site_at(places[0]), stuck[places[0]].who()
        lines = [
            f"{statements[at].opcode} × {stuck[at].count}" + (f"  {line.file}:{line.line}" if line else "")
            for at in places
            for line in [self.batch.site_at(at)]
        ]
        if self.spinning:
            return clue("ptx_endless_wait", site, detail="\n".join(lines), **who)
        for one, other in combinations(places, 2):
            opcode = statements[one].opcode
            are_twins = opcode == statements[other].opcode and opcode.startswith(MEET_ANYWHERE)
            if are_twins and np.isin(stuck[one].warp, stuck[other].warp).any():
                return replace(unknown(f"{opcode} + {opcode}").clue, site=self.batch.site_at(one))
        opcode = statements[places[0]].opcode
        return clue("ptx_deadlock", site, detail="\n".join(lines), instruction=opcode, **who)

    def _round(self) -> None:
        batch, ready = self.batch, self.ready
        for aside in (self.waiting, self.spinning):
            while aside:
                _put(ready, *aside.popitem())
        while ready or self._unstarted:
            if not ready:
                ready[0] = self._unstarted.pop(0)
            position = min(ready, key=self.kernel.ranks.__getitem__)
            self._run(position, ready.pop(position))
            if batch.machine.work > limits.EMULATED_WORK:
                raise work_limit()

    def _run(self, start: int, threads: Threads) -> None:
        """Run instructions in a row, until the threads part, jump, wait or meet others."""
        batch, ready, code, blocks = self.batch, self.ready, self.kernel.code, self.kernel.blocks
        position = start
        while True:
            batch.position = position
            decoded = code[position]
            if decoded is None:
                decoded = code[position] = decode(self.kernel.listing.statements[position])
            guard, step = decoded
            active = threads if guard is None else threads.where(guard(threads))
            if batch.before_step and active.count:
                batch.before_step(active)
            moves = step(active) if active.count else None
            if batch.listener and active.count:
                batch.listener.ran(active, moves)
            if moves or (ready and (position + 1 in ready or position + 1 in blocks)):
                break
            position += 1
        batch.spend((position + 1 - start) * (INSTRUCTION_WORK + threads.count))
        left = threads.count - sum(moved.count for _, moved in moves or ())
        for target, moved in moves or ():
            self._send(position, target, moved)
            threads = threads.without(moved) if left else threads
        if left:
            self._send(position, position + 1, threads)

    def _send(self, position: int, target: int, threads: Threads) -> None:
        batch, ranks = self.batch, self.kernel.ranks
        if target == WAIT:
            return _put(self.waiting, position, threads)
        if target == EXIT:
            batch.alive[threads.index] = False
            batch.living -= threads.count
            return batch.changed()
        spins = ranks[target] <= ranks[position] and self._gives_way(target)
        return _put(self.spinning if spins else self.ready, target, threads)

    def _gives_way(self, head: int) -> bool:
        """Whether a loop should let the other threads run before its next trip."""
        self._trips += 1
        if not self.batch.polled:
            return self._trips % PLAIN_TRIPS == 0
        self.batch.polled, changes = False, self.batch.loaded.changes
        was_idle, self._last_trip[head] = self._last_trip.get(head) == changes, changes
        return was_idle or self._trips % POLLING_TRIPS == 0

    def _fingerprint(self) -> int:
        """If this comes round again while memory stays the same, it will do so for ever."""
        checksum = zlib.crc32(self.batch.local.data)
        for values in self.batch.registers.values():
            checksum = zlib.crc32(values.tobytes(), checksum)
        groups = (*self.waiting.items(), *self.spinning.items())
        places = frozenset((at, threads.ids.tobytes()) for at, threads in groups)
        return hash((checksum, places))


def _starting_groups(batch: BlockBatch) -> list[Threads]:
    everyone = Threads(batch, np.flatnonzero(batch.alive))
    if batch.width == WARP or batch.loaded.shared_bytes == SHARED_START:
        return [everyone]
    is_odd = everyone.ids % batch.width // WARP % 2 == 1
    return [everyone.where(is_odd), everyone.where(~is_odd)]


def _put(groups: dict[int, Threads], position: int, threads: Threads) -> None:
    groups[position] = groups[position].joined(threads) if position in groups else threads
