"""The tuned answers in benchmarks/fast are whole answers to their exercises."""

from dataclasses import replace
from pathlib import Path

import pytest

from support import COMPILED, edited, explained, judge
from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.exercises import EXERCISES, of_task
from tilecamp.exercises.gemm import sizes
from tilecamp.exercises.spec import Case
from tilecamp.judge.conditions import Conditions, conditions_for
from tilecamp.judge.grading import check_exercise
from tilecamp.records.settings import Settings

ANSWERS = sorted((Path(__file__).parent.parent / "benchmarks" / "fast").glob("*.py"))
each_answer = pytest.mark.parametrize("path", ANSWERS, ids=lambda path: path.stem)

# The exercises' own cases are too small for the largest tiles. These reach them, with ragged edges.
LARGE_TILES = {
    "nt_gemm": [Case(sizes(2100, 2090, 73)), Case(sizes(2104, 2088, 328))],
    "tl_gemm_tuned": [Case(sizes(2100, 2090, 73)), Case(sizes(2104, 2088, 328))],
    "tl_gemm_int4": [Case(sizes(35, 2100, 1152), {"BLOCK_M": 32, "BLOCK_N": 128})],
    "tl_gemm_fp8": [Case(sizes(2100, 2176, 640), {"BLOCK_M": 128})],
    "tl_causal_attention": [Case({"B": 2, "H": 3, "S": 333, "D": 128}, {"BLOCK_M": 128, "BLOCK_N": 128})],
    "tl_layer_norm_backward": [Case({"M": 2100, "N": 2040}, {"BLOCK_M": 32})],
    "tl_cross_entropy": [Case({"M": 3, "V": 170008}, {"BLOCK_V": 8192}, scalars={"scale": 0.5})],
    "tl_attention_backward": [Case({"B": 2, "H": 3, "S": 333, "D": 128}, {"BLOCK_M": 128, "BLOCK_N": 64})],
}
EMULATED = ("tl_gemm_int4", "tl_gemm_fp8")
"""The simulator lacks something that these use in every case."""


def assert_passes(pool, path, device, cases=None):
    exercise = EXERCISES[path.stem]
    source = path.read_text(encoding="utf-8")
    conditions = replace(conditions_for(Settings(), device), compiled=path.stem in EMULATED)
    result = check_exercise(pool, exercise, HandIn({exercise.file: source}), conditions, cases)
    assert (result.verdict, result.findings) == ("pass", ())


def paced(path):
    marks = (
        [pytest.mark.thorough] if EXERCISES[path.stem].task == "task13" or path.stem == "tl_gemm_int4" else []
    )
    return pytest.param(path, marks=marks, id=path.stem)


@pytest.mark.slow
@pytest.mark.parametrize("path", [*map(paced, ANSWERS)])
def test_a_fast_answer_passes_on_the_simulator(pool, path):
    assert_passes(pool, path, "cpu")


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize("name", ["tl_causal_attention", "tl_gemm_fp8"])
def test_a_persistent_block_is_right_over_several_tiles(pool, name):
    cases = {
        "tl_causal_attention": [replace(LARGE_TILES["tl_causal_attention"][0], values="sharp")],
        "tl_gemm_fp8": [Case(sizes(301, 384, 384), {"BLOCK_M": 128})],
    }
    source = (ANSWERS[0].parent / f"{name}.py").read_text(encoding="utf-8")
    result = judge(
        pool, name, edited(source, "MULTIPROCESSORS = 132", "MULTIPROCESSORS = 4"), cases[name], COMPILED
    )
    assert (result.verdict, result.compiled) == ("pass", "ran"), explained(result)


@pytest.mark.gpu
@each_answer
def test_a_fast_answer_passes_on_a_gpu(pool, path):
    assert_passes(pool, path, "cuda")


@pytest.mark.gpu
@each_answer
def test_the_largest_tiles_are_right_at_ragged_edges(pool, path):
    assert_passes(pool, path, "cuda", LARGE_TILES[path.stem])


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize("exercise", of_task("task15"), ids=lambda exercise: exercise.id)
def test_a_fast_answer_of_the_decoding_step_passes_with_its_compiled_code(pool, exercise):
    hand_in = read_hand_in(ANSWERS[0].parent / "decoding")
    result = check_exercise(pool, exercise, hand_in, Conditions(Settings(), compiled=True))
    assert (result.verdict, result.findings, result.compiled) == ("pass", (), "ran")


@pytest.mark.gpu
@pytest.mark.parametrize("exercise", of_task("task15"), ids=lambda exercise: exercise.id)
def test_a_fast_answer_of_the_decoding_step_passes_on_a_gpu(pool, exercise):
    hand_in = read_hand_in(ANSWERS[0].parent / "decoding")
    result = check_exercise(pool, exercise, hand_in, conditions_for(Settings(), "cuda"))
    assert (result.verdict, result.findings) == ("pass", ())
