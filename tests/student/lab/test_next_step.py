"""The start page follows logs, the reflection and hand-ins. Verdicts are put in place without a check."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from released import assignments
from support import edited
from tilecamp.classroom.adapters.exchange_folder import SiteExchange
from tilecamp.classroom.layout import lay_out_student
from tilecamp.server.protocol import Account, TaskState
from tilecamp.student.lab.page import start_page
from tilecamp.student.lab.readiness import _reflection
from tilecamp.student.progress import (
    LastCheck,
    LastHandIn,
    LastLog,
    remember,
    remember_hand_in,
    remember_logs,
    snapshot,
)
from tilecamp.student.received import Received
from tilecamp.student.status import course_status
from tilecamp.student.submissions import work_digest

ANSWERS = {"tl_add": "solution.py", "nt_add": "ninetoothed_add.py"}
LOGS = {"tl_add": "benchmark_add.log.json", "nt_add": "benchmark_ninetoothed_add.log.json"}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Gives this machine an exchange, as a hub's configuration would."""

    def configure(root, has_plugin=False):
        found = SiteExchange(str(root), str(tmp_path / "copies"), has_plugin)
        for module in ("course_folder", "submissions"):
            monkeypatch.setattr(f"tilecamp.student.{module}.site_exchange", lambda: found)

    monkeypatch.setattr("tilecamp.student.course_folder.DEFAULT_ROOT", str(tmp_path / "none"))
    configure("")
    return configure


@pytest.fixture
def task(tmp_path, site):
    folder = shutil.copytree(assignments() / "task2", tmp_path / "course" / "task2")
    remember(folder, {name: LastCheck("pass", snapshot(folder, [file])) for name, file in ANSWERS.items()})
    return folder


def make_log(task, name, verdict):
    (task / LOGS[name]).write_text("{}")
    made = LastLog(verdict, snapshot(task, [LOGS[name]]), snapshot(task, [ANSWERS[name]]))
    remember_logs(task, {f"{name}_log": made})


def reflect(task, old="YOUR ANSWER HERE", new="Memory limits it."):
    notebook = task / "task2.ipynb"
    notebook.write_text(edited(notebook.read_text("utf-8"), old, new), "utf-8")


def finish(task):
    for name in LOGS:
        make_log(task, name, "pass")
    reflect(task)


def seen(task):
    status = course_status(task.parent, "en")
    (mine,) = (each for each in status.tasks if each.folder)
    return mine, f"{status.task_line(mine)} | {status.received_line(mine, UTC)} | {status.next_line()}"


def test_it_asks_only_for_what_is_not_done(task):
    assert "make the log of tl_add, in task2" in seen(task)[1]
    make_log(task, "tl_add", None)
    assert "make the log of nt_add, in task2" in seen(task)[1]
    make_log(task, "nt_add", "pass")
    assert "write the reflection of task2" in seen(task)[1]
    reflect(task)
    mine, said = seen(task)
    assert (mine.logs, mine.ready) == ({"tl_add": "saved", "nt_add": "pass"}, False)
    assert "run tilecamp.ready()" in said
    make_log(task, "tl_add", "pass")
    assert seen(task)[0].ready
    (task / "solution.py").write_text("an edit")
    (task / LOGS["nt_add"]).unlink()
    assert seen(task)[0].logs == {"tl_add": "changed", "nt_add": "not_implemented"}


def test_it_is_not_ready_once_the_reflection_is_removed(task):
    finish(task)
    assert "ready to hand in" in seen(task)[1]
    reflect(task, "Memory limits it.", "")
    mine, said = seen(task)
    assert (mine.ready, mine.reflection, "ready" in said) == (False, False, False)


def test_it_knows_what_went_through_the_exchange(task, tmp_path, site):
    site(tmp_path)
    finish(task)
    assert "Press its Submit" in seen(task)[1]
    (tmp_path / "copies/other/me+task2+2027-01-05 08:00:00.000000 UTC").mkdir(parents=True)
    assert not seen(task)[0].handed_in
    shutil.copytree(task, tmp_path / "copies/gpu/me+task2+2027-01-02 03:04:05.678900 UTC")
    assert seen(task)[1].startswith("handed in | Submitted task2 at 2027-01-02 03:04:05 UTC. | Next: in the")
    reflect(task, "Memory", "Bandwidth")
    assert "changed your work since then. | Next: task2 is ready" in seen(task)[1]


def test_it_knows_what_went_to_the_server_without_asking_it(task):
    finish(task)
    remember_hand_in(task, LastHandIn(datetime(2027, 1, 2, tzinfo=UTC), work_digest(task, "task2")))
    (task / "task2.ipynb").write_text(json.dumps(json.loads((task / "task2.ipynb").read_bytes())))
    assert seen(task)[1].startswith("handed in | Submitted task2 at 2027-01-02 00:00 UTC. |")
    (task / "helper.py").touch()
    assert seen(task)[0].changed_since


@pytest.mark.parametrize(
    ("root", "has_plugin", "offered", "warned"),
    [
        ("", False, False, False),
        ("", True, True, False),
        (".", False, True, False),
        ("gone", False, False, True),
    ],
)
def test_the_assignment_list_is_offered_only_with_an_exchange(task, site, root, has_plugin, offered, warned):
    site(root and task / root, has_plugin)
    page = start_page(course_status(task.parent, "en"), [])
    assert ("open-assignment-list" in page, "exchange cannot be reached" in page) == (offered, warned)


def test_the_exchange_that_lab_was_given_counts(tmp_path, site):
    lay_out_student(tmp_path / "mine", exchange=tmp_path)
    assert course_status(tmp_path / "mine", "en").supply == "exchange"


def test_ready_names_the_cell_of_the_reflection(task):
    notebook = json.loads((task / "task2.ipynb").read_bytes())
    number = 1 + [cell["id"] for cell in notebook["cells"]].index("reflection")
    place = f'cell {number} of {len(notebook["cells"])}, below the question under "Reflection · 思考题"'
    assert place in _reflection(task, "task2").reason.message
    reflect(task)
    assert _reflection(task, "task2").reason.message == f'From cell {number}: "Memory limits it."'
    del notebook["cells"][number - 1]
    (task / "task2.ipynb").write_text(json.dumps(notebook))
    assert "Undo Cell Operation" in _reflection(task, "task2").reason.hint
    (task / "task2.ipynb").write_text("{")
    assert _reflection(task, "task2").verdict == "fail"


@pytest.mark.parametrize("way", ["source", "exchange"])
def test_a_class_sees_a_later_task_once_it_is_out(tmp_path, site, way):
    released = tmp_path / "exchange/gpu/outbound"
    for name in ("task2", "task13"):
        shutil.copytree(assignments() / name, released / name)
    lay_out_student(tmp_path / "mine", **{way: released if way == "source" else tmp_path / "exchange"})
    assert [each.name for each in course_status(tmp_path / "mine", "en").tasks][-2:] == ["task11", "task13"]


def test_a_task_that_the_server_does_not_offer_is_never_the_next(task):
    shutil.copytree(assignments() / "task12", task.parent / "task12")
    assert course_status(task.parent, "en").next_task.name == "task12"
    account = Account(version="", name="ann", tasks=(TaskState(name="task2"), TaskState(name="task14")))
    status = course_status(task.parent, "en", Received("", account))
    assert status.next_task.name == "task2"
    lines = {each.name: status.task_line(each) for each in status.tasks[11:]}
    assert lines == {"task12": "not set for your class", "task14": "not here"}
