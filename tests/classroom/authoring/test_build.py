"""`tilecamp build` as an instructor uses it. What it does to marks is in test_build_marks.py."""

import json
import shutil
import tomllib
from datetime import datetime

import nbformat
import pytest

from classroom_support import make_course
from own_course import own_course, rebuild, write_syllabus
from tilecamp.classroom.authoring import assignments, kit
from tilecamp.classroom.authoring.stubs import STUB
from tilecamp.classroom.course import CourseError
from tilecamp.classroom.grading.submission import written_answers
from tilecamp.cli import main
from tilecamp.exercises import EXERCISES


def task(name, exercises, more=""):
    return f'[[task]]\nname = "{name}"\nexercises = {{ {exercises} }}\n{more}\n'


DUE = "due = 2027-03-01T23:59:00+08:00"
FIRST, SECOND = task("hw 1", "tl_copy = 5, tl_add = 7", DUE), task("第二周", "tl_softmax = 30")


@pytest.fixture(autouse=True)
def own_exercises_go():
    yield
    for name in [name for name, each in EXERCISES.items() if each.source]:
        del EXERCISES[name]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return own_course(tmp_path_factory.mktemp("built"), FIRST + SECOND, language="en")


@pytest.fixture
def course(built, tmp_path):
    return built.copy(tmp_path)


def everything(course):
    paths = (path for path in course.root.rglob("*") if path.suffix != ".lock")
    return {path: path.is_file() and path.read_bytes() for path in paths}


def cells(course, name, step="solutions"):
    return {cell.id: cell for cell in nbformat.read(course.root / step / name / f"{name}.ipynb", 4).cells}


def edit(course, name, change, step="solutions"):
    """`change` gets the notebook's cells, and a function that finds a cell's position."""
    notebook = nbformat.read(path := course.root / step / name / f"{name}.ipynb", 4)
    change(notebook.cells, lambda key: [cell.id for cell in notebook.cells].index(key))
    nbformat.write(notebook, path)


def append(course, name, key, text, step="solutions"):
    edit(course, name, lambda found, at: found[at(key)].update(source=found[at(key)].source + text), step)


def set_points(course, name, key, points):
    edit(course, name, lambda found, at: found[at(key)].metadata.nbgrader.update(points=points))


def add_line(path, line):
    path.write_text(f"{path.read_text('utf-8')}{line}\n", "utf-8")


def in_gradebook(course):
    with course.gradebook() as book:
        return {each.name: (each.max_score, each.duedate) for each in book.assignments}


def names(folder):
    return {path.name for path in folder.iterdir() if not path.name.startswith(".")}


def test_all_agrees_with_the_file_and_a_second_build_changes_nothing(course):
    assert in_gradebook(course) == {"hw 1": (19, datetime(2027, 3, 1, 15, 59)), "第二周": (35, None)}
    assert names(course.root / "assignments") == names(course.root / "solutions") == {"hw 1", "第二周"}
    assert names(course.root / "course/en") == {f"lesson{each}.ipynb" for each in ("1", "2", "3", "3b")}
    assert STUB[1] in (course.root / "assignments/hw 1/solution.py").read_text("ascii")
    before = everything(course)
    assert not rebuild(course).lines
    assert everything(course) == before


def test_a_question_waits_in_the_courses_language_and_neither_placeholder_is_an_answer(course):
    assert cells(course, "hw 1", "assignments")["reflection"].source == "YOUR ANSWER HERE"
    course.configure(language="zh")
    rebuild(course)
    assert (released := cells(course, "hw 1", "assignments")["reflection"].source) == "请在此作答"
    for text, answer in (("YOUR ANSWER HERE", ""), (released, ""), (f"{released}带宽", f"{released}带宽")):
        folder = course.hand_in("ann", {}, "hw 1", reflection=text)
        assert written_answers(folder, "hw 1", {"reflection": released}, []) == {"reflection": answer}


@pytest.mark.slow
def test_generate_assignment_releases_what_a_build_does(course):
    course.configure(language="zh")
    rebuild(course)
    before = everything(course)
    course.nbgrader("generate_assignment", "*", "--force", "--no-db")
    assert everything(course) == before


