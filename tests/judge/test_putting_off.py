"""A student's check leaves out slow cases only if the answer has a fault. Grading leaves out none."""

from dataclasses import replace

import pytest

import answers
import tilecamp
from support import COMPILED, SIMULATOR, edited, explained, judge, reference, spec
from tilecamp.exercises.spec import Case
from tilecamp.judge import examiner

HASTY = replace(SIMULATOR, hasty=True)
LOOP = "for i in T.Parallel(BLOCK_N):\n            at = block * BLOCK_N + i\n            " + answers.STORE
COUNTING = """at = T.alloc_var(T.int32)
        at = block * BLOCK_N
        {loop}
            C[at] = A[at] + B[at]
            at += 1"""
WHILE, FOR = "while at < T.min(N, (block + 1) * BLOCK_N):", "for _ in T.serial(T.min(N, BLOCK_N)):"


def counting(loop):
    return answers.kernel((LOOP, COUNTING.format(loop=loop)), ("threads=128", "threads=1"))


def case(size, group, budget=""):
    return Case({"N": size}, {"BLOCK_N": 512}, group=group, budget=budget)


def verdicts(result):
    return [each.verdict for each in result.cases]


def put_off(result):
    return [each.source for each in result.findings if each.kind == "work_limit"]


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    """It lasts for a few dozen trips."""
    monkeypatch.setattr(examiner, "PATIENCE", 5_000_000)


@pytest.mark.parametrize("loop", [WHILE, pytest.param(FOR, marks=pytest.mark.slow)])
def test_an_answer_over_its_budget_hears_of_that_and_gets_no_mark_for_what_was_left_out(pool, loop):
    cases = [case(4, "one_block"), case(260, "drawn", "drawn"), case(300, "last_block")]
    quick = judge(pool, "tl_add", counting(loop), cases, HASTY)
    assert verdicts(quick) == ["pass", "fail", "not_graded"], explained(quick)
    assert (quick.points, quick.cases[1].over_budget, put_off(quick)) == (None, True, [loop])
    assert quick.verdict == "fail"
    graded = judge(pool, "tl_add", counting(loop), cases)
    assert (verdicts(graded), put_off(graded)) == (["pass", "fail", "pass"], [])


@pytest.mark.slow
def test_one_thread_s_compiled_code_is_left_out_only_in_a_check_that_fails_a_budget(pool):
    alone, hasty = answers.kernel(("threads=128", "threads=1")), replace(COMPILED, hasty=True)
    free, bound = [case(40, "one_block")], [case(260, "drawn", "drawn")]
    results = [
        judge(pool, "tl_add", alone, *each) for each in ((bound, hasty), (bound, COMPILED), (free, hasty))
    ]
    assert [(each.verdict, each.compiled) for each in results] == [
        ("fail", ""),
        ("fail", "ran"),
        ("pass", "ran"),
    ]


def test_an_answer_with_no_fault_runs_every_case(pool):
    result = judge(pool, "tl_add", counting(FOR), [case(200, "one_block"), case(201, "last_block")], HASTY)
    assert (result.verdict, result.findings) == ("pass", ())


@pytest.mark.slow
def test_a_fault_that_only_a_slow_case_shows_is_found(pool):
    wrong = edited(counting(FOR), "T.min(N, BLOCK_N)", "T.min(N, 200)")
    cases = [case(4, "one_block"), case(201, "last_block"), case(300, "last_block")]
    result = judge(pool, "tl_add", wrong, cases, HASTY)
    assert (verdicts(result), result.verdict) == (["pass", "fail", "not_graded"], "fail")


@pytest.mark.slow
def test_a_check_puts_off_one_block_s_long_loop_unless_its_case_is_named(tmp_path):
    source = edited(
        reference("nt_add"), "output = lhs + rhs", "for i in range(lhs.shape[0]): output[i] = lhs[i]"
    )
    source = edited(
        source,
        "lhs.tile(tile_shape), rhs.tile(tile_shape), output.tile(tile_shape)",
        "tuple(each.tile((16,)).tile((-1,)) for each in (lhs, rhs, output))",
    )
    (tmp_path / spec("nt_add").file).write_text(source, encoding="utf-8")
    (result,) = tilecamp.check(tmp_path, ["nt_add"], device="cpu", show=False).exercises
    assert ("fail" in verdicts(result), result.points) == (True, None)
    assert "range(lhs.shape[0])" in put_off(result)[0]
    token = next(each.token for each in reversed(result.cases[:3]) if each.verdict == "not_graded")
    (alone,) = tilecamp.check(tmp_path, ["nt_add"], device="cpu", case=token, show=False).exercises
    assert verdicts(alone) == ["fail"]
