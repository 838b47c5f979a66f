"""How the accesses of a block's threads join into requests, and which sectors or banks those touch.

A thread's aligned neighbouring elements join into one request of up to 16 bytes, in a tile operation, a
T.Parallel or a T.vectorized. Which thread takes which element is TileLang's own layout, for a fragment and
for a T.Parallel of fixed size. Elsewhere it is the rule that the compilers follow: threads in turn, along the
contiguous axis. For banks, a layout from T.annotate_layout is followed, and a buffer that the compiler
swizzles is taken to have no conflicts.
"""

from collections.abc import Iterator

import numpy as np

from tilecamp.records.counts import LINE_BYTES, SECTOR_BYTES, WARP
from tilecamp.records.dtypes import Array

IDLE = -1
"""In place of an address or an item: this thread takes no part."""
BANKS, BANK_BYTES = 32, 4
VECTOR_BYTES = 16
"""The most that one thread moves in one instruction."""


def in_rotation(count: int, threads: int, width: int = 1) -> Array:
    """A schedule, from (turn, thread) to item, that deals runs of `width` items to the threads in turn."""
    items = np.arange(-(-count // (threads * width)) * threads * width)
    dealt = np.where(items < count, items, IDLE).reshape(-1, threads, width)
    return dealt.swapaxes(1, 2).reshape(-1, threads)


def widest_run(length: int, count: int, threads: int, itemsize: int) -> int:
    """The vector that a compiler picks for `count` items in rows of `length`, keeping all threads busy."""
    width = VECTOR_BYTES // itemsize
    while width > 1 and (length % width or count % (threads * width)):
        width //= 2
    return width


def distinct(values: Array) -> Array:
    """How many different values other than IDLE lie along the last axis."""
    ordered = np.sort(values, axis=-1)
    return np.count_nonzero(np.diff(ordered, axis=-1, prepend=IDLE), axis=-1)


def _vectorises(addresses: Array, width: int, itemsize: int) -> Array:
    """For each block, whether every `width` turns of every thread make one aligned vector."""
    groups = addresses.reshape(len(addresses), -1, width, addresses.shape[-1])
    first = groups[:, :, :1]
    steps = np.where(first == IDLE, 0, np.arange(width)[:, None] * itemsize)
    fits = (groups == first + steps) & ((first == IDLE) | (first % (width * itemsize) == 0))
    return np.asarray(fits.all(axis=(1, 2, 3)))


def by_request(addresses: Array, schedule: Array, itemsize: int) -> Iterator[tuple[Array, Array, int]]:
    """Some blocks, their addresses by (block, request, lane), and the bytes that each lane moves.

    `addresses` gives each item's byte by (block, item), and `schedule` says which thread takes it when.
    """
    lanes = min(schedule.shape[1], WARP)
    padded = np.pad(schedule, ((0, 0), (0, -schedule.shape[1] % lanes)), constant_values=IDLE)
    by_thread = np.where(padded == IDLE, IDLE, addresses[:, padded])
    left = np.arange(len(addresses))
    width = VECTOR_BYTES // itemsize
    while left.size:
        if len(padded) % width == 0:
            fitting = _vectorises(by_thread[left], width, itemsize) if width > 1 else left >= 0
            blocks, left = left[fitting], left[~fitting]
            if blocks.size:
                yield blocks, by_thread[blocks, ::width].reshape(blocks.size, -1, lanes), width * itemsize
        width //= 2


def requests(addresses: Array, schedule: Array, itemsize: int) -> dict[str, Array]:
    """The fields of Tally that describe one access to global memory, for each block."""
    found = np.zeros((4, len(addresses)), np.int64)
    for blocks, warps, size in by_request(addresses, schedule, itemsize):
        needed = -(-distinct(warps) * size // SECTOR_BYTES)
        each = (needed > 0, distinct(warps // SECTOR_BYTES), distinct(warps // LINE_BYTES), needed)
        found[:, blocks] = [counts.sum(axis=1) for counts in each]
    fields = dict(zip(("requests", "sectors", "lines", "fewest_sectors"), found, strict=True))
    return {**fields, "tile_sectors": distinct(addresses // SECTOR_BYTES)}


def bank_conflicts(addresses: Array, schedule: Array, itemsize: int) -> Array:
    """For each block, the passes beyond the fewest. A bank serves one word a pass, to all who want it."""
    found = np.zeros(len(addresses), np.int64)
    for blocks, warps, size in by_request(addresses, schedule, itemsize):
        word = max(size, BANK_BYTES)
        banks = BANKS * BANK_BYTES // word
        words = np.sort(warps // word, axis=-1).reshape(-1, warps.shape[-1])
        request, lane = np.nonzero(np.diff(words, axis=-1, prepend=IDLE))
        wanted = np.bincount(request * banks + words[request, lane] % banks, minlength=len(words) * banks)
        wanted = wanted.reshape(blocks.size, -1, banks)
        found[blocks] = (wanted.max(axis=2) - np.ceil(wanted.mean(axis=2))).sum(axis=1)
    return found
