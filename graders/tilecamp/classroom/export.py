"""`nbgrader export`: nbgrader's own columns and two more. What is not graded has no score, never a zero."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from nbgrader.api import MissingEntry

from tilecamp.classroom import gradebook
from tilecamp.classroom.course import Course, told, usable_id
from tilecamp.classroom.marks import read_mark
from tilecamp.classroom.submission import hand_in_digest
from tilecamp.classroom.tasks import Task, read_task, task_names
from tilecamp.files import write_whole
from tilecamp.tools.csv_text import csv_bytes

COLUMNS = (
    "assignment",
    "duedate",
    "timestamp",
    "student_id",
    "last_name",
    "first_name",
    "email",
    "raw_score",
    "late_submission_penalty",
    "score",
    "max_score",
    "not_graded",
    "needs_manual_grade",
)
NOTHING_HANDED_IN = {"raw_score": 0.0, "late_submission_penalty": 0.0, "score": 0.0}


def export(plugin: Any, coursedir: Any, book: Any) -> None:
    path, log = Path(plugin.to or "grades.csv"), plugin.log
    try:
        chosen = {*map(str, plugin.assignment)}, {*map(str, plugin.student)}
        rows = list(score_rows(Course(coursedir), book, *chosen))
        for row in rows:
            if cells := row.get("not_graded"):
                log.warning(
                    told("class_export_blank", student=row["student_id"], task=row["assignment"], cells=cells)
                )
        save(path, csv_bytes([COLUMNS, *([*map(row.get, COLUMNS)] for row in rows)], bom=False))
    except (ValueError, OSError) as error:
        log.error(str(error))
        raise SystemExit(1) from None
    log.info(told("class_exported", path=path))


def save(path: Path, data: bytes) -> None:
    """A link or a device, such as /dev/stdout, is written through and not replaced."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        path.write_bytes(data)
    else:
        write_whole(path, data)


def score_rows(
    course: Course, book: Any, tasks: Collection[str] = (), students: Collection[str] = ()
) -> Iterator[dict[str, Any]]:
    """A row for each task and student, or for the chosen ones. Only a row of a hand-in has `not_graded`."""
    known = {assignment.name: assignment for assignment in book.assignments}
    handed_in = {name: set(filter(usable_id, course.students("submitted", name))) for name in task_names()}
    roster = {student.id: student for student in book.students}
    for name in dict.fromkeys([*known, *filter(handed_in.get, handed_in)]):
        if tasks and name not in tasks:
            continue
        task = read_task(course, name) if name in handed_in else None
        for student in dict.fromkeys([*roster, *sorted(handed_in.get(name, ()))]):
            if not students or student in students:
                row = {"assignment": name, "student_id": student}
                row |= _fields(known.get(name), "duedate", "max_score")
                row |= _fields(roster.get(student), "last_name", "first_name", "email")
                yield row | _marks(course, book, name, task, student, student in handed_in.get(name, ()))


def _fields(record: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name, None) for name in names}


def _marks(
    course: Course, book: Any, name: str, task: Task | None, student: str, handed_in: bool
) -> dict[str, Any]:
    try:
        entry = book.find_submission(name, student)
    except MissingEntry:
        if task and handed_in:
            return {"not_graded": " ".join(part.cell for part in task.counted)}
        return NOTHING_HANDED_IN
    grades = [grade for sheet in entry.notebooks for grade in sheet.grades]
    untouched = all(grade.auto_score is None and grade.manual_score is None for grade in grades)
    if task and untouched and not handed_in and not course.folder("autograded", name, student).exists():
        # The rows hold only an extension that was given in advance.
        return NOTHING_HANDED_IN
    missing = _not_graded(course, book, task, student, handed_in) if task else []
    penalty = entry.late_submission_penalty
    return {
        "timestamp": entry.timestamp,
        "raw_score": None if missing else entry.score,
        "late_submission_penalty": penalty,
        "score": None if missing else max(0.0, entry.score - penalty),
        "not_graded": " ".join(missing),
        "needs_manual_grade": " ".join(sorted(grade.name for grade in grades if grade.needs_manual_grade)),
    }


def _not_graded(course: Course, book: Any, task: Task, student: str, handed_in: bool) -> list[str]:
    now = gradebook.standing(book, task.name, student)
    mark = read_mark(course.folder("autograded", task.name, student))
    unsettled = [part.cell for part in task.counted if not now.settled(part.cell)]
    if mark is None:
        return [cell for cell in unsettled if now.scores[cell].auto is None]
    try:
        replaced = handed_in and hand_in_digest(course, task.name, student) != mark.hand_in
    except OSError:
        replaced = False
    if replaced or not gradebook.agrees(now, task, mark):
        return unsettled
    return now.not_graded(task, mark)
