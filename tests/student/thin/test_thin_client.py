"""A student on a thin client, against a real server on loopback. See thin_client.py for the laptop."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import nbformat
import psutil
import pytest
import requests
from jupyter_client.manager import start_new_kernel

from classroom_support import make_course, right_answers
from kernel_support import outputs
from own_course import own_course
from released import assignments
from serving import serving, set_rules, until
from support import ROOT, edited
from thin_client import Laptop
from tilecamp.records.signature import read_signature

SYLLABUS = """
[[task]]
name = "hw0"
title = "Copying"
due = 2999-03-01T23:59:00+08:00
exercises = { tl_copy = 5 }
"""
TASK = "my-course/hw1"
ASKS_THE_SERVER = re.compile(r"tilecamp\.(check|make_log|check_log|ready|llama)\(")


def test_the_commands_import_nothing_that_a_laptop_lacks(tmp_path):
    script = """
import importlib.util, tilecamp, tilecamp.cli, tilecamp.student.runners.remote
assert not any(map(importlib.util.find_spec, ["torch", "tilelang", "triton", "fcntl"]))
for name in set(tilecamp.__all__) - {"Classroom", "benchmark"}:
    getattr(tilecamp, name)
for command in ("list", "hint tl_add", "check", "check --device cpu", "debug tl_add", "export marks.csv"):
    print("status", tilecamp.cli.main(command.split()))
"""
    said = Laptop.made_in(tmp_path).python("-c", script, cwd=assignments() / "task2").stdout
    assert re.findall(r"(?m)^status (\d)", said) == ["0", "0", "2", "2", "2", "2"], said
    assert (said.count("have not logged in"), said.count("needs the kernel libraries")) == (1, 3)


def as_lecturer(root, *arguments):
    """In another process, so that the course's own specs do not stay loaded in this one."""
    subprocess.run([sys.executable, "-m", "tilecamp", *arguments], cwd=root, check=True)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its task hw1 has two exercises of the lecturer's own. The second is private."""
    course = own_course(tmp_path_factory.mktemp("server"), SYLLABUS)
    for name, private in (("tl_own", False), ("tl_secret", True)):
        as_lecturer(course.root, "new", name, "--task", "hw1")
        spec = course.root / f"solutions/hw1/{name}.spec.py"
        text = edited(spec.read_text("utf-8"), "(12, 18, 24)", "(12, 13)")
        spec.write_text(edited(text, "draw=draw,", f"draw=draw, private={private},"), "utf-8")
    as_lecturer(course.root, "build")
    set_rules(course.root, attempts=3, signed_logs=True)
    with serving(course.root) as running:
        yield running


def logged_in(folder, server, name):
    laptop = Laptop.made_in(folder)
    done = laptop.tilecamp("login", server.url, typed=f"{name} {server.token(name)}\r\n")
    assert f"as {name}." in done.stdout
    assert laptop.tilecamp("init", "my-course", "--from", server.root / "assignments").returncode == 0
    return laptop


def answer(laptop, server, edit=lambda source: source):
    """The lecturer's answers, as Notepad would save them."""
    for name in ("tl_own.py", "tl_secret.py"):
        source = edit((server.root / "solutions/hw1" / name).read_text("utf-8"))
        (laptop.home / TASK / name).write_text(source, "utf-8-sig", newline="\r\n")


@contextmanager
def jupyterlab(laptop):
    """`tilecamp lab`. Gives the start page's reader, and the environment that its kernels get."""
    command = [laptop.python_path, "-m", "tilecamp", "lab", "--port", "0", "--no-browser"]
    with (laptop.home / "lab.log").open("wb") as log, requests.Session() as http:
        process = psutil.Popen(command, cwd=laptop.home, env=laptop.environment(), stdout=log, stderr=log)
        http.trust_env = False

        def address():
            said = Path(log.name).read_text("utf-8")
            assert process.poll() is None, said
            return re.search(r"(http://127.0.0.1:[1-9]\d*/)lab\?token=(\w+)", said)

        try:
            url, token = until(address).groups()
            yield (
                lambda: http.get(f"{url}tilecamp/start", params={"token": token}, timeout=240).json()["html"],
                process.children()[0].environ(),
            )
        finally:
            for each in process.children() or [process]:
                each.terminate()
            process.wait(60)


@contextmanager
def kernel(laptop, folder, environment, monkeypatch):
    spec = laptop.home / "jupyter/kernels/laptop/kernel.json"
    spec.parent.mkdir(parents=True)
    argv = [str(laptop.python_path), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "laptop", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(laptop.home / "jupyter"))
    manager, client = start_new_kernel(240, "laptop", cwd=laptop.home / folder, env=environment)
    try:
        yield client
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


def lets_run_all_go_on(path):
    tagged = nbformat.read(path, 4).cells
    return [cell.source for cell in tagged if "raises-exception" in cell.metadata.get("tags", ())]


def cells(notebook):
    return [
        "".join(each["source"])
        for each in json.loads(notebook.read_bytes())["cells"]
        if each["cell_type"] == "code"
    ]


