"""A log earns its points when it is complete, consistent, and made with the kernel handed in."""

import dataclasses
import json
import statistics

import pytest
from msgspec.structs import replace

import tilecamp
from support import SIMULATOR, edited, graded, hand_in, judge, mistaken, reference, spec
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import least_bytes
from tilecamp.judge.benchmark import run_benchmark
from tilecamp.judge.grading import report_on
from tilecamp.judge.logs import mark_log
from tilecamp.judge.sharing import Grader
from tilecamp.judge.stages import LocalStages
from tilecamp.records.bench_log import Measured, write_log
from tilecamp.records.report import Device

ADD = spec("tl_add")


@pytest.fixture(scope="module")
def work(pool):
    log, findings = run_benchmark(pool, ADD, ADD.benchmark, hand_in(ADD, reference(ADD)), SIMULATOR)
    assert findings == []
    return log, judge(pool, ADD, reference(ADD))


def mark(folder, data, result):
    (folder / ADD.benchmark.log_name).write_bytes(data if isinstance(data, bytes) else write_log(data))
    return mark_log(folder, ADD, ADD.benchmark, result)


def with_last_row(log, **changes):
    return replace(log, rows=(*log.rows[:-1], replace(log.rows[-1], **changes)))


def as_if_on_a_gpu(log):
    samples = (5.0, 5.5, 6.0, 6.5, 9.0)
    rows = []
    for row, case in zip(log.rows, ADD.benchmark.rows, strict=True):
        median = statistics.median(samples)
        timed = Measured(median, least_bytes(ADD, case) / median / 1000, samples)
        rows.append(replace(row, answer=timed, pytorch=timed))
    return replace(log, device=Device("cuda", "a GPU", "sm_90", 3000), rows=tuple(rows))


def test_the_simulator_logs_counts_and_never_a_time(work):
    last = work[0].rows[-1]
    assert (last.blocks, last.bytes_moved) == (1024, 6 << 20)
    assert not any(row.answer or row.pytorch for row in work[0].rows)


def test_a_sound_log_earns_its_points(tmp_path, work):
    log, result = work
    resaved = write_log(log).decode().replace("\n", "\r\n").encode("utf-8-sig")
    for data in (log, resaved, as_if_on_a_gpu(log), with_last_row(log, result="skipped")):
        marked = mark(tmp_path, data, result)
        assert (marked.verdict, marked.points, len(marked.table.rows)) == ("pass", 2, 10)


@pytest.mark.parametrize(
    ("order", "results", "kinds"), [(1, ["pass", "skipped"], []), (-1, ["skipped", "pass"], ["work_limit"])]
)
def test_a_row_past_the_simulators_limit_needs_a_finding_only_if_it_is_the_first(pool, order, results, kinds):
    top_k = EXERCISES["tl_warp_top_k"]
    source = edited(reference(top_k), "T.serial(K)", "T.serial(K if N < 8 else 10**9)")
    benchmark = dataclasses.replace(top_k.benchmark, rows=top_k.listed[:2][::order], estimated=False)
    log, findings = run_benchmark(pool, top_k, benchmark, hand_in(top_k, source), SIMULATOR)
    assert ([row.result for row in log.rows], [each.kind for each in findings]) == (results, kinds)


