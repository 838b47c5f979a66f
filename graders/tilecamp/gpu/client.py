"""The judge's handle on the GPU worker."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from tilecamp import limits
from tilecamp.gpu.builders import build_all
from tilecamp.gpu.discovery import Card
from tilecamp.gpu.lock import turn
from tilecamp.hardware.gpus import GPUS
from tilecamp.languages.interface import language_named
from tilecamp.messages import catalogue, say
from tilecamp.records.clues import Clue, Site, Stop, clue
from tilecamp.records.dtypes import Array
from tilecamp.records.program import KernelLanguage, Program, write_program
from tilecamp.records.requests import Adopt, Call, Clock, CompilePeer, Prepare, Replay, Sample, Time
from tilecamp.sandbox.calls import IfLost, Reply, clues_in
from tilecamp.sandbox.policy import Powers
from tilecamp.sandbox.pool import START_SECONDS, Pool
from tilecamp.simulator.client import DeviceClient, Replayed, outputs_of, stopped

R = TypeVar("R")

MOST_FAULTS = 2
"""After this many, the remaining cases fail without a run: each fault costs a new worker."""
FAULTS = ("gpu_fault", "gpu_hang", "gpu_failed", "output_limit")
"""After one of these, the worker cannot be trusted with another run."""
QUIET_JOB = "tilecamp.gpu.job:checks.{}"
BINARIES_JOB = QUIET_JOB.format("binaries")
COMPILER_VARIABLE = "TILECAMP_GPU_COMPILER"
"""Set to `nvcc`, it has checks' kernels too built in the GPU's worker, by their library's own compiler."""


class Cuda(DeviceClient):
    """A fault ends the worker, and the driver then frees the GPU. The GPU itself is never reset."""

    job = "tilecamp.gpu.job:run"
    powers: Powers = "gpu"

    def __init__(self, pool: Pool, card: Card, course_arch: str = "") -> None:
        super().__init__(pool, "gpu", card.arch)
        self.card = card
        self._course_arch = course_arch or card.arch
        self._programs: dict[bytes, Program] = {}
        self._healthy = False
        self._compiled = 0
        self._faults: list[Clue] = []

    def close(self) -> None:
        self._healthy, self._compiled = False, 0
        super().close()

    def excused(self, seen: Clue, room: int) -> Clue:
        """A failure on this GPU, or in its place a Clue that is not graded, if the GPU may be the cause.

        An answer need only fit the course's architecture, and may count on `room` bytes of shared memory.
        On a GPU that we do not know, nothing is certain.
        """
        entry = catalogue()[seen.key]
        if entry.severity != "error":
            return seen
        said = say(seen.key, "en", **seen.values)
        if self.arch not in GPUS:
            return clue("gpu_unknown", seen.site, here=self.arch, said=said, detail=seen.detail)
        if entry.kind == "gpu_refuses" and self.arch != self._course_arch:
            archs = {"here": self.arch, "course": self._course_arch}
            return clue("gpu_differs", seen.site, said=said, detail=seen.detail, **archs)
        if "shared memory" in said and entry.kind == "gpu_refuses" and GPUS[self.arch].shared_bytes < room:
            return clue("tiles_exceed_gpu", seen.site, here=self.arch, said=said, detail=seen.detail)
        return seen

    def prepare(self, programs: Sequence[Program]) -> None:
        """Compile these Programs side by side. Raises GraderFault if the GPU or the compiler is not sound."""
        self._programs |= {write_program(program): program for program in programs}
        self._require_health()
        if waiting := list(self._programs.values())[self._compiled :]:
            self._compile(waiting)
            self._compiled = len(self._programs)
            self.pool.require_room()

    def _compile(self, programs: Sequence[Program]) -> None:
        self.call(Prepare(), *programs, seconds=limits.COMPILE_SECONDS)

    def run(self, request: Call[R], *given: Any, seconds: float) -> Reply[R]:
        """Make one call in a turn on the GPU. Raises Stop if the run fails, or the worker is lost."""
        with self._turn([each for each in given if isinstance(each, Program)]) as if_lost:
            reply = self.call(request, *given, seconds=seconds, if_lost=if_lost)
            self._recover(clues_in(reply.value))
        return reply

    def replay(self, program: Program, inputs: Sequence[bytes], choice: int = 0) -> Replayed:
        if len(self._faults) >= MOST_FAULTS:
            return stopped(self._faults[-1])
        try:
            outcome, frames = self.run(
                Replay(self.arch, choice), program, *inputs, seconds=limits.GPU_RUN_SECONDS
            )
        except Stop as stop:
            return stopped(stop.clue)
        return Replayed(outcome, outputs_of(program, frames, outcome.finished))

    def load_compiler(self) -> None:
        """For a peer under `torch.compile`. It takes no turn. Raises GraderFault."""
        self._require_health()
        self.call(CompilePeer(), seconds=limits.COMPILE_SECONDS)

    def time(self, program: Program, request: Time, positions: Sequence[Array]) -> list[Reply[Sample]]:
        """The samples, each with its spot-checked slices. Raises Stop if the Program fails."""
        if len(self._faults) >= MOST_FAULTS:
            raise Stop(self._faults[-1])
        seconds = limits.GPU_RUN_SECONDS
        if request.compiled:
            self.load_compiler()
        with self._turn([program]) as if_lost:
            if request.compiled:
                # PyTorch tunes its kernels by timing them, so it too needs the GPU alone.
                self.call(CompilePeer(request), program, seconds=limits.COMPILE_SECONDS)
            samples = [self.call(request, program, *positions, seconds=3 * seconds, if_lost=if_lost)]
            while not samples[-1].value.last and len(samples) < request.samples:
                samples.append(self.next_reply(request, seconds=seconds, if_lost=if_lost))
        return samples

    def clock(self, program: Program, inputs: Sequence[bytes], samples: int) -> Sequence[Sequence[float]]:
        """For each run, the microseconds of each step. Raises Stop if the Program fails."""
        return self.run(Clock(samples), program, *inputs, seconds=3 * limits.GPU_RUN_SECONDS).value

    @contextmanager
    def _turn(self, programs: Sequence[Program]) -> Iterator[IfLost]:
        """Compile, and then have the GPU alone until the calls are made and any fault is cleared away."""
        self.prepare(programs)
        with turn(self.card.uuid):
            try:
                yield partial(_loss, programs[-1].launches[-1].site if programs else None)
            except Stop as stop:
                self._recover([stop.clue])
                raise

    def _recover(self, clues: Iterable[Clue]) -> None:
        """Replace the worker after a fault. Only if the new one runs was the fault the kernel's own."""
        if fault := next((seen for seen in clues if seen.key in FAULTS), None):
            self._faults.append(fault)
            self.disturbed = True
            self.close()
            self._require_health()

    def _require_health(self) -> None:
        if not self._healthy:
            self.call(Prepare(), seconds=START_SECONDS)
            self._healthy = True


