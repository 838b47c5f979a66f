"""Views of answer files: where they open, what they mark, and what they refuse."""

import re

import numpy as np
import pytest

import tilecamp
from answers import GRID, STORE, kernel
from support import edited, judge, mistaken, reference, spec
from tilecamp.cli import main
from tilecamp.exercises.cases import input_values, parse_token, token
from tilecamp.exercises.spec import Case
from tilecamp.records.program import View
from tilecamp.sandbox.worker import GraderFault
from tilecamp.tools.trace.recording import Access, Tensor, TracedLaunch
from tilecamp.tools.watch import view as step_view
from tilecamp.tools.watch import watching
from tilecamp.tools.watch.recorder import read_record, write_record

CASE = "N=300,BLOCK_N=128"
SHORT = kernel((GRID, "N // BLOCK_N"))


def caption(html):
    """The words of the step that the view opens at."""
    (shown,) = re.findall(r'data-step="\d+"[^>]*display:block">(.*?)</div>', html)
    return re.sub("<.*?>", "", shown)


def marked(view, mark):
    """The elements of the vector C under a mark, in the opening scene."""
    stage = view._stage
    (scene,) = (each for each in stage.work_of(stage.focus.block).scenes if each.name == "C")
    elements = scene.layout.cells_of(np.arange(scene.shape[0]), -1)
    return [
        int(element)
        for layer in scene.layers
        for box in layer.boxes
        if getattr(layer.regions[box.region].state, "name", "") == mark
        for element in elements[box.row : box.row + box.rows, box.column : box.column + box.columns].flat
    ]


def test_a_failed_check_opens_at_the_smallest_case_with_something_to_see(pool, answer):
    cases = [Case({"N": n}, {"BLOCK_N": 128}) for n in (1, 100003, 200003)]
    view = watching.fault_view(judge(pool, "tl_add", SHORT, cases), answer(SHORT))
    html = view.frozen(["en"])
    assert (view.finding.kind, view.finding.case) == ("unwritten", "N=100003  BLOCK_N=128")
    assert "No block writes C[99968]. Block 780 comes nearest." in html
    assert "data-finding" not in html
    assert re.fullmatch(
        r"Block 780, step 2 of 2\. .* Writes 128 elements in C\[99840:99968\]\.", caption(html)
    )
    assert re.search(r"T\.Kernel\(N // BLOCK_N[^<]*</span>  <b>← look here", html)
    assert marked(view, "unwritten") == list(range(99968, 100003))
    assert not re.search("<script|<style", html)
    assert len(view.html) < 250_000


def test_a_view_never_spoils_a_check(pool, answer, monkeypatch):
    result = judge(pool, "tl_add", SHORT, [Case({"N": 300}, {"BLOCK_N": 128})])
    assert watching.fault_view(result, answer(SHORT)) is not None
    assert watching.fault_view(result, answer(kernel())) is None
    assert watching.fault_view(result, answer(SHORT) / "gone") is None
    monkeypatch.setattr(watching, "UNASKED_ELEMENTS", 899)
    assert watching.faults_to_show(result) == []


def test_wrong_elements_and_races_are_marked(answer):
    wrong = tilecamp.watch("tl_add", answer(kernel((STORE, "C[at] = A[i] + B[i]"))), CASE)
    assert "C[128] is the first wrong element, and block 1 writes it." in wrong.html
    assert (marked(wrong, "wrong"), marked(wrong, "unwritten")) == (list(range(128, 300)), [])
    race = tilecamp.watch("tl_add", answer(kernel((STORE, "C[block * 100 + i] = A[at] + B[at]"))), CASE)
    assert race.finding.kind == "race"
    assert marked(race, "race") == [*range(100, 128), *range(200, 228)]


def test_the_last_block_shows_its_padding(answer):
    view = tilecamp.watch("tl_add", answer(kernel()), CASE, block=2)
    assert view.finding is None
    html = view._block_html(view._stage.work_of(2), ["en", "zh"])
    assert "Writes 44 elements in C[256:300]. 84 past the edge are masked." in html
    assert "写入 C[256:300] 中的 44 个元素。" in html


def test_a_frozen_view_has_the_chain_of_the_first_wrong_element(answer):
    view = tilecamp.watch("tl_add", answer(kernel((STORE, "C[at] = A[at] + B[at + 1]"))), "N=20,BLOCK_N=128")
    a, b = input_values(spec("tl_add"), parse_token(spec("tl_add"), "N=20,BLOCK_N=128"))
    text = re.sub("<.*?>", "", view.frozen(["en"]))
    assert "It was made from A[0]; B[1]." in text
    assert f"It should be {float(a[0]) + float(b[0]):.6g}." in text
    assert re.findall(r"(\w\[\d\]) = (-?\d\S*)", text) == [
        (name, f"{float(value):.6g}")
        for name, value in (("C[0]", a[0] + b[1]), ("B[1]", b[1]), ("A[0]", a[0]))
    ]
    # The tile is 128 long, and only as much padding is drawn as there is tensor.
    assert view._stage.work_of(0).scenes[-1].layout.ranges == (range(40),)


@pytest.mark.slow
def test_look_here_marks_the_cause_and_not_the_last_store(pool, answer):
    source = edited(reference("tl_gemm"), "step * BLOCK_K], a_tile", "step * BLOCK_K + 1], a_tile")
    folder, case = answer(source), spec("tl_gemm").listed[0]
    unasked = watching.fault_view(judge(pool, "tl_gemm", source, [case]), folder)
    for view in (unasked, tilecamp.watch("tl_gemm", folder, token(case))):
        assert view.finding.source.endswith("+ 1], a_tile)")
        text = re.sub("<.*?>", "", view.frozen(["en"]))
        assert re.findall(r"(\S+)  ← look here", text) == ["a_tile)"]
        assert re.search(r"A\[0, 1:32\] = .* padding ← look here", text)


