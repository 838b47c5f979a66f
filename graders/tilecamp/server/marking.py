"""From a receipt to the gradebook: a hand-in is placed in submitted/, judged, and entered.

Judging takes a turn in the queue, and no lock. One thread places and enters, under the task's lock. Each
step may be done twice with the same result, so a server that was killed repeats the one that it was at.
"""

import logging
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace
from sqlalchemy.exc import SQLAlchemyError

from tilecamp.classroom.authoring.built import require_built, require_due_date
from tilecamp.classroom.collect import beside, keep_replaced, place_hand_in, recover
from tilecamp.classroom.course import Course, told
from tilecamp.classroom.grading import gradebook
from tilecamp.classroom.grading.attempts import REPLACED
from tilecamp.classroom.grading.autograde import TaskGrading
from tilecamp.classroom.grading.groups import members
from tilecamp.classroom.grading.losses import require_whole
from tilecamp.classroom.grading.marks import Mark, read_mark
from tilecamp.classroom.grading.submission import handed_in_at, read_submission, sent_at
from tilecamp.files import folder_contents, write_folder
from tilecamp.records.errors import UserError
from tilecamp.server.ledger import HandInLedger
from tilecamp.server.protocol import Receipt
from tilecamp.server.queue import FairQueue, Job
from tilecamp.server.served_course import CourseVersion, ServedCourse

KIND = "hand-in"
RETRY_SECONDS = (30, 120, 600, 3600)
"""The waits before each further try at a hand-in that was not graded."""
LOCK_POLL_SECONDS = 0.25
LOCK_FREE_SECONDS = 0.02
"""The pause after each Mark. Formgrader polls for the lock, and must find it free now and then."""

log = logging.getLogger("tilecamp")


class _LockTaken(Exception):
    """A staff command is at work on the task."""


def _do_not_wait(line: str) -> None:
    raise _LockTaken


