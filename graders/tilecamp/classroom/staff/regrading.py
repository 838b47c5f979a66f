"""`tilecamp regrade`: judging hand-ins again. The task is locked only while one of them is entered."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from tilecamp.classroom.adapters.nbgrader import supposing
from tilecamp.classroom.authoring.built import require_built
from tilecamp.classroom.course import CourseError, told, usable_id
from tilecamp.classroom.grading import gradebook
from tilecamp.classroom.grading.attempt_judging import best_among, judged, other_attempts, still_waiting
from tilecamp.classroom.grading.attempts import attempts_of, entered_or_submitted, keep_mark
from tilecamp.classroom.grading.class_judge import ClassJudge, QueuedHandIn, open_class_judge
from tilecamp.classroom.grading.entering import TaskRecords, other_work
from tilecamp.classroom.grading.group_grading import once_for_each_group
from tilecamp.classroom.grading.group_marks import follow_groups
from tilecamp.classroom.grading.groups import require_groups, with_members
from tilecamp.classroom.grading.history import Action, Journal, grading_digest
from tilecamp.classroom.grading.marks import Mark, read_mark
from tilecamp.classroom.grading.shared_logs import outdated_flags, set_flags
from tilecamp.classroom.grading.totals import outscored_lines
from tilecamp.classroom.staff.differences import Difference, differences, number
from tilecamp.classroom.staff_course import StaffCourse
from tilecamp.classroom.tasks import Result, Task
from tilecamp.messages import preferred_language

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
    outscored: list[str] = field(default_factory=list)
    """A line for each older manual mark that counts although the grader now gives more."""

    def __str__(self) -> str:
        lines = [str(each) for each in sorted(self.differences, key=lambda each: each.student)]
        for name, (old, new) in sorted(self.penalties.items()):
            late = told("history_late", old=number(old), new=number(new))
            lines.append(told("staff_text", text=f"{name}: {late}"))
        lines += sorted(self.outscored)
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
class _Regrading:
    staff_course: StaffCourse
    records: TaskRecords
    class_judge: ClassJudge
    exercises: Collection[str]
    journal: Journal | None
    result: Regrade
    due_dates: Mapping[str, datetime | None]

    def entry(self, student: str) -> QueuedHandIn:
        submission = entered_or_submitted(self.records.course, self.records.task, student)
        return QueuedHandIn(student, submission, read_mark(self.records.folder(student)))

    def manual(self, student: str) -> dict[str, float | None]:
        now = gradebook.standing_or_blank(self.records.book, self.records.task, student)
        return {cell: score.manual for cell, score in now.scores.items()}

    def penalty(self, student: str) -> tuple[float, float]:
        """The late penalty as the gradebook has it, and as it should be."""
        now = gradebook.standing_or_blank(self.records.book, self.records.task, student)
        return now.late_penalty, now.penalty_due(student, self.records.late_penalty)

    def chosen(self, students: Collection[str], only: Collection[str]) -> Iterator[QueuedHandIn]:
        for student in students:
            try:
                entry = self.entry(student)
            except (CourseError, OSError) as error:
                self.result.problems[student] = str(error)
                continue
            if not only or self._is(entry) & {*only}:
                yield entry

    def _is(self, entry: QueuedHandIn) -> set[str]:
        """Which of the filters the hand-in meets."""
        student, submission, mark = entry
        if mark is None:
            return {"ungraded", "changed"}
        parts = [
            part
            for part in self.records.task.counted
            if part.subject.id in (self.exercises or [part.subject.id])
        ]
        manual, (penalty, due) = self.manual(student), self.penalty(student)
        attempts = attempts_of(self.records.course, self.records.task, student)
        marks = [mark, *(each.mark for each in attempts if each.mark)]
        meets = {
            "failed": any(_failed(part.result(each.report)) for part in parts for each in marks),
            "ungraded": any(part.cell in mark.waiting and manual.get(part.cell) is None for part in parts),
            "changed": self.class_judge.judge(self.records.task).has_work(submission, mark, [])
            or submission.paper != mark.paper
            or penalty != due,
        }
        if other_attempts(self.records, self.class_judge, student, force=False):
            meets |= {"ungraded": True, "changed": True}
        return {name for name, holds in meets.items() if holds}

    def other_marks(self, student: str) -> list[Mark]:
        """The student's other attempts, judged again."""
        queue, marks = other_attempts(self.records, self.class_judge, student, force=True), []
        for _, mark in judged(self.records, self.class_judge, queue, self.exercises):
            if isinstance(mark, Exception):
                raise mark
            for line in still_waiting(self.records, mark):
                self.result.problems[student] = line
            marks.append(mark)
        return marks

    def _best(self, entry: QueuedHandIn, mark: Mark, others: list[Mark]) -> tuple[Mark, list[Mark]]:
        """The Mark to enter, and those to keep aside."""
        marks = [replace(mark, paper=entry.submission.paper), *others]
        best = best_among(self.records, entry.student, marks) if others else None
        mark = (best and best.mark) or marks[0]
        review = other_work(self.records.task, entry.earlier, mark)
        return replace(mark, review=review), [each for each in marks if each is not mark]

    def settle(self, entry: QueuedHandIn, mark: Mark) -> None:
        records, task = self.records, self.records.task
        (old, due), others = self.penalty(entry.student), self.other_marks(entry.student)
        if self.journal:
            with self.staff_course.lock(task.name):
                if (fresh := self.entry(entry.student)) != entry:
                    # Someone else got there first, and their result must not be written over unseen.
                    entry, mark = fresh, self.class_judge.judge(task, self.exercises).mark(*fresh)
                mark, others = self._best(entry, mark, others)
                self._enter(self.journal, entry, mark, others, logged=old != due)
                now = gradebook.standing_or_blank(records.book, task, entry.student)
            new = now.penalty_due(entry.student, records.late_penalty)
        else:
            moved = {records.book.find_assignment(name): due for name, due in self.due_dates.items()}
            with supposing(records.book, moved):
                mark, _ = self._best(entry, mark, others)
                now = gradebook.standing_or_blank(records.book, task, entry.student).after(task, mark)
                new = now.penalty_due(entry.student, records.late_penalty)
        if old != new:
            self.result.penalties[entry.student] = old, new
        manual = self.manual(entry.student)
        self.result.outscored += outscored_lines(entry.student, task.name, now.outscored(task, mark), manual)
        self.result.judged.append(entry.student)
        self.result.differences += differences(self.records.task, entry.earlier, mark, manual)
        for cell, why in mark.waiting.items():
            if manual.get(cell) is None:
                self.result.problems[entry.student] = f"{cell}: {why.wording(preferred_language()).message}"

    def _enter(
        self, journal: Journal, entry: QueuedHandIn, mark: Mark, others: list[Mark], logged: bool
    ) -> None:
        records, command, (student, _, earlier) = self.records, self.staff_course.command, entry
        gradebook.admit(records.book, records.task.name, student, command.creates_students)
        logged |= grading_digest(mark) != grading_digest(earlier)
        with journal.changing(student) if logged else nullcontext():
            for other in others:
                keep_mark(records.course, other, records.file_mode)
            records.commit(mark)
            records.settle_penalty(student)
        command.after(records.task.name, student)


