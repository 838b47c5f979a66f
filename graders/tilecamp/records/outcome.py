"""What comes back from a replay, on either device."""

import numpy as np

from tilecamp.records.base import Record
from tilecamp.records.clues import Clue, Site
from tilecamp.records.dtypes import Array, is_float, is_poison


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
    threads: int = 0
    """Of one block; 0 if the kernel does not choose them itself."""


class Outcome(Record, frozen=True, kw_only=True):
    finished: bool
    """False if a Clue stopped the run, so that there are no outputs."""
    clues: tuple[Clue, ...] = ()
    launches: tuple[LaunchShape, ...] = ()
    emulated: int = 0
    """How many of the launches the PTX emulator ran in the simulator's place."""
    bytes_moved: int = 0
    """Bytes read from and written to global memory. Only the simulator counts them."""
    trips: int = 0
    """How often serial loops went round. Only the simulator counts them."""
    padded: tuple[Site, ...] = ()
    """Lines where a guarded read past an edge gave zero."""
    output_site: Site | None = None
    """The line that last wrote the first output."""
    sites: dict[int, Site | None] = {}
    """The same for each output, by its number, where the device can tell them apart."""
    unwritten: dict[int, bytes] = {}
    """For each output of integers or bools with elements that nothing wrote: `packed` of their mask."""

    def site_of(self, number: int) -> Site | None:
        return self.sites.get(number, self.output_site)

    def never_written(self, number: int, output: Array) -> Array:
        """A mask of an output. A float shows it by its bits, but an integer's poison is an ordinary value."""
        if is_float(output.dtype.name):
            return is_poison(output)
        marks = np.frombuffer(self.unwritten.get(number, b"\0"), np.uint8)
        return np.unpackbits(marks, count=output.size).view(bool).reshape(output.shape)


def packed(masks: dict[int, Array]) -> dict[int, bytes]:
    """Masks of unwritten elements, by output, as an Outcome holds them."""
    return {number: np.packbits(mask).tobytes() for number, mask in masks.items() if mask.any()}
