"""From addresses to bytes, in every state space, with the checks that a GPU makes.

A space is "global", "shared", "local", "param", "const" or "generic". Addresses are int64, one for each of
the threads given. A shared address names the thread's own block, unless its bits from CLUSTER_SHIFT up hold
one more than the rank of a block in its cluster.
"""

from typing import NamedTuple

import numpy as np

from tilecamp.records.clues import Stop, clue
from tilecamp.records.dtypes import Array
from tilecamp.simulator.memory import Storage
from tilecamp.simulator.ptx.batch import Threads
from tilecamp.simulator.ptx.loading import FIRST_STORAGE, REGION_BITS, REGIONS, region_base
from tilecamp.simulator.ptx.parser import SHARED_START

CLUSTER_SHIFT = 24
SPACE_OF_REGION = {region: space for space, region in REGIONS.items()}
CELLS = {size: np.dtype(f"u{size}" if size <= 8 else f"V{size}") for size in (1, 2, 4, 8, 16, 32)}
ACCESS_WORK, THREAD_ACCESS_WORK = 4000, 4
"""What an access costs at all, and for each thread, beyond an ordinary instruction."""


class Reached(NamedTuple):
    """The bytes that some of an access's threads reach, all in one array."""

    chosen: slice | Array
    """Picks those threads from the access's."""
    data: Array
    offsets: Array
    storage: Storage | None = None


def cells(data: Array, size: int) -> Array:
    """Bytes seen as elements of `size` bytes each."""
    return np.ndarray(len(data) // size, CELLS[size], data)


def load(space: str, threads: Threads, addresses: Array, size: int) -> Array:
    """One element of `size` bytes for each thread, which the caller views as its own type."""
    parts = reach(space, threads, addresses, size, writes=False)
    shift = size.bit_length() - 1
    if len(parts) == 1:
        return cells(parts[0].data, size).take(parts[0].offsets >> shift)
    values = np.empty(threads.count, CELLS[size])
    for part in parts:
        values[part.chosen] = cells(part.data, size).take(part.offsets >> shift)
    return values


def store(space: str, threads: Threads, addresses: Array, values: Array) -> None:
    """Write one element, or one row of elements, for each thread."""
    size = values.nbytes // threads.count
    values = np.ascontiguousarray(values).reshape(-1).view(CELLS[size])
    for part in reach(space, threads, addresses, size, writes=True):
        cells(part.data, size)[part.offsets >> size.bit_length() - 1] = values[part.chosen]
        mark_written(threads, part, size)
    if space != "local":
        threads.batch.changed()


def mark_written(threads: Threads, part: Reached, size: int) -> None:
    if part.storage is not None:
        ones = np.frombuffer(b"\xff" * size, CELLS[size])
        cells(part.storage.written, size)[part.offsets >> size.bit_length() - 1] = ones
        part.storage.last_write = threads.batch.site


def reach(
    space: str, threads: Threads, addresses: Array, size: int, writes: bool, alignment: int = 0
) -> list[Reached]:
    """Check an access of `size` bytes, aligned to its size unless `alignment` is given, and find them."""
    batch = threads.batch
    batch.spend(ACCESS_WORK + THREAD_ACCESS_WORK * threads.count)
    if space == "shared":
        offsets = shared_offsets(threads, addresses, size, alignment)
        for watcher in batch.shared_watchers:
            watcher(threads, offsets, size, writes)
        return [Reached(slice(None), batch.shared, offsets)]
    if space == "local":
        _check(threads, addresses, size, alignment, ".local", 0, batch.loaded.listing.sizes["local"])
        return [Reached(slice(None), batch.local, addresses + threads.ids * batch.local_bytes)]
    if space in ("param", "const"):
        data = batch.loaded.spaces[space]
        _check(threads, addresses, size, alignment, f".{space}", 0, 0 if writes else len(data))
        return [Reached(slice(None), data, addresses)]
    regions = addresses >> REGION_BITS
    if not np.count_nonzero(regions != regions[0]):
        return [_in_region(int(regions[0]), space, threads, addresses, size, writes, alignment)]
    parts = []
    for region in np.unique(regions).tolist():
        chosen = regions == region
        part = _in_region(region, space, threads.where(chosen), addresses[chosen], size, writes, alignment)
        parts.append(part._replace(chosen=chosen))
    return parts


def shared_offsets(threads: Threads, addresses: Array, size: int, alignment: int = 0) -> Array:
    """Check shared addresses, and turn them into offsets into `batch.shared`. No watcher is told."""
    batch, start = threads.batch, threads.shared_start
    if addresses.max() >> CLUSTER_SHIFT:
        rank = (addresses >> CLUSTER_SHIFT) - 1
        named = (rank >= 0) & (rank < batch.cluster_size)
        block = np.where(named, threads.block - threads.block % batch.cluster_size + rank, threads.block)
        start = block * batch.loaded.shared_bytes
        addresses = np.where(named, addresses & (1 << CLUSTER_SHIFT) - 1, addresses)
    _check(threads, addresses, size, alignment, ".shared", SHARED_START, batch.loaded.shared_bytes)
    return start + addresses


def _in_region(
    region: int, space: str, threads: Threads, addresses: Array, size: int, writes: bool, alignment: int
) -> Reached:
    loaded, storage = threads.batch.loaded, None
    if 0 <= region - FIRST_STORAGE < len(loaded.machine.storages):
        storage = loaded.machine.storages[region - FIRST_STORAGE]
        data, name, end = storage.data, storage.name or "a tensor that the answer allocated", storage.nbytes
    elif region == REGIONS["global"]:
        data, name, end = loaded.spaces["global"], ".global", len(loaded.spaces["global"])
    elif region in SPACE_OF_REGION and space == "generic":
        offsets = addresses - region_base(region)
        return reach(SPACE_OF_REGION[region], threads, offsets, size, writes, alignment)[0]
    else:
        raise Stop(clue("ptx_wild_address", address=hex(int(addresses[0]) % 2**64), **threads.who()))
    offsets = addresses - region_base(region)
    _check(threads, offsets, size, alignment, name, 0, end)
    if storage and threads.batch.listener:
        threads.batch.listener.reached(threads, storage, offsets, size, writes)
    return Reached(slice(None), data, offsets, storage)


def _check(
    threads: Threads, offsets: Array, size: int, alignment: int, name: str, low: int, end: int
) -> None:
    offsets = offsets - low if low else offsets
    # As unsigned numbers, the negative offsets are the largest.
    if int(offsets.view(np.uint64).max()) + size > end - low:
        at = int(np.argmax((offsets < 0) | (offsets > end - low - size)))
        seen = {"what": name, "offset": offsets[at], "size": size, "bytes": max(end - low, 0)}
        raise Stop(clue("ptx_illegal_address", **seen, **threads.who(at)))
    alignment = alignment or size
    if np.count_nonzero(offsets & alignment - 1):
        at = int(np.argmax(offsets & alignment - 1 != 0))
        seen = {"what": name, "offset": offsets[at], "alignment": alignment}
        raise Stop(clue("ptx_misaligned_address", **seen, **threads.who(at)))
