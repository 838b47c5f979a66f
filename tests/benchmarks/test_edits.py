"""The generator of edits, its runners and its summary. A stand-in for TileLang plays the GPU's part."""

import ast
import os
import sys
import threading
from dataclasses import replace
from functools import cache
from multiprocessing import forkserver
from pathlib import Path

import msgspec
import psutil
import pytest

from support import COMPILED, ROOT, judge, spec

with pytest.MonkeyPatch.context() as importing:
    importing.syspath_prepend(ROOT)
    from benchmarks.edits import stock
    from benchmarks.edits.__main__ import main
    from benchmarks.edits.choosing import failed_cases, few_cases
    from benchmarks.edits.generator import all_edits, edits_of, reference_text
    from benchmarks.edits.results import Result, append, fingerprint, read_results, result_of
    from benchmarks.edits.running import run
    from benchmarks.edits.summary import HIDDEN_FAULTS
    from benchmarks.edits.without_gpu import QUICK_BYTES

VERDICTS = Path(__file__).with_name("gpu_verdicts.jsonl")
every_edit = cache(all_edits)
HANGS = "def tl_add_1d(A, B, BLOCK_N):\n    open({!r}, 'w').close()\n    while True: pass"
CRASHES = "import ctypes\ndef tl_add_1d(A, B, BLOCK_N):\n    ctypes.string_at(0)"


def edits_for(exercise, before=""):
    return list(edits_of(spec(exercise), before + reference_text(spec(exercise))))


def one(exercise, kind, words=""):
    return next(edit for edit in edits_for(exercise) if edit.kind == kind and words in edit.change)


def result(edit, side, verdict, kind="", line=None):
    found = {"kind": kind, "kinds": (kind,), "line": line, "failed": ("N=1",)} if kind else {}
    return Result(id=edit.id, side=side, source=fingerprint(edit, side), device="", verdict=verdict, **found)


def test_there_are_enough_edits_of_every_kind():
    edits = every_edit()
    assert len({edit.id for edit in edits}) == len({edit.source for edit in edits}) == len(edits) >= 600
    kinds = {"memory", "loop", "threads", "stages", "dtype", "delete", "swap"}
    assert {edit.kind for edit in edits[:200]} == kinds
    for edit in edits[:200]:
        ast.parse(edit.source)
        lines = zip(edit.source.split("\n"), reference_text(edit.exercise).split("\n"), strict=True)
        assert {number for number, (new, old) in enumerate(lines, 1) if new != old} <= edit.related


def test_an_id_does_not_depend_on_its_line():
    assert [edit.id for edit in edits_for("tl_gemm")] == [edit.id for edit in edits_for("tl_gemm", "\n\n")]


def test_a_deleted_statement_is_related_to_the_uses_of_what_it_wrote():
    edit = one("tl_gemm", "delete", "T.clear(sums)")
    starts = [edit.source.split("\n")[line - 1].split()[0] for line in sorted(edit.related)]
    assert starts == ["sums", "pass", "T.gemm(a_tile,", "T.copy(sums,"]


def test_a_failed_case_with_a_budget_is_the_one_that_a_gpu_runs():
    (case,) = failed_cases(edits_for("tl_add")[0], ("N=77,BLOCK_N=128,budget=drawn,data=5",), 2)
    assert (case.sizes, case.seed, case.budget) == ({"N": 77}, 5, "")


def test_a_result_that_is_cut_short_or_out_of_date_is_left_out(tmp_path):
    path, edits = tmp_path / "results.jsonl", edits_for("tl_add")[:3]
    append(path, result(edits[0], "cpu", "pass"))
    path.write_bytes(path.read_bytes()[:-9])
    append(path, result(edits[1], "cpu", "pass"))
    append(path, result(replace(edits[2], source=""), "cpu", "pass"))
    assert list(read_results([path], edits, "cpu")) == [edits[1].id]


def test_a_gpus_verdict_outlives_a_new_comment(tmp_path):
    path, (old, *_), (new, *_) = tmp_path / "results.jsonl", edits_for("tl_add"), edits_for("tl_add", "#\n")
    for side in ("cpu", "gpu"):
        append(path, result(old, side, "pass"))
    assert [list(read_results([path], [new], side)) for side in ("cpu", "gpu")] == [[], [new.id]]


