"""`nbgrader export`: nbgrader's own columns and two more. What is not graded has no score, never a zero."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from nbgrader.api import MissingEntry

from tilecamp.classroom.adapters.exchange import autograde_command
from tilecamp.classroom.authoring.built import dropped_tasks
from tilecamp.classroom.course import Course, told
from tilecamp.classroom.grading.entering import TaskRecords
from tilecamp.classroom.grading.totals import Total, students_of, total, warnings
from tilecamp.classroom.tasks import read_task
from tilecamp.files import write_whole
from tilecamp.formats.csv_text import csv_bytes
from tilecamp.records.errors import UserError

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
        rows = list(_rows(plugin, Course(coursedir), book))
        save(path, csv_bytes([COLUMNS, *([*map(row.get, COLUMNS)] for row in rows)], bom=False))
    except (UserError, OSError) as error:
        log.error(str(error))
        raise SystemExit(1) from None
    log.info(told("class_exported", path=path))


def save(path: Path, data: bytes) -> None:
    """A link or a device, such as /dev/stdout, is written through and not replaced."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        path.write_bytes(data)
    else:
        write_whole(path, data)


def name_dropped_tasks(course: Course, log: logging.Logger) -> None:
    """An export leaves them out, which a slip in the syllabus must not cause in silence."""
    for name in dropped_tasks(course):
        if course.students("submitted", name) or course.students("autograded", name):
            log.warning(told("export_dropped", task=name))


def _rows(plugin: Any, course: Course, book: Any) -> Iterator[dict[str, Any]]:
    """A row for each task and student, or for the chosen ones. The log is told what may yet change."""
    tasks, students = {*map(str, plugin.assignment)}, {*map(str, plugin.student)}
    command = autograde_command(course.coursedir, plugin.config, plugin.log)
    known = {each.name: _fields(each, "duedate", "max_score") for each in book.assignments}
    roster = {each.id: _fields(each, "last_name", "first_name", "email") for each in book.students}
    handed_in = [name for name in course.task_names() if course.students("submitted", name)]
    dropped = dropped_tasks(course)
    if not tasks:
        name_dropped_tasks(course, plugin.log)
    for name in dict.fromkeys([*known, *handed_in]):
        if (tasks and name not in tasks) or name in dropped:
            continue
        records = None
        if name in course.task_names():
            records = TaskRecords(
                course, book, read_task(course, name), command.file_mode, command.late_penalty
            )
        for student in students_of(records) if records else roster:
            if students and student not in students:
                continue
            row = {
                "assignment": name,
                "student_id": student,
                **known.get(name, {}),
                **roster.get(student, {}),
            }
            if records:
                found = total(records, student)
                for line in _remarks(found):
                    plugin.log.warning(line)
                yield row | _figures(found, _stored(book, name, student))
            else:
                yield row | (_stored(book, name, student) or NOTHING_HANDED_IN)


def _fields(record: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _stored(book: Any, name: str, student: str) -> dict[str, Any]:
    """The columns as nbgrader would fill them. That is all that is known of an assignment of another kind."""
    with suppress(MissingEntry):
        entry = book.find_submission(name, student)
        grades = (grade for sheet in entry.notebooks for grade in sheet.grades)
        return {
            "timestamp": entry.timestamp,
            "raw_score": entry.score,
            "late_submission_penalty": entry.late_submission_penalty,
            "score": max(0.0, entry.score - entry.late_submission_penalty),
            "needs_manual_grade": " ".join(sorted(each.name for each in grades if each.needs_manual_grade)),
        }
    return {}


def _figures(found: Total, stored: dict[str, Any]) -> dict[str, Any]:
    worth = {"max_score": float(found.max_points)}
    if found.state == "missing":
        return worth if found.awaited else worth | NOTHING_HANDED_IN
    return {
        **stored,
        **worth,
        "raw_score": found.raw_points,
        "late_submission_penalty": found.late_penalty,
        "score": found.points_so_far,
        "not_graded": " ".join(found.not_graded),
    }


def _remarks(found: Total) -> Iterator[str]:
    about = {"student": found.student, "task": found.task}
    if found.not_graded and not found.doubt:
        yield told("class_export_blank", cells=" ".join(found.not_graded), **about)
    if found.state == "unmarked":
        cells = " ".join(cell for cell, points in found.cells.items() if points is None)
        yield told("total_unmarked", cells=cells, **about)
    if found.awaited:
        yield told("total_awaited", due=found.due, **about)
    if found.stale_penalty:
        yield told("export_stale_penalty", task=found.task, students=found.student)
    yield from warnings(found)
