"""Casts between integers and pointers. Only a launch in the user's own process has addresses to cast.

A pointer is still a tensor and a count of elements: an address only chooses the tensor.
"""

import numpy as np

from tilecamp.languages.triton.interpreter.lanes import AddressCast, Lanes, Taint, Unsupported, either
from tilecamp.records.clues import Site, clue
from tilecamp.records.dtypes import DTYPES
from tilecamp.records.program import View
from tilecamp.simulator.machine import AddressSpace
from tilecamp.simulator.traffic import GlobalTensor, Traffic


class AddressCasts:
    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self.tensors: dict[View, GlobalTensor] = {}
        """Those that have been reached through an address."""

    @property
    def _space(self) -> AddressSpace:
        if self._traffic.machine.addresses is None:
            raise AddressCast
        return self._traffic.machine.addresses

    def to_pointers(self, addresses: Lanes, dtype: str, site: Site | None) -> Lanes:
        """A pointer from a bad address is a fault only once it is used, since it may be masked."""
        itemsize, data = DTYPES[dtype].itemsize, addresses.data.astype(np.int64)
        homes = {int(each): self._space.storage_at(int(each)) for each in np.unique(data)}
        number, *others = [each for each in dict.fromkeys(homes.values()) if each is not None] or [0]
        if others:
            raise Unsupported("a tile of pointers into different tensors")
        start = self._space.start_of(number)
        offsets, rest = np.divmod(data - start, itemsize)
        taint = None
        if strays := [address for address, home in homes.items() if home is None]:
            taint = Taint(np.isin(data, strays), clue("tr_stray_address", site, address=hex(strays[0])))
        elif rest.any():
            taint = Taint(rest != 0, clue("tr_misaligned_address", site, dtype=dtype, size=itemsize))
        view = View(number, dtype, (self._traffic.machine.storages[number].nbytes // itemsize,), (1,), 0)
        if view not in self.tensors:
            self.tensors[view] = self._traffic.tensor(f"({start:#x})", view)
        return Lanes(offsets, addresses.shape, self.tensors[view], either(addresses.taint, taint))

    def to_integers(self, pointers: Lanes) -> Lanes:
        view = pointers.tensor.view
        data = self._space.start_of(view.storage) + pointers.data * DTYPES[view.dtype].itemsize
        return Lanes(data, pointers.shape, None, pointers.taint)