def test_the_summary_lists_what_differs_and_samples_it_first(tmp_path, capsys, monkeypatch):
    path, sample, edits = tmp_path / "results.jsonl", tmp_path / "sample.jsonl", edits_for("tl_gemm")[:4]
    monkeypatch.setattr("benchmarks.edits.__main__.all_edits", lambda seed: edits)
    agreed, raced, missed, alarm = edits

    def summary(edit, cpu, gpu):
        append(path, result(edit, "cpu", *cpu))
        append(path, result(edit, "gpu", *gpu))
        return main(["summary", str(path), "--sample", str(sample), "--sample-size", "3"])

    assert summary(agreed, ["pass"], ["pass"]) == 0
    assert summary(raced, ["fail", "race", raced.line], ["pass"]) == 0
    assert summary(alarm, ["fail", "compiled_differs", 1], ["pass"]) == 1
    capsys.readouterr()
    assert summary(missed, ["pass"], ["fail", "wrong_values"]) == 1
    said = capsys.readouterr().out
    assert f"fail on it: 1\n  {missed.id}" in said
    assert f"unwritten read as the finding: 1\n  {raced.id}" in said
    assert f"another as the finding: 1\n  {alarm.id}" in said
    assert "1 of 2 failures, 50%" in said
    assert list(read_results([sample], edits, "gpu")) == [raced.id, missed.id, alarm.id]


def test_an_edit_that_is_unfinished_at_the_time_limit_leaves_no_result(tmp_path):
    class Stuck:
        closed = threading.Event()
        close = closed.set

        def judge(self, edit):
            self.closed.wait()
            return result(edit, "gpu", "fail", "crashed")

    assert run(Stuck(), edits_for("tl_add"), tmp_path / "results.jsonl", 2, 0.01) == 0
    assert not list(tmp_path.iterdir())


@pytest.fixture
def stand_in(monkeypatch):
    paths = [str(ROOT / "tests" / "native" / "vendor"), str(ROOT), os.environ.get("PYTHONPATH", "")]
    variables = {**stock.VARIABLES, "TILECAMP_NATIVE_DEVICE": "cpu", "PYTHONPATH": os.pathsep.join(paths)}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.syspath_prepend(paths[0])
    # Python has one fork server in a process, and other tests may have started it with the real TileLang.
    own = forkserver.ForkServer()
    for name in ("connect_to_new_process", "set_forkserver_preload"):
        monkeypatch.setattr(forkserver, name, getattr(own, name))
    yield
    own._stop()


@pytest.mark.slow
def test_both_sides_run_resume_and_agree(stand_in, tmp_path, capsys, monkeypatch):
    cpu, gpu = tmp_path / "cpu.jsonl", tmp_path / "gpu.jsonl"
    right, wrong = edits = one("tl_add", "threads", "threads=256"), one("tl_add", "delete")
    only = ["--only", right.id, wrong.id]
    append(cpu, result(right, "cpu", "pass"))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", sys.path[1:])
        assert main(["cpu", str(cpu), "--cases", "1", *only]) == 0
    assert main(["gpu", str(gpu), "--known", str(cpu), *only]) == 0
    assert "ForkedProcess" in capsys.readouterr().out
    found = read_results([gpu], edits, "gpu")
    assert [(found[edit.id].verdict, found[edit.id].ran) for edit in edits] == [("pass", 3), ("fail", 1)]
    assert main(["summary", str(cpu), str(gpu), *only]) == 0
    assert "On a GPU too: 2, 1 fail, 1 pass" in capsys.readouterr().out
    assert len(cpu.read_text().splitlines()) == 2


@pytest.mark.slow
def test_a_crash_is_a_verdict_and_a_hang_ends_with_the_judge(stand_in, tmp_path):
    judge, edit, sign = stock.StockJudge({}, 1), one("tl_add", "delete"), tmp_path / "sign"
    crashed = judge.judge(replace(edit, source=CRASHES))
    assert (crashed.verdict, crashed.kind, crashed.line) == ("fail", "crashed", 3)
    os.mkfifo(sign)
    hung = threading.Thread(target=judge.judge, args=[replace(edit, source=HANGS.format(str(sign)))])
    hung.start()
    sign.read_text()
    (process,) = judge._running
    judge.close()
    hung.join()
    assert not psutil.pid_exists(process._process.pid)


def recorded():
    """docs/corpus.md says how to record them again, after a reference's code has changed."""
    return msgspec.json.Decoder(Result).decode_lines(VERDICTS.read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize("gpu", recorded(), ids=lambda each: each.id)
def test_a_laptop_gives_the_verdict_that_a_gpu_gave(pool, gpu):
    (edit,) = (each for each in edits_for(gpu.id.partition("-")[0]) if each.id == gpu.id)
    assert gpu.source == fingerprint(edit, "gpu")
    cases = failed_cases(edit, gpu.failed, 1) or few_cases(edit, 2, QUICK_BYTES)
    ours = result_of(edit, "cpu", "", judge(pool, edit.exercise, edit.source, cases, COMPILED))
    if gpu.kind == "crashed":
        # The compiler itself crashes, which is never held against a student.
        assert ours.verdict == "not_graded"
    elif gpu.verdict == "fail" or not set(ours.kinds) & set(HIDDEN_FAULTS):
        assert ours.verdict == gpu.verdict, ours
