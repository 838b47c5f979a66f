"""The command's handle on the GPU worker that repeats and times Programs."""

from collections.abc import Sequence

from tilecamp import limits
from tilecamp.clues import Clue, Stop
from tilecamp.devices.clients import as_array, known
from tilecamp.devices.cuda.client import Cuda
from tilecamp.devices.cuda.lock import turn
from tilecamp.dtypes import DTYPES, Array
from tilecamp.program import Program, write_program
from tilecamp.records import Record
from tilecamp.tools.determinism.report import Repeats
from tilecamp.workers.worker import WorkerLost


class Repeat(Record, frozen=True, tag=True):
    """Frames: a Program and its inputs. Reply: Repeated, and the bytes of each output of the first run."""

    runs: int


class Repeated(Record, frozen=True):
    repeats: Repeats | None = None
    microseconds: tuple[float, ...] = ()
    failure: Clue | None = None


class RepeatingCuda(Cuda):
    job = "tilecamp.tools.determinism.gpu_job:run"

    def repeat(self, program: Program, inputs: Sequence[bytes], runs: int) -> tuple[Repeated, list[Array]]:
        """Raises Stop if the Program fails."""
        self.prepare([program])
        size = sum(view.size * DTYPES[view.dtype].itemsize for view in program.outputs)
        frames = [write_program(program), *inputs]
        with turn(self.card.uuid):
            try:
                reply, outputs = self.ask(Repeat(runs), frames, Repeated, 3 * limits.GPU_RUN_SECONDS, size)
            except WorkerLost as lost:
                reply = Repeated(failure=self._loss(lost, program))
            if reply.failure:
                self._recover(known([reply.failure]))
                raise Stop(reply.failure)
        views = zip(outputs, program.outputs, strict=True)
        return reply, [as_array(frame, view.dtype, view.shape) for frame, view in views]
