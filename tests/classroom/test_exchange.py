"""The round trip through a local exchange, and what a student can leave in its inbound folder."""

import os
import re
from datetime import timedelta

import pytest

from classroom_support import right_answers
from tilecamp.classroom.staff_course import StaffCourse

SECRET = "the instructor's own words"


@pytest.fixture
def exchange(course, tmp_path):
    (tmp_path / "exchange").mkdir()
    course.add_config(f"c.Exchange.root = {str(tmp_path / 'exchange')!r}")
    return tmp_path / "exchange"


def test_the_round_trip(course, exchange, tmp_path):
    home = tmp_path / "home"
    home.mkdir()

    def as_student(*arguments):
        course.nbgrader(*arguments, "--course=tilecamp", f"--Exchange.root={exchange}", cwd=home)

    course.nbgrader("generate_assignment", "task2", "--force")
    course.nbgrader("release_assignment", "task2")
    as_student("fetch_assignment", "task2")
    folder = home / "task2"
    assert {path.name for path in folder.iterdir()} == set(os.listdir(course.root / "assignments" / "task2"))
    notebook = folder / "task2.ipynb"
    notebook.write_text(notebook.read_text("utf-8").replace("YOUR ANSWER HERE", "Memory limits it."), "utf-8")
    for name in right_answers():
        (folder / name).unlink()
    as_student("submit", "task2", "--student=2024001")

    course.nbgrader("collect", "task2")
    course.nbgrader("autograde", "task2")
    assert course.flagged("2024001") == {"reflection"}
    course.mark_by_hand("2024001", "reflection", 3, comment="Just so.")
    course.hand_in("by-email", {})
    course.nbgrader("autograde", "task2")
    course.nbgrader("generate_assignment", "task2", "--force")
    for step in ("generate_feedback", "release_feedback"):
        course.nbgrader(step, "task2")
    course.nbgrader("export")
    as_student("fetch_feedback", "task2", "--student=2024001")

    row = course.exported()["2024001"]
    assert (float(row["score"]), row["max_score"], row["not_graded"]) == (3, "23.0", "")
    assert row["timestamp"]
    (page,) = (path.read_text("utf-8") for path in folder.glob("feedback/*/task2.html"))
    for text in ("task2: 3/23", "Memory limits it.", "Just so."):
        assert text in page


def test_collect_follows_no_link_and_no_entry_stops_it(course, exchange, tmp_path):
    course.add_config("c.CourseDirectory.max_file_size = 10")
    course.nbgrader("release_assignment", "task2")
    private = tmp_path / "private"
    private.mkdir()
    (private / "solution.py").write_text(SECRET)

    def entry(student, day=1):
        return exchange / "tilecamp" / "inbound" / f"{student}+task2+2030-01-0{day} 00:00:00.000000 UTC+x"

    for student in ("links", "<i>markup", "zoe"):
        (entry(student) / "notes").mkdir(parents=True)
        (entry(student) / "notes" / "a.txt").write_text("first")
    for name in ("solution.py", "timestamp.txt", "not_collected.txt"):
        (entry("links") / name).symlink_to(private / "solution.py")
    (entry("links") / "folder").symlink_to(private)
    (entry("links") / "large.bin").write_bytes(bytes(20_000))
    os.mkfifo(entry("links") / "task2.ipynb")
    entry("whole-link").symlink_to(private)
    os.mkfifo(entry("whole-pipe"))
    entry("x").with_name("x+task2+no time at all+x").mkdir()

    said = course.nbgrader("collect", "task2", status=1, timeout=120).stdout
    assert said.count("NOT COLLECTED") == said.count("no usable student id and time") == 2
    assert sorted(os.listdir(course.root / "submitted")) == ["links", "zoe"]
    for path in (course.root / "submitted").rglob("*"):
        assert not path.is_symlink()
        assert path.is_dir() or SECRET not in path.read_text()
    assert (private / "solution.py").read_text() == SECRET
    course.nbgrader("autograde", "task2")
    course.nbgrader("generate_feedback", "task2")
    for name in ("solution.py", "folder", "large.bin", "task2.ipynb"):
        assert f"{name} was not collected" in course.feedback("links")

    entry("zoe", day=2).mkdir()
    (entry("zoe", day=2) / "b.txt").write_text("second")
    course.nbgrader("collect", "task2", "--student=zoe")
    assert (course.folder("submitted", "zoe") / "notes" / "a.txt").read_text() == "first"
    course.nbgrader("collect", "task2", "--student=zoe", "--update")
    assert sorted(os.listdir(course.folder("submitted", "zoe"))) == ["b.txt", "timestamp.txt"]
    assert os.listdir(course.root / "submitted" / "zoe") == ["task2"]


def test_collect_says_when_late_work_replaces_work_that_was_on_time(course, exchange):
    inbound = exchange / "tilecamp" / "inbound"
    course.hand_in("by-email", {"day.txt": "0"})
    with StaffCourse(course.root).gradebook() as book:
        book.add_assignment("task2", duedate="2030-01-02 00:00:00 UTC")
        book.add_student("extended")
        book.add_submission("task2", "extended", extension=timedelta(days=2))

    def collect(sent, *flags):
        for student, day in sent:
            entry = inbound / f"{student}+task2+2030-01-0{day} 00:00:00.000000 UTC+x"
            entry.mkdir(parents=True)
            (entry / "day.txt").write_text(str(day))
        return re.findall(r"(\S+): LATE", course.nbgrader("collect", "task2", *flags).stdout)

    def taken(student):
        return (course.folder("submitted", student) / "day.txt").read_text()

    assert collect([("at-once", 1), ("at-once", 3), ("in-turn", 1), ("extended", 1), ("late", 3)]) == [
        "at-once"
    ]
    later = [("in-turn", 3), ("extended", 3), ("late", 4), ("by-email", 3)]
    assert collect(later, "--update") == ["by-email", "in-turn"]
    (kept,) = course.root.glob(".tilecamp/replaced/by-email/task2/*/day.txt")
    assert (kept.read_text(), taken("by-email")) == ("0", "3")
    assert collect([("extended", 5)], "--before-duedate") == []
    assert [taken(student) for student in ("at-once", "in-turn", "extended", "late")] == ["1", "1", "3", "4"]


def test_collect_loses_no_work_that_came_by_another_way(course, exchange):
    with StaffCourse(course.root).gradebook() as book:
        book.add_assignment("task2", duedate="2030-01-04 00:00:00 UTC")
    for student, day in {"older": 1, "newer": 3, "late": 5}.items():
        course.hand_in(student, {"day.txt": "2", "timestamp.txt": "2030-01-02 00:00:00 UTC"})
        entry = exchange / "tilecamp/inbound" / f"{student}+task2+2030-01-0{day} 00:00:00.000000 UTC+x"
        entry.mkdir(parents=True)
        (entry / "day.txt").write_text(str(day))
    course.nbgrader("collect", "task2", "--before-duedate")
    taken = {path.parts[-3]: path.read_text() for path in course.root.glob("submitted/*/task2/day.txt")}
    assert taken == {"older": "2", "newer": "3", "late": "2"}
    (kept,) = course.root.glob(".tilecamp/replaced/newer/task2/*/day.txt")
    assert kept.read_text() == "2"
