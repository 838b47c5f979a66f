"""One run of `tilecamp debug`, from the capture to the last file of the work directory."""

import os
import statistics
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from tilecamp.gpu.client import Cuda
from tilecamp.gpu.discovery import Card
from tilecamp.judge.case_data import case_data
from tilecamp.judge.compare import NOTHING_KNOWN, Comparison
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.patterns import naming
from tilecamp.judge.trial import verdict_of
from tilecamp.records.clues import Clue, Stop, clue
from tilecamp.records.dtypes import Array
from tilecamp.records.errors import UsageError
from tilecamp.records.outcome import Outcome
from tilecamp.records.program import Allocate, Program, write_program
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault
from tilecamp.simulator.client import Inspector, Replayed
from tilecamp.simulator.emulator_client import Emulator
from tilecamp.simulator.stand_in_client import BackedSimulator
from tilecamp.tools.common import chosen_card, shared_pool
from tilecamp.tools.compare.report import Compared, compare_arrays
from tilecamp.tools.compare.rule import Thresholds
from tilecamp.tools.debug import nsight, sanitizer
from tilecamp.tools.debug.instruments import find_instrument, watch
from tilecamp.tools.debug.kernels import KernelClient, with_candidate
from tilecamp.tools.debug.result import Debugged, StepTime
from tilecamp.tools.debug.sync_check import check_sync
from tilecamp.tools.debug.workspace import Workspace
from tilecamp.tools.dump.tool import run_with_dumps
from tilecamp.tools.failures import KernelFailed
from tilecamp.tools.subject import Output, Subject, load_subject

TIMED_RUNS = 30


@dataclass(frozen=True, kw_only=True)
class Wishes:
    thresholds: Thresholds = Thresholds()
    tile: tuple[int, ...] = ()
    candidate: int = 0
    dumps: bool = False
    pipe_all: bool = False
    sanitize: bool = False
    profiling: bool = False


