"""assignments/ is what nbgrader generates from solutions/, and `tilecamp init` hands it out."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from support import ROOT, reference
from tilecamp.classroom.course import CourseError
from tilecamp.classroom.stubs import STUB, task_files, without_answers
from tilecamp.classroom.tasks import parts_of, task_names
from tilecamp.cli import main
from tilecamp.exercises import EXERCISES
from tilecamp.settings import Settings, read_settings
from tilecamp.version import __version__


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in task_files(folder)}


def test_assignments_are_what_nbgrader_generates(course):
    shutil.copy(ROOT / "tilecamp.toml", course.root)
    shutil.rmtree(course.root / "assignments")
    leftovers = ("benchmark_add.log.json", "benchmark_add.png", "__pycache__/solution.pyc", "solution.py~")
    for name in (*leftovers, ".ipynb_checkpoints/solution-checkpoint.py", ".pytest_cache/README.md"):
        (course.root / "solutions" / "task2" / name).parent.mkdir(exist_ok=True)
        (course.root / "solutions" / "task2" / name).write_text("left behind")
    assert "WARNING" not in course.nbgrader("generate_assignment", "task*").stdout
    made = course.root / "assignments"
    everything = {
        str(path.relative_to(made)): path.read_bytes() for path in made.rglob("*") if path.is_file()
    }
    assert everything == contents(ROOT / "assignments"), "run: nbgrader generate_assignment 'task*' --force"


@pytest.mark.parametrize("exercise", EXERCISES)
def test_assignments_hold_no_line_of_an_answer(exercise):
    regions = re.findall(r"(?s)### BEGIN SOLUTION(.*?)### END SOLUTION", reference(exercise))
    lines = {line.strip() for region in regions for line in region.splitlines() if line.strip()}
    assert lines
    for name, data in contents(ROOT / "assignments").items():
        assert [line for line in lines if len(line) > 12 and line in data.decode()] == [], name
        assert b"What to look for" not in data


@pytest.mark.parametrize("task", task_names())
def test_a_task_folder_matches_its_exercises(task):
    folder = ROOT / "solutions" / task
    cells = json.loads((folder / f"{task}.ipynb").read_bytes())["cells"]
    points = {
        cell["id"]: cell["metadata"]["nbgrader"]["points"] for cell in cells if "nbgrader" in cell["metadata"]
    }
    parts = parts_of(task, Settings(speed=True))
    assert points == {**{part.cell: part.max_points for part in parts}, "reflection": 3}
    tests = "".join(path.read_text("utf-8") for path in folder.glob("test_*.py"))
    for part in parts:
        assert f'assert_passes("{part.exercise.id}"' in tests
        assert f'benchmark("{part.exercise.id}"' in (folder / part.exercise.benchmark.script).read_text(
            "utf-8"
        )
        assert part.kind == "speed" or f"` ({part.max_points:g}) |" in "".join(cells[-1]["source"])


def test_the_course_pins_this_version():
    assert read_settings(ROOT / "tilecamp.toml").version == __version__


@pytest.mark.parametrize(
    "markers", [("### BEGIN SOLUTION", "### END SOLUTION"), ("#begin solution", "# End  Solution")]
)
def test_a_region_becomes_a_stub_at_its_own_depth(markers):
    source = f"def f():\n    {markers[0]}\n    return 1\n    {markers[1]}\n"
    assert without_answers(source, "f.py") == f"def f():\n    {STUB[0]}\n    {STUB[1]}\n"


@pytest.mark.parametrize(
    "source",
    [
        "### BEGIN SOLUTION\nx",
        "x\n### END SOLUTION",
        "### BEGIN SOLUTION\n### BEGIN SOLUTION\n### END SOLUTION",
        "x = 1  ### BEGIN SOLUTION\n### END SOLUTION",
    ],
)
def test_markers_that_do_not_pair_up_are_refused(source):
    with pytest.raises(CourseError, match=r"f\.py:\d"):
        without_answers(source, "f.py")


def test_an_answer_without_markers_is_not_released(course):
    before = contents(course.root / "assignments")
    (course.root / "solutions/task2/solution.py").write_text(
        re.sub("###.*", "", reference("tl_add")), "utf-8"
    )
    done = course.nbgrader("generate_assignment", "task2", "--force", status=1)
    assert "solution.py would reach students with its answer" in done.stdout
    assert contents(course.root / "assignments") == before


def test_init_lays_out_the_tasks_and_never_overwrites(tmp_path, capsys):
    folder = tmp_path / "我的 course"
    assert main(["init", str(folder)]) == 0
    assert contents(folder).items() >= contents(ROOT / "assignments").items()
    (folder / "task2/solution.py").write_text("my work")
    (folder / "task2/test_add.py").unlink()
    (folder / "task4/solution.py").unlink()
    (folder / "task4/solution.py").symlink_to(tmp_path / "elsewhere")
    assert main(["init", str(folder)]) == 0
    assert (folder / "task2/solution.py").read_text() == "my work"
    assert (folder / "task2/test_add.py").exists()
    assert not (tmp_path / "elsewhere").exists()
    assert "Kept your own task2/solution.py" in capsys.readouterr().out


def test_init_again_keeps_the_instructors_settings_and_seed(course):
    before = [(course.root / name).read_bytes() for name in ("tilecamp.toml", ".tilecamp/seed.json")]
    assert main(["init", "--instructor", str(course.root)]) == 0
    assert [(course.root / name).read_bytes() for name in ("tilecamp.toml", ".tilecamp/seed.json")] == before


def test_init_needs_no_nbgrader(tmp_path):
    code = "import sys; sys.modules['nbgrader'] = None; from tilecamp.cli import main; sys.exit(main())"
    assert subprocess.run([sys.executable, "-c", code, "init", tmp_path], check=False).returncode == 0


def test_the_demo_says_what_to_do_outside_a_checkout(monkeypatch, capsys):
    monkeypatch.setattr("tilecamp.classroom.demo.checkout", lambda: None)
    assert main(["demo"]) == 2
    assert "Clone the tilecamp repository" in capsys.readouterr().err


@pytest.mark.slow
def test_a_fresh_notebook_runs_and_says_what_is_to_do(tmp_path):
    import nbclient
    import nbformat

    folder = shutil.copytree(ROOT / "assignments" / "task2", tmp_path / "task2")
    notebook = nbformat.read(folder / "task2.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(folder), allow_errors=True, timeout=300)
    outputs = {cell.id: cell.get("outputs", []) for cell in notebook.cells}
    for cell in ("tl_add", "tl_add_log", "nt_add", "nt_add_log"):
        assert "is not written yet" in "".join(each.get("text", "") for each in outputs[cell])
        assert [each.ename for each in outputs[cell] if "ename" in each] == ["AssertionError"]


@pytest.mark.slow
def test_the_later_tasks_own_tests_pass_on_the_reference_answers(tmp_path):
    for task in ("task3", "task4"):
        shutil.copytree(ROOT / "solutions" / task, tmp_path / task)
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "13 passed" in done.stdout


@pytest.mark.slow
def test_the_demo_prints_the_marks(capfd):
    assert main(["demo"]) == 0
    table = {
        line.split()[0]: line.split()[1:] for line in capfd.readouterr().out.splitlines() if line.strip()
    }
    assert table["right"] == ["10/10", "2/2", "6/6", "2/2", "?/3", "20/23"]
    assert table["short-grid"][0] not in ("0/10", "10/10")
    assert table["uses-torch"][-1] == table["untouched"][-1] == "0/23"
