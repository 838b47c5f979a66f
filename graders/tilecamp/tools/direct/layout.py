"""Lays a tensor of one to four axes flat, with room for the padding past its edges."""

import math
from collections.abc import Iterator

import numpy as np

from tilecamp.dtypes import Array

NOTHING = -1
LONGEST_OVERHANG = {1: 4096, 2: 256}
"""Padding is drawn so far past the edge of a vector, and of a matrix, or as far again as the axis."""
LONGEST_ROW = 48
SLABS_IN_A_ROW = 4


class Layout:
    """A vector wraps like text. Of more axes, the last two make a slab, and the others count slabs."""

    def __init__(self, shape: tuple[int, ...], padding: Array) -> None:
        self.shape = shape
        rank = min(len(shape), 2)
        reach = np.array([0] * (len(shape) - rank) + [max(LONGEST_OVERHANG[rank], n) for n in shape[-rank:]])
        self.padding = padding[((padding >= -reach) & (padding < reach + shape)).all(axis=1)]
        self.low = self.padding.min(axis=0, initial=0)
        spans = (np.maximum(self.padding.max(axis=0, initial=0) + 1, shape) - self.low).tolist()
        if len(shape) == 1:
            width, end = spans[0], spans[0] + int(self.low[0])
            if width > LONGEST_ROW:
                width = max(32, 1 << math.ceil(math.log2(width * 4) / 2))
                self.low = self.low // width * width
            self.slab = (math.ceil((end - self.low[0]) / width), width)
        else:
            self.slab = (spans[-2], spans[-1])
        self.slabs = math.prod(shape[:-2])
        self.across = shape[1] if len(shape) == 4 else min(self.slabs, SLABS_IN_A_ROW)
        self.gap = math.ceil(max(self.slab) / 4) if self.slabs > 1 else 0
        self.rows = math.ceil(self.slabs / self.across) * (self.slab[0] + self.gap) - self.gap
        self.columns = self.across * (self.slab[1] + self.gap) - self.gap

    def corner(self, slab: Array | int) -> tuple[Array, Array]:
        down, along = np.divmod(slab, self.across)
        return down * (self.slab[0] + self.gap), along * (self.slab[1] + self.gap)

    def place(self, index: Array) -> tuple[Array, Array]:
        """The row and the column of each row of indices."""
        index = index - self.low
        if len(self.shape) == 1:
            return np.divmod(index[:, 0], self.slab[1])
        leading = tuple(index[:, :-2].T)
        top, left = self.corner(np.ravel_multi_index(leading, self.shape[:-2]) if leading else 0)
        return top + index[:, -2], left + index[:, -1]

    def flat(self, values: Array, padding_value: int) -> Array:
        """A value for each element, as a grid of cells. Cells that stand for no index hold NOTHING."""
        cells = np.full((self.rows, self.columns), NOTHING)
        cells[self.place(self.padding)] = padding_value
        cells[self.place(np.indices(self.shape).reshape(len(self.shape), -1).T)] = values
        return cells


def rectangles(cells: Array) -> Iterator[tuple[int, int, int, int, int]]:
    """Cover the cells with (value, row, column, rows, columns), joining equal runs of successive rows."""
    growing: dict[tuple[int, int, int], int] = {}
    changed = np.flatnonzero(np.append(True, (cells[1:] != cells[:-1]).any(axis=1))).tolist()
    for row, line in (*((row, cells[row]) for row in changed), (len(cells), np.full(1, NOTHING))):
        starts = np.flatnonzero(np.diff(line, prepend=NOTHING - 1)).tolist()
        runs = zip(line[starts].tolist(), starts, [*starts[1:], len(line)], strict=True)
        current = {run: growing.pop(run, row) for run in runs if run[0] != NOTHING}
        for (value, start, stop), top in growing.items():
            yield value, top, start, row - top, stop - start
        growing = current
