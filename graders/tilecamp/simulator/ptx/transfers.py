"""What TMA's copies of plain bytes and of tensors have in common. One thread issues each transfer."""

from collections.abc import Callable, Iterator

import numpy as np

from tilecamp.records.dtypes import Array
from tilecamp.simulator.ptx import memory
from tilecamp.simulator.ptx.batch import Threads
from tilecamp.simulator.ptx.decoder import Instruction
from tilecamp.simulator.ptx.in_flight import MBARRIER_BYTES, InFlight
from tilecamp.simulator.ptx.instructions.atomics import UPDATES
from tilecamp.simulator.ptx.phases import Mbarriers
from tilecamp.simulator.ptx.tensor_maps import CHUNK, swizzled

TRANSFER_WORK = 50_000
"""What one transfer costs, beside one unit for each byte."""

Combine = Callable[[Array, Array], Array]
"""Given the bytes that are there and the bytes that arrive, gives the bytes to keep."""

REDUCTIONS = ("add", "min", "max", "inc", "dec", "and", "or", "xor")


def reduction(name: str, dtype: np.dtype[np.generic]) -> Combine:
    return lambda old, new: UPDATES[name](old.view(dtype), new.view(dtype)).view(np.uint8)


def one_by_one(threads: Threads) -> Iterator[Threads]:
    if threads.count == 1:
        return iter([threads])
    return (Threads(threads.batch, threads.ids[at : at + 1]) for at in range(threads.count))


class SharedTile:
    """The chunks of shared memory at one end of a transfer, in the order of the other end."""

    def __init__(
        self, thread: Threads, address: Array, nbytes: int, alignment: int, swizzle: int = 0
    ) -> None:
        spanned = -(-nbytes // (swizzle or CHUNK)) * (swizzle or CHUNK)
        start = int(memory.shared_offsets(thread, address, spanned, alignment)[0])
        thread.batch.spend(TRANSFER_WORK + nbytes)
        within = start % thread.batch.loaded.shared_bytes
        self.thread = thread
        self.offsets = (swizzled(np.arange(within, within + nbytes, CHUNK), swizzle) + (start - within))[None]

    def send(self, in_bulk_group: bool = True) -> Array:
        """Its bytes, which must stay as they are until the thread has waited for its group."""
        flight = self.thread.batch.state(InFlight)
        channels = flight.store_channels(self.thread)[:, None] if in_bulk_group else None
        return flight.read(self.thread, self.offsets, channels).view(np.uint8)[0]

    def receive(self, data: Array, mbarrier: Array, blocks: int | None = None) -> None:
        """Fill it, and tell the mbarrier. `blocks` has a bit for each block of the cluster that gets one."""
        batch, size = self.thread.batch, self.thread.batch.loaded.shared_bytes
        chunks = np.ascontiguousarray(data).reshape(1, -1).view(memory.CELLS[CHUNK])
        if batch.listener:
            batch.listener.filled(self.offsets % size)
        if blocks is None:
            slots = memory.shared_offsets(self.thread, mbarrier, MBARRIER_BYTES) // MBARRIER_BYTES
            return batch.state(Mbarriers).deliver(self.thread, slots, self.offsets, chunks)
        for rank in (rank for rank in range(blocks.bit_length()) if blocks >> rank & 1):
            offset = memory.shared_offsets(self.thread, in_block(mbarrier, rank), MBARRIER_BYTES)
            offsets = self.offsets % size + offset // size * size
            batch.state(Mbarriers).deliver(self.thread, offset // MBARRIER_BYTES, offsets, chunks)
        return None


def in_block(addresses: Array, ranks: Array | int) -> Array:
    """The same place in the shared memory of another block of the cluster."""
    return addresses & ~(0xFF << memory.CLUSTER_SHIFT) | (ranks + 1 & 0xFF) << memory.CLUSTER_SHIFT


def receivers(op: Instruction, which: int) -> Callable[[Threads], int | None]:
    """Read the mask of a multicast, if the instruction is one."""
    if not op.take("multicast::cluster"):
        return lambda thread: None
    mask = op.read(which, "u16")
    return lambda thread: int(mask(thread)[0])


def read_rows(thread: Threads, addresses: Array, nbytes: int) -> Array:
    """Rows of global memory, all in one tensor."""
    part, starts = _reach_rows(thread, addresses, nbytes, writes=False)
    return _windows(part.data, nbytes)[starts]


def write_rows(thread: Threads, addresses: Array, rows: Array, combine: Combine | None) -> None:
    part, starts = _reach_rows(thread, addresses, rows.shape[1], writes=True)
    windows = _windows(part.data, rows.shape[1])
    windows[starts] = combine(windows[starts], rows) if combine else rows
    if part.storage is not None:
        _windows(part.storage.written, rows.shape[1])[starts] = 0xFF
        part.storage.last_write = thread.batch.site
    thread.batch.changed()


def _reach_rows(thread: Threads, addresses: Array, nbytes: int, writes: bool) -> tuple[memory.Reached, Array]:
    first = addresses.min(keepdims=True)
    starts = addresses - first
    (part,) = memory.reach("global", thread, first, int(starts.max()) + nbytes, writes, CHUNK)
    if part.storage and thread.batch.listener:
        thread.batch.listener.transferred(thread, part.storage, starts + part.offsets, nbytes, writes)
    return part, starts + part.offsets


def _windows(data: Array, nbytes: int) -> Array:
    """A row that begins at each byte."""
    return np.ndarray((len(data) - nbytes + 1, nbytes), np.uint8, data, strides=(1, 1))
