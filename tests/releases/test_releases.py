"""The two promises: what a release offered keeps working, and what it stored opens whole.

record.py made the data, with each release's own code. Never edit it to make a test pass.
"""

import csv
import json
import shutil
import tarfile
from pathlib import Path

import msgspec
import pytest

import tilecamp
from classroom_support import SampleCourse
from releases import interface
from support import ROOT, reference
from tilecamp.classroom.authoring.kit import kit_folder
from tilecamp.classroom.authoring.stubs import task_files
from tilecamp.classroom.grading.marks import read_mark
from tilecamp.classroom.staff_course import StaffCourse
from tilecamp.cli import main
from tilecamp.exercises import BLOCKED, EXERCISES
from tilecamp.exercises.built_in import later_tasks
from tilecamp.exercises.syllabus import plan_in
from tilecamp.records.bench_log import read_log
from tilecamp.records.doctor_log import read_doctor_log
from tilecamp.student.course_folder import read_course_folder

HERE = Path(__file__).parent
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture(params=sorted(path.stem for path in HERE.glob("*.json")))
def release(request):
    return request.param


@pytest.fixture
def offered(release):
    return json.loads((HERE / f"{release}.json").read_bytes())


@pytest.fixture
def stored(release, tmp_path):
    with tarfile.open(HERE / f"{release}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    known = dict(EXERCISES)
    yield tmp_path
    # The stored course has an exercise of its own.
    EXERCISES.clear()
    EXERCISES.update(known)
    BLOCKED.clear()


def holds(new, old):
    """Whether a JSON value has all that an older one had. It may have more fields."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(holds, new, old))
    return new == old


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in task_files(folder)}


def remove_own_task(course):
    for step in ("solutions", "assignments", "submitted/right", "autograded/right"):
        shutil.rmtree(course / step / "task12")


def move_own_exercise(course, task, name):
    """As if the instructor had given these names to `tilecamp new`. Its hand-ins are left out."""
    for step in ("solutions", "assignments"):
        (course / step / task).mkdir()
        for path, data in contents(course / step / "task12").items():
            renamed = path.name.replace("tl_own", name).replace("task12", task)
            data = data.replace(b"tl_own", name.encode()).replace(b"task12", task.encode())
            (course / step / task / renamed).write_bytes(data)
    remove_own_task(course)


def exercises_of(course, task):
    return [each.id for each in StaffCourse(course).course.plan(task).exercises]


def test_every_call_that_worked_still_binds(offered):
    now = interface.signatures()
    for name, old in offered["signatures"].items():
        new = {parameter: (kind, optional) for parameter, kind, optional in now[name]}
        leading = [parameter for parameter, kind, _ in old if kind in POSITIONAL]
        assert [each for each, (kind, _) in new.items() if kind in POSITIONAL][: len(leading)] == leading, (
            name
        )
        for parameter, _, optional in old:
            assert new.pop(parameter)[1] or not optional, (name, parameter)
        assert all(optional for _, optional in new.values()), name


def test_every_command_flag_json_field_and_exercise_is_still_there(offered):
    assert {*offered["command_line"]} - {*interface.command_line()} == set()
    assert {*offered["report_fields"]} - {*interface.report_fields()} == set()
    now = interface.exercises()
    assert {name: now.get(name) for name in offered["exercises"]} == offered["exercises"]


def test_stored_marks_reports_and_logs_open_whole(stored):
    readers = {
        "**/mark.json": lambda path: read_mark(path.parent),
        "**/report.json": lambda path: tilecamp.read_report(path.read_bytes()),
        "check.json": lambda path: tilecamp.read_report(path.read_bytes()),
        "**/benchmark_*.log.json": lambda path: read_log(path.read_bytes()),
        "**/doctor.log.json": lambda path: read_doctor_log(path.read_bytes()),
    }
    for pattern, read in readers.items():
        assert (paths := list(stored.glob(pattern))), pattern
        for path in paths:
            assert holds(json.loads(msgspec.json.encode(read(path))), json.loads(path.read_bytes())), path


def test_a_stored_course_gives_the_totals_and_the_history_that_it_did(stored):
    course, staff = SampleCourse(stored / "course"), tilecamp.Classroom(stored / "course")
    course.nbgrader("export")
    old, new = (
        {(row["assignment"], row["student_id"]): row for row in rows(folder / "grades.csv")}
        for folder in (stored, course.root)
    )
    # The release wrote a 0 for the student who had an extension in advance, and time left.
    assert new.keys() == old.keys()
    assert [key for key in old if not holds(new[key], old[key]) and key != ("task2", "ahead")] == []
    staff.export(stored / "now.csv")
    totals = [
        [{key: row[key] for key in row if key.startswith("task")} for row in rows(stored / name)]
        for name in ("marks.csv", "now.csv")
    ]
    assert totals[0] == totals[1]
    assert "\n".join(staff.history()).split() == (stored / "history.txt").read_text("utf-8").split()
    course.nbgrader("generate_feedback", "task2", "--student=right")
    assert "task2: 22.5/23" in course.feedback("right")
    assert "Which figure?" in course.feedback("right")
    staff.undo(4, why="the appeal was withdrawn")
    assert {each.student: each.points for each in staff.totals("task2")}["short"] == 5


def test_a_stored_students_folder_is_brought_up_to_date_and_keeps_their_work(stored):
    folder = stored / "student"
    work = {name: (folder / "task2" / name).read_bytes() for name in ("solution.py", "task2.ipynb")}
    assert main(["init", str(folder)]) == 0
    assert {name: (folder / "task2" / name).read_bytes() for name in work} == work
    assert f'version = "{tilecamp.__version__}"' in (folder / "task2/tilecamp.toml").read_text("utf-8")
    for task in later_tasks():
        assert [each.id for each in plan_in(folder / task.name).exercises] == [*task.exercises]
        assert (folder / "course/zh" / f"{task.name.replace('task', 'lesson')}.ipynb").is_file()
    for name in ("lesson3.ipynb", "lesson3b.ipynb", "lesson10.ipynb", "lesson10b.ipynb"):
        assert (folder / "course/en" / name).read_bytes() == (kit_folder() / "course/en" / name).read_bytes()


def test_a_student_keeps_the_task12_that_their_instructor_wrote(stored):
    folder = stored / "student"
    own = shutil.copytree(stored / "course/assignments/task12", folder / "task12")
    before = contents(own)
    assert main(["init", str(folder)]) == 0
    assert contents(own) == before
    assert not (folder / "newer/task12").exists()
    assert plan_in(own) is None
    course = read_course_folder(folder)
    assert (course.tasks["task12"], "task12" in course.syllabus.entries) == (own, False)
    tilecamp.load_exercises(own)
    assert [each.id for each in plan_in(own).exercises] == ["tl_own"]


def test_a_stored_course_gets_the_new_tasks_and_keeps_its_own_task12(stored):
    root = stored / "course"
    own = [root / step / "task12" for step in ("solutions", "assignments")]
    before = [*map(contents, own)], tilecamp.Classroom(root).totals()
    assert main(["init", "--instructor", str(root)]) == 0
    assert ([*map(contents, own)], tilecamp.Classroom(root).totals()) == before
    expected = {task.name: [*task.exercises] for task in later_tasks()} | {"task12": ["tl_own"]}
    assert {name: exercises_of(root, name) for name in expected} == expected
    assert all((root / "solutions" / name / f"{name}.ipynb").is_file() for name in expected)


def test_an_own_exercise_keeps_an_id_that_a_later_task_took(stored):
    root = stored / "course"
    move_own_exercise(root, "extra", "tl_warp_dot")
    assert main(["init", "--instructor", str(root)]) == 0
    assert not (root / "solutions/task12").exists()
    course = StaffCourse(root).course
    assert "task12" not in course.task_names()
    assert [each.file for each in course.plan("extra").exercises] == ["tl_warp_dot.py"]


def test_the_id_is_taken_in_a_course_that_has_the_later_task(stored):
    root = stored / "course"
    move_own_exercise(root, "extra", "tl_warp_dot")
    shutil.copytree(ROOT / "solutions/task12", root / "solutions/task12")
    with pytest.raises(ValueError, match="tl_warp_dot.spec.py"):
        exercises_of(root, "extra")


def test_an_own_exercise_can_be_added_to_a_later_task(stored):
    root = stored / "course"
    move_own_exercise(root, "extra", "tl_other")
    assert main(["init", "--instructor", str(root)]) == 0
    assert main(["new", "tl_added", "--task", "task12", f"--course={root}"]) == 0
    assert exercises_of(root, "task12") == [*later_tasks()[0].exercises, "tl_added"]


@pytest.mark.slow
def test_an_upgrade_first_shows_the_marks_that_change(stored, capsys):
    course, staff = SampleCourse(stored / "course"), tilecamp.Classroom(stored / "course")
    before, settings = staff.totals(), (course.root / "tilecamp.toml").read_bytes()
    assert "tilecamp upgrade" in course.nbgrader("autograde", "task2", status=1).stdout
    assert main(["upgrade", f"--course={course.root}"]) == 0
    said = capsys.readouterr().out
    assert "serial  tl_add: 10 → " in said
    # It must not advise deleting the instructor's own task12.
    assert ("solutions/task12" in said, "one of their exercises: task12." in said) == (False, True)
    assert all(task.name in said for task in later_tasks())
    assert (staff.totals(), (course.root / "tilecamp.toml").read_bytes()) == (before, settings)

    done = staff.upgrade(apply=True)
    # The logs keep their points, so their kernels have the hashes that they had.
    changed = [(each.student, each.cell) for task in done.regrades.values() for each in task.differences]
    assert changed == [("serial", "tl_add")]
    assert done.regrades["task12"].judged == ["right"]
    assert [old.student for old, new in zip(before, staff.totals(), strict=True) if old != new] == ["serial"]
    assert course.nbgrader("autograde", "task2").stdout.count("as before") == 4
    staff.undo(done.regrades["task2"].change, why="the task was closed before the upgrade")
    assert staff.totals() == before


@pytest.mark.slow
def test_a_stored_course_takes_a_syllabus_and_keeps_its_marks(stored):
    course, graded = SampleCourse(stored / "course"), ("task2", "task12")
    before = [each for each in tilecamp.Classroom(course.root).totals() if each.task in graded]
    with (course.root / "tilecamp.toml").open("a", encoding="utf-8") as file:
        file.write('[[task]]\nname = "task2"\nexercises = { tl_add = 10, nt_add = 6 }\n')
        file.write('[[task]]\nname = "task12"\nexercises = { tl_own = 10 }\n')
        file.write('[[task]]\nname = "triton"\nexercises = { tr_softmax = 6 }\n')
    assert main(["build", "--apply", f"--course={course.root}"]) == 0
    assert tilecamp.Classroom(course.root).totals() == before
    assert not (course.root / "set-aside").exists()
    assert (course.root / "assignments/triton/triton_softmax.py").is_file()


@pytest.mark.slow
def test_a_new_task_is_set_and_graded_in_mid_term(stored):
    remove_own_task(stored / "course")
    course, staff = SampleCourse(stored / "course"), tilecamp.Classroom(stored / "course")
    with StaffCourse(course.root).gradebook() as book:
        book.remove_assignment("task12")
    assert "new tasks: task12" in str(staff.upgrade(apply=True))
    before = staff.totals()
    assert main(["init", "--instructor", str(course.root)]) == 0
    course.nbgrader("generate_assignment", "task12", "--force")
    course.hand_in("late", {"triton_softmax.py": reference("tr_softmax")}, "task12")
    course.nbgrader("autograde", "task12")
    after = tilecamp.Classroom(course.root).totals()
    assert [each for each in after if each.task != "task12"] == before
    assert course.marks("late", "task12")["tr_softmax"] == 6
