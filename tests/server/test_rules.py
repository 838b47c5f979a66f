"""A course's rules, and the staff's commands, beside a running server."""

import getpass
from datetime import timedelta

import nbformat
import pytest

from own_course import rebuild
from served_courses import SYLLABUS, replaced, small_course, totals, work
from serving import decoded, refusal, serving, set_rules, until
from tilecamp.classroom.staff.classroom import Classroom
from tilecamp.classroom.staff_course import StaffCourse
from tilecamp.classroom.tasks import role
from tilecamp.files import folder_contents
from tilecamp.server import protocol
from tilecamp.server.protocol import Account

pytestmark = pytest.mark.slow
PAGE = protocol.FULL_FEEDBACK.format(task="solo")


@pytest.fixture
def course(tmp_path):
    return small_course(tmp_path)


def task_state(server, name, task):
    return next(
        each for each in decoded(server.get(protocol.ACCOUNT, name), Account).tasks if each.name == task
    )


def test_a_group_shares_its_attempts_and_autograde_has_nothing_to_add(course):
    set_rules(course.root, attempts={"pairs": 3})
    with serving(course.root) as server:
        first = server.submit("ada", work(), "pairs")
        server.submit("ada", work("a"), "pairs")
        last = server.submit("bo", work("b"), "pairs")
        assert (last.attempt, last.attempts_left) == (3, 0)
        assert refusal(server.send("ada", work("c"), "pairs")) == (403, "serve_no_attempts")
        assert server.submit("cy", work("b"), "pairs").attempts_left == 2
        assert server.submit("ada", work(), "solo").attempts_left is None
        for name, task in (("cy", "pairs"), ("ada", "solo")):
            server.feedback(name, task)
        told = server.feedback("ada", "pairs")
        assert (told.receipt, told.total) == (last, 2)
        assert [part.points for part in server.feedback("bo", "pairs", first.id).parts] == [0, 0]
        assert totals(course, "pairs") == {"ada": 2, "bo": 2, "cy": 2, "di": None}
        assert course.mark("ada", "pairs").author == "bo"
        assert course.mark("ada", "pairs").same_log == {"doctor_log": ("cy",)}
        assert len(replaced(course, "ada", "pairs")) == 1

        marks = [course.mark(each, "pairs") for each in ("ada", "bo", "cy")]
        for command in (["autograde", "pairs"], ["generate_feedback", "pairs"], ["export"]):
            course.nbgrader(*command)
        assert [course.mark(each, "pairs") for each in ("ada", "bo", "cy")] == marks
        assert float(course.exported("pairs")["bo"]["score"]) == 2


def test_a_slip_uses_no_attempt_and_replaces_no_work(course):
    set_rules(course.root, attempts=2)
    released = folder_contents(course.root / "assignments" / "solo")
    notebook = nbformat.reads(released["solo.ipynb"].decode(), 4)
    notebook.cells.append(nbformat.v4.new_code_cell("tilecamp.submit()"))
    only_run = {"solo.ipynb": nbformat.writes(notebook)}
    (reflection,) = [each for each in notebook.cells if role(each).get("solution")]
    reflection.source = "The last block needs a guard."
    reflected = {"solo.ipynb": nbformat.writes(notebook)}
    with serving(course.root) as server:
        for files in (released, released | only_run, {"solution.py": released["solution.py"]}):
            assert refusal(server.send("cy", files, "solo")) == (400, "serve_untouched")
        for files in (reflected, {"solution (1).py": "pass", "benchmark_add.log.json": "{}"}):
            assert refusal(server.send("cy", files, "solo")) == (400, "serve_no_answer_file")
        assert task_state(server, "cy", "solo").receipts == ()
        assert server.submit("cy", released | reflected, "solo").attempts_left == 1