def test_a_dry_run_and_a_failure_leave_all_as_it_was(course, monkeypatch):
    append(course, "第二周", "tl_softmax_task", "\n\nMine.")
    write_syllabus(course, task("one", "tl_copy = 5, tl_add = 9") + task("two", "nt_add = 1"))
    before, book = everything(course), in_gradebook(course)
    assert "Rename hw 1 to one" in str(rebuild(course, dry_run=True))
    assert everything(course) == before

    def enter(self, book, real=assignments.Assignment.enter):
        real(self, book)
        if self.task.name == "two":
            raise OSError("the disk is full")

    monkeypatch.setattr(assignments.Assignment, "enter", enter)
    with pytest.raises(OSError, match="full"):
        rebuild(course)
    assert in_gradebook(course) == book
    database = {course.root / "gradebook.db": b""}
    assert everything(course) | database == before | database


def test_edits_follow_a_renamed_task_and_a_moved_exercise_whose_file_is_renamed(course):
    master = course.root / "solutions/hw 1"
    for key in ("task", "tl_add_task", "question", "reflection"):
        append(course, "hw 1", key, f"\n\nMy {key}, about solution.py and notes.txt.")
    note = nbformat.v4.new_markdown_cell("A note.", id="note")
    edit(course, "hw 1", lambda found, at: found.insert(at("tl_add"), note))
    edit(course, "hw 1", lambda found, at: found.pop(at("tl_copy_hint")))
    add_line(master / "solution.py", "# Mine.")
    add_line(
        master / "mistakes.toml", '[[mistake]]\nexercise = "tl_add"\nname = "mine"\nsays = ""\nedits = []'
    )
    (master / "notes.txt").write_text("Mine.")
    course.configure(language="zh")
    rebuild(
        course,
        task("week 1", "tl_copy = 5", 'title = "Copies"') + task("第二周", "tl_softmax = 30, tl_add = 4"),
    )

    first, second = cells(course, "week 1"), cells(course, "第二周", "assignments")
    assert all(f"My {key}" in first[key].source for key in ("task", "question", "reflection"))
    assert first["task"].source.startswith("# Copies\n")
    assert "tl_copy_hint" not in first
    assert "My tl_add_task, about tl_add.py" in second["tl_add_task"].source
    assert "请在 [tl_add.py](tl_add.py)" in second["tl_add_task"].source
    assert list(second).index("note") + 1 == list(second).index("tl_add")
    assert "`tl_add.py` (4) | `benchmark_tl_add.log.json` (2)" in second["hand_in"].source
    moved = course.root / "solutions/第二周"
    assert {"tl_add.py", "test_tl_add.py", "benchmark_tl_add.py", "notes.txt"} <= names(moved)
    assert (moved / "tl_add.py").read_text("utf-8").endswith("# Mine.\n")
    assert "def tl_softmax" in (moved / "solution.py").read_text("utf-8")
    assert "mine" in [
        each["name"] for each in tomllib.loads((moved / "mistakes.toml").read_text("utf-8"))["mistake"]
    ]
    assert (course.root / "assignments/week 1/notes.txt").exists()
    assert not list(course.root.glob("course/en/*"))
    assert not (course.root / "set-aside").exists()
    assert in_gradebook(course) == {"week 1": (10, None), "第二周": (41, None)}
    assert not rebuild(course).lines


def test_dropped_work_is_set_aside_and_a_deleted_task_never_comes_back(course, capsys):
    append(course, "hw 1", "tl_add_task", "\n\nMine.")
    (course.root / "solutions/第二周/old.bak").write_text("Mine.")
    said = str(rebuild(course, task("hw 1", "tl_copy = 5")))
    assert "set-aside/1/hw 1" in said
    assert "Mine." in (course.root / "set-aside/1/hw 1/hw 1.ipynb").read_text("utf-8")
    assert (course.root / "set-aside/1/第二周/old.bak").exists()
    assert "solution.py" not in names(course.root / "assignments/hw 1")
    assert main(["init", "--instructor", str(course.root)]) == 0
    assert main(["upgrade", "--apply", "--course", str(course.root)]) == 0
    assert (
        names(course.root / "solutions")
        == names(course.root / "assignments")
        == {*in_gradebook(course)}
        == {"hw 1"}
    )


def test_a_folder_renamed_by_hand_keeps_its_edits(course):
    append(course, "hw 1", "task", "\n\nMine.")
    (course.root / "solutions/hw 1").rename(course.root / "solutions/one")
    rebuild(course, FIRST.replace("hw 1", "one") + SECOND)
    assert "Mine." in cells(course, "one", "assignments")["task"].source
    assert not list(course.root.glob("*/*/hw 1.ipynb"))


