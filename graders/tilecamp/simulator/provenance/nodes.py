"""What a Flow records. Every value that a followed run makes has a number, its id, and belongs to one Node.

A Node is one operation on a whole array of lanes. Its ids are `start + arange(size)`, in row-major order.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from tilecamp.records.chain import How, PlaceScope
from tilecamp.records.clues import Site
from tilecamp.records.dtypes import Array, is_float
from tilecamp.records.program import View

NOTHING = 0
"""The id of no value, as of memory that no followed statement has written."""
ID = np.dtype(np.int32)
NO_THREAD = OUTSIDE = -1

Rule = Literal["given", "move", "map", "fold", "product"]
"""How a Node's values follow from its operands.

given: they have none. move: each is a copy of the first. map: `function` of them, lane by lane.
fold: `function`, a ufunc, combines the terms of the only one. product: left times right, plus the third.
"""


@dataclass(frozen=True, eq=False)
class Place:
    """A tensor, a buffer on the chip, or a plain variable, whose scope is "value"."""

    name: str
    scope: PlaceScope
    shape: tuple[int, ...]
    dtype: str
    view: View | None = None
    """In global memory, and for a buffer on the chip that has strides."""
    holders: Callable[[], Array | None] = lambda: None
    """For a fragment: its threads by (element, replica), where that is known. It may run the compiler."""

    def positions(self, offsets: Array) -> Array:
        """Offsets in the memory, as positions in `shape` with the last axis fastest. A stray is OUTSIDE."""
        if self.view is None:
            return offsets
        view, rest = self.view, offsets.astype(np.int64) - self.view.offset
        found, inside = np.zeros_like(rest), rest >= 0
        axes = [axis for axis, step in enumerate(view.strides) if step and view.shape[axis] > 1]
        for axis in sorted(axes, key=lambda axis: -view.strides[axis]):
            index, rest = np.divmod(rest, view.strides[axis])
            found += index * math.prod(view.shape[axis + 1 :])
            inside &= index < view.shape[axis]
        return np.where(inside & (rest == 0), found, OUTSIDE)


@dataclass(frozen=True, eq=False)
class Reach:
    """Which element of a Place each lane takes. The arrays broadcast together, with the block first."""

    place: Place
    blocks: Array
    offsets: Array
    live: Array | None = None
    """The lanes that take part; None for all."""
    padded: Array | None = None
    """For a load: the lanes among them that lie past the edge, and get padding."""
    threads: Callable[[], Array | None] = lambda: None
    """The thread that holds or handles each element, where that is known. It may run the compiler."""

    @property
    def shape(self) -> tuple[int, ...]:
        arrays = (self.blocks, self.offsets, self.live, self.padded)
        return np.broadcast_shapes(*(each.shape for each in arrays if each is not None))


@dataclass(frozen=True, eq=False)
class Node:
    start: int
    shape: tuple[int, ...]
    rule: Rule
    name: str
    """The operation, such as "add", "copy" or "gemm"."""
    dtype: np.dtype[np.generic]
    site: Site | None
    step: int
    """Counts the statements that have run. Blocks that run side by side share a step."""
    launch: int
    """How many launches had ended before."""
    values: Array
    """In float64, and flat, like `marks`."""
    marks: Array
    operands: tuple[Array, ...] = ()
    """The ids that each lane was made from. Each broadcasts to `(*shape, terms)`, and is never expanded."""
    steering: tuple[Array, ...] = ()
    """More of them, which only chose an element or a side: indices and conditions that were loaded."""
    function: Callable[..., Array] | None = None
    """For float64 arrays, without rounding. None if the operation has no such form."""
    how: How | None = None
    reach: Reach | None = None
    """With `how`, for a load, a store or an atomic."""
    replaced: Array | None = None
    """For a store to memory, the ids that its lanes' elements held before."""

    @property
    def size(self) -> int:
        return self.values.size

    @property
    def is_float(self) -> bool:
        return is_float(self.dtype.name)

    @property
    def is_copy(self) -> bool:
        """Whether it only moves values, or changes their dtype."""
        return self.rule == "move" or self.function is np.positive

    @property
    def move(self) -> "Move | None":
        return Move(self, self.how, self.reach) if self.how and self.reach else None

    @property
    def ids(self) -> Array:
        return np.arange(self.start, self.start + self.size, dtype=ID).reshape(self.shape)

    def at(self, array: Array, lanes: Array, terms: bool = False) -> Array:
        """Some lanes of an array that broadcasts to this Node. An operand has an axis of `terms` too."""
        whole = np.broadcast_to(array, (*self.shape, *array.shape[-1:]) if terms else self.shape)
        return np.asarray(whole[np.unravel_index(lanes, self.shape)])


class Items(NamedTuple):
    """One item for each of some lanes of a load or a store."""

    blocks: Array
    elements: Array
    """Positions in the Place's shape, with the last axis fastest. Padding is OUTSIDE."""
    values: Array
    marks: Array
    ids: Array


@dataclass(frozen=True, eq=False)
class Move:
    """One load, store or atomic, in any memory. An assignment to a variable is a store."""

    node: Node
    how: How
    reach: Reach

    @property
    def place(self) -> Place:
        return self.reach.place

    @property
    def site(self) -> Site | None:
        return self.node.site

    @property
    def step(self) -> int:
        return self.node.step

    @property
    def lanes(self) -> Array:
        """The flat numbers of those that take part."""
        live = self.reach.live
        return np.arange(self.node.size) if live is None else np.flatnonzero(self._whole(live))

    def items(self, lanes: Array | None = None) -> Items:
        node, reach = self.node, self.reach
        lanes = self.lanes if lanes is None else lanes
        elements = reach.place.positions(node.at(reach.offsets, lanes))
        if reach.padded is not None:
            elements = np.where(node.at(reach.padded, lanes), OUTSIDE, elements)
        blocks = node.at(reach.blocks, lanes)
        return Items(blocks, elements, node.values[lanes], node.marks[lanes], node.start + lanes)

    def threads(self, lanes: Array | None = None) -> Array:
        """For each item. NO_THREAD if every thread has it, or if it is not known which has."""
        known = self.reach.threads()
        lanes = self.lanes if lanes is None else lanes
        return np.full(lanes.size, NO_THREAD) if known is None else self.node.at(known, lanes)

    def _whole(self, array: Array) -> Array:
        return np.broadcast_to(array, self.node.shape)
