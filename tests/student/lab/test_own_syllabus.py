"""A student of a course that has its own syllabus: getting it, its status, and the tools in its tasks."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest

import tilecamp
from browser_support import chromium, new_page, serving
from own_course import own_course
from support import mistaken, reference
from tilecamp.classroom.adapters.exchange_folder import site_exchange
from tilecamp.classroom.layout import lay_out_student
from tilecamp.cli import main
from tilecamp.exercises.syllabus import exercise_in
from tilecamp.student.lab.launch import START_PAGE_OPTIONS
from tilecamp.student.lab.page import start_page
from tilecamp.student.status import course_status

SYLLABUS = """
attempt = "best"

[late]
grace_minutes = 15
percent_per_day = 10
max_percent = 50
slip_days = 3

[[task]]
name = "week-b"
title = { en = "Sums <and> softmax", zh = "加法与 softmax" }
due = 2027-03-01T23:59:00+08:00
exercises = { tl_add = 7, tl_softmax = 30 }
logs = { tl_add = 0, tl_softmax = 4 }
reflection = 5

[[task]]
name = "week-a"
title = "Copying"
exercises = { tl_copy = 2.5 }
logs = 0
reflection = 0
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return own_course(tmp_path_factory.mktemp("own"), SYLLABUS)


@pytest.fixture
def release(built, tmp_path):
    return shutil.copytree(built.root / "assignments", tmp_path / "handed out")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TILECAMP_DEVICE", "cpu")
    return tmp_path / "home"


@pytest.fixture
def run(capsys):
    def command(*arguments, status=0):
        capsys.readouterr()
        assert main([*map(str, arguments)]) == status
        return "".join(capsys.readouterr())

    return command


@pytest.fixture
def new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        yield
    time.tzset()


def folders(root):
    return {path.name for path in root.iterdir() if path.is_dir()}


def tasks(root):
    return {task.name: task for task in course_status(root, "en").tasks}


def test_status_has_the_syllabus_with_tasks_that_are_not_here_yet(release, home, run, new_york):
    shutil.rmtree(release / "week-a")
    run("init", "--from", release, home)
    assert folders(home) == {"course", "week-b"}
    found = json.loads(run("status", home, "--json"))
    first, second = found["tasks"]
    assert (first["name"], first["due"], first["points"]) == ("week-b", "2027-03-01T23:59:00+08:00", 46)
    assert first["parts"] == {"tl_add": 7, "tl_softmax": 30, "tl_softmax_log": 4, "reflection": 5}
    assert first["lessons"] == {number: f"course/en/lesson{number}.ipynb" for number in ("2", "3", "3b")}
    assert (second["name"], second["folder"], second["parts"]) == ("week-a", None, {"tl_copy": 2.5})
    assert (second["lesson"], found["late"]["slip_days"]) == ("course/en/lesson1.ipynb", 3)
    text = run("status", home / "week-b")
    for words in ("Sums <and> softmax", "46 points", "Due 2027-03-01 10:59 UTC-05:00", "10%", "3 slip days"):
        assert words in text
    page = start_page(course_status(home, "en"), [])
    assert '<time datetime="2027-03-01T23:59+08:00">2027-03-01 23:59 UTC+08:00</time>' in page
    assert "Sums &lt;and&gt;" in page
    assert not re.search("log|Reflection|speed", page.split('data-task="week-a"')[1].split("</section>")[0])


def test_updates_come_from_the_same_folder_and_never_bring_the_built_in_tasks(release, home, run):
    later = shutil.move(release / "week-a", release.parent)
    run("init", "--from", release, home)
    (home / "week-b/solution.py").write_text("mine")
    shutil.move(later, release)
    run("init", home)
    assert (home / "week-b/solution.py").read_text() == "mine"
    shutil.rmtree(release)
    assert "--from names another folder" in run("init", home)
    assert folders(home) == {"course", "week-a", "week-b"}


@pytest.mark.parametrize("place", ["week-b", "tilecamp/week-b"])
def test_a_task_that_was_put_there_by_hand_keeps_the_built_in_ones_out(release, home, run, place):
    shutil.copytree(release / "week-b", home / place)
    run("init", home)
    assert folders(home) == {"course", place.split("/")[0]}
    assert list(tasks(home)) == ["week-b", "week-a"]


def test_the_masters_are_never_handed_out(built, home, run):
    assert "no released task" in run("init", "--from", built.root / "solutions", home, status=2)
    assert not home.exists()
    run("init", "--from", built.root, home)
    assert "NotImplementedError" in (home / "week-b/solution.py").read_text("utf-8")


