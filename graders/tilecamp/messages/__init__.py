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
from typing import Literal, cast

import msgspec

from tilecamp.files import write_whole
from tilecamp.records import Record, Versioned, read_stored

Language = Literal["en", "zh"]
LANGUAGE_NAMES = {"en": "English", "zh": "中文"}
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


class Preferences(Record, frozen=True):
    format: int = 1
    language: Language | None = None


def _preferences_path() -> Path:
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(folder, "tilecamp", "preferences.json")


def _preferences() -> Preferences:
    """Empty if they are missing or damaged. Those of a later tilecamp are empty but for their format."""
    try:
        data = _preferences_path().read_bytes()
        stored = msgspec.json.decode(data, type=Versioned).format
        return (
            read_stored(data, Preferences, stored) if stored == Preferences().format else Preferences(stored)
        )
    except (OSError, ValueError, msgspec.DecodeError):
        return Preferences()


def preferred_language() -> Language:
    """TILECAMP_LANG if it is set, then what `set_language` saved, and then the locale's language."""
    locale = (os.environ.get(name) for name in ("LC_ALL", "LC_MESSAGES", "LANG"))
    chosen = os.environ.get("TILECAMP_LANG") or _preferences().language or next(filter(None, locale), "en")
    return "zh" if chosen.lower().startswith("zh") else "en"


def set_language(language: str) -> None:
    """Use "en" or "zh" from now on, in every notebook and terminal where TILECAMP_LANG is not set."""
    path = _preferences_path()
    if language not in LANGUAGE_NAMES:
        raise ValueError(say("lab_unknown_language", preferred_language(), name=ascii(language)))
    if _preferences().format != Preferences().format:
        raise ValueError(say("lab_later_settings", preferred_language(), path=path))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, msgspec.json.encode(Preferences(language=cast(Language, language))))