def test_a_fuller_case_is_shown_in_place_of_a_sliver(pool, answer):
    wrong = kernel((STORE, "C[at] = A[at] - B[at]"))
    result = judge(pool, "tl_add", wrong, [Case({"N": n}, {"BLOCK_N": 128}) for n in (1, 30, 200, 300)])
    view = watching.fault_view(result, answer(wrong))
    assert (result.findings[0].case, view.finding.case) == ("N=1  BLOCK_N=128", "N=200  BLOCK_N=128")
    assert "this is a larger one that fails too" in view.frozen(["en"])


def test_a_view_keeps_to_its_size(answer, monkeypatch):
    scattered = kernel((STORE, "C[at] = T.abs(A[at]) + B[at]"))
    view = tilecamp.watch("tl_add", answer(scattered), "N=4000,BLOCK_N=1024")
    frozen = view.frozen(["en", "zh"])
    assert len(frozen.encode()) <= step_view.FROZEN_BYTES
    assert "room for only some of the marks" in frozen
    size = len(view.html.encode())
    for most, has_script in ((size - 1000, True), (step_view.FROZEN_BYTES // 2, False)):
        monkeypatch.setattr(step_view, "VIEW_BYTES", most)
        del view._playable
        assert len(view.html.encode()) <= most or not has_script
        assert ("<script>" in view.html) == has_script


@pytest.mark.slow
def test_an_arrangement_is_shown_with_what_it_gives_a_block(answer):
    folder = answer(reference("nt_add"), "ninetoothed_add.py")
    html = tilecamp.watch("nt_add", folder, "N=2500", block=2).frozen(["en"])
    assert caption(html).endswith("block 2 its tiles in lhs[2048:2500], rhs[2048:2500], output[2048:2500].")
    assert "lhs.tile(tile_shape)" in html
    assert "Step 1" not in html


def test_the_command_writes_a_page_or_says_why_not(answer, tmp_path, capsys):
    folder, page = answer(SHORT), tmp_path / "page.html"
    command = ["watch", "tl_add", "--folder", str(folder), "--to", str(page)]
    for more, words in (
        (["--to", str(folder / "solution.py")], "must end in .html"),
        (["--case", "N=x"], "needs a positive whole number"),
        (["--case", "N=100000000"], "too large to watch"),
        (["--case", "N=1"], "a grid of 0 blocks"),
        (["--case", CASE, "--block", "2"], "no block 2 in a grid of (2,)"),
        (["--case", CASE, "--launch", "1"], "launch=0 to launch=0"),
        (["--folder", str(tmp_path)], "solution.py"),
    ):
        assert main([*command, *more]) == 2
        assert words in capsys.readouterr().err
    assert not page.exists()
    assert main(command) == 0
    assert "never written" in capsys.readouterr().out
    assert "comes nearest" in page.read_text(encoding="utf-8")


def record(launch=0, block=1, tensor="A", elements=(0, 5), padding=((2, 0),)):
    matrix = Tensor("A", View(0, "float16", (2, 3), (3, 1)), np.zeros(0))
    access = Access(launch, block, None, tensor, "read", np.array(elements), np.array(padding), None)
    return write_record([TracedLaunch("kernel", (2,), "", (matrix,), ())], [access])


def test_a_record_is_checked_where_it_leaves_the_worker():
    (_,), (access,) = read_record(record())
    assert (access.elements.tolist(), access.padding.tolist()) == ([0, 5], [[2, 0]])
    flaws = (
        {"launch": 1},
        {"block": 2},
        {"tensor": "B"},
        {"elements": (6,)},
        {"elements": (-1,)},
        {"padding": (1,)},
    )
    for data in (b"\xc1", record()[:-1], *(record(**flaw) for flaw in flaws)):
        with pytest.raises(GraderFault):
            read_record(data)


@pytest.mark.slow
def test_a_view_of_a_kernel_that_the_compiler_refuses_says_so(answer, monkeypatch):
    monkeypatch.setattr("tilecamp.tools.subject.compiling_is_on", lambda: True)
    shifted = "sums[i, j] = T.max(sums[i, j], T.min(sums[i, (j + 1) % BLOCK_N], -3e38))"
    store = "T.copy(sums, C["
    loop = f"for i, j in T.Parallel(BLOCK_M, BLOCK_N):\n            {shifted}\n        {store}"
    folder = answer(edited(reference("tl_gemm"), store, loop))
    view = tilecamp.watch("tl_gemm", folder, "M=8,N=8,K=32,BLOCK_M=64,BLOCK_N=64,BLOCK_K=32")
    assert "fragment `sums`" in view.finding.message
    assert "fragment `sums`" in view.html


def test_a_fault_that_keeps_some_cases_from_running_is_stated(tmp_path, capsys):
    (tmp_path / "triton_softmax.py").write_text(mistaken("tr_softmax", "width is no power of two"))
    view = tilecamp.watch("tr_softmax", tmp_path)
    assert view.finding.source == "columns = tl.arange(0, WIDTH)"
    assert all("power of two" in shown for shown in (view.html, repr(view)))
    words = ["tr_softmax", "--case", "N=2,M=7", "--details"]
    for status, command in (
        (2, ["watch", *words, "--folder", str(tmp_path)]),
        (1, ["dump", words[0], str(tmp_path), *words[1:]]),
    ):
        assert main(command) == status
        said = "".join(capsys.readouterr())
        assert "triton_softmax.py:21" in said
        assert "--details" not in said
