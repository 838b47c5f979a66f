"""A handle on the worker that counts."""

from collections.abc import Sequence

from tilecamp import limits
from tilecamp.clues import Clue, clue
from tilecamp.devices.clients import Client, known
from tilecamp.devices.profiling.counts import Count, Counted, read_counts
from tilecamp.devices.profiling.model import H100, program_microseconds
from tilecamp.program import Program, write_program
from tilecamp.workers.policy import Powers
from tilecamp.workers.worker import WorkerLost

COUNTS_BYTES = 256 * limits.MIB
SAMPLING_SECONDS = 20


def why_lost(lost: WorkerLost, seconds: int) -> Clue:
    return clue("simulator_time", limit=seconds) if lost.clue.key == "overdue" else lost.clue


class Profiler(Client):
    job = "tilecamp.devices.profiling.job:run"
    powers: Powers = "compute"

    def count(self, program: Program, inputs: Sequence[bytes], choice: int = 0) -> Counted:
        """Run every block, so that the counts are exact."""
        return self._ask(Count(self.arch, choice), program, inputs, limits.SIMULATE_SECONDS)

    def sample(self, program: Program, choice: int = 0) -> Counted:
        """Run a few blocks of each launch on zeros. This is quick at any size, and checks nothing."""
        return self._ask(Count(self.arch, choice, sampling=True), program, (), SAMPLING_SECONDS)

    def estimate(self, program: Program) -> float | None:
        """The model's microseconds, for the best autotune candidate; None if the simulator cannot say."""
        samples = [self.sample(program, choice) for choice in range(program.choices)]
        return min((program_microseconds(each, H100) for each in samples if each.finished), default=None)

    def _ask(self, request: Count, program: Program, inputs: Sequence[bytes], seconds: int) -> Counted:
        try:
            _, (frame,) = self.ask(request, [write_program(program), *inputs], None, seconds, COUNTS_BYTES)
        except WorkerLost as lost:
            return Counted(clues=(why_lost(lost, seconds),), finished=False)
        counted = read_counts(bytes(frame))
        known(counted.clues)
        return counted
