"""The class report, feedback and the exports of a course that has its own syllabus."""

import csv
import html
import re

import openpyxl
import pytest

from browser_support import chromium
from own_course import own_course
from support import mistaken
from tilecamp.classroom.lessons import section_about
from tilecamp.classroom.staff.classroom import Classroom
from tilecamp.exercises import EXERCISES

SYLLABUS = """
[[task]]
name = "hw1"
title = { en = "Adding up", zh = "向量相加" }
due = 2027-03-01T23:59:00+08:00
exercises = { tl_add = 20 }
logs = 4
reflection = 0
"""


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """One student's grid is short, and the other has handed in again since the grading."""
    course = own_course(tmp_path_factory.mktemp("report"), SYLLABUS, language="zh")
    for student in ("1001", "1002"):
        course.hand_in(student, {"solution.py": mistaken("tl_add", "grid rounds down")}, "hw1")
    course.nbgrader("autograde", "hw1")
    course.hand_in("1002", {"solution.py": "# later"}, "hw1")
    return course


def report(course, path, public=False):
    Classroom(course.root).report("hw1", path, public=public)
    return path.read_text("utf-8")


def test_a_finding_goes_to_the_section_about_its_kind():
    assert section_about("race", EXERCISES["tl_add"]).heading("en") == "Races and barriers"
    assert section_about("unwritten", EXERCISES["tl_softmax"]).heading("en") == "The last block"
    assert section_about("unwritten", EXERCISES["nt_gemm"]).heading("en") == "Masks in NineToothed"
    assert section_about("syntax_error", EXERCISES["tl_add"]) is None


@pytest.mark.slow
def test_only_the_staff_are_told_who_lacks_a_log(marked, tmp_path):
    logs = report(marked, tmp_path / "staff.html").split("缺少日志")[1].split("<h2>")[0]
    assert re.findall(r"<code>(\d+)</code>", logs) == ["1001"]
    assert not re.search("缺少日志|<code>100[12]", report(marked, tmp_path / "public.html", public=True))


@pytest.mark.slow
def test_a_chinese_report_has_no_english_and_nothing_that_the_task_lacks(marked, tmp_path):
    page = report(marked, tmp_path / "report.html").split("需要再讲的内容")[0]
    shown = html.unescape(re.sub(r"(?s)<(style|code|pre|time)\b.*?</\1>|<[^>]*>", " ", page))
    names = r"hw1|\w+\.(py|log\.json)|submitted/|T\.\w+|GPU"
    assert re.findall("[A-Za-z_]{3,}", re.sub(names, "", shown, flags=re.ASCII)) == []
    assert "向量相加" in shown
    assert "不是评分时的那一份" in shown
    assert not re.search("速度|助教", shown)


@pytest.mark.slow
@pytest.mark.thorough
def test_links_open_their_section_and_dates_move_to_the_browsers_zone(marked, tmp_path):
    report(marked, tmp_path / "report.html")
    marked.nbgrader("generate_feedback", "hw1")
    feedback = marked.folder("feedback", "1001", "hw1") / "hw1.html"
    with chromium() as browser:
        context = browser.new_context(timezone_id="America/New_York")
        page = context.new_page()
        for path in (feedback, tmp_path / "report.html"):
            assert "2027-03-01 23:59 UTC+08:00" in path.read_text("utf-8")
            page.goto(path.as_uri())
            assert "截止时间 2027-03-01 10:59 UTC-05:00" in page.inner_text("body")
            assert "向量相加" in page.inner_text("body")
            page.screenshot(path=tmp_path / f"{path.stem}.png", full_page=True)
        with context.expect_page() as opened:
            page.get_by_role("link", name="最后一个线程块").first.click()
        opened.value.locator(".lesson:target").wait_for()
        assert "T.ceildiv" in opened.value.inner_text(".lesson:target")


@pytest.mark.slow
def test_people_get_titles_and_canvas_and_moodle_get_names(marked, tmp_path):
    staff, headings = Classroom(marked.root), {}
    for layout in ("csv", "canvas", "moodle"):
        staff.export(tmp_path / "marks.csv", format=layout)
        headings[layout] = next(csv.reader((tmp_path / "marks.csv").read_text("utf-8-sig").splitlines()))
    assert headings["csv"][4] == "hw1: 向量相加 (24)"
    assert headings["canvas"][5:] == headings["moodle"][4:] == ["hw1"]
    staff.export(tmp_path / "marks.xlsx")
    _, (*about, due) = openpyxl.load_workbook(tmp_path / "marks.xlsx")["syllabus"].values
    assert about == ["hw1", "向量相加", 24]
    assert re.match("2027-03-0.* UTC", due)
