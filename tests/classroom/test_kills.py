"""SIGKILL at each step that writes, and in the middle of judging."""

import itertools
import json
import signal
import time

import psutil
import pytest

from classroom_support import right_answers

# Counts renames into the course and commits of changed rows, and kills the command at step KILL_AT.
KILLER = """
import os, signal, sys
import sqlalchemy.event, sqlalchemy.orm
if "KILL_AT" in os.environ and not hasattr(sys, "steps"):
    sys.steps = 0
    def step(*_, os=os, signal=signal, sys=sys):
        sys.steps += 1
        if sys.steps == int(os.environ["KILL_AT"]):
            os.kill(os.getpid(), signal.SIGKILL)
    def audit(event, arguments, step=step, root=os.getcwd()):
        if event == "os.rename" and str(arguments[1]).startswith(root):
            step()
    sys.addaudithook(audit)
    sqlalchemy.event.listen(sqlalchemy.orm.Session, "after_flush", step)
"""


def state(course):
    students = sorted(path.name for path in (course.root / "submitted").iterdir())
    files = sorted(str(path.relative_to(course.root)) for path in course.root.glob("autograded/**/*"))
    rows = [(course.marks(each), course.flagged(each), course.mark(each).paper) for each in students]
    return files, rows, [course.mark(each).entered for each in students]


def assert_whole(course, earlier):
    assert course.marks("right") == earlier.marks("right")
    assert course.feedback("right") == earlier.feedback("right")
    assert course.report("right") == earlier.report("right")
    assert json.loads((course.folder("autograded", "right") / "task2.ipynb").read_bytes())["cells"]
    with course.gradebook() as book:
        assert book.find_grade("reflection", "task2", "task2", "right").manual_score == 2.5
        assert (
            book.find_comment("reflection", "task2", "task2", "right").comment == "Say which figure shows it."
        )


@pytest.mark.slow
@pytest.mark.parametrize("stride", [4, pytest.param(1, marks=pytest.mark.thorough)])
def test_a_kill_at_any_write_loses_nothing_and_the_next_run_finishes(graded, tmp_path, stride):
    graded.add_config(KILLER)
    graded.hand_in("newcomer", {}, reflection="New.")
    graded.hand_in("right", {"timestamp.txt": "2030-02-02 00:00:00 UTC"}, reflection="Second thoughts.")
    graded.folder("submitted", "short-grid").joinpath("solution.py").unlink()
    undisturbed = graded.copy(tmp_path / "undisturbed")
    undisturbed.nbgrader("autograde", "task2")
    for step in itertools.count(1, stride):
        course = graded.copy(tmp_path / str(step))
        done = course.nbgrader("autograde", "task2", status=None, env={"KILL_AT": str(step)})
        if done.returncode == 0:
            break
        assert done.returncode == -signal.SIGKILL, done.stdout
        assert_whole(course, graded)
        assert course.marks("short-grid") in (graded.marks("short-grid"), undisturbed.marks("short-grid"))
        course.nbgrader("autograde", "task2")
        assert state(course) == state(undisturbed), step
    assert step > 15


@pytest.mark.slow
def test_a_kill_while_the_gradebook_is_first_filled_is_mended(course, tmp_path):
    course.add_config(KILLER)
    course.hand_in("empty", {})
    for step in (2, 3, 8, 14):
        fresh = course.copy(tmp_path / str(step))
        fresh.nbgrader("autograde", "task2", status=-signal.SIGKILL, env={"KILL_AT": str(step)})
        fresh.nbgrader("autograde", "task2")
        fresh.nbgrader("export")
        assert (fresh.exported()["empty"]["score"], fresh.exported()["empty"]["max_score"]) == ("0.0", "23.0")


def test_feedback_is_kept_while_grading_is_unfinished_or_its_own_run_is_killed(graded, graded_class):
    graded.add_config(KILLER)
    graded.hand_in("right", {}, reflection="Second thoughts.")
    # Two writes to the history come first, and then the Mark.
    graded.nbgrader("autograde", "task2", status=-signal.SIGKILL, env={"KILL_AT": "4"})
    assert "did not finish" in graded.nbgrader("generate_feedback", "task2", status=1).stdout
    graded.nbgrader("autograde", "task2")
    graded.nbgrader("generate_feedback", "task2", "--force", status=-signal.SIGKILL, env={"KILL_AT": "1"})
    assert_whole(graded, graded_class)
    graded.nbgrader("generate_feedback", "task2")
    assert "Second thoughts." in graded.feedback("right")


@pytest.mark.slow
def test_a_kill_while_an_answer_runs_leaves_no_process_and_no_lock(graded, graded_class):
    graded.hand_in("endless", {"solution.py": "import tilelang\nwhile True:\n    pass\n"})
    running = graded.start("autograde", "task2", "--force")
    grader = psutil.Process(running.process.pid)
    try:
        deadline = time.monotonic() + 300
        while not any(server.children() for server in grader.children()):
            assert time.monotonic() < deadline, running.output
            time.sleep(0.1)
        started = grader.children(recursive=True)
    finally:
        assert running.finish(timeout=0).returncode == -signal.SIGKILL
    _, alive = psutil.wait_procs(started, timeout=30)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    assert_whole(graded, graded_class)
    graded.hand_in("endless", {"solution.py": right_answers()["solution.py"]})
    graded.nbgrader("autograde", "task2")
    assert graded.marks("endless")["tl_add"] == graded.marks("right")["tl_add"]
