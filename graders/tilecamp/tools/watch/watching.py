"""Views of an exercise's answer. It runs only in workers, as it does in a check."""

import dataclasses
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tilecamp import limits
from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import DEFAULT_SEED, cases_for, label, parse_token, shape_of, token, volume
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.exercises.syllabus import exercise_in
from tilecamp.judge.trial import severity
from tilecamp.languages.interface import language_of
from tilecamp.messages import kind_of
from tilecamp.records.clues import Clue, Site, Stop
from tilecamp.records.errors import UsageError
from tilecamp.records.report import ExerciseResult, Finding
from tilecamp.records.settings import Settings, find_settings
from tilecamp.sandbox.pool import Pool
from tilecamp.tools.common import shared_pool
from tilecamp.tools.failures import KernelFailed, typed_case
from tilecamp.tools.subject import Subject, from_exercise, is_script, is_worth_compiling, load_subject
from tilecamp.tools.trace.blocks import Block, block_number
from tilecamp.tools.watch.recorder import WatchClient
from tilecamp.tools.watch.run import WatchedRun, fault_in, opening
from tilecamp.tools.watch.slivers import fullness, is_sliver, roomiest_first
from tilecamp.tools.watch.stage import MOST_BLOCKS
from tilecamp.tools.watch.view import StepView
from tilecamp.tools.watch.watcher import Watcher, follow_in_worker

SEEN_KINDS = {"unwritten", "wrong_values", "race", "out_of_range", "unwritten_read", "input_changed"}
"""The findings that a view can show."""
UNASKED_ELEMENTS, UNASKED_SECONDS, UNASKED_CASES = 1 << 20, 3, 2
"""A view that nobody asked for gets a case of so many elements, and so long to capture and to simulate."""
ASKED_ELEMENTS = 1 << 23
SCOUTED_CASES, SCOUTED_ACCESSES = 8, 300
ROOMIER_CASES = 3
"""Larger cases that are tried too, in case the smallest are mostly padding."""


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
    finding, kind = findings[token(case)][0], kind_of(run.clues[0].key)
    for other, again in at_fault(_roomier(result, case)) if is_sliver(run) else ():
        if kind_of(again.clues[0].key) == kind and fullness(again) > fullness(run):
            case, run = other, again
            if not is_sliver(run):
                break
    focus, is_substitute = opening(run), run is not first[1]
    if focus.remark and finding.kind == kind:
        # The check has already looked for the cause of a wrong result.
        site = Site(finding.file, finding.line) if finding.file and finding.line else None
        focus = dataclasses.replace(focus, site=site)
    if is_substitute:
        finding = watcher.finding(replace(run.clues[0], site=focus.site), case)
    title = f"{result.id}  {label(case)}"
    return StepView(
        run, focus, title, finding, most_blocks=most_blocks, is_substitute=is_substitute, follows_check=True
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
    case = typed_case(exercise, text)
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
        follow_in_worker,
        pool,
        subject.language,
        subject.arch,
        limits.SIMULATE_SECONDS,
        program,
        subject.inputs,
        0,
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
    run = watcher.with_cause(chosen, run)
    # The simulator runs kernels that the compiler refuses, and a view of one must not look like a pass.
    if is_worth_compiling(clues := run.clues):
        subject, pool = from_exercise(spec, path, chosen), shared_pool()
        clues = subject.with_refusals(pool, subject.capture(pool), clues)
    # A fault may keep a case from running at all, as a Triton tile that is no power of two does.
    faults = [(seen, chosen) for seen in clues] + [each for each in obstacles if severity(each[0]) == "error"]
    finding = watcher.finding(*faults[0]) if faults else None
    return StepView(run, opening(run, block, launch), f"{exercise}  {label(chosen)}", finding)


def _interest(run: WatchedRun, block: Block | None) -> tuple[bool, bool, float, int]:
    grids = [launch.grid for launch in run.launches]
    has_block = block is None or any(block_number(block, grid) is not None for grid in grids)
    return has_block, bool(run.clues), fullness(run), min(max(map(math.prod, grids), default=0), 3)
