"""What comes back from a replay, on either device."""

from tilecamp.clues import Clue, Site
from tilecamp.records import Record


class Padding(Record, frozen=True):
    """A what-if for the simulator: at these lines, reads past an edge give `value` in place of zero."""

    sites: tuple[Site, ...]
    value: str


class LaunchShape(Record, frozen=True):
    grid: tuple[int, ...]
    site: Site | None = None
    """Where the grid is chosen."""
    tile: int = 0
    """The most elements of one tensor that a block wrote; 0 if that is not known."""


class Outcome(Record, frozen=True, kw_only=True):
    finished: bool
    """False if a Clue stopped the run, so that there are no outputs."""
    clues: tuple[Clue, ...] = ()
    launches: tuple[LaunchShape, ...] = ()
    bytes_moved: int = 0
    """Bytes read from and written to global memory. Only the simulator counts them."""
    padded: tuple[Site, ...] = ()
    """Lines where a guarded read past an edge gave zero."""
    output_site: Site | None = None
    """The line that last wrote the first output."""