def _loss(site: Site | None, how: Clue) -> Clue:
    if how.key == "overdue":
        return clue("gpu_hang", site, limit=f"{float(how.values['limit']):g}")
    if how.key == "output_limit":
        return how
    return clue("gpu_failed", said=f"{how.key} {how.values}", detail=how.detail)


class QuietCuda(Cuda):
    def __init__(
        self, pool: Pool, card: Card, language: KernelLanguage, course_arch: str = "", timed: bool = False
    ) -> None:
        super().__init__(pool, card, course_arch)
        self._server, self.job = _worker_for(language, timed)
        self._language = language
        self.adopted = 0
        """How many launches were compiled apart, and needed no compiler in the GPU's worker."""

    def _compile(self, programs: Sequence[Program]) -> None:
        if self.job == BINARIES_JOB:
            built = build_all(self.pool, self._language, self.arch, programs)
            for program, frames in zip(programs, built, strict=True):
                reply = self.call(Adopt(), program, *filter(None, frames), seconds=limits.COMPILE_SECONDS)
                self.adopted += reply.value
        super()._compile(programs)


def _worker_for(language: KernelLanguage, timed: bool = False) -> tuple[str, str]:
    """The fork server and the job of a QuietCuda.

    What is timed is built by nvcc. NVRTC gives shared memory 64-bit addresses, which slows some kernels.
    """
    gives_cubins = language_named(language).gives_cubins
    if os.environ.get(COMPILER_VARIABLE) == "nvcc" or (timed and gives_cubins):
        return "gpu", QUIET_JOB.format(language)
    return "torch", BINARIES_JOB if gives_cubins else QUIET_JOB.format(language)


def start_ahead(pool: Pool, language: KernelLanguage, count: int) -> None:
    """Have that many workers import their libraries before a QuietCuda needs one."""
    pool.keep_ready(*_worker_for(language), "gpu", count)
