"""A course's settings, kept in `tilecamp.toml`. They hold no secret: students get a copy."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from tilecamp.records import Record

FILE_NAME = "tilecamp.toml"
FORMAT = 1

Arch = Literal["sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
DeviceChoice = Literal["auto", "cpu", "cuda"]


class SettingsError(ValueError):
    """The settings file cannot be used. The text names the file and what to change."""


class Settings(Record, frozen=True, forbid_unknown_fields=True):
    format: int = FORMAT
    version: str = ""
    """The tilecamp version that the course grades with; empty if it pins none."""
    arch: Arch = "sm_90"
    """The GPU architecture that kernels must fit."""
    device: DeviceChoice = "auto"
    """Where `nbgrader autograde` replays kernels."""
    speed: bool = False
    """Whether speed earns marks."""
    isolation: Literal["required", "off"] = "required"
    language: Literal["en", "zh", "both"] = "both"
    """The language of feedback pages."""
    capture_seconds: Annotated[float, Meta(gt=0, le=3600)] | None = None
    """Replaces the time that an answer's Python may take for one case."""


def read_settings(path: Path) -> Settings:
    try:
        raw = path.read_bytes()
        wide = raw[:2] in (b"\xff\xfe", b"\xfe\xff")
        try:
            text = raw.decode("utf-16" if wide else "utf-8-sig")
        except UnicodeDecodeError:
            text = raw.decode("gb18030")
        table = tomllib.loads("\n".join(text.splitlines()))
        if table.get("format") != FORMAT:
            raise ValueError(f"it needs the line `format = {FORMAT}`, the format that this tilecamp reads")
        return msgspec.convert(table, Settings)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise SettingsError(f"{path}: {error}") from None


def find_settings(folder: Path) -> Settings:
    """The settings beside an answer or in the folder above it, or else the defaults."""
    for place in (folder, folder.resolve().parent):
        if (place / FILE_NAME).is_file():
            return read_settings(place / FILE_NAME)
    return Settings()
