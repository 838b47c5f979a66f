"""A TA's own changes, each logged: a mark, an extension, and the undoing of any change."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from tilecamp.classroom.course import CourseError, told, usable_id
from tilecamp.classroom.due_dates import move_due_date
from tilecamp.classroom.grading import gradebook
from tilecamp.classroom.grading.attempts import keep_mark
from tilecamp.classroom.grading.comments import set_comment
from tilecamp.classroom.grading.entering import TaskRecords
from tilecamp.classroom.grading.group_marks import grade_of, marking, reached, sheet_of
from tilecamp.classroom.grading.groups import members, overridden, set_overridden
from tilecamp.classroom.grading.history import (
    Action,
    Change,
    Effect,
    Journal,
    State,
    changes,
    damage,
    effects,
    state_of,
)
from tilecamp.classroom.grading.marks import read_mark
from tilecamp.classroom.staff.differences import number
from tilecamp.classroom.staff_course import StaffCourse

LONGEST_EXTENSION = timedelta(days=3650)
GRADING, EXTENSION, DUE = ("grading", ""), ("extension", ""), ("due", "")
CHANGED = {
    "auto": "history_auto",
    "manual": "history_manual",
    "flagged": "history_flagged",
    "extra_credit": "history_extra_credit",
    "comments": "history_comments",
    "extension": "history_extension",
    "due": "history_due",
    "overridden": "groups_history_overridden",
}

Key = tuple[str, str]
"""A field of a hand-in's State, and the cell if the field has one for each."""


@contextmanager
def _editing(
    staff_course: StaffCourse, task: str, action: Action, why: str, who: str | None
) -> Iterator[tuple[TaskRecords, Journal]]:
    with staff_course.gradebook() as book, staff_course.lock(staff_course.task(task).name):
        records = staff_course.records(book, staff_course.task(task))
        yield records, Journal(records, action, why, who)


def give_mark(
    staff_course: StaffCourse,
    student: str,
    task: str,
    cell: str,
    points: float | None,
    comment: str | None,
    why: str,
    who: str | None,
    alone: bool,
) -> int:
    worth = staff_course.task(task).counted_points
    if cell not in worth:
        raise CourseError("staff_not_one_of", name=cell, known=", ".join(worth))
    if points is not None and not 0 <= points <= worth[cell]:
        raise CourseError("mark_out_of_range", cell=cell, most=number(worth[cell]))
    with _editing(staff_course, task, "mark", why, who) as (records, journal):
        staff_course.graded(records, student)
        if student not in reached(records, student, cell, alone):
            raise CourseError("groups_is_overridden", student=student, cell=cell)
        with marking(records, journal, student, cell, alone, clears=points is None) as sheets:
            for sheet in sheets:
                grade = grade_of(sheet, cell)
                grade.manual_score, grade.needs_manual_grade = points, False
                if comment is not None:
                    set_comment(sheet, cell, comment)
            records.book.db.commit()
            for sheet in sheets:
                _enter_again(records, sheet.student.id)
    return journal.number or 0


def extend(
    staff_course: StaffCourse, student: str, task: str, days: float, why: str, who: str | None, alone: bool
) -> int:
    if not (math.isfinite(days) and 0 <= days <= LONGEST_EXTENSION.days):
        raise CourseError("extend_out_of_range", most=LONGEST_EXTENSION.days)
    with _editing(staff_course, task, "extend", why, who) as (records, journal):
        for each in [student] if alone else members(staff_course.course, task, student):
            if usable_id(each) and read_mark(records.folder(each)):
                staff_course.graded(records, each)
            else:
                # An extension is often given before the work arrives. nbgrader keeps it in the hand-in's row.
                staff_course.require_student(records, each)
                gradebook.register(records.book, staff_course.course, records.task)
                gradebook.admit(records.book, task, each, staff_course.command.creates_students)
            with journal.changing(each):
                sheet_of(records, each).assignment.extension = timedelta(days=days) or None
                records.book.db.commit()
                _enter_again(records, each)
                records.settle_penalty(each)
    return journal.number or 0


def _enter_again(records: TaskRecords, student: str) -> None:
    """Let the flags and the late penalty follow a change."""
    if mark := read_mark(records.folder(student)):
        records.commit(mark)


def _values(state: State) -> dict[Key, Any]:
    """All that a change can set. The late penalty follows from these."""
    by_cell: dict[str, dict[str, Any]] = {
        "auto": state.auto,
        "manual": state.manual,
        "flagged": state.flagged,
        "overridden": {cell: cell in state.overridden for cell in state.manual},
        "extra_credit": {cell: points or None for cell, points in state.extra_credit.items()},
        "comments": {cell: state.comments.get(cell) or None for cell in {*state.manual, *state.comments}},
    }
    values = {(name, cell): value for name, cells in by_cell.items() for cell, value in cells.items()}
    due = {} if state.due is None else {DUE: state.due or None}
    return {**values, **due, GRADING: state.grading, EXTENSION: state.extension_seconds}


def _differing(one: State, other: State) -> set[Key]:
    """An entry that 0.1.0 wrote has no extra credit or due date, and so differs in neither."""
    old, new = _values(one), _values(other)
    return {key for key in old.keys() & new.keys() if old[key] != new[key]}


def _touched(change: Change, before: State, after: State) -> set[Key]:
    """What the change set. A cell's flag follows its marks, and counts only if nothing else changed."""
    keys = _differing(before, after)
    if change.action not in ("due_date", "undo", "build"):
        keys.discard(DUE)
    return {key for key in keys if key[0] != "flagged"} or keys


