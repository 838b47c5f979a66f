"""Checks, benchmarks and signed logs through a real server. Ada and bo are a group, and cy works alone."""

import json

import pytest
from distributed import LocalCluster

from own_course import own_course, rebuild
from remote_support import as_bytes, ended, result_of
from serving import refusal, serving
from support import SIMULATOR, judge, mistaken, reference, spec
from tilecamp.classroom.staff.classroom import Classroom
from tilecamp.exercises import BLOCKED, EXERCISES
from tilecamp.exercises.cases import cases_for, token
from tilecamp.exercises.llama import OPERATORS
from tilecamp.exercises.syllabus import exercise_in
from tilecamp.records.bench_log import read_log
from tilecamp.records.doctor_log import read_doctor_log
from tilecamp.records.llama_log import read_llama_log
from tilecamp.records.report import Report
from tilecamp.server.remote_protocol import (
    CHECK,
    BenchmarkRequest,
    CheckRequest,
    DoctorRequest,
    ListedCases,
    ListedRequest,
    LlamaRequest,
    MadeLog,
)

pytestmark = pytest.mark.slow

SPEC = """
from dataclasses import replace
from tilecamp.exercises import EXERCISES
from tilecamp.authoring import Case

copy, OPTIONS = EXERCISES["tl_copy"], {"BLOCK_N": 1024}
EXERCISE = replace(
    copy, id="ID", task="hw", file="ID.py", private=PRIVATE, budgets={}, groups={"listed": 1, "drawn": 1},
    listed=(Case({"N": 1024}, OPTIONS), Case({"N": 3072}, OPTIONS)),
    draw=lambda random, full: [Case({"N": 1024 * int(random.integers(4, 40))}, OPTIONS, group="drawn")],
    benchmark=replace(copy.benchmark, script="benchmark_ID.py", rows=copy.benchmark.rows[:2]),
)
"""
SYLLABUS = """
[server]
signed_logs = true

[[task]]
name = "hw"
exercises = { tl_open = 10, tl_secret = 4 }
logs = { doctor = 1, tl_open = 2, tl_secret = 0 }
groups = true
"""
RIGHT, WRONG = reference("tl_copy"), mistaken("tl_copy", "no block offset")
LOG = "benchmark_tl_open.log.json"


def small_course(folder, **settings):
    """Its two exercises are a copy with few cases. The second is private, and a third is only a draft."""
    course = own_course(
        folder, '[[task]]\nname = "hw"\nexercises = { tl_copy = 1 }', language="en", **settings
    )
    for name in ("tl_open", "tl_secret"):
        text = SPEC.replace("ID", name).replace("PRIVATE", str(name == "tl_secret"))
        (course.root / "solutions" / "hw" / f"{name}.spec.py").write_text(text)
        (course.root / "solutions" / "hw" / f"{name}.py").write_text(RIGHT)
    rebuild(course, SYLLABUS, apply=True)
    draft = SPEC.replace("ID", "tl_draft").replace("PRIVATE", "False").replace('"hw"', '"later"')
    (course.root / "solutions" / "later").mkdir()
    (course.root / "solutions" / "later" / "tl_draft.spec.py").write_text(draft)
    (course.root / "roster.csv").write_text("ID,Group\nada,Red\nbo,Red\ncy,\n")
    Classroom(course.root).import_roster(course.root / "roster.csv")
    return course


@pytest.fixture(scope="module", autouse=True)
def _own_exercises_are_forgotten():
    known = [(each, set(each)) for each in (EXERCISES, BLOCKED)]
    yield
    for registry, before in known:
        for name in registry.keys() - before:
            del registry[name]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return small_course(tmp_path_factory.mktemp("remote"))


@pytest.fixture(scope="module")
def server(course):
    with serving(course.root) as running:
        yield running


def check(server, source, exercise="tl_open", name="ada", more=None, **options):
    files = as_bytes({f"{exercise}.py": source, **(more or {})})
    return result_of(
        server, name, CheckRequest(task="hw", exercises=(exercise,), files=files, **options), Report
    )


def benchmark(server, source=RIGHT, exercise="tl_open"):
    request = BenchmarkRequest(task="hw", exercise=exercise, files=as_bytes({f"{exercise}.py": source}))
    return result_of(server, "ada", request, MadeLog)


