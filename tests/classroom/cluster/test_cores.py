"""Many hand-ins on one machine."""

import logging
import os
import signal
import threading
import time
from types import SimpleNamespace

import nbformat
import psutil
import pytest
from nbgrader.coursedir import CourseDirectory

from classroom_support import make_course
from scale_support import answer
from tilecamp.classroom.course import Course
from tilecamp.classroom.grading.class_judge import (
    HAND_INS_PER_JOB,
    ClassJudge,
    QueuedHandIn,
    open_class_judge,
)
from tilecamp.classroom.grading.judging import Judge
from tilecamp.classroom.grading.submission import read_submission
from tilecamp.classroom.tasks import read_task
from tilecamp.judge.conditions import Conditions
from tilecamp.limits import GIB
from tilecamp.sandbox import capacity
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault

LOG = logging.getLogger(__name__)


def test_jobs_follow_affinity_memory_and_the_control_group(tmp_path, monkeypatch):
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "membership").write_text("0::/job/step\n")
    (tmp_path / "job" / "step" / "cpu.max").write_text("max 100000\n")
    monkeypatch.setattr(capacity, "CGROUPS", tmp_path)
    monkeypatch.setattr(capacity, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(12))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=33 * GIB))
    assert (capacity.default_jobs(False), capacity.default_jobs(True)) == (12, 8)
    assert (capacity.default_jobs(False, spare=2), capacity.default_jobs(True, spare=2)) == (14, 8)
    (tmp_path / "job" / "cpu.max").write_text("450000 100000\n")
    assert capacity.default_jobs(False) == 5
    (tmp_path / "memory.max").write_text(f"{GIB}\n")
    assert capacity.default_jobs(False) == 1


def test_hand_ins_are_judged_side_by_side_and_read_only_a_few_ahead(monkeypatch):
    together, read, finished = threading.Barrier(2, timeout=60), [], {}

    def mark(judge, student, submission, earlier):
        together.wait()
        return 1 / student

    def entries():
        for student in range(40):
            read.append(student)
            yield QueuedHandIn(student, None, None)

    monkeypatch.setattr(Judge, "mark", mark)
    for entry, result in ClassJudge(None, Conditions(), None, 2).marks(None, entries()):
        assert len(read) - len(finished) <= 2 * HAND_INS_PER_JOB
        finished[entry.student] = result
    assert isinstance(finished.pop(0), ZeroDivisionError)
    assert finished == {student: 1 / student for student in range(1, 40)}


def test_a_worker_that_was_started_ahead_serves_once_and_a_closed_pool_starts_none():
    wanted = ("bare", "tilecamp.languages.inspection:run", "compute")
    with Pool(confined=True) as pool:
        pool.keep_ready(*wanted, 1)
        (spare,) = (each.scratch for each in pool._spares[wanted])
        with pool.start(*wanted) as first, pool.start(*wanted) as second:
            assert first.scratch == spare != second.scratch
        (left,) = pool._spares[wanted]
    assert not left.scratch.exists()
    with pytest.raises(GraderFault):
        pool.start(*wanted)


def test_some_exercises_can_be_judged_again_and_the_cache_can_be_off(tmp_path):
    sample = make_course(tmp_path, cache=False, jobs=3)
    sample.hand_in("bo", {})
    course = Course(CourseDirectory(root=str(sample.root), release_directory="assignments"))
    task = read_task(course, "task2")
    submission = read_submission(course, task, "bo")
    with open_class_judge(course, {}, LOG) as class_judge:
        assert (class_judge.cache, class_judge.jobs) == (None, 3)
        earlier = class_judge.judge(task).mark("bo", submission, None)
        sample.hand_in("bo", {"solution.py.py": "", "ninetoothed_add.py.py": ""})
        partly = class_judge.judge(task, ["nt_add"]).mark("bo", submission, earlier)
        changed = class_judge.judge(task, ["nt_add"]).mark("bo", read_submission(course, task, "bo"), earlier)
    same = [
        [each in earlier.report.exercises for each in mark.report.exercises] for mark in (partly, changed)
    ]
    assert same == [[True, False], [False, False]]


@pytest.mark.slow
def test_an_interrupted_class_is_finished_by_the_next_run_from_the_cache(tmp_path):
    course, authors = make_course(tmp_path, jobs=2), ["al", "bea", "cleo", "dylan"]
    for author in authors:
        course.hand_in(author, {"solution.py": answer("tl_add", author, right=False)})
    course.hand_in("endless", {"solution.py": "import time\ntime.sleep(25)\n"})
    course.add_config("import signal", "signal.signal(signal.SIGINT, signal.default_int_handler)")
    running = course.start("autograde", "task2")
    while running.process.is_alive() and "[4/5]" not in running.output:
        time.sleep(0.1)
    started = psutil.Process(running.process.pid).children(recursive=True)
    os.kill(running.process.pid, signal.SIGINT)
    assert running.finish(timeout=60).returncode == 1
    assert not any(each.is_running() for each in started)
    assert course.mark("endless") is None

    course.hand_in("endless", {"solution.py": answer("tl_add", "endless", right=False)})
    said = course.nbgrader("autograde", "task2").stdout
    assert said.count("as before") == 4
    assert "Answers replayed: 0. Answers that took the result of an equal one: 1." in said
    for author in (*authors, "endless"):
        assert f"out_{author}[" in course.result(author, "tl_add").findings[0].message
    nbformat.validate(nbformat.read(course.folder("autograded", "al") / "task2.ipynb", 4))
