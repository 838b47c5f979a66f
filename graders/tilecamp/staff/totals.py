"""Where each student stands in each task. A total that is not final is None, and never a smaller number."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal

from nbgrader.api import MissingEntry

from tilecamp.classroom import gradebook
from tilecamp.classroom.entering import Clerk
from tilecamp.classroom.export import score_rows
from tilecamp.classroom.tasks import Task, role, task_names
from tilecamp.staff.office import Office

State = Literal["graded", "missing", "not_graded", "unmarked"]


@dataclass(frozen=True)
class Total:
    student: str
    task: str
    state: State
    """`unmarked` waits for a TA to read the reflection, and `not_graded` for the grader."""
    points: float | None
    """After the late penalty."""
    max_points: float
    late_penalty: float = 0
    cells: dict[str, float | None] = field(default_factory=dict)
    flagged: tuple[str, ...] = ()
    """Cells whose points count, and which Formgrader asks a person to look at."""
    stale_penalty: bool = False
    """A mark or a due date was set since the late penalty was worked out."""


def cell_points(task: Task) -> dict[str, float]:
    roles = (role(cell) for cell in task.notebook.cells)
    return {each["grade_id"]: each["points"] for each in roles if each.get("grade") and each["points"]}


def totals(office: Office, book: Any, tasks: Collection[str], students: Collection[str] = ()) -> list[Total]:
    """Of the named tasks, or of every task that has a hand-in."""
    course = office.course
    with_work = (
        name
        for name in task_names()
        if course.students("submitted", name) or course.students("autograded", name)
    )
    found = []
    for task in map(office.task, tasks or with_work):
        worth, clerk = cell_points(task), office.clerk(book, task)
        rows = {row["student_id"]: row for row in score_rows(course, book, [task.name], students)}
        for student in sorted(students or {*rows, *(each.id for each in book.students)}):
            found.append(_total(clerk, worth, student, rows.get(student, {})))
    return found


def _total(clerk: Clerk, worth: dict[str, float], student: str, row: dict[str, Any]) -> Total:
    task, most = clerk.task.name, sum(worth.values())
    if "not_graded" not in row:
        return Total(student, task, "missing", None, most)
    try:
        now = gradebook.standing(clerk.book, task, student)
    except MissingEntry:
        return Total(student, task, "not_graded", None, most)
    waiting = row["not_graded"].split()
    cells = {
        name: None if name in waiting or (score.auto is None and score.manual is None) else score.points
        for name, score in now.scores.items()
        if name in worth
    }
    state: State = "not_graded" if waiting else "unmarked" if None in cells.values() else "graded"
    points = round(row["score"], 6) if state == "graded" else None
    flagged = tuple(name for name in cells if cells[name] is not None and now.scores[name].needs_a_look)
    stale = state == "graded" and clerk.penalty_due(student) != now.late_penalty
    return Total(student, task, state, points, most, now.late_penalty, cells, flagged, stale)