DAMAGE = {
    "stale": (lambda log: replace(log, kernel_hash="0" * 32), "log_stale"),
    "short": (lambda log: replace(log, rows=log.rows[:5]), "log_incomplete"),
    "of another exercise": (lambda log: replace(log, exercise="nt_add"), "log_incomplete"),
    "all skipped": (
        lambda log: replace(log, rows=tuple(replace(row, result="skipped") for row in log.rows)),
        "log_incomplete",
    ),
    "a failed row": (lambda log: with_last_row(log, result="fail"), "log_incomplete"),
    "too few bytes": (lambda log: with_last_row(log, bytes_moved=1), "log_inconsistent"),
    "a time from the simulator": (
        lambda log: with_last_row(log, answer=Measured(1, 1, (1,))),
        "log_inconsistent",
    ),
    "a retyped median": (
        lambda log: with_last_row(
            gpu := as_if_on_a_gpu(log), answer=replace(gpu.rows[-1].answer, microseconds=2)
        ),
        "log_inconsistent",
    ),
    "empty": (lambda log: b"", "log_unreadable"),
    "cut off": (lambda log: write_log(log)[:200], "log_unreadable"),
    "nested": (lambda log: b'{"x":' + b"[" * 99999, "log_unreadable"),
    "a later format": (lambda log: json.dumps({"format": 2}).encode(), "log_unreadable"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_an_unsound_log_is_flagged(tmp_path, work, name):
    damage, kind = DAMAGE[name]
    marked = mark(tmp_path, damage(work[0]), work[1])
    assert (marked.points, marked.findings[0].kind) == (0, kind)


def test_a_log_cannot_claim_a_row_that_fails_here(tmp_path, work):
    log, result = work
    failing = replace(result, cases=tuple(replace(case, verdict="fail") for case in result.cases))
    assert mark(tmp_path, log, failing).findings[0].kind == "log_inconsistent"


def test_a_case_over_its_budget_does_not_contradict_the_log(tmp_path, work):
    log, result = work
    cases = tuple(replace(case, verdict="fail", over_budget=True) for case in result.cases)
    failing = replace(result, cases=cases)
    (tmp_path / ADD.benchmark.log_name).write_bytes(write_log(log))
    assert mark_log(tmp_path, ADD, ADD.benchmark, failing).points == 2


@pytest.mark.parametrize(("verdict", "points"), [("pass", 2), ("fail", 0), ("not_graded", None)])
def test_the_log_of_a_given_kernel_counts_once_it_passes(tmp_path, work, verdict, points):
    log, result = work
    given = dataclasses.replace(ADD, starts_written=True)
    (tmp_path / ADD.benchmark.log_name).write_bytes(write_log(log))
    assert mark_log(tmp_path, given, ADD.benchmark, replace(result, verdict=verdict)).points == points


def test_a_log_waits_for_an_answer_that_was_not_graded(tmp_path, work):
    marked = mark(tmp_path, work[0], replace(work[1], verdict="not_graded", kernel_hash=""))
    assert (marked.verdict, marked.points) == ("not_graded", None)


def test_a_sound_log_waits_while_the_grader_cannot_confirm_it(tmp_path, work):
    log, result = work
    assert mark(tmp_path, log, replace(result, verdict="not_graded")).points is None
    unrun = replace(result, cases=tuple(replace(case, verdict="not_graded") for case in result.cases))
    marked = mark_log(tmp_path, ADD, ADD.benchmark, replace(result, verdict="fail"), lambda rows: unrun)
    assert (marked.points, marked.findings[0].kind) == (None, "log_waits")


@pytest.mark.slow
@pytest.mark.parametrize(("honest", "points"), [(True, 2), (False, 0)])
def test_the_rows_of_a_wrong_kernels_log_are_run(pool, tmp_path, monkeypatch, honest, points):
    """One kernel is right only with the benchmark's block size. The other is always wrong."""
    copy = spec("tl_copy")
    copy = dataclasses.replace(
        copy, benchmark=dataclasses.replace(copy.benchmark, rows=copy.benchmark.rows[1:2])
    )
    block = copy.benchmark.rows[0].options["BLOCK_N"]
    monkeypatch.setitem(EXERCISES, "tl_copy", copy)
    source = (
        edited(reference(copy), "block * BLOCK_N", f"block * {block}")
        if honest
        else mistaken(copy, "constant")
    )
    log, _ = run_benchmark(pool, copy, copy.benchmark, hand_in(copy, source), SIMULATOR)
    (row,) = log.rows
    assert (row.result == "pass") == honest
    claimed = replace(row, result="pass", blocks=row.blocks or 4, bytes_moved=row.bytes_moved or 1 << 20)
    (tmp_path / copy.benchmark.log_name).write_bytes(write_log(replace(log, rows=(claimed,))))
    (tmp_path / copy.file).write_text(source, "utf-8")
    grader = Grader(LocalStages(pool, 1), SIMULATOR)
    (result,) = report_on(tmp_path, [copy], SIMULATOR, grader.grade, True, grader.grade_rows).exercises
    assert row.case not in [case.label for case in result.cases]
    assert (result.verdict, result.log.points) == ("fail", points)
    assert ("tl_copy_log" not in tilecamp.ready(tmp_path, device="cpu").missing) == honest


def test_a_missing_log_says_how_to_make_one(tmp_path, work):
    assert "python benchmark_add.py" in mark_log(tmp_path, ADD, ADD.benchmark, work[1]).findings[0].hint


def test_a_copy_with_a_new_name_still_shares_its_samples(tmp_path, work):
    log, result = as_if_on_a_gpu(work[0]), work[1]
    one, other = (set(mark(tmp_path, each, result).identity) for each in (log, replace(log, run="retyped")))
    assert len(one & other) == 1


@pytest.mark.slow
def test_a_ninetoothed_log_of_version_0_1_0_holds_whichever_python_made_it(pool, tmp_path):
    add = spec("nt_add")
    log, _ = run_benchmark(pool, add, add.benchmark, hand_in(add, reference(add)), SIMULATOR)
    result = graded(pool, add, reference(add), SIMULATOR)

    def verdict(kernel_hash):
        (tmp_path / add.benchmark.log_name).write_bytes(write_log(replace(log, kernel_hash=kernel_hash)))
        return mark_log(tmp_path, add, add.benchmark, result).verdict

    assert verdict("fc1008546c430095e0d51d45b9415900") == "pass"  # Python 3.11
    assert verdict("432b784f66309d8e45f6718b6f6a8ced") == "pass"  # From 3.12
    assert verdict("0" * 32) == verdict("") == "fail"
