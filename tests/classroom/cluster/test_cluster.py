"""A real Dask scheduler and two workers on loopback, and Slurm as far as a stand-in `sbatch` goes."""

import logging
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import dask
import psutil
import pytest
from distributed import Client, LocalCluster, Worker, get_worker
from nbgrader.coursedir import CourseDirectory

from classroom_support import make_course, right_answers
from scale_support import answer
from support import SIMULATOR, hand_in
from tilecamp.classroom.cluster import client as cluster
from tilecamp.classroom.cluster import slurm
from tilecamp.classroom.cluster import worker as cluster_worker
from tilecamp.classroom.course import Course, CourseError
from tilecamp.classroom.grading.judging import Judge
from tilecamp.classroom.grading.seed import course_seed
from tilecamp.classroom.grading.submission import read_submission
from tilecamp.classroom.tasks import read_task
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.local import register
from tilecamp.exercises.syllabus import read_syllabus
from tilecamp.gpu.discovery import Card
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.identity import installation
from tilecamp.judge.sharing import Grader
from tilecamp.records.settings import Settings
from tilecamp.sandbox.worker import GraderFault

LOG = logging.getLogger(__name__)
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
ADD = EXERCISES["tl_add"]

OWN_SPEC = """
from dataclasses import replace
from tilecamp.exercises import EXERCISES

add = EXERCISES["tl_add"]
EXERCISE = replace(
    add, id="own", reference=lambda a, b: a - b, listed=add.listed[:1], draw=lambda generator, full: (),
    groups={"one_block": 1}, budgets={},
)
"""

# Runs the job on this machine, as Slurm would on a node: with the caller's environment.
SBATCH = """#!/bin/bash
cp "$1" "$(dirname "$0")/job.sh"
cd "$(dirname "$0")"
bash job.sh > job.log 2>&1 &
echo $! > job.id
echo "Submitted batch job $!"
"""
SCANCEL = """#!/bin/bash
touch "$(dirname "$0")/cancelled"
grep -qs dask_worker "/proc/$1/cmdline" && kill "$1"
exit 0
"""
SQUEUE = """#!/bin/bash
job=$(cat "$(dirname "$0")/job.id")
grep -qs . "/proc/$job/cmdline" && echo "$job"
exit 0
"""


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def listening(process):
    family = [process, *process.children(recursive=True)]
    return {each.laddr.ip for one in family for each in one.net_connections() if each.status == "LISTEN"}


@pytest.fixture
def two_workers(tmp_path, request):
    """A client of the scheduler, and the workers' processes by name. Each has a folder of its own.

    In a GPU test, the second worker has the GPU.
    """
    on_gpu = request.node.get_closest_marker("gpu")
    powers = {"one": ("--nthreads", "1")}
    powers["two"] = ("--nthreads", "4", "--resources", "GPU=1") if on_gpu else powers["one"]

    def start(name, module, *arguments):
        (tmp_path / name).mkdir()
        process = psutil.Popen(
            [sys.executable, "-m", f"distributed.cli.{module}", *arguments, *LOOPBACK],
            cwd=tmp_path / name,
            stderr=subprocess.DEVNULL,
        )
        started.callback(process.wait)
        started.callback(lambda: process.poll() is None and process.kill())
        return process

    with ExitStack() as started:
        found = ("--scheduler-file", str(tmp_path / "scheduler.json"))
        start("scheduler", "dask_scheduler", "--port", "0", *found)
        workers = {
            name: start(name, "dask_worker", *found, "--name", name, "--no-nanny", *own)
            for name, own in powers.items()
        }
        with Client(scheduler_file=found[1], timeout=240, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=240)
            yield client, workers


@pytest.mark.slow
def test_marks_equal_a_local_runs_although_a_worker_is_killed(two_workers, pool, tmp_path, monkeypatch):
    client, workers = two_workers
    sample = make_course(tmp_path, cluster=client.scheduler.address)
    answers = {author: answer("tl_add", author, right=len(author) < 4) for author in ("al", "bea", "cleo")}
    answers["spy"] = f"open({str(sample.root / '.tilecamp' / 'seed.json')!r}).read()\n" + answers["al"]
    for student, source in answers.items():
        sample.hand_in(student, {"solution.py": source})

    running = sample.start("autograde", "task2")
    # A worker has a fork server only once it holds a capture, which then waits seconds for the imports.
    victim = until(lambda: next((each for each in workers.values() if each.children()), None))
    left = victim.children(recursive=True)
    victim.kill()
    done = running.finish()
    assert done.returncode == 0, done.stdout
    assert len(client.scheduler_info(n_workers=-1)["workers"]) == 1
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(left, timeout=1)[1])

    course = Course(CourseDirectory(root=str(sample.root), release_directory="assignments"))
    task = read_task(course, "task2")
    local = Judge(pool, Conditions(course.settings, seed=course_seed(course.private)), task)
    for student in ("bea", "cleo", "spy"):
        report, remote = (
            local.mark(student, read_submission(course, task, student), None).report,
            sample.report(student),
        )
        assert [each.points for each in remote.exercises] == [each.points for each in report.exercises]
        assert student == "spy" or remote == report
    assert [sample.marks(student)["tl_add"] for student in answers] == [10, 10, 0, 0]
    assert "Permission" in repr(sample.result("spy", "tl_add").findings)

    monkeypatch.setitem(EXERCISES, "own", register(OWN_SPEC, "own.spec.py"))
    try:
        with cluster.open_cluster(course.settings, course.private_paths({}), LOG) as stages:
            difference = hand_in(ADD, answers["al"].replace("+ B[at]", "- B[at]"))
            assert Grader(stages, SIMULATOR).grade(EXERCISES["own"], difference).verdict == "pass"
    finally:
        monkeypatch.undo()
        del EXERCISES["own"]

    client.run(lambda: installation().update(numpy="1.0"))
    assert "numpy 1.0 ≠" in sample.nbgrader("autograde", "task2", "--force", status=1).stdout


