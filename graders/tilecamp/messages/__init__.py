"""The catalogue of everything that tilecamp says to a student, in English and Chinese.

Each TOML file beside this one maps keys to entries. `{name}` in a text is filled from a Clue's values,
`{name!}` is the same as one word of a shell command, and `{name|one|many}` chooses words by whether that
value is 1.
"""

import locale
import os
import re
import shlex
import sys
import tomllib
import warnings
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from tilecamp.messages.advice import as_python, in_notebook
from tilecamp.records.base import Record, Versioned

Language = Literal["en", "zh"]
LANGUAGE_NAMES: dict[Language, str] = {"en": "English", "zh": "中文"}
Severity = Literal["error", "warning", "note", "not_graded"]
"""An error fails a case. A note explains a wrong result, and is dropped when the result is right."""

BLANK = re.compile(r"\{(\w+)!?\}")
PLURAL = re.compile(r"\{(\w+)\|([^|}]*)\|([^|}]*)\}")


class Message(Record, frozen=True, forbid_unknown_fields=True):
    en: str
    zh: str
    severity: Severity = "error"
    kind: str = ""
    """The finding's kind in a Report, where it is not the key itself."""
    hint_en: str = ""
    hint_zh: str = ""


@cache
def section(name: str) -> dict[str, Message]:
    """The entries of one catalogue file."""
    text = (Path(__file__).parent / f"{name}.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, Message])


def section_names() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parent.glob("*.toml"))


@cache
def catalogue() -> dict[str, Message]:
    return {key: entry for name in section_names() for key, entry in section(name).items()}


def kind_of(key: str) -> str:
    return catalogue()[key].kind or key


class MissingValue(UserWarning):
    """A message's blank was given no value. It shows as "?", and fails the tests."""


def _shell_word(text: str) -> str:
    """`shlex` alone would quote every name in Chinese."""
    if sys.platform == "win32":
        # Its paths have backslashes, and only double quotes serve in both of its shells.
        return text if re.fullmatch(r"[\w./\\:-]+", text) else f'"{text}"'
    return text if re.fullmatch(r"[\w./-]+", text) else shlex.quote(text)


def fill(template: str, values: Mapping[str, object]) -> str:
    if missing := {*BLANK.findall(template), *(forms[0] for forms in PLURAL.findall(template))} - {*values}:
        warnings.warn(f"no {', '.join(sorted(missing))} for: {template}", MissingValue, stacklevel=2)
    template = as_python(template) if in_notebook() else template
    template = PLURAL.sub(lambda forms: forms[2 if str(values.get(forms[1])) == "1" else 3], template)

    def filled(blank: re.Match[str]) -> str:
        text = str(values.get(blank[1], "?"))
        return _shell_word(text) if blank[0].endswith("!}") else text

    return BLANK.sub(filled, template)


def say(key: str, language: Language, /, **values: object) -> str:
    return fill(getattr(catalogue()[key], language), values)


def in_language(values: Mapping[str, str], language: Language) -> dict[str, str]:
    """A Clue's values, with any construct that a worker has named in English put into this language."""

    def translated(text: str) -> str:
        for entry in section("constructs").values():
            pieces = BLANK.split(entry.en)
            if found := re.fullmatch("(.+)".join(map(re.escape, pieces[::2])), text):
                return fill(getattr(entry, language), dict(zip(pieces[1::2], found.groups(), strict=True)))
        return text

    return {
        name: translated(text) if name in ("what", "construct") else text for name, text in values.items()
    }


class Preferences(Record, frozen=True):
    format: int = 1
    language: Language | None = None


def preferences_path() -> Path:
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(folder, "tilecamp", "preferences.json")


def preferences() -> Preferences:
    """Empty if they are missing or damaged. Those of a later tilecamp are empty but for their format."""
    try:
        data = preferences_path().read_bytes()
        stored = msgspec.json.decode(data, type=Versioned).format
        known = stored == Preferences().format
        return msgspec.json.decode(data, type=Preferences) if known else Preferences(stored)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return Preferences()


def _system_language() -> str:
    """Windows sets none of the variables, and names its locales in English."""
    if named := next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), None):
        return named
    return "zh" if locale.setlocale(locale.LC_CTYPE).startswith(("Chinese", "zh")) else "en"


def preferred_language() -> Language:
    """TILECAMP_LANG if it is set, then what `set_language` saved, and then the locale's language."""
    chosen = os.environ.get("TILECAMP_LANG") or preferences().language or _system_language()
    return "zh" if chosen.lower().startswith("zh") else "en"
