"""Which bytes of shared memory an asynchronous instruction is still writing or reading.

The emulator moves data as soon as an instruction is issued, and tags the bytes. A tag holds the instruction's
serial number and a channel: the thing that must be waited on, such as a thread's copies or an mbarrier. A
wait moves its channel forward, and a tag that is ahead of its channel is in flight.

One wait, by any thread, is enough for all. So a finding never depends on the order in which threads ran:
a right kernel has waited before the access in every order. Some races between threads go unseen.
"""

from typing import Any

import numpy as np

from tilecamp.records.clues import Stop, clue
from tilecamp.records.dtypes import Array
from tilecamp.simulator.ptx.batch import WARP, BlockBatch, Threads
from tilecamp.simulator.ptx.memory import cells
from tilecamp.simulator.ptx.tensor_maps import CHUNK

WARPGROUP = 4 * WARP
MBARRIER_BYTES = 8
SERIAL_SHIFT = 32
CHANNEL_BITS = (1 << SERIAL_SHIFT) - 1
REMEMBERED_GROUPS = 64
HELD_ROUNDS = 2
"""Of the scheduler: the one of an arrival, and the one in which those that waited for it go on."""


class CommitGroups:
    """The groups of one kind that each thread has committed, as the last serial number in each."""

    def __init__(self, threads: int) -> None:
        self._count = np.zeros(threads, np.int64)
        self._ends = np.zeros((REMEMBERED_GROUPS, threads), np.int64)

    def commit(self, threads: Threads, serial: int) -> None:
        self._ends[self._count[threads.index] % REMEMBERED_GROUPS, threads.ids] = serial
        self._count[threads.index] += 1

    def wait(self, threads: Threads, pending: int) -> Array:
        """The serial number up to which each thread's work is done, once only `pending` groups are not."""
        last = self._count[threads.index] - 1 - min(pending, REMEMBERED_GROUPS - 1)
        return self._ends[last % REMEMBERED_GROUPS, threads.ids]


