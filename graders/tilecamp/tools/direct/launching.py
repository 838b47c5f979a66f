"""One launch on the simulator, in place, on memory that belongs to tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from tilecamp.adapters.launches import Call
from tilecamp.adapters.pytorch import as_scalar, first_use, layout_of, storage_of
from tilecamp.clues import Site, Stop, clue
from tilecamp.devices.languages import backend
from tilecamp.devices.profiling.meter import Meter
from tilecamp.devices.simulator.machine import Machine
from tilecamp.devices.simulator.memory import Storage
from tilecamp.dtypes import DTYPES, Array, bits, is_float
from tilecamp.program import Candidate, Scalar, View

BytesOf = Callable[[Any, str], Array]
"""Gives the memory behind a tensor, or raises Stop. The text stands for the tensor in a message."""


def is_poison(values: Array) -> Array:
    raw = bits(values)
    return np.asarray(raw == np.iinfo(raw.dtype).max)


class LiveLaunch:
    """`machine` says afterwards what was noticed, even if `run` has raised."""

    def __init__(self, arch: str, meter: Meter | None, bytes_of: BytesOf) -> None:
        self.machine = Machine([], arch)
        self.machine.meter = meter
        self._bytes_of = bytes_of
        self._memories: dict[int, Array] = {}

    def run(self, call: Call, site: Site | None) -> None:
        """The tensors change only if the launch runs to its end."""
        arguments = tuple(self._operand(value, at, site) for at, value in enumerate(call.arguments))
        candidate = Candidate(0, arguments, call.grid, dict(call.options))
        with np.errstate(all="ignore"):
            backend(call.kernel).simulate(call.kernel, candidate, self.machine, site)
        for memory, storage in zip(self._memories.values(), self.machine.storages, strict=True):
            # A tensor that was only read may lie in memory that cannot be written.
            if not np.array_equal(memory, storage.data[: len(memory)]):
                memory[:] = storage.data[: len(memory)]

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
    """Poison stays unwritten from launch to launch. Among integers it is -1, which may well be meant."""
    storage = Storage(len(memory))
    storage.data[: len(memory)] = memory
    unwritten = is_poison(storage.elements(dtype))
    storage.written[:] = 0xFF
    if is_float(dtype) or (is_fresh and unwritten.all()):
        storage.marks(dtype)[unwritten] = 0
    return storage
