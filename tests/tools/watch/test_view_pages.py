"""The view in a real Chromium, and on feedback pages."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from nbgrader.coursedir import CourseDirectory

import tilecamp
from answers import GRID, STORE, kernel
from classroom_support import make_course
from support import SIMULATOR, judge
from tilecamp.classroom.course import Course
from tilecamp.classroom.feedback import fault_views
from tilecamp.classroom.grading.marks import Mark, Paper, write_mark
from tilecamp.classroom.grading.submission import hand_in_digest
from tilecamp.exercises.spec import Case
from tilecamp.records.report import Report

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x class=injected onerror=window.ran=1>"
SHORT = kernel((GRID, "N // BLOCK_N"), (STORE, f"{STORE}  # {MARKUP}"))


def test_mouse_and_keys_move_through_blocks_and_steps(answer, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs `chromium` on PATH")
    tilecamp.watch("tl_add", answer(SHORT), "N=400,BLOCK_N=128").save(tmp_path / "view.html")
    with playwright.sync_playwright() as driver:
        page, requests, errors = (
            driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(),
            [],
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "view.html").as_uri())

        def shows(words, lit):
            playwright.expect(page.locator("[data-step]:visible")).to_contain_text(words)
            assert page.locator("[data-lit]").evaluate_all("all => all.map(one => +one.style.opacity)") == lit

        page.wait_for_selector(".controls")
        shows("Block 2, step 2 of 2. Reads 128 elements in A[256:384].", [1, 1, 1])
        page.keyboard.press("Tab")
        for key in ("ArrowLeft", "ArrowUp"):
            page.keyboard.press(key)
        shows("Block 1, step 1 of 2. Sets at (variable).", [0, 0, 0])
        page.keyboard.press("Home")
        shows("In all, block 1", [1, 1, 1])
        page.click('[data-tensor="C"] [data-block="0"]')
        shows("Block 0, step 2 of 2. Reads 128 elements in A[0:128].", [1, 1, 1])
        page.locator("[data-line]", has_text="at = block").click()
        shows("Block 0, step 1 of 2", [0, 0, 0])
        page.get_by_label("Next Step").click()
        page.get_by_label("Block", exact=True).select_option("2")
        shows("Block 2, step 2 of 2", [1, 1, 1])
        assert MARKUP in page.inner_text(".chain")
        assert MARKUP in page.inner_text("body")
        assert (page.locator(".injected").count(), len(requests), errors) == (0, 1, [])


def test_feedback_shares_views_and_has_none_of_a_hand_in_that_changed(pool, tmp_path, monkeypatch):
    sample, made, real = make_course(tmp_path), [], fault_views.view_at_fault
    course = Course(CourseDirectory(root=str(sample.root), source_directory="solutions"))
    result = judge(pool, "tl_add", SHORT, [Case({"N": 300}, {"BLOCK_N": 128})])
    report = Report(device=SIMULATOR.device, versions={}, exercises=(result,))
    students = ["one", "equal", "changed", "unmarked"]
    for student in students[:3]:
        sample.hand_in(student, {"solution.py": SHORT})
        about = {"hand_in": hand_in_digest(course, "task2", student), "conditions": "", "judged": ""}
        mark = Mark(student=student, task="task2", report=report, paper=Paper(), **about)
        write_mark(sample.folder("autograded", student), mark, 0o600)
    sample.hand_in("changed", {"solution.py": SHORT + "# later\n"})

    def views_with(make):
        monkeypatch.setattr(fault_views, "view_at_fault", make)
        with ThreadPoolExecutor(2) as threads:
            return list(fault_views.FaultViews(course, pool, threads).of_class("task2", students))

    one, equal, *others = views_with(lambda *given: made.append(given) or real(*given))
    assert (one, others, len(made)) == (equal, [{}, {}], 1)
    assert "No block writes C[256]" in one["tl_add"]
    assert "没有线程块写入 C[256]" in one["tl_add"]
    assert not re.search("<script|<img", one["tl_add"])
    assert views_with(lambda *_: 1 / 0)[:2] == [{"tl_add": ""}] * 2
