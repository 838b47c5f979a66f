"""Checking the answers in a folder, with workers that stay warm from one call to the next."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from tilecamp.capture.hand_in import read_hand_in
from tilecamp.exercises import EXERCISES, of_task
from tilecamp.exercises.cases import DEFAULT_SEED, parse_token
from tilecamp.exercises.spec import Exercise
from tilecamp.judge.answers import as_answered
from tilecamp.judge.conditions import Conditions, conditions_for
from tilecamp.judge.grading import check_folder
from tilecamp.messages import preferred_language
from tilecamp.report import Report
from tilecamp.settings import find_settings
from tilecamp.show.text import report_text
from tilecamp.tools.common import UsageError, device_choice, shared_pool


def exercise_named(name: str) -> Exercise:
    if name not in EXERCISES:
        raise UsageError("unknown_exercise", name=name, known=", ".join(EXERCISES))
    return EXERCISES[name]


def student_conditions(
    folder: Path, device: str | None, seed: int = DEFAULT_SEED, full: bool = False
) -> Conditions:
    return conditions_for(find_settings(folder), device_choice(device), seed, full)


def exercises_in(folder: Path) -> list[Exercise]:
    """A task's folder holds that task's exercises. In any other, the files and their functions tell."""
    if of_folder := of_task(folder.resolve().name):
        return of_folder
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
    """Check the answer files in a folder as they are now saved, print the findings, and return the Report.

    `device` is "auto", "cpu" for the simulator, or "cuda". `case` is a token from a finding's "Again" line.
    Raises ValueError for a request that makes no sense.
    """
    path = Path(folder)
    if not path.is_dir():
        raise UsageError("not_a_folder", folder=path)
    names = [exercises] if isinstance(exercises, str) else dict.fromkeys(exercises)
    chosen = [exercise_named(name) for name in names] or exercises_in(path)
    cases = None
    if case is not None:
        if len(chosen) != 1:
            raise UsageError("case_needs_exercise")
        try:
            cases = [parse_token(chosen[0], case)]
        except ValueError as error:
            raise UsageError("bad_case", reason=error) from None
    report = check_folder(shared_pool(), path, chosen, student_conditions(path, device, seed, full), cases)
    if show:
        print(report_text(report, preferred_language()))
    return report
