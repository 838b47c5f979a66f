"""Works out a Slice again in float64, to learn what its last value would be if one thing were different.

Indices, conditions and all other integers keep the values that they had in the run.
"""

from collections.abc import Callable, Collection

import numpy as np

from tilecamp.records.dtypes import Array, is_float
from tilecamp.simulator.provenance.nodes import NOTHING, Node
from tilecamp.simulator.provenance.slices import Slice, Strand

IDENTITIES = {np.add: 0.0, np.fmax: -np.inf, np.maximum: -np.inf, np.fmin: np.inf, np.minimum: np.inf}

Change = Callable[[Strand, list[Array]], Array | None]
"""Gets a Strand and its operands' values, which it may alter. It may also give the Strand's values itself."""


def worked_out(made: Slice, rounding: Collection[Node] = (), change: Change | None = None) -> float | None:
    """Only the Nodes in `rounding` round to their dtype. None if an operation has no form in float64."""
    values = made.flow.values[: made.flow.count].copy()
    with np.errstate(all="ignore"):
        for part in made.parts:
            node = part.node
            if node.rule == "given" or not is_float(node.dtype.name):
                continue
            operands = [values[ids] for ids in part.operands]
            result = change(part, operands) if change else None
            result = _computed(part, operands) if result is None else result
            if result is None:
                return None
            values[part.ids] = result.astype(node.dtype) if node in rounding else result
    return float(values[made.parts[-1].ids[0]]) if made.parts else None


def _computed(part: Strand, operands: list[Array]) -> Array | None:
    node, present = part.node, part.operands[0] != NOTHING
    if node.rule == "move":
        return np.where(present[:, 0], operands[0][:, 0], node.values[part.lanes])
    if node.rule == "product":
        return np.asarray((operands[0] * operands[1]).sum(axis=1) + operands[2][:, 0])
    if node.rule == "fold" and isinstance(node.function, np.ufunc) and node.function in IDENTITIES:
        terms = np.where(present, operands[0], IDENTITIES[node.function])
        return np.asarray(node.function.reduce(terms, axis=1))
    if node.rule == "map" and node.function:
        return np.asarray(node.function(*(each[:, 0] for each in operands)), np.float64)
    return None
