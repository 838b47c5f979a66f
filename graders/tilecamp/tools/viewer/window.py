"""The part of a tensor that a view has room for, as a grid of cells."""

import math
from dataclasses import dataclass

import numpy as np

from tilecamp.dtypes import Array

MOST_OF_A_VECTOR = 4096
MOST_ROWS, MOST_COLUMNS = 256, 256
WHOLE_VECTOR, WHOLE_SIDE = 512, 128
"""A tensor that is no larger is shown whole, whatever the block touches. So is a vector of a few tiles."""
NARROW, WIDE = 32, 64
"""A vector wraps like text, at one of these widths."""


@dataclass(frozen=True)
class Window:
    """A range of each axis. At most two are longer than 1, and they may reach past the tensor's edges."""

    shape: tuple[int, ...]
    starts: tuple[int, ...]
    stops: tuple[int, ...]
    axes: tuple[int, ...]
    """Those that run down and across. A vector has only one."""
    rows: int
    columns: int

    @property
    def is_whole(self) -> bool:
        return all(start <= 0 for start in self.starts) and all(map(int.__ge__, self.stops, self.shape))

    def spelled(self) -> str:
        ranges = zip(self.starts, self.stops, self.shape, strict=True)
        return spelled([(max(start, 0), min(stop, size)) for start, stop, size in ranges])

    def cells(self, index: Array) -> Array:
        """Which cells these rows of indices fall on."""
        index = index[((index >= self.starts) & (index < self.stops)).all(axis=1)] - self.starts
        found = np.zeros((self.rows, self.columns), bool)
        down = index[:, self.axes[0]] * (self.columns if len(self.axes) > 1 else 0)
        found.put((down + index[:, self.axes[-1]]).astype(np.intp), True)
        return found

    def crop(self, values: Array, outside: int) -> Array:
        """From a value for each element of the flattened tensor to one for each cell."""
        spans = [stop - start for start, stop in zip(self.starts, self.stops, strict=True)]
        part = values.reshape(self.shape)[
            tuple(
                slice(max(start, 0), max(stop, 0))
                for start, stop in zip(self.starts, self.stops, strict=True)
            )
        ]
        cells = np.full(spans, outside, np.int64)
        before = (max(-start, 0) for start in self.starts)
        cells[tuple(slice(at, at + size) for at, size in zip(before, part.shape, strict=True))] = part
        return cells.reshape(self.rows, self.columns)


def spelled(ranges: list[tuple[int, int]]) -> str:
    """As Python would index them."""
    return "[" + ", ".join(str(low) if high == low + 1 else f"{low}:{high}" for low, high in ranges) + "]"


def window_on(shape: tuple[int, ...], touched: Array, anchor: Array) -> Window:
    """It holds `anchor`, an index, and as many as it can of the indices that a block has `touched`."""
    every = np.vstack([touched, anchor])
    lows, highs, at = every.min(axis=0).tolist(), (every.max(axis=0) + 1).tolist(), anchor.tolist()
    if len(shape) == 1:
        start, stop = _span(shape[0], lows[0], highs[0], at[0], MOST_OF_A_VECTOR, True)
        width = NARROW if stop - start <= 2 * WHOLE_VECTOR else WIDE
        if start < 0 or stop > NARROW:
            start, stop = start // width * width, math.ceil(stop / width) * width
        else:
            start, width = 0, stop
        return Window(shape, (start,), (stop,), (0,), (stop - start) // width, width)
    by_reach = sorted(range(len(shape)), key=lambda axis: (highs[axis] - lows[axis], shape[axis] > 1, axis))
    axes = tuple(sorted(by_reach[-2:]))
    starts, stops = list(at), [each + 1 for each in at]
    for axis, most in zip(axes, (MOST_ROWS, MOST_COLUMNS), strict=True):
        starts[axis], stops[axis] = _span(shape[axis], lows[axis], highs[axis], at[axis], most, False)
    rows, columns = (stops[axis] - starts[axis] for axis in axes)
    return Window(shape, tuple(starts), tuple(stops), axes, rows, columns)


def _span(size: int, low: int, high: int, at: int, most: int, is_vector: bool) -> tuple[int, int]:
    """Along one axis: from `low` to `high` with some of their surroundings, or `most` around `at`."""
    whole = WHOLE_VECTOR if is_vector else WHOLE_SIDE
    first, last = min(low, 0), max(high, size)
    margin = (
        size
        if size <= max(whole, min(5 * (high - low), most) * is_vector)
        else max((high - low) // 4, whole // 4)
    )
    start, stop = max(low - margin, first), min(high + margin, last)
    if stop - start <= most:
        return start, stop
    middle = (low + high) // 2 if high - low <= most else at
    start = min(max(middle - most // 2, start), stop - most)
    return start, start + most
