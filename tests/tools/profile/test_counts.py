"""Counts, held against what can be worked out by hand."""

import json

import numpy as np
import pytest

from support import ROOT, capture, edited, reference
from tilecamp.classroom.authoring.stubs import without_answers
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import input_bytes, input_values, parse_token
from tilecamp.simulator.client import Simulator
from tilecamp.simulator.counting.client import Profiler
from tilecamp.simulator.counting.coalescing import IDLE, bank_conflicts, in_rotation, requests
from tilecamp.simulator.machine import Machine
from tilecamp.tools.profile import profiling

KERNELS = """
import tilelang
import tilelang.language as T

@tilelang.jit
def transpose(A):
    A: T.Tensor((64, 64), T.float32)
    B = T.empty((64, 64), T.float32)
    with T.Kernel(2, 2, threads=256) as (x, y):
        for i, j in T.Parallel(32, 32):
            B[x * 32 + j, y * 32 + i] = A[y * 32 + i, x * 32 + j]
    return B

@tilelang.jit
def triangle(A):
    A: T.Tensor((64, 64), T.float32)
    B = T.empty((64, 64), T.float32)
    with T.Kernel(64, threads=64) as row:
        column = T.get_thread_binding()
        total = T.alloc_var(T.float32)
        for above in T.serial(row + 1):
            total += A[above, column]
        B[row, column] = total
    return B

@tilelang.jit
def by_vectors(A):
    A: T.Tensor((64, 64), T.float32)
    B = T.empty((64, 64), T.float32)
    with T.Kernel(8, threads=128) as block:
        row, first = block * 8 + T.get_thread_binding() // 16, T.get_thread_binding() % 16 * 4
        held = T.alloc_local((4,), T.float32)
        T.pdl_trigger()
        T.pdl_sync()
        for k in T.vectorized(4):
            held[k] = A[row, first + k]
        for k in T.vectorized(4):
            B[first + k, row] = held[k]
    return B

def through_columns(layout):
    @tilelang.jit
    def kernel(A):
        A: T.Tensor((64, 64), T.float32)
        B = T.empty((64, 64), T.float32)
        with T.Kernel(1, threads=64):
            thread = T.get_thread_binding()
            tile = T.alloc_shared((64, 64), T.float32)
            T.annotate_layout({tile: T.Layout((64, 64), layout)})
            for i in T.serial(64):
                tile[i, thread] = A[i, thread]
            for i in T.serial(64):
                B[i, thread] = tile[thread, i]
        return B
    return kernel

unmoved = through_columns(lambda i, j: [i, j])
rotated = through_columns(lambda i, j: [i, (i + j) % 64])
"""


@pytest.fixture(autouse=True)
def _warm_workers(pool, monkeypatch):
    monkeypatch.setattr(profiling, "shared_pool", lambda: pool)


def of_answer(exercise, case, **options):
    folder = ROOT / "solutions" / EXERCISES[exercise].task
    return profiling.profile(exercise, folder=folder, case=case, **options).launches[0]


def of_kernel(tmp_path, function):
    (tmp_path / "kernels.py").write_text(KERNELS)
    case = {
        "file": "kernels.py",
        "function": function,
        "arguments": [{"shape": [64, 64], "dtype": "float32"}],
    }
    (tmp_path / "case.json").write_text(json.dumps(case))
    return profiling.profile(tmp_path / "case.json").launches[0]


def named(launch, name):
    (row,) = (row for row in launch.operations if row.operations[0].name == name)
    return row


@pytest.mark.parametrize(
    ("step", "width", "expected"),
    [(4, 1, (4, 16, 4, 16)), (4, 4, (1, 16, 4, 16)), (8, 4, (4, 128, 32, 16)), (128, 1, (4, 128, 128, 16))],
)
def test_requests_of_one_warp(step, width, expected):
    found = requests(np.arange(128)[None] * step, in_rotation(128, 32, width), 4)
    assert (
        tuple(found[name].item() for name in ("requests", "sectors", "lines", "fewest_sectors")) == expected
    )


