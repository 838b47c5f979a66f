"""`tilecamp regrade`: judging hand-ins again. The task is locked only while one of them is entered."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace
from nbgrader.api import MissingEntry

from tilecamp.classroom import gradebook
from tilecamp.classroom.course import CourseError, told, usable_id
from tilecamp.classroom.entering import Clerk, other_work
from tilecamp.classroom.history import Journal, grading_digest
from tilecamp.classroom.marks import Mark, read_mark
from tilecamp.classroom.panel import Entry, Panel, open_panel
from tilecamp.classroom.submission import read_submission, read_time
from tilecamp.classroom.tasks import Result
from tilecamp.exercises import of_task
from tilecamp.messages import preferred_language
from tilecamp.staff.differences import Difference, differences, number
from tilecamp.staff.office import Office

FILTERS = ("failed", "ungraded", "changed")


@dataclass
class Regrade:
    dry_run: bool
    judged: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    """For each student, why something is still not graded. Their earlier marks stand."""
    penalties: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Each late penalty that changed, before and after."""
    change: int | None = None
    """Its number in the history, if anything was written."""

    def __str__(self) -> str:
        lines = [str(each) for each in sorted(self.differences, key=lambda each: each.student)]
        for name, (old, new) in sorted(self.penalties.items()):
            late = told("history_late", old=number(old), new=number(new))
            lines.append(told("staff_text", text=f"{name}: {late}"))
        lines += [told("class_not_graded", student=name, reason=why) for name, why in self.problems.items()]
        students = len({each.student for each in self.differences} | {*self.penalties})
        lines.append(told("regrade_summary", count=len(self.judged), changed=students))
        if self.change:
            lines.append(told("history_logged", number=self.change))
        return "\n".join([*lines, *[told("staff_dry_run")] * self.dry_run])


def _failed(result: Result | None) -> bool:
    """A log that was never handed in is nothing to judge again."""
    return bool(
        result and result.verdict == "fail" and all(each.kind != "log_missing" for each in result.findings)
    )


