"""Where one element came from: the statements that made it, back to the inputs."""

from typing import Literal

from tilecamp.records.base import Record
from tilecamp.records.clues import Site, Text

PADDING, OVERFLOW, UNWRITTEN = 1, 2, 4
"""The bits of a value's marks.

PADDING is carried through arithmetic until a sum or a maximum joins the value to others that lack it.
OVERFLOW is on an infinity or a NaN that arithmetic made, for as long as the value is not finite.
UNWRITTEN is on all that was made from memory that nothing had written.
"""

How = Literal["load", "store", "atomic"]
PlaceScope = Literal["global", "shared", "fragment", "local", "var", "reducer", "value"]


class Link(Record, frozen=True, kw_only=True):
    """One run of a statement that stores, or a read of an input, of padding or of unwritten memory."""

    step: int
    site: Site | None
    how: How
    name: Text
    scope: PlaceScope
    shape: tuple[int, ...]
    where: Text
    """The elements that are in the chain, as in `A[0, 1:33]`."""
    count: int
    marks: int
    """Those of all these elements together."""
    elements: tuple[int, ...]
    """The first few, as positions in `shape`; -1 for padding. The next four fields go with it."""
    values: tuple[float, ...]
    element_marks: tuple[int, ...]
    blocks: tuple[int, ...]
    threads: tuple[int, ...]
    """-1 if every thread has the element, or if it is not known which has."""
    sources: tuple[int, ...]
    """The Links that it was made from, by their positions in the Chain."""


class Used(Record, frozen=True):
    """The elements of one input that are in a chain."""

    name: Text
    where: Text
    count: int


class Chain(Record, frozen=True):
    element: Text
    """As the last store names it."""
    links: tuple[Link, ...]
    """The last store first. There are none if nothing wrote the element."""
    inputs: tuple[Used, ...]
    is_whole: bool
    """False if a part is missing: it ran in a block or a launch that was not followed, or past the limit."""
