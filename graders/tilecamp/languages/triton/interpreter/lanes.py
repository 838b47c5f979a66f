"""The values of the simulated kernel, for a whole batch of blocks at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from tilecamp.records.clues import Clue, Site
from tilecamp.records.dtypes import Array, bits
from tilecamp.simulator.provenance.flow import Flow, Origin, Traced
from tilecamp.simulator.provenance.nodes import ID


class Unsupported(Exception):
    """The simulator does not know the construct that the message names."""


class AddressCast(Exception):
    """The kernel turns an integer into a pointer or back, which only its types reveal."""


@dataclass(frozen=True, slots=True)
class Taint:
    """Marks the elements whose value a GPU leaves undefined. It is reported only if one is used."""

    where: Array
    reason: Clue


@dataclass(frozen=True, slots=True)
class Fence:
    """Whether an atomic keeps the block's later accesses after it, and its earlier ones before it."""

    acquires: bool
    releases: bool


@dataclass(slots=True, eq=False)
class Lanes:
    """What a Triton tensor holds as its handle.

    The first axis of `data` runs over blocks, and the others are the tile's. An axis along which
    nothing varies may have length 1, so a mask such as `rows[:, None] < M` costs one column.
    Integers are kept signed whatever their type: as in LLVM, each operation says how to read them.
    """

    data: Array
    shape: tuple[int, ...] = ()
    """The shape of one block's tile."""
    tensor: Any = None
    """For a pointer, the tensor that it points into. `data` then counts elements of its storage."""
    taint: Taint | None = None
    origin: Origin = None
    """In a run that is followed, the ids that its Flow has for a value that came from memory."""

    @property
    def traced(self) -> Traced:
        return Traced(self.data, self.origin)

    def full(self) -> Array:
        return np.broadcast_to(self.data, (len(self.data), *self.shape))

    def moved(self, move: Callable[[Array], Array], shape: tuple[int, ...], whole: bool = False) -> "Lanes":
        """Rearrange the elements. With `whole`, `move` gets every axis of the tile at its full length."""

        def apply(array: Array) -> Array:
            return move(np.broadcast_to(array, (len(array), *self.shape)) if whole else array)

        taint = self.taint and Taint(apply(self.taint.where), self.taint.reason)
        origin = None if self.origin is None else apply(self.origin)
        return Lanes(apply(self.data), shape, self.tensor, taint, origin)


def either(*taints: Taint | None) -> Taint | None:
    """The taint of an element that is computed from several others."""
    result = None
    for taint in taints:
        if taint is not None:
            result = taint if result is None else Taint(result.where | taint.where, result.reason)
    return result


def combined(function: Callable[..., Array], *operands: Lanes) -> Lanes:
    """Apply a function that moves elements of several operands, of one shape, into one tile."""
    if any(operand.tensor is not operands[0].tensor for operand in operands):
        raise Unsupported("a tile of pointers into different tensors")
    arrays = [operand.data for operand in operands]
    taints = [operand.taint for operand in operands]
    arrays += [taint.where for taint in taints if taint]
    origins = [operand.origin for operand in operands if operand.origin is not None]
    blocks = max(map(len, arrays + origins))

    def whole(array: Array, operand: Lanes) -> Array:
        return np.broadcast_to(array, (blocks, *operand.shape))

    data = function(*(whole(operand.data, operand) for operand in operands))
    result = Lanes(data, data.shape[1:], operands[0].tensor)
    if tainted := next(filter(None, taints), None):
        marks = (whole(each.taint.where if each.taint else np.asarray(False), each) for each in operands)
        result.taint = Taint(function(*marks), tainted.reason)
    if origins:
        result.origin = function(*(whole(_ids(each), each) for each in operands))
    return result


def _ids(value: Lanes) -> Array:
    return np.zeros((), ID) if value.origin is None else value.origin


def select(condition: Array, chosen: Lanes, otherwise: Lanes) -> Lanes:
    """Choose element by element. An undefined value that is not chosen does no harm."""
    if chosen.tensor is not otherwise.tensor:
        raise Unsupported("a choice between pointers into different tensors")
    taint = either(
        chosen.taint and Taint(chosen.taint.where & condition, chosen.taint.reason),
        otherwise.taint and Taint(otherwise.taint.where & ~condition, otherwise.taint.reason),
    )
    result = Lanes(np.where(condition, chosen.data, otherwise.data), chosen.shape, chosen.tensor, taint)
    if chosen.origin is not None or otherwise.origin is not None:
        result.origin = np.where(condition, _ids(chosen), _ids(otherwise))
    return result


def per_block(values: Array, rank: int) -> Array:
    """Shape one value for each block so that it broadcasts against a tile of this rank."""
    return values.reshape(-1, *(1,) * rank)


class Host(Protocol):
    """The machine around the interpreter: its memory, its limits and its findings."""

    line: int
    """The line of the kernel's source that is running."""
    active: Array | None
    """Which blocks of the batch take the current branch; None if all do."""
    work: int
    operations: int
    grid: tuple[int, ...]
    arch: str
    blocks: Array
    flow: Flow | None
    """Set if the Machine's Flow follows the blocks of this batch."""

    @property
    def site(self) -> Site | None: ...

    @property
    def is_students_line(self) -> bool:
        """False for a line that a library has generated."""

    def block_index(self, axis: int) -> Array: ...

    def spend(self, elements: int, tile: int = 0) -> None:
        """Count one operation on so many elements, with a result of `tile` elements for each block."""

    def begin_loop(self, trips: int) -> None:
        """Count a loop's trips."""

    def foresee_operations(self, count: int, line: int) -> None:
        """Stop now if so many more operations, for the loop at this line, would outlast the patience."""

    def foresee(self, work: int) -> None:
        """Stop now if this much more work would pass the limit."""

    def load(self, pointers: Lanes, mask: Lanes | None, other: Lanes | None) -> Lanes: ...

    def store(self, pointers: Lanes, values: Lanes, mask: Lanes | None) -> None: ...

    def atomic(
        self, operation: str, pointers: Lanes, values: Lanes, mask: Lanes | None, fence: Fence
    ) -> Lanes: ...

    def exchange(
        self, pointers: Lanes, values: Lanes, mask: Lanes | None, expected: Lanes | None, fence: Fence
    ) -> Lanes:
        """Store the values, where the elements are as `expected` if that is given. Return the old ones."""

    def to_pointers(self, addresses: Lanes, dtype: str) -> Lanes:
        """Raises AddressCast for a Program, as does the next."""

    def to_integers(self, pointers: Lanes) -> Lanes: ...

    def watch(self, result: Array, *operands: Array) -> None:
        """Look for the first NaN or infinity in the result of floating-point arithmetic."""

    def undefined(self, where: Array, key: str) -> Taint: ...

    def use(self, value: Lanes) -> None:
        """The value decides what the kernel does next, so it must be defined."""


def signed(values: Array) -> Array:
    """Triton's integers have no sign of their own, so lanes hold them all as signed."""
    return values.view(f"i{values.itemsize}") if values.dtype.kind == "u" else values


def unsigned(values: Array) -> Array:
    return values if values.dtype == bool else bits(values)
