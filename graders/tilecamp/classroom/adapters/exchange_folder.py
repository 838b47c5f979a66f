"""Where nbgrader's exchange keeps its files. This does not import nbgrader, which is slow to load."""

import glob
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path

DEFAULT_ROOT = "/usr/local/share/nbgrader/exchange"


@dataclass(frozen=True)
class SiteExchange:
    """What an nbgrader_config in Jupyter's config folders says of the exchange, as on a hub."""

    root: str = ""
    """Empty if it names none."""
    copies: str = ""
    """The folder in which a student's own copy of each hand-in is kept."""
    has_plugin: bool = False
    """Then the exchange may be no folder at all."""


@cache
def site_exchange() -> SiteExchange:
    if not find_spec("jupyter_core"):
        # A host that only checks and benchmarks answers may have no Jupyter.
        return SiteExchange()
    from jupyter_core.paths import jupyter_config_path, jupyter_data_dir
    from traitlets.config import Application

    reader = Application()
    reader.load_config_file("nbgrader_config", path=jupyter_config_path())
    given = {name: text for name, text in reader.config.get("Exchange", {}).items() if isinstance(text, str)}
    copies = given.get("cache") or str(Path(jupyter_data_dir(), "nbgrader_cache"))
    return SiteExchange(given.get("root", ""), copies, bool(reader.config.get("ExchangeFactory")))


def outbound_folders(exchange: Path) -> list[Path]:
    """For each course, the folder that holds its released tasks."""
    return sorted(exchange.glob("*/outbound"))


def submitted_copies(copies: Path, task: str) -> Iterator[tuple[datetime, Path]]:
    """Each time that Submit was pressed for a task of this name, in any course, and what was sent."""
    for path in copies.glob(f"*/*+{glob.escape(task)}+*"):
        import dateutil.parser

        with suppress(ValueError, OverflowError):
            yield dateutil.parser.parse(path.name.split("+", 2)[2]).astimezone(), path
