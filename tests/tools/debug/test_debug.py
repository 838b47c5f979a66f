import json
import re
from pathlib import Path

import numpy as np
import pytest

from debug_support import dumping_case, reversal, write_case
from doc_examples import run_page
from support import ROOT, edited, mistaken, reference
from tilecamp.cli import main
from tilecamp.records.clues import Site
from tilecamp.tools.common import shared_pool
from tilecamp.tools.debug import nsight, sanitizer
from tilecamp.tools.debug.instruments import Watched
from tilecamp.tools.debug.session import debug
from tilecamp.tools.debug.sync_check import _distance
from tilecamp.tools.debug.workspace import Workspace
from tilecamp.tools.subject import load_subject

H100 = Path(__file__).parent / "h100"
"""What compute-sanitizer and Nsight Compute wrote on an H100."""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TILECAMP_DEVICE", "cpu")


def test_the_page_and_its_work_directory(tmp_path):
    run_page("debug.md", tmp_path, "One case")
    folder = tmp_path / "debug_workspace/tl_add/cpu"
    assert np.isnan(np.fromfile(folder / "output/C.bin", np.float16)).tolist() == [False] * 896 + [True] * 104
    assert "__global__" in (folder / "src/tl_add_1d.cu").read_text()
    assert json.loads((folder / "debug.json").read_text())["outputs"]["C"]["result"] == "Failed"

    (folder / "output/notes.txt").write_text("mine")
    assert debug("tl_add", ROOT / "solutions/task2", case="N=1000").passed
    assert {path.name for path in (folder / "output").iterdir()} == {"C.bin", "C.txt", "notes.txt"}


def test_the_sync_page(tmp_path):
    run_page("debug.md", tmp_path, "Sync check and sanitizer")


@pytest.mark.slow
def test_synchronising_removes_the_pipeline_and_keeps_the_result():
    result = debug("tl_gemm", ROOT / "solutions/task4", case="M=64,N=64,K=128,num_stages=3", pipe_all=True)
    assert (result.sync.verdict, result.exit_status) == ("same", 0)
    written, calm = ((result.folder / f"src/tl_gemm{mark}.cu").read_text() for mark in ("", ".pipe_all"))
    assert "tma_load" in written
    assert not any(word in calm for word in ("tma_load", "cp_async", "mbarrier"))


@pytest.mark.parametrize(
    ("function", "verdict"),
    [("shared_without_barrier", "race_removed"), ("barriers_only_where_all_threads_go", "same")],
)
def test_barriers_go_where_they_are_safe(tmp_path, function, verdict):
    assert debug(reversal(tmp_path, function, 2), pipe_all=True).sync.verdict == verdict


@pytest.mark.slow
def test_barriers_do_not_order_blocks(tmp_path):
    case = write_case(tmp_path, "blocks_collide", [{"shape": [2, 256], "dtype": "float32"}])
    assert debug(case, pipe_all=True).sync.verdict == "race_remains"


def test_what_the_simulator_cannot_run_gets_no_verdict(tmp_path):
    result = debug(reversal(tmp_path, "copy_without_wait", 2), pipe_all=True)
    assert (result.sync, result.exit_status) == (None, 2)


def test_rounding_is_told_from_change():
    values = np.linspace(-1, 1, 101, dtype=np.float32)
    other = values + np.float32(1e-6)
    other[:3] = 0, np.nan, np.inf
    assert _distance([values], [other]) == (3, 101)


@pytest.mark.slow
def test_a_ninetoothed_kernel_is_synchronised_and_its_tile_is_found(tmp_path):
    matrix = {"shape": [100, 100], "dtype": "float16", "values": 1}
    np.save("golden.npy", np.zeros((100, 100)))
    file = ROOT / "solutions/task3/ninetoothed_gemm.py"
    result = debug(
        write_case(tmp_path, "nt_gemm", [matrix] * 2, file, outputs=[{"golden": "golden.npy"}]), pipe_all=True
    )
    assert (result.outputs["output"].tile, result.sync.verdict) == ((64, 64), "same")
    assert "debug_barrier" in next(result.folder.glob("src/*.pipe_all.*")).read_text()


def test_a_pass_by_percentage_warns_of_the_stricter_marks(tmp_path):
    skewed = "A[index] + B[index] + T.if_then_else(index == 7, T.abs(A[index] + B[index]) * 0.05, 0)"
    source = edited(reference("tl_add"), "A[index] + B[index]", skewed) + "\nprint('<b>loaded</b>')\n"
    (tmp_path / "solution.py").write_text(source)
    result = debug("tl_add", case="N=1000,BLOCK_N=256")
    assert (result.outputs["C"].passed, result.outputs["C"].tile) == (True, (256,))
    assert [found.kind for found in result.findings] == ["debug_stricter_marks"]
    assert "&lt;b&gt;loaded" in result._repr_html_()
    assert result.exit_status == 1
    assert "C: wrong. The report says Pass" in str(result)


def test_a_right_answer_that_the_report_fails_is_called_right():
    asked = "tl_gemm_int4", ROOT / "solutions/task14"
    result = debug(*asked, case="M=16,N=64,K=512", pipe_all=True)
    assert (result.outputs["Y"].passed, result.exit_status) == (False, 0)
    assert str(result).count(": right. The report says Failed") == 2
    assert json.loads(result.json())["right"] == {"Y": True}
    assert debug(*asked, case="M=16,N=64,K=512", diff_thd=0.004).exit_status == 1


