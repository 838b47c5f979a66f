"""Whether two runs gave the same bits, and which line let the order of blocks into the result."""

import numpy as np

from tilecamp.clues import Clue, clue
from tilecamp.devices.outcome import Outcome
from tilecamp.dtypes import Array, bits

CAUSES = {"order_of_sum": "bits_differ_sum", "order_of_arrival": "bits_differ_arrival"}
"""What a shuffled replay notes about an atomic, and the finding if the bits then differ."""


def order_clue(outcome: Outcome) -> Clue | None:
    """The first atomic through which a shuffled order could have reached the result."""
    return next((seen for seen in outcome.clues if seen.key in CAUSES), None)


def bits_differ(name: str, first: Array, second: Array, outcome: Outcome) -> Clue | None:
    """`outcome` is that of the second run."""
    changed = bits(first) != bits(second)
    if not changed.any():
        return None
    at = np.unravel_index(int(changed.argmax()), changed.shape)
    cause = order_clue(outcome)
    return clue(
        CAUSES[cause.key] if cause else "bits_differ",
        cause.site if cause else outcome.output_site,
        count=int(changed.sum()),
        total=changed.size,
        element=f"{name}[{', '.join(map(str, at))}]",
        first=f"{float(first[at]):.9g}",
        second=f"{float(second[at]):.9g}",
    )
