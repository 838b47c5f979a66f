"""`tilecamp site`. Most tests take the lessons' text without running them, which costs minutes."""

import base64
import gzip
import json
import re
import sys
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from browser_support import chromium
from support import ROOT
from tilecamp.classroom.site import building
from tilecamp.classroom.site.lesson_runs import ShownPart
from tilecamp.classroom.site.prose import Prose
from tilecamp.classroom.site.site_folder import RECORD, write_site
from tilecamp.cli import main
from tilecamp.records.errors import UserError

SYLLABUS = """\
format = 1
language = "{language}"
[[task]]
name = "hw1"
title = "<i>Sums</i>"
exercises = {{ tl_row_sum = 30 }}
[[task]]
name = "hw2"
exercises = {{ tl_add = 5 }}
"""


def only_text(path, language):
    cells = json.loads(path.read_bytes())["cells"]
    return [ShownPart("markdown", "".join(c["source"])) for c in cells if c["cell_type"] == "markdown"]


def course_in(folder, language):
    (folder / "tilecamp.toml").write_text(SYLLABUS.format(language=language))
    return str(folder)


def broken_links(site):
    text = cache(lambda path: path.read_text(encoding="utf-8"))
    anchors = cache(lambda path: set(re.findall(r' id="([^"]*)"', text(path))))
    broken = []
    for page in site.rglob("*.html"):
        assert not re.search(r'(src|<link[^>]*href)="(https?:)?//', text(page)), page
        for link in set(re.findall(r' (?:href|src)="(?!https?:|data:)([^"]*)"', text(page))):
            target, _, anchor = map(unquote, link.partition("#"))
            linked = (page.parent / target).resolve() if target else page
            if not (linked.is_file() and linked.is_relative_to(site)) or (
                anchor and anchor not in anchors(linked)
            ):
                broken.append((page.relative_to(site), link))
    return broken


def unpacked(page):
    """Its text, with that of its step views."""
    text = page.read_text(encoding="utf-8")
    views = re.findall(r'parentNode, \["([^"]+)"', text)
    assert len(views) == text.count('class="tilecamp-view"')
    return text + "".join(gzip.decompress(base64.b64decode(each)).decode(errors="ignore") for each in views)


def test_every_link_and_formula_of_the_whole_course_works(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "run_lesson", only_text)
    monkeypatch.chdir(tmp_path)
    assert main(["site"]) == 0
    site = tmp_path.resolve() / "site"
    assert broken_links(site) == []
    lessons = [page.read_text(encoding="utf-8") for page in site.glob("*/lesson*.html")]
    assert len(lessons) == len(list(ROOT.glob("course/*/lesson*.ipynb")))
    assert not [found for text in lessons for found in re.findall(r"\$|\\[a-z_]+", text.split("<main")[1])]
    assert "<mfrac>" in (site / "zh/lesson2.html").read_text(encoding="utf-8")
    assert 'src="../docs/images/finding.zh.png"' in (site / "zh/README.html").read_text(encoding="utf-8")
    assert len(list(site.glob("zh/docs/*.html"))) == len(list(ROOT.glob("docs/*.md")))


def test_it_follows_a_syllabus_and_publishes_nothing_else_of_the_course(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "run_lesson", only_text)
    for name in (
        "solutions/hw1/row_sum.py",
        ".tilecamp/seed.json",
        "course/zh/lesson3.ipynb",
        "docs/notes.md",
    ):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("keep-this-private")
    site = tmp_path.resolve() / "public"
    assert main(["site", str(site), "--course", course_in(tmp_path, "zh")]) == 0
    contents = (site / "zh/index.html").read_text(encoding="utf-8").split("<main")[1]
    assert re.findall(r"lesson(\d+)\.html", contents) == ["3", "2"]
    assert "&lt;i&gt;Sums" in contents
    assert not (site / "en").exists()
    assert broken_links(site) == []
    everything = b"".join(path.read_bytes() for path in site.rglob("*") if path.is_file())
    assert not [
        word for word in ("keep-this-private", tmp_path, f"{ROOT}/") if str(word).encode() in everything
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["."], "something other than a site"),
        (["tilecamp.toml"], "something other than a site"),
        (["--lesson", "4"], "Its lessons are: 3, 2"),
        (["--jobs", "0"], "--jobs must be"),
        (["--course", "nowhere"], "nowhere"),
    ],
)
def test_wrong_usage_is_refused_before_any_lesson_runs(tmp_path, monkeypatch, capsys, arguments, said):
    monkeypatch.delattr(building, "run_lesson")
    monkeypatch.chdir(course_in(tmp_path, "en"))
    assert main(["site", *arguments]) == 2
    assert said in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["tilecamp.toml"]


