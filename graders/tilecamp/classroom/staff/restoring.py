"""`tilecamp restore`: putting back in the gradebook what the Marks and the history still hold."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from tilecamp.classroom.adapters.nbgrader import open_gradebook
from tilecamp.classroom.authoring.built import due_of
from tilecamp.classroom.course import CourseError, told
from tilecamp.classroom.grading import gradebook
from tilecamp.classroom.grading.comments import set_comment
from tilecamp.classroom.grading.entering import TaskRecords
from tilecamp.classroom.grading.history import Journal, State, changes, damage, effects, grading_digest
from tilecamp.classroom.grading.losses import HandWork, forgotten, lost_hand_ins, recorded, require_seed
from tilecamp.classroom.grading.marks import read_mark
from tilecamp.classroom.grading.seed import FILE_NAME, draw_seed, has_seed
from tilecamp.classroom.staff_course import StaffCourse

RESTORED = {
    "manual": "restore_manual",
    "extra_credit": "restore_extra_credit",
    "comments": "restore_comments",
    "extension_seconds": "restore_extension_seconds",
}


@dataclass
class Restoration:
    dry_run: bool
    new_seed: bool = False
    hand_ins: list[tuple[str, str]] = field(default_factory=list)
    """Each task and student whose rows were made again."""
    by_hand: dict[tuple[str, str], HandWork] = field(default_factory=dict)
    """For each task and student, the marks, comments and extension that came from the history."""
    undated: list[str] = field(default_factory=list)
    """The rebuilt tasks that now have no due date, and so no late penalties."""
    damage: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [told("restore_new_seed")] * self.new_seed
        for (task, student), values in self.by_hand.items():
            items = (
                told(RESTORED[name], cell=cell, value=_shown(name, value))
                for (name, cell), value in values.items()
            )
            lines.append(told("staff_text", text=f"{student}/{task}: {'; '.join(items)}"))
        if self.hand_ins:
            lines += [told("restore_rows", count=len(self.hand_ins)), told("restore_not_held")]
        lines += [told("restore_undated", task=task) for task in self.undated]
        lines = [*(lines or [told("restore_nothing")]), *self.damage]
        return "\n".join([*lines, *[told("staff_dry_run")] * self.dry_run])


def _shown(name: str, value: str | float | None) -> str:
    if isinstance(value, float | int):
        return f"{value / timedelta(days=1).total_seconds() if name == 'extension_seconds' else value:g}"
    return value or "-"


def restore(staff_course: StaffCourse, new_seed: bool, who: str | None, dry_run: bool) -> Restoration:
    course, result = staff_course.course, Restoration(dry_run, new_seed, damage=damage(staff_course.course))
    if new_seed and has_seed(course.private):
        raise CourseError("restore_has_seed", path=course.private / FILE_NAME)
    with open_gradebook(course.coursedir) as book:
        if not new_seed:
            require_seed(course, book)
        elif not dry_run:
            draw_seed(course.private)
        result.hand_ins = lost_hand_ins(course, book)
        for name in course.task_names():
            lost = [student for task, student in result.hand_ins if task == name]
            if lost or recorded(course, name):
                with staff_course.lock(name):
                    _restore_task(staff_course.records(book, staff_course.task(name)), lost, who, result)
    return result


def _restore_task(records: TaskRecords, lost: list[str], who: str | None, result: Restoration) -> None:
    book, name = records.book, records.task.name
    states, missing = recorded(records.course, name), forgotten(records)
    result.by_hand |= {(name, student): values for student, values in missing.items()}
    due = gradebook.class_due(book, name)
    if lost and due is None:
        due = due_of(records.task.plan.entry) or _last_due_date(records)
        result.undated += [] if due else [name]
    if result.dry_run or not (lost or missing):
        return
    gradebook.register(book, records.course, records.task)
    book.update_or_create_assignment(name, duedate=due)
    journal = Journal(records, "restore", "tilecamp restore", who)
    for student in dict.fromkeys([*lost, *missing]):
        gradebook.admit(book, name, student, create=True)
        if mark := read_mark(records.folder(student)):
            records.commit(mark)
        if student in missing:
            with journal.changing(student):
                _put_back(records, student, missing[student], states[student][-1], grading_digest(mark))
                records.settle_penalty(student)


def _last_due_date(records: TaskRecords) -> datetime | None:
    ours = (change for change in changes(records.course) if change.task == records.task.name)
    states = (effect.after or effect.before for change in ours for effect in effects(records.course, change))
    dates = [state.due for state in states if state.due is not None]
    return datetime.fromisoformat(dates[-1]) if dates and dates[-1] else None


def _put_back(records: TaskRecords, student: str, values: HandWork, newest: State, grading: str) -> None:
    """`grading` is the digest of the present Mark. A mark that was given for other work is flagged."""
    sheet = records.book.find_submission_notebook(records.task.name, records.task.name, student)
    grades = {grade.name: grade for grade in sheet.grades}
    for (name, cell), value in values.items():
        match name:
            case "manual":
                grades[cell].manual_score = value
                unmarked = value is None and grades[cell].auto_score is None
                grades[cell].needs_manual_grade = (
                    unmarked or newest.flagged[cell] or newest.grading != grading
                )
            case "extra_credit":
                grades[cell].extra_credit = value
            case "comments":
                set_comment(sheet, cell, value)
            case "extension_seconds":
                sheet.assignment.extension = value and timedelta(seconds=value)
    records.book.db.commit()
