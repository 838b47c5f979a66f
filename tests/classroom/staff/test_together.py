"""Totals and appeals where two of a course's features meet."""

import shutil

import nbformat
import pytest

from browser_support import FORMGRADER, serving
from formgrader_support import Formgrader
from own_course import own_course, rebuild, write_syllabus
from served_courses import SYLLABUS, small_course, totals, work
from support import reference
from tilecamp.classroom.course import CourseError
from tilecamp.classroom.staff.classroom import Classroom
from tilecamp.cli import main
from tilecamp.exercises import BLOCKED, EXERCISES

pytestmark = pytest.mark.slow
WITHOUT_SOLO = SYLLABUS[: SYLLABUS.rindex("[[task]]")]


@pytest.fixture
def small(tmp_path):
    course = small_course(tmp_path)
    for task in ("pairs", "solo"):
        course.hand_in("cy", work(task), task)
    return course


def test_an_appeal_runs_the_file_that_the_syllabus_renamed(tmp_path):
    course = own_course(tmp_path, '[[task]]\nname = "hw"\nexercises = { tl_softmax = 4, tl_add = 10 }')
    course.hand_in("ann", {"tl_add.py": reference(EXERCISES["tl_add"])}, "hw")
    course.nbgrader("autograde", "hw")
    assert course.marks("ann", "hw")["tl_add"] == 10
    assert Classroom(course.root).explain("ann", "hw").reproduced


def test_a_dropped_task_is_named_by_both_exports_and_leaves_formgraders_sum(small, caplog):
    small.nbgrader("autograde", "*")
    write_syllabus(small, WITHOUT_SOLO)
    assert "solo has hand-ins" in small.nbgrader("export").stdout
    assert not small.exported("solo")
    rebuild(small, apply=True)
    assert {each.task for each in Classroom(small.root).export(small.root / "marks.csv")} == {"pairs"}
    assert "solo has hand-ins" in caplog.text
    with serving(FORMGRADER, small.root, small.environment()) as server:
        row = Formgrader(small, *server.wait()).rows("students", "id")["cy"]
    assert (row["score"], row["max_score"]) == (2, 15)


def test_a_regrade_flags_a_shared_log_and_takes_the_flag_away(small):
    staff = Classroom(small.root)
    for run, flags in (("solo", {"doctor_log": ("di",)}), ("another", {})):
        small.hand_in("di", work(run), "solo")
        staff.regrade("solo", only="changed", why="new work")
        assert small.mark("cy", "solo").same_log == flags


def test_an_instructors_task_cell_counts_and_is_waited_for(small):
    path, staff = small.root / "solutions/solo/solo.ipynb", Classroom(small.root)
    notebook = nbformat.read(path, 4)
    role = {"grade_id": "oral", "task": True, "points": 4, "locked": True, "grade": False, "solution": False}
    cell = nbformat.v4.new_markdown_cell("Explain it.", metadata={"nbgrader": role | {"schema_version": 3}})
    notebook.cells.append(cell)
    nbformat.write(notebook, path)
    rebuild(small)
    small.nbgrader("autograde", "solo")
    (found,) = [each for each in staff.totals("solo") if each.student == "cy"]
    assert (found.state, found.max_points) == ("unmarked", 19)
    staff.mark("cy", "solo", "oral", 3, why="heard")
    assert totals(small, "solo")["cy"] == 5
    small.nbgrader("generate_feedback", "solo")
    assert "5/19" in small.feedback("cy", "solo")


def test_a_manual_mark_for_speed_counts_only_while_speed_does(small):
    for speed, points in ((True, 5), (False, 2), (True, 5)):
        small.configure(speed=speed)
        small.nbgrader("autograde", "solo", status=None)
        if not Classroom(small.root).history():
            Classroom(small.root).mark("cy", "solo", "tl_add_speed", 3, why="timed by hand")
        assert totals(small, "solo")["cy"] == points


