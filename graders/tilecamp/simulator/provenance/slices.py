"""The part of a Flow that some values were made from."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecamp.records.chain import PADDING, UNWRITTEN
from tilecamp.records.dtypes import Array
from tilecamp.records.program import View
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.provenance.flow import DATA, UNFOLLOWED, Flow
from tilecamp.simulator.provenance.nodes import NOTHING, Move, Node


class Strand(NamedTuple):
    """Some lanes of a Node, by their flat numbers."""

    node: Node
    lanes: Array
    operands: list[Array]
    """Their ids, each by (lane, term)."""
    steering: list[Array]

    @property
    def ids(self) -> Array:
        return self.node.start + self.lanes

    @property
    def move(self) -> Move | None:
        return self.node.move

    def first_reads(self, mark: int) -> Array:
        """The lanes of a load that have exactly these marks, and that no followed statement stored."""
        if self.node.how != "load":
            return self.lanes[:0]
        return np.asarray(
            self.lanes[(self.operands[0][:, 0] == NOTHING) & (self.node.marks[self.lanes] == mark)]
        )

    @property
    def input_reads(self) -> Array:
        return self.first_reads(DATA)

    @property
    def padded_reads(self) -> Array:
        return self.first_reads(PADDING)

    @property
    def unwritten_reads(self) -> Array:
        return self.first_reads(DATA | UNWRITTEN)


def id_at(machine: Machine, view: View, index: tuple[int, ...]) -> int:
    """The value that an element of a tensor holds now, or NOTHING if no followed statement put it there."""
    assert machine.flow
    storage, flow = machine.storages[view.storage], machine.flow
    offset = view.offset + sum(at * step for at, step in zip(index, view.strides, strict=True))
    table, place = flow.origins_in(storage, view.dtype, np.asarray(offset))
    found, held = int(table[place]), float(storage.elements(view.dtype)[offset])
    return found if np.array_equal(flow.values[found], held, equal_nan=True) else NOTHING


class Slice:
    """`strands` is in the order of the run.

    With `felt`, a factor that is multiplied by zero is left out. With `through`, so is any value that lacks
    that mark. Without `keeps`, only `wanted` is worked out, which suits a Slice of very many values.
    """

    def __init__(
        self, flow: Flow, ends: Array, felt: bool = False, through: int = 0, keeps: bool = True
    ) -> None:
        self.flow, self.ends = flow, ends
        self.strands: list[Strand] = []
        self._starts = [node.start for node in flow.nodes]
        self.wanted = np.zeros(flow.count, bool)
        """For each id of the Flow, whether it is in the Slice."""
        self.wanted[ends] = True
        for node in reversed(flow.nodes[: bisect_right(self._starts, int(ends.max(initial=0)))]):
            chosen = self.wanted[node.start : node.start + node.size]
            if not keeps:
                self._spread(node, chosen.reshape(node.shape))
            elif (lanes := np.flatnonzero(chosen & (node.marks & through != 0) if through else chosen)).size:
                operands, steering = (
                    [node.at(each, lanes, terms=True) for each in arrays]
                    for arrays in (node.operands, node.steering)
                )
                self.strands.append(Strand(node, lanes, operands, steering))
                for ids in (*(self._felt(node, operands) if felt else operands), *steering):
                    self.wanted[ids] = True
        self.wanted[NOTHING] = False
        self.strands.reverse()

    def _spread(self, node: Node, chosen: Array) -> None:
        for ids in (*node.operands, *node.steering) if chosen.any() else ():
            alike = tuple(axis for axis, size in enumerate(ids.shape[:-1]) if size == 1)
            self.wanted[ids[chosen.any(alike, keepdims=True)]] = True

    def _felt(self, node: Node, operands: list[Array]) -> list[Array]:
        if node.rule != "product" and node.function is not np.multiply:
            return operands
        left, right, *rest = operands
        zero_left, zero_right = (self.flow.values[each] == 0 for each in (left, right))
        return [left[~zero_right], right[~zero_left], *rest]

    @property
    def is_whole(self) -> bool:
        gaps = any((strand.node.marks[strand.lanes] & UNFOLLOWED).any() for strand in self.strands)
        return bool(self.strands) and not gaps and self.flow.is_exact and not self.flow.is_full

    def nodes_of(self, ids: Array) -> list[Node]:
        numbers = np.unique(np.searchsorted(self._starts, ids[ids != NOTHING], "right")) - 1
        return [self.flow.nodes[number] for number in numbers]

    def replaced(self, ids: Array) -> Array:
        """For values that were stored to memory, the ids that their elements held before."""
        found = np.zeros_like(ids)
        for node in self.nodes_of(ids):
            if node.replaced is not None:
                own = (ids >= node.start) & (ids < node.start + node.size)
                found[own] = node.at(node.replaced, ids[own] - node.start)
        return found

    def input_reads(self) -> Iterator[tuple[Move, Array]]:
        """Each load from an input, with its lanes that are in the Slice."""
        for strand in self.strands:
            if (move := strand.move) and (lanes := strand.input_reads).size:
                yield move, lanes
