"""Works out a Slice again in float64, to learn what its ends would be if one thing were different.

Indices, conditions and all other integers keep the values that they had in the run.
"""

from collections.abc import Callable

import numpy as np

from tilecamp.records.dtypes import Array
from tilecamp.simulator.provenance.nodes import NOTHING
from tilecamp.simulator.provenance.slices import Slice, Strand

IDENTITIES = {np.add: 0.0, np.fmax: -np.inf, np.maximum: -np.inf, np.fmin: np.inf, np.minimum: np.inf}
STRAND_WORK = 3000
"""What a Strand costs whatever its size, where a unit is one operand of one lane."""

Change = Callable[[Strand, Array], Array | None]
"""Gets a Strand and the values so far, by id. It gives the Strand's values, or None to leave it alone."""


class Rework:
    def __init__(self, made: Slice) -> None:
        self.made = made
        self.strands = [each for each in made.strands if each.operands and each.node.is_float]
        self.work = sum(STRAND_WORK + sum(ids.size for ids in each.operands) for each in self.strands)
        """What each result costs."""
        self._values = made.flow.values[: made.flow.count].copy()

    def result(self, change: Change = lambda strand, values: None) -> Array:
        """NaN wherever an operation has no form in float64."""
        values = self._values
        with np.errstate(all="ignore"):
            for strand in self.strands:
                changed = change(strand, values)
                values[strand.ids] = (
                    computed(strand, [values[ids] for ids in strand.operands]) if changed is None else changed
                )
        return values[self.made.ends]


def computed(strand: Strand, operands: list[Array]) -> Array:
    """A Strand's values without rounding, given those of its operands."""
    node, ids = strand.node, strand.operands[0]
    if node.rule == "move":
        return np.where(ids[:, 0] == NOTHING, node.values[strand.lanes], operands[0][:, 0])
    if node.rule == "product":
        return np.asarray((operands[0] * operands[1]).sum(axis=1) + operands[2][:, 0])
    if node.rule == "fold" and isinstance(node.function, np.ufunc) and node.function in IDENTITIES:
        terms = np.where(ids == NOTHING, IDENTITIES[node.function], operands[0])
        return np.asarray(node.function.reduce(terms, axis=1))
    if node.rule == "map" and node.function:
        return np.asarray(node.function(*(each[:, 0] for each in operands)), np.float64)
    return np.full(strand.lanes.size, np.nan)
