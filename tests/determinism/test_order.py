"""The deterministic exercise fails exactly the answers whose bits depend on who comes first."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedding_answers import ORDER_DEPENDENT, REPEATABLE, answer
from support import SIMULATOR, edited, explained, hand_in, judge, kinds, reference
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import cases_for, input_values, least_bytes
from tilecamp.exercises.spec import Case
from tilecamp.judge.examiner import Examiner

ATOMIC = EXERCISES["tl_embedding_backward_atomic"]
DETERMINISTIC = EXERCISES["tl_embedding_backward_deterministic"]
SMALL = [Case({"N": 48, "D": 32, "V": 3}, DETERMINISTIC.listed[0].options)]


@pytest.mark.parametrize("name", ORDER_DEPENDENT)
def test_an_answer_that_depends_on_order_fails_at_its_atomic(pool, name):
    words, body = ORDER_DEPENDENT[name]
    result = judge(pool, DETERMINISTIC, answer(body), SMALL)
    assert (result.verdict, kinds(result)) == ("fail", ["nondeterministic"]), explained(result)
    assert words in result.findings[0].source


@pytest.mark.parametrize(
    "name", [name if "atomics" in name else pytest.param(name, marks=pytest.mark.slow) for name in REPEATABLE]
)
def test_an_answer_whose_bits_repeat_passes_with_or_without_atomics(pool, name):
    result = judge(pool, DETERMINISTIC, answer(REPEATABLE[name]), SMALL)
    assert (result.verdict, kinds(result)) == ("pass", []), explained(result)


@pytest.mark.slow
def test_the_atomic_reference_earns_nothing_as_the_deterministic_answer(pool):
    source = reference(ATOMIC).replace("_atomic(", "_deterministic(").replace("BLOCK_N", "BLOCK_V")
    result = judge(pool, DETERMINISTIC, source)
    assert (result.points, kinds(result)) == (0, ["nondeterministic"]), explained(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("exercise", "old", "new", "words"),
    [
        (ATOMIC, "+ j] = 0", "+ j] += 0", "before anything has written"),
        (
            ATOMIC,
            "T.atomic_add(grad_weight[indices[token], column], grad_output[token, column])",
            "grad_weight[indices[token], column] += grad_output[token, column]",
            "lock",
        ),
        (DETERMINISTIC, "T.ceildiv(N, STRETCH)", "N // STRETCH", "should be"),
        (DETERMINISTIC, "j] += grad_output", "j] = grad_output", "should be"),
    ],
)
def test_a_mistake_fails_and_is_explained(pool, exercise, old, new, words):
    result = judge(pool, exercise, edited(reference(exercise), old, new), exercise.listed[2:3])
    assert result.verdict == "fail", explained(result)
    assert any(words in each.message and each.line for each in result.findings), explained(result)


@pytest.mark.slow
def test_the_plainest_answer_moves_as_many_bytes_as_a_log_must_show(pool):
    source, case = answer(REPEATABLE["a plain walk over the tokens"]), DETERMINISTIC.benchmark.rows[0]
    with Examiner(pool, DETERMINISTIC, hand_in(DETERMINISTIC, source), SIMULATOR) as examiner:
        (trial,) = examiner.examine([case])
    assert trial.verdict == "pass"
    assert trial.outcome.bytes_moved >= least_bytes(DETERMINISTIC, case)


@given(st.integers(0, 1 << 64))
def test_indices_name_rows_of_the_table_and_the_reference_adds_each_token_once(seed):
    case = cases_for(ATOMIC, seed)[seed % 8]
    weight, indices, gradients = input_values(ATOMIC, case)
    assert 0 <= indices.min() <= indices.max() < case.sizes["V"]
    expected = np.zeros(weight.shape)
    np.add.at(expected, indices, gradients)
    np.testing.assert_allclose(
        ATOMIC.reference(weight, indices, gradients.astype(np.float64)), expected, atol=1e-9
    )
