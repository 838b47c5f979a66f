"""Cases, tokens, tolerances and credit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import judge, kinds, mistaken, reference
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import cases_for, input_values, parse_token, scalar_values, token
from tilecamp.exercises.spec import Case
from tilecamp.judge.compare import Expectation
from tilecamp.records.dtypes import DTYPES


def test_credit_is_by_groups_and_the_smallest_failing_case_is_shown(pool):
    result = judge(pool, "tl_add", mistaken("tl_add", "grid rounds down"))
    earned = {group.name: group.points for group in result.groups}
    assert earned == {"whole_blocks": 3, "one_block": 0, "last_block": 0, "drawn": 0}
    assert result.points == 3
    assert result.findings[0].case.startswith("N=1  ")


def test_an_ignored_block_size_only_warns(pool):
    result = judge(
        pool, "tl_add", reference("tl_add").replace("    N = T.const", "    BLOCK_N = 256\n    N = T.const")
    )
    assert (result.verdict, kinds(result)) == ("pass", ["option_ignored"])


def test_the_hash_ignores_comments_and_names_but_not_the_kernel(pool):
    source = reference("tl_add")
    cosmetic = "# moved down\n\n" + source.replace("index", "where")
    one, same, other = (
        judge(pool, "tl_add", text).kernel_hash
        for text in (source, cosmetic, source.replace("threads=128", "threads=64"))
    )
    assert one == same != other


@given(st.sampled_from(list(EXERCISES.values())), st.integers(0, 1 << 128), st.booleans())
def test_a_token_gives_back_its_case_without_the_seed(exercise, seed, full):
    for case in cases_for(exercise, seed, full):
        again = parse_token(exercise, token(case))
        assert replace(again, group=case.group) == case
        assert case.group in exercise.groups


@given(st.integers(0, 1 << 64))
def test_drawn_sizes_stay_in_their_ranges(seed):
    def sizes(exercise, full):
        return [case.sizes["N"] for case in cases_for(EXERCISES[exercise], seed, full)]

    assert max(sizes("tl_add", False)) == max(sizes("nt_add", True)) == 1 << 20
    assert min(sizes("nt_add", False)) >= 1
    assert max(sizes("nt_add", False)) < 131072


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("exercise", EXERCISES.values(), ids=EXERCISES)
def test_the_rounded_reference_is_within_tolerance_and_zeros_are_not(exercise, seed):
    for case in cases_for(exercise, seed):
        expectation = Expectation(exercise, input_values(exercise, case), scalar_values(case))
        results = zip(expectation.values, exercise.results, strict=True)
        rounded = [values.astype(DTYPES[each.dtype]) for values, each in results]
        assert expectation.compare(*rounded).right
        assert not expectation.compare(*map(np.zeros_like, rounded)).right


def test_a_constant_softmax_passes_a_flat_tolerance_and_fails_ours():
    exercise = EXERCISES["tl_softmax"]
    expectation = Expectation(exercise, input_values(exercise, Case({"N": 4, "M": 4096})))
    constant = np.full((4, 4096), 1 / 4096, np.float32)
    assert np.allclose(constant, expectation.values[0], atol=1e-2)
    assert expectation.compare(constant).each[0].wrong.mean() > 0.99


@pytest.mark.parametrize(
    "text", ["", "N=", "N=0", "N=-3", "N=1.5", "N=5,Q=1", "N=5,values=odd", "N=5,transposed=A", "N=999999999"]
)
def test_a_bad_token_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        parse_token(EXERCISES["tl_add"], text)


def test_a_size_that_is_a_scalar_too_is_typed_once_and_must_suit_the_others():
    top_k = EXERCISES["tl_warp_top_k"]
    case = parse_token(top_k, token(parse_token(top_k, "N=2,K=3,M=4")))
    assert (case.sizes["K"], scalar_values(case)) == (3, (3.0,))
    with pytest.raises(ValueError, match="K may be at most M"):
        parse_token(top_k, "N=2,K=5,M=4")


@pytest.mark.parametrize(
    ("text", "said"),
    [("R=2", "G 必须是正整数"), ("R=8,G=4,D=16,K=64,S=4", "G 不能大于"), ("Q=1", "不认识 'Q'")],
)
def test_a_bad_token_is_explained_in_the_students_language(monkeypatch, text, said):
    monkeypatch.setenv("TILECAMP_LANG", "zh")
    with pytest.raises(ValueError, match=said):
        parse_token(EXERCISES["tl_qkv_rope"], text)
