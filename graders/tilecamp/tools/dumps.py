"""Run a kernel with the calls of `tilecamp.probes` acting, and save what they print and dump."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tilecamp import limits
from tilecamp.adapters import probes
from tilecamp.clues import Clue, clue, printable
from tilecamp.devices.clients import Client, Replayed, as_array, known, stopped
from tilecamp.devices.cuda.lock import turn
from tilecamp.devices.cuda.probe import Card
from tilecamp.devices.outcome import Outcome
from tilecamp.devices.probe_log import Recording
from tilecamp.devices.protocol import Answer, Prepare, Replay
from tilecamp.dtypes import DTYPES, Array
from tilecamp.messages import Language, preferred_language
from tilecamp.program import Program, TileKernel, write_program
from tilecamp.report import Finding
from tilecamp.tools import dumps_view, sections
from tilecamp.tools.common import UsageError, chosen_card, shared_pool
from tilecamp.tools.dumps_files import Dump, lines_of, numbered, remarks, write_folder
from tilecamp.tools.subject import Subject, load_subject
from tilecamp.workers.policy import Powers
from tilecamp.workers.pool import START_SECONDS, Pool
from tilecamp.workers.worker import GraderFault, WorkerLost

RECORDING_BYTES = probes.ALL_BYTES + 64 * limits.MIB
OUTPUT_CHARACTERS = 20_000


@dataclass(frozen=True, kw_only=True)
class Dumped:
    """A run with its probes acting. `dumped[core, desc]` or `dumped[core, desc, loop]` gives elements."""

    name: str
    on_gpu: bool
    program: Program
    replayed: Replayed
    recording: Recording
    dumps: tuple[Dump, ...]
    findings: tuple[Finding, ...]
    """What stopped the run, if anything did, and what is missing from the dumps."""
    folder: Path | None
    output: str
    """The start of what the language's own prints wrote."""

    @property
    def finished(self) -> bool:
        """False if an assertion or a fault stopped the run, which then has no outputs."""
        return self.replayed.outcome.finished

    @property
    def lines(self) -> list[str]:
        return lines_of(self.recording.events)

    def __getitem__(self, key: tuple[int, ...]) -> Array:
        for each in self.dumps:
            if (each.event.core, each.event.desc, each.loop) == (*key, 0)[: max(len(key), 3)]:
                return each.values
        raise KeyError(key)

    def text(self, language: Language | None = None) -> str:
        language = language or preferred_language()
        return sections.as_text(dumps_view.parts(self, language), language, self.name)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        language = preferred_language()
        return sections.as_html(dumps_view.parts(self, language), language)


class _Prober(Client):
    def __init__(self, pool: Pool, subject: Subject, card: Card | None) -> None:
        super().__init__(pool, "gpu" if card else subject.language, card.arch if card else subject.arch)
        self.job = f"tilecamp.tools.dumps_job:{'on_gpu' if card else 'on_simulator'}"
        self.powers: Powers = "gpu" if card else "compute"
        self._card = card

    def record(self, program: Program, inputs: Sequence[bytes]) -> tuple[Replayed, Recording]:
        if self._card is None:
            return self._replay(program, inputs, limits.SIMULATE_SECONDS)
        try:
            answer, _ = self.ask(
                Prepare(), [write_program(program)], Answer, START_SECONDS + limits.COMPILE_SECONDS
            )
        except WorkerLost as lost:
            said = lost.clue.detail.strip().rpartition("\n")[2]
            raise GraderFault(f"the GPU worker stopped while starting or compiling: {said or lost}") from None
        if answer.clues:
            return stopped(known(answer.clues)[0]), Recording()
        with turn(self._card.uuid):
            try:
                return self._replay(program, inputs, limits.GPU_RUN_SECONDS)
            finally:
                self.close()

    def _replay(
        self, program: Program, inputs: Sequence[bytes], seconds: float
    ) -> tuple[Replayed, Recording]:
        size = RECORDING_BYTES + sum(view.size * DTYPES[view.dtype].itemsize for view in program.outputs)
        try:
            outcome, (packed, *frames) = self.ask(
                Replay(self.arch), [write_program(program), *inputs], Outcome, seconds, size
            )
            recording = msgspec.msgpack.decode(packed, type=Recording)
        except WorkerLost as lost:
            return stopped(self._loss(lost, program, seconds)), Recording()
        except ValueError as error:
            raise GraderFault(f"a worker sent a damaged recording ({error})") from None
        known(outcome.clues)
        views = zip(frames, program.outputs, strict=False)
        return Replayed(
            outcome, [as_array(frame, view.dtype, view.shape) for frame, view in views]
        ), recording

    def _loss(self, lost: WorkerLost, program: Program, seconds: float) -> Clue:
        if lost.clue.key != "overdue":
            return lost.clue
        if self._card:
            return clue("gpu_hang", program.launches[-1].site, limit=seconds)
        return clue("simulator_time", limit=seconds)


def run_with_dumps(subject: Subject, pool: Pool, card: Card | None, folder: Path | None = None) -> Dumped:
    """Capture and run the subject with its probes on. `folder` is the work directory's `dump/`.

    A failed assertion is a finding of the result. Raises KernelFailed if the function cannot be captured.
    """
    program = subject.capture(pool, {probes.MODE_VARIABLE: "normal"})
    notes: list[Clue] = []
    if card and subject.language == "ninetoothed":
        card, notes = None, [clue("dumps_on_simulator")]
    with _Prober(pool, subject, card) as prober:
        replayed, recording = prober.record(program, subject.inputs)
    dumps = numbered(recording.events)
    notes += remarks(recording, dumps)
    if not any(probes.MARK in (k.ir if isinstance(k, TileKernel) else k.source) for k in program.kernels):
        notes.append(clue("dumps_none"))
    if folder is not None:
        try:
            write_folder(folder, recording, dumps)
        except OSError as error:
            raise UsageError("dumps_not_written", folder=folder, reason=error.strerror or error) from None
    return Dumped(
        name=subject.name,
        on_gpu=card is not None,
        program=program,
        replayed=replayed,
        recording=recording,
        dumps=tuple(dumps),
        findings=tuple(subject.findings([*replayed.outcome.clues, *notes])),
        folder=folder,
        output=printable(prober.output, OUTPUT_CHARACTERS),
    )


def dump(
    target: str | os.PathLike[str],
    folder: str | os.PathLike[str] = ".",
    *,
    case: str | None = None,
    device: str | None = None,
    save_to: str | os.PathLike[str] | None = None,
) -> Dumped:
    """Run an exercise's answer in `folder`, or a case file, with its probes on.

    `save_to` names a folder for the dump files. Without it nothing is written.
    """
    subject = load_subject(target, folder, case)
    return run_with_dumps(
        subject, shared_pool(), chosen_card(device), None if save_to is None else Path(save_to)
    )
