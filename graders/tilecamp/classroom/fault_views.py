"""The pictures of feedback pages: for each failed exercise, the view frozen at its fault."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.classroom.course import Course, CourseError
from tilecamp.classroom.marks import read_mark
from tilecamp.classroom.panel import course_pool
from tilecamp.classroom.submission import hand_in_digest
from tilecamp.exercises.cases import token
from tilecamp.report import ExerciseResult
from tilecamp.tools.viewer.watching import faults_to_show, view_at_fault
from tilecamp.workers.capacity import default_jobs
from tilecamp.workers.pool import Pool


class FaultViews:
    """A page is complete without them, so whatever goes wrong here only leaves one out."""

    def __init__(self, course: Course, pool: Pool | None, threads: ThreadPoolExecutor) -> None:
        self._course, self._pool, self._threads = course, pool, threads
        self._made: dict[bytes, Future[str]] = {}

    def of_class(self, task: str, students: Sequence[str]) -> Iterator[Mapping[str, str]]:
        """For each student in turn, HTML by exercise. They are made side by side, ahead of need."""
        return self._threads.map(lambda student: self._of_student(task, student), students)

    def _of_student(self, task: str, student: str) -> dict[str, str]:
        course, views = self._course, {}
        with suppress(Exception):
            mark = read_mark(course.folder("autograded", task, student))
            failed = [result for result in mark.report.exercises if faults_to_show(result)] if mark else []
            if mark and failed and mark.hand_in and hand_in_digest(course, task, student) == mark.hand_in:
                hand_in = read_hand_in(course.folder("submitted", task, student))
                views = {result.id: self._shared(result, hand_in) for result in failed}
        return views

    def _shared(self, result: ExerciseResult, hand_in: HandIn) -> str:
        """Equal answers wait for the first of them."""
        cases = [token(case) for _, case in faults_to_show(result)]
        key = hashlib.sha256(ascii((result.id, cases, hand_in)).encode()).digest()
        mine, html = Future[str](), ""
        made = self._made.setdefault(key, mine)
        if made is mine:
            with suppress(Exception):
                view = self._pool and view_at_fault(self._pool, result, hand_in, self._course.settings)
                html = view.frozen(self._course.languages) if view else ""
            mine.set_result(html)
        return made.result()


@contextmanager
def fault_views(course: Course, config: Any) -> Iterator[FaultViews]:
    """No worker starts until a view is needed, and none at all where the course's isolation is missing."""
    threads, pool = ThreadPoolExecutor(course.settings.jobs or default_jobs(on_gpu=False)), None
    with ExitStack() as opened:
        with suppress(CourseError):
            pool = opened.enter_context(course_pool(course, config))
        opened.callback(threads.shutdown, wait=False, cancel_futures=True)
        yield FaultViews(course, pool, threads)
