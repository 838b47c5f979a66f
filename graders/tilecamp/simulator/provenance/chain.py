"""The Chain of one element, from a run that a Flow has followed."""

import numpy as np

from tilecamp.records.chain import OVERFLOW, PADDING, UNWRITTEN, Chain, Link, Used
from tilecamp.records.clues import TEXT_CHARACTERS, printable
from tilecamp.records.dtypes import Array
from tilecamp.records.program import View
from tilecamp.records.regions import spelled
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.provenance.nodes import OUTSIDE, Move, Node, Place
from tilecamp.simulator.provenance.slices import Slice, Strand, id_at

SHOWN = PADDING | OVERFLOW | UNWRITTEN


def chain_of(machine: Machine, view: View, index: tuple[int, ...], most_elements: int = 64) -> Chain:
    """For an element of a tensor, as the run has left it. Finding the threads may run the compiler."""
    assert machine.flow
    made = Slice(machine.flow, np.array([id_at(machine, view, index)]))
    shown: list[tuple[Move, Array, set[int]]] = []
    nearest: dict[Node, set[int]] = {}
    for strand in made.strands:
        before = (node for ids in (*strand.operands, *strand.steering) for node in made.nodes_of(ids))
        sources = nearest[strand.node] = set[int]().union(*(nearest[node] for node in before))
        if (move := strand.move) and (lanes := _shown_lanes(strand)).size:
            nearest[strand.node] = {len(shown)} | (sources if lanes.size < strand.lanes.size else set())
            shown.append((move, lanes, set() if move.how == "load" else sources))
    links = tuple(
        _link(move, lanes, sorted(len(shown) - 1 - at for at in sources), most_elements)
        for move, lanes, sources in reversed(shown)
    )
    return Chain(links[0].where if links else str(list(index)), links, _inputs(made), made.is_whole)


def _shown_lanes(strand: Strand) -> Array:
    """A load of what a statement stored says nothing new."""
    if strand.node.how != "load":
        return strand.lanes
    return np.sort(np.concatenate([strand.input_reads, strand.padded_reads, strand.unwritten_reads]))


def _text(words: str) -> str:
    return printable(words, TEXT_CHARACTERS)


def _where(place: Place, elements: Array) -> str:
    return _text(spelled(place.name, place.shape, elements[elements != OUTSIDE]))


def _link(move: Move, lanes: Array, sources: list[int], most: int) -> Link:
    items, place = move.items(lanes), move.place
    marks = items.marks & SHOWN
    return Link(
        step=move.step,
        site=move.site,
        how=move.how,
        name=_text(place.name),
        scope=place.scope,
        shape=place.shape,
        where=_where(place, items.elements),
        count=lanes.size,
        marks=int(np.bitwise_or.reduce(marks)),
        elements=tuple(items.elements[:most].tolist()),
        values=tuple(items.values[:most].tolist()),
        element_marks=tuple(marks[:most].tolist()),
        blocks=tuple(items.blocks[:most].tolist()),
        threads=tuple(move.threads(lanes[:most]).tolist()),
        sources=tuple(sources),
    )


def _inputs(made: Slice) -> tuple[Used, ...]:
    found: dict[tuple[str, View | None], tuple[Place, list[Array]]] = {}
    for move, lanes in made.input_reads():
        place = move.place
        found.setdefault((place.name, place.view), (place, []))[1].append(move.items(lanes).elements)
    used = ((place, np.unique(np.concatenate(parts))) for place, parts in found.values())
    return tuple(Used(_text(place.name), _where(place, elements), elements.size) for place, elements in used)
