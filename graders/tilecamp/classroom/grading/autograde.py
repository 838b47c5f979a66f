"""`nbgrader autograde`: judge each hand-in's .py files, keep its Mark, and enter that in the gradebook."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from msgspec.structs import replace
from sqlalchemy.exc import SQLAlchemyError

from tilecamp.classroom.adapters.nbgrader import Command
from tilecamp.classroom.authoring.built import require_built, require_due_date
from tilecamp.classroom.course import Course, CourseError, told, usable_id
from tilecamp.classroom.grading import gradebook, totals
from tilecamp.classroom.grading.attempt_judging import judged, other_attempts, still_waiting
from tilecamp.classroom.grading.attempts import attempts_of, best_counts, entered_or_submitted, keep_mark
from tilecamp.classroom.grading.class_judge import ClassJudge, QueuedHandIn, open_class_judge
from tilecamp.classroom.grading.entering import TaskRecords, other_work
from tilecamp.classroom.grading.group_grading import for_member, once_for_each_group
from tilecamp.classroom.grading.group_marks import follow_groups
from tilecamp.classroom.grading.groups import members, require_groups, with_members
from tilecamp.classroom.grading.history import Journal, grading_digest
from tilecamp.classroom.grading.losses import forgotten, whole_gradebook
from tilecamp.classroom.grading.marks import FILE_NAME, Mark, read_mark
from tilecamp.classroom.grading.shared_logs import log_digests, outdated_flags, set_flags
from tilecamp.classroom.grading.submission import senders
from tilecamp.classroom.tasks import Task, chosen_tasks, read_task, without_blocked
from tilecamp.messages import preferred_language
from tilecamp.records.errors import UserError
from tilecamp.show.text import points_text


def autograde(command: Command) -> bool:
    """Whether every chosen hand-in now has all of its automatic marks."""
    course, log = Course(command.coursedir), command.log
    # Should the settings be unreadable, those who handed in are still named as not graded.
    asked = course.coursedir.assignment_id
    classes = {asked: course.chosen_students("submitted", asked)}
    try:
        found = {name: _chosen(course, name) for name in chosen_tasks(course)}
        usable = without_blocked(course, found, log.error)
        classes = {name: students for name, students in usable.items() if students}
        complete = not any(found[name] for name in found.keys() - usable.keys())
        if not classes and usable != found:
            return False
        if not classes:
            chosen = course.coursedir
            folder = course.folder("submitted", chosen.assignment_id, chosen.student_id)
            raise CourseError("class_no_hand_ins", folder=folder)
        for name in classes:
            require_built(course, name)
        with (
            whole_gradebook(course) as book,
            open_class_judge(course, command.config, log, "renew" if command.force else "use") as class_judge,
        ):
            for name, students in list(classes.items()):
                with course.lock(name, log.warning):
                    require_due_date(course.plan(name).entry, gradebook.class_due(book, name))
                    complete &= TaskGrading(command, course, book, class_judge, read_task(course, name)).run(
                        students
                    )
                del classes[name]
        if class_judge.cache and class_judge.cache.shared:
            log.info(
                told("scale_shared", shared=class_judge.cache.shared, replayed=class_judge.cache.replayed)
            )
        return complete
    except (UserError, OSError, SQLAlchemyError) as error:
        for name, students in classes.items():
            for student in students:
                log.error(told("class_run_stopped", task=name, student=student))
        log.error(str(error))
    except KeyboardInterrupt:
        log.error(told("class_interrupted"))
    return False


def _chosen(course: Course, task: str) -> list[str]:
    """`--student` may name a member of a group for which another has handed in."""
    named = course.coursedir.student_id
    others = [each for each in senders(course, task, named) if each != named]
    return list(dict.fromkeys([*course.chosen_students("submitted", task), *others]))


class TaskGrading:
    """One task of one run. Its one thread alone writes the task's Marks and its rows of the gradebook."""

    def __init__(
        self, command: Command, course: Course, book: Any, class_judge: ClassJudge, task: Task
    ) -> None:
        self.command = command
        self.course = course
        self.book = book
        self.class_judge = class_judge
        self.task = task
        self.records = TaskRecords(course, book, task, command.file_mode, command.late_penalty)
        self.journal = Journal(self.records, "autograde", "nbgrader autograde" + " --force" * command.force)
        self.problems: dict[str, list[str]] = defaultdict(list)
        """For each student, why something is still not graded."""
        self._done = self._total = 0

    def run(self, students: list[str]) -> bool:
        log, started = self.command.log, time.monotonic()
        require_groups(self.course, self.task.name)
        students = with_members(self.course, self.task.name, students)
        self._total = len(students)
        gradebook.register(self.book, self.course, self.task)
        if behind := forgotten(self.records):
            log.warning(told("records_behind", task=self.task.name, students=", ".join(behind)))
        graded = self.course.chosen_students("autograded", self.task.name)
        for student in follow_groups(self.records, [*students, *graded]):
            log.warning(told("groups_withdrawn", student=student, task=self.task.name))
        for entry, mark in once_for_each_group(self.class_judge, self.task, self._to_judge(students)):
            with self._alone(entry.student):
                if isinstance(mark, Exception):
                    raise mark
                self._enter(entry, mark)
        if self.records.term.rules.slip_days or best_counts(self.course):
            self._apply_policies([each for each in students if usable_id(each)])
        self._flag_shared_logs()
        log.info(told("scale_finished", task=self.task.name, seconds=round(time.monotonic() - started)))
        for student, reasons in sorted(self.problems.items()):
            for reason in reasons:
                log.error(told("class_not_graded", student=student, reason=reason))
        if self.problems:
            log.error(told("class_left_over", task=self.task.name, count=len(self.problems)))
        return not self.problems

    def take(self, mark: Mark) -> None:
        """Enter, for all of its group, a Mark that was judged without the task's lock. Nothing is judged.

        If another hand-in has taken its place, the Mark is kept only in a course where the best one counts.
        """
        course, name = self.course, self.task.name
        require_groups(course, name)
        gradebook.register(self.book, course, self.task)
        students = members(course, name, mark.student)
        self._total += len(students)
        follow_groups(self.records, students)
        for student in students:
            entry = self._admitted(student)
            if mark.is_for(entry.submission.digest, entry.submission.paper):
                self.command.before(name, student)
                self._enter(entry, for_member(mark, entry))
                continue
            for each in attempts_of(course, self.task, student):
                if mark.is_for(each.submission.digest, each.submission.paper):
                    own = for_member(mark, QueuedHandIn(student, each.submission, each.mark))
                    keep_mark(course, own, self.records.file_mode)
        if self.records.term.rules.slip_days or best_counts(course):
            for student in filter(self._read, students):
                self._settle(student)
        if log_digests(self.task, mark) or mark.same_log:
            self._flag_shared_logs()

    def _apply_policies(self, students: list[str]) -> None:
        """Judge the other attempts, enter the best, and let each student's other tasks follow."""
        records, queue = self.records, []
        for student in students:
            with self._alone(student):
                queue += other_attempts(records, self.class_judge, student, self.command.force)
        for entry, mark in judged(records, self.class_judge, queue):
            with self._alone(entry.student):
                if isinstance(mark, Exception):
                    raise mark
                keep_mark(self.course, mark, records.file_mode)
                for line in still_waiting(records, mark):
                    self.problems[entry.student].append(line)
        for student in filter(self._read, students):
            with self._alone(student):
                self._settle(student)

    def _settle(self, student: str) -> None:
        better = self.records.better_attempt(student)
        with self.journal.changing(student) if better else nullcontext():
            self.records.settle_penalty(student)
        if better:
            self.command.after(self.task.name, student)
            time = better.paper.timestamp or "-"
            self.command.log.info(told("attempt_chosen", student=student, time=time))

    @contextmanager
    def _alone(self, student: str) -> Iterator[None]:
        """Whatever goes wrong for one student is listed, and the others are still graded."""
        try:
            yield
        except Exception as error:
            self.book.db.rollback()
            self.command.log.debug("The traceback:", exc_info=True)
            expected = isinstance(error, CourseError | OSError | SQLAlchemyError)
            self.problems[student].append(str(error) if expected else repr(error))
            self._done += 1

    def _to_judge(self, students: list[str]) -> Iterator[QueuedHandIn]:
        """The hand-ins that need judging. The others are brought up to date on the way."""
        for student in students:
            entry = None
            with self._alone(student):
                entry = self._look_at(student)
            if entry:
                yield entry

    def _admitted(self, student: str) -> QueuedHandIn:
        if not usable_id(student):
            raise CourseError("class_bad_id")
        gradebook.admit(self.book, self.task.name, student, self.command.creates_students)
        earlier = read_mark(self.records.folder(student))
        return QueuedHandIn(student, entered_or_submitted(self.course, self.task, student), earlier)

    def _look_at(self, student: str) -> QueuedHandIn | None:
        task, command, entry = self.task, self.command, self._admitted(student)
        if (earlier := entry.earlier) and not command.force:
            before = gradebook.standing(self.book, task.name, student)
            unsettled = [cell for cell in earlier.waiting if not before.settled(cell)]
            if not self.class_judge.judge(task).has_work(entry.submission, earlier, unsettled):
                self._enter(entry, earlier, before)
                return None
        command.before(task.name, student)
        if not command.force and (mark := self._mark_of_group(entry)):
            self._enter(entry, for_member(mark, entry))
            return None
        return entry

    def _mark_of_group(self, entry: QueuedHandIn) -> Mark | None:
        """Another member's, if this very work is graded already."""
        judge = self.class_judge.judge(self.task)
        others = (
            each for each in members(self.course, self.task.name, entry.student) if each != entry.student
        )
        marks = filter(None, map(self._read, others))
        return next(
            (each for each in marks if not judge.has_work(entry.submission, each, [*each.waiting])), None
        )

    def _enter(self, entry: QueuedHandIn, mark: Mark, before: gradebook.Standing | None = None) -> None:
        """Bring a hand-in's marks up to date, and say where it stands. `before` is for one not judged."""
        task, command, (student, submission, earlier) = self.task, self.command, entry
        mark = replace(mark, paper=submission.paper)
        behind = before and self.records.penalty_due(student) != before.late_penalty
        if (
            before
            and not behind
            and mark == earlier
            and mark.entered
            and gradebook.agrees(before, task, mark)
        ):
            self.records.render(mark)
            now = before
        else:
            replaces = earlier and (behind or grading_digest(earlier) != grading_digest(mark))
            if earlier is None and (path := self.records.folder(student) / FILE_NAME).exists():
                command.log.warning(told("records_mark_damaged", path=path))
            with self.journal.changing(student) if replaces else nullcontext():
                self.records.commit(replace(mark, review=other_work(task, earlier, mark)))
            command.after(task.name, student)
            for cell, published in mark.like_published.items():
                command.log.warning(
                    told("class_like_published", student=student, cell=cell, published=published)
                )
            now = gradebook.standing(self.book, task.name, student)
        if submission.folder is None:
            command.log.warning(told("class_note", student=student, note=mark.paper.notes[0].message))
        if any(score.needs_a_look and score.manual is not None for score in now.scores.values()):
            for warning in totals.warnings(totals.total(self.records, student)):
                command.log.warning(warning)

        missing = now.not_graded(task, mark)
        for cell, reason in mark.waiting.items():
            if not now.settled(cell):
                key = "class_part_waits" if cell in missing else "class_part_stands"
                why = reason.wording(preferred_language()).message
                self.problems[student].append(told(key, cell=cell, reason=why))
        scores = {part.cell: now.scores[part.cell] for part in task.counted}
        shown = [
            f"{cell} {points_text(None if cell in missing else score.points, score.max_points)}"
            for cell, score in scores.items()
        ]
        line = told("class_unchanged" if before else "class_graded", student=student, parts=", ".join(shown))
        self._done += 1
        command.log.info(f"[{self._done}/{self._total}] {line}")

    def _read(self, student: str) -> Mark | None:
        return totals.readable_mark(self.records, student)

    def _flag_shared_logs(self) -> None:
        for student, same in outdated_flags(self.records):
            with self._alone(student):
                set_flags(self.records, student, same, self.command.log)
