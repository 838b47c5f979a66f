"""A copy of a published answer is flagged, and keeps its points. Honest answers are left alone."""

import ast
import re

import pytest

from answer_styles import HONEST, changed
from support import ROOT, reference
from tilecamp.capture.hand_in import HandIn
from tilecamp.classroom.authoring.fingerprinting import fingerprints_in
from tilecamp.classroom.authoring.stubs import without_answers
from tilecamp.classroom.grading.published import FOLDER, Fingerprints, published_match
from tilecamp.cli import main
from tilecamp.exercises import EXERCISES
from tilecamp.records.stored import read_stored

SOFTMAX = "solutions/task3/solution.py"


def match(exercise, source, **helpers):
    sources = {EXERCISES[exercise].file: source} | {f"{name}.py": text for name, text in helpers.items()}
    return published_match(EXERCISES[exercise], HandIn(sources))


def disguised(source):
    """With every variable renamed, other comments, and other spacing."""
    tree = ast.parse(source)
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    assigned = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    assigned -= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    for node in names:
        node.id = f"my_{node.id}" if node.id in assigned else node.id
    return ast.unparse(tree).replace("\n", "\n\n# All my own work.\n")


def fingerprints(name):
    return read_stored((FOLDER / name).read_bytes(), Fingerprints, 1).answers


def test_the_fingerprints_are_current():
    stored = (FOLDER / "current.json").read_text("utf-8")
    assert stored == fingerprints_in(ROOT), "run: python scripts/generate_course.py"


def test_fingerprints_hold_only_hashes():
    for path in FOLDER.iterdir():
        assert all(re.fullmatch(r"([0-9a-f]{8} ?)+", each.runs) for each in fingerprints(path.name))


def test_no_disguise_hides_a_reference_or_a_faster_answer():
    published = fingerprints("current.json")
    assert {each.path for each in published} >= {
        path.relative_to(ROOT).as_posix() for path in (ROOT / "benchmarks" / "fast").glob("*.py")
    }
    for each in published:
        assert match(each.exercise, disguised((ROOT / each.path).read_text("utf-8")))
        assert not match(each.exercise, without_answers(reference(each.exercise), ""))


def test_a_small_edit_more_code_or_a_helper_file_does_not_hide_one():
    # An edit may leave it nearer to an earlier release's fingerprint of the same file.
    assert match("tl_softmax", changed("tl_softmax", "threads=256", "threads=128")).startswith(SOFTMAX)
    assert match("tl_softmax", reference("tl_softmax") + reference("tl_flash_attention")) == SOFTMAX
    assert match("tl_softmax", "from mine import tl_softmax", mine=reference("tl_softmax")) == SOFTMAX


def test_a_reference_that_only_an_earlier_release_had_is_known():
    now = reference("tl_gemm_tuned")
    earlier = now[: now.index("    stages, stage_bytes")] + (
        "    return gemm(A, B, BLOCK_M=rows, BLOCK_N=columns, BLOCK_K=64, threads=2 * rows, num_stages=4)\n"
    )
    assert match("tl_gemm_tuned", earlier) == "solutions/task4/gemm_tuned.py (0.1.0)"


def test_one_natural_answer_is_never_flagged():
    starters = [each.id for each in EXERCISES.values() if each.starts_written]
    for name in ("tl_copy", "nt_copy", "tl_add", "nt_add", "tl_gemm", "nt_softmax", *starters):
        assert not match(name, reference(name)), name


def test_honest_answers_in_other_styles_are_not_flagged():
    # The first is the reference with one arrival moved, and the second calls the reference itself.
    flagged = [name for name, (exercise, source) in HONEST.items() if match(exercise, source)]
    assert flagged == ["a slot given back one step later", "padded tokens"]
    kernels = [*ROOT.glob("tests/corpus/kernels/*.py"), *ROOT.glob("tests/capstone/operators/**/*.py")]
    everything = {path.stem: path.read_text("utf-8") for path in kernels}
    for name in ("tl_softmax", "tl_rms_norm", "nt_gemm", "llama_swiglu", "llama_rope"):
        assert not match(name, f"import {', '.join(everything)}", **everything), name


@pytest.mark.parametrize("source", ["", "def (", "\0", "(" * 5000])
def test_what_is_not_python_matches_nothing(source):
    assert not match("tl_softmax", source)


@pytest.mark.slow
def test_a_copy_keeps_its_points_and_asks_for_a_look(course, monkeypatch, capsys):
    copy = {"rms_norm.py": disguised(reference("tl_rms_norm"))}
    course.hand_in("ann", copy, "task6")
    assert "tl_rms_norm matches the published answer" in course.nbgrader("autograde", "task6").stdout
    assert course.marks("ann", "task6")["tl_rms_norm"] == EXERCISES["tl_rms_norm"].points
    assert course.flagged("ann", "task6") == {"tl_rms_norm"}

    course.nbgrader("generate_feedback", "task6")
    page = course.feedback("ann", "task6")
    assert "can happen in honest work" in page
    assert "solutions/task6" not in page
    monkeypatch.chdir(course.root)
    main(["explain", "ann", "task6", "--no-run"])
    assert "solutions/task6/rms_norm.py" in capsys.readouterr().out

    course.mark_by_hand("ann", "tl_rms_norm", 10, task="task6")
    course.nbgrader("autograde", "task6")
    assert not course.flagged("ann", "task6")
    course.hand_in("bo", {"rms_norm.py": "raise SystemExit\n" + copy["rms_norm.py"]}, "task6")
    course.nbgrader("autograde", "task6")
    assert not course.flagged("bo", "task6")
