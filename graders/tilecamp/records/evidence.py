"""What the simulator can say of a few wrong elements without knowing the right values.

The judge holds it against the reference. Arrays travel as bytes, since JSON has no NaN.
"""

from typing import NewType

import numpy as np

from tilecamp.records.base import Record
from tilecamp.records.clues import Clue, Site
from tilecamp.records.dtypes import Array

Numbers = NewType("Numbers", bytes)
"""A float64 for each of the Evidence's elements."""
Positions = NewType("Positions", bytes)
"""A bit for each element of an input, with the last axis fastest."""


def as_numbers(values: Array) -> Numbers:
    return Numbers(values.astype(np.float64).tobytes())


def numbers_in(numbers: Numbers, count: int) -> Array:
    """NaN for any that are missing."""
    return np.frombuffer(numbers, np.float64) if len(numbers) == 8 * count else np.full(count, np.nan)


def as_positions(mask: Array) -> Positions:
    return Positions(np.packbits(mask).tobytes() if mask.any() else b"")


def mask_of(positions: Positions, shape: tuple[int, ...]) -> Array:
    bits = np.frombuffer(positions or b"\0", np.uint8)
    return np.unpackbits(bits, count=int(np.prod(shape))).view(bool).reshape(shape)


class Repair(Record, frozen=True):
    """A possible cause, and what the elements would be without it."""

    cause: Clue
    values: Numbers


class InputRead(Record, frozen=True, kw_only=True):
    """What one line reads of one input."""

    input: int
    site: Site | None
    read: Positions
    """All that it reads in the blocks that were followed."""
    used: Positions
    """What the first element was made from."""
    felt: Positions
    """The same, less what is multiplied by zero."""
    padded: int = 0
    """How many of its reads for the first element lie past the edge."""
    taken_at: Site | None = None
    """If it only copies a tile as it lies, the next line that takes something from that tile."""


class Overwritten(Record, frozen=True):
    """A store on the way to the first element replaces a value that was made from these."""

    input: int
    site: Site | None
    name: str
    held: Positions


class Evidence(Record, frozen=True, kw_only=True):
    elements: tuple[int, ...] = ()
    """Those that it is about, by their places among the ones asked for. None unless the first is."""
    is_whole: bool = False
    """Whether all that went into the first element is known."""
    values: Numbers = Numbers(b"")
    unrounded: Numbers = Numbers(b"")
    """What the same statements give in float64."""
    rounding: Clue | None = None
    """The line whose rounding moves them most."""
    overflow: Clue | None = None
    without_padding: tuple[Repair, ...] = ()
    other_fills: tuple[Repair, ...] = ()
    """For the zeros that are read past an edge."""
    earlier_reads: tuple[Repair, ...] = ()
    reads: tuple[InputRead, ...] = ()
    steering: dict[int, Positions] = {}
    """For each input, the elements that decided a branch or a loop's length."""
    overwritten: tuple[Overwritten, ...] = ()
    """The latest first."""
    maker: Site | None = None
    """The last statement on the way that does more than copy."""
    unused: Clue | None = None
    """A statement whose results lead to no store in global memory."""
