"""The judge's two entry points: a student's check, and the grading of a hand-in."""

import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.clues import Clue, clue
from tilecamp.exercises import logs_of_task
from tilecamp.exercises.cases import cases_for
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.judge.answers import as_answered
from tilecamp.judge.conditions import Conditions, versions
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.logs import mark_log
from tilecamp.judge.scoring import score
from tilecamp.judge.speed import mark_speed, unmeasured
from tilecamp.judge.task_logs import mark_task_log
from tilecamp.judge.trial import Trial
from tilecamp.report import ExerciseResult, Report, finding
from tilecamp.version import __version__
from tilecamp.workers.pool import Pool
from tilecamp.workers.worker import GraderFault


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
    for_marks: bool = False,
) -> ExerciseResult:
    """Judge one answer on `cases`, or on the listed and drawn ones. A failure of ours gives `not_graded`."""
    exercise = as_answered(exercise, hand_in)
    chosen = cases_for(exercise, conditions.seed, conditions.full) if cases is None else cases
    timed = exercise.benchmark if for_marks and conditions.settings.speed else None
    result = None
    try:
        if conditions.missing_gpu:
            problem = clue("no_gpu", reason=conditions.missing_gpu)
        else:
            with Examiner(pool, exercise, hand_in, conditions) as examiner:
                trials = examiner.examine(chosen)
                warnings = examiner.ignored_options(trials) if cases is None else []
                kernel_hash = examiner.fingerprint(trials[: len(exercise.listed)]) if cases is None else ""
                result = score(exercise, hand_in, trials, warnings, kernel_hash=kernel_hash)
                speed = mark_speed(examiner, timed, hand_in, result.verdict) if timed else None
            return replace(
                score(exercise, hand_in, trials, warnings, examiner.output, kernel_hash), speed=speed
            )
    except Exception as error:
        problem = fault_clue(error)
    result = result or score(exercise, hand_in, [Trial(case, clues=[problem]) for case in chosen])
    return replace(result, speed=unmeasured(timed, problem) if timed else None)


def check_folder(
    pool: Pool,
    folder: Path,
    exercises: Sequence[Exercise],
    conditions: Conditions,
    cases: Sequence[Case] | None = None,
    for_marks: bool = False,
) -> Report:
    """Judge the answers in a folder side by side. `for_marks` adds the log's mark, and speed if it counts.

    Raises OSError if the folder cannot be read.
    """
    check = partial(check_exercise, pool, conditions=conditions, cases=cases, for_marks=for_marks)
    return report_on(folder, exercises, conditions, check, for_marks)


def report_on(
    folder: Path,
    exercises: Sequence[Exercise],
    conditions: Conditions,
    check: Callable[[Exercise, HandIn], ExerciseResult],
    for_marks: bool,
) -> Report:
    """`check_folder`, with another way to judge one answer."""
    hand_in = read_hand_in(folder)

    def judge(exercise: Exercise) -> ExerciseResult:
        result = check(exercise, hand_in)
        if for_marks and exercise.benchmark:
            return replace(result, log=mark_log(folder, exercise, exercise.benchmark, result))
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
    tasks = dict.fromkeys(exercise.task for exercise in exercises if for_marks)
    logs = [log for task in tasks for log in logs_of_task(task)]
    return Report(
        device=conditions.device,
        versions=versions(),
        exercises=tuple(results),
        findings=tuple(map(finding, [*mismatches(conditions), *notes])),
        logs={log.id: mark_task_log(folder, log, results) for log in logs},
    )


def mismatches(conditions: Conditions) -> list[Clue]:
    """Where this machine differs from what the course pins."""
    settings, card = conditions.settings, conditions.card
    found = []
    if settings.version and settings.version != __version__:
        found.append(clue("version_mismatch", course=settings.version, here=__version__))
    if settings.version and card and card.arch != settings.arch:
        found.append(clue("arch_mismatch", course=settings.arch, here=card.arch))
    return found
