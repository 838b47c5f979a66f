import ast
import re

import pytest

from support import ROOT
from tilecamp.cli import main
from tilecamp.messages import (
    BLANK,
    MissingValue,
    catalogue,
    fill,
    preferred_language,
    say,
    section,
    section_names,
)
from tilecamp.records.clues import printable

TAKE_A_KEY = {"clue", "say", "help_text", "told", "CourseError", "UsageError"}
COMPUTED = ("verdict_", "severity_", "kind_", "doctor_label_", "argparse_", "construct_")
"""The families of keys that end in a value of a Report or a log, or are found by their English."""
SOURCES = [path.read_text(encoding="utf-8") for path in (ROOT / "graders").rglob("*.py")]


def test_keys_are_unique_across_files():
    assert sum(len(section(name)) for name in section_names()) == len(catalogue())


def test_both_languages_have_the_same_blanks():
    for key, entry in catalogue().items():
        for english, chinese in ((entry.en, entry.zh), (entry.hint_en, entry.hint_zh)):
            assert set(BLANK.findall(english)) == set(BLANK.findall(chinese)), key
            assert bool(english) == bool(chinese), key


def test_a_suggested_command_can_be_pasted_whatever_the_names_in_it():
    unquoted = re.compile(r"\b(nbgrader|tilecamp)( [a-z_-]+| \{\w+!?\}){1,4} \{(task|student|folder)\}")
    for key, entry in catalogue().items():
        assert not unquoted.search(f"{entry.en}\n{entry.zh}\n{entry.hint_en}\n{entry.hint_zh}"), key
    for name, word in (("week 1", "'week 1'"), ("第二周", "第二周"), ("a;b", "'a;b'")):
        assert fill("{task}: run {task!}", {"task": name}) == f"{name}: run {word}"


def test_every_message_in_the_source_has_words_and_fills_their_blanks():
    calls = [node for text in SOURCES for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    said = [
        call
        for call in calls
        if getattr(call.func, "id", "") in TAKE_A_KEY and isinstance(call.args[0], ast.Constant)
    ]
    assert {call.func.id for call in said} == TAKE_A_KEY
    for call in said:
        entry, given = catalogue()[call.args[0].value], {keyword.arg for keyword in call.keywords}
        assert None in given or set(BLANK.findall(entry.en + entry.hint_en)) <= given, call.args[0].value


def test_grep_finds_every_key_where_it_is_used():
    templates = [path.read_text(encoding="utf-8") for path in (ROOT / "graders").rglob("templates/**/*.html")]
    quoted = {word for text in (*SOURCES, *templates) for word in re.findall(r"""["'](\w+)(?=["'])""", text)}
    assert not [key for key in catalogue() if key not in quoted and not key.startswith(COMPUTED)]


def test_every_name_of_a_kind_belongs_to_a_finding():
    kinds = {"other", *(entry.kind or key for key, entry in catalogue().items())}
    assert {key.removeprefix("kind_") for key in section("kinds") if key.startswith("kind_")} <= kinds


def test_a_value_that_is_missing_only_at_run_time_fails_a_test_too():
    with pytest.raises(MissingValue, match="no count"):
        say("restore_rows", "en")


def test_our_own_bug_is_neither_wrong_usage_nor_a_failed_answer(monkeypatch, capsys):
    monkeypatch.setattr("tilecamp.cli.load_or_block", lambda folder: int("a bug"))
    assert main(["--specs", ".", "list"]) == 2
    said = capsys.readouterr().err
    assert "Traceback" in said
    assert "a fault in tilecamp" in said


def test_the_language_follows_one_setting_and_then_the_locale(monkeypatch):
    monkeypatch.setenv("LC_ALL", "zh_CN.UTF-8")
    assert preferred_language() == "en"
    monkeypatch.delenv("TILECAMP_LANG")
    assert preferred_language() == "zh"


def test_students_text_cannot_steer_a_terminal():
    assert re.fullmatch("\ufffd\\[2J加法\ufffd\ufffd\n", printable("\x1b[2J加法\r\ud800\n", 99))
