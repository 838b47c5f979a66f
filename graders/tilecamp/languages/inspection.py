"""The worker that looks at kernels without running them: what a GPU would refuse, and their hash."""

import hashlib
import pkgutil
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from tilecamp.languages.interface import backend, language_named, language_of
from tilecamp.records.clues import Clue, clue
from tilecamp.records.program import Kernel, Launch, Program, View
from tilecamp.records.requests import UNPLACED, Fingerprint, HeadersWanted, Locate, Precompile, Refusals
from tilecamp.sandbox.calls import serve
from tilecamp.sandbox.channel import Channel


def refusals(program: Program, arch: str) -> list[Clue]:
    return _refused(program, arch)[0]


def located(program: Program, arch: str) -> Clue | None:
    found, kernel = _refused(program, arch)
    return backend(kernel).located(kernel, arch, found[-1]) if kernel and found[-1].key in UNPLACED else None


def _refused(program: Program, arch: str) -> tuple[list[Clue], Kernel | None]:
    """With the kernel that the last one is about, if that fails a launch.

    An autotuner skips a candidate that cannot run, so a launch fails only if all of its candidates do.
    """
    found: list[Clue] = []
    accepted: set[object] = set()
    for launch in program.launches:
        refused: list[tuple[str, list[Clue]]] = []
        for candidate in launch.candidates:
            kernel = program.kernels[candidate.kernel]
            key = (
                candidate.kernel,
                *(each.misalignment for each in candidate.arguments if isinstance(each, View)),
            )
            reasons = (
                [] if key in accepted else backend(kernel).refusals(kernel, candidate, arch, launch.site)
            )
            if not reasons:
                accepted.add(key)
                found += [
                    clue("candidate_skipped", launch.site, label=label, arch=arch) for label, _ in refused
                ]
                break
            refused.append((candidate.label, reasons))
        else:
            return found + refused[0][1], program.kernels[launch.candidates[0].kernel]
    return found, None


def _kernel_hash(kernel: Kernel, former: bool) -> str:
    name = language_of(kernel).former_fingerprint if former else ""
    return (pkgutil.resolve_name(name) if name else backend(kernel).fingerprint)(kernel)


def fingerprint(programs: Sequence[Program], former: bool = False) -> str:
    digest = hashlib.sha256()
    for program in programs:
        digest.update(msgspec.json.encode([_kernel_hash(kernel, former) for kernel in program.kernels]))
        for step in program.steps:
            if isinstance(step, Launch):
                step = replace(step, candidates=tuple(replace(each, label="") for each in step.candidates))
            digest.update(msgspec.json.encode(replace(step, site=None)))
        digest.update(msgspec.json.encode(program.outputs))
    return digest.hexdigest()[:32]


def headers_wanted(request: HeadersWanted, program: Program) -> tuple[str, ...]:
    kernels = (program.kernels[at] for at in {step.pick(request.choice).kernel for step in program.launches})
    return tuple(sorted({backend(kernel).header(kernel, request.arch) for kernel in kernels} - {""}))


def _precompile(request: Precompile) -> None:
    language_named(request.language).backend.precompile(request.name, request.arch, request.path)


def run_precompiler(channel: Channel) -> None:
    """This worker is never sent a Program, so others can trust what it makes."""
    serve(channel, {Precompile: _precompile})


def run(channel: Channel) -> None:
    handlers: dict[type, Callable[..., object]] = {
        Refusals: lambda request, program: refusals(program, request.arch),
        Locate: lambda request, program: located(program, request.arch),
        Fingerprint: lambda request, *programs: fingerprint(programs, request.former),
        HeadersWanted: headers_wanted,
    }
    serve(channel, handlers)
