"""Global memory: its bytes, and which of them anything has written."""

import numpy as np

from tilecamp.records.clues import Site
from tilecamp.records.dtypes import DTYPES, POISON, Array
from tilecamp.records.program import View

WIDEST_ELEMENT = 8


class Storage:
    """One allocation. `contents` is given for an input; anything else starts as poison."""

    def __init__(
        self, nbytes: int, contents: bytes | None = None, name: str = "", in_place: bool = False
    ) -> None:
        padded = -(-max(nbytes, 1) // WIDEST_ELEMENT) * WIDEST_ELEMENT
        self.nbytes = nbytes
        self.name = name
        self.is_given = contents is not None
        self.is_input = contents is not None and not in_place
        """Whether it must not change. An input that is updated in place is watched as an output is."""
        self.data = np.full(padded, POISON, np.uint8)
        self.written = np.full(padded, 0 if contents is None else 0xFF, np.uint8)
        self.last_write: Site | None = None
        if contents is not None:
            self.data[:nbytes] = np.frombuffer(contents, np.uint8)

    def elements(self, dtype: str) -> Array:
        """The whole storage as a flat array that shares its memory."""
        return self.data.view(DTYPES[dtype])[: self.nbytes // DTYPES[dtype].itemsize]

    def marks(self, dtype: str) -> Array:
        """One integer for each of `elements`: all ones once it is written, and zero before."""
        width = DTYPES[dtype].itemsize
        return self.written.view(f"i{width}")[: self.nbytes // width]


class Zeros(Storage):
    """Stands for a tensor of any size. The system gives it pages only where blocks touch it."""

    def __init__(self, nbytes: int) -> None:
        super().__init__(0, b"")
        self.nbytes = nbytes
        self.data = np.zeros(nbytes + -nbytes % WIDEST_ELEMENT + WIDEST_ELEMENT, np.uint8)

    def marks(self, dtype: str) -> Array:
        """Every element counts as written, so all share one mark."""
        shape = self.elements(dtype).shape
        mark = np.full(1, -1, f"i{DTYPES[dtype].itemsize}")
        return np.lib.stride_tricks.as_strided(mark, shape, (0,))


def window(flat: Array, view: View) -> Array:
    """The part of a storage's `elements` or `marks` that a view shows, sharing its memory."""
    strides = [step * flat.itemsize for step in view.strides]
    offset = view.offset * flat.itemsize if view.size else 0
    return np.ndarray(view.shape, flat.dtype, flat.view(np.uint8), offset, strides)


def element_name(name: str, view: View, offset: int) -> str:
    """Write an offset into a storage the way a student would index the tensor, as in `A[3, 5]`."""
    rest = offset - view.offset
    index = [0] * len(view.shape)
    axes = [axis for axis, step in enumerate(view.strides) if step and view.shape[axis] > 1]
    for axis in sorted(axes, key=lambda axis: -view.strides[axis]):
        index[axis], rest = divmod(rest, view.strides[axis])
    if index:
        index[-1] += rest
    return f"{name}[{', '.join(map(str, index))}]"
