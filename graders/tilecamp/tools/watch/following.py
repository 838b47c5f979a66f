"""Runs a Program or a trace again with a Flow, on as many blocks as a page has room for."""

import io
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import redirect_stdout, suppress

import numpy as np

from tilecamp import limits
from tilecamp.records.base import Record
from tilecamp.records.chain import Chain
from tilecamp.records.clues import Site, Stop, clue
from tilecamp.records.counts import Operation
from tilecamp.records.dtypes import Array
from tilecamp.records.program import Count, Counts
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.observers import Amount, GlobalAccess, RunningLaunch
from tilecamp.simulator.provenance.chain import chain_of
from tilecamp.simulator.provenance.flow import UNFOLLOWED, Flow
from tilecamp.tools.trace.recording import TraceLog
from tilecamp.tools.watch.tape import BlockTape, Cutter, Tape, TapedStatement, statements_of

FIRST_BLOCK_BYTES, USUAL_BYTES = 560_000, 280_000
"""Packed. The block in focus may take the first, and others are added while all fit in the second."""
CHAIN_VALUES = 4
"""For each link of the chain that a frozen view shows."""
BATCHES = 4
"""Blocks that are not next to each other run apart, and each such batch makes Nodes of its own."""

Rerun = Callable[[Machine], object]
"""Gives an empty Machine the memory that the run began with, and makes the same launches on it."""


class TapeOrder(Record, frozen=True):
    launch: Count
    blocks: tuple[Count, ...]
    """The most wanted first."""
    stands_alone: bool
    """Whether the first of them computes the same if no other block runs."""
    tensor: str = ""
    index: Counts = ()
    """The element whose chain is wanted."""


class _Enough(Flow):
    def when_full(self) -> None:
        raise Stop(clue("viewer_no_values"))


class _FollowedRun(TraceLog):
    """One more run. It notes the step of each access of some blocks, and stops after their launch."""

    def __init__(self, order: TapeOrder, blocks: Collection[int], with_earlier: bool, flow: Flow) -> None:
        super().__init__(keeps_requests=False)
        self.flow, self._order, self._wanted, self._with_earlier = flow, order, blocks, with_earlier
        flow.wants, flow.notes_control = self._wants, True
        self._head: Site | None = None
        self._numbers: dict[int, int] = {}
        self._access_steps: dict[int, list[int]] = defaultdict(list)
        self._barriers: dict[int, list[TapedStatement]] = defaultdict(list)

    def run(self, rerun: Rerun, arch: str, only: range | None = None) -> "_FollowedRun":
        machine = Machine([], arch, observers=[self], only=only, flow=self.flow)
        self.begin(machine, "")
        # The kernel has already printed what it has to say.
        with suppress(Stop), redirect_stdout(io.StringIO()):
            rerun(machine)
        return self

    @property
    def _is_in_focus(self) -> bool:
        return len(self.launches) == self._order.launch

    def _wants(self, launch: int, block: int) -> bool:
        return block in self._wanted if self._is_in_focus and block >= 0 else self._with_earlier

    def launch_began(self, launch: RunningLaunch) -> None:
        super().launch_began(launch)
        assert self.machine
        self._head = launch.site
        self._numbers[len(self.machine.launches)] = len(self.launches)

    def launch_ended(self, launch: RunningLaunch) -> None:
        if self._is_in_focus and self._tensors:
            raise Stop(clue("viewer_no_values"))

    def access(self, access: GlobalAccess) -> None:
        if self._is_in_focus and self._blocks[0] in self._wanted:
            super().access(access)
            for each in self.accesses:
                self._access_steps[each.block].append(self.flow.step)
            self.accesses.clear()
        else:
            self.note_tensor(access)

    def operation(self, operation: Operation, elements: Array, **tally: Amount) -> None:
        if operation.name == "sync_threads" and self._is_in_focus and self._blocks[0] in self._wanted:
            for block, lanes in zip(self._blocks, np.broadcast_to(elements, len(self._blocks)), strict=True):
                barrier = TapedStatement(self.flow.step, operation.site, is_barrier=True)
                self._barriers[block] += [barrier] * bool(lanes)

    def tape(self) -> Tape:
        cutter, blocks, size = Cutter(self.flow, self._numbers, self._order.launch), list[BlockTape](), 0
        for block in (each for each in self._order.blocks if each in self._wanted):
            moves = cutter.moves_of(block, self._head)
            packed = cutter.packed(moves, FIRST_BLOCK_BYTES) if moves else ()
            size += sum(map(len, packed))
            if (moves and not packed) or (blocks and size > USUAL_BYTES):
                break
            statements = sorted([*statements_of(moves), *self._barriers[block]], key=lambda each: each.step)
            blocks.append(BlockTape(block, tuple(statements), tuple(self._access_steps[block]), packed))
        return Tape(tuple(blocks), self._chain(), self.flow.is_full)

    def _chain(self) -> Chain | None:
        if self.machine is None or self._order.tensor not in self._tensors:
            return None
        view, _ = self._tensors[self._order.tensor]
        return chain_of(self.machine, view, self._order.index, CHAIN_VALUES)

    def has_gaps(self) -> bool:
        """Whether a value was read that something else had made: another launch, or PyTorch."""
        return bool((self.flow.marks[: self.flow.count] & UNFOLLOWED).any())

    def blocks_with_room(self) -> int:
        """How many blocks like the one that was followed fit in a Flow, and perhaps in a page."""
        flow = self.flow
        if flow.is_full or len(flow.nodes) * BATCHES > limits.FOLLOWED_OPERATIONS:
            return 1
        stored = sum(node.size for node in flow.nodes if node.how == "store")
        return max(min(limits.FOLLOWED_VALUES // (2 * flow.count), 2 * USUAL_BYTES // (stored + 1)), 1)


def make_tape(rerun: Rerun, arch: str, order: TapeOrder) -> Tape:
    """The first block is followed alone, to learn its size. Then more is tried, the most first."""
    first = order.blocks[0]
    only = range(first, first + 1) if order.stands_alone else None
    alone = _FollowedRun(order, {first}, False, Flow()).run(rerun, arch, only)
    several = order.blocks[: alone.blocks_with_room()]
    attempts = [(several, True), ((first,), True)] * alone.has_gaps() + [(several, False)] * (
        len(several) > 1
    )
    for blocks, with_earlier in dict.fromkeys([] if alone.flow.is_full else attempts):
        wider = _FollowedRun(order, set(blocks), with_earlier, _Enough()).run(rerun, arch)
        # A fault in another block may have stopped the run before it came to the first.
        if not wider.flow.is_full and (tape := wider.tape()).blocks and tape.blocks[0].packed:
            return tape
    return alone.tape()
