"""Which elements of the inputs a followed run read, and which of them one value was made from."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tilecamp.records.clues import Site
from tilecamp.records.dtypes import Array
from tilecamp.records.evidence import InputRead, Overwritten, as_positions
from tilecamp.records.program import Input
from tilecamp.simulator.provenance.flow import DATA, Flow
from tilecamp.simulator.provenance.nodes import NOTHING, OUTSIDE, Move, Node, Place
from tilecamp.simulator.provenance.slices import Slice
from tilecamp.simulator.provenance.torch_steps import NO_BLOCK

MOST_OVERWRITING_LINES = 6

Masks = dict[tuple[int, Site | None], Array]
"""For an input's number and a line that reads it: a flat mask of the input."""


class InputReads:
    def __init__(self, flow: Flow, inputs: Sequence[Input]) -> None:
        self._flow = flow
        self._places = [
            Place(each.name, "global", each.view.shape, each.view.dtype, each.view) for each in inputs
        ]
        moves = (move for node in flow.nodes if node.how == "load" and (move := node.move))
        self._loads = [move for move in moves if self._number(move) is not None]

    @property
    def are_plain(self) -> bool:
        """Whether every input is read in its own dtype."""
        return all(move.place.dtype == self._places[self._number(move) or 0].dtype for move in self._loads)

    def by_line(self, used: Slice) -> Iterator[InputRead]:
        """`used` is the Slice of one value."""
        lines = _kernel_lines(used)
        read = self._masks(((move, move.lanes) for move in self._loads), lines)
        made_from = self._masks(used.input_reads(), lines)
        felt = self._masks(Slice(self._flow, used.ends, felt=True).input_reads(), lines)
        padded = [(each.move, each.padded_reads.size) for each in used.strands if each.padded_reads.size]
        for (number, site), mask in read.items():
            yield InputRead(
                input=number,
                site=site,
                taken_at=_taken_at(used, site),
                read=as_positions(mask),
                used=as_positions(made_from.get((number, site), mask[:0])),
                felt=as_positions(felt.get((number, site), mask[:0])),
                padded=sum(
                    n for move, n in padded if move and (self._number(move), move.site) == (number, site)
                ),
            )

    def behind(self, ids: Sequence[Array]) -> dict[int, Array]:
        """For each input, a flat mask of what any of these values were made from."""
        found: dict[int, Array] = {}
        if ids:
            made = Slice(self._flow, np.concatenate([each.ravel() for each in ids]), keeps=False)
            reads = ((move, np.flatnonzero(made.wanted[move.node.ids])) for move in self._loads)
            for (number, _), mask in self._masks(reads, {}).items():
                found[number] = found.get(number, False) | mask
        return found

    def overwritten(self, used: Slice) -> Iterator[Overwritten]:
        lost: dict[tuple[Site | None, str], list[Array]] = {}
        for strand in reversed(used.strands):
            node = strand.node
            if node.replaced is not None and node.reach:
                old = used.replaced(strand.ids)
                while (old := old[~used.wanted[old] & (self._flow.marks[old] & DATA != 0)]).size:
                    lost.setdefault((node.site, node.reach.place.name), []).append(old)
                    # In a loop, the same line has overwritten the earlier trips' values too.
                    is_own = all(each.site == node.site for each in used.nodes_of(old))
                    old = used.replaced(old) if is_own else old[:0]
        for (site, name), ids in list(lost.items())[:MOST_OVERWRITING_LINES]:
            for number, mask in self.behind(ids).items():
                yield Overwritten(number, site, name, as_positions(mask))

    def _number(self, move: Move) -> int | None:
        view = move.place.view
        is_input = move.place.scope == "global" and view and view.storage < len(self._places)
        return view.storage if view and is_input else None

    def _masks(self, reads: Iterable[tuple[Move, Array]], lines: dict[Node, Site | None]) -> Masks:
        found: Masks = {}
        for move, lanes in reads:
            node, number = move.node, self._number(move)
            if number is None:
                continue
            place, line = self._places[number], lines.get(node, node.site)
            if (number, line) not in found:
                found[number, line] = np.zeros(np.prod(place.shape, dtype=int), bool)
            positions = place.positions(node.at(move.reach.offsets, lanes[node.marks[lanes] == DATA]))
            found[number, line][positions[positions != OUTSIDE]] = True
        return found


def _taken_at(used: Slice, site: Site | None) -> Site | None:
    tile = None
    for move in (each.move for each in used.strands if each.move):
        place = move.place
        if move.site == site and move.how == "load" and place.scope == "global":
            offsets = move.reach.offsets[0].ravel()
            if (offsets.max() > offsets[-1]) or (offsets.size > 1 and offsets[1] - offsets[0] != 1):
                return None
        elif move.site == site and move.how == "store" and place.scope in ("shared", "fragment"):
            tile = place
        elif place is tile and move.how == "load":
            return move.site
    return None


def _kernel_lines(used: Slice) -> dict[Node, Site | None]:
    """For each read that PyTorch makes to copy a tensor, the line of the kernel that reads the copy."""
    lines: dict[Node, Site | None] = {}
    for strand in reversed(used.strands):
        node = strand.node
        if node.reach and node.reach.place.scope == "global" and strand.operands[0].max() != NOTHING:
            for source in used.nodes_of(strand.operands[0]):
                if source.reach and (source.reach.blocks == NO_BLOCK).all():
                    lines[source] = lines.get(node, node.site)
    return lines
