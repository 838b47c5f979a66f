"""The handle on the worker that reads and rewrites kernels, and what the two say to each other."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from tilecamp import limits
from tilecamp.clues import Clue, Stop
from tilecamp.devices.clients import Client, known
from tilecamp.program import Launch, Program, read_program, write_program
from tilecamp.records import Record
from tilecamp.workers.policy import Powers
from tilecamp.workers.worker import GraderFault, WorkerLost

REPLY_BYTES = 64 * limits.MIB


class Sources(Record, frozen=True, tag=True):
    """Frames: a Program. Reply: `names`, and the text of each."""

    arch: str


class Synchronise(Record, frozen=True, tag=True):
    """Frames: a Program. Reply: `barriers`, and the synchronised Program."""


class FindTiles(Record, frozen=True, tag=True):
    """Frames: a Program and its inputs. Reply: `tiles`, with a shape or nothing for each output."""

    arch: str


class Rewritten(Record, frozen=True):
    failure: Clue | None = None
    names: tuple[Annotated[str, Meta(pattern=r"\A\w[\w.]{0,100}\Z")], ...] = ()
    barriers: bool = True
    tiles: tuple[tuple[Annotated[int, Meta(ge=1)], ...], ...] = ()


class Workshop(Client):
    job = "tilecamp.tools.debug.kernel_job:run"
    powers: Powers = "tools"

    def sources(self, program: Program) -> dict[str, bytes]:
        reply, frames = self._request(Sources(self.arch), program)
        return dict(zip(reply.names, map(bytes, frames), strict=True))

    def synchronised(self, program: Program) -> tuple[Program, bool]:
        reply, (data,) = self._request(Synchronise(), program)
        return read_program(bytes(data)), reply.barriers

    def tiles(self, program: Program, inputs: Sequence[bytes]) -> Sequence[tuple[int, ...]]:
        """For each output, the shape that one block writes. It is empty where that is not known."""
        if sum(program.storage_bytes) <= limits.SIMULATED_BYTES:
            try:
                return self._request(FindTiles(self.arch), program, inputs)[0].tiles
            except (Stop, GraderFault):
                pass
        return [()] * len(program.outputs)

    def _request(
        self, request: object, program: Program, inputs: Sequence[bytes] = ()
    ) -> tuple[Rewritten, list[bytearray]]:
        frames = [write_program(program), *inputs]
        try:
            reply, texts = self.ask(request, frames, Rewritten, limits.COMPILE_SECONDS, REPLY_BYTES)
        except WorkerLost as lost:
            said = lost.clue.detail.strip().rpartition("\n")[2]
            raise GraderFault(f"the kernel could not be read ({said or lost})") from None
        if reply.failure:
            raise Stop(known([reply.failure])[0])
        return reply, texts


def with_candidate(program: Program, choice: int) -> Program:
    """The Program with one autotune candidate in each launch, and only the kernels that those use."""
    used = list(dict.fromkeys(launch.pick(choice).kernel for launch in program.launches))

    def narrowed(launch: Launch) -> Launch:
        picked = launch.pick(choice)
        return replace(launch, candidates=(replace(picked, kernel=used.index(picked.kernel)),))

    steps = tuple(narrowed(step) if isinstance(step, Launch) else step for step in program.steps)
    return replace(program, kernels=tuple(program.kernels[at] for at in used), steps=steps)
