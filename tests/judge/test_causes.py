"""A wrong result is shown at its cause, or at no line if none is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from answers import STORE, kernel
from support import edited, explained, judge, kinds, mistaken, reference, spec
from tilecamp import limits
from tilecamp.authoring import Case, Exercise, Operand
from tilecamp.exercises.cases import parse_token
from tilecamp.exercises.results import Reference
from tilecamp.judge.needs import Needs, Unknowable
from tilecamp.simulator.client import Simulator
from triton_exercises import SOFTMAX, source_of

ADD = Case({"N": 300}, {"BLOCK_N": 128})
GEMM = "M=8,N=8,K=64,BLOCK_M=64,BLOCK_N=64,BLOCK_K=32"
FLASH = "B=1,H=1,S=109,D=32,BLOCK_M=64,BLOCK_N=64"
ROWS = "N=3,M=300,BLOCK_N=8,BLOCK_M=128"


def first(pool, exercise, source, case):
    case = parse_token(spec(exercise), case) if isinstance(case, str) else case
    result = judge(pool, exercise, source, [case])
    assert result.verdict == "fail", explained(result)
    assert result.findings[0].zh.message != result.findings[0].message
    return result.findings[0]


def test_a_read_one_place_on_is_shown_with_what_is_needed(pool):
    found = first(pool, "tl_add", kernel((STORE, "x = B[at + 1]\n            C[at] = A[at] + x")), ADD)
    assert (found.kind, found.source) == ("wrong_values", "x = B[at + 1]")
    assert found.message.endswith("It used B[1], and needs B[0].")
    assert "Blocks and threads" in found.lesson


def test_a_wrong_formula_marks_no_line_and_cites_no_lesson_on_blocks(pool):
    found = first(pool, "tl_add", kernel(("A[at] + B[at]", "A[at] - B[at]")), ADD)
    assert (found.file, found.line) == (None, None)
    assert found.message.endswith("No line is known to be the cause.")
    assert "Looking inside" in found.lesson


def test_a_slip_in_plain_python_cites_no_lesson(pool):
    found = first(pool, "tl_add", kernel(("A[at] + B[at]", "A[at] + missing")), ADD)
    assert (found.kind, found.lesson) == ("exception", "")


def test_only_one_failing_case_is_followed_and_no_passing_one(pool, monkeypatch):
    follow, sizes = Simulator.follow, []

    def counted(self, program, *rest):
        sizes.append(program.outputs[0].size)
        return follow(self, program, *rest)

    monkeypatch.setattr(Simulator, "follow", counted)
    cases = [ADD, replace(ADD, sizes={"N": 7})]
    assert judge(pool, "tl_add", kernel(), cases).verdict == "pass"
    assert judge(pool, "tl_add", kernel(("A[at] + B[at]", "A[at]")), cases).verdict == "fail"
    assert sizes == [7]


# exercise, case, (old, new), the start of the line that is blamed, words in the message
CAUSES = {
    "a tile one place on": (
        "tl_gemm",
        GEMM,
        ("step * BLOCK_K], a_tile", "step * BLOCK_K + 1], a_tile"),
        "T.copy(A[",
        "It used A[0, 1:64] and 1 element of padding, and needs A[0, 0:64].",
    ),
    "the same, where the missing term is zero": (
        "tl_gemm",
        "M=41,N=4,K=58,BLOCK_N=128,BLOCK_M=64,BLOCK_K=32,values=mixed,data=498319154",
        ("step * BLOCK_K], a_tile", "step * BLOCK_K + 1], a_tile"),
        "T.copy(A[",
        "It used A[0, 1:58], and needs A[0, 0:58].",
    ),
    "a loop that stops early": (
        "tl_row_sum",
        ROWS,
        ("T.ceildiv(M, BLOCK_M)", "M // BLOCK_M"),
        "T.copy(A[",
        "It used A[0, 0:256], and needs A[0, 0:300].",
    ),
    "a sum that starts again": (
        "tl_row_sum",
        ROWS,
        (", clear=False)", ")"),
        "T.reduce_sum(",
        "overwrites `row_sum` while that still holds what came from A[0, 0:256].",
    ),
    "a narrow tile": (
        "tl_row_sum",
        ROWS,
        ("BLOCK_M), T.float32", "BLOCK_M), T.bfloat16"),
        "T.copy(A[",
        "Most is lost on this line, in bfloat16.",
    ),
    "no product": ("tl_gemm", GEMM, ("T.gemm(a_tile, b_tile, sums)", "pass"), "T.clear(", "reads A[0, 0:64]"),
    "no store": (
        "tl_row_sum",
        ROWS,
        ("T.copy(row_sum, B[block * BLOCK_N])", "T.clear(tile)"),
        "T.clear(t",
        "ends",
    ),
    "half of the stores": (
        "tl_rope",
        "B=1,S=2,H=1,D=8",
        ("output[batch, position, head, HALF + i] =", "unused ="),
        "output[batch, position, head, i] =",
        "this line stores only others",
    ),
    "a short grid": (
        "tl_row_sum",
        ROWS.replace("N=3", "N=19"),
        ("T.ceildiv(N,", "T.floordiv(N,"),
        "with T.K",
        "never",
    ),
    "no epilogue": (
        "tl_gemm_epilogue",
        "M=64,N=64,K=32,BLOCK_N=64,BLOCK_M=64,BLOCK_K=32",
        ("sums[i, j] = T.max(sums[i, j] + bias[column * BLOCK_N + j], 0)", "pass"),
        "T.gemm(",
        "It needs bias[0], and this line makes it from no element of bias.",
    ),
    "more threads than rows": (
        "tl_speed_drawdown",
        "M=100,N=72",
        ("threads=THREADS", "threads=256"),
        "with T.Kernel",
        "along an axis of 128",
    ),
    "no division": (
        "tl_flash_attention",
        FLASH,
        ("mixed[i, d] /= row_sum[i]", "pass"),
        "row_sum[i] =",
        "`row_sum` has no effect on any result",
    ),
    "a variable that starts again": (
        "tr_gemm",
        "M=8,N=8,K=100,BLOCK_M=64,BLOCK_N=64,BLOCK_K=32",
        ("sums += tl", "sums = tl"),
        "sums = tl.dot(",
        "overwrites `sums` while that still holds what came from A[0, 0:96].",
    ),
    "an application that stores nothing": (
        "nt_softmax",
        "N=3,M=7",
        ("output = powers", "result = powers"),
        "result = powers",
        "Nothing was written",
    ),
    "a row with every key masked": (
        "tl_causal_attention",
        FLASH,
        ("j <= first_query + i", "j < first_query + i"),
        "scores[i, j] = T.exp2(",
        "The mistake may be in an earlier one.",
    ),
    "the old maximum is saved too late": (
        "tl_softmax",
        "N=16,M=600,BLOCK_N=16,BLOCK_M=256",
        ("            T.reduce_sum(", "            T.copy(row_max, old_max)\n            T.reduce_sum("),
        "T.copy(row_max, old_max)",
        "reads `row_max` after solution.py:",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CAUSES)
def test_a_cause_is_shown_at_its_line(pool, name):
    exercise, case, edit, line, words = CAUSES[name]
    found = first(pool, exercise, edited(reference(exercise), *edit), case)
    assert found.source.startswith(line), found
    assert words in found.message
    assert ("rounding" in found.message or "dtype" in found.hint) == (name == "a narrow tile")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("exercise", "case", "edit"),
    [
        (
            "tl_flash_attention",
            "B=1,H=1,S=243,D=32,BLOCK_M=64,BLOCK_N=64,values=opposed",
            ("mixed[i, d] *= shrink[i]", "pass"),
        ),
        ("tl_softmax", "N=1,M=1,BLOCK_N=16,BLOCK_M=256", ("/= row_sum[i]", "/= row_max[i]")),
    ],
    ids=["no rescaling", "one element"],
)
def test_an_order_that_is_right_by_chance_is_not_the_cause(pool, exercise, case, edit):
    assert "has changed it" not in first(pool, exercise, edited(reference(exercise), *edit), case).message


@pytest.mark.slow
def test_an_overflow_in_a_padded_row_is_not_blamed(pool):
    divide = "tile[i, j] /= row_sum[i]"
    harmless = "T.copy(row_max, old_max)\n"
    source = edited(reference("tl_softmax"), divide, "tile[i, j] = T.exp(tile[i, j] * 1e9)")
    source = edited(source, "T.annotate_safe_value({A: -T.infinity(T.float32)})", "pass")
    source = edited(
        source,
        harmless,
        "for i, j in T.Parallel(BLOCK_N, BLOCK_M):\n"
        "                tile[i, j] = T.min(tile[i, j], T.abs(1e9 / tile[i, j]))\n"
        f"            {harmless}",
    )
    case = parse_token(spec("tl_softmax"), "N=3,M=256,BLOCK_N=16,BLOCK_M=256")
    result = judge(pool, "tl_softmax", source, [case])
    assert {each.source for each in result.findings} == {"tile[i, j] = T.exp(tile[i, j] * 1e9)"}


def test_close_values_in_a_larger_case_add_nothing_to_a_cause(pool):
    cases = [replace(ADD, sizes={"N": 1}), Case({"N": 1567}, {"BLOCK_N": 256}, values="negative")]
    result = judge(pool, "tl_add", kernel(("A[at] + B[at]", "A[at] + A[at]")), cases)
    assert kinds(result) == ["wrong_values"]


@pytest.mark.slow
def test_padded_keys_are_counted_at_the_line_that_reads_them(pool):
    source = (Path(__file__).parent / "kernels" / "no_key_mask.py.txt").read_text("utf-8")
    found = first(pool, "tl_flash_attention", source, FLASH)
    line = source[: source.index("T.reduce_sum")].count("\n") + 1
    assert found.source.startswith("T.copy(K[")
    assert f"19 padded terms from it entered the sum at flash_attention.py:{line}." in found.message
    assert "What padding holds" in found.lesson


@pytest.mark.slow
def test_a_small_error_of_indexing_is_not_put_down_to_rounding(pool):
    source = edited(reference("tl_row_sum"), "step * BLOCK_M]", "step * BLOCK_M + 1]")
    found = first(pool, "tl_row_sum", source, "N=8,M=2048,BLOCK_N=8,BLOCK_M=128,values=positive")
    assert "though close" in found.message
    assert found.source.startswith("T.copy(A[")
    assert not {"rounding", "dtype"} & {*f"{found.message} {found.hint}".split()}


@pytest.mark.slow
def test_a_tree_of_additions_counts_each_padded_term(pool):
    found = first(pool, "nt_softmax", mistaken("nt_softmax", "zero padding"), "N=3,M=45")
    assert "19 padded terms" in found.message


@pytest.mark.slow
def test_an_instructors_spec_in_triton_needs_nothing_added(pool):
    source = edited(source_of(SOFTMAX), "load(scores + row *", "load(scores + row // 2 *")
    found = first(pool, SOFTMAX, source, SOFTMAX.listed[0])
    assert "It used scores[0, 0:45], and needs scores[1, 0:45]." in found.message
    assert "tl.load" in found.source


@pytest.mark.slow
def test_a_case_that_is_not_followed_says_so_and_still_finds_its_zeros(pool, monkeypatch):
    monkeypatch.setattr(limits, "FOLLOWED_BYTES", 0)
    found = first(pool, "tl_add", kernel(("A[at] + B[at]", "A[at]")), ADD)
    assert found.line is None
    assert "could not follow" in found.message
    case = parse_token(spec("tl_softmax"), "N=3,M=7,BLOCK_N=16,BLOCK_M=256")
    result = judge(pool, "tl_softmax", mistaken("tl_softmax", "zero padding"), [case])
    assert kinds(result) == ["wrong_values", "zero_padding"]


def needs_of(function, values, index):
    operand = Operand("A", tuple("MN"[: values.ndim]), "float32")
    exercise = Exercise(
        id="own",
        task="own",
        file="own.py",
        language="triton",
        inputs=(operand,),
        output=operand,
        reference=function,
        listed=(),
    )
    return Needs(Reference(exercise, [values]), 0, index)


VALUES = np.random.default_rng(0).normal(size=(6, 20))


@pytest.mark.parametrize(
    ("function", "needed"),
    [
        (lambda a: a.cumsum(1), np.s_[2, :8]),
        (lambda a: a - a.max(0), np.s_[:, 7]),
        (lambda a: np.maximum(np.roll(a, 1, 1) - 3, 0), np.s_[2, 6]),
        (lambda a: a + a[:, ::3].sum(1, keepdims=True), np.s_[2, [0, 3, 6, 7, 9, 12, 15, 18]]),
        (lambda a: np.zeros_like(a), np.s_[:0]),
    ],
)
def test_what_a_reference_needs_is_found_by_running_it(function, needed):
    expected = np.zeros(VALUES.shape, bool)
    expected[needed] = True
    assert np.array_equal(needs_of(function, VALUES, (2, 7)).box(0), expected)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sets(st.integers(0, 19), min_size=1))
def test_the_box_holds_all_that_is_needed_and_ends_where_that_does(columns):
    found = np.flatnonzero(needs_of(lambda a: a * 0 + a[[*columns]].sum(), VALUES[0], (0,)).box(0))
    assert columns <= {*found}
    assert (found[0], found[-1]) == (min(columns), max(columns))


def test_the_search_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(limits, "PROBED_VALUES", 50_000)
    with pytest.raises(Unknowable):
        needs_of(np.cumsum, VALUES[0], (9,)).box(0)