@pytest.fixture(scope="module")
def signed(server):
    return benchmark(server).text


def test_a_remote_check_is_the_local_one_on_the_public_cases(server, course, pool):
    (result,) = check(server, WRONG).exercises
    local = judge(pool, exercise_in(course.root / "solutions" / "hw", "tl_open"), WRONG)
    assert (result.verdict, result.max_points) == ("fail", 10)
    assert (result.cases, result.findings, result.kernel_hash) == (
        local.cases,
        local.findings,
        local.kernel_hash,
    )
    failed = next(case for case in result.cases if case.verdict == "fail")
    (again,) = check(server, WRONG, case=failed.token).exercises[0].cases
    assert (again.token, again.verdict) == (failed.token, "fail")
    (reseeded,) = check(server, RIGHT, seed=5).exercises
    assert [case.token for case in reseeded.cases] == list(map(token, cases_for(spec("tl_open"), 5)))
    assert reseeded.points == 10


def test_pytest_gets_each_listed_case_with_its_findings(server):
    request = ListedRequest(task="hw", exercise="tl_open", files=as_bytes({"tl_open.py": WRONG}))
    one_block, several = result_of(server, "ada", request, ListedCases).cases
    assert (one_block.sizes, one_block.passed, several.passed) == ({"N": 1024}, True, False)
    assert several.findings[0].file == "tl_open.py"


def test_an_answer_cannot_read_the_courses_files(server, course):
    seed = course.root / ".tilecamp" / "seed.json"
    report = check(server, f"print(open({str(seed)!r}).read())\n{RIGHT}")
    assert "Permission denied" in report.exercises[0].findings[0].message
    assert json.loads(seed.read_text())["seed"] not in repr(report)


def test_a_private_exercise_runs_only_the_cases_that_students_have(server):
    listed = list(map(token, cases_for(spec("tl_secret"), SIMULATOR.seed)[:2]))
    (result,) = check(server, RIGHT, "tl_secret", seed=5, full=True).exercises
    assert [case.token for case in result.cases] == listed
    assert [each.kind for each in result.findings] == ["stored_more_cases"]
    assert check(server, RIGHT, "tl_secret", case="N=3072,data=99").exercises[0].cases[0].token == listed[1]
    other = CheckRequest(task="hw", exercises=("tl_secret",), case="N=7")
    assert ended(server, "ada", other).refusal.key == "stored_only"
    ((_, found),) = benchmark(server, WRONG, "tl_secret").findings
    assert (found.case, found.again, found.detail) == ("", "", "")
    assert not any(map(str.isdigit, found.message))


