"""Rounding and overflow as the cause of a wrong element."""

from functools import partial

import numpy as np

from tilecamp.records.chain import OVERFLOW
from tilecamp.records.clues import Clue, Site, clue
from tilecamp.records.dtypes import Array
from tilecamp.simulator.provenance.slices import Slice, Strand
from tilecamp.simulator.provenance.what_if import Rework, computed

MOST_LINES = 12
WIDE = ("float32", "float64")


def worst_rounding(rework: Rework, unrounded: Array, most: int) -> Clue | None:
    """Puts back the errors that each line made in the run, for `most` lines, and sees which matter most."""
    flow, errors = rework.made.flow, dict[tuple[Site | None, str], dict[int, Array]]()
    last = _last_rounding(rework.made)
    with np.errstate(all="ignore"):
        for strand in rework.strands:
            node, kept = strand.node, strand.node.values[strand.lanes]
            exact = computed(strand, [flow.values[ids] for ids in strand.operands])
            error = np.where((kept == exact) | ~np.isfinite(exact), 0, kept - exact)
            error[np.isin(strand.ids, last)] = 0
            if error.any():
                errors.setdefault((node.site, node.dtype.name), {})[node.start] = error
    coarse = sorted(errors, key=lambda each: each[1] in WIDE)[: min(most, MOST_LINES)]

    def effect(line: tuple[Site | None, str]) -> float:
        moved = np.abs(rework.result(partial(_with_errors, errors[line])) - unrounded)
        return float(np.nan_to_num(moved, nan=np.inf, posinf=np.inf).sum())

    if not coarse:
        return None
    site, dtype = max(coarse, key=effect)
    return (
        clue("cause_cancellation", site, dtype=dtype)
        if dtype in WIDE
        else clue("cause_rounding", site, dtype=dtype)
    )


def _with_errors(errors: dict[int, Array], strand: Strand, values: Array) -> Array | None:
    if strand.node.start not in errors:
        return None
    return np.asarray(computed(strand, [values[ids] for ids in strand.operands]) + errors[strand.node.start])


def _last_rounding(made: Slice) -> Array:
    """The ends, and what they are mere copies or casts of. Every answer must round its result once."""
    found, sources = made.ends, made.ends
    for strand in reversed(made.strands):
        if strand.node.is_copy and strand.node.dtype == made.strands[-1].node.dtype:
            lanes = np.isin(strand.ids, sources)
            found, sources = (
                np.append(found, strand.ids[lanes]),
                np.append(sources, strand.operands[0][lanes]),
            )
    return found


def first_overflow(made: Slice) -> Clue | None:
    """Where arithmetic on finite numbers, or on infinities, first left the numbers."""
    for strand in made.strands:
        node = strand.node
        if (lanes := strand.lanes[node.marks[strand.lanes] & OVERFLOW != 0]).size:
            if np.isnan(value := node.values[lanes[0]]):
                return clue("cause_nan", node.site)
            return clue("cause_overflow", node.site, value=value, dtype=node.dtype.name)
    return None
