"""Profile an exercise's answer, a case file or a program."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tilecamp import limits
from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises.cases import least_bytes
from tilecamp.hardware.cost_model import Chip, chip_for
from tilecamp.messages import catalogue, preferred_language, say
from tilecamp.records.clues import printable
from tilecamp.records.counts import GLOBAL_PIPES, Counted, LaunchCounts
from tilecamp.records.errors import UsageError
from tilecamp.records.report import Finding
from tilecamp.show.pages import render
from tilecamp.show.text import findings_text
from tilecamp.simulator.counting.client import Profiler
from tilecamp.tools.common import shared_pool
from tilecamp.tools.failures import KernelFailed
from tilecamp.tools.profile import page
from tilecamp.tools.profile.analysis import LaunchProfile
from tilecamp.tools.profile.folder import PAGE, write_folder
from tilecamp.tools.profile.words import launch_text
from tilecamp.tools.subject import Subject, is_script, load_subject

MOST_LAUNCHES = 100
MOST_BLOCKS = 1 << 24
TOO_LARGE = (
    "simulated_memory_limit",
    "simulator_memory",
    "simulator_time",
    "tile_work_limit",
    "nt_work_limit",
)


@dataclass(frozen=True, repr=False)
class Profile:
    name: str
    launches: tuple[LaunchProfile, ...]
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    """The faults that the simulator saw on the way, such as a race. Results are not compared."""
    folder: Path | None = None

    def __repr__(self) -> str:
        return self.text()

    def text(self, details: bool = False) -> str:
        language = preferred_language()
        parts = ["\n".join(self.notes), findings_text(self.findings, self.name, language, details)]
        parts += [launch_text(launch, language) for launch in self.launches]
        if self.folder:
            parts.append(say("profile_saved", language, folder=self.folder, page=PAGE))
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        return self._html("tools/profile.html")

    def _html(self, template: str) -> str:
        language = preferred_language()
        notes = [*self.notes, *(findings_text([found], self.name, language) for found in self.findings)]
        launches = [page.launch_view(launch, language) for launch in self.launches]
        return str(render(template, name=self.name, notes=notes, launches=launches, languages=[language]))

    def save(self, output: str | os.PathLike[str] = ".") -> "Profile":
        """Write a new OPPROF folder in `output`."""
        whole = self._html("tools/profile_page.html")
        return replace(self, folder=write_folder(Path(output), self.launches, whole))


def _choose(
    launches: Sequence[LaunchCounts],
    hand_in: HandIn,
    kernel_name: str | None,
    count: int,
    chip: Chip,
    on_zeros: bool,
) -> tuple[tuple[LaunchProfile, ...], list[str]]:
    """The launches asked for, and a note about any others."""
    seen: Counter[str] = Counter()
    matching = []
    for launch in launches:
        if launch.name == launches[0].name if kernel_name is None else launch.name.startswith(kernel_name):
            matching.append((launch, seen[launch.name]))
        seen[launch.name] += 1
    names = ", ".join(f"{printable(name, 80)} ×{times}" for name, times in seen.items())
    if not matching:
        raise UsageError("profile_no_such_kernel", name=kernel_name, names=names)
    chosen = matching[:count]
    if any(launch.blocks > MOST_BLOCKS for launch, _ in chosen):
        raise UsageError("profile_too_many_blocks", limit=f"{MOST_BLOCKS:,}")
    notes = []
    if len(chosen) != len(launches) or len(chosen) != count:
        notes.append(say("profile_chosen", preferred_language(), count=len(chosen), names=names))
    return tuple(LaunchProfile(launch, hand_in, index, chip, on_zeros) for launch, index in chosen), notes


def _in_all(counted: Counted, subject: Subject) -> Iterator[str]:
    """What no one launch shows: the traffic of the whole call, and for an exercise the least it could be."""
    language, launches, steps = preferred_language(), len(counted.launches), len(counted.torch_bytes)
    moved = sum(counted.torch_bytes) + sum(
        int(tally.bytes)
        for launch in counted.launches
        for operation, tally in zip(launch.operations, launch.totals(), strict=True)
        if operation.pipe in GLOBAL_PIPES
    )
    if launches + steps > 1:
        yield say("profile_in_all", language, bytes=f"{moved:,}", launches=launches, steps=steps)
    if subject.exercise and subject.case:
        least = least_bytes(subject.exercise, subject.case)
        yield say("profile_least", language, least=f"{least:,}", times=f"{moved / least:.2f}")


def profile(
    target: str | os.PathLike[str],
    *arguments: str,
    folder: str | os.PathLike[str] = ".",
    case: str | None = None,
    kernel_name: str | None = None,
    launch_count: int = 1,
    sample: bool = False,
    output: str | os.PathLike[str] | None = None,
) -> Profile:
    """Count what a kernel does on the simulator, and estimate from that where a GPU spends its time.

    `target` is an exercise's id, whose answer is in `folder`; a JSON case file; or a Python program, which
    gets the `arguments`. `kernel_name` is a prefix. With `sample`, only a few blocks run, which suits any
    size. With `output`, an OPPROF folder is written there.
    Raises KernelFailed if the kernel cannot run, and UserError for a request that makes no sense.
    """
    if not 1 <= launch_count <= MOST_LAUNCHES:
        raise UsageError("profile_launch_count", given=launch_count, limit=MOST_LAUNCHES)
    if output is not None and Path(output).exists() and not Path(output).is_dir():
        raise UsageError("not_a_folder", folder=output)
    language = preferred_language()
    if sample and is_script(target):
        raise UsageError("profile_not_for_programs")
    subject = load_subject(target, folder, case, arguments, kernel_name if is_script(target) else None)
    name, hand_in, arch = subject.label if subject.script else subject.name, subject.hand_in, subject.arch
    if script := subject.script:
        counted = script.count(shared_pool(), launch_count)
        clues = list(counted.clues)
        notes = [say("profile_printed", language, text=script.printed)] if script.printed else []
    else:
        program, notes = subject.capture(shared_pool()), [f"{subject.name}  {subject.label}"]
        if program.choices > 1:
            first = next(each.candidates[0] for each in program.launches if len(each.candidates) > 1)
            notes.append(say("profile_first_candidate", language, label=printable(first.label, 200)))
        with Profiler(shared_pool(), subject.language, arch) as profiler:
            if not sample and sum(program.storage_bytes) > limits.SIMULATED_BYTES:
                raise UsageError("profile_too_large")
            counted = profiler.sample(program) if sample else profiler.count(program, subject.inputs)
        if not sample and any(seen.key in TOO_LARGE for seen in counted.clues):
            raise UsageError("profile_too_large")
        if counted.finished and not sample:
            notes += _in_all(counted, subject)
        if sample and subject.exercise and (timed := subject.exercise.benchmark) and not timed.estimated:
            notes.append(say("profile_values_decide", language))
        clues = subject.with_refusals(shared_pool(), program, counted.clues)
    findings = subject.findings(seen for seen in clues if catalogue()[seen.key].severity != "note")
    if not counted.finished:
        raise KernelFailed(name, findings)
    with_blocks = [launch for launch in counted.launches if launch.runs]
    if not with_blocks:
        raise UsageError("profile_no_launch", name=name)
    launches, about_others = _choose(with_blocks, hand_in, kernel_name, launch_count, chip_for(arch), sample)
    result = Profile(name, launches, (*notes, *about_others), tuple(findings))
    return result if output is None else result.save(output)
