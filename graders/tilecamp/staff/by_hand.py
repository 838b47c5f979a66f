"""A TA's own changes, each logged: a mark, an extension, and the undoing of any change."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from msgspec.structs import replace

from tilecamp.classroom import gradebook
from tilecamp.classroom.course import CourseError, told, usable_id
from tilecamp.classroom.entering import Clerk
from tilecamp.classroom.history import Action, Change, Effect, Journal, State, changes, effects, state_of
from tilecamp.classroom.marks import FILE_NAME, REPORT_NAME, read_mark
from tilecamp.classroom.submission import TIMESTAMP
from tilecamp.staff.differences import number
from tilecamp.staff.office import Office
from tilecamp.staff.totals import cell_points

LONGEST_EXTENSION = timedelta(days=3650)
BY_CELL = ("auto", "manual", "comments")


def _sheet(clerk: Clerk, student: str) -> Any:
    return clerk.book.find_submission_notebook(clerk.task.name, clerk.task.name, student)


@contextmanager
def _editing(
    office: Office, student: str, task: str, action: Action, why: str, who: str | None
) -> Iterator[tuple[Any, Journal]]:
    """Gives a hand-in's rows. Afterwards its late penalty is worked out again."""
    with office.gradebook() as book, office.lock(office.task(task).name):
        clerk = office.clerk(book, office.task(task))
        journal, mark = Journal(clerk, action, why, who), None
        if action == "extend" and not (usable_id(student) and read_mark(clerk.folder(student))):
            # An extension is often given before the work arrives. nbgrader keeps it in the hand-in's row.
            office.require_student(clerk, student)
            gradebook.register(book, office.course, clerk.task)
            gradebook.admit(book, task, student, office.command.creates_students)
        else:
            mark = office.graded(clerk, student)
        with journal.changing(student):
            yield _sheet(clerk, student), journal
            book.db.commit()
            if mark:
                clerk.commit(mark)


def give_mark(
    office: Office,
    student: str,
    task: str,
    cell: str,
    points: float | None,
    comment: str | None,
    why: str,
    who: str | None,
) -> int:
    worth, questions = cell_points(office.task(task)), office.task(task).questions
    if cell not in worth:
        raise CourseError("staff_not_one_of", name=cell, known=", ".join(worth))
    if points is not None and not 0 <= points <= worth[cell]:
        raise CourseError("mark_out_of_range", cell=cell, most=number(worth[cell]))
    if comment is not None and cell not in questions:
        raise CourseError("mark_no_comment", cells=", ".join(questions))
    with _editing(office, student, task, "mark", why, who) as (sheet, journal):
        grade = next(each for each in sheet.grades if each.name == cell)
        grade.manual_score, grade.needs_manual_grade = points, False
        if comment is not None:
            next(each for each in sheet.comments if each.name == cell).manual_comment = comment or None
    return journal.number or 0


def extend(office: Office, student: str, task: str, days: float, why: str, who: str | None) -> int:
    if not (math.isfinite(days) and 0 <= days <= LONGEST_EXTENSION.days):
        raise CourseError("extend_out_of_range", most=LONGEST_EXTENSION.days)
    with _editing(office, student, task, "extend", why, who) as (sheet, journal):
        sheet.assignment.extension = timedelta(days=days) or None
    return journal.number or 0


def _values(state: State) -> dict[tuple[str, str], object]:
    """All that a change can set, by field and cell. The rest follows from these."""
    values = {(name, cell): value for name in BY_CELL for cell, value in getattr(state, name).items()}
    return {**values, ("grading", ""): state.grading, ("extension", ""): state.extension_seconds}


def _touched(before: State, after: State) -> set[tuple[str, str]]:
    old, new = _values(before), _values(after)
    return {key for key in old if old[key] != new.get(key)}


def undo(office: Office, wanted: int, why: str, who: str | None) -> int:
    """All of the change is undone, or none if a later one has altered what it set."""
    change = next((each for each in changes(office.course) if each.number == wanted), None)
    if change is None:
        raise CourseError("undo_unknown", number=wanted)
    with office.gradebook() as book, office.lock(change.task):
        clerk = office.clerk(book, office.task(change.task))
        journal, work = Journal(clerk, "undo", why, who, undoes=wanted), {}
        for effect in effects(office.course, change):
            now = state_of(clerk, effect.student)
            keys = _touched(effect.before, effect.after or now)
            if not keys & _touched(effect.before, now):
                continue
            if keys & _touched(effect.after or now, now):
                raise CourseError("undo_overtaken", number=wanted, student=effect.student)
            work[effect.student] = keys
        if not work:
            raise CourseError("undo_nothing", number=wanted)
        for effect in effects(office.course, change):
            if effect.student in work:
                with journal.changing(effect.student):
                    _restore(clerk, effect, work[effect.student])
                office.command.after(change.task, effect.student)
    return journal.number or 0


def _restore(clerk: Clerk, effect: Effect, keys: set[tuple[str, str]]) -> None:
    before, folder = effect.before, clerk.folder(effect.student)
    sheet, mark = _sheet(clerk, effect.student), read_mark(folder)
    for grade in sheet.grades:
        if ("manual", grade.name) in keys:
            grade.manual_score = before.manual[grade.name]
        if ("auto", grade.name) in keys:
            grade.auto_score = before.auto[grade.name]
        if grade.name in before.manual and grade.manual_score == before.manual[grade.name]:
            regraded = ("grading", "") in keys or ("manual", grade.name) in keys
            grade.needs_manual_grade = before.flagged[grade.name] if regraded else grade.needs_manual_grade
    for comment in sheet.comments:
        if ("comments", comment.name) in keys:
            comment.manual_comment = before.comments[comment.name]
    if ("extension", "") in keys:
        sheet.assignment.extension = timedelta(seconds=before.extension_seconds) or None
    if keys == _touched(before, effect.after or before):
        sheet.late_submission_penalty = before.late_penalty
    clerk.book.db.commit()
    if ("grading", "") in keys:
        mark = effect.mark and replace(effect.mark, review=())
    if mark:
        clerk.commit(mark)
    elif ("grading", "") in keys:
        for name in (FILE_NAME, REPORT_NAME, TIMESTAMP, f"{clerk.task.name}.ipynb"):
            (folder / name).unlink(missing_ok=True)
        # nbgrader takes the folder itself to mean that the hand-in is graded.
        with suppress(OSError):
            folder.rmdir()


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
                f"history_{name}",
                cell=cell,
                old=_shown(name, old[name, cell]),
                new=_shown(name, new.get((name, cell))),
            )
            for name, cell in sorted(_touched(before, after) - {("grading", "")})
        ]
        if before.late_penalty != after.late_penalty:
            old_points, new_points = (number(each.late_penalty or 0) for each in (before, after))
            items.append(told("history_late", old=old_points, new=new_points))
        summary = "; ".join(items) or told("history_same_points" if effect.after else "history_cut_short")
        lines.append("    " + told("staff_text", text=f"{effect.student}: {summary}"))
    return "\n".join(lines)


def _shown(field: str, value: Any) -> str:
    if value is None or field == "comments":
        return str(value or "-")
    return number(value / timedelta(days=1).total_seconds() if field == "extension" else value)


def history(office: Office, task: str | None, student: str | None, only: int | None = None) -> Iterator[str]:
    for change in changes(office.course):
        if task in (None, change.task) and only in (None, change.number):
            mine = (each for each in effects(office.course, change) if student in (None, each.student))
            if touched := [replace(each, mark=None) for each in mine]:
                yield described(change, touched)