class _Session:
    def __init__(
        self,
        pool: Pool,
        subject: Subject,
        card: Card | None,
        wishes: Wishes,
        files: Workspace,
        stack: ExitStack,
    ) -> None:
        self._pool, self._subject, self._card, self._wishes, self._files = pool, subject, card, wishes, files
        self._arch = card.arch if card else subject.arch
        self._workshop = stack.enter_context(KernelClient(pool, subject.language, self._arch))
        self._emulator = stack.enter_context(Emulator(pool, subject.language, self._arch))
        conditions = Conditions(subject.settings, card)
        emulates = (conditions.suiting(subject.exercise) if subject.exercise else conditions).compiled
        behind = self._emulator if emulates else None
        self._device = (
            Cuda(pool, card) if card else BackedSimulator(pool, subject.language, self._arch, behind)
        )
        stack.enter_context(self._device)
        self._clues: list[Clue] = []
        by_marks = subject.exercise is not None and wishes.thresholds == Thresholds()
        self.result = Debugged(subject.name, subject.label, conditions.device, files.root, by_marks=by_marks)

    def run(self, program: Program, outputs: Sequence[Output]) -> None:
        self._clues += self._subject.notices
        self.result.printed = "".join(self._subject.printed)
        self._attempt(self._examine, program, outputs)
        distinct = [seen for at, seen in enumerate(self._clues) if seen not in self._clues[:at]]
        self.result.findings += self._subject.findings(distinct)
        if self.result.passed and all(self.result.outputs.values()) and not self._wishes.dumps:
            # A note explains a wrong result, and would only distract from a right one.
            self.result.findings = [found for found in self.result.findings if found.severity != "note"]

    def _attempt(self, action: Callable[..., None], *arguments: object) -> None:
        try:
            action(*arguments)
        except Stop as stop:
            self._clues.append(stop.clue)
        except GraderFault as fault:
            self._clues.append(clue("debug_fault", said=fault))

    def _examine(self, program: Program, outputs: Sequence[Output]) -> None:
        subject, wishes = self._subject, self._wishes
        self._keep_sources(program, "")
        with Inspector(self._pool, subject.language, subject.arch) as inspector:
            refusals = inspector.placed_refusals(program)
        self._clues += refusals
        if verdict_of(refusals) == "fail":
            return
        replayed = self._run_with_dumps() if wishes.dumps else self._run_plain(program)
        if replayed.outcome.finished:
            self._keep_outputs(program, outputs, replayed)
        if wishes.pipe_all and self._emulator.stands_in:
            self._clues.append(clue("sync_emulated"))
        elif wishes.pipe_all and (replayed.outcome.finished or verdict_of(replayed.outcome.clues) == "fail"):
            self._attempt(self._check_sync, program, outputs, replayed)
        if wishes.sanitize and self._card:
            self._attempt(self._sanitize, program, self._card)
        if wishes.profiling and replayed.outcome.finished and isinstance(self._device, Cuda):
            self._attempt(self._profile, program, self._device)

    def _run_plain(self, program: Program) -> Replayed:
        replayed = self._device.replay(program, self._subject.inputs)
        self._clues += replayed.outcome.clues
        if self._card is None or not (self._wishes.pipe_all or self._wishes.profiling):
            # What a kernel printed is complete only once its worker has ended.
            for client in (self._device, self._emulator):
                client.close()
                self.result.printed += client.output
        return replayed

    def _run_with_dumps(self) -> Replayed:
        dumped = run_with_dumps(self._subject, self._pool, self._card, self._files.root / "dump")
        self.result.findings += dumped.findings
        self.result.dumped, self.result.printed = dumped, ""
        return dumped.replayed

    def _keep_sources(self, program: Program, suffix: str) -> None:
        self._files.write(f"build/program{suffix}.json", write_program(program))
        for name, text in self._workshop.sources(program).items():
            stem, _, ending = name.partition(".")
            self._files.write(f"{'build' if 'lowered' in ending else 'src'}/{stem}{suffix}.{ending}", text)

    def _keep_output(
        self, output: Output, values: Array, marked: Comparison | None, suffix: str = ""
    ) -> Compared | None:
        self._files.write(f"output/{output.name}{suffix}.bin", values.tobytes())
        if output.golden is None:
            return None
        compared = compare_arrays(output.golden, values, self._wishes.thresholds)
        self._files.write(f"output/{output.name}{suffix}.txt", f"{compared}\n".encode())
        return replace(compared, is_right=marked.right) if marked else compared

    def _marked(
        self, arrays: Sequence[Array], outcome: Outcome = NOTHING_KNOWN
    ) -> Sequence[Comparison | None]:
        """Each output as a check judges it. Only an exercise has marks."""
        exercise, case = self._subject.exercise, self._subject.case
        if exercise is None or case is None:
            return [None] * len(arrays)
        return case_data(exercise, case).expectation.compare(*arrays, outcome=outcome).each

    def _keep_outputs(self, program: Program, outputs: Sequence[Output], replayed: Replayed) -> None:
        tiles: Sequence[tuple[int, ...]] = ()
        arrays, outcome, exercise = replayed.outputs, replayed.outcome, self._subject.exercise
        results = zip(
            self._subject.with_ties(outputs, arrays), arrays, self._marked(arrays, outcome), strict=True
        )
        for number, (output, values, marked) in enumerate(results):
            compared = self._keep_output(output, values, marked)
            if compared and compared.accuracy.first_wrong is not None:
                if not tiles and not self._wishes.tile:
                    tiles = self._workshop.tiles(program, self._subject.inputs)
                compared = replace(compared, tile=self._wishes.tile or tiles[number])
                self._files.write(f"output/{output.name}.png", compared.picture)
            elif not compared and (count := int(outcome.never_written(number, values).sum())):
                self._clues.append(clue("debug_unwritten", name=output.name, count=count, size=values.size))
            self.result.outputs[output.name] = compared
            if exercise and marked and compared and compared.passed and not marked.right:
                seen = clue("debug_stricter_marks", count=int(marked.wrong.sum()))
                self._clues.append(naming(exercise, marked.operand, seen))

    def _check_sync(self, program: Program, outputs: Sequence[Output], first: Replayed) -> None:
        inputs = self._subject.inputs
        if self._wishes.dumps:
            # Dumping changes the timing, so the run that counts is one without it.
            first = self._device.replay(program, inputs)
        outcome = first.outcome
        try:
            calm, barriers = self._workshop.synchronised(program)
            self._keep_sources(calm, ".pipe_all")
            written = first.outputs if outcome.finished else None
            check, arrays = check_sync(
                self._device, (program, calm), inputs, written, outcome.clues, barriers
            )
        except Stop as stop:
            (reason,) = self._subject.findings([stop.clue])
            raise Stop(
                clue("sync_not_run", stop.clue.site, detail=f"{reason.message}\n{reason.detail}")
            ) from None
        self.result.sync = check
        tied = self._subject.with_ties(outputs, arrays)
        for output, values, marked in zip(tied, arrays, self._marked(arrays), strict=True):
            if compared := self._keep_output(output, values, marked, ".pipe_all"):
                self.result.synchronised[output.name] = compared

    def _sanitize(self, program: Program, card: Card) -> None:
        commands = sanitizer.commands(_required(sanitizer.PROGRAM))
        for check, watched in watch(commands, program, self._subject.inputs, card).items():
            self._files.write(f"output/{check}.log", watched.log.encode())
            clues = sanitizer.clues_of(check, watched)
            self._clues += clues
            self.result.sanitized += () if clues else (check,)

    def _profile(self, program: Program, gpu: Cuda) -> None:
        runs = gpu.clock(program, self._subject.inputs, TIMED_RUNS)
        self.result.times = list(_step_times(program, runs, self._subject.request.function))
        path = find_instrument(nsight.PROGRAM)
        if path is None:
            raise Stop(clue("counters_missing"))
        commands = {"ncu": nsight.command(path)}
        watched = watch(commands, program, self._subject.inputs, gpu.card, profiled=True)["ncu"]
        self._files.write("output/ncu.log", watched.log.encode())
        self.result.counters, clues = nsight.counters_of(watched)
        self._clues += clues


