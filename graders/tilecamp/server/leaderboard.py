"""One task's leaderboard, from the times of remote benchmarks and of graded hand-ins."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from tilecamp.classroom.grading.marks import FILE_NAME, read_mark
from tilecamp.classroom.grading.seed import alias
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import label
from tilecamp.exercises.roofline import roofline
from tilecamp.exercises.spec import Exercise
from tilecamp.records.report import Device, SpeedMark
from tilecamp.server.best_times import REFERENCE, BestTime
from tilecamp.server.context import ServerContext
from tilecamp.server.timing import best_time, time_reference, timed_spec
from tilecamp.server.tokens import Identity


@dataclass(frozen=True)
class BoardRow:
    kind: Literal["student", "reference", "peer", "roofline"]
    microseconds: float
    name: str = ""
    """A student's alias."""
    student: str = ""
    """The id, in the viewer's own row and for the staff. Otherwise it is empty."""
    rank: int = 0


@dataclass(frozen=True)
class Board:
    exercise: str
    case: str
    device: Device | None
    """None if nothing has been timed, and nothing can be."""
    rows: list[BoardRow]
    """Fastest first."""

    @property
    def peer_microseconds(self) -> float | None:
        return next((row.microseconds for row in self.rows if row.kind == "peer"), None)


def timed_tasks(context: ServerContext) -> list[str]:
    return [
        entry.name
        for entry in context.staff.released.values()
        if any(name in EXERCISES and EXERCISES[name].benchmark for name in entry.exercises)
    ]


def boards(context: ServerContext, task: str, viewer: Identity) -> list[Board]:
    """It reads files, so call it off the server's loop."""
    rules = context.staff.rules
    # A hand-in's time would tell that it passed, while the course holds its marks back.
    held = rules.before_due == "nothing" and task not in rules.closed
    graded = [] if held else list(_graded(context, task))
    found = []
    for exercise in (each for each in context.course.plan(task).exercises if each.benchmark):
        entered = (best_time(exercise, *each[1:]) for each in graded if each[0] == exercise.id)
        wanted = (exercise.id, timed_spec(exercise))
        measured = (each for each in context.best_times.times if (each.exercise, each.spec) == wanted)
        found.append(_board(context, exercise, [*filter(None, entered), *measured], viewer))
    return found


def _board(context: ServerContext, exercise: Exercise, times: Sequence[BestTime], viewer: Identity) -> Board:
    """Times from different GPUs are never ranked together."""
    assert exercise.benchmark
    case, conditions = exercise.benchmark.speed_case, context.public_conditions
    device = conditions.device if conditions.card else times[-1].device if times else None
    best: dict[str, BestTime] = {}
    for time in sorted(times, key=lambda each: each.microseconds):
        if time.device == device:
            best.setdefault(time.student, time)
    rows = []
    if best:
        rows.append(BoardRow("peer", statistics.median(each.peer_microseconds for each in best.values())))
    if reference := best.pop(REFERENCE, None):
        rows.append(BoardRow("reference", reference.microseconds))
    else:
        time_reference(context, exercise)
    if device and (roof := roofline(exercise, case, device)):
        rows.append(BoardRow("roofline", roof.microseconds))
    for rank, (student, time) in enumerate(best.items(), 1):
        row = BoardRow("student", time.microseconds, alias(context.staff.seed, student), rank=rank)
        rows.append(replace(row, student=student) if viewer.staff or student == viewer.name else row)
    return Board(exercise.id, label(case), device, sorted(rows, key=lambda row: row.microseconds))


Graded = tuple[str, str, Device, SpeedMark]
"""An exercise, a student, and the grader's timing of their answer."""


def _graded(context: ServerContext, task: str) -> Iterator[Graded]:
    for student in context.course.students("autograded", task):
        folder = context.course.folder("autograded", task, student)
        try:
            status = (folder / FILE_NAME).stat()
        except OSError:
            continue
        yield from _timings(folder, (status.st_ino, status.st_mtime_ns))


@lru_cache(maxsize=1 << 14)
def _timings(folder: Path, version: object) -> list[Graded]:
    """A group's work is entered once, under the member who handed it in."""
    mark = read_mark(folder)
    return [
        (result.id, mark.author, mark.origin(result.id).device, result.speed)
        for result in (mark.report.exercises if mark else ())
        if mark and result.speed and result.verdict == "pass"
    ]
