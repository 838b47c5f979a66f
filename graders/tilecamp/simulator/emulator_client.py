"""The judge's handle on the worker that compiles Programs and runs their PTX."""

import threading
from collections.abc import Sequence
from typing import Any, TypeVar

from tilecamp import limits
from tilecamp.records.clues import Clue, Stop, clue
from tilecamp.records.counts import Count, Counted, checked
from tilecamp.records.program import Program
from tilecamp.records.requests import Call, Emulate, HeadersWanted, Replay, Suspects
from tilecamp.sandbox.calls import Reply
from tilecamp.sandbox.policy import Powers
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault
from tilecamp.simulator.client import DeviceClient, Replayed, outputs_of, stopped
from tilecamp.simulator.precompiling import provide_headers

R = TypeVar("R")


class Emulator(DeviceClient):
    """A worker that is lost or out of time gives a Clue that is `not_graded`, and is not replaced."""

    job = "tilecamp.simulator.emulating:run"
    powers: Powers = "tools"
    _loss: Clue | None = None
    stands_in = False
    """Whether it has been asked to run what the simulator lacks."""

    def __init__(self, pool: Pool, server: str, arch: str) -> None:
        super().__init__(pool, server, arch)
        self._asking = threading.Lock()
        """One thread may ask for counts while another confirms an answer."""

    @property
    def _seconds(self) -> int:
        """Where it does the simulator's work, it has the simulator's time too."""
        return limits.EMULATE_SECONDS + limits.SIMULATE_SECONDS * self.stands_in

    def replay(
        self, program: Program, inputs: Sequence[bytes], choice: int = 0, without: int | None = None
    ) -> Replayed:
        """`without` is the position of one of the `suspects`, which is then left out of the kernel."""
        try:
            if without is None:
                self._provide_headers(program, choice)
            outcome, frames = self._ask(Emulate(self.arch, choice, without), program, *inputs)
        except Stop as stop:
            return stopped(stop.clue)
        return Replayed(outcome, outputs_of(program, frames, outcome.finished))

    def stand_in(self, request: Replay, program: Program, inputs: Sequence[bytes]) -> Replayed:
        """Simulate the launches that the simulator can run, and emulate the others."""
        self.stands_in = True
        try:
            self._provide_headers(program, request.choice)
            outcome, frames = self._ask(request, program, *inputs)
        except Stop as stop:
            return stopped(stop.clue)
        return Replayed(outcome, outputs_of(program, frames, outcome.finished))

    def count(self, program: Program, inputs: Sequence[bytes], choice: int, by_warp: bool) -> Counted:
        """Like `stand_in`, for exact counts."""
        self.stands_in = True
        try:
            self._provide_headers(program, choice)
            return checked(self._ask(Count(self.arch, choice, by_warp=by_warp), program, *inputs).value)
        except Stop as stop:
            return Counted(clues=(stop.clue,), finished=False)
        except ValueError as error:
            raise GraderFault(f"a worker sent counts that make no sense: {error}") from None

    def suspects(self, program: Program, choice: int) -> tuple[Clue, ...]:
        """What may have made the compiled code differ from the source, the likeliest first."""
        try:
            return self._ask(Suspects(choice), program).value[: limits.SUSPECTS]
        except Stop:
            return ()

    def _ask(self, request: Call[R], *given: Any) -> Reply[R]:
        with self._asking:
            if self._loss:
                raise Stop(self._loss)
            try:
                left = self._seconds - self.worker().spent
                if left <= 0:
                    raise Stop(self._lost(clue("overdue", limit=self._seconds)))
                return self.call(request, *given, seconds=left, if_lost=self._lost)
            except GraderFault as fault:
                self.disturbed, self._loss = True, clue("grader_fault", reason=fault)
                raise Stop(self._loss) from None

    def _lost(self, how: Clue) -> Clue:
        self.disturbed = True
        if how.key == "overdue":
            self._loss = clue("emulator_time", limit=self._seconds)
        else:
            self._loss = clue("worker_lost", part="emulator", cause=how.key, detail=how.detail)
        return self._loss

    def _provide_headers(self, program: Program, choice: int) -> None:
        names = self._ask(HeadersWanted(self.arch, choice), program).value
        provide_headers(self.pool, self._server, self.arch, names)
