"""The three stages of grading that need workers. Each takes and gives plain data, so it can run anywhere."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol, TypeVar

from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.gpu.client import start_ahead
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.identity import toolchain
from tilecamp.judge.speed import measure_speed
from tilecamp.judge.trial import Trial
from tilecamp.records.base import Record
from tilecamp.records.clues import Clue
from tilecamp.records.program import Program
from tilecamp.records.report import CompiledState, SpeedMark
from tilecamp.sandbox.pool import Pool

T = TypeVar("T")

GPU_SHARERS = 8
"""The most workers that hold memory on one GPU. They compile side by side, and take turns to run."""


class Captures(Record, frozen=True):
    trials: list[Trial]
    warnings: list[Clue]
    output: str


class CaseReplay(Record, frozen=True):
    clues: tuple[Clue, ...]
    max_error: float | None
    compared: bool


class Replays(Record, frozen=True):
    """All that follows from an exercise's cases and their Programs."""

    cases: tuple[CaseReplay, ...]
    hashes: tuple[str, ...]
    output: str
    repeatable: bool
    """False if a case was not graded, a worker was lost or the GPU faulted: another run may differ."""
    compiled: CompiledState = ""


class Stages(Protocol):
    """Safe to use from several threads. Each stage raises GraderFault for a failure of ours."""

    def toolchain(self) -> str:
        """The driver and the compilers of the GPU that replays."""

    def capture(
        self,
        exercise: Exercise,
        conditions: Conditions,
        hand_in: HandIn,
        cases: Sequence[Case],
        vary_options: bool,
    ) -> Captures:
        """`vary_options` also looks for block sizes that the answer ignores."""

    def replay(
        self,
        exercise: Exercise,
        conditions: Conditions,
        cases: Sequence[Case],
        programs: Sequence[Program | None],
    ) -> Replays:
        """In workers that see these Programs and no others. The listed cases come first."""

    def time(self, exercise: Exercise, conditions: Conditions, hand_in: HandIn, trial: Trial) -> SpeedMark:
        """`trial` is the capture of the speed case."""

    def whole(self, exercise: Exercise, conditions: Conditions, job: Callable[..., T], *arguments: Any) -> T:
        """Call `job(pool, exercise, conditions, *arguments)` where the workers and the device are.

        It is for work that someone waits for, whose stages overlap. The job must be a module's own function,
        and cannot count on the seed in its conditions.
        """


class LocalStages:
    """On this machine, `jobs` at a time."""

    def __init__(self, pool: Pool, jobs: int) -> None:
        self._pool = pool
        self._jobs = threading.Semaphore(jobs)
        self._sharers = threading.Semaphore(GPU_SHARERS)
        self._asking = threading.Lock()
        self._spares = min(jobs, GPU_SHARERS) // 2

    def toolchain(self) -> str:
        with self._asking:
            return toolchain()

    def capture(
        self,
        exercise: Exercise,
        conditions: Conditions,
        hand_in: HandIn,
        cases: Sequence[Case],
        vary_options: bool,
    ) -> Captures:
        with self._jobs, Examiner(self._pool, exercise, hand_in, conditions) as examiner:
            trials = examiner.capture_all(cases)
            warnings = examiner.ignored_options(trials) if vary_options else []
        return Captures(trials, warnings, examiner.output)

    def replay(
        self,
        exercise: Exercise,
        conditions: Conditions,
        cases: Sequence[Case],
        programs: Sequence[Program | None],
    ) -> Replays:
        with self._device(exercise, conditions) as examiner:
            trials = examiner.replay(cases, programs)
            hashes = examiner.log_hashes(trials)
        graded = all(trial.verdict != "not_graded" for trial in trials if trial.program)
        found = tuple(CaseReplay(tuple(trial.clues), trial.max_error, trial.compared) for trial in trials)
        return Replays(found, hashes, examiner.output, graded and not examiner.disturbed, examiner.compiled)

    def time(self, exercise: Exercise, conditions: Conditions, hand_in: HandIn, trial: Trial) -> SpeedMark:
        assert exercise.benchmark
        with self._device(exercise, conditions, timed=True) as examiner:
            return measure_speed(examiner.gpu, exercise, exercise.benchmark, hand_in, trial)

    def whole(self, exercise: Exercise, conditions: Conditions, job: Callable[..., T], *arguments: Any) -> T:
        with self._slot(exercise, conditions):
            return job(self._pool, exercise, conditions, *arguments)

    @contextmanager
    def _device(self, exercise: Exercise, conditions: Conditions, timed: bool = False) -> Iterator[Examiner]:
        with (
            self._slot(exercise, conditions),
            Examiner(self._pool, exercise, HandIn({}), conditions, timed=timed) as examiner,
        ):
            yield examiner

    @contextmanager
    def _slot(self, exercise: Exercise, conditions: Conditions) -> Iterator[None]:
        with ExitStack() as held:
            if conditions.card:
                held.enter_context(self._sharers)
                start_ahead(self._pool, exercise.language, self._spares)
            held.enter_context(self._jobs)
            yield
