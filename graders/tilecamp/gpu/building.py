"""The worker that compiles a Program's launches into Binaries. It has no GPU."""

import msgspec
from msgspec.structs import replace

from tilecamp.languages.inspection import headers_wanted
from tilecamp.languages.interface import backend
from tilecamp.records.compiled import Binary
from tilecamp.records.program import Launch, Program
from tilecamp.records.requests import HeadersWanted, MakeBinaries
from tilecamp.sandbox.calls import Reply, serve
from tilecamp.sandbox.channel import Channel


def _binary(program: Program, launch: Launch, request: MakeBinaries) -> Binary | None:
    """None leaves the launch to its library's own compiler, which also words any refusal."""
    candidate, workspaces = launch.pick(request.choice), dict[int, int]()
    kernel = program.kernels[candidate.kernel]

    def allocate(nbytes: int) -> int:
        number = len(program.storage_bytes) + len(workspaces)
        workspaces[number] = nbytes
        return number

    try:
        launches = backend(kernel).compiled(kernel, candidate, request.arch, launch.site, allocate)
    except Exception:
        return None
    if not launches or not all(each.cubin for each in launches):
        return None
    return Binary(candidate, tuple(replace(each, ptx="", lines={}) for each in launches), workspaces)


def _build(request: MakeBinaries, program: Program) -> Reply[None]:
    binaries = [each for launch in program.launches if (each := _binary(program, launch, request))]
    return Reply(None, [msgspec.msgpack.encode(binaries)])


def run(channel: Channel) -> None:
    serve(channel, {MakeBinaries: _build, HeadersWanted: headers_wanted})