def test_the_best_attempt_counts_and_a_staff_command_holds_up_no_receipt(tmp_path):
    course = small_course(tmp_path, 'attempt = "best"\n')
    with serving(course.root) as server:
        with StaffCourse(course.root).lock("solo"):
            receipts = [server.submit("cy", files, "solo") for files in (work(), work("good"), work())]
            server.submit("cy", work("other task"), "pairs")
            assert server.feedback("cy", "pairs").total == 2
            assert not course.folder("submitted", "cy", "solo").exists()
        told = server.feedback("cy", "solo")
        assert (told.receipt, told.total, [part.points for part in told.parts]) == (receipts[2], 2, [0, 0])
        assert sum("This one counts" in line for line in told.lines["en"]) == 1
        assert totals(course, "solo")["cy"] == 2
        assert len(replaced(course, "cy", "solo")) == 2


def test_what_is_shown_follows_the_settings_the_due_date_and_extensions(course):
    staff = Classroom(course.root)
    set_rules(course.root, before_due="nothing")
    with serving(course.root) as server:
        server.submit("cy", work("x"), "solo")
        told = server.feedback("cy", "solo")
        assert (told.state, told.parts, told.total, told.report, told.notes) == ("graded", (), None, None, ())
        set_rules(course.root, before_due="points")
        told = server.feedback("cy", "solo")
        assert (told.total, told.report) == (2, None)

        rebuild(course, SYLLABUS.replace("2099-01-01", "2020-01-01"), apply=True)
        set_rules(course.root, before_due="nothing")
        assert server.submit("ada", work("y"), "solo").late
        told = server.feedback("ada", "solo")
        assert (told.level, told.total, told.report.exercises[0].id) == ("findings", 0, "tl_add")
        assert any("late" in line for line in told.lines["en"])

        staff.extend("di", "solo", 365, why="illness")
        with course.gradebook() as book:
            for name in ("ada", "di"):
                book.find_submission("solo", name).extension = timedelta(days=30_000)
            book.db.commit()
        assert not server.feedback("ada", "solo").receipt.late
        assert not task_state(server, "ada", "solo").receipts[-1].late
        staff.extend("ada", "solo", 1, why="recovered")
        set_rules(course.root, closed=["solo"])
        assert refusal(server.send("cy", work(), "solo")) == (403, "serve_task_closed")
        assert not server.submit("di", work(), "solo").late
        assert server.get(PAGE, "cy").status_code == 403
        staff.extend("di", "solo", 1, why="recovered")
        staff.mark("cy", "solo", "reflection", 1, why="marking", comment="Say more.")
        assert "Say more." in server.get(PAGE, "cy").text
        assert "by hand: reflection 1." in server.feedback("cy", "solo").lines["en"][0]
        assert server.get(PAGE, "bo").status_code == 404


def test_hand_ins_are_taken_while_the_course_is_broken_and_graded_once_it_is_mended(course):
    settings = course.root / "tilecamp.toml"
    with serving(course.root) as server:
        server.token("cy")
        sound = settings.read_text("utf-8")
        settings.write_text(sound + '[server]\nclosed = ["sol"]\n', "utf-8")
        until(lambda: "nothing is graded until" in server.output)
        receipt = server.submit("cy", work("x"), "solo")
        settings.write_text(sound.replace("tl_add = 10", "tl_add = 20"), "utf-8")
        until(lambda: "tilecamp build" in server.output)
        assert server.feedback("cy", "solo").state == "not_graded"
        settings.write_text(sound.replace("jobs = 0", "jobs = 1"), "utf-8")
        until(lambda: server.feedback("cy", "solo").state == "graded")
        assert (task_state(server, "cy", "solo").receipts, totals(course, "solo")["cy"]) == ((receipt,), 2)


