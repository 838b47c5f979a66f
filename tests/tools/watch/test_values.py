"""Values, threads and chains in the step view, in a real Chromium. NumPy says what they should be."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tilecamp
from browser_support import chromium, new_page, serving
from support import edited, reference
from tilecamp.tools.watch.view import VIEW_BYTES

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

NUMBER = r"(-?(?:inf|[\d.]+(?:e[-+]\d+)?))"


class Viewer:
    def __init__(self, page):
        self.page, self.root = page, page.locator(".tilecamp-view")
        self.root.locator(".controls").wait_for()

    def press(self, *keys):
        self.root.focus()
        for key in keys:
            self.page.keyboard.press(key)

    def go_to(self, code, times=1):
        self.press("Home")
        for _ in range(times):
            self.root.locator("[data-line]", has_text=code).click()

    def place(self, name, row, column, rows, columns):
        cells = self.root.locator(f'[data-chip="{name}"] .cells, [data-tensor="{name}"] [data-plan]')
        cells.scroll_into_view_if_needed()
        box = cells.bounding_box()
        return box["x"] + box["width"] * (column + 0.4) / columns, box["y"] + box["height"] * (
            row + 0.4
        ) / rows

    def hover(self, *where):
        self.page.mouse.move(*self.place(*where))
        return self.text(".tip")

    def click(self, *where):
        self.page.mouse.click(*self.place(*where))
        return self.text(".chain")

    def text(self, selector):
        return " ".join(self.root.locator(f"{selector}:visible").inner_text().split())

    def links(self):
        return [" ".join(each.split()) for each in self.root.locator(".link .numbers").all_inner_texts()]


def value(text):
    return float(re.search(f"= {NUMBER}", text)[1])


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def show(browser):
    errors, pages = [], []

    def open_view(path, **options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.goto(path.as_uri())
        return Viewer(page)

    yield open_view
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    subprocess.run(
        [sys.executable, Path(__file__).with_name("traced_views.py"), folder], check=True, cwd=folder
    )
    return folder


@pytest.fixture(scope="module")
def inputs(traced):
    return {name: array.astype(np.float64) for name, array in np.load(traced / "inputs.npz").items()}


def test_an_accumulator_has_its_partial_sums_and_the_threads_of_the_tensor_cores(show, traced, inputs):
    view, a, b = show(traced / "product.html"), inputs["a"], inputs["b"]
    view.go_to("T.gemm")
    assert "step 5 of 11. Sets sums (fragment). Uses a, b, sums." in view.text("[data-step]")
    for row, column in np.random.default_rng(0).integers(0, 64, (6, 2)):
        tip = view.hover("sums", row, column, 64, 64)
        assert tip.startswith(f"sums[{row}, {column}] =")
        assert value(tip) == pytest.approx(a[row, :32] @ b[:32, column], rel=1e-4)
        # PTX's layout of an accumulator: a warp has 16 rows, and four threads share a row.
        assert f"Thread {row // 16 * 32 + row % 8 * 4 + column % 8 // 2} holds it." in tip
    assert "Nothing has been stored here yet." in view.hover("peaks", 0, 17, 2, 32)
    view.go_to("T.reduce_max")
    tip = view.hover("peaks", 0, 17, 2, 32)
    assert value(tip) == pytest.approx((a[17] @ b[:, :64]).max(), rel=1e-4)
    assert "Threads 36–39 each hold it." in tip
    assert "a[3, 20] = 0 [padding]" in view.hover("a", 3, 20, 64, 32)


def test_a_click_follows_an_element_of_any_block_back_to_the_inputs(show, traced, inputs):
    view, a, b = show(traced / "product.html"), inputs["a"], inputs["b"]
    assert "It was made from A[66, 0:40]; B[0:40, 5]." in view.click("C", 66, 5, 70, 70)
    assert view.text("[data-step]").startswith("Block 0,1, step 11 of 11.")
    links = view.links()
    assert [each.split(" =")[0] for each in links] == [
        *("C[66, 5]", "sums[2, 5]", "b[0:32, 5]", "B[32:40, 5]", "a[2, 0:32]", "A[66, 32:40]"),
        *("sums[2, 5]", "b[0:32, 5]", "B[0:32, 5]", "a[2, 0:32]", "A[66, 0:32]", "sums[2, 5]"),
    ]
    sums = [value(links[at]) for at in (1, 6, 11)]
    assert sums == pytest.approx([a[66] @ b[:, 5], a[66, :32] @ b[:32, 5], 0], rel=1e-4)
    assert ["padding × 24" in each for each in links] == [False] * 2 + [True] * 4 + [False] * 6
    view.root.locator(".link").nth(6).click()
    assert "step 5 of 11" in view.text("[data-step]")
    assert value(view.text(".reading")) == sums[1]

    view.press("ArrowUp", "ArrowUp")
    view.click("C", 9, 9, 70, 70)
    assert view.links()[:2] == ["C[9, 9] = inf overflow", "sums[9, 9] = 1600000"]
    assert "1 value has overflowed." in view.text("[data-step]")


def test_each_thread_has_its_own_variable_and_every_statement_is_a_step(show, traced, inputs):
    view, lines = show(traced / "threads.html"), []
    view.press("Home")
    for _ in range(10):
        view.press("ArrowRight")
        lines.append(view.text('[data-line][style*="47, 140"]').split()[1])
    assert lines == ["total", *["for", "total"] * 3, "T.sync_threads()", "if", "B[thread]"]
    view.go_to("total +=", times=2)
    tip = view.hover("total", 0, 7, 1, 32)
    assert value(tip) == pytest.approx(inputs["rows"][:2, 7].sum(), rel=1e-4)
    assert "Thread 7 holds it." in tip
    assert view.hover("row", 0, 0, 1, 1) == "row = 1 Every thread holds it."


def test_triton_has_variables_and_chains_across_launches_and_atomics(show, traced, inputs):
    view, x = show(traced / "squares.html"), inputs["x"]
    tip = view.hover("x", 0, 2, 1, 32)
    assert value(tip) == pytest.approx(x[98], rel=1e-4)
    assert tip.endswith("It is not known which thread holds it.")
    assert value(view.hover("places - X", 0, 2, 1, 32)) == 98
    view = show(traced / "add_up.html")
    chain = view.click("Z", 0, 0, 1, 1)
    assert "X[0:100]" in chain
    assert "launch 0" in chain
    assert "outside this view" not in chain
    assert value(view.links()[0]) == pytest.approx(x @ x, rel=1e-4)


def test_a_run_that_is_too_much_for_a_page_says_what_is_left_out(show, traced, inputs):
    assert max(each.stat().st_size for each in traced.glob("*.html")) <= VIEW_BYTES
    view = show(traced / "large.html")
    assert "It was made from A[1, 0:2560]; B[0:2560, 2]." in view.click("C", 1, 2, 64, 64)
    assert value(view.links()[0]) == pytest.approx(inputs["long"][1, 2], rel=2e-3)
    view.root.locator("input").fill("161")
    assert "The page has no room for this value." in view.text(".reading")
    view = show(traced / "long.html")
    assert "There are no values for this step" in view.text("[data-shown]")
    view.press("ArrowRight", "ArrowRight", "ArrowRight")
    assert value(view.text(".reading")) == pytest.approx(inputs["rows"][0, 0], rel=1e-4)


@pytest.fixture(scope="module")
def attention(answer, tmp_path_factory):
    """A view of an attention that lets padded keys in, and its file."""
    source = edited(reference("tl_attention"), "j < S,", "j < 9999,")
    case = "B=1,H=1,S=45,D=32,BLOCK_M=64,BLOCK_N=64"
    view = tilecamp.watch("tl_attention", answer(source, "attention.py"), case)
    view.save(path := tmp_path_factory.mktemp("attention") / "view.html")
    return view, path


def test_the_script_walks_the_chain_that_python_does(show, attention):
    chain, view = attention[0]._stage.tape.chain, show(attention[1])
    assert re.match(r"Where output\[0, 0, 0, 0\] came from It should be -?\d", view.text(".chain"))
    links = view.links()
    assert [each.split(" =")[0] for each in links] == [link.where for link in chain.links]
    assert [value(each) for each in links] == pytest.approx(
        [link.values[0] for link in chain.links], rel=1e-3
    )
    assert ["padding" in each for each in links] == [link.marks == 1 for link in chain.links]
    assert any(re.match(r"weights\[0, 0:64\] = .* padding × 19", each) for each in links)


def test_the_keys_reach_every_element_and_its_chain(show, attention):
    view = show(attention[1])
    view.press("Escape", "Shift+ArrowDown", "Shift+ArrowRight", "Shift+ArrowRight")
    assert view.text(".chain").startswith("Point at an element")
    assert view.text(".reading").startswith("output[0, 0, 1, 2] =")
    view.press("t", "t", "Shift+ArrowRight", "Enter")
    assert "Where queries[0, 1] came from" in view.text(".chain")
    assert "It was made from Q[0, 0, 0, 1]." in view.text(".chain")


LEAST_CONTRAST = """root => {
    const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const over = ([r, g, b, a = 1], under) => [r, g, b].map((each, at) => each * a + under[at] * (1 - a));
    const paper = matchMedia("(prefers-color-scheme: dark)").matches ? [18, 18, 18] : [255, 255, 255];
    const behind = (each) =>
        each ? over(channels(getComputedStyle(each).backgroundColor), behind(each.parentElement)) : paper;
    const opacity = (each) => (each ? getComputedStyle(each).opacity * opacity(each.parentElement) : 1);
    const light = (colour) =>
        colour.reduce((sum, each, at) => sum + [0.21, 0.72, 0.07][at] * (each / 255) ** 2.2, 0.05);
    const hasText = (each) => [...each.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
    const labels = [...root.querySelectorAll("*")].filter((each) => each.offsetParent && hasText(each));
    return Math.min(...labels.map((each) => {
        const ink = over([...channels(getComputedStyle(each).color), opacity(each)], behind(each));
        const ratio = light(ink) / light(behind(each));
        return Math.max(ratio, 1 / ratio);
    }));
}"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_it_can_be_read_on_a_telephone_in_either_theme(show, attention, theme):
    view = show(attention[1], color_scheme=theme, viewport={"width": 360, "height": 700}, has_touch=True)
    assert view.root.evaluate("root => root.scrollWidth - root.clientWidth") == 0
    assert view.page.evaluate("document.documentElement.scrollWidth") == 360
    assert view.root.evaluate(LEAST_CONTRAST) >= 7
    view.root.locator(".lens td").nth(6).tap()
    assert "Where output[0, 0, 1, 1] came from" in view.text(".chain")


def test_jupyterlab_keeps_its_shortcuts_after_a_click_in_the_view(browser, attention, tmp_path):
    nbformat = pytest.importorskip("nbformat")
    (tmp_path / "view.html").write_text(attention[0].html, encoding="utf-8")
    cells = ["from IPython.display import HTML\nHTML(filename='view.html')", "'the next cell'"]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(each) for each in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python"}
    nbformat.write(notebook, tmp_path / "book.ipynb")
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(tmp_path / f".{name.lower()}") for name in folders}
    lab = ("jupyterlab", "--ip=127.0.0.1", "--allow-root", "--LabApp.news_url=None")
    with serving(lab, tmp_path, environment) as server:
        url, token = server.wait()
        page = new_page(browser, (url, "blob:"))
        page.goto(f"{url}lab/tree/book.ipynb?token={token}")
        page.locator("#jp-main-statusbar").get_by_text("| Idle").wait_for()
        prompt = page.locator(".jp-InputPrompt").first
        prompt.click()
        page.keyboard.press("Control+Enter")
        view = Viewer(page)
        for runs, clicked in enumerate(("[data-captions]", '[data-chip="scores"] .cells', "input"), start=1):
            expect(prompt).to_have_text(f"[{runs}]:")
            view.root.locator(".controls").wait_for()
            view.root.locator(clicked).click()
            for key in ("Home", "ArrowRight", "x", "ArrowDown", "ArrowRight"):
                page.keyboard.press(key)
            assert "step 2 of" in view.text("[data-step]")
            with page.expect_response(lambda it: it.request.method == "PUT" and "book.ipynb" in it.url):
                page.keyboard.press("Control+s")
            saved = nbformat.read(tmp_path / "book.ipynb", 4).cells
            assert [(each.source, each.execution_count) for each in saved] == [
                (cells[0], runs),
                (cells[1], None),
            ]
            page.screenshot(path=tmp_path / "lab.png")
            page.keyboard.press("Shift+Enter")
        expect(prompt).to_have_text("[4]:")
        page.close()
