"""Loads and stores to global memory during one launch, watched for races between blocks."""

import numpy as np

from tilecamp.clues import Site, clue
from tilecamp.devices.simulator.machine import Machine
from tilecamp.devices.simulator.memory import element_name
from tilecamp.dtypes import Array, bits
from tilecamp.program import View

NOBODY = -1
"""In a Ledger: no block has touched this element."""


class Ledger:
    """For each element of a storage, a block that changed it and the lowest and highest that read it."""

    def __init__(self, size: int) -> None:
        self.writer = np.full(size, NOBODY, np.int32)
        self.first_reader = np.full(size, np.iinfo(np.int32).max, np.int32)
        self.last_reader = np.full(size, NOBODY, np.int32)


class GlobalTensor:
    """A tensor argument. Offsets are flat arrays of in-range elements of its storage.

    `blocks` holds the number of the block behind each offset. Blocks may run in any order.
    """

    def __init__(self, traffic: "Traffic", name: str, view: View) -> None:
        self.name = name
        self.view = view
        self.storage = traffic.machine.storages[view.storage]
        self.elements = self.storage.elements(view.dtype)
        self.marks = self.storage.marks(view.dtype)
        self._traffic = traffic
        self._machine = traffic.machine

    def element(self, offset: int) -> str:
        return element_name(self.name, self.view, int(offset))

    def load(self, offsets: Array, blocks: Array, site: Site | None) -> tuple[Array, Array | None]:
        """Return the values, and a mask of those that nothing has written, or None if all are written."""
        self._machine.bytes_moved += offsets.size * self.elements.itemsize
        if self.storage.is_input:
            return self.elements[offsets], None
        ledger = self._ledger()
        writer = ledger.writer[offsets]
        self._race(
            "race_blocks_read_write", (writer != NOBODY) & (writer != blocks), offsets, blocks, writer, site
        )
        np.minimum.at(ledger.first_reader, offsets, blocks.astype(np.int32))
        np.maximum.at(ledger.last_reader, offsets, blocks.astype(np.int32))
        unwritten = self.marks[offsets] == 0
        return self.elements[offsets], unwritten if unwritten.any() else None

    def store(self, offsets: Array, values: Array, blocks: Array, site: Site | None) -> None:
        """Write values of the tensor's own dtype. Blocks that write equal values do not race."""
        self._machine.bytes_moved += offsets.size * self.elements.itemsize
        changes = bits(self.elements[offsets]) != bits(values)
        self.elements[offsets] = values
        self.marks[offsets] = -1
        self.storage.last_write = site
        if self.storage.is_input:
            if changes.any():
                at = int(changes.argmax())
                block = self._traffic.block_name(blocks[at])
                self._machine.notice(
                    clue("input_changed", site, element=self.element(offsets[at]), block=block)
                )
            return
        ledger = self._ledger()
        earlier = ledger.writer[offsets]
        self._race(
            "race_blocks", changes & (earlier != NOBODY) & (earlier != blocks), offsets, blocks, earlier, site
        )
        ledger.writer[offsets] = blocks
        winner = ledger.writer[offsets]
        lost = (bits(self.elements[offsets]) != bits(values)) & (winner != blocks)
        self._race("race_blocks", lost, offsets, blocks, winner, site)
        first, last = ledger.first_reader[offsets], ledger.last_reader[offsets]
        reader = np.where(first != blocks, first, last)
        read_by_other = changes & (last != NOBODY) & (reader != blocks)
        self._race("race_blocks_read_write", read_by_other, offsets, reader, blocks, site)

    def _ledger(self) -> Ledger:
        key = (self.view.storage, self.elements.itemsize)
        if key not in self._traffic.ledgers:
            self._traffic.ledgers[key] = Ledger(self.elements.size)
        return self._traffic.ledgers[key]

    def _race(
        self, key: str, where: Array, offsets: Array, one: Array, other: Array, site: Site | None
    ) -> None:
        if where.any():
            at = int(where.argmax())
            name = self._traffic.block_name
            self._machine.notice(
                clue(key, site, element=self.element(offsets[at]), block=name(one[at]), other=name(other[at]))
            )


class Traffic:
    """One launch's use of global memory. Blocks are numbered with the grid's first axis fastest."""

    def __init__(self, machine: Machine, grid: tuple[int, ...]) -> None:
        self.machine = machine
        self.grid = grid
        self.ledgers: dict[tuple[int, int], Ledger] = {}

    def tensor(self, name: str, view: View) -> GlobalTensor:
        return GlobalTensor(self, name, view)

    def block_name(self, number: int) -> str:
        index = [int(axis) for axis in np.unravel_index(int(number), self.grid, order="F")]
        return str(index[0]) if len(index) == 1 else str(tuple(index))
