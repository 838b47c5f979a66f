"""`--device native`, on a stand-in for a vendor's TileLang and accelerator, and on TileLang 0.1.9 itself."""

import ast
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

import tilecamp
from support import ROOT, SIMULATOR, edited, hand_in, kinds, reference, spec
from tilecamp.cli import main
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import input_values, scalar_values, volume
from tilecamp.exercises.spec import Case, Operand
from tilecamp.judge.grading import check_exercise
from tilecamp.judge.log_signing import SignatureRules
from tilecamp.judge.logs import mark_log
from tilecamp.judge.source_hash import source_hash
from tilecamp.native import child
from tilecamp.native.examiner import NativeExaminer
from tilecamp.native.peers import peer_source
from tilecamp.records.bench_log import read_log
from tilecamp.records.clues import Stop
from tilecamp.records.errors import UserError
from tilecamp.records.settings import read_settings
from tilecamp.student.runners.choosing import runner_for
from tilecamp.student.runners.native import NativeRunner

VENDOR = Path(__file__).parent / "vendor"
ADD = reference("tl_add")
SHORT_GRID = edited(ADD, "T.ceildiv(N, BLOCK_N)", "N // BLOCK_N")
BY_SIZE = """\
import ctypes, os, sys, torch

def tl_add_1d(A, B, BLOCK_N):
    C, n = torch.empty_like(A), len(A)
    C.numpy()[:] = A.numpy() + B.numpy()
    if n == 1: return A + B
    if n == 2: return C.float()
    if n == 3: return C[:1]
    if n == 4: return None
    if n == 5: A.zero_()
    if n == 6: raise KeyError("mine")
    if n == 7: sys.exit(3)
    if n == 8: return C, C
    if n == 9: raise NotImplementedError
    if n == 10: import nowhere_to_be_found
    if n == 11: raise RuntimeError("mcError: an illegal memory access was encountered")
    if n == 12: ctypes.string_at(0)
    if n == 13: os._exit(4)
    while n == 14: pass
    print("adding", n)
    return C
"""


@pytest.fixture
def vendor(monkeypatch):
    monkeypatch.setenv("TILELANG_ROOT", str(VENDOR))
    monkeypatch.setenv("TILECAMP_NATIVE_DEVICE", "cpu")
    monkeypatch.delenv("TILECAMP_DEVICE", raising=False)


@pytest.fixture
def folder(tmp_path):
    task = tmp_path / "task2"
    task.mkdir()
    for name in ("solution.py", "test_add.py", "benchmark_add.py"):
        shutil.copy(ROOT / "solutions" / "task2" / name, task)
    return task


def examined(source, sizes, exercise="tl_add"):
    """For each size, its Clues as (key, line), and then what the answer printed."""
    with NativeExaminer(spec(exercise), hand_in(exercise, source), {}) as examiner:
        trials = examiner.examine([Case({"N": size}, {"BLOCK_N": 128}) for size in sizes])
    assert all((trial.verdict == "pass") == (not trial.clues) for trial in trials)
    return [[(each.key, each.site and each.site.line) for each in t.clues] for t in trials], examiner.output


def test_a_check_finds_unwritten_elements_at_the_grid_and_gives_no_mark(vendor, folder):
    (folder / "solution.py").write_text(SHORT_GRID)
    report = tilecamp.check(folder, "tl_add", device="native", show=False)
    (result,) = report.exercises
    assert (report.device.kind, report.device.name) == ("native", "Stand-in C500")
    assert report.versions["tilelang"] == "0.1.9+standin"
    assert (kinds(report), report.exit_status) == (["native_no_mark"], 1)
    assert (result.points, result.max_points, result.kernel_hash) == (None, 0, "")
    assert {group.name for group in result.groups if group.verdict == "pass"} == {"whole_blocks"}
    assert set(kinds(result)) == {"unwritten"}
    assert "T.Kernel(N // BLOCK_N" in result.findings[0].source
    assert result.findings[0].again.endswith("--device native")
    assert not (folder / ".ipynb_checkpoints").exists()


@pytest.mark.slow
def test_each_fault_is_a_finding_at_the_students_line_and_later_cases_still_run(vendor):
    found, printed = examined(BY_SIZE, [*range(1, 13), 20])
    assert found == [
        [("torch_operation", 6)],
        [("output_dtype", 3)],
        [("output_shape", 3)],
        [("no_tensor_returned", 3)],
        [("input_changed_by_torch", 3)],
        [("exception", 11)],
        [("exited", 12)],
        [("output_count", 3)],
        [("not_implemented", 14)],
        [("missing_module", 15)],
        [("gpu_fault", 16)],
        [("crashed", 17)],
        [],
    ]
    assert printed == "adding 5\nadding 20\n"


