"""Compile for a GPU in workers that hold none, where the library is imported and its headers precompiled.

What they make goes to the GPU worker of the same hand-in, and is kept nowhere.

nvcc builds the rest, in the GPU's worker: whatever NVRTC or the driver refuses, and kernels with clusters,
launch attributes or options for the assembler. Timings, the capstones and the tools always use nvcc.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tilecamp.records.clues import Stop
from tilecamp.records.program import KernelLanguage, Program
from tilecamp.records.requests import MakeBinaries
from tilecamp.sandbox.pool import Pool
from tilecamp.simulator.emulator_client import Emulator

MOST_COMPILERS = 12


def compilers() -> int:
    return min(MOST_COMPILERS, len(os.sched_getaffinity(0)))


class Builder(Emulator):
    job = "tilecamp.gpu.building:run"

    def build(self, program: Program, choice: int) -> bytes:
        """The encoded Binaries of one autotune choice, or nothing if the worker was lost."""
        with suppress(Stop):
            self._provide_headers(program, choice)
            return b"".join(self._ask(MakeBinaries(self.arch, choice), program).frames)
        return b""


def build_all(
    pool: Pool, language: KernelLanguage, arch: str, programs: Sequence[Program]
) -> list[list[bytes]]:
    """For each Program, what `Builder.build` gives for each of its choices. Workers share them out."""
    jobs = [(at, choice) for at, program in enumerate(programs) for choice in range(program.choices)]
    built = [[b""] * program.choices for program in programs]
    count = min(compilers(), len(jobs))

    def work(first: int) -> None:
        with Builder(pool, language, arch) as builder:
            for at, choice in jobs[first::count]:
                built[at][choice] = builder.build(programs[at], choice)

    with ThreadPoolExecutor(max(count, 1)) as threads:
        list(threads.map(work, range(count)))
    return built
