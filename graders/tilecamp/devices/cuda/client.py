"""The judge's handle on the GPU worker."""

from collections.abc import Sequence

from tilecamp import limits
from tilecamp.clues import Clue, Stop, clue
from tilecamp.devices.clients import Client, Replayed, known, stopped
from tilecamp.devices.cuda.lock import turn
from tilecamp.devices.cuda.probe import Card
from tilecamp.devices.protocol import Answer, Clock, Clocked, Prepare, Replay, Sample, Time
from tilecamp.dtypes import Array
from tilecamp.program import KernelLanguage, Program, write_program
from tilecamp.workers.policy import Powers
from tilecamp.workers.pool import START_SECONDS, Pool
from tilecamp.workers.worker import GraderFault, WorkerLost

MOST_FAULTS = 2
"""After this many, the remaining cases fail without a run: each fault costs a new worker."""
SAMPLE_BYTES = 256 * limits.MIB
QUIET_JOB = "tilecamp.devices.cuda.job:check_{}"


class Cuda(Client):
    """A fault ends the worker, and the driver then frees the GPU. The GPU itself is never reset."""

    job = "tilecamp.devices.cuda.job:run"
    powers: Powers = "gpu"

    def __init__(self, pool: Pool, card: Card) -> None:
        super().__init__(pool, "gpu", card.arch)
        self.card = card
        self._programs: list[bytes] = []
        self._healthy = False
        self._compiled = 0
        self._faults: list[Clue] = []

    def close(self) -> None:
        self._healthy, self._compiled = False, 0
        super().close()

    def prepare(self, programs: Sequence[Program]) -> None:
        """Compile these Programs side by side. Raises GraderFault if the GPU or the compiler is not sound."""
        self._programs += [
            data for data in dict.fromkeys(map(write_program, programs)) if data not in self._programs
        ]
        try:
            if not self._healthy:
                self.ask(Prepare(), [], Answer, START_SECONDS)
                self._healthy = True
            if self._compiled < len(self._programs):
                self.ask(Prepare(), self._programs[self._compiled :], Answer, limits.COMPILE_SECONDS)
                self._compiled = len(self._programs)
                self.pool.require_room()
        except WorkerLost as lost:
            said = lost.clue.detail.strip().rpartition("\n")[2]
            raise GraderFault(f"the GPU worker stopped while starting or compiling: {said or lost}") from None

    def replay(self, program: Program, inputs: Sequence[bytes], choice: int = 0) -> Replayed:
        if len(self._faults) >= MOST_FAULTS:
            return stopped(self._faults[-1])
        self.prepare([program])
        with turn(self.card.uuid):
            try:
                replayed = self.run_program(
                    Replay(self.arch, choice), program, inputs, limits.GPU_RUN_SECONDS
                )
            except WorkerLost as lost:
                replayed = stopped(self._loss(lost, program))
            self._recover(replayed.outcome.clues)
        return replayed

    def time(
        self, program: Program, request: Time, positions: Sequence[Array]
    ) -> list[tuple[Sample, list[bytearray]]]:
        """The samples, each with its probed slices. Raises Stop if the Program fails."""
        if len(self._faults) >= MOST_FAULTS:
            raise Stop(self._faults[-1])
        self.prepare([program])
        frames = [write_program(program), *(each.reshape(-1) for each in positions)]
        with turn(self.card.uuid):
            try:
                samples = [self.ask(request, frames, Sample, 3 * limits.GPU_RUN_SECONDS, SAMPLE_BYTES)]
                while not (samples[-1][0].last or samples[-1][0].failure) and len(samples) < request.samples:
                    samples.append(self.worker().receive(Sample, limits.GPU_RUN_SECONDS, SAMPLE_BYTES))
                failure = samples[-1][0].failure
            except WorkerLost as lost:
                failure = self._loss(lost, program)
            if failure:
                self._recover(known([failure]))
                raise Stop(failure)
        return samples

    def clock(self, program: Program, inputs: Sequence[bytes], samples: int) -> Clocked:
        """Time each step of the Program on these inputs."""
        self.prepare([program])
        frames = [write_program(program), *inputs]
        with turn(self.card.uuid):
            try:
                clocked: Clocked = self.ask(Clock(samples), frames, Clocked, 3 * limits.GPU_RUN_SECONDS)[0]
            except WorkerLost as lost:
                clocked = Clocked(failure=self._loss(lost, program))
            if clocked.failure:
                self._recover(known([clocked.failure]))
        return clocked

    def _loss(self, lost: WorkerLost, program: Program) -> Clue:
        if lost.clue.key == "overdue":
            return clue("gpu_hang", program.launches[-1].site, limit=lost.clue.values["limit"])
        if lost.clue.key == "output_limit":
            return lost.clue
        return clue("gpu_failed", said=lost, detail=lost.clue.detail)

    def _recover(self, clues: Sequence[Clue]) -> None:
        """Replace the worker after a fault. Only if the new one runs was the fault the kernel's own."""
        for seen in clues:
            if seen.key in ("gpu_fault", "gpu_hang", "gpu_failed", "output_limit"):
                self._faults.append(seen)
                self.disturbed = True
                self.close()
                waiting, self._programs = self._programs, []
                self.prepare([])
                self._programs = waiting


class QuietCuda(Cuda):
    def __init__(self, pool: Pool, card: Card, language: KernelLanguage) -> None:
        super().__init__(pool, card)
        self.job = QUIET_JOB.format(language)


def start_ahead(pool: Pool, language: KernelLanguage, count: int) -> None:
    """Have that many workers import their libraries before a QuietCuda needs one."""
    pool.keep_ready("gpu", QUIET_JOB.format(language), "gpu", count)
