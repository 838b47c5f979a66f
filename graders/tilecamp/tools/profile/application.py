"""A Python program as the thing to profile. It runs in a worker, on a copy of the Python files beside it."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from tilecamp import limits
from tilecamp.capture.hand_in import read_hand_in
from tilecamp.clues import Clue, Site, clue, printable
from tilecamp.devices.clients import known
from tilecamp.devices.profiling.client import COUNTS_BYTES, why_lost
from tilecamp.devices.profiling.counts import Counted, read_counts
from tilecamp.program import KernelLanguage
from tilecamp.records import Record
from tilecamp.report import Finding, finding
from tilecamp.settings import find_settings
from tilecamp.tools.common import UsageError
from tilecamp.workers.pool import Pool
from tilecamp.workers.worker import WorkerLost

PRINTED_CHARACTERS = 2000


class Start(Record, frozen=True):
    """Frames: the sources. The reply's one frame is a Counted."""

    file: str
    arguments: tuple[str, ...]
    languages: tuple[KernelLanguage, ...]
    arch: str
    kernel_name: str | None
    launch_count: int


class Application:
    def __init__(self, path: Path, arguments: Sequence[str]) -> None:
        if not path.is_file():
            raise UsageError("tool_no_file", path=path)
        self.name = printable(path.name, 80)
        self.hand_in = read_hand_in(path.parent)
        self.printed = ""
        self._path = path
        self._arguments = tuple(arguments)

    def findings(self, clues: Iterable[Clue]) -> list[Finding]:
        """The program shares a process with the simulator, so none of their text is trusted."""
        safe = (clue(seen.key, self._own(seen.site), detail=seen.detail, **seen.values) for seen in clues)
        return [finding(seen, source=self.hand_in.line(seen.site)) for seen in safe]

    def _own(self, site: Site | None) -> Site | None:
        return site if site and site.file in self.hand_in.sources else None

    def count(self, pool: Pool, kernel_name: str | None, launch_count: int) -> Counted:
        """The program is stopped once it has made the launches that are wanted."""
        file, sources = self._path.name, self.hand_in.sources
        if file not in sources:
            return Counted(clues=tuple(self.hand_in.refused.values()), finished=False)
        imported = re.findall(r"^\s*(?:import|from)\s+(\w+)", "\n".join(sources.values()), re.MULTILINE)
        both: tuple[KernelLanguage, ...] = ("tilelang", "ninetoothed")
        languages = tuple(language for language in both if language in imported)
        if not languages:
            return Counted()
        arch = find_settings(self._path.parent).arch
        request = Start(file, self._arguments, languages, arch, kernel_name, launch_count)
        with pool.start(languages[0], "tilecamp.tools.profile.application_job:run", "compute") as worker:
            try:
                worker.send(request, msgspec.json.encode(sources))
                _, (frame,) = worker.receive(None, limits.SIMULATE_SECONDS, COUNTS_BYTES)
            except WorkerLost as lost:
                return Counted(clues=(why_lost(lost, limits.SIMULATE_SECONDS),), finished=False)
        self.printed = printable(worker.output.rstrip(), PRINTED_CHARACTERS)
        counted = read_counts(bytes(frame))
        known(counted.clues)
        return counted