def _step_times(program: Program, runs: Sequence[Sequence[float]], function: str) -> Iterable[StepTime]:
    steps = [step for step in program.steps if not isinstance(step, Allocate)]
    rows = [
        (type(step).__name__.lower(), f"{step.site.file}:{step.site.line}" if step.site else function, times)
        for step, times in zip(steps, zip(*runs, strict=True), strict=True)
    ]
    if len(rows) > 1:
        rows.append(("total", "", tuple(map(sum, runs))))
    for kind, line, times in rows:
        yield StepTime(kind, line, statistics.median(times), min(times), max(times), len(times))


def _required(name: str) -> str:
    if path := find_instrument(name):
        return path
    raise UsageError("instrument_missing", name=name)


def _prepared(pool: Pool, subject: Subject, wishes: Wishes) -> tuple[Program, list[Output]]:
    """Finds whatever is wrong with the request, before the last run's files are removed."""
    program = subject.capture(pool)
    if wrong := subject.wrong_signature(program):
        raise KernelFailed(subject.name, subject.findings([wrong]))
    if not 0 <= wishes.candidate < program.choices:
        raise UsageError("candidate_invalid", count=program.choices)
    if program.choices > 1:
        launch = next(launch for launch in program.launches if len(launch.candidates) > 1)
        label = launch.pick(wishes.candidate).label
        subject.notices.append(
            clue(
                "debug_candidate",
                launch.site,
                number=wishes.candidate + 1,
                count=program.choices,
                label=label,
            )
        )
    outputs = subject.outputs(program)
    for output in outputs:
        shape = output.view.shape
        if output.golden is not None and output.golden.squeeze().shape != tuple(n for n in shape if n != 1):
            raise UsageError(
                "golden_shape", name=output.name, golden=list(output.golden.shape), actual=list(shape)
            )
    return with_candidate(program, wishes.candidate), outputs


def run_debug(pool: Pool, subject: Subject, card: Card | None, work_dir: Path, wishes: Wishes) -> Debugged:
    files = Workspace(work_dir, subject.name, "cuda" if card else "cpu", subject.files)
    if wishes.sanitize:
        _required(sanitizer.PROGRAM)
    try:
        program, outputs = _prepared(pool, subject, wishes)
    except KernelFailed as failed:
        device, printed = Conditions(subject.settings, card).device, "".join(subject.printed)
        result = Debugged(subject.name, subject.label, device, files.root, list(failed.findings), printed)
        with files:
            files.write("debug.json", result.json())
        return result
    except GraderFault as fault:
        raise UsageError("debug_fault", said=fault) from None
    with files, ExitStack() as stack:
        session = _Session(pool, subject, card, wishes, files, stack)
        session.run(program, outputs)
        files.write("debug.json", session.result.json())
    return session.result


def debug(
    target: str | os.PathLike[str],
    folder: str | os.PathLike[str] = ".",
    *,
    case: str | None = None,
    device: str | None = None,
    work_dir: str | os.PathLike[str] = "debug_workspace",
    dump_mode: str = "off",
    pipe_all: bool = False,
    sanitize: bool = False,
    profiling: bool = False,
    candidate: int = 1,
    tile: Sequence[int] = (),
    diff_thd: float = 0.005,
    pct_thd: float = 99.5,
    max_diff_hd: float = 0.1,
    floor: float | None = None,
    arguments: Sequence[str] = (),
    kernel_name: str | None = None,
) -> Debugged:
    """Run and check one case of an exercise whose answer is in `folder`, a case file or a script.

    The keywords are the options of `tilecamp debug`. Raises UserError for a request that makes no sense.
    """
    if dump_mode not in ("off", "normal"):
        raise UsageError("dump_mode_invalid", name=dump_mode)
    if dump_mode == "normal" and candidate != 1:
        raise UsageError("dump_candidate")
    if any(size < 1 for size in tile):
        raise UsageError("tile_invalid", tile=list(tile))
    wishes = Wishes(
        thresholds=Thresholds(diff_thd, pct_thd, max_diff_hd, floor),
        tile=tuple(tile),
        candidate=candidate - 1,
        dumps=dump_mode == "normal",
        pipe_all=pipe_all,
        sanitize=sanitize,
        profiling=profiling,
    )
    subject = load_subject(target, folder, case, arguments, kernel_name)
    card = chosen_card("cuda" if (sanitize or profiling) and device != "cpu" else device, subject.exercise)
    if card is None and (sanitize or profiling):
        raise UsageError("debug_needs_gpu")
    return run_debug(shared_pool(), subject, card, Path(work_dir), wishes)
