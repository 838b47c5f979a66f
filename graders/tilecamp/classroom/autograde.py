"""`nbgrader autograde`: judge each hand-in's .py files, keep its Mark, and enter that in the gradebook."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace
from sqlalchemy.exc import SQLAlchemyError

from tilecamp.adapters.nbgrader import Command, open_gradebook
from tilecamp.classroom import gradebook
from tilecamp.classroom.course import Course, CourseError, told, usable_id
from tilecamp.classroom.graded_notebook import graded_notebook
from tilecamp.classroom.judging import Judge
from tilecamp.classroom.marks import REPORT_NAME, Mark, read_mark, write_files, write_mark
from tilecamp.classroom.seed import course_seed
from tilecamp.classroom.submission import TIMESTAMP, read_submission
from tilecamp.classroom.tasks import Task, chosen_tasks, read_task
from tilecamp.judge.conditions import Conditions, conditions_for
from tilecamp.judge.grading import mismatches
from tilecamp.messages import preferred_language
from tilecamp.report import LogMark, write_report
from tilecamp.show.text import device_line, points_text
from tilecamp.workers.policy import IsolationError
from tilecamp.workers.pool import Pool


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
        conditions = _conditions(course, command)
        complete = True
        with _pool(course, command) as pool, open_gradebook(course.coursedir) as book:
            for name, students in list(classes.items()):
                with course.lock(name, log.warning):
                    judge = Judge(pool, conditions, read_task(course, name))
                    complete &= Batch(command, course, book, judge).run(students)
                del classes[name]
        return complete
    except (ValueError, OSError, SQLAlchemyError) as error:
        for name, students in classes.items():
            for student in students:
                log.error(told("class_run_stopped", task=name, student=student))
        log.error(str(error))
    except KeyboardInterrupt:
        log.error(told("class_interrupted"))
    return False


def _conditions(course: Course, command: Command) -> Conditions:
    settings = course.settings
    conditions = conditions_for(settings, settings.device, course_seed(course.private))
    for mismatch in mismatches(conditions):
        # Another GPU gives the same verdicts, but not the same speeds.
        if mismatch.key == "version_mismatch" or settings.speed:
            raise CourseError(f"class_{mismatch.key}", **mismatch.values)
        command.log.warning(told(mismatch.key, **mismatch.values))
    command.log.info(device_line(conditions.device, preferred_language()))
    return conditions


def _pool(course: Course, command: Command) -> Pool:
    confined = course.settings.isolation == "required"
    if not confined:
        command.log.warning(told("class_isolation_off"))
    try:
        return Pool(confined, course.private_paths(command.config))
    except IsolationError as error:
        raise CourseError("class_no_isolation", reason=error) from None


@dataclass
class Batch:
    """One task of one run. It alone writes the task's Marks and its rows of the gradebook."""

    command: Command
    course: Course
    book: Any
    judge: Judge
    problems: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """For each student, why something is still not graded."""

    @property
    def task(self) -> Task:
        return self.judge.task

    def run(self, students: list[str]) -> bool:
        log = self.command.log
        gradebook.register(self.book, self.course, self.task)
        for number, student in enumerate(students, start=1):
            with self._alone(student):
                log.info(f"[{number}/{len(students)}] {self._grade(student)}")
        self._flag_copied_logs()
        for student, reasons in self.problems.items():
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

    def _grade(self, student: str) -> str:
        """Bring one hand-in's marks up to date. Returns a line that says where it stands."""
        if not usable_id(student):
            raise CourseError("class_bad_id")
        task, command = self.task, self.command
        gradebook.admit(self.book, task.name, student, command.creates_students)
        before = gradebook.standing(self.book, task.name, student)
        earlier = read_mark(self.course.folder("autograded", task.name, student))
        submission = read_submission(self.course, task, student)
        unsettled = [cell for cell in (earlier.waiting if earlier else ()) if not before.settled(cell)]
        if earlier is None or command.force or self.judge.has_work(submission, earlier, unsettled):
            command.before(task.name, student)
            mark, judged = replace(self.judge.mark(student, submission, earlier), entered=False), True
        else:
            mark, judged = earlier, False
        mark = replace(mark, paper=submission.paper)
        if mark != earlier or not mark.entered or not gradebook.agrees(before, task, mark):
            self._commit(replace(mark, review=_other_work(task, earlier, mark)))
            command.after(task.name, student)
        else:
            self._render(mark)
        if submission.folder is None:
            command.log.warning(told("class_note", student=student, note=mark.paper.notes[0].message))

        now = gradebook.standing(self.book, task.name, student)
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
        return told("class_graded" if judged else "class_unchanged", student=student, parts=", ".join(shown))

    def _commit(self, mark: Mark) -> None:
        folder = self.course.folder("autograded", self.task.name, mark.student)
        write_mark(folder, replace(mark, entered=False), self.command.file_mode)
        self._render(mark)
        gradebook.enter(self.book, self.task, mark, self.command.late_penalty)
        write_mark(folder, replace(mark, entered=True, review=()), self.command.file_mode)

    def _render(self, mark: Mark) -> None:
        folder = self.course.folder("autograded", self.task.name, mark.student)
        files = {
            REPORT_NAME: write_report(mark.report),
            f"{self.task.name}.ipynb": graded_notebook(self.task, mark, self.course.languages),
        }
        if mark.paper.timestamp:
            files[TIMESTAMP] = mark.paper.timestamp.encode()
        else:
            (folder / TIMESTAMP).unlink(missing_ok=True)
        write_files(folder, files, self.command.file_mode)

    def _marks(self) -> Iterator[Mark]:
        for student in self.course.students("autograded", self.task.name):
            try:
                mark = read_mark(self.course.folder("autograded", self.task.name, student))
            except (CourseError, OSError):
                continue
            if mark and mark.student == student:
                yield mark

    def _log_digests(self, mark: Mark) -> Iterator[tuple[str, str]]:
        for part in self.task.parts:
            if isinstance(result := part.result(mark.report), LogMark):
                yield from ((part.cell, digest) for digest in result.identity)

    def _flag_copied_logs(self) -> None:
        """Across the whole class. Nobody loses points: the grader cannot tell who copied from whom."""
        owners: dict[tuple[str, str], set[str]] = defaultdict(set)
        for mark in self._marks():
            for key in self._log_digests(mark):
                owners[key].add(mark.student)
        for mark in self._marks():
            others: dict[str, set[str]] = defaultdict(set)
            for cell, digest in self._log_digests(mark):
                others[cell] |= owners[cell, digest] - {mark.student}
            same = {cell: tuple(sorted(students)) for cell, students in others.items() if students}
            with self._alone(mark.student):
                if same != mark.same_log:
                    self._commit(replace(mark, same_log=same))
                    for cell, students in same.items():
                        values = {"student": mark.student, "cell": cell, "others": ", ".join(students)}
                        self.command.log.warning(told("class_same_log", **values))


def _other_work(task: Task, earlier: Mark | None, mark: Mark) -> tuple[str, ...]:
    """The cells whose work differs from what a TA may have marked."""
    if earlier is None:
        return ()
    cells = {cell for cell, text in mark.paper.answers.items() if text != earlier.paper.answers.get(cell)}
    if earlier.hand_in != mark.hand_in:
        cells |= {part.cell for part in task.counted}
    return tuple(sorted({*cells, *earlier.review}))
