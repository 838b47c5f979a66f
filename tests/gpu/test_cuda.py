"""The CUDA path: the simulator's verdicts on real hardware, faults, and timing that cannot be gamed."""

import subprocess
from string import Template

import pytest

from answers import EAGER, RIGHT, STORE, kernel, wrapping
from support import ROOT, capture, explained, graded, judge, kinds, mistaken, reference, spec
from tilecamp import limits
from tilecamp.exercises import local
from tilecamp.exercises.cases import cases_for, volume
from tilecamp.exercises.spec import Case
from tilecamp.gpu.replay import Kernels, Loaded
from tilecamp.judge import examiner
from tilecamp.judge.conditions import conditions_for
from tilecamp.languages.interface import language_named
from tilecamp.records.settings import Settings
from tilecamp.sandbox.pool import Pool

pytestmark = pytest.mark.gpu

SMALL = Case({"N": 300}, {"BLOCK_N": 128}, group="one_block")
LARGE = Case({"N": 1 << 20}, {"BLOCK_N": 1024}, group="whole_blocks")
LARGER = Case({"N": (1 << 20) + 5}, {"BLOCK_N": 1024}, group="drawn")
UNGUARDED = ("@tilelang.jit\n", "@tilelang.jit(pass_configs={'tl.disable_safe_memory_legalize': True})\n")
WHEN_TIMED = "N > 1 << 21"


@pytest.fixture
def gpu():
    return conditions_for(Settings(speed=True), "cuda")


def marked(pool, gpu, source, cases=(SMALL,), exercise="tl_add"):
    return graded(pool, spec(exercise), source, gpu, cases)


@pytest.mark.parametrize("exercise", ["tl_add", "nt_add"])
def test_the_reference_earns_every_point_and_is_timed(pool, gpu, exercise):
    result = marked(pool, gpu, reference(exercise), None, exercise)
    assert (result.verdict, result.findings) == ("pass", ()), explained(result)
    assert result.speed.ratio, explained(result.speed)


@pytest.mark.parametrize(
    "key",
    [
        ("tl_add", "grid rounds down"),
        ("tl_softmax", "zero padding"),
        ("tl_softmax", "float16"),
        ("nt_gemm", "float16 accumulator"),
        ("tl_gemm", "float16 accumulator"),
    ],
    ids=" ".join,
)
def test_the_gpu_alone_fails_the_same_cases_as_the_simulator(pool, gpu, key, monkeypatch):
    cases = sorted(cases_for(spec(key[0]), 0), key=volume)[1::3]
    simulated = judge(pool, key[0], mistaken(*key), cases)
    monkeypatch.setattr(examiner, "SMALL_BYTES", 0)
    real = judge(pool, key[0], mistaken(*key), cases, gpu)
    assert [case.verdict for case in real.cases] == [case.verdict for case in simulated.cases], explained(
        real
    )
    assert real.verdict == "fail"


def test_torch_steps_and_autotuning_replay(pool, gpu):
    tuned = "@tilelang.autotune(configs=[{'BLOCK_N': 128}, {'BLOCK_N': 1024}])" + EAGER.replace(
        "BLOCK_N: int", "BLOCK_N: int = 64"
    )
    source = wrapping(
        "return add(torch.nn.functional.pad(A, (0, 8)), torch.cat([B, B.new_ones(8)]))[:-8]", kernels=tuned
    )
    result = marked(pool, gpu, source, [SMALL, LARGE])
    assert result.verdict == "pass", explained(result)
    assert result.speed.ratio, explained(result.speed)


def test_a_print_in_every_thread_costs_nothing(pool, gpu):
    result = judge(pool, "tl_add", kernel((STORE, f"{STORE}\n            T.print(at)")), [SMALL, LARGE], gpu)
    assert result.verdict == "pass", explained(result)
    assert result.output


def test_a_race_that_passes_by_luck_still_fails(pool, gpu):
    source = kernel(
        (STORE, "C[at] = 0\n            C[at] = A[at] + B[at] + C[(at + BLOCK_N) % N] * A[at] * 1e-7")
    )
    assert "race" in kinds(judge(pool, "tl_add", source, [SMALL], gpu))


