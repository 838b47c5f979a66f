"""Records an exercise's answer on some cases, and finds the elements that it gets wrong."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises.cases import token
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.judge.answers import as_answered
from tilecamp.judge.case_data import case_data
from tilecamp.judge.causes import explain_wrong_result
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.patterns import diagnose
from tilecamp.judge.scoring import worded
from tilecamp.judge.trial import Trial, severity, verdict_of
from tilecamp.languages.interface import language_named
from tilecamp.records.clues import Clue, Stop
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.records.program import Program
from tilecamp.records.report import Finding
from tilecamp.records.settings import Settings
from tilecamp.sandbox.pool import Pool
from tilecamp.simulator.client import Simulator
from tilecamp.simulator.memory import window
from tilecamp.tools.watch.following import TapeOrder
from tilecamp.tools.watch.recorder import Recorded, WatchClient
from tilecamp.tools.watch.run import Follow, WatchedRun, fault_in
from tilecamp.tools.watch.tape import Tape


class Watcher:
    """Records one answer on one case after another."""

    def __init__(
        self, pool: Pool, exercise: Exercise, hand_in: HandIn, settings: Settings, seconds: int
    ) -> None:
        self.exercise = as_answered(exercise, hand_in)
        self._pool, self._hand_in, self._settings, self._seconds = pool, hand_in, settings, seconds
        self._faulty: dict[str, tuple[Trial, str]] = {}
        """By a case's token: its Trial, and the architecture that it ran on."""

    def runs(self, cases: list[Case]) -> Iterator[tuple[Case, WatchedRun | Clue]]:
        """A Clue says why a case has no Run. Of an autotuner's candidates, the first to fail is taken."""
        exercise, pool = self.exercise, self._pool
        with Examiner(pool, exercise, self._hand_in, Conditions(self._settings)) as examiner:
            trials = list(examiner.capture(cases))
        with WatchClient(pool, exercise.language, examiner.conditions.settings.arch) as recorder:
            for trial in trials:
                try:
                    if trial.program is None:
                        raise Stop(trial.clues[0])
                    yield trial.case, self._run(recorder, trial.case, trial.program)
                except Stop as stop:
                    yield trial.case, stop.clue
                if recorder.disturbed:
                    return

    def finding(self, seen: Clue, case: Case) -> Finding:
        return worded(seen, self.exercise, self._hand_in, case)

    def with_cause(self, case: Case, run: WatchedRun) -> WatchedRun:
        """The run, with a wrong result blamed on the line that a check would name. It runs again."""
        trial, arch = self._faulty.get(token(case), (None, ""))
        if trial is None or trial.wrong is None:
            return run
        with Simulator(self._pool, self.exercise.language, arch) as simulator:
            explain_wrong_result(simulator, self.exercise, [trial])
        return dataclasses.replace(run, clues=trial.clues[:1])

    def _run(self, recorder: WatchClient, case: Case, program: Program) -> WatchedRun:
        inputs, first = case_data(self.exercise, case).inputs, None
        for choice in range(program.choices):
            recorded = recorder.record(program, inputs, choice, self._seconds)
            follow = partial(
                follow_in_worker, self._pool, self.exercise.language, recorder.arch, self._seconds
            )
            trial = Trial(case, program, outcome=recorded.outcome, choice=choice)
            run = self._judged(trial, program, recorded, partial(follow, program, inputs, choice))
            first = first or run
            if fault_in(run):
                self._faulty[token(case)] = trial, recorder.arch
                return run
        assert first is not None
        if not first.accesses and first.clues:
            raise Stop(first.clues[0])
        return first

    def _judged(self, trial: Trial, program: Program, recorded: Recorded, follow: Follow) -> WatchedRun:
        """Expected values stay in this process, so wrong elements are found here."""
        clues = [seen for seen in recorded.outcome.clues if severity(seen) in ("error", "not_graded")]
        case, wrong, missing, expected = trial.case, {}, {}, {}
        if recorded.outcome.finished and verdict_of(clues) == "pass":
            expectation = case_data(self.exercise, case).expectation
            results = expectation.compare(*recorded.outputs, outcome=recorded.outcome)
            if result := next((each for each in results if not each.right), None):
                # A view shows one fault, so it is about the first result that is wrong.
                trial.clues = [
                    *diagnose(case, expectation, results, recorded.outcome),
                    *recorded.outcome.clues,
                ]
                trial.wrong = result.sample()
                clues.append(seen := trial.clues[0])
                absent = result.wrong if seen.key == "update_missing" else result.unwritten
                moved = partial(_in_tensors, result.number, program, recorded)
                wrong = {key: np.flatnonzero(each) for key, each in moved(result.wrong & ~absent).items()}
                missing = {key: np.flatnonzero(each) for key, each in moved(absent).items()}
                expected = {key: each.ravel()[wrong[key]] for key, each in moved(result.expected).items()}
        arranged = [
            each.kernel for each in recorded.launches if language_named(self.exercise.language).arranges
        ]
        sources = self._hand_in.sources
        return WatchedRun(
            recorded.launches,
            recorded.accesses,
            lambda file: sources.get(file, ""),
            follow,
            arranged,
            clues,
            wrong,
            missing,
            expected,
        )


def follow_in_worker(
    pool: Pool,
    language: str,
    arch: str,
    seconds: int,
    program: Program,
    inputs: Sequence[bytes],
    choice: int,
    order: TapeOrder,
) -> Tape:
    with WatchClient(pool, language, arch) as client:
        return client.follow(program, inputs, choice, seconds, order)


def _in_tensors(
    result: int, program: Program, recorded: Recorded, marked: Array
) -> dict[tuple[int, str], Array]:
    """From an array like a result to one like the tensor of the last launch that has it, in any shape."""
    output = program.outputs[result]
    size = program.storage_bytes[output.storage]
    storage = np.zeros(size // DTYPES[output.dtype].itemsize, marked.dtype)
    window(storage, output)[...] = marked
    for number, launch in reversed(list(enumerate(recorded.launches))):
        for tensor in launch.tensors:
            view = tensor.view
            if (view.storage, view.dtype) == (output.storage, output.dtype) and view.end_byte <= size:
                return {(number, tensor.name): window(storage, view)}
    return {}