def test_a_hand_in_in_the_exchange_is_graded_as_it_arrives(course, tmp_path):
    exchange, home, own = tmp_path / "exchange", tmp_path / "home", getpass.getuser()
    for folder in (exchange, home):
        folder.mkdir()
    course.add_config(f"c.Exchange.root = {str(exchange)!r}")
    course.nbgrader("release_assignment", "solo")
    set_rules(course.root, exchange=True, attempts=1)

    def as_student(*arguments):
        course.nbgrader(*arguments, "--course=tilecamp", f"--Exchange.root={exchange}", cwd=home)

    as_student("fetch_assignment", "solo")
    (home / "solo" / ".tilecamp-progress.json").write_text("{}")
    as_student("submit", "solo", f"--student={own}")
    (home / "solo" / "solution.py").unlink()
    (home / "solo" / "doctor.log.json").write_text(work("x")["doctor.log.json"])
    with serving(course.root) as server:
        server.token(own)
        for name in (own, own, "cy"):
            as_student("submit", "solo", f"--student={name}")
        until(lambda: "none is left" in server.output and "cy+solo" in server.output)
        assert "just as solo was handed out" in server.output
        assert server.feedback(own, "solo").total == 2
        assert task_state(server, own, "solo").attempts_used == 1
        assert not course.folder("submitted", "cy", "solo").exists()
        for step in ("generate_feedback", "release_feedback"):
            course.nbgrader(step, "solo")
    as_student("fetch_feedback", "solo", f"--student={own}")
    assert len(list(home.glob("solo/feedback/*/solo.html"))) == 1


def test_a_task_is_offered_only_once_it_is_released(course, tmp_path):
    copy, held = course.root / "assignments" / "solo", tmp_path / "held"
    copy.rename(held)
    with serving(course.root) as server:
        assert [each.name for each in decoded(server.get(protocol.ACCOUNT, "cy"), Account).tasks] == ["pairs"]
        assert refusal(server.send("cy", work("x"), "solo")) == (404, "serve_unknown_task")
        assert "solo" not in server.get("leaderboard", "cy").text
        held.rename(copy)
        assert task_state(server, "cy", "solo").receipts == ()
        copy.rename(held)
        assert server.submit("cy", work("x"), "solo").attempt == 1


@pytest.mark.parametrize(("attempt", "log_points"), [("last", 2), ("best", 1)])
def test_an_attempt_that_does_not_count_has_true_points_after_a_build(tmp_path, attempt, log_points):
    top = f'attempt = "{attempt}"\n'
    course = small_course(tmp_path, top)
    with serving(course.root) as server:
        first = server.submit("cy", work("a"), "solo")
        server.submit("cy", work("b"), "solo")
        server.feedback("cy", "solo")
        rebuild(course, top + SYLLABUS.replace("doctor = 2", "doctor = 1"), apply=True)
        told = server.feedback("cy", "solo", first.id)
    assert (told.parts[-1].points, told.parts[-1].max_points, told.total) == (log_points, log_points, 1)
    assert any("taken its place" in line for line in told.lines["en"]) == (attempt == "last")


def test_a_server_that_stops_names_the_hand_ins_that_no_total_has_yet(course):
    with serving(course.root) as server, StaffCourse(course.root).lock("solo"):
        server.submit("cy", work("x"), "solo")
        assert "cy's hand-in for solo has a receipt" in server.stop().stdout


def test_a_hand_in_still_counts_when_a_build_has_added_a_part(course):
    with serving(course.root) as server:
        first = server.submit("cy", work("a"), "solo")
        server.submit("cy", work("b"), "solo")
        server.feedback("cy", "solo")
        rebuild(course, SYLLABUS.replace("doctor = 2, tl_add = 0", "doctor = 2, tl_add = 1"), apply=True)
        until(lambda: server.feedback("cy", "solo").max_total == 16)
        told = server.feedback("cy", "solo")
        assert {part.cell: part.points for part in told.parts} == {
            "tl_add": 0,
            "tl_add_log": 0,
            "doctor_log": 2,
        }
        assert "taken its place" not in " ".join(told.lines["en"])
        assert [part.points for part in server.feedback("cy", "solo", first.id).parts] == [0, 2]
