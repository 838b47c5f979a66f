"""Run a TileLang Program on the GPU with its probes acting.

The log is in the host's memory, mapped into the GPU's, so it can still be read after an assertion or a
fault has ended the GPU's context.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch

from tilecamp.adapters.tilelang.probe_code import LOG_BYTES
from tilecamp.devices.cuda.replay import Kernels, Loaded, explain
from tilecamp.devices.cuda.timing import host_bytes
from tilecamp.devices.outcome import Outcome
from tilecamp.devices.probe_log import Recording, failure
from tilecamp.devices.probed_program import CURSOR_BYTES, for_gpu, read_log
from tilecamp.dtypes import Array
from tilecamp.program import Program


class _WithLog(Loaded):
    def __init__(self, program: Program, kernels: Kernels, log: Any) -> None:
        super().__init__(program, kernels)
        interface = {"shape": (LOG_BYTES,), "typestr": "|u1", "data": (log.data_ptr(), False), "version": 2}
        mapped = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda")
        if mapped.data_ptr() != log.data_ptr():
            raise RuntimeError("this GPU cannot write to the host's memory")
        super().poison()
        self.storages += [torch.zeros(CURSOR_BYTES, dtype=torch.uint8, device="cuda"), mapped]

    def poison(self) -> None:
        """It runs once, and was poisoned before the log joined its storages."""


class ProbedRun:
    def __init__(self, program: Program) -> None:
        self._program, self._spots = for_gpu(program)
        self._kernels = Kernels()
        self._kernels.prepare([self._program])
        self._log = torch.zeros(LOG_BYTES, dtype=torch.uint8, pin_memory=True)

    def run(self, inputs: Sequence[Any], choice: int) -> tuple[Outcome, Recording, list[Array]]:
        loaded = _WithLog(self._program, self._kernels, self._log)
        loaded.upload(inputs)
        site = self._program.launches[-1].site
        try:
            with _without_standard_error():
                loaded.run_checked(choice)
            outcome, outputs = Outcome(finished=True, output_site=site), [*map(host_bytes, loaded.outputs)]
        except Exception as error:
            outcome, outputs = Outcome(finished=False, clues=(explain(error, site),)), []
        recording, failed = read_log(self._log.numpy(), self._spots)
        if failed:
            outcome, outputs = Outcome(finished=False, clues=(failure(failed),)), []
        return outcome, recording, outputs


@contextmanager
def _without_standard_error() -> Iterator[None]:
    """The driver writes a line there for each thread whose assertion fails."""
    original = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