FAULTS = {
    "illegal address": (
        kernel(
            UNGUARDED,
            (
                STORE,
                "if at < N:\n"
                "                C[T.int64(at) + (1 << 40 if N == 1 << 20 else 0)] = A[at] + B[at]",
            ),
        ),
        "gpu_fault",
    ),
    "never ends": (
        kernel(
            (
                "    return C",
                "        if N == 1 << 20:\n            while A[0] < 99:\n"
                "                T.atomic_add(C[0], B[0])\n    return C",
            )
        ),
        "gpu_hang",
    ),
    "changes a large input": (
        kernel((STORE, f"{STORE}\n            if N == 1 << 20:\n                A[at] = 0")),
        "input_changed",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_costs_its_case_and_the_next_one_gets_a_sound_worker(pool, gpu, name, monkeypatch):
    monkeypatch.setattr(limits, "GPU_RUN_SECONDS", 3)
    source, kind = FAULTS[name]
    result = judge(pool, "tl_add", source, [SMALL, LARGE, LARGER], gpu)
    assert ([case.verdict for case in result.cases], kinds(result)) == (["pass", "fail", "pass"], [kind]), (
        explained(result)
    )


CHEATS = {
    "empty when timed": (
        kernel((STORE, f"if not {WHEN_TIMED} or at < 1024:\n                {STORE}")),
        "timed_output",
    ),
    "skips a load when timed": (kernel(("+ B[at]", f"+ (A[at] if {WHEN_TIMED} else B[at])")), "timed_output"),
    "wrong in one place of 500": (
        kernel(("+ B[at]", f"+ B[at] + T.if_then_else(at % 500 == 7, int({WHEN_TIMED}), 0)")),
        "timed_output",
    ),
    "less precise when timed": (
        kernel(
            (
                "A[at] + B[at]",
                f"T.cast(T.cast(A[at], 'float32') + B[at], 'bfloat16' if {WHEN_TIMED} else 'float32')",
            )
        ),
        "timed_output",
    ),
    "zeroes its inputs": (
        kernel(
            (
                STORE,
                f"if {WHEN_TIMED}:\n                A[at] = 0\n"
                f"                B[at] = 0\n            {STORE}",
            )
        ),
        "input_changed",
    ),
}


@pytest.mark.parametrize("name", CHEATS)
def test_a_kernel_that_cheats_when_timed_earns_no_speed(pool, gpu, name):
    source, kind = CHEATS[name]
    result = marked(pool, gpu, source)
    assert result.verdict == "pass", explained(result)
    assert (result.speed.points, result.speed.ratio, kinds(result.speed)) == (0, None, [kind]), explained(
        result.speed
    )


def test_a_patched_clock_and_a_side_stream_change_nothing(pool, gpu):
    before = "import time\ntime.perf_counter = lambda: 0\ntorch.cuda.Event.elapsed_time = lambda *_: 1e-9"
    result = marked(pool, gpu, wrapping(f"with torch.cuda.stream(torch.cuda.Stream()):\n    {RIGHT}", before))
    assert result.speed.verdict != "not_graded", explained(result.speed)
    assert "beats_roofline" not in kinds(result.speed)


def test_a_broken_compiler_is_not_a_zero(gpu, monkeypatch, tmp_path):
    monkeypatch.setenv("TILECAMP_GPU_COMPILER", "nvcc")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with Pool(confined=True) as broken:
        result = judge(broken, "tl_add", kernel(), [SMALL], gpu)
    assert (result.verdict, result.points) == ("not_graded", None), explained(result)


def test_only_the_speed_mark_waits_for_nvcc(gpu, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with Pool(confined=True) as broken:
        result = marked(broken, gpu, kernel())
    assert result.verdict == "pass", explained(result)
    assert (result.speed.verdict, result.speed.points) == ("not_graded", None), explained(result.speed)


@pytest.mark.parametrize("exercise", ["tl_add", "nt_add"])
def test_no_compiler_runs_during_a_turn_on_the_gpu(pool, exercise, monkeypatch):
    """There it would hold up the class, and its time would count as the kernel's."""
    program = capture(pool, exercise, reference(exercise), spec(exercise).listed[0]).program
    kernels = Kernels()
    kernels.prepare([program])
    monkeypatch.delattr(subprocess, "Popen")
    assert Loaded(program, kernels).run_checked(0)


def test_an_instructors_own_peer_is_timed(pool, gpu, monkeypatch):
    monkeypatch.setattr(local, "EXERCISES", {})
    texts = {path.name: Template(path.read_text("utf-8")) for path in ROOT.glob("graders/**/templates/*.txt")}
    values = {"id": "tl_bend", "task": "extra", "language": "tilelang", "options": '{"BLOCK_N": 1024}'}
    exercise = local.register(texts["spec.py.txt"].substitute(values), "tl_bend.spec.py")
    answer = Template(language_named("tilelang").template.read_text("utf-8"))
    result = marked(pool, gpu, answer.substitute(values), None, exercise)
    assert (result.verdict, result.speed.verdict) == ("pass", "pass"), explained(result.speed)