def undo(staff_course: StaffCourse, wanted: int, why: str, who: str | None) -> int:
    """All of the change is undone, or none if a later one has altered what it set."""
    if damaged := damage(staff_course.course, wanted):
        raise CourseError("staff_text", text=damaged[0])
    change = next((each for each in changes(staff_course.course) if each.number == wanted), None)
    if change is None:
        raise CourseError("undo_unknown", number=wanted)
    if change.action == "build":
        raise CourseError("build_undo", number=wanted)
    with staff_course.gradebook() as book, staff_course.lock(change.task):
        records = staff_course.records(book, staff_course.task(change.task))
        journal, work = Journal(records, "undo", why, who, undoes=wanted), {}
        for effect in effects(staff_course.course, change):
            now = state_of(records, effect.student)
            keys = _touched(change, effect.before, effect.after or now)
            if not keys & _differing(effect.before, now):
                continue
            if keys & _differing(effect.after or now, now):
                raise CourseError("undo_overtaken", number=wanted, student=effect.student)
            work[effect.student] = keys
        if not work:
            raise CourseError("undo_nothing", number=wanted)
        for effect in effects(staff_course.course, change):
            if DUE in work.get(effect.student, ()):
                # The date is the whole class's, and so also that of those who have handed in since.
                due = effect.before.due
                move_due_date(records, journal, datetime.fromisoformat(due) if due else None)
                break
            if effect.student in work:
                with journal.changing(effect.student):
                    _restore(records, effect, work[effect.student])
                staff_course.command.after(change.task, effect.student)
    return journal.number or 0


def _restore(records: TaskRecords, effect: Effect, keys: set[Key]) -> None:
    before, folder = effect.before, records.folder(effect.student)
    sheet, mark = sheet_of(records, effect.student), read_mark(folder)
    for grade in sheet.grades:
        if ("manual", grade.name) in keys:
            grade.manual_score = before.manual[grade.name]
        if ("auto", grade.name) in keys:
            grade.auto_score = before.auto[grade.name]
        if ("extra_credit", grade.name) in keys:
            grade.extra_credit = before.extra_credit[grade.name]
        edited = {GRADING, *((name, grade.name) for name in ("manual", "extra_credit", "flagged"))} & keys
        if edited and grade.name in before.manual and grade.manual_score == before.manual[grade.name]:
            # A build may have lowered the cell's points since.
            too_high = (grade.manual_score or 0) > grade.max_score
            grade.needs_manual_grade = before.flagged[grade.name] or too_high
    for name, cell in keys:
        if name == "comments":
            set_comment(sheet, cell, before.comments.get(cell))
    cells = {cell for name, cell in keys if name == "overridden"}
    own = {*overridden(records.course, records.task.name, effect.student)} - cells
    set_overridden(records.course, records.task.name, effect.student, own | (cells & {*before.overridden}))
    if EXTENSION in keys:
        sheet.assignment.extension = timedelta(seconds=before.extension_seconds) or None
    records.book.db.commit()
    if GRADING in keys:
        for other in effect.other_marks:
            keep_mark(records.course, other, records.file_mode)
        mark = effect.mark and replace(effect.mark, review=())
    if mark:
        records.commit(mark)
    elif GRADING in keys:
        records.remove(effect.student)
    records.settle_penalty(effect.student)


def described(change: Change, touched: list[Effect]) -> str:
    """A heading, and a line for each thing that was changed."""
    action = f"{change.action} {change.undoes or ''}".strip()
    about = {"number": change.number, "when": change.when, "who": change.who, "why": change.why}
    lines = [told("history_heading", action=action, task=change.task, **about)]
    for effect in touched:
        before, after = effect.before, effect.after or effect.before
        old, new = _values(before), _values(after)
        items = [
            told(
                CHANGED[name],
                cell=cell,
                old=_shown(name, old[name, cell]),
                new=_shown(name, new.get((name, cell))),
            )
            for name, cell in sorted(_touched(change, before, after) - {GRADING})
        ]
        for cell in sorted(before.auto.keys() - after.auto.keys()):
            manual = before.manual.get(cell)
            if points := before.auto[cell] if manual is None else manual:
                items.append(told("history_cell_goes", cell=cell, points=number(points)))
        if before.late_penalty != after.late_penalty:
            old_points, new_points = (number(each.late_penalty or 0) for each in (before, after))
            items.append(told("history_late", old=old_points, new=new_points))
        summary = "; ".join(items) or told("history_same_points" if effect.after else "history_cut_short")
        lines.append("    " + told("staff_text", text=f"{effect.student}: {summary}"))
    return "\n".join(lines)


def _shown(field: str, value: Any) -> str:
    if value is None or field == "comments":
        return str(value or "-")
    if field in ("flagged", "overridden"):
        return told("history_yes" if value else "history_no")
    if field == "due":
        return f"{datetime.fromisoformat(value)} UTC"
    return number(value / timedelta(days=1).total_seconds() if field == "extension" else value)


def history(
    staff_course: StaffCourse, task: str | None, student: str | None, only: int | None = None
) -> Iterator[str]:
    for change in changes(staff_course.course):
        if task in (None, change.task) and only in (None, change.number):
            mine = (each for each in effects(staff_course.course, change) if student in (None, each.student))
            if touched := [replace(each, mark=None, other_marks=()) for each in mine]:
                yield described(change, touched)
    yield from damage(staff_course.course, only)
