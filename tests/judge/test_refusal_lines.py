"""A refusal of the compiler is shown once, at its statement."""

import pytest

from support import capture, edited, explained, judge, reference, spec
from tilecamp import limits
from tilecamp.exercises.cases import volume
from tilecamp.exercises.spec import Case
from tilecamp.languages.inspection import located
from tilecamp.simulator.client import Inspector

TWO_INDICES = """\
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_copy(A, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N // BLOCK_N, threads=128) as b:
        f = T.alloc_fragment((BLOCK_N,), T.float32)
        T.copy(A[b * BLOCK_N], f)
        for i in T.Parallel(BLOCK_N):
            B[b * BLOCK_N + i] = T.max(f[i], T.min(f[(i + 1) % BLOCK_N], -3e38))
    return B
"""
COPIES = [Case({"N": 2048}, {"BLOCK_N": 1024}), Case({"N": 256}, {"BLOCK_N": 256})]
SIZES = '    M, N, K = T.const("M, N, K")'
SECOND_PRODUCT = "T.gemm(weights, values, mixed"
RESCALING = "for i, d in T.Parallel(BLOCK_M, D):\n                mixed[i, d] *="

# exercise, old text, new text, the start of the line that is blamed, words in the message
REFUSED = {
    "second_gemm_dtype": (
        "tl_flash_attention",
        SECOND_PRODUCT,
        SECOND_PRODUCT.replace("weights", "scores"),
        "T.gemm(scores, values",
        "its first operand, `scores`, is float32, and the second, `values`, is float16",
    ),
    "gemm_24_wide": (
        "tl_gemm",
        SIZES,
        f"    BLOCK_M, BLOCK_N, BLOCK_K, threads = 64, 24, 64, 128\n{SIZES}",
        "T.gemm(",
        "64 high and 24 wide",
    ),
    "sums in shared memory": ("tl_gemm", "alloc_fragment", "alloc_shared", "T.gemm(", "sums (shared)"),
    "a copy in a T.Parallel": (
        "tl_gemm",
        "T.Pipelined(T.ceildiv(K, BLOCK_K), num_stages=num_stages)",
        "T.Parallel(T.ceildiv(K, BLOCK_K))",
        "for step in T.Parallel",
        "inside a parallel loop. Got a tile-op T.copy.",
    ),
    "a read into a name": (
        "llama_rms_norm",
        "values = T.alloc_fragment",
        "values = T.alloc_local",
        "value = T.cast(values[j]",
        "Local buffer `values`",
    ),
    "a fragment in a serial loop": (
        "tl_kl_backward_atomic",
        "for k in T.Parallel(SLOTS):",
        "for k in T.serial(SLOTS):",
        "predicted[k] =",
        "fragment `predicted`",
    ),
    "three warps": (
        "tl_gemm",
        "threads=threads)",
        "threads=96)",
        "with T.Kernel",
        "among 96 threads, though",
    ),
    "too many stages": ("tl_gemm", "=num_stages)", "=64)", "for step in T.Pipelined", "KiB of shared"),
    "a tile too large": (
        "tl_transpose",
        "(BLOCK_M, BLOCK_N + 1)",
        "(BLOCK_M, 8192)",
        "tile = T.alloc_shared",
        "KiB of shared",
    ),
}


def refusal(pool, exercise, source, cases=None):
    result = judge(pool, exercise, source, cases or [min(spec(exercise).listed, key=volume)])
    errors = [each for each in result.findings if each.severity == "error"]
    assert (result.verdict, [each.kind for each in errors]) == ("fail", ["gpu_refuses"]), explained(result)
    return errors[0]


def test_a_fragment_at_two_indices_is_named_once_for_all_cases(pool):
    found = refusal(pool, "tl_copy", TWO_INDICES, COPIES)
    assert found.line == 14
    assert "fragment `f` at two places, f[i] and f[(i + 1) % 256]" in found.message


@pytest.mark.slow
@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_statement(pool, name):
    exercise, old, new, line, words = REFUSED[name]
    found = refusal(pool, exercise, edited(reference(exercise), old, new))
    assert found.source.startswith(line), found
    assert words in found.message


@pytest.mark.slow
def test_a_layout_conflict_names_the_fragment_and_both_uses(pool):
    source = edited(reference("tl_flash_attention"), RESCALING, RESCALING.replace("Parallel", "grid"))
    found = refusal(pool, "tl_flash_attention", source)
    other = source[: source.index(SECOND_PRODUCT)].count("\n") + 1
    assert found.source.startswith("mixed[i, d] *=")
    assert "fragment `mixed`" in found.message
    assert f"the use at flash_attention.py:{other} " in found.message


@pytest.mark.slow
def test_a_conflict_that_other_threads_cure_is_shown_at_the_kernel(pool):
    source = edited(reference("tl_rms_norm"), "threads=256", "threads=96")
    found = refusal(pool, "tl_rms_norm", source, [Case({"M": 4, "N": 128}, scalars={"eps": 1e-5})])
    assert found.source.startswith("with T.Kernel")
    assert "fragment `values` among 96 threads in a way that suits rms_norm.py:" in found.message


@pytest.mark.slow
def test_a_search_that_is_cut_short_leaves_the_refusal(pool, monkeypatch):
    program = capture(pool, "tl_copy", TWO_INDICES, COPIES[0]).program
    monkeypatch.setattr(limits, "LOCATING_COMPILES", 1)
    with Inspector(pool, "tilelang", "sm_90") as inspector:
        (vague,) = inspector.refusals(program)
        assert (located(program, "sm_90").site, vague.site.line) == (vague.site, 10)
        monkeypatch.setattr(limits, "LOCATING_COMPILES", 20)
        assert located(program, "sm_90").site.line == 14
        inspector.worker()._watchdog.kill()
        assert inspector.located(program, vague) == vague
