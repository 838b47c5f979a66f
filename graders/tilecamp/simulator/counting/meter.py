"""The observer that adds up what the blocks of each launch do."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from tilecamp.records.counts import SECTOR_BYTES, Kind, LaunchCounts, Operation, Tally
from tilecamp.records.dtypes import DTYPES, Array, is_float
from tilecamp.simulator.counting import coalescing
from tilecamp.simulator.observers import Amount, GlobalAccess, Observer, RunningLaunch

ORDERED_KINDS = 256
ORDERED_CALLS = 256
"""So many kinds of block keep the order of so many of their first calls, for timelines."""
FIELDS = {name: place for place, name in enumerate(Tally._fields)}


class Meter(Observer):
    """Without `by_warp`, nothing is counted that depends on which thread takes which element."""

    def __init__(self, by_warp: bool = True, ordered: bool = True) -> None:
        self.launches: list[LaunchCounts] = []
        self._by_warp = by_warp
        self.needs_order = ordered

    def launch_began(self, launch: RunningLaunch) -> None:
        self._blocks = 0
        self._numbers: dict[Operation, int] = {}
        self._kinds: dict[bytes, int] = {}
        self._examples: list[tuple[Array, tuple[int, ...]]] = []
        self._runs: list[list[int]] = []
        self._touched: dict[tuple[int, bool], list[Array]] = {}
        """The first block's sectors, by storage and by whether they were read."""

    def launches_undone(self, count: int) -> None:
        del self.launches[len(self.launches) - count :]

    def batch_began(self, blocks: range) -> None:
        self._sort_into_kinds()
        self._blocks = len(blocks)
        self._counts: dict[int, Array] = {}
        self._calls: list[tuple[int, Array]] = []
        self._waiting = np.zeros(len(blocks), bool)

    def operation(self, operation: Operation, elements: Array, **tally: Amount) -> None:
        """One call of an operation, in the blocks where it has any elements."""
        number = self._numbers.setdefault(operation, len(self._numbers))
        if number not in self._counts:
            self._counts[number] = np.zeros((len(FIELDS), self._blocks), np.int64)
        called = np.broadcast_to(elements > 0, self._blocks)
        is_load = operation.pipe == "LOAD"
        waits = ~self._waiting & is_load
        if operation.pipe != "SHARED":
            self._waiting = np.where(called, is_load, self._waiting)
        for name, amount in {"calls": 1, "elements": elements, "waits": waits, **tally}.items():
            if callable(amount):
                amount = amount() if self._by_warp else 0
            self._counts[number][FIELDS[name]] += amount * called
        if len(self._calls) < ORDERED_CALLS:
            self._calls.append((number, called))

    def access(self, access: GlobalAccess) -> None:
        operation, view, elements = access.operation, access.view, access.elements
        if elements is None:
            return
        itemsize, is_atomic = DTYPES[view.dtype].itemsize, operation.pipe == "ATOMIC"
        tally = {
            "calls": access.calls,
            "bytes": elements * itemsize * (2 if is_atomic else 1),
            "flops": elements * (is_atomic and is_float(view.dtype)),
        }
        if self._by_warp:
            addresses, schedule = access.by_thread()
            requests = coalescing.requests(addresses, schedule, itemsize)
            tally |= {name: count * access.warps for name, count in requests.items()}
            if not self._runs:
                sectors = np.unique(addresses[0][addresses[0] >= 0] // SECTOR_BYTES)
                self._touched.setdefault((view.storage, operation.pipe == "LOAD"), []).append(sectors)
        self.operation(operation, elements, **tally)

    def _sort_into_kinds(self) -> None:
        """Close the current batch, if there is one."""
        if not self._blocks:
            return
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

    def launch_ended(self, launch: RunningLaunch) -> None:
        def sectors(measure: Callable[[list[Array]], int], only_read: bool) -> int:
            chosen = (parts for (_, read), parts in self._touched.items() if read or not only_read)
            return SECTOR_BYTES * sum(map(measure, chosen))

        def different(parts: list[Array]) -> int:
            return int(np.unique(np.concatenate(parts)).size)

        def padded(counts: Array) -> tuple[tuple[int, ...], ...]:
            return tuple(map(tuple, np.pad(counts, ((0, len(self._numbers) - len(counts)), (0, 0))).tolist()))

        self._sort_into_kinds()
        counts = LaunchCounts(
            name=launch.name,
            language=launch.language,
            site=launch.site,
            grid=launch.grid,
            threads=launch.threads,
            shared_bytes=launch.shared_bytes,
            register_bytes=launch.register_bytes,
            tma_bytes=launch.tma_bytes,
            footprint_bytes=sectors(different, False),
            reread_bytes=sectors(lambda parts: sum(map(len, parts)) - different(parts), True),
            operations=tuple(
                replace(each, stages=launch.pipelined.get(each, each.stages)) for each in self._numbers
            ),
            kinds=tuple(Kind(padded(counts), order) for counts, order in self._examples),
            runs=tuple((kind, count) for kind, count in self._runs),
        )
        self.launches.append(counts)
