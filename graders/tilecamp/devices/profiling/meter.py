"""Adds up what the blocks of each launch do. Both languages' interpreters report to it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from msgspec.structs import replace

from tilecamp.clues import Site
from tilecamp.devices.profiling import coalescing
from tilecamp.devices.profiling.counts import SECTOR_BYTES, Kind, LaunchCounts, Operation, Tally
from tilecamp.devices.profiling.reach import Reach
from tilecamp.dtypes import Array
from tilecamp.program import KernelLanguage

SAMPLED_BLOCKS = 4
ORDERED_KINDS = 256
ORDERED_CALLS = 256
"""So many kinds of block keep the order of so many of their first calls, for timelines."""
FIELDS = {name: place for place, name in enumerate(Tally._fields)}


class Meter:
    """With `sampling`, a few evenly spaced blocks of each launch run and stand for the rest."""

    def __init__(self, sampling: bool = False) -> None:
        self.sampling = sampling
        self.launches: list[LaunchCounts] = []
        self.listener: Callable[[Reach], None] | None = None
        """Hears of each access to global memory."""

    def blocks_to_run(self, grid: Sequence[int]) -> range:
        count = math.prod(grid)
        step = max(count // SAMPLED_BLOCKS, 1) if self.sampling else 1
        if step > 1 and step % grid[0] == 0:
            # Whole rows apart, all would share one x, and in a causal kernel x decides a block's work.
            step += grid[0] // SAMPLED_BLOCKS
        return range(step // 2, count, step)


class LaunchMeter:
    """Every count is an array with one number for each block of the current batch, or one for all."""

    def __init__(
        self, name: str, language: KernelLanguage, site: Site | None, grid: tuple[int, ...], threads: int
    ) -> None:
        self.threads = threads
        self.shared_bytes = self.register_bytes = 0
        self.pipelined: dict[Operation, int] = {}
        """The stages of loads that turn out to be pipelined only after they are counted."""
        self._about: dict[str, Any] = {"name": name, "language": language, "site": site, "grid": grid}
        self._numbers: dict[Operation, int] = {}
        self._kinds: dict[bytes, int] = {}
        self._examples: list[tuple[Array, tuple[int, ...]]] = []
        self._runs: list[list[int]] = []
        self._touched: dict[tuple[int, bool], list[Array]] = {}
        """The first block's sectors, by storage and by whether they were read."""

    @contextmanager
    def batch(self, blocks: int) -> Iterator[None]:
        self._blocks = blocks
        self._counts: dict[int, Array] = {}
        self._calls: list[tuple[int, Array]] = []
        self._waiting = np.zeros(blocks, bool)
        yield
        self._sort_into_kinds()

    def count(self, operation: Operation, elements: Array, **others: Array | int) -> None:
        """One call of an operation, in the blocks where it has any elements."""
        number = self._numbers.setdefault(operation, len(self._numbers))
        if number not in self._counts:
            self._counts[number] = np.zeros((len(FIELDS), self._blocks), np.int64)
        called = np.broadcast_to(elements > 0, self._blocks)
        is_load = operation.pipe == "LOAD"
        waits = ~self._waiting & is_load
        if operation.pipe != "SHARED":
            self._waiting = np.where(called, is_load, self._waiting)
        for name, amount in {"calls": 1, "elements": elements, "waits": waits, **others}.items():
            self._counts[number][FIELDS[name]] += amount * called
        if len(self._calls) < ORDERED_CALLS:
            self._calls.append((number, called))

    def access(
        self,
        operation: Operation,
        storage: int,
        itemsize: int,
        addresses: Array,
        schedule: Array,
        **given: Array,
    ) -> None:
        """A call that reaches global memory. See `coalescing.requests`; `given` has its elements."""
        if not self._runs:
            sectors = np.unique(addresses[0][addresses[0] >= 0] // SECTOR_BYTES)
            self._touched.setdefault((storage, operation.pipe == "LOAD"), []).append(sectors)
        moved = given["elements"] * itemsize * (2 if operation.pipe == "ATOMIC" else 1)
        self.count(operation, bytes=moved, **given, **coalescing.requests(addresses, schedule, itemsize))

    def _sort_into_kinds(self) -> None:
        table = np.zeros((self._blocks, len(self._numbers), len(FIELDS)), np.int64)
        for number, counts in self._counts.items():
            table[:, number] = counts.T
        starts = np.flatnonzero(np.append(True, (table[1:] != table[:-1]).any(axis=(1, 2)))).tolist()
        for start, stop in zip(starts, [*starts[1:], self._blocks], strict=True):
            # Operations that are first met in a later batch must not make a new kind of the same block.
            kind = self._kinds.setdefault(table[start].tobytes().rstrip(b"\0"), len(self._kinds))
            if kind == len(self._examples):
                calls = self._calls if kind < ORDERED_KINDS else []
                order = tuple(number for number, called in calls if called[start])
                self._examples.append((table[start].copy(), order))
            if not self._runs or self._runs[-1][0] != kind:
                self._runs.append([kind, 0])
            self._runs[-1][1] += stop - start

    def finish(self) -> LaunchCounts:
        def sectors(measure: Callable[[list[Array]], int], only_read: bool) -> int:
            chosen = (parts for (_, read), parts in self._touched.items() if read or not only_read)
            return SECTOR_BYTES * sum(map(measure, chosen))

        def different(parts: list[Array]) -> int:
            return int(np.unique(np.concatenate(parts)).size)

        def padded(counts: Array) -> tuple[tuple[int, ...], ...]:
            return tuple(map(tuple, np.pad(counts, ((0, len(self._numbers) - len(counts)), (0, 0))).tolist()))

        return LaunchCounts(
            **self._about,
            threads=self.threads,
            shared_bytes=self.shared_bytes,
            register_bytes=self.register_bytes,
            footprint_bytes=sectors(different, False),
            reread_bytes=sectors(lambda parts: sum(map(len, parts)) - different(parts), True),
            operations=tuple(
                replace(each, stages=self.pipelined.get(each, each.stages)) for each in self._numbers
            ),
            kinds=tuple(Kind(padded(counts), order) for counts, order in self._examples),
            runs=tuple((kind, count) for kind, count in self._runs),
        )


def lanes_by_block(shape: tuple[int, ...], mask: Array | None) -> Array:
    """How many lanes of an array of this shape take part. Its first axis is the block."""
    lanes = math.prod(shape[1:])
    if mask is None:
        return np.array([lanes])
    return np.count_nonzero(mask.reshape(len(mask), -1), axis=1) * lanes // mask[0].size
