"""Padding as the cause of a wrong element: the terms that it adds to sums, and other values for it."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from tilecamp.records.chain import PADDING
from tilecamp.records.clues import Clue, Site, clue, file_and_line
from tilecamp.records.dtypes import Array
from tilecamp.simulator.provenance.flow import JOINING
from tilecamp.simulator.provenance.slices import Slice, Strand
from tilecamp.simulator.provenance.what_if import IDENTITIES, Change, computed

MOST_LINES = 3
FILLS = (-np.inf, np.inf, 1.0)


def _padded_terms(marks: Array, strand: Strand) -> Array | None:
    """By (lane, term): the padding that a sum or an extreme joins to real values. None if there is none."""
    node = strand.node
    if node.rule == "product":
        terms = marks[strand.operands[0]] | marks[strand.operands[1]]
    elif node.function in JOINING:
        terms = marks[np.concatenate(strand.operands, axis=1)]
    else:
        return None
    joined = (terms & PADDING != 0) & (node.marks[strand.lanes] & PADDING == 0)[:, None]
    return joined if joined.any() else None


def without_padding(made: Slice) -> Change:
    """Leaves out each term that was made from padding."""

    def change(strand: Strand, values: Array) -> Array | None:
        if (padded := _padded_terms(made.flow.marks, strand)) is None:
            return None
        operands = [values[ids] for ids in strand.operands]
        if strand.node.rule == "product":
            return computed(strand, [*(np.where(padded, 0, each) for each in operands[:2]), operands[2]])
        terms = np.where(padded, IDENTITIES[strand.node.function], np.concatenate(operands, axis=1))  # type: ignore[index]
        return computed(strand, np.split(terms, len(operands), axis=1))

    return change


def entering(made: Slice) -> Clue | None:
    """The sum that padding changes most often, or else the extreme, at the line that read that padding."""
    flow, counts = made.flow, Counter[tuple[bool, Site | None]]()
    sources: dict[tuple[bool, Site | None], list[Array]] = {}
    weights = np.ones(flow.count, np.int32)
    for strand in made.strands:
        node, ids = strand.node, np.concatenate([np.zeros((len(strand.lanes), 0), int), *strand.operands], 1)
        is_sum = node.rule == "product" or node.function is np.add
        if node.rule == "move":
            weights[strand.ids] = weights[ids[:, 0]]
        elif node.rule == "map" and node.function in JOINING:
            # A tree of additions may first gather the padding into one term.
            weights[strand.ids] = np.maximum((weights[ids] * (flow.marks[ids] & PADDING)).sum(axis=1), 1)
        if (padded := _padded_terms(flow.marks, strand)) is None:
            continue
        if node.rule == "product":
            left, right = strand.operands[:2]
            ids = np.where(flow.marks[left] & PADDING, left, right)
            felt = flow.values[left] * flow.values[right] != 0
        else:
            felt = flow.values[ids] != 0 if is_sum else flow.values[ids] == node.values[strand.lanes, None]
        if (felt := felt & padded).any():
            counts[is_sum, node.site] += int((weights[ids] * felt).sum(axis=1).max())
            sources.setdefault((is_sum, node.site), []).append(ids[felt])
    if not counts:
        return None
    is_sum, site = chosen = max(counts, key=lambda each: (each[0], counts[each]))
    terms = Slice(flow, np.concatenate(sources[chosen]), through=PADDING)
    read = next((each.node for each in terms.strands if each.padded_reads.size), None)
    if read is None or read.reach is None:
        return None
    told: dict[str, Any] = {
        "padded": counts[chosen],
        "tensor": read.reach.place.name,
        "other": file_and_line(site),
    }
    return clue("padding_in_sum", read.site, **told) if is_sum else clue("padding_won", read.site, **told)


def other_fills(made: Slice) -> Iterator[tuple[Site, Change]]:
    """Another value in place of the zeros: at each line that reads some, and at all of them."""
    zeros = (each for each in made.strands if (each.node.values[each.padded_reads] == 0).any())
    lines = tuple(dict.fromkeys(each.node.site for each in zeros if each.node.site))
    for fill in FILLS:
        for sites in dict.fromkeys([*((line,) for line in lines[:MOST_LINES]), lines] if lines else []):
            yield sites[0], partial(_filled, sites, fill)


def _filled(sites: Collection[Site], fill: float, strand: Strand, values: Array) -> Array | None:
    if strand.node.site not in sites or not strand.padded_reads.size:
        return None
    kept = computed(strand, [values[strand.operands[0]]])
    return np.where(np.isin(strand.lanes, strand.padded_reads) & (kept == 0), fill, kept)
