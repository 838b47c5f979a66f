"""The judge's handles on the workers that need no GPU, and what they share with the one that does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tilecamp import limits
from tilecamp.clues import Clue, clue
from tilecamp.devices.outcome import Outcome, Padding
from tilecamp.devices.protocol import Answer, Fingerprint, Refusals, Replay
from tilecamp.dtypes import DTYPES, Array
from tilecamp.messages import catalogue
from tilecamp.program import Program, write_program
from tilecamp.workers.policy import Powers
from tilecamp.workers.pool import Pool
from tilecamp.workers.worker import GraderFault, Worker, WorkerLost


@dataclass(frozen=True)
class Replayed:
    outcome: Outcome
    outputs: Sequence[Array] = ()


def stopped(reason: Clue) -> Replayed:
    return Replayed(Outcome(finished=False, clues=(reason,)))


def as_array(frame: bytearray, dtype: str, shape: Sequence[int]) -> Array:
    if len(frame) != math.prod(shape) * DTYPES[dtype].itemsize:
        raise GraderFault("a worker sent a tensor of the wrong size")
    return np.frombuffer(frame, DTYPES[dtype]).reshape(shape)


def known(clues: Sequence[Clue]) -> tuple[Clue, ...]:
    for seen in clues:
        if seen.key not in catalogue():
            raise GraderFault(f"a worker sent the unknown message {seen.key}")
    return tuple(clues)


class Client:
    """Starts its worker when first needed, and a new one after that is lost."""

    job: str
    powers: Powers

    def __init__(self, pool: Pool, server: str, arch: str) -> None:
        self.pool = pool
        self.arch = arch
        self.output = ""
        """The start of what kernels printed."""
        self.disturbed = False
        """Whether a worker was ever lost or replaced."""
        self._server = server
        self._worker: Worker | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()
            self.output = self.output or worker.output

    def worker(self) -> Worker:
        if self._worker is None:
            self._worker = self.pool.start(self._server, self.job, self.powers)
        return self._worker

    def ask(
        self, request: object, frames: Sequence[Any], reply: Any, seconds: float, extra_bytes: int = 0
    ) -> tuple[Any, list[bytearray]]:
        worker = self.worker()
        try:
            worker.send(request, *frames)
            return worker.receive(reply, seconds, extra_bytes)
        except WorkerLost:
            self.disturbed = True
            self.close()
            raise

    def run_program(
        self, request: Replay, program: Program, inputs: Sequence[bytes], seconds: float
    ) -> Replayed:
        size = sum(view.size * DTYPES[view.dtype].itemsize for view in program.outputs)
        outcome, frames = self.ask(request, [write_program(program), *inputs], Outcome, seconds, size)
        known(outcome.clues)
        if len(frames) != (len(program.outputs) if outcome.finished else 0):
            raise GraderFault("a worker sent the wrong number of outputs")
        views = zip(frames, program.outputs, strict=False)
        return Replayed(outcome, [as_array(frame, view.dtype, view.shape) for frame, view in views])


def _our_loss(lost: WorkerLost, part: str) -> Clue:
    """No student code runs in these workers, so their death is ours to answer for."""
    return clue(
        "worker_lost",
        part=part,
        cause=" ".join([lost.clue.key, *lost.clue.values.values()]),
        detail=lost.clue.detail,
    )


class Simulator(Client):
    job = "tilecamp.devices.simulator.job:run"
    powers: Powers = "compute"
    _out_of_time = False

    def replay(
        self,
        program: Program,
        inputs: Sequence[bytes],
        choice: int = 0,
        padding: Padding | None = None,
        shuffle: int | None = None,
    ) -> Replayed:
        if not self._out_of_time:
            try:
                left = limits.SIMULATE_SECONDS - self.worker().spent
                # A quick reply comes before the clock is looked at.
                if left > 0:
                    request = Replay(self.arch, choice, padding, shuffle)
                    return self.run_program(request, program, inputs, left)
            except WorkerLost as lost:
                if lost.clue.key != "overdue":
                    return stopped(
                        lost.clue if lost.clue.key == "output_limit" else _our_loss(lost, "simulator")
                    )
            self._out_of_time = self.disturbed = True
        return stopped(clue("simulator_time", limit=limits.SIMULATE_SECONDS))


class Inspector(Client):
    job = "tilecamp.devices.inspection:run"
    powers: Powers = "tools"
    _lost: Clue | None = None

    def refusals(self, program: Program) -> tuple[Clue, ...]:
        if self._lost is None:
            try:
                answer, _ = self.ask(
                    Refusals(self.arch), [write_program(program)], Answer, limits.COMPILE_SECONDS
                )
            except WorkerLost as lost:
                self._lost = _our_loss(lost, "compiler")
            else:
                if answer.clues:
                    self.pool.require_room()
                return known(answer.clues)
        return (self._lost,)

    def fingerprint(self, programs: Sequence[Program]) -> str:
        """The hash of these Programs, or nothing if one of them is refused."""
        try:
            answer, _ = self.ask(
                Fingerprint(), [*map(write_program, programs)], Answer, limits.COMPILE_SECONDS
            )
        except WorkerLost as lost:
            raise GraderFault(f"the kernel could not be hashed ({lost})") from None
        return str(answer.text)