@pytest.mark.parametrize("hub", [False, True])
def test_the_exchange_tells_the_syllabus_before_any_task_is_fetched(
    release, home, tmp_path, monkeypatch, hub
):
    exchange = tmp_path / "exchange"
    shutil.copytree(release / "week-b", exchange / "gpu/outbound/week-b")
    (tmp_path / "nbgrader_config.py").write_text(f"c.Exchange.root = {str(exchange)!r}" * hub)
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path))
    monkeypatch.setattr("tilecamp.student.course_folder.site_exchange", site_exchange.__wrapped__)
    lay_out_student(home, None if hub else exchange, has_tasks=hub)
    assert folders(home) == {"course"}
    assert [(name, task.folder) for name, task in tasks(home).items()] == [("week-b", None), ("week-a", None)]


@pytest.mark.parametrize("newer", ["week-a", "week-b"])
def test_the_newest_copy_counts_in_every_task(release, home, newer):
    path = release / newer / "tilecamp.toml"
    path.write_text(path.read_text("utf-8").replace("= 30", "= 20").replace("03-01", "03-08"), "utf-8")
    os.utime(path, (time.time() + 5,) * 2)
    lay_out_student(home, source=release)
    assert (tasks(home)["week-b"].due.day, exercise_in(home / "week-b", "tl_softmax").points) == (8, 20)


def test_a_damaged_copy_is_passed_over_and_named_if_it_is_the_only_one(release, home, run):
    run("init", "--from", release, home)
    (home / "week-a/tilecamp.toml").write_text("[")
    assert tasks(home)["week-a"].title == "Copying"
    (home / "week-b/tilecamp.toml").write_text("[")
    text = run("status", home)
    assert "tilecamp.toml" in text
    assert "task1" not in text


@pytest.mark.slow
def test_a_renamed_answer_in_a_renamed_task_works_with_the_tools(release, home, run, monkeypatch):
    run("init", "--from", release, home)
    monkeypatch.chdir(home / "week-b")
    assert "Lesson 3b" in run("hint", "tl_softmax")
    (home / "week-b/solution.py").write_text(mistaken("tl_add", "grid rounds down"), "utf-8")
    (home / "week-b/tl_softmax.py").write_text(reference("tl_softmax"), "utf-8")
    add, softmax = tilecamp.check(".", show=False).exercises
    assert (softmax.task, softmax.file, softmax.points, add.max_points) == ("week-b", "tl_softmax.py", 30, 7)
    assert add.findings[0].lesson.startswith("Lesson 2")
    assert tasks(home)["week-b"].exercises == {"tl_add": "fail", "tl_softmax": "pass"}
    assert "tl_softmax.py" in tilecamp.watch("tl_softmax").html
    monkeypatch.chdir(home / "week-a")
    assert not re.search("(?i)log|reflection", run("ready", status=1))


@pytest.mark.slow
@pytest.mark.thorough
def test_its_log_and_its_pytest_file_work_too(release, home, run, monkeypatch):
    run("init", "--from", release, home)
    folder = home / "week-b"
    monkeypatch.chdir(folder)
    (folder / "tl_softmax.py").write_text(reference("tl_softmax"), "utf-8")
    tilecamp.make_log("tl_softmax")
    assert tilecamp.check_log("tl_softmax").points == 4
    assert tilecamp.ready().missing == ["tl_add", "reflection"]
    (tests,) = (path.name for path in folder.glob("test_*.py") if "tl_softmax" in path.read_text("utf-8"))
    assert subprocess.run([sys.executable, "-m", "pytest", "-q", tests], check=False).returncode == 0


@pytest.mark.slow
@pytest.mark.thorough
def test_the_start_page_has_due_dates_in_the_browsers_zone(built, release, home, tmp_path):
    lay_out_student(home, source=release)
    lab = ("jupyterlab", "--ip=127.0.0.1", "--allow-root", *START_PAGE_OPTIONS)
    with serving(lab, home, built.environment()) as server, chromium() as browser:
        url, token = server.wait()
        page = new_page(browser, url)
        page.context.new_cdp_session(page).send(
            "Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"}
        )
        page.goto(f"{url}lab?token={token}")
        page.get_by_text("Due 2027-03-01 21:29 UTC+05:30").wait_for()
        assert not page.get_by_text(re.compile("Assignment List|Nbgrader")).count()
        page.screenshot(path=tmp_path / "start.png")
