"""The state of the blocks that are being run side by side."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, Protocol

import numpy as np

from tilecamp.languages.tilelang.interpreter import values
from tilecamp.languages.tilelang.interpreter.options import Options
from tilecamp.languages.tilelang.interpreter.races import EVERY_THREAD, Race, RaceWatch
from tilecamp.languages.tilelang.interpreter.values import Mask, Taint, Value, along, at, both, first_lane
from tilecamp.languages.tilelang.layouts import Layouts
from tilecamp.languages.tilelang.syntax import (
    Buffer,
    Call,
    Constant,
    Loop,
    Memory,
    Node,
    SafeValues,
    Statement,
    Variable,
)
from tilecamp.records.clues import Clue, Site, Stop, clue
from tilecamp.records.dtypes import Array
from tilecamp.records.program import View
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.provenance.flow import Flow
from tilecamp.simulator.traffic import Traffic

OFFSET_BITS = 40
"""A taint code is the number of a read, followed by this many bits of the offset that it read."""
EMPTY = -1


@dataclass(frozen=True)
class Geometry:
    """A buffer's shape and strides, once the arguments are known."""

    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def element(self, offset: int) -> str:
        index = [0] * len(self.shape)
        for axis in sorted(range(len(index)), key=lambda axis: -self.strides[axis]):
            if self.shape[axis] > 1 and self.strides[axis]:
                index[axis], offset = divmod(int(offset), self.strides[axis])
        return f"{self.name}[{', '.join(map(str, index))}]"


IDLE_LANES = Geometry("lane", (values.WARP,), (1,))
"""Stands for the registers of lanes that take no part in a shuffle. What they give is undefined."""


class Holdings(NamedTuple):
    """How a fragment is spread over the threads."""

    slots: Array
    """For each element, the register that has it in each thread that holds it."""
    elements: Array
    """(thread, register) to an element, or EMPTY."""
    replicas: int


class Origin(NamedTuple):
    """An operation that made a NaN or an infinity in some lanes."""

    site: Site | None
    name: str
    lanes: Array
    operands: Sequence[Array]
    dtype: str


class Bank(Protocol):
    """Where a buffer's elements live. All offsets are in range, even those of lanes outside the mask."""

    @property
    def copies(self) -> int: ...

    def load(self, buffer: Buffer, offsets: Array, mask: Mask) -> Value: ...

    def store(self, buffer: Buffer, offsets: Array, value: Value, mask: Mask) -> None: ...

    def atomic(self, buffer: Buffer, offsets: Array, value: Value, mask: Mask, operation: str) -> Value: ...


class Reporter(Protocol):
    """Hears of what a batch does, and describes it to the Machine's observers."""

    def statement(self, batch: "BlockBatch", statement: Statement) -> None: ...

    def call(self, batch: "BlockBatch", call: Call) -> None: ...

    def access(self, address: Any, how: str, values: Array | None = None) -> None:
        """`address` is an `expressions.Address`, and `how` is load, store or atomic."""


class Follower(Protocol):
    """Tells the Machine's Flow of what a batch loads and stores. `address` is an `expressions.Address`."""

    flow: Flow

    def statement(self, statement: Statement) -> None: ...

    def named(self, variable: Variable, value: Value) -> Value: ...

    def noted(self, name: str, data: Array, is_trip: bool = False) -> None: ...

    def loaded(self, address: Any, value: Value) -> Value: ...

    def stored(self, address: Any, given: Value, kept: Value) -> None: ...

    def updating(self, address: Any, value: Value, combine: str) -> Callable[[], None]: ...


@dataclass
class FunctionRun:
    """What all the launches of one function share."""

    machine: Machine
    options: Options
    layouts: Layouts
    name: str = ""
    views: dict[Memory, View] = field(default_factory=dict)
    geometries: dict[Buffer, Geometry] = field(default_factory=dict)
    constants: dict[Constant, Value] = field(default_factory=dict)
    unwritten_reads: dict[tuple[Site | None, Geometry], int] = field(default_factory=dict)
    holdings: dict[Memory, Holdings | None] = field(default_factory=dict)
    float_trouble: bool = False
    """Set when the processor flags an overflow or an invalid operation."""


