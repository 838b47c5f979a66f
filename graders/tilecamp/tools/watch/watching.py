"""Views of an exercise's answer. It runs only in workers, as it does in a check."""

import dataclasses
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tilecamp import limits
from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import DEFAULT_SEED, cases_for, label, parse_token, shape_of, token, volume
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.exercises.syllabus import exercise_in
from tilecamp.judge.answers import as_answered
from tilecamp.judge.case_data import case_data
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.patterns import diagnose
from tilecamp.judge.scoring import worded
from tilecamp.judge.trial import severity, verdict_of
from tilecamp.languages.interface import language_named, language_of
from tilecamp.records.clues import Clue, Stop
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.records.errors import UsageError, UserError
from tilecamp.records.program import Program
from tilecamp.records.report import ExerciseResult, Finding
from tilecamp.records.settings import Settings, find_settings
from tilecamp.sandbox.pool import Pool
from tilecamp.simulator.memory import window
from tilecamp.tools.common import shared_pool
from tilecamp.tools.subject import KernelFailed, Subject, from_exercise, is_script, load_subject
from tilecamp.tools.trace.blocks import Block, block_number
from tilecamp.tools.watch.following import TapeOrder
from tilecamp.tools.watch.recorder import Recorded, WatchClient
from tilecamp.tools.watch.run import Follow, WatchedRun, fault_in, opening
from tilecamp.tools.watch.slivers import fullness, is_sliver, roomiest_first
from tilecamp.tools.watch.stage import MOST_BLOCKS
from tilecamp.tools.watch.tape import Tape
from tilecamp.tools.watch.view import StepView

SEEN_KINDS = {"unwritten", "wrong_values", "race", "out_of_range", "unwritten_read", "input_changed"}
"""The findings that a view can show."""
UNASKED_ELEMENTS, UNASKED_SECONDS, UNASKED_CASES = 1 << 20, 3, 2
"""A view that nobody asked for gets a case of so many elements, and so long to capture and to simulate."""
ASKED_ELEMENTS = 1 << 23
SCOUTED_CASES, SCOUTED_ACCESSES = 8, 300
ROOMIER_CASES = 3
"""Tried as well, in case the smallest are slivers."""


class Watcher:
    """Records one answer on one case after another."""

    def __init__(
        self, pool: Pool, exercise: Exercise, hand_in: HandIn, settings: Settings, seconds: int
    ) -> None:
        self.exercise = as_answered(exercise, hand_in)
        self._pool, self._hand_in, self._settings, self._seconds = pool, hand_in, settings, seconds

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

    def _run(self, recorder: WatchClient, case: Case, program: Program) -> WatchedRun:
        inputs, first = case_data(self.exercise, case).inputs, None
        for choice in range(program.choices):
            recorded = recorder.record(program, inputs, choice, self._seconds)
            follow = partial(_follow, self._pool, self.exercise.language, self._settings.arch, self._seconds)
            run = self._judged(case, program, recorded, partial(follow, program, inputs, choice))
            first = first or run
            if fault_in(run):
                return run
        assert first is not None
        if not first.accesses and first.clues:
            raise Stop(first.clues[0])
        return first

    def _judged(self, case: Case, program: Program, recorded: Recorded, follow: Follow) -> WatchedRun:
        """Expected values stay in this process, so wrong elements are found here."""
        clues = [seen for seen in recorded.outcome.clues if severity(seen) in ("error", "not_graded")]
        wrong, missing, expected = {}, {}, {}
        if recorded.outcome.finished and verdict_of(clues) == "pass":
            expectation = case_data(self.exercise, case).expectation
            results = expectation.compare(*recorded.outputs, outcome=recorded.outcome)
            if result := next((each for each in results if not each.right), None):
                # A view shows one fault, so it is about the first result that is wrong.
                seen = diagnose(case, expectation, results, recorded.outcome)[0]
                clues.append(seen)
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


