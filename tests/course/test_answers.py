"""Each reference passes, and its stub, a constant and each plausible mistake fail with a helpful finding."""

from dataclasses import replace

import pytest

from support import COMPILED, ROOT, SIMULATOR, TASKS, explained, hand_in, reference
from tilecamp.classroom.authoring.mistakes import read_mistakes
from tilecamp.classroom.authoring.verify import claims
from tilecamp.exercises import EXERCISES, of_task
from tilecamp.exercises.cases import cases_for, volume
from tilecamp.exercises.needs import is_emulated
from tilecamp.exercises.taught import taught
from tilecamp.judge import examiner
from tilecamp.judge.benchmark import run_benchmark
from tilecamp.judge.conditions import conditions_for
from tilecamp.judge.grading import check_exercise
from tilecamp.records.settings import Settings

BY_LUCK = {"race", "barrier", "unwritten_read", "out_of_range"}
CLAIMS = [claim for each in EXERCISES.values() for claim in claims(each, ROOT / "solutions" / each.task)]


def paced(claim):
    """Each case of an emulated exercise is compiled, so CI has time for only one of its mistakes."""
    marks = [] if claim.exercise.task == "task2" else [pytest.mark.slow]
    if (
        is_emulated(claim.exercise)
        and claim.role == "mistake"
        and claim.name != "consumers load for themselves"
    ):
        marks.append(pytest.mark.thorough)
    if claim.exercise.task == "task13" and claim.says.startswith(("grad_", "losses", "is the same", "NaN")):
        # CI runs the mistakes that go over a budget, or whose bits do not repeat.
        marks.append(pytest.mark.thorough)
    if claim.exercise.task == "task15" and claim.says in ("wrong", "is the same", "times the right one"):
        # Of this long task, CI runs the mistakes that are about more than wrong values.
        marks.append(pytest.mark.thorough)
    return pytest.param(claim, marks=marks, id=f"{claim.exercise.id} {claim.name}")


@pytest.mark.parametrize("claim", [*map(paced, CLAIMS)])
def test_an_answer_gets_its_verdict(pool, claim):
    is_reference = claim.role == "reference"
    result = claim.judge(pool, COMPILED if is_reference else SIMULATOR)
    assert claim.objection(result) == "", explained(result)
    assert result.compiled == "ran" or not is_reference, explained(result)
    assert (result.points == claim.exercise.points) == is_reference
    assert "RuntimeWarning" not in result.output
    errors = [each for each in result.findings if each.severity == "error" and each.line]
    assert all(each.lesson and each.zh.lesson for each in errors if each.kind not in taught().untaught)


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize("name", EXERCISES)
def test_a_references_compiled_code_is_right_on_its_smallest_cases(pool, name):
    """A check emulates larger ones. With one block or one trip of a loop, the compiler folds more away."""
    exercise = EXERCISES[name]
    for case in sorted(cases_for(exercise, 0), key=volume)[:3]:
        result = check_exercise(pool, exercise, hand_in(exercise, reference(exercise)), COMPILED, [case])
        assert (result.verdict, result.compiled) == ("pass", "ran"), explained(result)


@pytest.mark.parametrize("task", TASKS)
def test_each_exercise_has_a_constant_and_other_mistakes(task):
    mistakes = read_mistakes(ROOT / "solutions" / task)
    assert {each.exercise for each in mistakes} == {each.id for each in of_task(task)}
    for exercise in of_task(task):
        names = [each.name for each in mistakes if each.exercise == exercise.id]
        assert "constant" in names, exercise.id
        assert len(names) == len(set(names)) > 1, exercise.id
    assert all(each.says for each in mistakes)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_a_benchmarks_first_row_needs_no_gpu(pool, task):
    exercise = [each for each in of_task(task) if each.benchmark][-1]
    first = replace(exercise.benchmark, rows=exercise.benchmark.rows[:1])
    log, findings = run_benchmark(pool, exercise, first, hand_in(exercise, reference(exercise)), SIMULATOR)
    assert ([row.result for row in log.rows], findings) == (["pass"], [])
    # An estimate needs the simulator. It runs on zeros, where attention would see one key of any cache.
    has_none = exercise.id in ("tl_gemm_hopper", "tl_decode_attention")
    assert (log.rows[0].estimated_microseconds is None) == has_none
    assert log.kernel_hash


@pytest.mark.gpu
@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: f"{claim.exercise.id} {claim.name}")
def test_the_gpu_alone_gives_the_simulators_verdict(pool, claim, monkeypatch):
    """Compiling is slow, so a wrong answer runs its smallest failing case, and others only if need be."""
    simulated, gpu = claim.judge(pool, SIMULATOR), conditions_for(Settings(), "cuda")
    cases = cases_for(claim.exercise, 0)
    failing = [case for case, result in zip(cases, simulated.cases, strict=True) if result.verdict != "pass"]

    def verdict(chosen):
        result = check_exercise(pool, claim.exercise, claim.hand_in, gpu, chosen)
        print(explained(result))
        return result.verdict

    smallest = sorted(failing, key=volume)[:1]
    with monkeypatch.context() as patch:
        patch.setattr(examiner, "SMALL_BYTES", 0)
        if (smallest and verdict(smallest) == simulated.verdict) or verdict(cases) == simulated.verdict:
            return
    # Hardware can hide these faults, which is why grading on a GPU simulates the small cases too.
    assert {each.kind for each in simulated.findings} & BY_LUCK, explained(simulated)
    assert verdict(smallest) == "fail"
    pytest.xfail("the GPU alone passes it by luck")