@pytest.mark.slow
def test_a_hang_is_stopped_at_its_line_and_is_not_waited_for_again(vendor, monkeypatch):
    monkeypatch.setenv("TILECAMP_NATIVE_SECONDS", "5")
    found, _ = examined(BY_SIZE, [13, 14, 20])
    assert found == [[("exited", 3)], [("native_hang", 19)], [("native_hang", 19)]]


@pytest.mark.slow
def test_an_integer_that_equals_the_poison_is_told_from_one_never_written(vendor):
    operand = Operand("C", ("N",), "int32")
    minus_one = replace(
        spec("tl_add"), outputs=(), output=operand, reference=lambda a, b: a * 0 - 1, tolerance=None
    )
    source = """\
        import torch
        def tl_add_1d(A, B, BLOCK_N):
            C = torch.empty(len(A), dtype=torch.int32)
            C[:4].fill_(-1)
            return C
    """
    (whole, [(key, _)]), _ = examined(source, [4, 6], minus_one)
    assert (whole, key.startswith("unwritten")) == ([], True)


def test_a_python_without_the_libraries_is_not_the_answers_fault(
    vendor, folder, tmp_path, monkeypatch, capsys
):
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    bare.chmod(0o755)
    monkeypatch.setenv("TILECAMP_NATIVE_PYTHON", str(bare))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    assert main(["check", str(folder), "--exercise", "tl_add", "--device", "native"]) == 2
    assert tilecamp.benchmark("tl_add", folder) == 2
    assert capsys.readouterr().out.count("cannot run kernels natively: No module named 'torch'") == 2
    assert not list(folder.glob("*.json"))


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("TILECAMP_NATIVE_PYTHON", "/no/such/python"),
        ("TILELANG_ROOT", "/no/such/build"),
        *(("TILECAMP_NATIVE_SECONDS", text) for text in ("soon", "0", "nan", "inf")),
    ],
)
def test_a_wrong_variable_is_named(vendor, folder, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UserError, match=f"{variable} is {value}"):
        tilecamp.check(folder, device="native", show=False)


def test_auto_keeps_the_pinned_library_for_checks(vendor, monkeypatch):
    assert runner_for(None) == NativeRunner(checks=False)
    assert not isinstance(runner_for("cpu"), NativeRunner)
    monkeypatch.delenv("TILELANG_ROOT")
    assert not isinstance(runner_for(None), NativeRunner)


def test_a_python_with_no_kernel_library_can_use_another_ones(vendor, monkeypatch):
    monkeypatch.setattr("tilecamp.student.runners.choosing.is_thin", lambda: True)
    assert runner_for(None) == runner_for("native") == NativeRunner(checks=True)


def test_a_course_cannot_grade_on_it(tmp_path):
    (tmp_path / "tilecamp.toml").write_text('format = 1\ndevice = "native"\n')
    with pytest.raises(UserError, match="device"):
        read_settings(tmp_path / "tilecamp.toml")


def test_the_child_suits_an_old_python_with_only_pytorch():
    tree = ast.parse(Path(child.__file__).read_bytes(), feature_version=(3, 8))
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    imported |= {each.name for node in ast.walk(tree) if isinstance(node, ast.Import) for each in node.names}
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"torch"}


def test_every_peer_gives_the_same_result_alone_and_one_that_cannot_travel_says_so():
    import torch

    for exercise in (each for each in EXERCISES.values() if each.benchmark):
        source, names, case = peer_source(exercise, exercise.benchmark), {}, min(exercise.listed, key=volume)
        assert "tilecamp" not in source
        exec(source, names)
        drawn = zip(input_values(exercise, case), exercise.inputs, strict=True)
        inputs = [torch.tensor(v.astype(float)).to(getattr(torch, each.dtype)) for v, each in drawn]
        peers = (names["peer"], exercise.benchmark.peer)
        torch.testing.assert_close(*(peer(*inputs, *scalar_values(case)) for peer in peers), equal_nan=True)
    add = spec("tl_add")
    with pytest.raises(Stop, match="native_peer"):
        peer_source(add, replace(add.benchmark, peer=lambda a, b: a + b))


def zeros_for_the_last(first, last):
    return (last * 0,)