def test_a_later_run_touches_only_what_an_earlier_one_wrote(tmp_path):
    site = tmp_path / "site"
    write_site(site, {"index.html": b"old", "zh/docs/a.html": b"old"})
    for path in (site / "CNAME", tmp_path / "outside"):
        path.write_text("mine")
    (site / RECORD).write_text(
        (site / RECORD).read_text().replace('"index.html"', '"index.html", "../outside"')
    )
    write_site(site, {"index.html": b"new"})
    assert {path.name for path in site.rglob("*")} == {RECORD, "CNAME", "index.html"}
    assert ((site / "index.html").read_text(), (tmp_path / "outside").read_text()) == ("new", "mine")
    with pytest.raises(UserError, match="CNAME was not written by tilecamp"):
        write_site(site, {"CNAME": b"ours"})
    (site / RECORD).write_text('{"format": 2}')
    with pytest.raises(UserError, match="format 2"):
        write_site(site, {})


@given(st.lists(st.sampled_from(["a", "A", "a 1", "a-1", "块", "`a`", "<b>a"]), max_size=8))
def test_headings_get_anchors_of_their_own_and_html_stays_text(headings):
    prose = Prose(lambda link: None)
    html = "".join(prose.html_of(f"## {each}") for each in headings)
    assert len(set(re.findall(r'id="([^"]+)"', html))) == len(headings)
    assert "<b>" not in html


def with_lesson(monkeypatch, path, *cells):
    nbformat.write(nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)]), path)
    monkeypatch.setattr(building, "shipped_lesson", lambda number, language: path)


@pytest.mark.slow
def test_outputs_name_no_folder_and_a_failing_lesson_leaves_the_site_as_it_was(tmp_path, monkeypatch, capsys):
    command = ["site", str(tmp_path / "site"), "--course", course_in(tmp_path, "en"), "--lesson", "2"]
    tells = "import os, sys, tilecamp as t\n"
    tells += "print('<at>', os.getcwd(), sys.executable, t.__file__, file=sys.stderr)"
    with_lesson(monkeypatch, tmp_path / "lesson.ipynb", tells)
    assert main(command) == 0
    page = (tmp_path / "site/en/lesson2.html").read_text(encoding="utf-8")
    assert re.search(r"&lt;at&gt; …/work …/bin/python\S* …/tilecamp/__init__.py", page)
    with_lesson(monkeypatch, tmp_path / "lesson.ipynb", "1 / 0")
    assert main(command) == 2
    said = capsys.readouterr().err
    assert "lesson.ipynb does not run, so no page was written: ZeroDivisionError" in said
    assert "Traceback" not in said
    assert (tmp_path / "site/en/lesson2.html").read_text(encoding="utf-8") == page


@pytest.mark.slow
def test_a_real_lesson_reads_and_plays_from_disk_in_both_languages(tmp_path):
    site = tmp_path.resolve() / "site"
    assert main(["site", str(site), "--course", str(tmp_path), "--lesson", "2"]) == 0
    english, chinese = (unpacked(site / language / "lesson2.html") for language in ("en", "zh"))
    assert ("never written" in english, "never written" in chinese) == (True, False)
    assert not [path for path in (ROOT, sys.prefix, Path.home(), "/tmp") if f"{path}/" in english + chinese]
    with chromium() as browser:
        context = browser.new_context(
            offline=True, color_scheme="dark", viewport={"width": 375, "height": 800}
        )
        page, complaints = context.new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto((site / "index.html").as_uri())
        page.get_by_role("link", name="English").click()
        page.locator("main").get_by_role("link", name="Lesson 2").click()
        view = page.locator(".tilecamp-view").first
        view.locator(".controls select").wait_for()
        before = view.locator("[data-shown]").inner_text()
        view.locator(".controls select").select_option(index=0)
        assert view.locator("[data-shown]").inner_text() != before

        def paper():
            return page.evaluate("getComputedStyle(document.body).backgroundColor")

        assert paper() != "rgb(255, 255, 255)"
        page.get_by_role("button", name="Light or dark").click()
        page.locator("header").get_by_role("link", name="中文").click()
        page.wait_for_url("**/zh/lesson2.html")
        assert paper() == "rgb(255, 255, 255)"
        assert page.evaluate(
            "document.images.length && [...document.images].every(each => each.naturalWidth)"
        )
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert not page.locator("nav").is_visible()
        assert complaints == []
