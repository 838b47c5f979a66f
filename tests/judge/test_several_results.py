"""Specs with several outputs, outputs of integers, and inputs that are updated in place."""

import json
import shutil

import numpy as np
import pytest

import tilecamp
from classroom_support import make_course
from several_results import FOLDER, IDS, LAST_TIE_WINS, MISTAKES, answer, loaded
from support import capture, explained, judge, reference, spec
from tilecamp.classroom.authoring import scaffold
from tilecamp.exercises.cases import least_bytes
from tilecamp.exercises.results import distance, tied_indices
from tilecamp.records.program import write_program


@pytest.fixture(scope="module", autouse=True)
def _task():
    with loaded():
        yield


def folder_with(path, exercise, source):
    (path / spec(exercise).file).write_text(source, "utf-8")
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("exercise", "edits"), [*((name, []) for name in IDS), ("tl_top_k", [LAST_TIE_WINS])], ids=[*IDS, "ties"]
)
def test_a_right_answer_passes(pool, exercise, edits):
    result = judge(pool, exercise, answer(exercise, *edits))
    assert (result.verdict, result.findings) == ("pass", ()), explained(result)


@pytest.mark.slow
@pytest.mark.parametrize("name", MISTAKES)
def test_a_finding_names_the_result_that_is_wrong(pool, name):
    mistake = MISTAKES[name]
    result = judge(pool, mistake.exercise, mistake.source)
    assert result.verdict == "fail"
    assert mistake.is_named_by(result.findings), explained(result)
    assert all(each.line or each.kind == "wrong_values" for each in result.findings), explained(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("returned", "verdict"), [("keys, sums", "pass"), ("sums", "pass"), ("keys.clone(), sums", "fail")]
)
def test_an_answer_may_return_what_it_updates_but_no_copy(pool, returned, verdict):
    source = answer("tl_cache_step", ("def tl_cache_step", "def step"))
    source += f"def tl_cache_step(keys, sums, *rest):\n    step(keys, sums, *rest)\n    return {returned}\n"
    result = judge(pool, "tl_cache_step", source)
    assert result.verdict == verdict, explained(result)
    assert ("in place" in explained(result)) == (verdict == "fail")


@pytest.mark.slow
def test_a_program_that_updates_nothing_does_not_say_so(pool):
    program = capture(pool, "tl_add", reference("tl_add"), spec("tl_add").listed[0]).program
    assert all(each.keys() == {"name", "view"} for each in json.loads(write_program(program))["inputs"])


def test_integers_are_compared_in_all_their_bits():
    large = np.array([2**62, -(2**63)])
    assert distance(large, large + 1).tolist() == [1, 1]
    assert distance(np.array([2**64 - 1], np.uint64), np.array([-1])).tolist() == [2.0**64]


@pytest.mark.parametrize(
    ("given", "accepted"),
    [([3, 1], True), ([1, 2], True), ([3, 3], False), ([1, 0], False), ([1, -1], False)],
)
def test_a_tied_index_must_point_at_an_equal_score_and_only_once(given, accepted):
    nearest = tied_indices(np.array([1, 2]), np.array(given), np.array([0.0, 7, 7, 7]))
    assert (nearest.tolist() == given) == accepted


@pytest.mark.slow
@pytest.mark.thorough
def test_a_benchmark_counts_only_the_part_of_a_cache_that_moves(tmp_path):
    exercise = spec("tl_cache_step")
    assert (
        tilecamp.benchmark(exercise.id, folder_with(tmp_path, exercise, answer(exercise.id)), device="cpu")
        == 0
    )
    (row,) = json.loads((tmp_path / exercise.benchmark.log_name).read_text())["rows"]
    assert row["result"] == "pass", row
    assert least_bytes(exercise, exercise.benchmark.rows[0]) == 3 * 32 * (2 + 4) * 2 + 3 * 4


@pytest.mark.slow
def test_debug_compares_each_result_and_follows_ties(tmp_path):
    def passed(exercise, source):
        folder = folder_with(tmp_path, exercise, source)
        done = tilecamp.debug(exercise, folder, device="cpu", work_dir=tmp_path / "work")
        return {name: compared.passed for name, compared in done.outputs.items()}

    assert passed("tl_top_k", answer("tl_top_k", LAST_TIE_WINS)) == {"best": True, "indices": True}
    assert passed("tl_cache_step", MISTAKES["an update is missing"].source) == {"keys": False, "sums": True}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "tensor"),
    [("one wrong output", "dbias"), ("unwritten integers", "sign"), ("an update is missing", "keys")],
)
def test_a_view_opens_at_the_result_that_is_wrong(tmp_path, name, tensor):
    mistake = MISTAKES[name]
    view = tilecamp.watch(mistake.exercise, folder_with(tmp_path, mistake.exercise, mistake.source))
    assert view.finding.message.startswith(f"{tensor} is wrong")
    assert view._focus.tensor == tensor


@pytest.mark.slow
@pytest.mark.thorough
def test_each_repeated_run_starts_from_the_same_cache(tmp_path):
    folder_with(tmp_path, "tl_cache_step", answer("tl_cache_step"))
    (tmp_path / "cases.csv").write_text("name,operator,B,S,D\nsmall,tl_cache_step,3,5,32\n")
    report = tilecamp.determinism(tmp_path / "cases.csv", output=tmp_path, device="cpu", repeats=2)
    assert not report.findings.problems
    assert [(run.correct, run.varies) for run in report.findings.runs] == [(True, False)] * 2


@pytest.mark.slow
@pytest.mark.thorough
def test_autograde_marks_them_and_the_feedback_names_the_result(tmp_path):
    course, exercises = make_course(tmp_path), [spec("tl_cache_step"), spec("tl_norm_backward")]
    master = course.root / "solutions/several"
    master.mkdir()
    for each in exercises:
        shutil.copy(FOLDER / f"{each.id}.spec.py", master)
        folder_with(master, each, f"### BEGIN SOLUTION\n{answer(each.id)}### END SOLUTION\n")
    cells = [cell for each in exercises for cell in scaffold.exercise_cells(each, each.id)]
    notebook = scaffold.task_notebook(
        "# several", cells, "Why?", "Because.", scaffold.hand_in_cell(exercises)
    )
    (master / "several.ipynb").write_text(json.dumps(notebook), "utf-8")
    course.nbgrader("generate_assignment", "several")
    files = {
        "tl_cache_step.py": answer("tl_cache_step"),
        "tl_norm_backward.py": MISTAKES["one wrong output"].source,
    }
    course.hand_in("ada", files, "several", whole=True)
    course.nbgrader("autograde", "several")
    course.nbgrader("generate_feedback", "several")
    marks = course.marks("ada", "several")
    assert (marks["tl_cache_step"], marks["tl_norm_backward"]) == (1, 0)
    assert "dbias is wrong" in course.feedback("ada", "several")
