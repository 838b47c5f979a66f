"""`nbgrader autograde`: judge each hand-in's .py files, keep its Mark, and enter that in the gradebook."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from msgspec.structs import replace
from sqlalchemy.exc import SQLAlchemyError

from tilecamp.adapters.nbgrader import Command, open_gradebook
from tilecamp.classroom import gradebook
from tilecamp.classroom.course import Course, CourseError, told, usable_id
from tilecamp.classroom.entering import Clerk, other_work
from tilecamp.classroom.history import Journal, grading_digest
from tilecamp.classroom.marks import Mark, read_mark
from tilecamp.classroom.panel import Entry, Panel, open_panel
from tilecamp.classroom.submission import read_submission
from tilecamp.classroom.tasks import Task, chosen_tasks, read_task
from tilecamp.messages import preferred_language
from tilecamp.report import LogMark
from tilecamp.show.text import points_text

LogDigests = list[tuple[str, str]]
"""Pairs of a cell and a digest of its log."""


def autograde(command: Command) -> bool:
    """Whether every chosen hand-in now has all of its automatic marks."""
    course, log = Course(command.coursedir), command.log
    classes: dict[str, list[str]] = {}
    try:
        found = {name: course.chosen_students("submitted", name) for name in chosen_tasks(course)}
        classes = {name: students for name, students in found.items() if students}
        if not classes:
            chosen = course.coursedir
            folder = course.folder("submitted", chosen.assignment_id, chosen.student_id)
            raise CourseError("class_no_hand_ins", folder=folder)
        complete = True
        with (
            open_panel(course, command.config, log, "renew" if command.force else "use") as panel,
            open_gradebook(course.coursedir) as book,
        ):
            for name, students in list(classes.items()):
                with course.lock(name, log.warning):
                    complete &= Batch(command, course, book, panel, read_task(course, name)).run(students)
                del classes[name]
        if panel.cache and panel.cache.shared:
            log.info(told("scale_shared", shared=panel.cache.shared, replayed=panel.cache.replayed))
        return complete
    except (ValueError, OSError, SQLAlchemyError) as error:
        for name, students in classes.items():
            for student in students:
                log.error(told("class_run_stopped", task=name, student=student))
        log.error(str(error))
    except KeyboardInterrupt:
        log.error(told("class_interrupted"))
    return False


class Batch:
    """One task of one run. Its one thread alone writes the task's Marks and its rows of the gradebook."""

    def __init__(self, command: Command, course: Course, book: Any, panel: Panel, task: Task) -> None:
        self.command = command
        self.course = course
        self.book = book
        self.panel = panel
        self.task = task
        self.clerk = Clerk(course, book, task, command.file_mode, command.late_penalty)
        self.journal = Journal(self.clerk, "autograde", "nbgrader autograde" + " --force" * command.force)
        self.problems: dict[str, list[str]] = defaultdict(list)
        """For each student, why something is still not graded."""
        self._done = self._total = 0

    def run(self, students: list[str]) -> bool:
        log, started = self.command.log, time.monotonic()
        self._total = len(students)
        gradebook.register(self.book, self.course, self.task)
        for entry, mark in self.panel.marks(self.task, self._to_judge(students)):
            with self._alone(entry.student):
                if isinstance(mark, Exception):
                    raise mark
                self._enter(entry, mark)
        self._flag_copied_logs()
        log.info(told("scale_finished", task=self.task.name, seconds=round(time.monotonic() - started)))
        for student, reasons in sorted(self.problems.items()):
            for reason in reasons:
                log.error(told("class_not_graded", student=student, reason=reason))
        if self.problems:
            log.error(told("class_left_over", task=self.task.name, count=len(self.problems)))
        return not self.problems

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

    def _to_judge(self, students: list[str]) -> Iterator[Entry]:
        """The hand-ins that need judging. The others are brought up to date on the way."""
        for student in students:
            entry = None
            with self._alone(student):
                entry = self._look_at(student)
            if entry:
                yield entry

    def _look_at(self, student: str) -> Entry | None:
        if not usable_id(student):
            raise CourseError("class_bad_id")
        task, command = self.task, self.command
        gradebook.admit(self.book, task.name, student, command.creates_students)
        earlier = read_mark(self.clerk.folder(student))
        entry = Entry(student, read_submission(self.course, task, student), earlier)
        if earlier and not command.force:
            before = gradebook.standing(self.book, task.name, student)
            unsettled = [cell for cell in earlier.waiting if not before.settled(cell)]
            if not self.panel.judge(task).has_work(entry.submission, earlier, unsettled):
                self._enter(entry, earlier, before)
                return None
        command.before(task.name, student)
        return entry

    def _enter(self, entry: Entry, mark: Mark, before: gradebook.Standing | None = None) -> None:
        """Bring a hand-in's marks up to date, and say where it stands. `before` is for one not judged."""
        task, command, (student, submission, earlier) = self.task, self.command, entry
        mark = replace(mark, paper=submission.paper)
        behind = before and self.clerk.penalty_due(student) != before.late_penalty
        if (
            before
            and not behind
            and mark == earlier
            and mark.entered
            and gradebook.agrees(before, task, mark)
        ):
            self.clerk.render(mark)
            now = before
        else:
            replaces = earlier and (behind or grading_digest(earlier) != grading_digest(mark))
            with self.journal.changing(student) if replaces else nullcontext():
                self.clerk.commit(replace(mark, review=other_work(task, earlier, mark)))
            command.after(task.name, student)
            now = gradebook.standing(self.book, task.name, student)
        if submission.folder is None:
            command.log.warning(told("class_note", student=student, note=mark.paper.notes[0].message))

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
        try:
            mark = read_mark(self.clerk.folder(student))
        except (CourseError, OSError):
            return None
        return mark if mark and mark.student == student else None

    def _log_digests(self, mark: Mark) -> LogDigests:
        results = ((part.cell, part.result(mark.report)) for part in self.task.parts)
        return [(cell, each) for cell, log in results if isinstance(log, LogMark) for each in log.identity]

    def _flag_copied_logs(self) -> None:
        """Across the whole class. Nobody loses points: the grader cannot tell who copied from whom."""
        owners: dict[tuple[str, str], set[str]] = defaultdict(set)
        logs: dict[str, LogDigests] = {}
        flagged = set()
        for mark in filter(None, map(self._read, self.course.students("autograded", self.task.name))):
            logs[mark.student] = self._log_digests(mark)
            flagged |= {mark.student} if mark.same_log else set()
            for key in logs[mark.student]:
                owners[key].add(mark.student)
        for student, digests in logs.items():
            others: dict[str, set[str]] = defaultdict(set)
            for cell, digest in digests:
                others[cell] |= owners[cell, digest] - {student}
            same = {cell: tuple(sorted(students)) for cell, students in others.items() if students}
            stored = self._read(student) if same or student in flagged else None
            if stored and same != stored.same_log:
                with self._alone(student):
                    self.clerk.commit(replace(stored, same_log=same))
                    for cell, students in same.items():
                        values = {"student": student, "cell": cell, "others": ", ".join(students)}
                        self.command.log.warning(told("class_same_log", **values))