@pytest.mark.parametrize(
    ("asked", "key"),
    [
        (CheckRequest(task="none"), "serve_unknown_task"),
        (CheckRequest(exercises=("tl_draft",)), "remote_unknown_exercise"),
        (CheckRequest(exercises=tuple(EXERCISES)), "remote_too_many_exercises"),
        (CheckRequest(exercises=("tl_open", "tl_add"), case="N=1"), "case_needs_exercise"),
        (CheckRequest(exercises=("tl_open",), case="M=1"), "bad_case"),
        (CheckRequest(exercises=("tl_open",), case="N=200000000"), "remote_case_too_large"),
        (CheckRequest(logs=("diary",)), "no_benchmark"),
        (BenchmarkRequest(exercise="tl_mend_blur"), "no_benchmark"),
        (LlamaRequest(model="solutions"), "remote_llama_model"),
        (LlamaRequest(model="random", tokens=500), "remote_llama_too_long"),
        (LlamaRequest(model="random", tokens=-1), "llama_bad_count"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(server, asked, key):
    assert ended(server, "ada", asked).refusal.key == key


def test_a_job_needs_a_token_and_is_its_owners_alone(server):
    assert refusal(server.request("POST", CHECK, json={})) == (401, "serve_bad_token")
    assert refusal(server.request("POST", CHECK, "ada", json={"files": {"../a.py": ""}}))[0] == 400
    job = server.request("POST", CHECK, "ada", json={}).json()["id"]
    assert refusal(server.get(f"api/jobs/{job}", "bo")) == (404, "serve_no_job")


def test_a_signed_log_counts_for_its_group_and_its_code_alone(server, signed):
    def kinds(text, name="ada", source=RIGHT):
        mark = check(server, source, name=name, more={LOG: text}, logs=()).exercises[0].log
        return mark.points, [each.kind for each in mark.findings]

    assert [row.result for row in read_log(signed).rows] == ["pass", "pass"]
    assert kinds(signed, "bo") == (2, [])
    assert kinds(signed, "cy") == (0, ["signed_log_not_yours"])
    assert kinds(signed, source=WRONG) == (0, ["log_stale"])


def test_the_doctors_log_from_the_server_earns_its_point(server):
    text = result_of(server, "cy", DoctorRequest(task="hw"), MadeLog).text
    assert "server" in read_doctor_log(text).checks[3].message
    marking = CheckRequest(task="hw", logs=("doctor",), files=as_bytes({"doctor.log.json": text}))
    assert [result_of(server, name, marking, Report).logs["doctor"].points for name in ("cy", "bo")] == [1, 0]


def test_autograde_verifies_with_no_server_and_a_lost_key_is_no_zero(course, signed, tmp_path):
    course = course.copy(tmp_path)
    unsigned = json.dumps({name: each for name, each in json.loads(signed).items() if name != "signature"})
    course.hand_in("bo", {"tl_open.py": RIGHT, LOG: signed}, "hw")
    course.hand_in("cy", {"tl_open.py": RIGHT, LOG: unsigned}, "hw")
    lost = course.copy(tmp_path / "lost")
    course.nbgrader("autograde", "hw")
    assert [course.marks(name, "hw")["tl_open_log"] for name in ("ada", "bo", "cy")] == [2, 2, 0]
    assert course.result("cy", "tl_open", "hw").log.findings[0].kind == "signed_log_needed"

    (lost.root / ".tilecamp" / "seed.json").unlink()
    done = lost.nbgrader("autograde", "hw", "--student", "bo", status=None)
    assert lost.marks("bo", "hw")["tl_open_log"] is None
    assert "cannot be verified" in done.stdout


@pytest.mark.thorough
def test_the_llama_runs_on_the_server_and_its_log_is_marked(server):
    files = as_bytes({each.file: reference(each) for each in OPERATORS.values()})
    made = result_of(server, "cy", LlamaRequest(files=files, model="random", prompt="GPU", tokens=2), MadeLog)
    assert read_llama_log(made.text).passed
    names = tuple(each.id for each in OPERATORS.values())
    marking = CheckRequest(
        exercises=names, logs=("llama",), files=files | as_bytes({"llama.log.json": made.text})
    )
    assert result_of(server, "cy", marking, Report).logs["llama"].verdict == "pass"


@pytest.mark.thorough
def test_remote_jobs_run_on_the_courses_cluster(server, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        with serving(small_course(tmp_path, cluster=cluster.scheduler_address).root) as remote:
            assert check(remote, WRONG, seed=5).exercises == check(server, WRONG, seed=5).exercises
            assert read_log(benchmark(remote).text).rows[0].result == "pass"
            assert (
                ended(remote, "ada", LlamaRequest(model="random", tokens=0)).refusal.key == "llama_bad_count"
            )
        assert cluster.scheduler.n_tasks == 3


@pytest.mark.gpu
def test_a_benchmark_on_the_servers_gpu_is_signed_marked_and_ranked(tmp_path):
    with serving(small_course(tmp_path, device="cuda").root) as server:
        text = benchmark(server).text
        log = read_log(text)
        assert log.device.kind == "cuda"
        assert all(row.answer and row.pytorch for row in log.rows)
        faster = text.replace(str(log.rows[0].answer.gbps), "1.5", 1)
        marks = [check(server, RIGHT, more={LOG: each}, logs=()).exercises[0].log for each in (text, faster)]
        assert [mark.points for mark in marks] == [2, 0]
        assert marks[1].findings[0].kind == "signed_log_edited"
        board = server.get("leaderboard/hw", "ada").text
        assert all(row in board for row in ("(you)", 'class="peer"', 'class="roofline"'))