@pytest.mark.parametrize(("step", "expected"), [(0, 0), (4, 0), (8, 1), (128, 31), (132, 0)])
def test_bank_conflicts_of_one_warp(step, expected):
    assert bank_conflicts(np.arange(32)[None] * step, in_rotation(32, 32), 4).item() == expected


def test_a_ragged_or_misaligned_block_falls_back_to_narrower_requests():
    whole = np.arange(128) * 4
    blocks = np.stack([whole, whole + 4, np.where(whole < 4 * 127, whole, IDLE), whole + 8])
    assert requests(blocks, in_rotation(128, 32, 4), 4)["requests"].tolist() == [1, 4, 4, 2]


@pytest.mark.parametrize(("exercise", "case"), [("tl_add", "N=100003,BLOCK_N=1024"), ("nt_add", "N=100003")])
def test_a_ragged_add_moves_each_element_once(exercise, case):
    launch = of_answer(exercise, case)
    assert (launch.is_exact, launch.counts.blocks, launch.total.tally.bytes) == (True, 98, 6 * 100003)
    assert named(launch, "add").tally.calls == 98
    # Triton masks only loads and stores, so it adds the padding too.
    assert launch.total.tally.flops == (100003 if exercise == "tl_add" else 98 * 1024)
    (line,) = (row for row in launch.lines if row.tally.bytes)
    assert " + " in launch.hand_in.line(line.site)


@pytest.mark.parametrize(("exercise", "name", "width"), [("tl_gemm", "gemm", 4), ("nt_gemm", "dot", 2)])
def test_a_product_reads_each_operand_once_for_each_tile_across(exercise, name, width):
    launch = of_answer(exercise, "M=128,N=192,K=256")
    assert named(launch, name).tally.flops == 2 * 128 * 192 * 256
    assert launch.total.tally.bytes == 2 * 128 * 256 * 3 + 2 * 256 * 192 * 2 + width * 128 * 192
    assert launch.counts.shared_bytes == (2 * 64 * 32 * 2 if exercise == "tl_gemm" else 2 * 64 * 64 * 2 * 3)
    assert launch.total.tally.conflicts == 0
    assert launch.intensity == pytest.approx(
        launch.total.tally.flops / (2 * 128 * 256 + 2 * 256 * 192 + width * 128 * 192)
    )


def test_bytes_are_those_of_a_benchmark_and_sampling_scales_to_them(pool):
    exercise = EXERCISES["tl_softmax"]
    case = parse_token(exercise, "N=40,M=513,BLOCK_N=2,BLOCK_M=256")
    program = capture(pool, exercise, reference(exercise), case).program
    inputs = input_bytes(exercise, case, input_values(exercise, case))
    with Simulator(pool, "tilelang", "sm_90") as simulator, Profiler(pool, "tilelang", "sm_90") as profiler:
        moved = simulator.replay(program, inputs).outcome.bytes_moved
        (exact,), (sampled,) = profiler.count(program, inputs).launches, profiler.sample(program).launches
    assert sum(tally.bytes for tally in exact.totals()) == moved == 3 * 4 * 40 * 513
    assert len(sampled.block_kinds()) == 4
    assert sum(tally.bytes for tally in sampled.totals()) * 5 == moved
    assert exact.reread_bytes >= 2 * 513 * 4


@pytest.mark.slow
def test_triton_gives_a_thread_no_vector_in_rows_that_start_unaligned():
    """Eight rows. With 513 columns, a warp's 32 floats touch five sectors at most, and need four."""
    aligned, ragged = (named(of_answer("tr_softmax", f"N=8,M={size}"), "load") for size in (512, 513))
    assert (aligned.tally.requests, aligned.coalescing) == (8 * 512 / 128, 1)
    assert ragged.tally.requests == 8 * 17
    assert 4 / 5 <= ragged.coalescing < 1


