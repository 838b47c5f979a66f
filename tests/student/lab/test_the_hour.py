"""A student's hour and an instructor's marking, in a real Chromium. Screenshots are left in tmp_path."""

import getpass
import os
import re

import pytest

from browser_support import FORMGRADER, chromium, new_page, serving
from classroom_support import make_course
from support import edited, reference

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

REFLECTION = "Memory limits it. 带宽是瓶颈。"


class Lab:
    """JupyterLab, worked by mouse and keyboard alone."""

    def __init__(self, page, pictures):
        self.page, self.pictures = page, pictures
        self.start = page.locator("#tilecamp-start")
        self.task2 = self.start.locator("[data-task=task2]")
        self.assignments = page.locator("#nbgrader-assignment-list")

    def picture(self, name):
        self.page.screenshot(path=self.pictures / f"{name}.png")

    def tab(self, name):
        self.page.locator("#jp-main-dock-panel").get_by_role("tab", name=name).click()

    def menu(self, *names):
        self.page.get_by_role("menubar").get_by_text(names[0], exact=True).click()
        for name in names[1:]:
            self.page.locator(".lm-Menu").get_by_text(name, exact=True).click()

    def cell(self, text):
        """The notebook draws only the cells that are near the window, so this scrolls until it is there."""
        window = self.page.locator(".jp-NotebookPanel .jp-WindowedPanel-outer")
        self.page.wait_for_function(
            """([window, text]) => {
                const cells = [...window.querySelectorAll(".jp-Cell")].filter(cell => cell.offsetHeight);
                if (cells.some(cell => cell.innerText.includes(text))) return true;
                const before = window.scrollTop;
                window.scrollTop += 400;
                if (window.scrollTop === before) window.scrollTop = 0;
            }""",
            arg=[window.element_handle(), text],
            polling=100,
        )
        return window.locator(".jp-Cell").filter(has=self.page.locator(".jp-InputArea", has_text=text))

    def run(self, text):
        """Run the cell that has this text, and return its output once it has finished."""
        cell = self.cell(text)
        prompt = cell.locator(".jp-InputPrompt")
        before = prompt.text_content()
        prompt.click()
        self.page.keyboard.press("Control+Enter")
        expect(prompt).to_have_text(re.compile(rf"(?!{re.escape(before)})\[\d+\]"))
        cell.evaluate("cell => cell.scrollIntoView()")
        return cell.locator(".jp-OutputArea")

    def type_over(self, editor, text):
        editor.locator(".cm-content").click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.insert_text(text)

    def save(self, name):
        with self.page.expect_response(lambda it: it.request.method == "PUT" and name in it.url):
            self.page.keyboard.press("Control+s")

    def answer(self, source):
        self.tab("solution.py")
        self.type_over(self.page.locator(".jp-FileEditor"), source)
        self.save("solution.py")


def fetch(lab):
    expect(lab.start).to_contain_text("fetch a new task")
    lab.picture("start-empty")
    lab.start.get_by_role("link", name="Assignment List").click()
    lab.assignments.get_by_role("button", name="Fetch", exact=True).click()
    lab.assignments.get_by_role("button", name="Submit").wait_for()
    lab.tab("Start")
    expect(lab.start).to_contain_text("Next: tl_add, in task2.")
    expect(lab.task2.get_by_role("link")).to_have_text(["Lesson", "Task"])
    lab.task2.get_by_role("link", name="Task").click()
    lab.page.locator("#jp-main-statusbar").get_by_text("| Idle").wait_for()
    lab.picture("task")


def solve(lab):
    check = 'tilecamp.check(".", ["tl_add"])'
    lab.run("import tilecamp")
    expect(lab.run(check)).to_contain_text("tl_add_1d is not written yet")
    lab.picture("stub")

    lab.cell("finish tl_add_1d").get_by_role("link", name="solution.py").first.click()
    lab.answer(edited(reference("tl_add"), "T.ceildiv(N, BLOCK_N)", "max(N // BLOCK_N, 1)"))
    lab.tab("task2.ipynb")
    output = lab.run(check)
    expect(output.locator(".finding").first).to_contain_text("never written")
    assert "Traceback" not in output.text_content()
    # The finding, and the view of the kernel at the fault.
    expect(output.locator(".jp-OutputArea-child")).to_have_count(2)
    lab.picture("fail")

    lab.answer(reference("tl_add"))
    lab.tab("Start")
    expect(lab.task2).to_contain_text("tl_add · CHANGED")
    lab.tab("task2.ipynb")
    output = lab.run(check)
    expect(output.locator(".verdict")).to_have_text("PASS")
    expect(output.locator(".jp-OutputArea-child")).to_have_count(1)
    lab.picture("pass")

    output = lab.run('tilecamp.make_log("tl_add")')
    expect(output).to_contain_text("Saved benchmark_add.log.json")
    expect(output.locator("img")).to_be_visible()
    lab.picture("benchmark")


