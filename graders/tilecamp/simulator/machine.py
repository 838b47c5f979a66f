"""The state of one simulated replay, shared by the interpreters of all languages."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Protocol

import numpy as np

from tilecamp.records.clues import Clue, Site, Stop, clue
from tilecamp.records.counts import Operation
from tilecamp.records.dtypes import Array
from tilecamp.records.outcome import LaunchShape, Padding
from tilecamp.simulator.memory import Storage
from tilecamp.simulator.observers import Amount, GlobalAccess, Observer, ProbeEvent, RunningLaunch
from tilecamp.simulator.provenance.flow import Flow

SAMPLED_BLOCKS = 4


class AddressSpace(Protocol):
    """The memory of the process that made a launch."""

    def storage_at(self, address: int) -> int | None:
        """The number of the storage that holds an address. It joins the Machine's storages if it is new."""

    def start_of(self, storage: int) -> int: ...


class Machine:
    """Observers watch a run. The other settings change it.

    With `shuffle`, blocks and threads arrive at their atomics in an order drawn from that seed.
    With `sampling`, a few evenly spaced blocks of each launch run and stand for the rest.
    With `only`, just those blocks of each launch run.
    With `emulates`, the PTX emulator runs each launch that the simulator lacks something for.
    With a `flow`, it is recorded where each value came from.
    """

    def __init__(
        self,
        storages: Sequence[Storage],
        arch: str,
        padding: Padding | None = None,
        *,
        observers: Sequence[Observer] = (),
        shuffle: int | None = None,
        sampling: bool = False,
        only: range | None = None,
        emulates: bool = False,
        flow: Flow | None = None,
    ) -> None:
        self.storages = list(storages)
        self.arch = arch
        self.observers = tuple(observers)
        self.shuffler = None if shuffle is None else np.random.default_rng(shuffle)
        self.launches: list[LaunchShape] = []
        self.emulates = emulates
        self.addresses: AddressSpace | None = None
        """None for a Program, whose kernels reach only their arguments."""
        self.emulated = 0
        """How many of `launches` the emulator ran in the simulator's place."""
        self.bytes_moved = 0
        self.workspace_bytes = 0
        """Global memory that kernels have allocated for themselves."""
        self.work = 0
        """What the interpreters have spent so far, in their own units, to hold against their limits."""
        self.trips = 0
        """The trips of all the serial loops, which a GPU's thread would make one after another."""
        self.overhead = 0
        """The part of `work` that steps cost however few lanes they have. A long serial loop is all this."""
        self.patience: int | None = None
        """The `overhead` past which a replay is given up, for now, as one that would take long."""
        self.printed = 0
        """Lines that kernels have printed."""
        self.padded: dict[Site, None] = {}
        self.flow = flow
        self.sampling = sampling
        self._only = only
        self._padding = padding
        self._clues: dict[tuple[str, Site | None], Clue] = {}

    @property
    def clues(self) -> tuple[Clue, ...]:
        return tuple(self._clues.values())

    def twin(self, observers: Sequence[Observer]) -> "Machine":
        """A Machine on the same memory, with records of its own."""
        twin = Machine(self.storages, self.arch, self._padding, observers=observers, emulates=self.emulates)
        twin.addresses = self.addresses
        return twin

    def checkpoint(self, storages: Iterable[int]) -> Callable[[], None]:
        """Gives a function that takes back all that happens from now on, if only these storages change."""
        touched = [self.storages[at] for at in storages]
        contents = [(each.data.copy(), each.written.copy(), each.last_write) for each in touched]
        launches, clues, padded = len(self.launches), dict(self._clues), dict(self.padded)
        totals = self.bytes_moved, self.workspace_bytes, self.work

        def undo() -> None:
            for storage, kept in zip(touched, contents, strict=True):
                storage.data[:], storage.written[:], storage.last_write = kept
            for observer in self.observers:
                observer.launches_undone(len(self.launches) - launches)
            del self.launches[launches:]
            self._clues, self.padded = clues, padded
            self.bytes_moved, self.workspace_bytes, self.work = totals

        return undo

    def notice(self, seen: Clue) -> None:
        """Keep a Clue, unless the same thing was already seen at that line."""
        self._clues.setdefault((seen.key, seen.site), seen)

    def has_noticed(self, key: str) -> bool:
        return any(seen == key for seen, _ in self._clues)

    def foresee_overhead(self, more: int, site: Site | None) -> None:
        if self.patience is not None and self.overhead + more > self.patience:
            raise Stop(clue("case_put_off", site))

    def pad_value(self, site: Site | None) -> float:
        """The value for a floating-point read past an edge that the GPU would fill with zero."""
        if site is None:
            return 0.0
        self.padded[site] = None
        return float(self._padding.value) if self._padding and site in self._padding.sites else 0.0

    def blocks_to_run(self, grid: Sequence[int]) -> range:
        if self._only is not None:
            return self._only
        count = math.prod(grid)
        step = max(count // SAMPLED_BLOCKS, 1) if self.sampling else 1
        if step > 1 and step % grid[0] == 0:
            # Whole rows apart, all would share one x, and in a causal kernel x decides a block's work.
            step += grid[0] // SAMPLED_BLOCKS
        return range(step // 2, count, step)

    def flow_for(self, blocks: range) -> Flow | None:
        """The Flow, if it follows this batch of the current launch."""
        flow = self.flow
        if flow is None or flow.is_full:
            return None
        flow.launch = len(self.launches)
        return flow if flow.wants is None or flow.wants(flow.launch, blocks[0]) else None

    def parted(self, blocks: range) -> Iterator[range]:
        """A batch, cut up so that each part is either followed or not."""
        if self.flow is None or self.flow.wants is None:
            yield blocks
            return
        wants, launch = self.flow.wants, len(self.launches)
        for _, alike in groupby(blocks, lambda block: wants(launch, block)):
            first, *rest = alike
            yield range(first, max(rest, default=first) + 1, blocks.step)

    # What an interpreter calls for the observers' sake

    def hears(self, *events: Callable[..., None]) -> bool:
        """Whether an observer overrides any of these methods of Observer."""
        return any(
            getattr(type(each), event.__name__) is not event for each in self.observers for event in events
        )

    @property
    def counts_only(self) -> bool:
        """Whether the trips of a loop may be reported together, since no observer needs their order."""
        return not any(each.needs_order for each in self.observers)

    def begin_launch(self, launch: RunningLaunch) -> None:
        for observer in self.observers:
            observer.launch_began(launch)

    def begin_batch(self, blocks: range) -> None:
        for observer in self.observers:
            observer.batch_began(blocks)

    def report_operation(self, operation: Operation, elements: Array, **tally: Amount) -> None:
        for observer in self.observers:
            observer.operation(operation, elements, **tally)

    def report_access(self, access: GlobalAccess) -> None:
        for observer in self.observers:
            observer.access(access)

    def wants_probe(self, kind: str, block: int) -> bool:
        return any(observer.wants_probe(kind, block) for observer in self.observers)

    def report_probe(self, event: ProbeEvent) -> None:
        for observer in self.observers:
            observer.probe(event)

    def end_launch(self, launch: RunningLaunch, shape: LaunchShape) -> None:
        self.launches.append(shape)
        for observer in self.observers:
            observer.launch_ended(launch)
