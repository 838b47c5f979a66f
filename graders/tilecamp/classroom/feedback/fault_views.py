"""The pictures of feedback pages: for each failed exercise, the view frozen at its fault."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from markupsafe import Markup

from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.classroom.course import Course, CourseError
from tilecamp.classroom.grading.attempts import graded_folder
from tilecamp.classroom.grading.class_judge import course_pool
from tilecamp.classroom.grading.marks import read_mark
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import token
from tilecamp.records.report import ExerciseResult
from tilecamp.sandbox.capacity import default_jobs
from tilecamp.sandbox.pool import Pool
from tilecamp.tools.watch.watching import faults_to_show, view_at_fault


def _has_view(result: ExerciseResult) -> bool:
    """A view holds a case's sizes, inputs and right values, which a private exercise keeps to itself."""
    return not EXERCISES[result.id].private and bool(faults_to_show(result))


class FaultViews:
    """A page is complete without them, so whatever goes wrong here only leaves one out."""

    def __init__(self, course: Course, pool: Pool | None, threads: ThreadPoolExecutor) -> None:
        self._course, self._pool, self._threads = course, pool, threads
        self._made: dict[bytes, Future[Markup]] = {}

    def of_class(self, task: str, students: Sequence[str]) -> Iterator[Mapping[str, Markup]]:
        """For each student in turn, HTML by exercise. They are made side by side, ahead of need."""
        return self._threads.map(lambda student: self._of_student(task, student), students)

    def _of_student(self, task: str, student: str) -> dict[str, Markup]:
        course, views = self._course, {}
        with suppress(Exception):
            mark = read_mark(course.folder("autograded", task, student))
            failed = [result for result in mark.report.exercises if _has_view(result)] if mark else []
            if mark and failed and (folder := graded_folder(course, mark)):
                hand_in = read_hand_in(folder)
                views = {result.id: self._shared(result, hand_in) for result in failed}
        return views

    def _shared(self, result: ExerciseResult, hand_in: HandIn) -> Markup:
        """Equal answers wait for the first of them."""
        cases = [token(case) for _, case in faults_to_show(result)]
        key = hashlib.sha256(ascii((result.id, cases, hand_in)).encode()).digest()
        mine, html = Future[Markup](), Markup()
        made = self._made.setdefault(key, mine)
        if made is mine:
            with suppress(Exception):
                view = self._pool and view_at_fault(self._pool, result, hand_in, self._course.settings, 1)
                html = view.frozen(self._course.languages) if view else Markup()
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
