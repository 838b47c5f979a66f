"""With Chinese chosen, what a student reads is Chinese. tests/course/test_lessons.py has the lessons."""

import argparse
import ast
import inspect
import io
import re
import shutil
import warnings
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.text import Text

import tilecamp
from english import english_words
from support import ROOT
from tilecamp.cli import main
from tilecamp.messages import catalogue, in_language, section
from tilecamp.records.clues import clue
from tilecamp.records.report import finding
from tilecamp.show import fonts
from tilecamp.show.text import width_of

CHINESE = re.compile("[\u4e00-\u9fff]")
TYPED = {
    *("cpu", "auto", "remote", "native", "normal", "none", "random", "reflection", "solutions", "site"),
    *("rope", "swiglu", "xlsx", "zip", "https", "fanhua", "feature", "tilingkey", "fuzz", "import"),
    *("Pass", "Failed", "Canvas", "Blackboard", "Moodle"),
}
"""Values and names that a help text quotes."""


@pytest.fixture(autouse=True)
def chinese(monkeypatch):
    monkeypatch.setenv("TILECAMP_LANG", "zh")


@pytest.fixture
def drawn(monkeypatch):
    """The texts of every picture. Any font passes for a Chinese one, since only the words are read."""
    texts = set()
    monkeypatch.setattr(fonts, "chinese_font", lambda: ("DejaVu Sans",))
    monkeypatch.setattr(Text, "draw", lambda text, _: texts.add(text.get_text()))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield texts


def test_no_message_is_left_in_english():
    for key, entry in catalogue().items():
        for text in (entry.zh, entry.hint_zh):
            assert CHINESE.search(text) or not english_words(text), key


def test_every_help_is_chinese_and_fits_the_terminal(capsys, monkeypatch):
    def printed(*words):
        with pytest.raises(SystemExit):
            main([*words, "--help"])
        return capsys.readouterr().out

    monkeypatch.setenv("COLUMNS", "80")
    commands = re.findall(r"(?m)^    ([a-z]+)\b(?=  +\S|\n)", printed())
    assert {"check", "determinism", "hub"} <= set(commands)
    for words in ([], *([each] for each in commands)):
        usage, _, text = printed(*words).partition("\n\n")
        assert usage.startswith("用法：")
        lines = [line for line in text.splitlines() if not line.startswith("  tilecamp ")]
        assert all(width_of(line) <= 80 for line in lines if line.startswith(" ")), words
        prose = re.sub(r"(?m)^ {2,4}[a-z]\w*\b|默认是 The capital[\s\w]+", "", "\n".join(lines))
        assert set(english_words(re.sub(r"\n +", " ", prose))) <= TYPED, words


def test_argparse_complains_in_chinese_and_is_then_left_alone(capsys):
    for words in (
        ["check", "--seed", "x"],
        ["check", "--device", "x"],
        ["hint"],
        ["profile", "tl_add", "-x"],
    ):
        with pytest.raises(SystemExit):
            main(words)
        complaint = capsys.readouterr().err.splitlines()[-1].partition("错误：")[2]
        assert CHINESE.search(complaint), words
        assert set(english_words(complaint)) <= {"int", "cuda", *TYPED}
    assert argparse.ArgumentParser(prog="theirs").format_usage().startswith("usage: ")


def test_argparse_still_has_the_words_that_are_translated():
    nodes = ast.walk(ast.parse(inspect.getsource(argparse)))
    known = {node.value for node in nodes if isinstance(node, ast.Constant)}
    # Only Python 3.14 has the guess.
    assert {key for key, entry in section("argparse").items() if entry.en not in known} <= {"argparse_guess"}


def test_the_accuracy_picture_is_chinese(drawn):
    golden = np.ones((2, 300, 700), np.float32)
    assert tilecamp.compare(golden, golden * 2, tile=(32, 64)).picture
    assert "第一处错误附近" in drawn
    assert not english_words("\n".join(drawn))


def test_the_determinism_chart_is_chinese(drawn, tmp_path):
    rows = "testcase_name,Actual_backward_kernel_time\nA_det,30\nA_nondet,10\nB_det,10\nB_nondet,10\n"
    (tmp_path / "times.csv").write_text(rows)
    tilecamp.determinism(results=tmp_path / "times.csv", output=tmp_path)
    assert "严重" in drawn
    assert not english_words("\n".join(drawn))


def test_a_construct_that_a_finding_names_is_chinese():
    found = finding(clue("nt_unsupported", what="calls nested more than 32 deep"))
    assert "calls nested more than 32 deep" in found.message
    assert "嵌套超过 32 层的调用" in found.zh.message
    named = re.compile(r"""(?:\bwhat=|Unsupported\(|self\.refuse\()f?"([^"]+)\"""")
    sources = (path.read_text("utf-8") for path in (ROOT / "graders/tilecamp/languages").rglob("*.py"))
    phrases = {re.sub(r"\{.*?\}", "X", each) for text in sources for each in named.findall(text)}
    translated = in_language({"what": "a decorator"}, "zh")
    assert translated == {"what": "装饰器"}
    left = {in_language({"what": each}, "zh")["what"] for each in phrases if " " in each}
    assert not [each for each in left if english_words(each) and not CHINESE.search(each)]


def test_without_a_font_pictures_are_english_and_say_why_once(monkeypatch, capsys):
    monkeypatch.setattr(fonts, "chinese_font", tuple)
    fonts._say_why_in_english.cache_clear()
    assert (tilecamp.words("sum", "和"), fonts.picture_language()) == ("sum", "en")
    assert capsys.readouterr().err.count("没有中文字体") == 1


def test_without_a_font_a_notebook_leaves_a_charts_text_to_the_browser(monkeypatch):
    from matplotlib.figure import Figure

    formats, picture = [], io.StringIO()
    monkeypatch.setattr(fonts, "chinese_font", tuple)
    monkeypatch.setattr(fonts, "in_notebook", lambda: True)
    monkeypatch.setattr("matplotlib_inline.backend_inline.set_matplotlib_formats", formats.append)
    monkeypatch.setattr("matplotlib_inline.backend_inline.InlineBackend.instance", SimpleNamespace)
    with matplotlib.rc_context(), warnings.catch_warnings():
        figure = Figure()
        figure.suptitle(tilecamp.words("sum", "和"))
        figure.savefig(picture, format="svg")
    assert (formats, ">和</text>" in picture.getvalue()) == (["svg"], True)


@pytest.mark.parametrize("place", ["installed later", "Windows"])
def test_a_font_is_found_where_matplotlib_has_not_listed_it(tmp_path, monkeypatch, place):
    font = Path(shutil.copy(font_manager.findfont("DejaVu Serif"), tmp_path / "simhei.ttf"))
    monkeypatch.setattr(fonts, "CHINESE_FONTS", ("DejaVu Serif",))
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [])
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(font)] * (place != "Windows"))
    monkeypatch.setattr(fonts, "WINDOWS_FONTS", tmp_path if place == "Windows" else tmp_path / "none")
    assert fonts.chinese_font.__wrapped__() == ("DejaVu Serif",)
