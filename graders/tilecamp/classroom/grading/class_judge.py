"""A course's way of judging many hand-ins: on this machine or on a cluster. No mark is written here."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple

from tilecamp.classroom.course import Course, CourseError, told
from tilecamp.classroom.grading.judging import Judge, RulesFor
from tilecamp.classroom.grading.log_keys import signature_rules
from tilecamp.classroom.grading.marks import Mark
from tilecamp.classroom.grading.seed import course_seed
from tilecamp.classroom.grading.submission import Submission
from tilecamp.classroom.tasks import Task
from tilecamp.judge.cache import Cache
from tilecamp.judge.conditions import Conditions, conditions_for
from tilecamp.judge.grading import mismatches
from tilecamp.judge.stages import LocalStages, Stages
from tilecamp.messages import preferred_language
from tilecamp.sandbox.capacity import default_jobs
from tilecamp.sandbox.policy import IsolationError
from tilecamp.sandbox.pool import Pool
from tilecamp.show.text import device_line

CACHE_FOLDER = "cache"
HAND_INS_PER_JOB = 4
"""In hand at once. Some only wait for an equal one's replay, and the cores must not wait with them."""
SPARE_JOBS = 2
"""Unless the course sets `jobs`. Workers often wait for this process, which also writes the gradebook."""


class QueuedHandIn(NamedTuple):
    """What `Judge.mark` takes."""

    student: str
    submission: Submission
    earlier: Mark | None


@dataclass(frozen=True)
class ClassJudge:
    stages: Stages
    conditions: Conditions
    cache: Cache | None
    jobs: int
    rules: RulesFor | None = None
    is_lost: Callable[[], bool] | None = None
    """On a cluster: whether it has ended, so that nothing can be judged until it is opened again."""

    def judge(self, task: Task, only: Collection[str] = ()) -> Judge:
        return Judge(self.stages, self.conditions, task, self.cache, frozenset(only), self.rules)

    def marks(
        self, task: Task, entries: Iterable[QueuedHandIn], only: Collection[str] = ()
    ) -> Iterator[tuple[QueuedHandIn, Mark | Exception]]:
        """Each entry with its Mark, or with what went wrong, as they finish.

        `entries` is read in the caller's thread, a few ahead. `only` names exercises: see `Judge.only`.
        """
        judge, waiting = self.judge(task, only), iter(entries)
        most = HAND_INS_PER_JOB * self.jobs
        running: dict[Future[Mark], QueuedHandIn] = {}
        threads = ThreadPoolExecutor(most)
        try:
            while True:
                for entry in islice(waiting, most - len(running)):
                    running[threads.submit(judge.mark, *entry)] = entry
                if not running:
                    return
                done = wait(running, return_when=FIRST_COMPLETED).done
                future = next(each for each in running if each in done)
                error = future.exception()
                yield running.pop(future), error if isinstance(error, Exception) else future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


@contextmanager
def open_class_judge(
    course: Course, config: Any, log: logging.Logger, cache: Literal["use", "renew", "off"] = "use"
) -> Iterator[ClassJudge]:
    """`config` is nbgrader's. "renew" believes no earlier run, and "off" replays every hand-in by itself.

    Raises CourseError or SettingsError if the course cannot be judged as it is set up.
    """
    settings, seed = course.settings, course_seed(course.private)
    private = course.private_paths(config)
    stages: Stages
    is_lost = None
    with ExitStack() as opened:
        if settings.cluster:
            from tilecamp.classroom.cluster.client import open_cluster

            stages = cluster = opened.enter_context(open_cluster(settings, private, log))
            conditions, jobs, is_lost = cluster.conditions(seed), cluster.jobs, cluster.is_lost
            _approve(conditions, log)
        else:
            conditions = conditions_for(settings, settings.device, seed)
            _approve(conditions, log)
            jobs = settings.jobs or default_jobs(conditions.card is not None)
            slots = jobs if settings.jobs or conditions.card else default_jobs(False, SPARE_JOBS)
            stages = LocalStages(opened.enter_context(course_pool(course, config)), slots)
            log.info(told("scale_local", jobs=slots))
        kept = settings.cache and cache != "off"
        folder = course.private / CACHE_FOLDER
        replays = Cache(folder, renew=cache == "renew") if kept else None
        yield ClassJudge(stages, conditions, replays, jobs, partial(signature_rules, course, seed), is_lost)


def course_pool(course: Course, config: Any) -> Pool:
    """Workers on this machine, from which the course's files are hidden."""
    try:
        return Pool(course.settings.isolation == "required", course.private_paths(config))
    except IsolationError as error:
        raise CourseError("class_no_isolation", reason=error) from None


def _approve(conditions: Conditions, log: logging.Logger) -> None:
    for mismatch in mismatches(conditions):
        if mismatch.key == "version_mismatch":
            raise CourseError("class_version_mismatch", **mismatch.values)
        # Another GPU gives the same verdicts, but not the same speeds.
        if conditions.settings.speed:
            raise CourseError("class_arch_mismatch", **mismatch.values)
        log.warning(told(mismatch.key, **mismatch.values))
    log.info(device_line(conditions.device, preferred_language()))
    if conditions.settings.isolation == "off":
        log.warning(told("class_isolation_off"))