@pytest.mark.slow
def test_the_emulator_runs_what_the_simulator_lacks(tmp_path):
    case = "M=64,N=64,K=256"
    result = debug("tl_gemm_hopper", ROOT / "solutions/task14", case=case, pipe_all=True)
    assert result.outputs["C"].is_right
    assert ([found.kind for found in result.findings], result.sync) == (["sync_emulated"], None)
    (tmp_path / "gemm_hopper.py").write_text(mistaken("tl_gemm_hopper", "producer waits on its first lap"))
    assert debug("tl_gemm_hopper", case=case).exit_status == 1


def test_an_unwritten_output_is_named_without_golden_data(tmp_path):
    (tmp_path / "short.py").write_text(edited(reference("tl_add"), "T.ceildiv(N, BLOCK_N)", "N // BLOCK_N"))
    vector = {"shape": [300], "dtype": "float16"}
    (found,) = debug(write_case(tmp_path, "tl_add_1d", [vector, vector, 128], "short.py")).findings
    assert found.message.startswith("44 of the 300 elements")


def test_a_broken_file_is_a_finding(tmp_path, capsys):
    (tmp_path / "solution.py").write_text("def tl_add_1d(:\n")
    assert main(["debug", "tl_add", "--json"]) == 1
    (found,) = json.loads(capsys.readouterr().out)["findings"]
    assert (found["kind"], found["line"]) == ("syntax_error", 1)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("tl_ad", "neither an exercise nor"),
        ("tl_add --case N=0", "positive"),
        ("tl_add --profiling --device cpu", "need a GPU"),
        ("tl_add --sanitize --device cpu", "need a GPU"),
        ("case.json", "has the shape [2, 256], and its golden data has [3]"),
        ("case.json --candidate 2", "from 1 to 1"),
    ],
)
def test_a_wrong_request_writes_nothing(tmp_path, capsys, arguments, said):
    reversal(tmp_path, "shared_without_barrier", 2)
    np.save("b.npy", np.zeros(3))
    assert main(["debug", *arguments.split()]) == 2
    assert said in capsys.readouterr().err
    assert not (tmp_path / "debug_workspace").exists()


def test_a_work_directory_guards_inputs_and_other_runs(tmp_path):
    with pytest.raises(ValueError, match="copy it elsewhere"):
        Workspace(tmp_path, "op", "cpu", [tmp_path / "op/cpu/output/C.bin"])
    with Workspace(tmp_path, "op", "cpu"), pytest.raises(ValueError, match="another run"):
        Workspace(tmp_path, "op", "cpu").__enter__()


def sanitized(log, status=0):
    lines = {f"kernels.py:{line}": Site("kernels.py", line) for line in range(1, 200)}
    return sanitizer.clues_of("memcheck", Watched(status, log, "", lines))


def test_sanitizer_reports_become_clues():
    (race,) = sanitized((H100 / "race.txt").read_text())
    assert (race.key, race.site.line, race.values) == ("sanitizer_race", 18, {"other": "19"})
    (barrier,) = sanitized((H100 / "barrier.txt").read_text(), status=1)
    assert (barrier.key, barrier.site.line) == ("sanitizer_barrier", 104)
    (overrun,) = sanitized((H100 / "overrun.txt").read_text() * 3, status=1)
    assert (overrun.key, overrun.site.line, overrun.values["block"]) == ("sanitizer_write", 75, "(7,0,0)")


@pytest.mark.slow
def test_every_line_that_the_compiler_names_leads_to_the_file(tmp_path):
    from tilecamp.languages.tilelang import debugging, ir, lowering

    case = write_case(tmp_path, "barrier_for_odd_threads", [{"shape": [64], "dtype": "int32"}])
    (kernel,) = load_subject(case).capture(shared_pool()).kernels
    source = lowering.lower(ir.load(kernel, True), {"tl.emit_line_directives": 2}, "sm_90").kernel_source
    named = {f"{file}:{line}" for line, file in re.findall(r'#line (\d+) "(.*)"', source)}
    assert len(named) > 1
    assert named <= debugging.lines(kernel).keys()


def test_only_a_finished_sanitizer_run_is_clean():
    clean = (H100 / "clean.txt").read_text()
    assert sanitized(clean) == []
    for log, status in ((clean, 1), ("", 0), (clean.replace("0 errors", "2 errors"), 0)):
        assert [seen.key for seen in sanitized(log, status)] == ["instrument_failed"]


def test_nsight_counters():
    (kernel,), clues = nsight.counters_of(Watched(0, (H100 / "ncu.txt").read_text()))
    assert (clues, len(kernel.values)) == ([], len(nsight.METRICS))
    assert (kernel.values["duration_us"], kernel.values["shared_kib"]) == (pytest.approx(17.76), 26)
    _, (refusal,) = nsight.counters_of(Watched(1, "==ERROR== ERR_NVGPUCTRPERM - no permission"))
    assert refusal.key == "counters_forbidden"


def test_dumps_are_written_only_on_request_and_never_left_over(tmp_path):
    result = debug(dumping_case(tmp_path), dump_mode="normal")
    dumped = np.fromfile(result.folder / "dump/dump_data/1/index_7/core_1_index_7_loop_0.bin", np.float32)
    assert (result.exit_status, dumped.tolist()) == (0, [4, 5, 6, 7])
    assert re.search(r"Prints and dumps.*float32", str(result), re.DOTALL)
    assert list((debug(dumping_case(tmp_path)).folder / "dump").iterdir()) == []