@pytest.mark.gpu
def test_a_worker_with_a_gpu_replays_and_times(two_workers, tmp_path):
    client, _ = two_workers
    course = make_course(tmp_path, cluster=client.scheduler.address, device="auto", speed=True)
    course.hand_in("right", right_answers())
    course.hand_in("wrong", {"solution.py": answer("tl_add", "wrong", right=False)})
    course.nbgrader("autograde", "task2")
    right, wrong = course.marks("right"), course.marks("wrong")
    assert (right["tl_add"], wrong["tl_add"], wrong["tl_add_speed"]) == (10, 0, 0)
    assert right["tl_add_speed"] > 0 < right["nt_add_speed"]
    assert course.report("right").device.kind == "cuda"


def test_a_worker_that_joins_late_with_other_versions_is_refused():
    with pytest.raises(GraderFault, match=r"tilelang \S+ ≠ 0\.0"):
        cluster_worker.run({**installation(), "tilelang": "0.0"}, "capture", (), b"")


def test_a_worker_gets_each_exercise_as_its_course_sets_it(monkeypatch, tmp_path):
    """A worker makes the speed mark, so it must know what the syllabus says that speed is worth."""

    class Stages:
        def time(self, exercise, *_):
            seen.append(exercise)

    (tmp_path / "tilecamp.toml").write_text(
        'format = 1\nspeed = true\n[[task]]\nname = "hw"\n'
        "exercises = { tl_add = 30, tl_softmax = 1, nt_row_max = 2 }\n"
        "logs = { tl_add = 7 }\nspeed = { tl_add = 11 }\n"
    )
    exercises, seen = read_syllabus(tmp_path / "tilecamp.toml").whole_plan("hw").exercises, []
    monkeypatch.setattr(cluster_worker, "_stages", lambda *_: Stages())
    monkeypatch.setattr(cluster.Cluster, "_require_worker", lambda *_: None)
    quiet = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "resources": {"GPU": 1}}
    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp://", scheduler_port=0, **quiet) as local,
        Client(local) as client,
    ):
        for exercise in exercises:
            cluster.Cluster(client, Settings(), [], None).time(exercise, SIMULATOR, None, None)
    assert (seen[0].points, seen[0].benchmark.log_points, seen[0].benchmark.speed_points) == (30, 7, 11)
    assert [vars(each) for each in seen] == [vars(each) for each in exercises]


@pytest.mark.slow
def test_captures_run_anywhere_a_timing_has_the_gpu_alone_and_the_seed_stays(monkeypatch):
    """The GPU and the stages are stand-ins: this is about where tasks go, and with what."""
    held, seen, pair = [], [], threading.Barrier(2, timeout=60)

    class Stages:
        def __getattr__(self, stage):
            def run(exercise, conditions, *arguments):
                held.append(stage)
                pair.wait() if stage == "replay" else time.sleep(0.1)
                seen.append((stage, get_worker().name, sorted(held), pickle.dumps((conditions, arguments))))
                held.remove(stage)

            return run

    monkeypatch.setattr(cluster_worker, "_stages", lambda *_: Stages())
    monkeypatch.setattr(cluster_worker, "find_gpu", lambda: Card("H100", "sm_90", "one", 3350, 1))
    quiet = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, protocol="tcp://", scheduler_port=0, **quiet) as local:
        for name, resources in (("plain", {}), ("card", {"GPU": 1})):
            options = {**quiet, "nthreads": 4, "resources": resources, "memory_limit": 0}
            local.worker_spec[name] = {"cls": Worker, "options": options}
        local.scale(2)
        local.wait_for_workers(2)
        with cluster.open_cluster(Settings(cluster=local.scheduler_address), [], LOG) as stages:
            seed = 0x5EC2E75EC2E75EC2E7
            conditions = stages.conditions(seed)
            with ThreadPoolExecutor(8) as threads:
                list(threads.map(lambda _: stages.capture(ADD, conditions, None, [], True), range(8)))
                list(threads.map(lambda _: stages.replay(ADD, conditions, [], []), range(2)))
                list(threads.map(lambda _: stages.time(ADD, conditions, None, None), range(3)))

            local.scale(0)
            until(lambda: not stages.workers())
            monkeypatch.setattr(cluster, "POLL_SECONDS", 0.1)
            stages._patience = 0.5
            with pytest.raises(GraderFault, match="no worker"):
                stages.replay(ADD, conditions, [], [])
    assert (conditions.card.name, conditions.seed) == ("H100", seed)
    assert ("capture", "plain") in [each[:2] for each in seen]
    assert {name for stage, name, _, _ in seen if stage != "capture"} == {"card"}
    assert [together for stage, _, together, _ in seen if stage == "time"] == [["time"]] * 3
    assert not any(seed.to_bytes(9, "little") in sent for *_, sent in seen)


