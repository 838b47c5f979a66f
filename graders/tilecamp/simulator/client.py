"""The judge's handles on the workers that need no GPU, and what they share with the one that does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tilecamp import limits
from tilecamp.records.clues import Clue, Stop, clue
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.records.evidence import Evidence
from tilecamp.records.outcome import Outcome, Padding
from tilecamp.records.program import Program
from tilecamp.records.requests import UNPLACED, Fingerprint, Follow, HeadersWanted, Locate, Refusals, Replay
from tilecamp.sandbox.calls import Client
from tilecamp.sandbox.policy import Powers
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault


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


def outputs_of(program: Program, frames: Sequence[bytearray], finished: bool = True) -> list[Array]:
    if len(frames) != (len(program.outputs) if finished else 0):
        raise GraderFault("a worker sent the wrong number of outputs")
    return [
        as_array(frame, view.dtype, view.shape) for frame, view in zip(frames, program.outputs, strict=False)
    ]


class DeviceClient(Client):
    """A Client whose worker stands for a GPU of one architecture, or holds one."""

    powers: Powers = "compute"

    def __init__(self, pool: Pool, server: str, arch: str) -> None:
        super().__init__(pool, server, self.job, self.powers)
        self.arch = arch


def out_of_time(seconds: int, how: Clue) -> Clue:
    """Why a tool's simulation gave no result, given how its worker was lost."""
    return clue("simulator_time", limit=seconds) if how.key == "overdue" else how


def _our_loss(part: str, how: Clue) -> Clue:
    """No student code runs in these workers, so their death is ours to answer for."""
    return clue("worker_lost", part=part, cause=" ".join([how.key, *how.values.values()]), detail=how.detail)


class Simulator(DeviceClient):
    job = "tilecamp.simulator.job:run"
    patience: int | None = None
    """Unless it is None, a replay that would take many steps stops with `case_put_off`."""
    _out_of_time = False

    def replay(
        self,
        program: Program,
        inputs: Sequence[bytes],
        choice: int = 0,
        padding: Padding | None = None,
        shuffle: int | None = None,
    ) -> Replayed:
        left = 0 if self._out_of_time else limits.SIMULATE_SECONDS - self.worker().spent
        if left <= 0:
            return stopped(self._lost(clue("overdue", limit=limits.SIMULATE_SECONDS)))
        request = Replay(self.arch, choice, padding, shuffle, self.patience)
        try:
            outcome, frames = self.call(request, program, *inputs, seconds=left, if_lost=self._lost)
        except Stop as stop:
            return stopped(stop.clue)
        return Replayed(outcome, outputs_of(program, frames, outcome.finished))

    def follow(
        self,
        program: Program,
        inputs: Sequence[bytes],
        choice: int,
        output: int,
        elements: Sequence[int],
        by_blocks: bool,
    ) -> Evidence:
        """It is empty if the run cannot be followed, for whatever reason. No verdict depends on it."""
        if self._out_of_time:
            return Evidence()
        request = Follow(self.arch, choice, output, tuple(elements), by_blocks)
        try:
            return self.call(
                request, program, *inputs, seconds=limits.FOLLOWING_SECONDS, if_lost=lambda how: how
            ).value
        except Stop:
            return Evidence()

    def _lost(self, how: Clue) -> Clue:
        if how.key != "overdue":
            return how if how.key == "output_limit" else _our_loss("simulator", how)
        self._out_of_time = self.disturbed = True
        return clue("simulator_time", limit=limits.SIMULATE_SECONDS)


class Inspector(DeviceClient):
    job = "tilecamp.languages.inspection:run"
    powers: Powers = "tools"
    _loss: Clue | None = None

    def refusals(self, program: Program) -> tuple[Clue, ...]:
        if self._loss:
            return (self._loss,)
        try:
            found, _ = self.call(
                Refusals(self.arch), program, seconds=limits.COMPILE_SECONDS, if_lost=self._lost
            )
        except Stop as stop:
            found = (stop.clue,)
        if found and not self._loss:
            self.pool.require_room()
        return found

    def placed_refusals(self, program: Program) -> list[Clue]:
        """Each at its statement. This may compile many times, so it suits a tool that runs one case."""
        found = self.refusals(program)
        return [self.located(program, seen) if seen.key in UNPLACED else seen for seen in found]

    def located(self, program: Program, refusal: Clue) -> Clue:
        """The refusal stands as it is if the search fails, or even if it crashes the compiler."""
        request, seconds = Locate(self.arch), limits.LOCATING_SECONDS
        try:
            return self.call(request, program, seconds=seconds, if_lost=lambda how: how).value or refusal
        except Stop:
            return refusal

    def headers(self, program: Program) -> tuple[str, ...]:
        """The names of the precompiled headers that would make it quicker to compile."""
        request, seconds = HeadersWanted(self.arch), limits.COMPILE_SECONDS
        try:
            return self.call(request, program, seconds=seconds, if_lost=lambda how: how).value
        except Stop:
            return ()

    def fingerprint(self, programs: Sequence[Program], former: bool) -> str:
        """The hash of these Programs, or nothing if one of them is refused."""
        try:
            return self.call(Fingerprint(former), *programs, seconds=limits.COMPILE_SECONDS).value
        except Stop:
            return ""

    def _lost(self, how: Clue) -> Clue:
        self._loss = _our_loss("compiler", how)
        return self._loss
