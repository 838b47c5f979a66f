"""Checking the answers in a folder."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tilecamp.capture.hand_in import read_hand_in
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.exercises.syllabus import exercise_in, plan_in
from tilecamp.installed import is_thin
from tilecamp.judge.answers import answer_files, as_answered
from tilecamp.messages import preferred_language
from tilecamp.records.errors import UsageError
from tilecamp.records.report import Report
from tilecamp.records.signature import any_signed
from tilecamp.server.login import ServerError
from tilecamp.show.text import report_text
from tilecamp.student.notebook import in_notebook, present, validating, without_traceback
from tilecamp.student.progress import LastCheck, LastLog, Snapshot, remember, remember_logs, snapshot
from tilecamp.student.runners.choosing import is_remote, runner_for
from tilecamp.student.runners.interface import Checking, Runner
from tilecamp.student.runners.local import stopping_workers
from tilecamp.tools.failures import typed_case


def existing_folder(folder: str | os.PathLike[str]) -> Path:
    if not Path(folder).is_dir():
        raise UsageError("not_a_folder", folder=Path(folder))
    return Path(folder)


def exercises_in(folder: Path) -> list[Exercise]:
    """A task's folder holds that task's exercises. In any other, the files and their functions tell."""
    if (plan := plan_in(folder)) and plan.exercises:
        return list(plan.exercises)
    asked: Iterable[Exercise] = EXERCISES.values()
    if any(os.path.lexists(folder / name) for exercise in asked for name in exercise.other_files):
        hand_in = read_hand_in(folder)
        asked = [as_answered(exercise, hand_in) for exercise in asked]
    present = [exercise for exercise in asked if os.path.lexists(folder / exercise.file)]
    defined = [
        exercise for exercise in present if exercise.function.encode() in _letters(folder / exercise.file)
    ]
    claimed = {exercise.file for exercise in defined}
    unclaimed = [exercise for exercise in present if exercise.file not in claimed]
    # A file that several tasks use, and that names none of their functions, goes with its neighbours.
    tasks = {exercise.task for exercise in defined} or {exercise.task for exercise in unclaimed[:1]}
    shared = {
        one.file for one in unclaimed for other in unclaimed if one is not other and one.file == other.file
    }
    chosen = [
        each
        for each in present
        if each in defined or (each in unclaimed and (each.file not in shared or each.task in tasks))
    ]
    if not chosen:
        files = dict.fromkeys(exercise.file for exercise in EXERCISES.values())
        raise UsageError("no_answers", folder=folder, files=", ".join(files))
    return chosen


def _letters(path: Path) -> bytes:
    """The start of a regular file, with the zero bytes of UTF-16 taken out."""
    if path.is_symlink() or not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(1 << 20).replace(b"\0", b"")


def judged(runner: Runner, asked: Checking) -> Report:
    """Judge the answers and remember their verdicts."""
    folder, hand_in = asked.folder, read_hand_in(asked.folder)
    before = {each.id: snapshot(folder, answer_files(each, hand_in)) for each in asked.exercises}
    logs = _logs_before(asked, before)
    report = runner.report(asked)
    own = [result for result in report.exercises if result.task == folder.resolve().name]
    if own and asked.cases is None and report.device.kind != "native":
        remember(folder, {result.id: LastCheck(result.verdict, before[result.id]) for result in own})
    marks = {each.id: each.log for each in report.exercises} | dict(report.logs)
    marked = {
        f"{name}_log": replace(log, verdict=mark.verdict)
        for name, log in logs.items()
        if (mark := marks.get(name))
    }
    if marked and (own or plan_in(folder)):
        remember_logs(folder, marked)
    return report


def _logs_before(asked: Checking, answers: Mapping[str, Snapshot]) -> dict[str, LastLog]:
    """Each log that is about to be marked, by its subject's id, with the files that its mark will be for."""
    if asked.logs is None:
        return {}
    made_of = {each.id: (each.benchmark.log_name, [each.id]) for each in asked.exercises if each.benchmark}
    made_of |= {each.id: (each.file, [*each.needs]) for each in asked.logs}
    return {
        name: LastLog(
            None,
            snapshot(asked.folder, [file]),
            snapshot(
                asked.folder, {path for each in needs if each in answers for path in answers[each].files}
            ),
        )
        for name, (file, needs) in made_of.items()
    }


def with_logs_marked(device: str | None, asked: Checking) -> Report:
    """Only the course's server can verify a signed log, so it is asked first, whatever the device."""
    if not is_remote(device) and any_signed(asked.folder):
        with suppress(ServerError):
            return judged(runner_for("remote"), asked)
    return judged(runner_for(device), asked)


def check(
    folder: str | os.PathLike[str] = ".",
    exercises: Sequence[str] = (),
    *,
    device: str | None = None,
    seed: int = DEFAULT_SEED,
    full: bool = False,
    case: str | None = None,
    show: bool = True,
) -> Report:
    """Check the answer files in a folder as they are now saved, show the findings, and return the Report.

    `device` is "auto", "cpu" for the simulator, "cuda", "remote" for the course's server, or "native".
    `case` is a token from a finding's "Again" line.
    Raises UserError for a request that makes no sense.
    """
    with without_traceback():
        path, language = existing_folder(folder), preferred_language()
        names = [exercises] if isinstance(exercises, str) else dict.fromkeys(exercises)
        chosen = [exercise_in(path, name) for name in names] or exercises_in(path)
        cases = None if case is None else [_case_of(chosen, case)]
        work = partial(judged, runner_for(device), Checking(path, chosen, seed, full, cases))
        if not show:
            return work()
        report = present(
            work,
            "student/check.html",
            lambda report: report_text(report, language),
            lambda report: report.exit_status == 0,
        )
        if report.exit_status and in_notebook() and not validating() and report.device.kind != "native":
            _show_fault(report, path)
        return report


def _case_of(exercises: Sequence[Exercise], token: str) -> Case:
    if len(exercises) != 1:
        raise UsageError("case_needs_exercise")
    return typed_case(exercises[0], token)


def _show_fault(report: Report, folder: Path) -> None:
    """The view needs a run on this machine."""
    if is_thin():
        return
    from IPython.display import display

    from tilecamp.tools.watch.watching import fault_view

    with stopping_workers():
        views = (fault_view(result, folder) for result in report.exercises if result.verdict == "fail")
        if view := next(filter(None, views), None):
            display(view)
