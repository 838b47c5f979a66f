"""Races inside one block. `traffic.py` finds those between blocks.

Accesses are logged, and compared at two moments. When a T.Parallel ends, its iterations must have kept
to themselves. At a barrier, so must the warps, in the memory for which the compiler adds no barriers.

The compiler adds barriers between statements, for shared memory only. None fits inside a statement, or
between the iterations of a T.Parallel that gives a thread several.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tilecamp.languages.tilelang.interpreter.values import UNIT, WARP, Mask, along, gather, joint_shape
from tilecamp.records.clues import Site
from tilecamp.records.dtypes import Array

ALL = -1
EVERY_THREAD = np.full(UNIT, ALL, np.int32)
"""The agent of an access that all threads make alike."""
NOBODY = -2
LOG_LANES = 1 << 22
"""A log that outgrows this is compared and emptied early."""
SPARSE = 16
"""Offsets that are on average further apart than this are renumbered before they index a table."""
ENTRY_LANES = 64
"""What an entry counts for, besides its lanes."""

BETWEEN_THREADS = ("race_threads", "race_threads_read_write")
BETWEEN_ITERATIONS = ("race_iterations", "race_iterations_read_write")
"""The messages for two writes, and for a read and a write."""


class AccessKind(IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC = 2


@dataclass(frozen=True, slots=True)
class RaceAccess:
    kind: AccessKind
    offsets: Array
    agents: Array
    mask: Mask
    changed: Mask
    """The lanes of a write that gave an element a new value."""
    site: Site | None
    describe: Callable[[int], str]


class Race(NamedTuple):
    key: str
    site: Site | None
    block: int
    """Its position in the batch."""
    element: str
    one: str
    other: str


class LoggedMemory(NamedTuple):
    """The memory that a log is about."""

    scope: str
    identity: Hashable


class Log:
    def __init__(self) -> None:
        self.accesses: list[RaceAccess] = []
        self.lanes = 0

    def add(self, access: RaceAccess) -> None:
        self.accesses.append(access)
        self.lanes += ENTRY_LANES + max(
            access.offsets.size, 0 if access.changed is None else access.changed.size
        )


class RaceWatch:
    def __init__(self, threads: int, barriers: bool, report: Callable[[Race], None]) -> None:
        self._threads = threads
        self._barriers = barriers
        self._report = report
        self._step: dict[LoggedMemory, Log] = {}
        self._since_barrier: dict[LoggedMemory, Log] = {}

    def record(self, place: LoggedMemory, access: RaceAccess, in_parallel: bool) -> None:
        log = self._step.get(place) or self._step.setdefault(place, Log())
        log.add(access)
        if log.lanes > LOG_LANES:
            self._settle(place, in_parallel)

    def end_step(self, in_parallel: bool, scope: str | None = None, threads: range | None = None) -> None:
        """A T.Parallel that `threads` ran is over, or a statement outside any. `scope` picks a memory."""
        if not self._step:
            return
        places = [place for place in self._step if scope in (None, place.scope)]
        # The compiler's barriers for shared memory order global accesses too, wherever they fall.
        fenced = self._barriers and any(place.scope == "shared" for place in places)
        if fenced:
            self.barrier()
        for place in places:
            self._settle(place, in_parallel, threads)
        if fenced:
            self.barrier()

    def barrier(self) -> None:
        for log in self._since_barrier.values():
            self._compare(log, by_warp=True)
        self._since_barrier.clear()

    def _settle(self, place: LoggedMemory, in_parallel: bool, threads: range | None = None) -> None:
        log = self._step.pop(place)
        unordered = place.scope == "global" or (place.scope == "shared" and not self._barriers)
        if in_parallel or not unordered:
            self._compare(log, by_warp=not in_parallel)
        if unordered and self._threads > WARP:
            lasting = self._since_barrier.setdefault(place, Log())
            for access in log.accesses:
                if in_parallel and access.agents is not EVERY_THREAD:
                    # Loops of one shape give an iteration to the same thread, so any fixed rule will do.
                    team = threads or range(self._threads)
                    access = replace(access, agents=team.start + access.agents % len(team))
                lasting.add(access)
            if lasting.lanes > LOG_LANES:
                self._compare(self._since_barrier.pop(place), by_warp=True)

    def _compare(self, log: Log, by_warp: bool) -> None:
        accesses = log.accesses
        if len(accesses) < 2 or (by_warp and self._threads <= WARP):
            return
        kinds = {access.kind for access in accesses}
        if (
            kinds in ({AccessKind.READ}, {AccessKind.ATOMIC})
            or _all_alike(accesses)
            or _one_agent_each(accesses)
        ):
            return
        race = _find_race(accesses, by_warp)
        if race is not None:
            self._report(race)


def _all_alike(accesses: list[RaceAccess]) -> bool:
    """The commonest log: each agent has one element of its own, and every access is to that."""
    offsets, agents = accesses[0].offsets, accesses[0].agents
    if agents is EVERY_THREAD or offsets.shape[1:] != agents.shape[1:]:
        return False
    rows = offsets.reshape(len(offsets), -1)
    return bool((rows[:, 1:] > rows[:, :-1]).all()) and all(
        np.array_equal(each.offsets, offsets) and np.array_equal(each.agents, agents) for each in accesses[1:]
    )


def _one_agent_each(accesses: list[RaceAccess]) -> bool:
    """A quick test that clears most logs: no written element is touched by two agents."""
    touched = []
    for access in accesses:
        mask = access.mask
        if mask is not None and access.offsets.shape[0] == 1:
            mask = np.asarray(mask.any(axis=0, keepdims=True))
        shape = joint_shape(access.offsets, access.agents, mask)
        offsets, agents = gather(access.offsets, shape, mask), gather(access.agents, shape, mask)
        if access.kind != AccessKind.READ and access.agents is EVERY_THREAD:
            return False
        touched.append((access.kind, offsets, agents))
    offsets = np.concatenate([each for _, each, _ in touched])
    agents = np.concatenate([each for _, _, each in touched])
    if offsets.size == 0:
        return True
    offsets -= offsets.min()
    if offsets.max() > SPARSE * offsets.size:
        offsets = np.unique(offsets, return_inverse=True)[1]
    writes = np.repeat(
        [kind != AccessKind.READ for kind, _, _ in touched], [each.size for _, each, _ in touched]
    )
    owners = np.full(int(offsets.max()) + 1, NOBODY, np.int32)
    owners[offsets[writes]] = agents[writes]
    found = owners[offsets]
    return bool(((found == agents) | (found == NOBODY)).all())


class Touches(NamedTuple):
    """Every lane of a log, sorted by block, then by element, then by time."""

    block: Array
    offset: Array
    entry: Array
    agent: Array
    changed: Array


def _touches(accesses: list[RaceAccess]) -> Touches:
    arrays = [array for each in accesses for array in (each.offsets, each.mask, each.changed)]
    blocks = along(0, np.arange(joint_shape(*arrays)[0], dtype=np.int32))
    rows = []
    for number, access in enumerate(accesses):
        changed = np.full(UNIT, access.kind != AccessKind.READ) if access.changed is None else access.changed
        columns = (blocks, access.offsets, np.full(UNIT, number, np.int32), access.agents, changed)
        shape = joint_shape(*columns, access.mask)
        rows.append([gather(column, shape, access.mask) for column in columns])
    merged = [np.concatenate(column) for column in zip(*rows, strict=True)]
    order = np.argsort((merged[0].astype(np.int64) << 32) + merged[1], kind="stable")
    return Touches(*(column[order] for column in merged))


def _previous(flags: Array) -> Array:
    """For each position, the nearest flagged one that is not after it; 0 if there is none."""
    return np.maximum.accumulate(np.where(flags, np.arange(flags.size), 0))


def _next(flags: Array) -> Array:
    """For each position, the nearest flagged one after it; the last position if there is none."""
    last = flags.size - 1
    return np.append(last - _previous(flags[::-1])[::-1], last)[1:]


def _find_race(accesses: list[RaceAccess], by_warp: bool) -> Race | None:
    """Compare each access with the changes to its element that come just before and just after it."""
    touches = _touches(accesses)
    kind = np.array([access.kind for access in accesses], np.int8)[touches.entry]
    reads, writes, atomics = kind == AccessKind.READ, kind == AccessKind.WRITE, kind == AccessKind.ATOMIC
    element = np.cumsum(
        (np.diff(touches.offset, prepend=-1) != 0) | (np.diff(touches.block, prepend=-1) != 0)
    )
    group = touches.agent // WARP if by_warp else touches.agent
    everyone = touches.agent == ALL

    def rivals(other: Array) -> Array:
        apart = (group[other] != group) | everyone
        return apart & (element[other] == element) & (touches.entry[other] != touches.entry)

    changes = touches.changed & writes
    after, before = _next(changes), _previous(changes)
    overtaken = rivals(after) & changes[after]
    early = rivals(before) & changes[before] & reads & ~everyone[before]
    if early.any():
        # Whoever wrote the element itself is sure to read that value back.
        pair = (element << 32) + group
        early &= ~np.isin(pair, pair[writes])
    # Threads that all make the same stores in the same order leave the last of them.
    alike = everyone & everyone[after]
    pairs = [(overtaken & reads, after), (early, before), (overtaken & writes & ~alike, after)]
    if atomics.any():
        pairs += [
            (atomics & rivals(plain) & ~atomics[plain], plain)
            for plain in (_previous(~atomics), _next(~atomics))
        ]
    for found, partner in pairs:
        if found.any():
            one = int(found.argmax())
            other = int(partner[one])
            if reads[other]:
                one, other = other, one
            access = accesses[touches.entry[one if reads[one] else max(one, other)]]
            key = (BETWEEN_THREADS if by_warp else BETWEEN_ITERATIONS)[bool(reads[one])]
            names = agent_names(int(touches.agent[one]), int(touches.agent[other]))
            return Race(
                key, access.site, int(touches.block[one]), access.describe(touches.offset[one]), *names
            )
    return None


def agent_names(one: int, other: int) -> tuple[str, str]:
    """Where every thread takes part, name one from a warp other than its rival's."""
    if one == ALL:
        one = WARP if 0 <= other < WARP else 0
    if other == ALL:
        other = WARP if one < WARP else 0
    return str(one), str(other)