def _follow(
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


def _elements(exercise: Exercise, case: Case) -> int:
    return sum(math.prod(shape_of(each, case)) for each in exercise.operands)


def faults_to_show(result: ExerciseResult) -> list[tuple[Finding, Case]]:
    """The findings that may have a view, with their cases. This runs nothing."""
    exercise, found = EXERCISES[result.id], []
    tokens = {each.label: each.token for each in reversed(result.cases) if each.verdict == "fail"}
    for finding in result.findings:
        if finding.kind in SEEN_KINDS and finding.case in tokens:
            case = parse_token(exercise, tokens.pop(finding.case))
            found += [(finding, case)] * (_elements(exercise, case) <= UNASKED_ELEMENTS)
    return found[:UNASKED_CASES]


def _roomier(result: ExerciseResult, than: Case) -> list[Case]:
    """Other cases that failed, and that a view has time for."""
    exercise = EXERCISES[result.id]
    failed = (each for each in result.cases if each.verdict == "fail" and not each.over_budget)
    cases = (parse_token(exercise, each.token) for each in failed)
    larger = (case for case in cases if volume(case) > volume(than))
    return roomiest_first(case for case in larger if _elements(exercise, case) <= UNASKED_ELEMENTS)[
        :ROOMIER_CASES
    ]


def view_at_fault(
    pool: Pool, result: ExerciseResult, hand_in: HandIn, settings: Settings, most_blocks: int = MOST_BLOCKS
) -> StepView | None:
    """At the first finding that can be seen. The simulator must find a fault in that case again.

    If that case is a sliver, a fuller one with the same kind of fault takes its place.
    """
    findings = {token(case): (finding, case) for finding, case in faults_to_show(result)}
    hurried = replace(settings, capture_seconds=UNASKED_SECONDS)
    exercise = dataclasses.replace(EXERCISES[result.id], file=result.file)
    watcher = Watcher(pool, exercise, hand_in, hurried, UNASKED_SECONDS)

    def at_fault(cases: list[Case]) -> Iterator[tuple[Case, WatchedRun]]:
        return (
            (case, run) for case, run in watcher.runs(cases) if isinstance(run, WatchedRun) and fault_in(run)
        )

    if (first := next(at_fault([case for _, case in findings.values()]), None)) is None:
        return None
    case, run = first
    finding, kind = findings[token(case)][0], watcher.finding(run.clues[0], case).kind
    for other, again in at_fault(_roomier(result, case)) if is_sliver(run) else ():
        found = watcher.finding(again.clues[0], other)
        if found.kind == kind and fullness(again) > fullness(run):
            case, run, finding = other, again, found
            if not is_sliver(run):
                break
    title = f"{result.id}  {label(case)}"
    return StepView(
        run, opening(run), title, finding, most_blocks=most_blocks, is_substitute=run is not first[1]
    )


def fault_view(result: ExerciseResult, folder: str | os.PathLike[str]) -> StepView | None:
    """For a check that has just failed. The view is an extra, so no failure of its own is passed on."""
    with suppress(Exception):
        if faults_to_show(result):
            path = Path(folder)
            view = view_at_fault(shared_pool(), result, read_hand_in(path), find_settings(path))
            return view if view and view.html else None
    return None


def _scouted(exercise: Exercise) -> list[Case]:
    """A few small cases, smallest first."""
    cases = sorted(cases_for(exercise, DEFAULT_SEED), key=volume)
    small = [case for case in cases if _elements(exercise, case) <= UNASKED_ELEMENTS] or cases[:1]
    return [*small[:SCOUTED_CASES], *roomiest_first(small[SCOUTED_CASES:])[:ROOMIER_CASES]]


def _asked_case(exercise: Exercise, text: str) -> Case:
    try:
        case = parse_token(exercise, text)
    except UserError as error:
        raise UsageError("bad_case", reason=error) from None
    if _elements(exercise, case) > ASKED_ELEMENTS:
        raise UsageError("viewer_large_case", most=f"{ASKED_ELEMENTS:,}")
    return case


def _view_of(subject: Subject, block: Block | None, launch: int | None) -> StepView:
    """For a case file or a script. Results are not compared with anything."""
    if subject.script and launch is not None and launch >= 0:
        subject.script.launch, launch = launch, None
    pool = shared_pool()
    program, sources = subject.capture(pool), subject.hand_in.sources
    try:
        with WatchClient(pool, subject.language, subject.arch) as recorder:
            recorded = recorder.record(program, subject.inputs, 0, limits.SIMULATE_SECONDS)
    except Stop as stop:
        clues = subject.with_refusals(pool, program, [stop.clue])
        raise KernelFailed(subject.name, subject.findings(clues)) from None
    clues = subject.with_refusals(pool, program, recorded.outcome.clues)
    clues = [seen for seen in clues if severity(seen) in ("error", "not_graded")]
    if clues and not recorded.accesses:
        raise KernelFailed(subject.name, subject.findings(clues))
    arranges = language_of(program.kernels[0]).arranges
    arranged = [each.kernel for each in recorded.launches if arranges]
    follow = partial(
        _follow, pool, subject.language, subject.arch, limits.SIMULATE_SECONDS, program, subject.inputs, 0
    )
    run = WatchedRun(
        recorded.launches, recorded.accesses, lambda file: sources.get(file, ""), follow, arranged, clues
    )
    return StepView(
        run, opening(run, block, launch), subject.label, next(iter(subject.findings(clues)), None)
    )


def watch(
    exercise: str,
    folder: str | os.PathLike[str] = ".",
    case: str | None = None,
    block: Block | None = None,
    *,
    launch: int | None = None,
    arguments: Sequence[str] = (),
    kernel_name: str | None = None,
) -> StepView:
    """Step through each block of an answer on the simulator, with its values and where they came from.

    `case` is a token such as "N=300,BLOCK_N=128". Without it, this takes the smallest of a few small cases
    that has a fault to show, or else one with several blocks. It prefers those that are not mostly padding.
    Raises UserError if there is nothing to see.
    In place of an exercise it takes a case file, or a script with its `arguments` and a `kernel_name`.
    """
    if is_script(exercise) or Path(exercise).suffix.lower() == ".json" or arguments or kernel_name:
        return _view_of(load_subject(exercise, folder, case, arguments, kernel_name), block, launch)
    path = Path(folder)
    spec = exercise_in(path, exercise)
    if not path.is_dir():
        raise UsageError("not_a_folder", folder=path)
    cases = _scouted(spec) if case is None else [_asked_case(spec, case)]
    watcher = Watcher(shared_pool(), spec, read_hand_in(path), find_settings(path), limits.SIMULATE_SECONDS)
    runs, obstacles = [], []
    for tried, run in watcher.runs(cases):
        if isinstance(run, Clue):
            obstacles.append((run, tried))
            continue
        runs.append((tried, run))
        is_long = sum(len(each.accesses) for _, each in runs) > SCOUTED_ACCESSES
        if not is_sliver(run) and (is_long or fault_in(run)):
            break
    if not runs:
        seen, tried = obstacles[0]
        if severity(seen) == "not_graded":
            subject, pool = from_exercise(spec, path, tried), shared_pool()
            seen = subject.with_refusals(pool, subject.capture(pool), [seen])[0]
        raise KernelFailed(exercise, [watcher.finding(seen, tried)])
    chosen, run = max(runs, key=lambda pair: _interest(pair[1], block))
    finding = watcher.finding(run.clues[0], chosen) if run.clues else None
    return StepView(run, opening(run, block, launch), f"{exercise}  {label(chosen)}", finding)


def _interest(run: WatchedRun, block: Block | None) -> tuple[bool, bool, float, int]:
    grids = [launch.grid for launch in run.launches]
    has_block = block is None or any(block_number(block, grid) is not None for grid in grids)
    return has_block, bool(run.clues), fullness(run), min(max(map(math.prod, grids), default=0), 3)
