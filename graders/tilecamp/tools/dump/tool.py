"""Run a kernel with the calls of `tilecamp.probes` acting, and save what they print and dump."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tilecamp.gpu.discovery import Card
from tilecamp.languages import probe_calls
from tilecamp.languages.interface import language_named, language_of
from tilecamp.records.clues import Clue, clue, printable
from tilecamp.records.errors import UsageError
from tilecamp.sandbox.pool import Pool
from tilecamp.tools.common import chosen_card, shared_pool
from tilecamp.tools.dump.client import ProbingCuda, ProbingSimulator, record
from tilecamp.tools.dump.files import numbered, remarks, write_folder
from tilecamp.tools.dump.result import Dumped
from tilecamp.tools.subject import Subject, is_worth_compiling, load_subject

OUTPUT_CHARACTERS = 20_000


def run_with_dumps(subject: Subject, pool: Pool, card: Card | None, folder: Path | None = None) -> Dumped:
    """Capture and run the subject with its probes on. `folder` is the work directory's `dump/`.

    A failed assertion is a finding of the result. Raises KernelFailed if the function cannot be captured.
    """
    program = subject.capture(pool, {probe_calls.MODE_VARIABLE: "normal"})
    notes: list[Clue] = []
    if card and not language_named(subject.language).has_gpu_probes:
        card, notes = None, [clue("dumps_on_simulator")]
    prober = ProbingCuda(pool, card) if card else ProbingSimulator(pool, subject.language, subject.arch)
    with prober:
        replayed, recording = record(prober, program, subject.inputs)
    dumps = numbered(recording.events)
    notes += remarks(recording, dumps)
    if not any(probe_calls.MARK in language_of(each).reading.text(each) for each in program.kernels):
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
    arguments: Sequence[str] = (),
    kernel_name: str | None = None,
) -> Dumped:
    """Run an exercise's answer in `folder`, a case file or a script, with its probes on.

    A script gets the `arguments`, and the first launch of `kernel_name` is taken.
    `save_to` names a folder for the dump files. Without it nothing is written.
    """
    subject = load_subject(target, folder, case, arguments, kernel_name)
    pool = shared_pool()
    dumped = run_with_dumps(
        subject, pool, chosen_card(device, subject.exercise), None if save_to is None else Path(save_to)
    )
    ran = dumped.replayed.outcome.clues
    if dumped.on_gpu or not is_worth_compiling(ran):
        return dumped
    # The compiler cannot take probes, so the kernel is captured again without them.
    clues = subject.with_refusals(pool, subject.capture(pool), ran)
    return replace(dumped, findings=(*subject.findings(clues), *dumped.findings[len(ran) :]))