def regrade(
    staff_course: StaffCourse,
    task: Task,
    students: Collection[str],
    exercises: Collection[str],
    only: Collection[str],
    why: str,
    who: str | None,
    dry_run: bool,
    due_dates: Mapping[str, datetime | None] | None = None,
    action: Action = "regrade",
) -> Regrade:
    """A dry run works out late penalties as if the tasks in `due_dates` were due then."""
    name, course, command, result = task.name, staff_course.course, staff_course.command, Regrade(dry_run)
    if not dry_run:
        require_built(course, name)
    handed_in = with_members(course, name, filter(usable_id, course.students("submitted", name)))
    if handed_in:
        require_groups(course, name)
    for wanted, known in (
        (exercises, [each.id for each in task.plan.exercises]),
        (only, FILTERS),
    ):
        if unknown := {*wanted} - {*known}:
            raise CourseError("staff_not_one_of", name=min(unknown), known=", ".join(known))
    if absent := {*students} - {*handed_in}:
        raise CourseError("staff_no_hand_in", student=min(absent), task=name)
    chosen = with_members(course, name, students or handed_in)
    with staff_course.gradebook() as book:
        records = staff_course.records(book, task)
        journal = None if dry_run else Journal(records, action, why, who)
        if journal:
            with staff_course.lock(name):
                gradebook.register(book, course, task)
                follow_groups(records, chosen, who)
        with open_class_judge(course, command.config, command.log, "renew") as class_judge:
            run = _Regrading(staff_course, records, class_judge, exercises, journal, result, due_dates or {})
            for entry, mark in once_for_each_group(class_judge, task, run.chosen(chosen, only), exercises):
                try:
                    if isinstance(mark, Exception):
                        raise mark
                    run.settle(entry, mark)
                except Exception as error:
                    # Whatever goes wrong for one student is listed, and the others are still regraded.
                    book.db.rollback()
                    result.problems[entry.student] = str(error) or repr(error)
        if journal:
            result.change = journal.number
            with staff_course.lock(name):
                for student, same in outdated_flags(records):
                    set_flags(records, student, same, command.log)
    return result