def run(client, code):
    """The text beneath a cell that raises nothing."""
    shown = outputs(client, code)
    assert [content for kind, content in shown if kind == "error"] == [], code
    return "\n".join(content.get("text") or content["data"]["text/plain"] for _, content in shown)


@pytest.mark.slow
def test_from_the_start_page_through_a_notebook_to_the_feedback(server, tmp_path, monkeypatch):
    laptop = logged_in(tmp_path, server, "ann")
    with (
        jupyterlab(laptop) as (start_page, environment),
        kernel(laptop, TASK, environment, monkeypatch) as client,
    ):
        until(lambda: "3 attempts left" in start_page())
        assert "thin client" in start_page()
        ((_, lesson),) = outputs(client, cells(ROOT / "course/en/lesson1.ipynb")[0])
        assert "needs the kernel libraries" in "".join(lesson["traceback"])

        answer(laptop, server)
        said = "\n".join(run(client, code) for code in cells(laptop.home / TASK / "hw1.ipynb"))
        assert re.search(r"(?s)PASS tl_own.*Image.*PASS tl_secret.*Image", said), said
        assert re.search(r"(?s)PASS +tl_own_log.*PASS +tl_secret_log.*TO DO +reflection", said), said
        log = (laptop.home / TASK / "benchmark_tl_own.log.json").read_text("utf-8")
        assert read_signature(log).student == "ann"

        said = run(client, "tilecamp.submit()")
        assert re.search(r"(?s)as attempt 1.*2 attempts left.*PASS +tl_own +10/10\nPASS +tl_own_log", said), (
            said
        )
        assert said.count("tl_own_log") == 1
        until(lambda: "as attempt 1" in start_page())

        # The other cells of the built-in tasks: each runs, or says why it cannot and lets Run All go on.
        others = [code for path in assignments().glob("*/*.ipynb") for code in cells(path)]
        (imports,) = [code for path in assignments().glob("*/*.ipynb") for code in lets_run_all_go_on(path)]
        ((_, refusal),) = outputs(client, imports)
        assert "needs the kernel libraries" in "".join(refusal["traceback"])
        others = set(others) - {imports}
        said = "\n".join(run(client, code) for code in others if not ASKS_THE_SERVER.search(code))
        assert {"debug", "decode", "dump", "profile", "determinism"} == set(
            re.findall(r"`tilecamp\.(\w+)` needs", said)
        )
        assert "grad_scores" in said


@pytest.mark.slow
def test_in_a_terminal(server, tmp_path):
    laptop = logged_in(tmp_path, server, "bo")
    answer(laptop, server, lambda source: edited(source, "T.ceildiv(N, BLOCK_N)", "N // BLOCK_N"))
    # Output that goes to a file has a code page on Windows.
    done = laptop.tilecamp("--specs", ".", "check", cwd=TASK, TILECAMP_LANG="zh", PYTHONIOENCODING="cp1252")
    assert (done.returncode, "tl_own.py:" in done.stdout) == (1, True)
    done = laptop.python("-m", "pytest", "-q", "-p", "no:cacheprovider", "test_tl_own.py", cwd=TASK)
    assert re.search(r"(?s)never written.*\d+ failed, \d+ passed", done.stdout), done.stdout
    assert laptop.tilecamp("doctor").returncode == 0

    as_lecturer(server.root, "token", "--revoke", "bo")
    done = laptop.python("benchmark_tl_own.py", cwd=TASK, TILECAMP_LANG="zh", PYTHONIOENCODING="cp1252")
    assert (done.returncode, "tilecamp login" in done.stdout) == (2, True)


@pytest.mark.slow
@pytest.mark.thorough
def test_a_server_that_is_killed_during_a_hand_in_costs_no_attempt(server, tmp_path):
    laptop = logged_in(tmp_path, server, "cy")
    answer(laptop, server)
    with ThreadPoolExecutor() as threads:
        submitting = threads.submit(laptop.tilecamp, "submit", TASK)
        until(lambda: (server.root / "submitted/cy/hw1").exists() or submitting.done())
        server.kill()
        server.start()
        done = submitting.result()
    if done.returncode:
        # On a loaded machine, the restart outlasts the client's patience.
        done = laptop.tilecamp("submit", TASK)
    assert re.search(r"(?s)as attempt 1.*PASS +tl_own +10/10", done.stdout), done.stdout
    assert "as attempt 1. 2 attempts left." in laptop.tilecamp("status").stdout


@pytest.mark.slow
@pytest.mark.thorough
def test_the_logs_of_the_first_and_the_last_task(tmp_path):
    course = make_course(tmp_path)
    set_rules(course.root, signed_logs=True)
    with serving(course.root) as server:
        laptop = logged_in(tmp_path, server, "di")
        for name, source in right_answers("task11").items():
            (laptop.home / "my-course/task11" / name).write_text(source, "utf-8")
        script = """
import tilecamp
tilecamp.make_log("doctor", "task1")
assert tilecamp.check_log("doctor", "task1").verdict == "pass"
assert tilecamp.llama("task11", model="random", tokens=2).saved
assert tilecamp.check_log("llama", "task11").verdict == "pass"
"""
        done = laptop.python("-c", script, cwd="my-course")
    assert done.returncode == 0, done.stdout
