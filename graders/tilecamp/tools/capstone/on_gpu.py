"""The handle on the GPU's worker. It is confined, so it is sent the weights and opens no file of theirs."""

from collections.abc import Mapping

from tilecamp import limits
from tilecamp.clues import clue
from tilecamp.devices.clients import Client, known
from tilecamp.devices.cuda.lock import turn
from tilecamp.devices.cuda.probe import Card
from tilecamp.devices.protocol import Answer as Done
from tilecamp.program import write_program
from tilecamp.tools.capstone.answers import Answer
from tilecamp.tools.capstone.models import RANDOM, Llama
from tilecamp.tools.capstone.protocol import Build, Compile, Generate, Generated, Remark, Weight
from tilecamp.workers.policy import Powers
from tilecamp.workers.pool import START_SECONDS, Pool
from tilecamp.workers.worker import GraderFault, WorkerLost

SECONDS_A_TOKEN = 3
"""Each token is decoded about thirty times, to be checked and timed."""


class ModelOnGpu(Client):
    job = "tilecamp.tools.capstone.gpu_job:run"
    powers: Powers = "gpu"

    def __init__(self, pool: Pool, card: Card) -> None:
        super().__init__(pool, "gpu", card.arch)
        self._card = card

    def run(self, llama: Llama, answers: Mapping[str, Answer], request: Generate) -> Generated:
        """Raises GraderFault if the worker stops, unless that is because a kernel never ends."""
        owned = [(name, program) for name, answer in answers.items() for program in answer.programs]
        try:
            self._send_model(llama)
            frames = [write_program(program) for _, program in owned]
            self.ask(Compile(tuple(name for name, _ in owned)), frames, Done, limits.COMPILE_SECONDS)
        except WorkerLost as lost:
            raise _fault(lost) from None
        seconds = 3 * limits.GPU_RUN_SECONDS + SECONDS_A_TOKEN * request.count
        with turn(self._card.uuid):
            try:
                generated: Generated = self.ask(request, [], Generated, seconds)[0]
            except WorkerLost as lost:
                if lost.clue.key != "overdue":
                    raise _fault(lost) from None
                return Generated(remarks=(Remark(clue("gpu_hang", limit=seconds)),))
        known([remark.clue for remark in generated.remarks])
        return generated

    def _send_model(self, llama: Llama) -> None:
        self.ask(Build(dict(llama.config)), [], Done, START_SECONDS)
        if llama.name not in RANDOM:
            import torch

            for name, parameter in llama.load().named_parameters():
                data = parameter.contiguous().view(-1).view(torch.uint8).numpy()
                self.ask(Weight(name), [data], Done, START_SECONDS)


def _fault(lost: WorkerLost) -> GraderFault:
    said = lost.clue.detail.strip().rpartition("\n")[2]
    return GraderFault(f"the GPU worker stopped: {said or lost}")
