"""The sync check, the sanitizer and the measured profile, on real faults and real hardware."""

import numpy as np
import pytest

from debug_support import KERNELS, dumping_case, errors, reversal, write_case
from doc_examples import run_page
from support import ROOT
from tilecamp.tools.debug.instruments import find_instrument
from tilecamp.tools.debug.session import debug

pytestmark = pytest.mark.gpu
sanitizer = pytest.mark.skipif(not find_instrument("compute-sanitizer"), reason="needs compute-sanitizer")
SOLUTIONS = ROOT / "solutions"


def run(tmp_path, *subject, **options):
    result = debug(*subject, device="cuda", work_dir=tmp_path / "work", **options)
    print(result.text(details=True))
    return result


@pytest.mark.parametrize("function", ["shared_without_barrier", "copy_without_wait"])
def test_synchronising_cures_a_sync_bug(tmp_path, function):
    result = run(tmp_path, reversal(tmp_path, function, 2048), pipe_all=True)
    assert not result.outputs["B"].passed
    assert result.sync.verdict == "changed"
    assert result.synchronised["B"].accuracy.counts.wrong == 0


def test_added_barriers_do_not_hang_divergent_code(tmp_path):
    result = run(tmp_path, reversal(tmp_path, "barriers_only_where_all_threads_go", 512), pipe_all=True)
    assert (result.sync.verdict, result.exit_status) == ("same", 0)


def test_a_race_between_blocks_survives_synchronising(tmp_path):
    case = write_case(tmp_path, "blocks_collide", [{"shape": [20000, 256], "dtype": "float32"}])
    assert run(tmp_path, case, pipe_all=True).sync.verdict == "unsteady"


def test_a_right_pipeline_keeps_its_bits_and_is_measured(tmp_path):
    case = "M=1024,N=1024,K=1024,num_stages=3"
    result = run(tmp_path, "tl_gemm", SOLUTIONS / "task4", case=case, pipe_all=True, profiling=True)
    assert (result.sync.verdict, result.exit_status) == ("same", 0)
    (time,) = result.times
    assert 0 < time.least <= time.median <= time.most
    if find_instrument("ncu"):
        (counters,) = result.counters
        assert counters.values["tensor_percent"] > 0
        assert counters.values["dram_read_mb"] == pytest.approx(2 * 2 * 1024**2 / 1e6, rel=0.2)


@sanitizer
def test_a_right_ninetoothed_kernel_passes_every_check(tmp_path):
    result = run(tmp_path, "nt_gemm", SOLUTIONS / "task3", pipe_all=True, sanitize=True)
    assert (result.sync.verdict, result.exit_status) == ("same", 0)
    assert result.sanitized == ("memcheck", "racecheck", "synccheck")


@sanitizer
def test_racecheck_names_the_lines_of_a_race(tmp_path):
    found = errors(run(tmp_path, reversal(tmp_path, "shared_without_barrier", 4), sanitize=True))
    assert {(each.kind, each.source.endswith("# fault")) for each in found} == {("race", True)}


@sanitizer
def test_memcheck_finds_one_element_too_many_where_the_result_is_right(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(1001, dtype=np.float32))
    case = write_case(tmp_path, "one_past_the_end", [{"file": "a.npy"}], outputs=[{"golden": "a.npy"}])
    result = run(tmp_path, case, sanitize=True)
    assert result.outputs["output"].passed
    (found,) = errors(result)
    assert found.source.endswith("# fault")
    assert "Thread (105,0,0) of block (7,0,0) writes 4 bytes" in found.message


@sanitizer
def test_memcheck_names_a_ninetoothed_line(tmp_path):
    vector = {"shape": [128], "dtype": "float32"}
    case = write_case(
        tmp_path, "overrun", [vector, {**vector, "role": "out"}], KERNELS.with_name("nine_kernels.py")
    )
    (found,) = errors(run(tmp_path, case, sanitize=True))
    assert (found.kind, "# fault" in found.source) == ("out_of_range", True)


def test_the_sync_page_holds_on_a_gpu(tmp_path):
    print(*run_page("debug.md", tmp_path, "Sync check and sanitizer", gpu=True))


def test_the_debug_page_holds_on_a_gpu(tmp_path):
    print(*run_page("debug.md", tmp_path, "One case", gpu=True))


@sanitizer
def test_the_sanitizer_accepts_a_right_pipeline(tmp_path):
    result = run(
        tmp_path, "tl_gemm", SOLUTIONS / "task4", case="M=128,N=128,K=256,num_stages=3", sanitize=True
    )
    assert (result.findings, len(result.sanitized)) == ([], 3)


@sanitizer
def test_synccheck_finds_a_divergent_barrier(tmp_path):
    case = write_case(
        tmp_path, "barrier_for_odd_threads", [{"shape": [64], "dtype": "int32", "values": "arange"}]
    )
    (found,) = errors(run(tmp_path, case, sanitize=True))
    assert (found.kind, found.source) == ("barrier", "def barrier_for_odd_threads(A):")


def test_dumps_reach_the_work_directory(tmp_path):
    result = run(tmp_path, dumping_case(tmp_path), dump_mode="normal")
    dumped = np.fromfile(result.folder / "dump/dump_data/1/index_7/core_1_index_7_loop_0.bin", np.float32)
    assert (result.exit_status, dumped.tolist()) == (0, [4, 5, 6, 7])