@pytest.mark.slow
def test_using_a_cluster_leaves_ctrl_c_as_it_was():
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "import tilecamp.classroom.cluster.client; signal.raise_signal(signal.SIGINT)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.stderr.endswith("KeyboardInterrupt\n")


def test_only_loopback_goes_without_tls():
    plain = ["tcp://127.0.0.1:1", "tcp://[::1]:1", "tcp://localhost:1", "tls://head.invalid:1"]
    exposed = ["tcp://head.invalid:1", "tcp://192.0.2.1:1", "tcp://127.0.0.1.invalid:1", "tcp://:1"]
    assert [each for each in plain + exposed if cluster.in_the_open(each)] == exposed


def test_a_scheduler_that_is_not_there_is_named():
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        settings = Settings(cluster=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(CourseError, match="cannot be used"), cluster.open_cluster(settings, [], LOG):
            pass


def test_a_slurm_job_asks_for_a_gpu_only_if_the_course_insists():
    chosen = slurm.options(Settings(cluster="slurm:gpu", device="cuda"))
    assert chosen["job_extra_directives"] == ["--gres=gpu:1"]
    assert "--resources GPU=1" in " ".join(chosen["worker_extra_args"])
    with dask.config.set({"jobqueue.slurm": {"interface": "ib0", "cores": 3}}):
        chosen = slurm.options(Settings(cluster="slurm:cpu"))
    assert (chosen["cores"], chosen["job_extra_directives"]) == (3, [])
    assert "host" not in chosen["scheduler_options"]


@pytest.fixture
def slurm_commands(tmp_path, monkeypatch):
    for name, text in (("sbatch", SBATCH), ("scancel", SCANCEL), ("squeue", SQUEUE)):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(cluster, "QUEUE_SECONDS", 120)
    monkeypatch.setattr(slurm, "ASKING_SECONDS", 0.2)


@pytest.mark.slow
def test_slurm_jobs_join_over_tls_on_loopback_and_are_cancelled(slurm_commands, tmp_path, monkeypatch):
    settings, before = Settings(cluster="slurm:teaching", jobs=1), listening(psutil.Process())
    with cluster.open_cluster(settings, [], LOG) as stages:
        (address,) = stages.workers()
        assert address.startswith("tls://127.0.0.1:")
        worker = psutil.Process(stages._client.run(os.getpid)[address])
        assert worker.pid == int((tmp_path / "job.id").read_text())
        assert listening(worker) | (listening(psutil.Process()) - before) == {"127.0.0.1"}
        assert Grader(stages, SIMULATOR).grade(ADD, hand_in("nt_add", "")).findings[0].kind == "missing_file"

        worker.kill()
        monkeypatch.setattr(cluster, "POLL_SECONDS", 0.1)
        lost = Grader(stages, SIMULATOR).grade(ADD, hand_in("nt_add", ""))
        assert (lost.points, "have ended" in repr(lost.findings)) == (None, True)
    script = (tmp_path / "job.sh").read_text()
    assert "#SBATCH -p teaching\n" in script
    assert "PRIVATE KEY" not in script + repr(os.environ)
    assert (tmp_path / "cancelled").exists()

    (tmp_path / "sbatch").write_text("#!/bin/sh\necho invalid partition >&2\nexit 1\n")
    with pytest.raises(CourseError, match="invalid partition"), cluster.open_cluster(settings, [], LOG):
        pass


@pytest.mark.slow
@pytest.mark.parametrize(("status", "said"), [(0, r"jobs \(\d+\) have ended"), (1, "No Dask worker joined")])
def test_jobs_that_died_are_not_waited_for_if_slurm_says_so(
    slurm_commands, tmp_path, monkeypatch, status, said
):
    (tmp_path / "sbatch").write_text('#!/bin/sh\necho "Submitted batch job 41"\n')
    (tmp_path / "squeue").write_text(f"#!/bin/sh\necho 410\nexit {status}\n")
    (tmp_path / "scancel").write_text("#!/bin/sh\n")
    monkeypatch.setattr(cluster, "QUEUE_SECONDS", 0.5)
    settings = Settings(cluster="slurm:teaching", jobs=1)
    with pytest.raises(CourseError, match=said), cluster.open_cluster(settings, [], LOG):
        pass
