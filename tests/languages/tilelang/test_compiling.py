"""A TileLang launch as the driver would get it, and its PTX on the emulator."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tile_bench import Out, build, kernel_source
from tilecamp.languages import nvrtc
from tilecamp.languages.tilelang import compiling, ir, lowering
from tilecamp.languages.tilelang.compiler_options import nvrtc_options
from tilecamp.languages.tilelang.cuda_source import MOST_UNROLLED, CudaSource, with_loops_kept
from tilecamp.languages.tilelang.headers import header_contents, header_name
from tilecamp.records.clues import Site
from tilecamp.records.compiled import Pointer, TensorMap
from tilecamp.records.program import (
    Allocate,
    Candidate,
    Fill,
    Input,
    Launch,
    Program,
    Scalar,
    TileKernel,
    View,
    contiguous_strides,
)
from tilecamp.simulator import emulating

RANDOM = np.random.default_rng(0)


def program_of(body, *, grid=None, zeroed=False, **arguments):
    """A Program of one launch, its inputs, and its source. Inputs come first, and then one `Out`."""
    source = kernel_source(body, arguments, grid)
    given, inputs, data, steps = [], [], [], []
    for name, value in arguments.items():
        if not isinstance(value, Out | np.ndarray):
            given.append(Scalar(type(value).__name__, str(value)))
            continue
        view = View(len(inputs), str(value.dtype), value.shape, contiguous_strides(value.shape))
        given.append(view)
        if isinstance(value, Out):
            output = view
            steps += [Allocate(view.end_byte), *[Fill(view, Scalar("int", "0"))] * zeroed]
        else:
            inputs.append(Input(name, view))
            data.append(value.tobytes())
    launch = Launch((Candidate(0, tuple(given)),), Site("caller.py", 1))
    kernel = ir.save(build(source), {}, ())
    return Program(tuple(inputs), (kernel,), (*steps, launch), (output,)), data, source.splitlines()


def launches_of(program, arch="sm_90"):
    (candidate,) = program.launches[0].candidates
    return compiling.compiled(program.kernels[0], candidate, arch, None, lambda nbytes: 9)


@pytest.fixture
def blocks_run(monkeypatch):
    """For each call of the emulator, the blocks that it was given."""
    calls, run = [], emulating.emulator.run
    monkeypatch.setattr(emulating.emulator, "run", lambda *given: calls.append(given[2:]) or run(*given))
    return calls


@pytest.mark.slow
def test_kernels_in_a_loop_share_a_workspace_and_get_their_scalars():
    body = """
        W = T.alloc_global((128,), "float32")
        with T.Kernel(1, threads=128):
            for i in T.Parallel(128):
                W[i] = A[i] * scale
        for row in T.serial(count):
            with T.Kernel(T.ceildiv(count * 40, 64), threads=64) as block:
                for i in T.Parallel(64):
                    B[row, block * 64 + i] = W[block * 64 + i] + row
    """
    values = RANDOM.normal(size=128).astype(np.float32)
    program, data, _ = program_of(body, A=values, B=Out((3, 128)), scale=0.5, count=3)
    assert [each.grid[0] for each in launches_of(program)] == [1, 2, 2, 2]
    outcome, (output,) = emulating.emulate(program, data, "sm_90")
    assert outcome.clues == ()
    np.testing.assert_allclose(output, values / 2 + np.arange(3)[:, None], atol=1e-6)


def unrolled(trips, body="", depth=1):
    indent = "  " * depth
    return f"{indent}#pragma unroll\n{indent}for (int i = 0; i < {trips}; ++i) {{\n{body}{indent}}}\n"


@given(st.lists(st.lists(st.integers(1, 40), min_size=1, max_size=3), max_size=4))
def test_loops_are_kept_only_if_one_nest_of_them_is_too_long_to_unroll(nests):
    text = ""
    for nest in nests:
        body = ""
        for depth, trips in reversed([*enumerate(nest, 1)]):
            body = unrolled(trips, body, depth)
        text += body
    is_long = any(np.prod(nest) > MOST_UNROLLED for nest in nests)
    assert with_loops_kept(text) == (text.replace("unroll", "unroll 1") if is_long else text)
    assert with_loops_kept(f"{text}wgmma") == f"{text}wgmma"


@pytest.mark.slow
def test_one_thread_with_a_whole_tile_is_emulated_without_unrolling_and_built_by_nvcc():
    body = """
        with T.Kernel(1, threads=1):
            tile = T.alloc_fragment((16, 128), "float32")
            T.copy(A, tile)
            for i, j in T.Parallel(16, 128):
                tile[i, j] = T.exp(tile[i, j])
            T.copy(tile, B)
    """
    values = RANDOM.normal(size=(16, 128)).astype(np.float32)
    program, data, _ = program_of(body, A=values, B=Out((16, 128)))
    (launch,) = launches_of(program)
    assert (launch.ptx.count("ex2.") < 16, launch.cubin) == (True, b"")
    outcome, (output,) = emulating.emulate(program, data, "sm_90")
    assert outcome.clues == ()
    np.testing.assert_allclose(output, np.exp(values), rtol=1e-5)


@pytest.mark.slow
def test_a_copy_by_tma_has_its_tensor_map_and_the_line_that_asked_for_it():
    body = """
        tile = T.alloc_shared((16, 64), "float16")
        for step in T.Pipelined(4, num_stages=2):
            T.copy(A[step * 16, bx * 64], tile)
            for i, j in T.Parallel(16, 64):
                B[step * 16 + i, bx * 64 + j] = tile[i, j]
    """
    program, _, rows = program_of(body, grid=2, A=np.ones((64, 128), np.float16), B=Out((64, 128)))
    (launch,) = launches_of(program)
    tensor_map, pointer = launch.arguments
    assert isinstance(tensor_map, TensorMap)
    assert (tensor_map.shape, tensor_map.strides, tensor_map.box) == ((128, 64), (2, 256), (64, 16))
    assert (tensor_map.base, pointer, launch.shared_bytes) == (Pointer(0), Pointer(1), 2 * 16 * 64 * 2)
    cuda = str(lowering.lowered(program.kernels[0], "sm_90").kernel_source).split("\n")
    line = next(at for at, row in enumerate((r for r in cuda if r[:5] != "#line"), 1) if "tma_load" in row)
    assert "T.copy" in rows[launch.lines[nvrtc.SOURCE_NAME][line].line - 1]


@pytest.mark.slow
@pytest.mark.parametrize("swizzle", [False, True])
def test_each_block_of_a_large_grid_runs_once(blocks_run, swizzle):
    """The emulator takes the ends of the grid and the simulator the rest, unless blocks are renumbered."""
    body = f"""
        with T.Kernel(20, 10, threads=32) as (x, y):
            T.use_swizzle(3, enable={swizzle})
            for i in T.Parallel(32):
                T.atomic_add(B[i], A[y * 20 + x, i])
    """
    values = RANDOM.integers(100, size=(200, 32)).astype(np.float32)
    program, data, _ = program_of(body, zeroed=True, A=values, B=Out((32,)))
    _, (output,) = emulating.emulate(program, data, "sm_90")
    assert (output == values.sum(0)).all()
    assert blocks_run == ([()] if swizzle else [(range(8),), (range(192, 200),)])


@pytest.mark.slow
def test_a_store_that_the_sampled_blocks_leave_out_stays_unwritten(monkeypatch):
    program, data, _ = program_of(
        "B[bx, tx] = A[tx]", grid=100, A=np.ones(128, np.float32), B=Out((100, 128))
    )
    monkeypatch.setattr(emulating.emulator, "run", lambda *given: None)
    _, (output,) = emulating.emulate(program, data, "sm_90")
    assert np.flatnonzero(np.isnan(output).all(1)).tolist() == [*range(8), *range(92, 100)]


@pytest.mark.slow
def test_a_16_bit_infinity_needs_no_cpp_library():
    body = """
        B[tx] = T.if_then_else(A[tx] > 0, T.infinity("float16"), T.cast(-T.infinity("bfloat16"), "float16"))
    """
    signs = np.resize(np.float32([1, -1]), 128)
    program, data, _ = program_of(body, grid=1, A=signs, B=Out((128,), "float16"))
    outcome, outputs = emulating.emulate(program, data, "sm_90")
    assert outcome.clues == ()
    assert (outputs[0] == signs * np.inf).all()


def test_nvcc_s_log_gives_a_reason_and_a_line():
    """nvcc names the file otherwise, and places an error in a template where that was used."""
    text = "float sums[4];\nfloat new[4];\ntl::thing(sums);"
    names = {"sums": Site("a.py", 3), "new": Site("a.py", 4)}
    source = CudaSource(text, {3: Site("a.py", 9)}, names)
    log = (
        '/tmp/x/tvm_kernels.cu(1): warning #177-D: unused\n/tmp/x/tvm_kernels.cu(2): error: expected a ";"\n'
    )
    seen = lowering.cuda_refusal(log, source, "sm_90", None)
    assert (seen.values, seen.site) == ({"name": "new", "said": 'expected a ";"'}, names["new"])
    log = (
        "/src/reduce.h(70): error: static assertion failed\n"
        '    detected during instantiation of "tl::thing" at line 3 of /tmp/x/tvm_kernels.cu\n'
    )
    seen = lowering.cuda_refusal(log, source, "sm_90", None)
    assert (seen.key, seen.values["said"], seen.site.line) == ("cuda_refuses", "static assertion failed", 9)
    seen = lowering.cuda_refusal("ptxas error   : too much shared data", source, "sm_90", Site("a.py", 1))
    assert (seen.values["said"], seen.site.line) == ("too much shared data", 1)


@given(st.text("kernl.cu()0123: \nor", max_size=60))
def test_any_log_gives_a_finding(log):
    assert lowering.cuda_refusal(log, CudaSource("a\nb", {}, {}), "sm_90", None).key == "cuda_refuses"


def test_a_stock_build_s_options_reach_nvrtc():
    flags = ("-O3", "-use_fast_math", "--fmad", "false", "-Xptxas", "-v", "-DENABLE_BF16")
    kernel = TileKernel("", {"tl.enable_fast_math": True}, flags)
    assert nvrtc_options(kernel) == ("--use_fast_math", "--fmad=false", "-DENABLE_BF16")
    assert nvrtc_options(TileKernel("")) == ()


def test_only_known_headers_can_be_precompiled():
    source = "#include <tl_templates/cuda/instruction/wgmma.h>\n#include <mine.h>\n"
    name = header_name(source, ["--use_fast_math"])
    text, options = header_contents(name)
    assert ("wgmma.h" in text, "mine" in text, options) == (True, False, ("--use_fast_math",))
    for other in ("mine", "common+mine", "common+common", "common+fast+mma"):
        with pytest.raises(ValueError, match="no header"):
            header_contents(other)


def test_without_its_wheels_the_compiler_is_missing_and_nobody_s_fault(monkeypatch):
    monkeypatch.setattr(nvrtc, "WHEELS", ("tilecamp-no-such-wheel",))
    monkeypatch.setattr(nvrtc, "_library", nvrtc._library.__wrapped__)
    nvrtc.share_heap()
    program, data, _ = program_of("B[tx] = A[tx] + 7", grid=1, A=np.ones(128, np.float32), B=Out((128,)))
    outcome, _ = emulating.emulate(program, data, "sm_90")
    assert [seen.key for seen in outcome.clues] == ["compiler_missing"]