@dataclass
class _Run:
    office: Office
    clerk: Clerk
    panel: Panel
    exercises: Collection[str]
    journal: Journal | None
    result: Regrade

    def entry(self, student: str) -> Entry:
        submission = read_submission(self.clerk.course, self.clerk.task, student)
        return Entry(student, submission, read_mark(self.clerk.folder(student)))

    def manual(self, student: str) -> dict[str, float | None]:
        try:
            now = gradebook.standing(self.clerk.book, self.clerk.task.name, student)
        except MissingEntry:
            return {}
        return {cell: score.manual for cell, score in now.scores.items()}

    def penalty(self, student: str) -> tuple[float, float]:
        """The late penalty as the gradebook has it, and as it should be."""
        try:
            now = gradebook.standing(self.clerk.book, self.clerk.task.name, student)
        except MissingEntry:
            return 0, 0
        return now.late_penalty, self.clerk.penalty_due(student)

    def foreseen_penalty(self, mark: Mark, timestamp: str) -> float:
        """The late penalty that entering this Mark would leave."""
        book, task = self.clerk.book, self.clerk.task
        points = {part.cell: part.points(mark.report) for part in task.parts}
        try:
            now = gradebook.standing(book, task.name, mark.student)
            due = book.find_submission(task.name, mark.student).duedate
        except MissingEntry:
            now = gradebook.Standing({}, {}, 0)
            due = next((each.duedate for each in book.assignments if each.name == task.name), None)
        score = sum(each.points for each in now.scores.values())
        for cell, new in points.items():
            if new is not None and not now.settled(cell):
                score += new - ((now.scores[cell].auto or 0) if cell in now.scores else 0)
        time = read_time(timestamp)
        if not (time and due and time > due):
            return 0
        penalty = self.clerk.late_penalty(mark.student, score, (time - due).total_seconds())
        return now.late_penalty if penalty is None else penalty

    def chosen(self, students: Collection[str], only: Collection[str]) -> Iterator[Entry]:
        for student in students:
            try:
                entry = self.entry(student)
            except (CourseError, OSError) as error:
                self.result.problems[student] = str(error)
                continue
            if not only or self._is(entry) & {*only}:
                yield entry

    def _is(self, entry: Entry) -> set[str]:
        """Which of the filters the hand-in meets."""
        student, submission, mark = entry
        if mark is None:
            return {"ungraded", "changed"}
        parts = [
            part
            for part in self.clerk.task.counted
            if part.subject.id in (self.exercises or [part.subject.id])
        ]
        manual, (penalty, due) = self.manual(student), self.penalty(student)
        meets = {
            "failed": any(_failed(part.result(mark.report)) for part in parts),
            "ungraded": any(part.cell in mark.waiting and manual.get(part.cell) is None for part in parts),
            "changed": self.panel.judge(self.clerk.task).has_work(submission, mark, [])
            or submission.paper != mark.paper
            or penalty != due,
        }
        return {name for name, holds in meets.items() if holds}

    def settle(self, entry: Entry, mark: Mark) -> None:
        old, new = self.penalty(entry.student)
        if self.journal:
            with self.office.lock(self.clerk.task.name):
                if (fresh := self.entry(entry.student)) != entry:
                    # Someone else got there first, and their result must not be written over unseen.
                    entry, mark = fresh, self.panel.judge(self.clerk.task, self.exercises).mark(*fresh)
                self._enter(self.journal, entry, mark, logged=old != new)
                new, _ = self.penalty(entry.student)
        else:
            new = self.foreseen_penalty(mark, entry.submission.paper.timestamp)
        if old != new:
            self.result.penalties[entry.student] = old, new
        manual = self.manual(entry.student)
        self.result.judged.append(entry.student)
        self.result.differences += differences(self.clerk.task, entry.earlier, mark, manual)
        for cell, why in mark.waiting.items():
            if manual.get(cell) is None:
                self.result.problems[entry.student] = f"{cell}: {why.wording(preferred_language()).message}"

    def _enter(self, journal: Journal, entry: Entry, mark: Mark, logged: bool) -> None:
        clerk, command, (student, submission, earlier) = self.clerk, self.office.command, entry
        mark = replace(mark, paper=submission.paper)
        mark = replace(mark, review=other_work(clerk.task, earlier, mark))
        gradebook.admit(clerk.book, clerk.task.name, student, command.creates_students)
        if grading_digest(mark) == grading_digest(earlier) and not logged:
            clerk.commit(mark)
        else:
            with journal.changing(student):
                clerk.commit(mark)
        command.after(clerk.task.name, student)


def regrade(
    office: Office,
    name: str,
    students: Collection[str],
    exercises: Collection[str],
    only: Collection[str],
    why: str,
    who: str | None,
    dry_run: bool,
) -> Regrade:
    task, course, command, result = office.task(name), office.course, office.command, Regrade(dry_run)
    handed_in = [*filter(usable_id, course.students("submitted", name))]
    for wanted, known in ((exercises, [each.id for each in of_task(name)]), (only, FILTERS)):
        if unknown := {*wanted} - {*known}:
            raise CourseError("staff_not_one_of", name=min(unknown), known=", ".join(known))
    if absent := {*students} - {*handed_in}:
        raise CourseError("staff_no_hand_in", student=min(absent), task=name)
    with office.gradebook() as book:
        clerk = office.clerk(book, task)
        journal = None if dry_run else Journal(clerk, "regrade", why, who)
        if journal:
            with office.lock(name):
                gradebook.register(book, course, task)
        with open_panel(course, command.config, command.log, "renew") as panel:
            run = _Run(office, clerk, panel, exercises, journal, result)
            for entry, mark in panel.marks(
                task, run.chosen(dict.fromkeys(students or handed_in), only), exercises
            ):
                try:
                    if isinstance(mark, Exception):
                        raise mark
                    run.settle(entry, mark)
                except Exception as error:
                    # Whatever goes wrong for one student is listed, and the others are still regraded.
                    book.db.rollback()
                    result.problems[entry.student] = str(error) or repr(error)
        result.change = journal.number if journal else None
    return result