def test_logs_speed_and_the_reflection_are_weighed_or_left_out(course):
    course.configure(speed=True)
    weights = "logs = { tl_add = 0, doctor = 1 }\nspeed = { tl_copy = 0, tl_add = 4 }\nreflection = 0"
    rebuild(course, task("hw 1", "tl_copy = 5, tl_add = 7", weights))
    found = cells(course, "hw 1", "assignments")
    points = {
        key: cell.metadata.nbgrader.points for key, cell in found.items() if "nbgrader" in cell.metadata
    }
    assert points == {"doctor_log": 1, "tl_copy": 5, "tl_copy_log": 2, "tl_add": 7, "tl_add_speed": 4}
    table = found["hand_in"].source
    assert "speed (4)" in table
    assert "benchmark_add" not in table
    assert "question" not in found


def test_the_capstone_and_the_determinism_report_bring_what_they_need(course):
    llama = task("llama", "llama_rope = 1, llama_swiglu = 1, llama_rms_norm = 1", "logs = { llama = 9 }")
    rebuild(course, llama + task("kl", "tl_kl_backward_atomic = 1, tl_kl_backward_deterministic = 1"))
    assert {"llama_run", "llama_log", "background_11"} <= {*cells(course, "llama", "assignments")}
    assert {"closing_2", "tl_kl_backward_atomic_more_1"} <= {*cells(course, "kl", "assignments")}
    cases = (course.root / "assignments/kl/cases.csv").read_text()
    assert "kl_backward" in cases
    assert "embedding" not in cases


def swap(found, at):
    found.insert(2, found.pop(at("tl_add")))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda course: set_points(course, "hw 1", "tl_add", 30), "30 points to tl_add.*tilecamp.toml"),
        (lambda course: set_points(course, "hw 1", "reflection", 9), "9 points to reflection"),
        (
            lambda course: edit(course, "hw 1", lambda found, at: found.pop(at("tl_add"))),
            "lost its graded cell",
        ),
        (lambda course: edit(course, "hw 1", swap), "order"),
        (lambda course: append(course, "hw 1", "hand_in", "\n| `tl_add` | 30 | |"), "hand-in table"),
        (lambda course: append(course, "hw 1", "task", "!", "assignments"), "solutions/hw 1/hw 1.ipynb"),
        (
            lambda course: add_line(course.root / "assignments/hw 1/solution.py", "#"),
            "solutions/hw 1/solution.py",
        ),
        (lambda course: (course.root / "assignments/hw 1/new.txt").touch(), "solutions/hw 1/new.txt"),
    ],
)
def test_an_edit_that_would_be_ignored_is_an_error_that_says_where_to_make_it(course, change, said):
    change(course)
    before = everything(course)
    with pytest.raises(CourseError, match=said):
        rebuild(course)
    assert everything(course) == before


def test_an_edit_is_no_error_once_it_has_been_made_where_it_counts(course):
    set_points(course, "hw 1", "tl_add", 30)
    for step in ("solutions", "assignments"):
        add_line(course.root / step / "hw 1/solution.py", "# Mine.")
    rebuild(course, FIRST.replace("= 7", "= 30") + SECOND)
    assert in_gradebook(course)["hw 1"][0] == 42


@pytest.mark.slow
def test_nbgrader_refuses_what_was_changed_and_not_built(course):
    course.hand_in("ann", {}, "hw 1", whole=True)
    write_syllabus(course, FIRST.replace("= 7", "= 8") + SECOND)
    for command in ("generate_assignment", "autograde"):
        assert "tilecamp build" in course.nbgrader(command, "hw 1", "--force", status=1).stdout
    rebuild(course)
    course.nbgrader("db", "assignment", "add", "hw 1", "--duedate", "2030-01-01 00:00:00 UTC")
    assert "Change `due` there" in course.nbgrader("autograde", "hw 1", status=1).stdout
    add_line(course.root / "assignments/hw 1/solution.py", "# Mine.")
    assert "by hand" in course.nbgrader("generate_assignment", "hw 1", "--force", status=1).stdout


def test_points_in_a_master_of_the_built_in_course_are_not_reset_in_silence(tmp_path):
    course = make_course(tmp_path)
    set_points(course, "task3", "tl_softmax", 30)
    assert (
        "30 points to tl_softmax"
        in course.nbgrader("generate_assignment", "task3", "--force", status=1).stdout
    )


