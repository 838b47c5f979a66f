"""TileLang's launcher mixes up the shapes of two tensors that views have given one name."""

import pytest

from support import edited, explained, judge, reference
from tilecamp.exercises import EXERCISES

FLAT = """
@T.macro
def read(tensor, shape, index, tile):
    flat = T.reshape(tensor, shape)
    T.copy(flat[index], tile)


@tilelang.jit"""
X = ("T.copy(x[step * WIDTH], inputs)", "read(x, (K,), step * WIDTH, inputs)")
W = (
    "T.copy(W[block * ROWS, step * WIDTH], weights)",
    "read(W, (N, K), (block * ROWS, step * WIDTH), weights)",
)


@pytest.mark.slow
@pytest.mark.parametrize(("edits", "verdict"), [((X,), "pass"), ((X, W), "fail")])
def test_two_tensors_of_one_name_are_refused_without_a_gpu(pool, edits, verdict):
    exercise = EXERCISES["tl_gemv"]
    source = edited(reference(exercise), "\n@tilelang.jit", FLAT)
    for edit in edits:
        source = edited(source, *edit)
    result = judge(pool, exercise, source, exercise.listed[:1])
    assert result.verdict == verdict, explained(result)
    assert any("both called `flat`" in each.message for each in result.findings) == (verdict == "fail")
