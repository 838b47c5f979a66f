"""A wrong output is described by the kind of mistake that makes it."""

import numpy as np
import pytest

from support import spec
from tilecamp.exercises.cases import input_values
from tilecamp.exercises.spec import Case
from tilecamp.judge.compare import Expectation
from tilecamp.judge.patterns import diagnose
from tilecamp.records.clues import Site
from tilecamp.records.dtypes import DTYPES
from tilecamp.records.outcome import LaunchShape, Outcome

GEMM = spec("tl_gemm")
CASE = Case({"M": 150, "N": 150, "K": 8}, {"BLOCK_N": 64, "BLOCK_M": 64})
EXPECTATION = Expectation(GEMM, input_values(GEMM, CASE))
RIGHT = EXPECTATION.values[0].astype(np.float32)
POISON = np.frombuffer(b"\xff" * 4, np.float32)[0]


def spoiled(where, value):
    output = RIGHT.copy()
    output[where] = value
    return output


@pytest.mark.parametrize(
    ("output", "key", "values"),
    [
        (spoiled(np.s_[128:], POISON), "unwritten", {"where": "[128:150, 0:150]", "count": "3300"}),
        (spoiled(np.s_[::2], POISON), "unwritten", {"where": "[0, 0], [0, 1], [0, 2], [0, 3], …"}),
        (spoiled(..., POISON), "unwritten_all", {}),
        (spoiled((3, 4), np.nan), "wrong_not_finite", {"element": "C[3, 4]", "got": "nan"}),
        (spoiled((3, 4), np.inf), "wrong_not_finite", {"count": "1"}),
        (spoiled(..., 0), "wrong_constant", {}),
        (RIGHT.T.copy(), "wrong_transposed", {}),
        (RIGHT * -0.5, "wrong_factor", {"factor": "-0.5"}),
        (RIGHT * -0.9998, "wrong_factor", {"factor": "-1"}),
        (RIGHT * 1.05, "wrong_slight_factor", {"factor": "1.05"}),
        (RIGHT * np.linspace(2, 3, 150, dtype=np.float32)[:, None], "wrong_row_factor", {"factor": "2"}),
        (RIGHT.astype(np.float16).astype(np.float32), "wrong_precision", {}),
        (spoiled(np.s_[:, 128:], 9), "wrong_tail", {"where": "[0:150, 128:150]"}),
        (spoiled(np.s_[64:128, :64], 9), "wrong_one_block", {"where": "[64:128, 0:64]"}),
        (spoiled(np.s_[64:], 9), "wrong_after_first_block", {}),
        (np.abs(RIGHT), "wrong_values", {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_pattern(output, key, values):
    (found,) = diagnose(CASE, EXPECTATION, EXPECTATION.compare(output), Outcome(finished=True))
    assert found.key == key
    assert values.items() <= found.values.items()


@pytest.mark.parametrize(("rows", "key"), [(5, "wrong_values"), (16, "wrong_one_block")])
def test_a_block_is_blamed_only_if_enough_is_right_outside_it(rows, key):
    gemv, case = spec("tl_gemv"), Case({"N": rows, "K": 64})
    expectation = Expectation(gemv, input_values(gemv, case))
    output = expectation.values[0].astype(DTYPES["bfloat16"])
    output[:4] = [50, -60, 70, -80]
    outcome = Outcome(finished=True, launches=(LaunchShape((-(-rows // 4),), Site("gemv.py", 7), 4),))
    (found,) = diagnose(case, expectation, expectation.compare(output), outcome)
    assert found.key == key


def test_a_short_grid_is_blamed_on_the_line_that_chose_it():
    outcome = Outcome(finished=True, launches=(LaunchShape((2, 2), Site("solution.py", 7), 4096),))
    (found,) = diagnose(CASE, EXPECTATION, EXPECTATION.compare(spoiled(np.s_[128:], POISON)), outcome)
    assert (found.key, found.site.line, found.values["grid"]) == ("unwritten_edge", 7, "(2, 2)")


def test_a_halved_axis_is_not_taken_for_a_summed_one():
    packed, case = spec("nt_swiglu_packed"), Case({"M": 3, "N": 200})
    expectation = Expectation(packed, input_values(packed, case))
    result = expectation.compare(-expectation.values[0])
    assert diagnose(case, expectation, result, Outcome(finished=True))[0].key == "wrong_factor"


@pytest.mark.parametrize(
    ("factors", "key"), [([3] * 4, "wrong_factor"), ([2, 3, 5, 7], "wrong_row_factor")], ids=["one", "rows"]
)
def test_a_factor_shows_through_bfloat16_rounding_and_a_row_of_zeros(factors, key):
    norm, case = spec("tl_rms_norm"), Case({"M": 4, "N": 100}, values="faint", scalars={"eps": 1e-5})
    expectation = Expectation(norm, input_values(norm, case), (1e-5,))
    output = (expectation.values[0] * np.array(factors)[:, None]).astype(DTYPES["bfloat16"])
    assert diagnose(case, expectation, expectation.compare(output), Outcome(finished=True))[0].key == key


def test_a_factor_of_one_is_not_told():
    output = RIGHT.copy()
    output[np.abs(RIGHT) < 3e-5 * np.abs(RIGHT).max()] += 5e-5 * np.abs(RIGHT).max()
    result = EXPECTATION.compare(output)
    assert not result.right
    assert "factor" not in diagnose(CASE, EXPECTATION, result, Outcome(finished=True))[0].values