@pytest.mark.parametrize("from_wheel", [False, True])
def test_the_first_build_keeps_edits_to_what_init_laid_out(tmp_path, monkeypatch, from_wheel):
    if from_wheel:
        monkeypatch.setattr(kit, "checkout", lambda: None)
    course = make_course(tmp_path)
    append(course, "task3", "tl_softmax_task", "\n\nMine.")
    rebuild(course, task("hw", "tl_gemm = 1, tl_softmax = 2, tl_mend_blur = 3"))
    assert names(course.root / "solutions") == names(course.root / "assignments") == {"hw"}
    assert cells(course, "hw", "assignments")["tl_softmax_task"].source.endswith("Mine.")
    assert (STUB[1] in (course.root / "solutions/hw/tl_softmax.py").read_text("utf-8")) == from_wheel
    assert not (course.root / "set-aside").exists()


@pytest.mark.slow
@pytest.mark.thorough
def test_the_example_is_the_built_in_course(tmp_path, capsys):
    course = make_course(tmp_path)
    before = {name: list(cells(course, name)) for name in names(course.root / "solutions")}
    assert main(["build", "--example"]) == 0
    write_syllabus(course, capsys.readouterr().out)
    assert main(["build", "--course", str(course.root)]) == 0
    assert {name: list(cells(course, name)) for name in names(course.root / "solutions")} == before


def test_new_adds_to_the_syllabus_and_the_syllabus_moves_the_exercise(course):
    write_syllabus(course, f"# My comment.\n{FIRST}{SECOND}")
    for name, where in (("tl_mine", "hw 1"), ("tl_more", "第三周")):
        assert main(["new", name, "--task", where, "--course", str(course.root)]) == 0
    text = (course.root / "tilecamp.toml").read_text("utf-8")
    assert "# My comment." in text
    assert [each["exercises"] for each in tomllib.loads(text)["task"]][::2] == [
        {"tl_copy": 5, "tl_add": 7, "tl_mine": 10},
        {"tl_more": 10},
    ]
    append(course, "hw 1", "tl_mine_task", "\n\nMine.")
    rebuild(course, FIRST + task("第二周", "tl_mine = 4, tl_softmax = 30, tl_more = 1"))
    assert {"tl_mine.spec.py", "tl_mine.py", "test_tl_mine.py", "tl_more.py"} <= names(
        course.root / "assignments/第二周"
    )
    assert not any("tl_mine" in name for name in names(course.root / "solutions/hw 1"))
    assert "Mine." in cells(course, "第二周")["tl_mine_task"].source
    assert "load_exercises" in cells(course, "第二周")["imports"].source
    assert "load_exercises" not in cells(course, "hw 1")["imports"].source
    assert not rebuild(course).lines
    assert not (course.root / "set-aside").exists()

    rebuild(course, FIRST + SECOND)
    shutil.copy(course.root / "set-aside/1/第二周/tl_mine.spec.py", course.root / "solutions/hw 1")
    with pytest.raises(CourseError, match="is in no task"):
        rebuild(course)


def test_a_task_with_hand_ins_keeps_its_name_and_its_files_names(course):
    course.hand_in("ann", {}, "hw 1", whole=True)
    with pytest.raises(CourseError, match="change its `title`"):
        rebuild(course, FIRST.replace("hw 1", "one") + SECOND, apply=True)
    with pytest.raises(CourseError, match="from solution.py to tl_add.py"):
        rebuild(course, FIRST.replace("tl_copy = 5", "tl_gemm = 5") + SECOND, apply=True)
    assert not rebuild(course, SECOND).applied
    assert json.loads((course.root / "assignments/hw 1/hw 1.ipynb").read_bytes())


def test_a_task_that_new_made_before_the_syllabus_follows_it(tmp_path):
    course = make_course(tmp_path)
    assert main(["new", "tl_mine", "--task", "extra", "--course", str(course.root)]) == 0
    rebuild(course, task("mine", "tl_mine = 4", 'title = "Squares"\nlogs = 0\nreflection = 0'))
    assert in_gradebook(course) == {"mine": (4, None)}
    assert cells(course, "mine")["task"].source.startswith("# Squares")
    assert "squared" in cells(course, "mine")["tl_mine_task"].source