class Marker:
    def __init__(self, served: ServedCourse, ledger: HandInLedger, queue: FairQueue) -> None:
        self._served, self._ledger, self._queue = served, ledger, queue
        self._unplaced: dict[str, Receipt] = {}
        self._judged: dict[str, tuple[Receipt, Mark, Future[None]]] = {}
        self._failures: dict[str, int] = {}
        self._retry_at: dict[str, tuple[float, Receipt]] = {}
        self._news, self._stopping = threading.Event(), threading.Event()
        self._writer = threading.Thread(target=self._write_until_stopped, daemon=True)

    def start(self) -> None:
        self.resume()
        self._writer.start()

    def stop(self) -> None:
        """Work that fails from now on, as its workers end, stays waiting for the next server."""
        self._stopping.set()
        self._news.set()
        self._writer.join()
        for receipt in (each.receipt for each in self._ledger.entries() if not each.placed):
            log.warning(told("serve_left_unplaced", student=receipt.student, task=receipt.task))

    def resume(self) -> None:
        """Take up every hand-in that is not graded yet."""
        self._failures.clear()
        for entry in self._ledger.entries():
            if entry.state != "graded":
                self.take_up(entry.receipt)

    def take_up(self, receipt: Receipt) -> Job:
        self._retry_at.pop(receipt.id, None)
        if not self._ledger.entry(receipt).placed:
            self._unplaced[receipt.id] = receipt
            self._news.set()
        return self._queue.ensure(receipt.id, receipt.student, KIND, partial(self._judge, receipt))

    def retry_due(self) -> None:
        for at, receipt in list(self._retry_at.values()):
            if at <= time.monotonic():
                self.take_up(receipt)

    def graded(self, receipt: Receipt) -> None:
        """Record that the hand-in has all of its marks."""
        self._retry_at.pop(receipt.id, None)
        if not self._is_given_up(receipt):
            self._ledger.update(receipt, state="graded", reason="")

    def _is_given_up(self, receipt: Receipt) -> bool:
        """Whether it was not graded, and its attempt went to a later hand-in. Then it is left to the staff.

        An answer can choose when to be not graded, so grading it after all would get around the limit.
        """
        version, task = self._served.version, receipt.task
        if self._ledger.entry(receipt).state != "not_graded" or not version.rules.attempts_at(task):
            return False
        return self._ledger.of(task, members(version.course, task, receipt.student))[-1].receipt != receipt

    def _not_graded(self, receipt: Receipt, why: Exception | str) -> None:
        if self._stopping.is_set():
            return
        expected = isinstance(why, str | UserError | OSError | SQLAlchemyError)
        reason = str(why) if expected else repr(why)
        line = told("class_not_graded", student=f"{receipt.student}/{receipt.task}", reason=reason)
        log.error(line, exc_info=why if isinstance(why, Exception) and not expected else None)
        failures = self._failures[receipt.id] = self._failures.get(receipt.id, 0) + 1
        if failures <= len(RETRY_SECONDS):
            self._retry_at[receipt.id] = (time.monotonic() + RETRY_SECONDS[failures - 1], receipt)
        with suppress(OSError):
            self._ledger.update(receipt, state="not_graded", reason=reason)

    def _judge(self, receipt: Receipt) -> Future[None] | None:
        try:
            if self._ledger.entry(receipt).state == "graded" or self._is_given_up(receipt):
                return None
            mark = self._mark_of(receipt)
            self._ledger.keep_mark(receipt, mark)
        except Exception as error:
            self._not_graded(receipt, error)
            return None
        entered: Future[None] = Future()
        self._judged[receipt.id] = (receipt, mark, entered)
        self._news.set()
        return entered

    def _mark_of(self, receipt: Receipt) -> Mark:
        """The work is not judged again if the staff's autograde, or the server before a kill, has done so."""
        version, student = self._served.version, receipt.student
        require_built(version.course, receipt.task)
        task = version.task(receipt.task)
        work = read_submission(version.course, task, student, self._ledger.folder(receipt))
        judge = self._served.class_judge.judge(task)
        entered = read_mark(version.course.folder("autograded", task.name, student))
        for known in filter(None, (entered, self._ledger.mark(receipt))):
            if not judge.has_work(work, known, [*known.waiting]):
                return replace(known, student=student, paper=work.paper)
        return replace(judge.mark(student, work, entered), student=student, paper=work.paper)

    def _write_until_stopped(self) -> None:
        while not self._stopping.is_set():
            self._news.wait(LOCK_POLL_SECONDS if self._unplaced or self._judged else None)
            self._news.clear()
            waiting = [*self._unplaced.copy().values(), *(each[0] for each in self._judged.copy().values())]
            for task in {receipt.task for receipt in waiting}:
                self._write(task)
            self._stopping.wait(LOCK_FREE_SECONDS)

    def _write(self, task: str) -> None:
        """One Mark at a time is entered, so that a staff command never waits long for the lock."""
        version = self._served.version
        judged = next((each for each in self._judged.copy().values() if each[0].task == task), None)
        unplaced = [each for each in self._unplaced.copy().values() if each.task == task]
        try:
            with version.course.lock(task, _do_not_wait):
                for receipt in sorted(unplaced, key=lambda each: each.time):
                    # One that fails is tried again, and reported, when its Mark is to be entered.
                    with suppress(OSError, UserError):
                        self._place(version.course, self._unplaced.pop(receipt.id))
                if judged:
                    self._enter(version, *judged[:2])
        except _LockTaken:
            return
        except Exception as error:
            if not judged:
                return
            self._not_graded(judged[0], error)
        if judged:
            self._judged.pop(judged[0].id)[2].set_result(None)
            self._news.set()

    def _place(self, course: Course, receipt: Receipt) -> None:
        task, student, sent = receipt.task, receipt.student, receipt.time.replace(tzinfo=None)
        folder, name = course.folder("submitted", task, student), f"{student}/{task}"
        if any(path.is_symlink() for path in course.hand_in_path(task, student)[:-1]):
            raise UserError(told("serve_folder_is_link", folder=folder.parent))
        recover(folder)
        present = sent_at(course, task, student)
        files = folder_contents(self._ledger.folder(receipt))
        if present and sent < present <= datetime.now(UTC).replace(tzinfo=None):
            # Later work is there already, so this goes straight to the earlier attempts.
            if sent not in map(handed_in_at, (course.private / REPLACED / name).glob("*")):
                write_folder(beside(folder, "new"), files)
                keep_replaced(course, beside(folder, "new"), name)
        elif present != sent:
            place_hand_in(course, folder, files, name)
        self._ledger.update(receipt, placed=True)

    def _enter(self, version: CourseVersion, receipt: Receipt, mark: Mark) -> None:
        course, task, class_judge = version.course, version.task(receipt.task), self._served.class_judge
        if not self._ledger.entry(receipt).placed:
            self._place(course, receipt)
        if self._stopping.is_set() or self._is_given_up(receipt):
            return
        judge = class_judge.judge(task)
        if mark.conditions != judge.digest:
            raise UserError(told("serve_course_changed"))
        with version.book() as book:
            require_whole(course, book)
            require_due_date(task.plan.entry, gradebook.class_due(book, task.name))
            TaskGrading(version.command, course, book, class_judge, task).take(mark)
        if faults := [f"{cell}: {mark.waiting[cell].message}" for cell in judge.unfinished(mark)]:
            self._not_graded(receipt, " ".join(faults))
        else:
            self.graded(receipt)