class _Tags:
    """A tag for each grain of shared memory. Grains are chunks, until a smaller copy needs them finer."""

    def __init__(self, nbytes: int) -> None:
        self.grain = CHUNK
        self.tags = np.zeros(nbytes // CHUNK, np.int64)
        self.is_used = False

    def grains(self, offsets: Array, size: int) -> Array:
        """Those that aligned accesses touch, with a last axis for each access's own."""
        first = (offsets >> self.grain.bit_length() - 1)[..., None]
        return first + np.arange(size // self.grain) if size > self.grain else first

    def mark(self, offsets: Array, size: int, tags: Array) -> None:
        if size < self.grain:
            self.tags, self.grain = self.tags.repeat(self.grain // size), size
        self.tags[self.grains(offsets, size)] = tags[..., None]
        self.is_used = True


class InFlight:
    """Offsets are into `batch.shared`. Their first axis has one entry for each thread, or just one thread."""

    def __init__(self, batch: BlockBatch) -> None:
        self.batch = batch
        self.copies, self.stores, self.products = (CommitGroups(batch.size) for _ in range(3))
        self._done = np.zeros(3 * batch.size + len(batch.shared) // MBARRIER_BYTES, np.int64)
        self._written, self._read = _Tags(len(batch.shared)), _Tags(len(batch.shared))
        self._positions = [0]
        self._held = np.zeros(batch.size, np.int8)
        batch.shared_watchers.append(self._ordinary_access)

    # Channels

    def copy_channels(self, ids: Array) -> Array:
        return ids

    def store_channels(self, threads: Threads) -> Array:
        return self.batch.size + threads.warp

    def product_channels(self, threads: Threads) -> Array:
        return 2 * self.batch.size + threads.ids - threads.ids % self.batch.width % WARPGROUP

    def mbarrier_channels(self, slots: Array) -> Array:
        return 3 * self.batch.size + slots

    @property
    def serial(self) -> int:
        """That of the last asynchronous instruction."""
        return len(self._positions) - 1

    def issue(self) -> int:
        """Give the running instruction a serial number."""
        self._positions.append(self.batch.position)
        return self.serial

    def finish(self, channels: Array, serials: Array | int) -> None:
        np.maximum.at(self._done, channels, serials << SERIAL_SHIFT | CHANNEL_BITS)

    def line_of(self, serial: int) -> str:
        site = self.batch.site_at(self._positions[serial])
        return str(site.line) if site else "?"

    # Products that an arrival overtakes

    def note_arrival(self, threads: Threads) -> None:
        """If their products are still running, those that wait for this arrival may act before they end."""
        channels = self.product_channels(threads)
        is_running = self.products.wait(threads, 0) > self._done[channels] >> SERIAL_SHIFT
        for first in np.unique(channels[is_running]) - 2 * self.batch.size:
            self._held[first : first + WARPGROUP] = HELD_ROUNDS

    def holds_back(self, threads: Threads) -> bool:
        """Whether a wait for products should last another round, so that such threads do act first."""
        held = self._held[threads.index]
        if not held.any():
            return False
        self._held[threads.index] = held.max() - 1
        self.batch.changed()
        return True

    # Accesses

    def write(self, threads: Threads, offsets: Array, values: Array, channels: Array) -> None:
        """Copy in one cell for each offset. A cell that keeps its value can be read at any time."""
        size = values.itemsize
        memory, places = cells(self.batch.shared, size), offsets >> size.bit_length() - 1
        word = np.uint32 if size == 4 else np.uint64
        differs = memory.take(places).view(word) != values.view(word)
        changed = differs.view(np.uint16) != 0 if size == CHUNK else differs
        memory[places] = values
        self._check_not_being_read(threads, offsets, size)
        tags = np.broadcast_to(self.issue() << SERIAL_SHIFT | channels, offsets.shape)
        self._written.mark(offsets[changed], size, tags[changed])
        self.batch.changed()

    def read(self, threads: Threads, offsets: Array, channels: Array | None) -> Array:
        """The chunk at each offset. It must not be overwritten until its channel has been waited on."""
        self._check_has_arrived(threads, offsets, CHUNK)
        if channels is not None:
            self._read.mark(offsets, CHUNK, self.issue() << SERIAL_SHIFT | channels)
        return cells(self.batch.shared, CHUNK).take(offsets // CHUNK)

    def _ordinary_access(self, threads: Threads, offsets: Array, size: int, writes: bool) -> None:
        if not writes:
            return self._check_has_arrived(threads, offsets, size)
        if self._written.is_used:
            self._written.tags[self._written.grains(offsets, size)] = 0
        return self._check_not_being_read(threads, offsets, size)

    def _check_has_arrived(self, threads: Threads, offsets: Array, size: int) -> None:
        if seen := self._conflict(self._written, threads, offsets, size):
            raise Stop(clue("ptx_read_before_wait", **seen))

    def _check_not_being_read(self, threads: Threads, offsets: Array, size: int) -> None:
        if seen := self._conflict(self._read, threads, offsets, size):
            raise Stop(clue("ptx_overwrite_before_wait", **seen))

    def _conflict(self, ledger: _Tags, threads: Threads, offsets: Array, size: int) -> dict[str, Any]:
        if not ledger.is_used:
            return {}
        tags = ledger.tags.take(ledger.grains(offsets, size)).reshape(threads.count, -1)
        is_early = tags > self._done.take(tags & CHANNEL_BITS)
        if not np.count_nonzero(is_early):
            return {}
        at, grain = np.argwhere(is_early)[0]
        serial = int(tags[at, grain]) >> SERIAL_SHIFT
        opcode = self.batch.loaded.listing.statements[self._positions[serial]].opcode
        name = "TMA" if ".bulk" in opcode else ".".join(opcode.split(".")[:2]).removesuffix(".mma_async")
        return {"instruction": name, "line": self.line_of(serial), **threads.who(at)}