def sample_of(pool, name, token, *edit):
    exercise = EXERCISES[name]
    source = edited(reference(exercise), *edit) if edit else reference(exercise)
    program = capture(pool, exercise, source, parse_token(exercise, token)).program
    with Profiler(pool, "tilelang", "sm_90") as profiler:
        return profiler.sample(program)


def test_a_sample_reads_a_workspace_that_it_has_only_partly_written(pool):
    sampled = sample_of(pool, "tl_layer_norm_backward", "M=64,N=256,BLOCK_M=2")
    assert (sampled.clues, len(sampled.launches)) == ((), 2)


def test_blocks_far_apart_index_their_own_arrays_by_their_data(pool):
    by_data = ("own[slot] = lowest", "own[best_column // 32] = lowest")
    sampled = sample_of(pool, "tl_warp_top_k", "N=64,K=2,M=64,WARPS=4", *by_data)
    assert (sampled.clues, len(sampled.launches[0].block_kinds())) == ((), 4)


def test_tensors_that_all_but_fill_the_workers_memory_are_refused(pool):
    sampled = sample_of(pool, "tl_warp_dot", "N=4096,M=64000,WARPS=4")
    assert [seen.key for seen in sampled.clues] == ["simulator_memory"]


def test_a_transpose_follows_the_compilers_threads(tmp_path):
    """The compiler fuses the two axes, and gives each thread of a warp its own column."""
    launch = of_kernel(tmp_path, "transpose")
    load, store = named(launch, "load"), named(launch, "store")
    assert (load.tally.requests, load.coalescing) == (64 * 64 / 32, 1)
    assert (store.tally.sectors, store.coalescing) == (64 * 64, 1 / 8)


@pytest.mark.parametrize(("function", "each_request"), [("unmoved", 31), ("rotated", 0)])
def test_a_kernels_own_layout_decides_its_bank_conflicts(tmp_path, function, each_request):
    assert of_kernel(tmp_path, function).total.tally.conflicts == each_request * 64 * 64 / 32


def test_a_tile_that_ninetoothed_names_twice_is_loaded_once():
    assert of_answer("nt_speed_decibels", "N=3000").total.tally.bytes == 3 * 4 * 3000


def test_rereads_and_the_least_traffic_are_pointed_out():
    said = profiling.profile("tl_speed_distances", folder=ROOT / "solutions/task8", case="K=16,M=64,N=192")
    assert "P is read 3.0 times over" in said.text()
    assert "would take 65,536 bytes. The call moves 1.12 times that" in said.text()


def test_the_whole_call_is_added_up(tmp_path):
    exercise = EXERCISES["nt_speed_decibels"]
    (tmp_path / exercise.file).write_text(without_answers(reference(exercise), exercise.file))
    said = profiling.profile(exercise.id, folder=tmp_path, case="N=1000").text()
    assert "moves 28,000 bytes of global memory. Kernel launches: 3." in said


def test_blocks_that_do_different_work_are_counted_apart(tmp_path):
    launch = of_kernel(tmp_path, "triangle")
    assert launch.total.tally.flops == 64 * sum(range(1, 65))
    loads = [next(row for row in launch.rows(core) if row.operations[0].name == "load") for core in range(64)]
    assert [row.tally.bytes for row in loads] == [256 * (row + 1) for row in range(64)]
    assert (np.diff(launch.ends) > 0).all()


def test_a_sample_is_spread_along_the_first_axis_too():
    sample = Machine([], "sm_80", sampling=True).blocks_to_run((32, 16, 4))
    assert [block % 32 for block in sample] == [4, 12, 20, 28]


def test_a_vectorized_loop_makes_one_request_only_where_its_elements_are_neighbours(tmp_path):
    launch = of_kernel(tmp_path, "by_vectors")
    warps = 8 * 4
    assert (named(launch, "load").tally.requests, named(launch, "load").tally.sectors) == (warps, 16 * warps)
    assert named(launch, "store").tally.requests == 4 * warps