class BlockBatch:
    """Some blocks of one launch. Code outside any T.Kernel runs in a Batch of one block of one thread."""

    def __init__(self, run: FunctionRun, traffic: Traffic, numbers: range, threads: tuple[int, ...]) -> None:
        self.run = run
        self.machine = run.machine
        self.traffic = traffic
        self.blocks = along(
            values.BLOCK_AXIS, np.arange(numbers.start, numbers.stop, numbers.step, dtype=np.int32)
        )
        self.reporter: Reporter | None = None
        """Set if the Machine's observers hear of operations or accesses."""
        self.follower: Follower | None = None
        """Set if the Machine's Flow follows these blocks."""
        self.thread_shape = threads
        self.threads = along(values.THREAD_AXIS, np.arange(math.prod(threads), dtype=np.int32))
        self.variables: dict[Variable, Value] = {}
        self.safe_values = SafeValues()
        self.banks: dict[Memory, Bank] = {}
        self.races = RaceWatch(self.threads.size, run.options.barriers, self._report_race)
        self.nan_origins: list[Origin] = []
        self.kernel_site: Site | None = None
        self.site: Site | None = None
        self.mask: Mask = None
        self.doubt: Taint = None
        """The taint of the conditions that led here."""
        self.extents: tuple[int, ...] = ()
        """The lengths of the open tile axes."""
        self.trip_axis = 0
        """The open axis along which the trips of a serial loop run side by side, or zero."""
        self.trips_at_once = 1
        """How many trips all such axes hold."""
        self.by_thread = True
        """Whether each thread has a lane. In a T.Parallel, each iteration usually has one in its place."""
        self.iterations: Array | None = None
        """In a T.Parallel or a tile operation, the number of each lane's iteration."""
        self.pipelined = False
        """Whether a T.Pipelined with stages is open."""
        self.loop: Loop | None = None
        """The innermost serial loop that is open."""
        self.placed = False
        """Whether a loop or a tile operation has already given each thread the elements that it holds."""
        self.filling_fragment = False
        """Whether the current statement stores to a fragment."""
        self.one_turn = False
        """Whether the open T.Parallel has an iteration for each thread, so that barriers work inside it."""
        self.skipping: Mask = None
        """Lanes that have met `break`, `continue` or a return. Here and below, None means no lane."""
        self.broken: Mask = None
        self.returned: Mask = None

    @property
    def shape(self) -> tuple[int, ...]:
        lanes = (self.blocks.size, self.threads.size if self.by_thread else 1, *self.extents)
        return lanes + values.UNIT[len(lanes) :]

    def agents(self, *varying: Array | None) -> Array:
        """Who makes an access that depends on these arrays: an iteration, a thread, or every thread."""
        if self.iterations is not None:
            return self.iterations
        if any(array is not None and array.shape[values.THREAD_AXIS] > 1 for array in varying):
            return self.threads
        return EVERY_THREAD

    def copies(self, memory: Memory) -> int:
        """How many versions of a memory a block holds: one, or one for each thread."""
        return self.banks[memory].copies if memory in self.banks else 1

    def differs_between_threads(self, node: Node) -> bool:
        known = (self.variables[each] for each in node.variables if each in self.variables)
        return any(value.data.shape[values.THREAD_AXIS] > 1 for value in known) or any(
            self.copies(memory) > 1 for memory in node.reads | node.writes
        )

    @contextmanager
    def where(self, condition: Array) -> Iterator[bool]:
        """Narrow the mask, and say whether any lane is left."""
        outer = self.mask
        if not condition.all():
            self.mask = both(outer, condition)
        yield self.mask is None or bool(self.mask.any())
        self.mask = outer

    @contextmanager
    def changed(self, **state: Any) -> Iterator[None]:
        outer = {name: getattr(self, name) for name in state}
        vars(self).update(state)
        yield
        vars(self).update(outer)

    def active(self, where: Array) -> Array:
        return where if self.mask is None else where & self.mask

    def made(
        self,
        result: Value,
        name: str,
        function: Callable[..., Array] | None,
        operands: Sequence[Value],
        condition: Value | None = None,
    ) -> Value:
        """The result of an operation on each lane, with its origin if the run is followed."""
        steering = condition and condition.origin
        if self.follower is None or (steering is None and all(each.origin is None for each in operands)):
            return result
        traced = [each.traced for each in operands]
        origin = self.follower.flow.mapped(self.site, name, result.data, traced, function, [steering])
        return result._replace(origin=origin)

    def steer(self, value: Value) -> None:
        """The value decides what the kernel does next."""
        if self.follower:
            self.follower.flow.steer(value.origin)

    def block_name(self, lane: tuple[int, ...]) -> str:
        return self.traffic.block_name(at(self.blocks, lane))

    def clue(self, key: str, lane: tuple[int, ...] = (0,) * values.RANK, /, **blanks: object) -> Clue:
        return clue(key, self.site, detail="", block=self.block_name(lane), **blanks)

    def refuse(self, construct: str) -> NoReturn:
        raise Stop(clue("unsupported_construct", self.site, construct=construct))

    def taint_codes(self, geometry: Geometry, offsets: Array) -> Array:
        """The codes that mark this line's reads of unwritten elements."""
        reads = self.run.unwritten_reads
        number = reads.setdefault((self.site, geometry), len(reads) + 1)
        return offsets.astype(np.int64) + (number << OFFSET_BITS)

    def require_written(self, taint: Taint, mask: Mask) -> None:
        """Stop if unwritten memory has reached something that matters, and name the line that read it."""
        taint = values.restrict(taint, mask)
        if taint is None:
            return
        lane = first_lane(taint != 0)
        number, offset = divmod(int(taint[lane]), 1 << OFFSET_BITS)
        site, geometry = list(self.run.unwritten_reads)[number - 1]
        element, block = geometry.element(offset), self.block_name(lane)
        if geometry is IDLE_LANES:
            raise Stop(clue("idle_lane_read", site, lane=offset, block=block))
        raise Stop(clue("unwritten_read", site, element=element, block=block))

    def _report_race(self, race: Race) -> None:
        self.machine.notice(
            clue(
                race.key,
                race.site,
                block=self.traffic.block_name(self.blocks.flat[race.block]),
                element=race.element,
                one=race.one,
                other=race.other,
            )
        )
