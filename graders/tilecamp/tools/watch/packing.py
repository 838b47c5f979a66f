"""Data for a page's script, made small. `unpack` in templates/tools/watch/tape.js is the other half."""

import gzip
import json

import numpy as np

from tilecamp.records.dtypes import Array


def pack(data: object) -> bytes:
    """Gzip of: the length of a JSON text in four bytes, that text, and the arrays that it refers to."""
    places: dict[bytes, int] = {}
    size = 0

    def reference(array: Array) -> dict[str, object]:
        nonlocal size
        kind, items = _narrowed(array.ravel())
        # All first bytes come first, and so on. Signs and exponents then lie together, and shrink well.
        planes = items.view(np.uint8).reshape(items.size, items.itemsize).T.tobytes()
        if planes not in places:
            places[planes], size = size, size + len(planes)
        return {"array": kind, "at": places[planes], "length": items.size}

    text = json.dumps(data, default=reference, separators=(",", ":")).encode()
    return gzip.compress(b"".join([len(text).to_bytes(4, "little"), text, *places]), 6, mtime=0)


def _narrowed(items: Array) -> tuple[str, Array]:
    """Nothing is rounded. Integers are indices, which go as differences, since those repeat."""
    if items.dtype.kind != "f":
        return "differences", np.diff(items.astype(np.int32), prepend=0).astype("<i4")
    with np.errstate(all="ignore"):
        single = items.astype("<f4")
    is_exact = np.array_equal(single, items, equal_nan=True)
    return ("single", single) if is_exact else ("double", items.astype("<f8"))
