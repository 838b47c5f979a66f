"""`tilecamp profile` as a user meets it."""

import csv
import json
import re
from collections import defaultdict
from itertools import pairwise

import pytest

from doc_examples import run_page
from support import ROOT, edited, reference
from tilecamp.cli import main
from tilecamp.sandbox.worker import GraderFault
from tilecamp.tools.profile import profiling

TASK2 = str(ROOT / "solutions" / "task2")
PROGRAM = """
import sys
import tilelang
import tilelang.language as T
import torch

@tilelang.jit
def gather(X, places):
    X: T.Tensor((4096,), T.float32)
    places: T.Tensor((128,), T.int32)
    Y = T.empty((128,), T.float32)
    with T.Kernel(1, threads=128):
        for i in T.Parallel(128):
            Y[i] = X[places[i]]  # <script>alert(1)</script>
    return Y

@tilelang.jit
def clear(Y):
    Y: T.Tensor((128,), T.float32)
    with T.Kernel(1, threads=128):
        T.clear(Y)

if __name__ == "__main__":
    x = torch.randn(4096, device="cuda")
    for step in map(int, sys.argv[2:]):
        y = gather(x, torch.arange(128, dtype=torch.int32).cuda() * step)
        assert torch.equal(y, x[::step][:128])
    clear(y)
    print(sys.argv[1], y[:2].tolist())
"""


@pytest.fixture
def run(pool, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(profiling, "shared_pool", lambda: pool)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "main.py").write_text(PROGRAM)

    def command(*words):
        status, said = main(["profile", *words]), capsys.readouterr()
        return status, said.out + said.err, next(tmp_path.rglob("*OPPROF*"), None)

    return command


def sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_folder_adds_up(run):
    status, text, folder = run(
        "tl_add", "--folder", TASK2, "--case", "N=100003,BLOCK_N=32", "--output", "a/b"
    )
    assert (status, folder.parent.name) == (0, "b")
    assert re.fullmatch(r"OPPROF_\d{14}_\w+", folder.name)
    assert "600,018" in text
    assert "not measured" in text
    api = json.loads((folder / "simulator/api/api.json").read_text())
    assert (folder / "simulator/api/solution.py").read_text(encoding="utf-8") == reference("tl_add")
    assert sum(spot["share_estimated"] for spot in api["hot_spots"]) == pytest.approx(1, abs=1e-3)
    for table in ("code", "instr"):
        cores = [sheet(folder / f"simulator/core{n}/core{n}_{table}_exe.csv") for n in range(132)]
        assert sum(int(row["bytes"]) for rows in cores for row in rows) == api["counts"]["bytes"] == 600018
        longest = max(sum(float(row["cycles_estimated"]) for row in rows) for rows in cores)
        assert longest == pytest.approx(api["estimated"]["cycles"], abs=1)
    logged = [line for log in folder.glob("dump/core*.log") for line in log.read_text().splitlines()[1:]]
    assert sorted(int(line.split()[0]) for line in logged) == list(range(3126))

    trace, tracks = json.loads((folder / "simulator/trace.json").read_text()), defaultdict(list)
    for event in trace["traceEvents"]:
        if event["ph"] == "X":
            tracks[event["pid"], event["tid"]].append(event)
    assert sum(each["name"].startswith("block") for track in tracks.values() for each in track) == 3126
    for track in tracks.values():
        assert all(one["ts"] + one["dur"] <= other["ts"] + 1e-9 for one, other in pairwise(track))
    own = json.loads((folder / "simulator/core5/trace.json").read_text())["traceEvents"]
    assert own == [event for event in trace["traceEvents"] if event["pid"] == 6]


def test_a_program_runs_on_real_values_and_each_launch_gets_a_folder(run):
    status, text, folder = run("--launch-count", "5", "main.py", "--output", "1", "32")
    assert status == 0
    assert "--output [0.0, 0.0]" in text
    assert "gather ×2, clear ×1" in text
    summaries = [json.loads((folder / f"gather/{n}/simulator/api/api.json").read_text()) for n in (0, 1)]
    assert [each["counts"]["sectors"] for each in summaries] == [16 + 16 + 16, 16 + 128 + 16]
    page = (folder / "profile.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert" in page
    assert not re.search(r"<script|https?:|src=|href=|url\(", page)


def test_a_prefix_chooses_the_kernel(run, monkeypatch):
    status, text, folder = run("--kernel-name", "cl", "--application", "main.py 'two words' 1")
    assert (status, "two words" in text, "clear, launch 0" in text) == (0, True, True)
    assert (folder / "dump/core0.log").exists()
    monkeypatch.setenv("TILECAMP_LANG", "zh")
    status, text, _ = run("--kernel-name", "lear", "main.py", "x", "1")
    assert (status, "没有名字以 `lear` 开头" in text, "gather ×1" in text) == (2, True, True)


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ([], 2, "exactly one"),
        (["--config", "a.json", "main.py"], 2, "exactly one"),
        (["--config", "a.json"], 2, "a.json"),
        (["--application", "./a.out 3"], 2, "needs a .py file"),
        (["--application", "'main.py"], 2, "needs a .py file"),
        (["absent.py"], 2, "absent.py"),
        (["--sample", "main.py"], 2, "not for a program"),
        (["tl_add", "--launch-count", "101"], 2, "from 1 to 100"),
        (["tl_add", "--launch-count", "0"], 2, "from 1 to 100"),
        (["tl_add", "--output", "main.py"], 2, "main.py"),
        (["tl_add", "--folder", TASK2, "--case", "N=134217728"], 2, "--sample"),
        (["tl_add"], 1, "solution.py"),
        (["main.py", "x", "one"], 1, "main.py:25"),
    ],
)
def test_refusals_say_why_and_leave_nothing(run, words, status, said):
    got, text, folder = run(*words)
    assert (got, folder) == (status, None)
    assert said in text


def test_a_race_is_reported_beside_the_profile(run, tmp_path):
    (tmp_path / "solution.py").write_text(edited(reference("tl_add"), "C[index] =", "C[i] ="))
    status, text, folder = run("tl_add", "--case", "N=4096")
    assert (status, "FAIL" in text, folder is not None) == (1, True, True)


def test_the_manual(run, tmp_path):
    run_page("profile.md", tmp_path)


def test_a_sample_is_never_called_exact():
    task15 = ROOT / "solutions/task15"
    result = profiling.profile(
        "tl_decode_attention", folder=task15, case="B=1,G=1,P=1,S=64,D=32", sample=True
    )
    (launch,) = result.launches
    assert (launch.counted_blocks, launch.is_exact) == (launch.counts.blocks, False)
    assert "values decide how much work is done" in str(result)


def test_the_roof_of_an_8_bit_product_is_twice_as_high():
    result = profiling.profile("tl_gemm_fp8", folder=ROOT / "solutions/task14", case="M=64,N=128,K=128")
    assert result.launches[0].peak_teraflops == 2 * 989


def test_a_lost_worker_is_one_line(monkeypatch, capsys):
    def lost(*arguments, **options):
        raise GraderFault("a worker died")

    monkeypatch.setattr("tilecamp.tools.subject.Subject.capture", lost)
    for tool in ("profile", "dump"):
        assert main([tool, "tl_add"]) == 2
        assert capsys.readouterr().err.splitlines() == [
            "tilecamp: tilecamp could not go on, through no fault of the kernel: a worker died"
        ]


def test_a_script_that_gives_up_is_not_told_to_return_a_result(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "early.py").write_text("raise SystemExit(3)\n")
    assert main(["profile", "early.py"]) == 1
    assert "The script ended with status 3" in capsys.readouterr().out
