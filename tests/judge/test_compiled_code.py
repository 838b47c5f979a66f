"""The compiled code has the last word, and the emulator's own gaps cost no points."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import answers
from classroom_support import make_course
from support import COMPILED, SIMULATOR, edited, explained, hand_in, judge, kinds, reference, spec
from tilecamp import limits
from tilecamp.classroom.staff.classroom import Classroom
from tilecamp.exercises.cases import cases_for
from tilecamp.exercises.spec import Case
from tilecamp.installed import installed_version
from tilecamp.judge.cache import Cache
from tilecamp.judge.conditions import Conditions, conditions_for
from tilecamp.judge.emulated_cases import chosen_trials
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.sharing import Grader
from tilecamp.judge.stages import LocalStages
from tilecamp.judge.trial import Trial
from tilecamp.records.outcome import LaunchShape, Outcome
from tilecamp.records.report import Report
from tilecamp.records.settings import Settings
from tilecamp.show.text import report_text
from tilecamp.simulator.client import Inspector
from tilecamp.simulator.emulator_client import Emulator

PIPELINE_OVERWRITES_TILE = """
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_row_sum(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N, threads=128) as r:
        piece = T.alloc_shared((128,), T.float32)
        part = T.alloc_fragment((128,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.clear(part)
        for j in T.Parallel(128):
            piece[j] = A[r, j]
        for s in T.Pipelined(T.ceildiv(M, 128), num_stages=2):
            for j in T.Parallel(128):
                part[j] += piece[j]
            T.copy(A[r, (s + 1) * 128], piece)
        T.reduce_sum(part, total, dim=0)
        B[r] = total[0]
    return B
"""
OPERAND_IN_FRAGMENT = edited(reference("tl_gemm"), "b_tile = T.alloc_shared", "b_tile = T.alloc_fragment")
FAST_MATH_POWER = edited(
    edited(reference("tl_rms_norm"), "value * value", "T.pow(value, 2.0)"),
    "@tilelang.jit",
    '@tilelang.jit(pass_configs={"tl.enable_fast_math": True})',
)
BUFFER_NAMED_NEW = reference("tl_rms_norm").replace("squares", "new")
ONE_ADD = [Case({"N": 300}, {"BLOCK_N": 128})]


def listed(exercise, **sizes):
    return [case for case in cases_for(spec(exercise), 0) if sizes.items() <= case.sizes.items()][:1]


def found(result, kind):
    assert kind in kinds(result), explained(result)
    return next(each for each in result.findings if each.kind == kind)


@pytest.mark.slow
def test_a_pipeline_that_overwrites_its_tile_fails_on_the_usual_cases(pool):
    result = judge(pool, "tl_row_sum", PIPELINE_OVERWRITES_TILE, conditions=COMPILED)
    assert result.verdict == "fail"
    assert "T.Pipelined" in found(result, "compiled_cause").source


@pytest.mark.slow
def test_an_operand_in_a_fragment_is_named(pool):
    result = judge(pool, "tl_gemm", OPERAND_IN_FRAGMENT, listed("tl_gemm", M=128, K=96), COMPILED)
    cause = found(result, "compiled_cause")
    assert (result.verdict, "b_tile)" in cause.source) == ("fail", True)
    assert "b_tile with T.alloc_shared" in cause.hint


@pytest.mark.slow
def test_the_assemblers_loss_of_an_operand_in_registers_is_found(pool):
    """An H200 gave wrong values for this kernel, whose PTX is right. CUDA 13.2 assembles it rightly."""
    source = edited(reference("tl_flash_attention"), "queries = T.alloc_shared", "queries = T.alloc_fragment")
    result = judge(pool, "tl_flash_attention", source, listed("tl_flash_attention", S=1024), COMPILED)
    blamed = [(each.kind, each.source.partition(",")[0]) for each in result.findings]
    is_faulty = installed_version("nvidia-cuda-nvrtc").startswith("13.0.")
    assert blamed == [("compiled_differs", "T.gemm(queries")] * is_faulty, explained(result)
    assert result.verdict == ("fail" if is_faulty else "pass")


@pytest.mark.slow
def test_a_tma_store_may_fill_the_last_chunk_of_a_tensor(pool):
    source = edited(reference("tl_row_sum"), "row_sum = T.alloc_fragment", "row_sum = T.alloc_shared")
    result = judge(pool, "tl_row_sum", source, listed("tl_row_sum", N=3), COMPILED)
    assert (result.verdict, result.compiled) == ("pass", "ran"), explained(result)


@pytest.mark.slow
def test_a_power_under_fast_math_is_nan_for_a_negative_base(pool):
    result = judge(pool, "tl_rms_norm", FAST_MATH_POWER, listed("tl_rms_norm", N=576), COMPILED)
    assert (result.verdict, "is nan" in found(result, "compiled_differs").message) == ("fail", True)
    assert "T.pow" in found(result, "compiled_cause").source


@pytest.mark.slow
def test_a_reserved_name_fails_in_a_check_and_under_the_class_s_cache(pool, tmp_path):
    exercise, cases = spec("tl_rms_norm"), listed("tl_rms_norm", N=576)
    cache = Cache(tmp_path)
    grader = Grader(LocalStages(pool, 1), COMPILED, cache)
    graded = [
        grader.grade_rows(exercise, hand_in(exercise, top + BUFFER_NAMED_NEW), cases) for top in ("", "\n")
    ]
    for result in (judge(pool, exercise, BUFFER_NAMED_NEW, cases, COMPILED), *graded):
        refusal = found(result, "gpu_refuses")
        assert (result.verdict, "`new`" in refusal.message) == ("fail", True)
        assert refusal.source.startswith("new = T.alloc_fragment")
    assert (cache.replayed, cache.shared) == (1, 1)
    unconfirmed = replace(grader, conditions=SIMULATOR)
    assert unconfirmed.grade_rows(exercise, hand_in(exercise, BUFFER_NAMED_NEW), cases).verdict == "pass"


@pytest.mark.slow
@pytest.mark.thorough
def test_a_kernel_that_compiles_only_for_some_shapes_fails(pool):
    source = edited(reference("tl_gemm"), "threads: int = 256", "threads: int = 48")
    assert judge(pool, "tl_gemm", source, conditions=COMPILED).verdict == "fail"


def test_an_emulator_out_of_time_leaves_the_pass_and_is_not_remembered(pool, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "EMULATE_SECONDS", 0)
    exercise, cache = spec("tl_add"), Cache(tmp_path)
    grader = Grader(LocalStages(pool, 1), COMPILED, cache)
    result = grader.grade_rows(exercise, hand_in(exercise, answers.kernel()), ONE_ADD)
    warning = found(result, "compiled_not_run")
    assert (result.verdict, result.compiled, warning.severity) == ("pass", "not_run", "warning")
    assert ("more than 0 seconds" in warning.message, "0 秒" in warning.zh.message) == (True, True)
    assert not list(tmp_path.iterdir())


def test_a_failing_answer_is_not_compiled(pool, monkeypatch):
    monkeypatch.setattr(Emulator, "worker", lambda self: pytest.fail("the emulator was started"))
    wrong = answers.kernel((answers.STORE, "C[at] = A[at] - B[at]"))
    result = judge(pool, "tl_add", wrong, ONE_ADD, COMPILED)
    assert (result.verdict, result.compiled) == ("fail", "")


def test_the_switch_is_stated(pool, monkeypatch):
    result = judge(pool, "tl_add", answers.kernel(), ONE_ADD, Conditions())
    report = Report(device=SIMULATOR.device, versions={}, exercises=(result,))
    assert (result.verdict, result.compiled, result.findings) == ("pass", "off", ())
    assert "TILECAMP_COMPILED is off" in report_text(report, "en")
    monkeypatch.delenv("TILECAMP_COMPILED")
    assert Conditions().compiled


def test_a_re_check_compiles_again_only_if_the_kernel_changed(pool, monkeypatch):
    runs, replay = [], Emulator.replay
    monkeypatch.setattr(Emulator, "replay", lambda *given: runs.append(1) or replay(*given))
    counts = []
    for edits in ([], [("block", "tile")], [("threads=128", "threads=64")]):
        result = judge(pool, "tl_add", answers.kernel(*edits), ONE_ADD, COMPILED)
        assert (result.verdict, result.compiled) == ("pass", "ran"), explained(result)
        counts.append(len(runs))
    assert counts == [1, 1, 2]


def test_the_chosen_cases_are_round_and_ragged_with_several_blocks_and_long_loops():
    def trial(rows, columns, blocks):
        outcome = Outcome(finished=True, launches=(LaunchShape((blocks,)),), bytes_moved=rows * columns)
        return Trial(Case({"N": rows, "M": columns}), outcome=outcome)

    sizes = [(3, 7, 1), (8, 4096, 1), (16, 128, 2), (16, 512, 2), (19, 300, 3), (17, 900, 3), (999, 9999, 2)]
    chosen = chosen_trials(spec("tl_row_sum"), [trial(*each) for each in sizes])
    assert [tuple(each.case.sizes.values()) for each in chosen] == [(16, 512), (17, 900), (3, 7)]


@pytest.mark.slow
def test_a_class_is_graded_by_its_compiled_code(tmp_path):
    course = make_course(tmp_path)
    named_new = answers.kernel(
        (answers.STORE, "new = T.alloc_var(T.float16, A[at])\n            C[at] = new + B[at]")
    )
    for student, source in (("right", answers.kernel()), ("new", named_new)):
        course.hand_in(student, {"solution.py": source})
    course.nbgrader("autograde", "task2")
    assert course.result("new", "tl_add").verdict == "pass"
    assert "TILECAMP_COMPILED is off" in str(Classroom(course.root).explain("new", "task2", rerun=False))
    course.nbgrader("autograde", "task2", env={"TILECAMP_COMPILED": ""})
    course.nbgrader("generate_feedback", "task2")
    right, refused = (course.result(student, "tl_add") for student in ("right", "new"))
    assert (right.verdict, right.compiled, refused.points) == ("pass", "ran", 0), explained(refused)
    assert "already has a meaning" in course.feedback("new")
    assert "was not run" not in course.feedback("right")


@pytest.mark.gpu
def test_a_gpu_agrees_and_gives_nvcc_s_reason(pool):
    alone = replace(conditions_for(Settings(), "cuda"), compiled=False)
    cases = listed("tl_rms_norm", N=576)
    refusal = found(judge(pool, "tl_rms_norm", BUFFER_NAMED_NEW, cases, alone), "gpu_refuses")
    assert ("`new`" in refusal.message, refusal.source[:3]) == (True, "new")
    assert kinds(judge(pool, "tl_rms_norm", FAST_MATH_POWER, cases, alone))[0] == "wrong_values"
    both = replace(alone, compiled=True)
    assert "T.pow" in found(judge(pool, "tl_rms_norm", FAST_MATH_POWER, cases, both), "compiled_cause").source
    assert judge(pool, "tl_rms_norm", reference("tl_rms_norm"), cases, both).findings == ()


@pytest.mark.slow
@pytest.mark.parametrize("emulator_seconds", [limits.EMULATE_SECONDS, 0])
def test_each_case_is_lowered_or_else_cleared_by_the_emulator(pool, monkeypatch, emulator_seconds):
    monkeypatch.setattr(limits, "EMULATE_SECONDS", emulator_seconds)
    sizes, seen = [8, 304, 301, 4096], []

    def noting(method):
        def noted(client, program, *rest):
            result = method(client, program, *rest)
            if isinstance(client, Inspector) or result.outcome.finished:
                seen.append(program.inputs[0].view.size)
            return result

        return noted

    monkeypatch.setattr(Inspector, "refusals", noting(Inspector.refusals))
    monkeypatch.setattr(Emulator, "replay", noting(Emulator.replay))
    cases = [Case({"N": size}, {"BLOCK_N": 256}, seed=emulator_seconds) for size in sizes]
    assert judge(pool, "tl_add", answers.kernel(), cases, COMPILED).verdict == "pass"
    assert (set(seen), seen.count(301)) == (set(sizes), 1)


def test_threads_that_share_an_inspector_get_their_own_replies(pool):
    """The judge asks for the headers in one thread while it asks for refusals in another."""
    answer = hand_in("tl_add", reference("tl_add"))
    with Examiner(pool, spec("tl_add"), answer, SIMULATOR) as examiner:
        (trial,) = examiner.capture(ONE_ADD)
    with Inspector(pool, "tilelang", "sm_90") as inspector, ThreadPoolExecutor(4) as threads:
        replies = threads.map(lambda ask: ask(trial.program), [inspector.refusals, inspector.headers] * 4)
        assert list(replies) == [(), ("common",)] * 4