@pytest.mark.slow
def test_a_timed_run_gets_what_a_forward_pass_saved(vendor):
    add, case = spec("tl_add"), Case({"N": 100}, {"BLOCK_N": 128})
    ignores_the_last = "def tl_add_1d(A, B, BLOCK_N):\n    return A.clone()\n"
    with NativeExaminer(add, hand_in(add, ignores_the_last), {}) as examiner:
        assert examiner.time(replace(add.benchmark, saved=zeros_for_the_last), case).max_error == 0
        with pytest.raises(Stop, match="timed_output_wrong"):
            examiner.time(add.benchmark, case)


def test_the_source_hash_follows_code_and_helpers_but_not_comments():
    def digest(source, **helpers):
        return source_hash(
            spec("tl_add"), hand_in("tl_add", source, {f"{k}.py": v for k, v in helpers.items()})
        )

    assert digest(ADD) == digest(edited(ADD, "Return C", "Gives C") + "\n# Done.\n", unused="x = 1")
    assert digest(ADD) != digest(SHORT_GRID)
    assert digest("import sizes", sizes="N = 0") != digest("import sizes", sizes="N = None")
    # Logs are made and graded on different versions of Python.
    assert (
        digest("def f(a, *, b=0):\n    return f'{a:{b}}', [], None")
        == "source-11b0c4eeaaff422d241a6922e0d71886"
    )


def follow_the_guide(folder, **variables):
    """The gollamago course's commands, in a shell where its own script has put the vendor's build first."""
    path = os.pathsep.join([os.environ["TILELANG_ROOT"], *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = {**os.environ, "PYTHONPATH": path, **variables}
    commands = (["-m", "pytest", "-q", "test_add.py"], ["benchmark_add.py"])
    for command in commands:
        done = subprocess.run(
            [sys.executable, *command],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
    log = read_log((folder / "benchmark_add.log.json").read_text())
    assert all(row.result == "pass" and row.answer and row.pytorch for row in log.rows)
    assert log.device.name in done.stdout
    assert (folder / "benchmark_add.png").is_file()
    return log


@pytest.mark.slow
def test_the_guide_works_and_its_log_earns_its_points_only_for_that_code(vendor, folder, pool):
    log, add = follow_the_guide(folder), spec("tl_add")
    result = check_exercise(pool, add, hand_in(add, ADD), SIMULATOR)

    def marked(changed=log, source=ADD, result=result):
        (folder / "benchmark_add.log.json").write_bytes(msgspec.json.encode(changed))
        (folder / "solution.py").write_text(source)
        mark = mark_log(folder, add, add.benchmark, result)
        return mark.points, mark.device, kinds(mark)

    assert marked() == (2, "Stand-in C500", [])
    assert mark_log(folder, add, add.benchmark, result, rules=SignatureRules(required=True)).points == 0
    assert marked(source=edited(ADD, "threads=128", "threads=256"))[::2] == (0, ["log_stale"])
    assert marked(result=msgspec.structs.replace(result, kernel_hash=""))[0] == 0
    as_json = json.loads(msgspec.json.encode(log))
    assert marked({**as_json, "device": {**as_json["device"], "kind": "cuda"}})[::2] == (0, ["log_stale"])
    untimed = [{**row, "answer": None} for row in as_json["rows"]]
    assert marked({**as_json, "rows": untimed})[::2] == (0, ["log_inconsistent"])


@pytest.mark.gpu
def test_upstreams_old_tilelang_on_a_gpu(folder, monkeypatch):
    """TILECAMP_TEST_OLD_TILELANG is a folder with tilelang 0.1.9 and apache-tvm-ffi 0.1.10.

    That release stands in for a vendor's fork. It does not import with apache-tvm-ffi 0.1.12. To make it:
    pip install --no-deps --target FOLDER tilelang==0.1.9 apache-tvm-ffi==0.1.10
    """
    if not (root := os.environ.get("TILECAMP_TEST_OLD_TILELANG")):
        pytest.skip("needs TILECAMP_TEST_OLD_TILELANG")
    monkeypatch.setenv("TILELANG_ROOT", root)
    monkeypatch.delenv("TILECAMP_DEVICE", raising=False)
    log, add = follow_the_guide(folder), spec("tl_add")
    assert (log.device.kind, log.device.arch, log.versions["tilelang"][:5]) == ("native", "cuda", "0.1.9")
    assert log.kernel_hash == source_hash(add, hand_in(add, ADD))
    wild = edited(
        ADD, "@tilelang.jit", "@tilelang.jit(pass_configs={'tl.disable_safe_memory_legalize': True})"
    )
    [[(short, _)]], _ = examined(SHORT_GRID, [1000])
    [[(fault, line)]], _ = examined(edited(wild, "C[index] =", "C[index * 1000003] ="), [1024])
    assert short.startswith("unwritten")
    assert (fault, bool(line)) == ("gpu_fault", True)