def test_new_points_in_a_spec_leave_no_total_until_it_is_graded_again(course):
    known = dict(EXERCISES)
    try:
        assert main(["new", "tl_mine", "--task=extra", f"--course={course.root}"]) == 0
        course.nbgrader("generate_assignment", "extra")
        course.hand_in("ann", {"notes.txt": "later"}, "extra")
        course.nbgrader("autograde", "extra")
        assert totals(course, "extra") == {"ann": 0}
        spec = course.root / "solutions/extra/tl_mine.spec.py"
        spec.write_text(spec.read_text("utf-8").replace('"drawn": 4', '"drawn": 14'), "utf-8")
        assert [each.doubt for each in Classroom(course.root).totals("extra")] == ["reweighed"]
    finally:
        EXERCISES.clear()
        EXERCISES.update(known)
        BLOCKED.clear()


def test_a_lost_gradebook_gets_its_due_dates_from_the_syllabus(small):
    small.hand_in("cy", {"timestamp.txt": "2099-01-01 01:00:00 UTC"}, "solo")
    small.nbgrader("autograde", "solo")
    (small.root / "gradebook.db").unlink()
    assert Classroom(small.root).restore().undated == []
    assert totals(small, "solo") == {"cy": 1.5}


def test_all_feedback_is_released_while_a_task_is_not_laid_out(graded, tmp_path):
    (exchange := tmp_path / "exchange").mkdir()
    shutil.rmtree(graded.root / "assignments/task13")
    graded.nbgrader("generate_feedback", "task2", "--student=right")
    graded.nbgrader("release_feedback", "*", f"--Exchange.root={exchange}")
    assert len(list(exchange.glob("tilecamp/feedback/*.html"))) == 1


def test_a_part_that_leaves_and_comes_back_is_the_whole_groups_again(small):
    small.hand_in("ada", work("red"), "pairs")
    small.nbgrader("autograde", "pairs")
    staff = Classroom(small.root)
    staff.mark("bo", "pairs", "doctor_log", 1, why="did less", alone=True)
    assert "undo" not in str(rebuild(small, SYLLABUS.replace("doctor = 2, tl_copy", "tl_copy"), apply=True))
    assert "bo: the 1 points for doctor_log no longer count" in staff.history(change=2)[0]
    write_syllabus(small, SYLLABUS)
    with pytest.raises(CourseError, match="Run `tilecamp build` first"):
        totals(small, "pairs")
    rebuild(small, apply=True)
    with pytest.raises(CourseError, match="was made by `tilecamp build`"):
        Classroom(small.root).undo(len(staff.history()), why="try")
    Classroom(small.root).mark("ada", "pairs", "doctor_log", 0.5, why="half of it")
    assert totals(small, "pairs") == {"ada": 0.5, "bo": 0.5, "cy": 2, "di": None}


def test_an_undone_mark_is_flagged_if_it_is_more_than_the_part_is_now_worth(small):
    small.nbgrader("autograde", "solo")
    for points in (9, 1):
        change = Classroom(small.root).mark("cy", "solo", "tl_add", points, why="by hand")
    rebuild(small, SYLLABUS.replace("tl_add = 10", "tl_add = 4"), apply=True)
    Classroom(small.root).undo(change, why="it was right")
    assert [each.flagged for each in Classroom(small.root).totals("solo") if each.cells] == [("tl_add",)]


def test_work_that_waits_in_the_exchange_keeps_its_task_and_its_files_names(tmp_path):
    course, inbound = small_course(tmp_path), tmp_path / "exchange/tilecamp/inbound"
    course.add_config(f"c.Exchange.root = {str(tmp_path / 'exchange')!r}")
    (inbound / "cy+solo+2030-01-01 00:00:00.000000 UTC+x").mkdir(parents=True)
    with pytest.raises(CourseError, match="cannot become week2"):
        rebuild(course, SYLLABUS.replace('"solo"', '"week2"'))
    with pytest.raises(CourseError, match="the answer to tl_add would move"):
        rebuild(course, SYLLABUS.replace("{ tl_add = 10", "{ tl_softmax = 3, tl_add = 10"))
    assert "one task at a time" in course.nbgrader("collect", "*", status=1).stdout
    assert not list((course.root / "submitted").iterdir())
