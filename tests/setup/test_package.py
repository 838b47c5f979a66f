"""tilecamp as a package, installed outside the checkout."""

import json
import site
import zipfile

import pytest

from classroom_support import SampleCourse, right_answers
from support import ROOT
from tilecamp.classroom.authoring.stubs import without_answers
from tilecamp.show.pages import TEMPLATES

pytestmark = pytest.mark.slow

BUILD_TOOLS = ("pip", "hatchling", "packaging", "pathspec", "pluggy", "tomlkit", "trove_classifiers")


@pytest.fixture(scope="module", params=["wheel", pytest.param("git", marks=pytest.mark.thorough)])
def installed(request, tmp_path_factory, run, new_environment, repository):
    source = request.getfixturevalue("wheel") if request.param == "wheel" else f"git+{repository.as_uri()}"
    made = new_environment(tmp_path_factory.mktemp("environment"), BUILD_TOOLS.__contains__)
    run(made.python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", source)
    # The dependencies are borrowed. Python reads no .pth file in a folder that is added in this way,
    # so an editable tilecamp there stays out of sight.
    for entry in made.packages.iterdir():
        if entry.is_symlink():
            entry.unlink()
    (made.packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    found = run(made.python, "-c", "import tilecamp; print(tilecamp.__file__)").stdout.strip()
    assert found == str(made.packages / "tilecamp" / "__init__.py")
    return made


def code_lines(text):
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return {line for line in lines if len(line) > 20}


def test_the_wheel_holds_the_stubs_and_no_answer(wheel):
    masters = [path.read_text(encoding="utf-8") for path in (ROOT / "solutions").glob("*/*.py")]
    written = (code_lines(text) - code_lines(without_answers(text, "master")) for text in masters)
    answers = [lines for lines in written if lines]
    assert answers
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name).decode(errors="replace") for name in archive.namelist()}
    assert any(name.endswith("assignments/task2/solution.py") for name in members)
    library = ROOT.glob("graders/tilecamp/exercises/library/*/*.*")
    assert {path.relative_to(ROOT / "graders").as_posix() for path in library} <= members.keys()
    assert "tilecamp/classroom/grading/fingerprints/current.json" in members
    assert any(name.endswith("licenses/LICENSE") for name in members)
    for name, text in members.items():
        assert not {"solutions", "tests", ".tilecamp"} & set(name.split("/")), name
        for lines in answers:
            # One common line may occur anywhere, as in a hint. Half of an answer may not.
            found = [line for line in lines if line in text]
            assert len(found) <= max(1, len(lines) // 2), f"{name} holds {found}"


def test_the_wheel_holds_every_template(wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name.removeprefix("tilecamp/show/templates/") for name in archive.namelist()}
    assert {path.relative_to(TEMPLATES).as_posix() for path in TEMPLATES.rglob("*.*")} <= shipped


def test_a_student_lays_out_the_course_and_checks_answers(installed, run, tmp_path):
    tilecamp, task = installed.prefix / "bin" / "tilecamp", tmp_path / "my course" / "task2"
    run(tilecamp, "init", task.parent)
    (task / "solution.py").write_text(right_answers()["solution.py"], encoding="utf-8")
    done = run(tilecamp, "check", ".", "--device", "cpu", "--json", cwd=task, status=1)
    verdicts = {result["id"]: result["verdict"] for result in json.loads(done.stdout)["exercises"]}
    assert verdicts == {"tl_add": "pass", "nt_add": "not_implemented"}


@pytest.mark.thorough
def test_the_site_is_made_from_the_wheel_alone(installed, run, tmp_path):
    (tmp_path / "tilecamp.toml").write_text('format = 1\nlanguage = "zh"\n')
    run(installed.python, "-m", "tilecamp", "site", "--lesson", "11", cwd=tmp_path)
    pages = {path.relative_to(tmp_path / "site").as_posix() for path in (tmp_path / "site").rglob("*")}
    assert {"zh/lesson11.html", "zh/README.html", "zh/docs/syllabus.html", "docs/images/errors.png"} <= pages


def test_an_instructor_grades_with_plain_nbgrader(installed, run, tmp_path):
    course = SampleCourse(tmp_path / "autumn term")
    run(installed.prefix / "bin" / "tilecamp", "init", "--instructor", course.root)
    course.configure(device="cpu")
    course.hand_in("right", right_answers(), whole=True)
    course.hand_in("untouched", {}, whole=True)
    jupyter = {name: value for name, value in course.environment().items() if name.startswith("JUPYTER_")}
    run(installed.python, "-m", "nbgrader", "autograde", "task2", cwd=course.root, **jupyter)
    for exercise in ("tl_add", "nt_add"):
        assert course.marks("right")[exercise] == course.result("right", exercise).max_points > 0
        assert course.marks("untouched")[exercise] == 0
