"""The judge on this machine, with workers that stay warm from one call to the next."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from msgspec.structs import replace

from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.exercises.syllabus import exercise_in
from tilecamp.judge.answers import answer_files, as_answered
from tilecamp.judge.benchmark import run_benchmark
from tilecamp.judge.conditions import Conditions, conditions_for
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.grading import check_exercise, check_rows, fault_clue, report_on
from tilecamp.judge.trial import Trial
from tilecamp.records.clues import clue
from tilecamp.records.report import Device, ExerciseResult, Finding, Report, finding
from tilecamp.records.settings import DeviceChoice, find_settings
from tilecamp.sandbox.worker import GraderFault
from tilecamp.student.notebook import validating
from tilecamp.student.progress import Snapshot, snapshot
from tilecamp.student.runners.interface import Benchmarked, Checking, faults_among, listed_cases
from tilecamp.tools.common import device_choice, shared_pool

_validated: dict[tuple[str, Snapshot, Conditions], ExerciseResult] = {}
"""Under Validate, a log's cell needs the result that the cell above it has just had."""


def student_conditions(
    folder: Path, device: str | None, seed: int = DEFAULT_SEED, full: bool = False
) -> Conditions:
    return conditions_for(find_settings(folder), device_choice(device), seed, full)


@contextmanager
def stopping_workers() -> Iterator[None]:
    """An interrupt ends every worker. The next call starts new ones."""
    try:
        yield
    except KeyboardInterrupt:
        if shared_pool.cache_info().currsize:
            pool = shared_pool()
            shared_pool.cache_clear()
            pool.close()
        raise


@dataclass(frozen=True)
class LocalRunner:
    device: DeviceChoice

    def report(self, asked: Checking) -> Report:
        folder, cases, logs = asked.folder, asked.cases, asked.logs
        pool, conditions = shared_pool(), student_conditions(folder, self.device, asked.seed, asked.full)
        if not (cases or asked.full or validating()) and logs is None:
            conditions = dataclasses.replace(conditions, hasty=True)

        def judge(exercise: Exercise, hand_in: HandIn) -> ExerciseResult:
            if cases or not validating():
                return check_exercise(pool, exercise, hand_in, conditions, cases)
            key = exercise.id, snapshot(folder, answer_files(exercise, hand_in)), conditions
            if key not in _validated:
                _validated[key] = check_exercise(pool, exercise, hand_in, conditions)
            return _validated[key]

        # In a thread of its own, the judge cannot hold up an interrupt while it waits for a compiler.
        thread = ThreadPoolExecutor(1)
        with stopping_workers():
            run_rows = partial(check_rows, pool, conditions)
            outcome = thread.submit(
                report_on, folder, asked.exercises, conditions, judge, logs is not None, run_rows, logs or ()
            )
            thread.shutdown(wait=False)
            report = outcome.result()
        notices = [finding(clue("unconfined", reason=pool.why_unconfined))] if pool.why_unconfined else []
        return replace(report, findings=(*report.findings, *notices))

    def faults(self, folder: Path, exercise: Exercise, cases: Sequence[Case]) -> Sequence[Finding] | None:
        hand_in = read_hand_in(folder)
        conditions = dataclasses.replace(student_conditions(folder, self.device), hasty=True)
        trials = _listed_trials(exercise.id, conditions, tuple(hand_in.sources.items()), folder)
        return faults_among(trials, exercise, hand_in, cases)

    def benchmark(
        self,
        folder: Path,
        exercise: Exercise,
        autotune: bool,
        starting: Callable[[Device], object],
        progress: Callable[[object], object],
    ) -> Benchmarked:
        assert exercise.benchmark
        # Timing needs the reference, and PyTorch's way to the result, and a private exercise withholds both.
        conditions = student_conditions(folder, "cpu" if exercise.stored else self.device)
        if conditions.missing_gpu:
            return Benchmarked(None, [finding(clue("no_gpu", reason=conditions.missing_gpu))])
        starting(conditions.suiting(exercise).device)
        try:
            with stopping_workers():
                hand_in = read_hand_in(folder)
                log, findings = run_benchmark(
                    shared_pool(), exercise, exercise.benchmark, hand_in, conditions, autotune, progress
                )
        except (GraderFault, OSError) as error:
            return Benchmarked(None, [finding(fault_clue(error))])
        return Benchmarked(log, findings)


@lru_cache(maxsize=4)
def _listed_trials(
    name: str, conditions: Conditions, sources: tuple[tuple[str, str], ...], folder: Path
) -> list[Trial]:
    """All listed cases at once, since a GPU compiles them side by side. An edit changes `sources`."""
    hand_in = HandIn(dict(sources), read_hand_in(folder).refused)
    exercise = as_answered(exercise_in(folder, name), hand_in)
    cases = listed_cases(exercise)
    problem = clue("no_gpu", reason=conditions.missing_gpu)
    if not conditions.missing_gpu:
        try:
            with Examiner(shared_pool(), exercise, hand_in, conditions) as examiner:
                return examiner.examine(cases)
        except GraderFault as error:
            problem = fault_clue(error)
    return [Trial(case, clues=[problem]) for case in cases]
