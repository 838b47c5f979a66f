"""NineToothed's generated Triton, once it is rewritten for reading, computes what it did."""

import ast

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from support import capture, reference
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import cases_for, input_bytes, input_values, volume
from tilecamp.languages.triton.index_algebra import parsed, simplified
from tilecamp.languages.triton.readable import readable
from tilecamp.simulator.client import Simulator

EXPRESSIONS = st.recursive(
    st.sampled_from(["0", "1", "2", "64", "a_size_0", "b_size_1", "a_index_0", "(a_size_0 - 1)"]),
    lambda parts: st.one_of(
        st.builds("({} {} {})".format, parts, st.sampled_from("+-*"), parts),
        st.builds(
            "({} {} {})".format, parts, st.sampled_from(["//", "%"]), st.sampled_from(["1", "64", "a_size_0"])
        ),
    ),
)


class tl:
    cdiv = staticmethod(lambda size, tile: -(-size // tile))


@given(EXPRESSIONS, st.integers(1, 200), st.integers(1, 200), st.integers(0, 9))
def test_a_simplified_index_has_the_same_value(text, a_size_0, b_size_1, a_index_0):
    names = {"tl": tl, "a_size_0": a_size_0, "b_size_1": b_size_1, "a_index_0": a_index_0}
    assert eval(ast.unparse(simplified(parsed(text))), names) == eval(text, names)


def test_a_count_of_tiles_is_spelled_as_one():
    count = parsed("(a_size_0 - (WIDTH - 1) - 1 + WIDTH - 1) // WIDTH + 1 - 1 + 1")
    assert ast.unparse(simplified(count)) == "tl.cdiv(a_size_0, WIDTH)"


def paced():
    for name, exercise in EXERCISES.items():
        if exercise.language == "ninetoothed":
            yield pytest.param(name, marks=[] if name == "nt_broadcast" else pytest.mark.slow)


@pytest.mark.parametrize("name", [*paced()])
def test_a_rewritten_reference_gives_the_same_bytes(pool, name):
    exercise = EXERCISES[name]
    drawn = cases_for(exercise, 0)[len(exercise.listed) :]
    with Simulator(pool, exercise.language, "sm_90") as simulator:
        for case in sorted(drawn, key=volume)[:3]:
            program = capture(pool, exercise, reference(exercise), case).program
            texts = [readable(each) for each in program.kernels]
            assert all(
                len(text) < len(each.source) / 2 for text, each in zip(texts, program.kernels, strict=True)
            )
            assert "ninetoothed" not in "".join(texts)
            sources = (text.replace("@triton.jit\n", "").replace("tl.", "triton.language.") for text in texts)
            kernels = tuple(
                replace(each, source=next(sources), sites={}, tensor_names={}) for each in program.kernels
            )
            inputs = input_bytes(exercise, case, input_values(exercise, case))
            before, after = (
                simulator.replay(each, inputs) for each in (program, replace(program, kernels=kernels))
            )
            assert after.outcome.finished, after.outcome.clues
            assert all(map(np.array_equal, before.outputs, after.outputs))
