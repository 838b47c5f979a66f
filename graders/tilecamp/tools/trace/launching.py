"""One launch on the simulator, in place, on memory that belongs to tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from tilecamp.languages.launches import CandidateCall
from tilecamp.pytorch.addresses import tensor_at
from tilecamp.pytorch.tensors import as_scalar, dtype_name, first_use, layout_of, storage_of
from tilecamp.records.clues import Site, Stop, clue
from tilecamp.records.dtypes import DTYPES, Array, is_float, is_poison
from tilecamp.records.program import Candidate, Scalar, View
from tilecamp.simulator.gaps import GAPS, compiling_is_on, not_emulated
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.memory import Storage
from tilecamp.simulator.observers import Observer
from tilecamp.simulator.repeating import run_launch
from tilecamp.tools.trace.rerun import KeptLaunches

BytesOf = Callable[[Any, str], Array]
"""Gives the memory behind a tensor, or raises Stop. The text stands for the tensor in a message."""


class LiveLaunch:
    """`machine` says afterwards what was noticed, even if `run` has raised.

    Observers follow a kernel's source, so only without them can the emulator stand in for the simulator.
    """

    def __init__(self, arch: str, observers: Sequence[Observer], bytes_of: BytesOf) -> None:
        self.machine = Machine([], arch, observers=observers, emulates=compiling_is_on() and not observers)
        self.machine.addresses = self
        self.follows_addresses = False
        """Whether the kernel cast between addresses and pointers, which no Program may do."""
        self._bytes_of = bytes_of
        self._memories: dict[int, Array] = {}

    def run(self, call: CandidateCall, site: Site | None, kept: KeptLaunches | None = None) -> None:
        """The tensors change only if the launch runs to its end."""
        arguments = tuple(self._operand(value, at, site) for at, value in enumerate(call.arguments))
        candidate = Candidate(0, arguments, call.grid, dict(call.options))
        if kept:
            kept.keep(call.kernel, candidate, site, list(self._memories), self.machine.storages)
        try:
            with np.errstate(all="ignore"):
                run_launch(self.machine, call.kernel, candidate, site, candidate.storages_at(call.timed_on))
        except Stop as stop:
            if stop.clue.key in GAPS and not self.machine.observers:
                raise Stop(not_emulated(stop.clue)) from None
            raise
        for memory, storage in zip(self._memories.values(), self.machine.storages, strict=True):
            # A tensor that was only read may lie in memory that cannot be written.
            if not np.array_equal(memory, storage.data[: len(memory)]):
                memory[:] = storage.data[: len(memory)]

    def storage_at(self, address: int) -> int | None:
        self.follows_addresses = True
        for number, memory in enumerate(self._memories.values()):
            if 0 <= address - memory.ctypes.data < len(memory):
                return number
        if (tensor := tensor_at(address)) is None:
            return None
        key, dtype = storage_of(tensor)[0], dtype_name(tensor.dtype)
        if key not in self._memories:
            self._memories[key] = self._bytes_of(tensor, hex(address))
            self.machine.storages.append(_storage(self._memories[key], dtype, is_fresh=False))
        return list(self._memories).index(key)

    def start_of(self, storage: int) -> int:
        self.follows_addresses = True
        return int(list(self._memories.values())[storage].ctypes.data)

    def _operand(self, value: Any, position: int, site: Site | None) -> View | Scalar:
        if not isinstance(value, torch.Tensor):
            return as_scalar(value, site)
        memory = self._bytes_of(value, f"#{position + 1}")
        key, _ = storage_of(value)
        self._memories.setdefault(key, memory)
        view = layout_of(value, list(self._memories).index(key))
        if view.dtype not in DTYPES:
            raise Stop(clue("dtype_unsupported", site, dtype=view.dtype))
        is_fresh = first_use(value)
        if view.storage == len(self.machine.storages):
            self.machine.storages.append(_storage(memory, view.dtype, is_fresh))
        return view


def _storage(memory: Array, dtype: str, is_fresh: bool) -> Storage:
    """An element that still has the bits of fresh memory counts as unwritten, from launch to launch.

    As an integer those bits are -1, which is a valid value, so integers count only in an untouched tensor.
    """
    storage = Storage(len(memory))
    storage.data[: len(memory)] = memory
    unwritten = is_poison(storage.elements(dtype))
    storage.written[:] = 0xFF
    if is_float(dtype) or (is_fresh and unwritten.all()):
        storage.marks(dtype)[unwritten] = 0
    return storage
