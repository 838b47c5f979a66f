"""The judge has each header precompiled once, for all the workers of a fork server.

Each takes 100 to 300 MB of temporary files.

NVRTC trusts a precompiled header, so a worker that has seen a hand-in can only name one, from a fixed list.
A new worker, which is sent nothing but that name, makes it. The judge then moves it to a folder that
workers can read and not change, and that is deleted with the fork server.
"""

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from tilecamp import limits
from tilecamp.records.clues import Stop
from tilecamp.records.requests import Precompile
from tilecamp.sandbox.calls import Client
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault

HEADER_NAME = re.compile(r"[a-z+]{1,64}")
MOST_HEADERS = 4


def provide_headers(pool: Pool, language: str, arch: str, names: Sequence[str]) -> None:
    """The worker that holds a Program only names a header. One that cannot be made costs only time."""
    for name in filter(HEADER_NAME.fullmatch, names[:MOST_HEADERS]):
        with suppress(Stop, GraderFault, OSError):
            pool.share(language, f"{name}.{arch}.pch", partial(_precompile, pool, language, arch, name))


def begin_headers(pool: Pool, language: str, arch: str, names: Sequence[str]) -> None:
    """The same in the background. If the answer then fails, neither its check nor the exit waits for them."""
    threading.Thread(target=provide_headers, args=(pool, language, arch, names), daemon=True).start()


def _precompile(pool: Pool, language: str, arch: str, name: str, target: Path) -> None:
    with Client(pool, language, "tilecamp.languages.inspection:run_precompiler", "headers") as maker:
        made = maker.worker().scratch / target.name
        maker.call(Precompile(language, arch, name, str(made)), seconds=limits.COMPILE_SECONDS)
        made.rename(target)
