"""The order of statements as the cause of a wrong element: a read that comes too late, or a lost result."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tilecamp.records.clues import Clue, Site, clue, file_and_line
from tilecamp.records.dtypes import Array
from tilecamp.simulator.provenance.flow import DATA, Flow
from tilecamp.simulator.provenance.nodes import ID, Node
from tilecamp.simulator.provenance.slices import Slice, Strand
from tilecamp.simulator.provenance.what_if import Change


def earlier_reads(made: Slice) -> Iterator[tuple[Clue, Change]]:
    """For each line's reads of each buffer that another line stores to: what it held one store earlier."""
    reads: dict[tuple[Site | None, str], dict[Node, Array]] = {}
    writers: dict[tuple[Site | None, str], list[Site | None]] = {}
    # A softmax is right with any shift, so a maximum that is taken of other values hides many mistakes.
    maxima = {each.node.site for each in made.strands if each.node.rule == "fold" and _is_maximum(each.node)}
    for strand in (each for each in made.strands if each.node.site not in maxima):
        node, stored = strand.node, strand.operands[0][:, 0] if strand.operands else None
        if node.how == "load" and node.reach and stored is not None and stored.any():
            line = node.site, node.reach.place.name
            reads.setdefault(line, {})[node] = made.replaced(stored)
            writers.setdefault(line, []).extend(each.site for each in made.nodes_of(stored))
    for (site, name), earlier in reads.items():
        if site not in writers[site, name] and any(each.any() for each in earlier.values()):
            other = file_and_line(writers[site, name][-1])
            yield clue("read_too_late", site, buffer=name, other=other), partial(_reading, earlier)


def _is_maximum(node: Node) -> bool:
    return node.function in (np.maximum, np.fmax)


def _reading(earlier: dict[Node, Array], strand: Strand, values: Array) -> Array | None:
    return values[earlier[strand.node]] if strand.node in earlier else None


def unused_result(flow: Flow) -> Clue | None:
    """The last line that puts something of the inputs in a buffer or a variable that never has any effect."""
    moves = [move for node in flow.nodes if (move := node.move)]
    stores = [move for move in moves if move.how != "load"]
    effects = [move.node.start + move.lanes for move in stores if move.place.scope == "global"]
    ends = np.concatenate([np.zeros(0, ID), *effects, *map(np.ravel, flow.steered)])
    needed = Slice(flow, ends, keeps=False).wanted
    useful = {move.place.name for move in moves if needed[move.node.ids].any()}
    for move in reversed(stores):
        if move.place.name not in useful and move.node.is_float and (move.node.marks & DATA).any():
            return clue("result_unused", move.site, buffer=move.place.name)
    return None
