"""The catalogue of everything that tilecamp says to a student, in English and Chinese.

Each TOML file beside this one maps keys to entries. `{name}` in a text is filled from a Clue's values,
and `{name|one|many}` chooses words by whether that value is 1.
"""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from tilecamp.records import Record

Language = Literal["en", "zh"]
Severity = Literal["error", "warning", "note", "not_graded"]
"""An error fails a case. A note explains a wrong result, and is dropped when the result is right."""

BLANK = re.compile(r"\{(\w+)\}")
PLURAL = re.compile(r"\{(\w+)\|([^|}]*)\|([^|}]*)\}")


class Entry(Record, frozen=True, forbid_unknown_fields=True):
    en: str
    zh: str
    severity: Severity = "error"
    kind: str = ""
    """The finding's kind in a Report, where it is not the key itself."""
    hint_en: str = ""
    hint_zh: str = ""


@cache
def section(name: str) -> dict[str, Entry]:
    """The entries of one catalogue file."""
    text = (Path(__file__).parent / f"{name}.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, Entry])


def section_names() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parent.glob("*.toml"))


@cache
def catalogue() -> dict[str, Entry]:
    return {key: entry for name in section_names() for key, entry in section(name).items()}


def fill(template: str, values: Mapping[str, object]) -> str:
    template = PLURAL.sub(lambda forms: forms[2 if str(values.get(forms[1])) == "1" else 3], template)
    return BLANK.sub(lambda blank: str(values.get(blank[1], "?")), template)


def say(key: str, language: Language, /, **values: object) -> str:
    return fill(getattr(catalogue()[key], language), values)


def preferred_language() -> Language:
    """TILECAMP_LANG if it is set, and otherwise the locale's language."""
    names = ("TILECAMP_LANG", "LC_ALL", "LC_MESSAGES", "LANG")
    chosen = next((os.environ[name] for name in names if os.environ.get(name)), "en")
    return "zh" if chosen.lower().startswith("zh") else "en"