def hand_in(lab):
    lab.cell("YOUR ANSWER HERE").locator(".jp-RenderedMarkdown").dblclick()
    lab.type_over(lab.page.locator(".jp-Cell.jp-mod-active"), REFLECTION)
    lab.page.keyboard.press("Control+Enter")
    lab.save("task2.ipynb")
    verdicts = lab.run("tilecamp.ready()").locator(".verdict")
    expect(verdicts).to_have_text(["PASS", "PASS", "TO DO", "TO DO", "PASS"])
    lab.picture("ready")

    lab.page.locator(".jp-NotebookPanel-toolbar").get_by_text("Validate").click()
    dialog = lab.page.locator(".jp-Dialog")
    expect(dialog).to_contain_text("TO DO nt_add: 0 of")
    lab.page.set_viewport_size({"width": 600, "height": 600})
    lab.picture("validate")
    assert (
        dialog.locator("pre").evaluate_all("all => all.map(pre => pre.scrollWidth > pre.clientWidth)")
        == [False] * dialog.locator("pre").count()
    )
    lab.page.set_viewport_size({"width": 1280, "height": 1000})
    assert "There is no benchmark_ninetoothed_add.log.json" in dialog.text_content()
    assert "tl_add" not in dialog.text_content()
    dialog.get_by_role("button", name="OK").click()

    lab.tab("Assignments")
    lab.assignments.get_by_role("button", name="Submit").click()
    lab.assignments.get_by_role("button", name="Fetch Feedback").wait_for()
    lab.picture("submitted")


def mark(page, url, course, pictures):
    def press(view, button):
        page.goto(f"{url}formgrader/{view}")
        page.locator("tr", has_text=re.compile(f"task2|{student}")).locator(f"{button} a").click()
        page.locator("#success-modal").wait_for()

    student = getpass.getuser()
    press("manage_assignments", ".collect")
    press("manage_submissions/task2", ".autograde")
    assert course.flagged(student) == {"reflection"}
    with course.gradebook() as book:
        page.goto(
            f"{url}formgrader/submissions/{book.find_submission_notebook('task2', 'task2', student).id}/"
        )
    page.locator("#reflection.needs_manual_grade").wait_for()
    expect(page.locator("body")).to_contain_text(REFLECTION)
    for field, text in (("#reflection", "2"), ("#reflection-comment", "Which figure shows it?")):
        with page.expect_response(lambda response: response.request.method == "PUT"):
            page.fill(field, text)
            page.locator(field).blur()
    page.screenshot(path=pictures / "formgrader.png", full_page=True)
    assert course.flagged(student) == set()
    press("manage_submissions/task2", ".generate-feedback")
    press("manage_submissions/task2", ".release-feedback")


def read_feedback(lab):
    lab.assignments.get_by_role("button", name="Fetch Feedback").click()
    lab.assignments.get_by_text("view feedback").wait_for()
    lab.tab("Start")
    expect(lab.start).to_contain_text("Next: nt_add, in task2.")
    expect(lab.task2).to_contain_text("✓ tl_add log")
    expect(lab.task2).to_contain_text("Submitted task2 at")
    expect(lab.task2).not_to_contain_text("changed your work")
    lab.task2.get_by_role("link", name="Feedback").click()
    feedback = lab.page.frame_locator(".jp-HTMLViewer iframe").locator("body")
    for text in ("task2: 14/23", REFLECTION, "Which figure shows it?", "bytes moved"):
        expect(feedback).to_contain_text(text)
    lab.picture("feedback")
    for width in (700, 1000, 1280):
        lab.page.set_viewport_size({"width": width, "height": 1000})
        expect(feedback.locator(".cards td").first).to_be_visible()
        assert not feedback.locator(".scroll").evaluate_all(
            "all => all.some(table => table.scrollWidth > table.clientWidth)"
        )


def change_language(lab):
    lab.tab("Start")
    lab.start.get_by_role("link", name="中文").click()
    expect(lab.start).to_contain_text("下一步：task2 中的 nt_add")
    lab.menu("Settings", "Theme", "JupyterLab Dark")
    expect(lab.start.locator("h1")).to_have_css("color", "rgb(230, 237, 243)")
    lab.page.locator("#jupyterlab-splash").wait_for(state="detached")
    lab.picture("start-dark-zh")
    lab.tab("task2.ipynb")
    expect(lab.run('tilecamp.check(".", ["nt_add"])').locator(".verdict")).to_have_text("未完成")
    lab.picture("check-dark-zh")


def test_from_fetching_a_task_to_reading_its_feedback(tmp_path):
    course, exchange, home = make_course(tmp_path), tmp_path / "exchange", tmp_path / "home"
    for folder in (exchange, home):
        folder.mkdir()
    course.add_config(f"c.Exchange.root = {str(exchange)!r}")
    student = {name: value for name, value in os.environ.items() if not name.startswith(("TILECAMP", "LC_"))}
    folders = (
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTER_RUNTIME_DIR",
        "IPYTHONDIR",
        "XDG_CONFIG_HOME",
    )
    student |= {name: str(home / f".{name.lower()}") for name in folders}
    student |= {"TILECAMP_DEVICE": "cpu", "LANG": "C.UTF-8"}
    with (
        serving(("tilecamp", "lab", "--exchange", exchange), home, student) as students,
        serving(FORMGRADER, course.root, course.environment()) as instructors,
        chromium() as browser,
    ):
        course.nbgrader("generate_assignment", "task2", "--force")
        course.nbgrader("release_assignment", "task2")
        url, token = students.wait()
        assert url.startswith("http://127.0.0.1:")
        lab = Lab(new_page(browser, (url, "blob:")), tmp_path)
        assert lab.page.request.get(f"{url}tilecamp/start").status == 403
        lab.page.goto(f"{url}lab?token={token}")
        try:
            fetch(lab)
            solve(lab)
            hand_in(lab)

            url, token = instructors.wait()
            formgrader = new_page(browser, url)
            formgrader.goto(f"{url}formgrader?token={token}")
            mark(formgrader, url, course, tmp_path)

            read_feedback(lab)
            change_language(lab)
        finally:
            lab.picture("last")
