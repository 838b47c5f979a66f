"""A course's settings, kept in `tilecamp.toml`. They hold no secret: students get a copy."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from tilecamp.files import decode_text
from tilecamp.records import Record

FILE_NAME = "tilecamp.toml"
FORMAT = 1

Arch = Literal["sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
DeviceChoice = Literal["auto", "cpu", "cuda"]
DEVICES: tuple[DeviceChoice, ...] = get_args(DeviceChoice)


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
    jobs: Annotated[int, Meta(ge=0, le=1024)] = 0
    """How many answers are worked on at once; 0 fits it to the cores and the memory."""
    cache: bool = True
    """Whether equal Programs are replayed once for the whole class."""
    cluster: Annotated[str, Meta(pattern=r"^(|(tcp|tls)://\S+|slurm:[\w.,-]+)\Z")] = ""
    """A Dask scheduler's address, or `slurm:QUEUE`; empty for this machine."""


def _check_names(table: dict[str, object]) -> None:
    """msgspec would refuse the same keys and values, without saying what it accepts."""
    known = get_type_hints(Settings)
    for key, value in table.items():
        if key not in known:
            raise ValueError(f"there is no setting called `{key}`; there are: {', '.join(known)}")
        if get_origin(known[key]) is Literal and value not in (choices := get_args(known[key])):
            raise ValueError(f"`{key}` must be one of {', '.join(map(repr, choices))}, and not {value!r}")


def read_toml(path: Path) -> dict[str, object]:
    """A file that a person edits. Raises OSError or ValueError."""
    text = decode_text(path.read_bytes())
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        # Web pages and Chinese input methods give spaces that TOML knows only inside strings.
        return tomllib.loads("\n".join(text.translate({0xA0: " ", 0x3000: " "}).splitlines()))


def read_settings(path: Path) -> Settings:
    try:
        table = read_toml(path)
        if table.get("format") != FORMAT:
            raise ValueError(f"it needs the line `format = {FORMAT}`, the format that this tilecamp reads")
        _check_names(table)
        return msgspec.convert(table, Settings)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise SettingsError(f"{path}: {error}") from None


def find_settings(folder: Path) -> Settings:
    """The settings beside an answer or in the folder above it, or else the defaults."""
    for place in (folder, folder.resolve().parent):
        if (place / FILE_NAME).is_file():
            return read_settings(place / FILE_NAME)
    return Settings()
