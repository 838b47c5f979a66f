"""The judge's two entry points: a student's check, and the grading of a hand-in."""

import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.exercises.cases import cases_for
from tilecamp.exercises.spec import Case, Exercise, TaskLog
from tilecamp.judge.answers import as_answered
from tilecamp.judge.conditions import Conditions, versions
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.log_signing import SignatureRules
from tilecamp.judge.logs import mark_log
from tilecamp.judge.scoring import score
from tilecamp.judge.task_logs import mark_task_log
from tilecamp.judge.trial import Trial
from tilecamp.records.clues import Clue, clue
from tilecamp.records.report import ExerciseResult, Report, finding
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault
from tilecamp.version import __version__


def fault_clue(error: Exception) -> Clue:
    if isinstance(error, GraderFault | OSError):
        return clue("grader_fault", reason=error)
    return clue("grader_fault", reason=repr(error), detail="".join(traceback.format_exception(error)))


def check_exercise(
    pool: Pool,
    exercise: Exercise,
    hand_in: HandIn,
    conditions: Conditions,
    cases: Sequence[Case] | None = None,
) -> ExerciseResult:
    """Judge one answer on `cases`, or on the listed and drawn ones. A failure of ours gives `not_graded`."""
    exercise = as_answered(exercise, hand_in)
    chosen = cases_for(exercise, conditions.seed, conditions.full) if cases is None else cases
    try:
        if conditions.missing_gpu:
            problem = clue("no_gpu", reason=conditions.missing_gpu)
        else:
            with Examiner(pool, exercise, hand_in, conditions) as examiner:
                trials = examiner.examine(chosen)
                warnings = examiner.ignored_options(trials) if cases is None else []
                hashes = examiner.log_hashes(trials) if cases is None else ()
            return score(exercise, hand_in, trials, warnings, examiner.output, hashes, examiner.compiled)
    except Exception as error:
        problem = fault_clue(error)
    return score(exercise, hand_in, [Trial(case, clues=[problem]) for case in chosen])


def check_rows(
    pool: Pool, conditions: Conditions, exercise: Exercise, hand_in: HandIn, rows: Sequence[Case]
) -> ExerciseResult:
    return check_exercise(pool, exercise, hand_in, conditions, rows)


def report_on(
    folder: Path,
    exercises: Sequence[Exercise],
    conditions: Conditions,
    check: Callable[[Exercise, HandIn], ExerciseResult],
    for_marks: bool,
    run_rows: Callable[[Exercise, HandIn, Sequence[Case]], ExerciseResult] | None = None,
    logs: Sequence[TaskLog] = (),
    rules: SignatureRules | None = None,
) -> Report:
    """Judge the answers in a folder side by side, each with `check`. Raises OSError if it cannot be read.

    `run_rows` tests what a log claims. `logs` are those of the task as a whole.
    Without `rules`, as on a student's machine, no log's signature can be verified.
    """
    hand_in = read_hand_in(folder)
    rules = rules or SignatureRules(any(conditions.settings.serving.signs(each.task) for each in exercises))

    def judge(exercise: Exercise) -> ExerciseResult:
        result = check(exercise, hand_in)
        if for_marks and exercise.benchmark and exercise.benchmark.log_points:
            run = partial(run_rows, exercise, hand_in) if run_rows else None
            return replace(result, log=mark_log(folder, exercise, exercise.benchmark, result, run, rules))
        return result

    if len(exercises) == 1:
        results = [judge(exercises[0])]
    else:
        threads = ThreadPoolExecutor()
        try:
            results = list(threads.map(judge, exercises))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
    answers = {"", *(exercise.file for exercise in exercises)}
    notes = [clue("file_ignored", name=name) for name in hand_in.refused if name not in answers][:10]
    changes = [seen for exercise in exercises for seen in conditions.changes_for(exercise)]
    return Report(
        device=conditions.device,
        versions=versions(),
        exercises=tuple(results),
        findings=tuple(map(finding, [*mismatches(conditions), *changes, *notes])),
        logs={log.id: mark_task_log(folder, log, results, rules) for log in logs},
    )


def mismatches(conditions: Conditions) -> list[Clue]:
    """Where this machine differs from what the course pins."""
    settings, card = conditions.settings, conditions.card
    found = list(conditions.notices)
    if settings.version and settings.version != __version__:
        found.append(clue("version_mismatch", course=settings.version, here=__version__))
    if settings.version and card and card.arch != settings.arch:
        found.append(clue("arch_mismatch", course=settings.arch, here=card.arch))
    return found
