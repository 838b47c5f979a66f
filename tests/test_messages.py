import ast
import re

from support import ROOT
from tilecamp.clues import printable
from tilecamp.messages import BLANK, catalogue, preferred_language, section, section_names

SOURCES = [path.read_text(encoding="utf-8") for path in (ROOT / "graders").rglob("*.py")]


def test_keys_are_unique_across_files():
    assert sum(len(section(name)) for name in section_names()) == len(catalogue())


def test_both_languages_have_the_same_blanks():
    for key, entry in catalogue().items():
        for english, chinese in ((entry.en, entry.zh), (entry.hint_en, entry.hint_zh)):
            assert set(BLANK.findall(english)) == set(BLANK.findall(chinese)), key
            assert bool(english) == bool(chinese), key


def test_every_clue_in_the_source_has_words_and_fills_their_blanks():
    calls = [node for text in SOURCES for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    clues = [
        call
        for call in calls
        if getattr(call.func, "id", "") == "clue" and isinstance(call.args[0], ast.Constant)
    ]
    assert len(clues) > 100
    for call in clues:
        entry, given = catalogue()[call.args[0].value], {keyword.arg for keyword in call.keywords}
        assert None in given or set(BLANK.findall(entry.en + entry.hint_en)) <= given, call.args[0].value


def test_the_language_follows_one_setting_and_then_the_locale(monkeypatch):
    monkeypatch.setenv("LC_ALL", "zh_CN.UTF-8")
    assert preferred_language() == "en"
    monkeypatch.delenv("TILECAMP_LANG")
    assert preferred_language() == "zh"


def test_students_text_cannot_steer_a_terminal():
    assert re.fullmatch("\ufffd\\[2J加法\ufffd\ufffd\n", printable("\x1b[2J加法\r\ud800\n", 99))
