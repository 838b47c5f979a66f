"""The judge's side of capture. It believes nothing that the child says about results."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Self

import msgspec

from tilecamp import limits
from tilecamp.capture.hand_in import HandIn
from tilecamp.capture.protocol import Invocation, Reply, Request
from tilecamp.clues import Clue, Site, Stop, clue
from tilecamp.messages import Entry, section, section_names
from tilecamp.program import Allocate, Copy, Program, TileKernel, read_program
from tilecamp.workers.pool import START_SECONDS, Pool
from tilecamp.workers.worker import GraderFault, Worker, WorkerLost

LANGUAGE_NAMES = {"tilelang": "TileLang", "ninetoothed": "NineToothed"}


@dataclass(frozen=True)
class Captured:
    """A Program, or the Clue that says why there is none."""

    program: Program | None
    failure: Clue | None = None
    warnings: tuple[Clue, ...] = ()


class Capture:
    """Iterating gives one Captured for each invocation, as the child produces them."""

    def __init__(self, pool: Pool, hand_in: HandIn, request: Request, seconds: float | None = None) -> None:
        self._pool = pool
        self._hand_in = hand_in
        self._request = request
        self._seconds = seconds or limits.CAPTURE_SECONDS
        self._worker: Worker | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._worker:
            self._worker.close()

    @property
    def output(self) -> str:
        return self._worker.output if self._worker else ""

    def __iter__(self) -> Iterator[Captured]:
        request = self._request
        fatal = self._missing_file()
        warnings: tuple[Clue, ...] = ()
        if fatal is None:
            imported, _, lost = self._receive(self._start())
            fatal, warnings = imported.failure, imported.warnings
        for number, invocation in enumerate(request.invocations, 1):
            if fatal is not None or self._worker is None:
                yield Captured(None, fatal)
                continue
            reply, blobs, lost = self._receive(self._worker)
            if number == len(request.invocations):
                self._worker.close()
            fatal = reply.failure if lost else None
            try:
                if reply.failure is not None or len(blobs) != 1:
                    raise Stop(reply.failure or clue("garbled"))
                program = _vetted(read_program(bytes(blobs[0])), invocation, request)
            except Stop as stop:
                yield Captured(None, stop.clue)
            else:
                yield Captured(program, None, (*warnings, *reply.warnings))

    def _missing_file(self) -> Clue | None:
        file, hand_in = self._request.file, self._hand_in
        if file in hand_in.sources:
            return None
        stem = file.removesuffix(".py").lower()
        alike = [name for name in hand_in.sources if name.rpartition("/")[2].lower().startswith(stem)]
        missing = (
            clue("misnamed_file", name=file, found=alike[0]) if alike else clue("missing_file", name=file)
        )
        return hand_in.refused.get(file) or hand_in.refused.get("") or missing

    def _start(self) -> Worker:
        worker = self._worker = self._pool.start(
            self._request.language, "tilecamp.capture.child:run", "compute"
        )
        try:
            worker.send(self._request, msgspec.json.encode(self._hand_in.sources))
            worker.receive(Reply, START_SECONDS)
        except WorkerLost:
            # No line of the answer has run yet.
            raise GraderFault(f"capture could not start: {worker.last_output.strip()[-300:]}") from None
        return worker

    def _receive(self, worker: Worker) -> tuple[Reply, list[bytearray], bool]:
        """The next reply with its Program, and whether the child was lost."""
        total = limits.CAPTURE_TOTAL_FACTOR * self._seconds
        try:
            reply, blobs = worker.receive(
                Reply, min(self._seconds, total - worker.spent), limits.PROGRAM_BYTES
            )
        except WorkerLost as lost:
            self._pool.require_room()
            if lost.clue.key == "overdue":
                return Reply(clue("time_limit", limit=f"{self._seconds:g}", total=f"{total:g}")), [], True
            return Reply(lost.clue), [], True
        if reply.failure:
            self._pool.require_room()
        allowed = _capture_messages()
        said = [(seen, True) for seen in reply.warnings] + ([(reply.failure, False)] if reply.failure else [])
        if any(
            seen.key not in allowed or (allowed[seen.key].severity in ("warning", "note")) != mild
            for seen, mild in said
        ):
            worker.close()
            return Reply(clue("garbled")), [], True
        return reply, blobs, False


@cache
def _capture_messages() -> dict[str, Entry]:
    """The only messages that a capture child may send."""
    names = [name for name in section_names() if name.startswith("capture")]
    return {key: entry for name in names for key, entry in section(name).items()}


def _vetted(program: Program, invocation: Invocation, request: Request) -> Program:
    """Repeat, where the answer cannot reach, the checks that decide what a Program may be."""
    if program.inputs != invocation.inputs:
        raise Stop(clue("program_invalid", reason="its inputs are not the ones given"))
    for step in program.steps:
        if isinstance(step, Copy) and not request.permits_copies:
            raise Stop(clue("copy_not_permitted", step.site))
    for launch in program.launches:
        for candidate in launch.candidates:
            if isinstance(program.kernels[candidate.kernel], TileKernel) != (request.language == "tilelang"):
                raise Stop(clue("wrong_language", launch.site, language=LANGUAGE_NAMES[request.language]))
    if not program.launches:
        sites: list[Site | None] = [step.site for step in program.steps if isinstance(step, Allocate)]
        raise Stop(
            clue("no_kernel", next(filter(None, sites), None), language=LANGUAGE_NAMES[request.language])
        )
    return program
