"""Runs each case both ways, several times: timed on a GPU, and in shuffled orders on the simulator.

The simulator shuffles the value that an atomic returns only among blocks that reach it in the same step.
"""

import statistics
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs
from tqdm import tqdm

from tilecamp.exercises.cases import input_values, scalar_values
from tilecamp.gpu.discovery import Card
from tilecamp.judge.compare import Expectation
from tilecamp.judge.repeats import order_clue
from tilecamp.judge.trial import severity
from tilecamp.messages import preferred_language
from tilecamp.records.clues import Clue, Stop
from tilecamp.records.dtypes import Array
from tilecamp.records.program import Program
from tilecamp.records.report import Finding
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault
from tilecamp.simulator.client import Simulator
from tilecamp.tools.compare.rule import Thresholds, measure
from tilecamp.tools.determinism.cases import Notes, Way
from tilecamp.tools.determinism.gpu import RepeatingCuda
from tilecamp.tools.determinism.report import Measurement
from tilecamp.tools.determinism.subjects import subject_of
from tilecamp.tools.determinism.tally import RepeatCounter
from tilecamp.tools.failures import KernelFailed
from tilecamp.tools.subject import Subject

GPU_RUNS, SIMULATOR_RUNS = 20, 5
COMPILED_TOGETHER = 24


@dataclass(frozen=True)
class MeasuredRun:
    run: Measurement
    outputs: Sequence[Array]
    """Those of the first run."""
    cause: Clue | None = None
    """The atomic that let the order of blocks in, if the simulator saw one."""


def _in_one_line(findings: Sequence[Finding]) -> str:
    return " ".join(
        (f"{each.file}:{each.line}: " if each.file else "") + each.wording(preferred_language()).message
        for each in findings
    )


def _simulated(pool: Pool, way: Way, subject: Subject, program: Program, runs: int) -> MeasuredRun:
    """The first run is in the usual order, and each other in an order of its own."""
    tally, cause = None, None
    with Simulator(pool, subject.language, subject.arch) as simulator:
        for seed in (None, *range(runs - 1)):
            replayed = simulator.replay(program, subject.inputs, shuffle=seed)
            for seen in replayed.outcome.clues:
                if severity(seen) in ("error", "not_graded"):
                    raise Stop(seen)
            cause = order_clue(replayed.outcome)
            tally = tally or RepeatCounter(replayed.outputs)
            tally.add(replayed.outputs)
    assert tally
    return MeasuredRun(structs.replace(way.unmeasured(), repeats=tally.repeats), tally.first, cause)


def _timed(gpu: RepeatingCuda, way: Way, subject: Subject, program: Program, runs: int) -> MeasuredRun:
    reply, outputs = gpu.repeat(program, subject.inputs, runs)
    low, median, high = (round(each, 3) for each in statistics.quantiles(reply.microseconds))
    run = structs.replace(way.unmeasured(), microseconds=median, quartiles=(low, high), repeats=reply.repeats)
    return MeasuredRun(run, outputs)


def _matches_golden(subject: Subject, program: Program, outputs: Sequence[Array]) -> bool | None:
    verdicts = [
        measure(expected.golden, actual, Thresholds())[0].result == "Pass"
        for expected, actual in zip(subject.outputs(program), outputs, strict=True)
        if expected.golden is not None
    ]
    return all(verdicts) if verdicts else None


class CaseRunner:
    def __init__(self, pool: Pool, sheet: Path, answers: Path, runs: int | None, notes: Notes) -> None:
        self._pool = pool
        self._sheet = sheet
        self._answers = answers
        self._runs = runs
        self._notes = notes
        self._last: tuple[object, Expectation] | None = None

    def run_all(self, ways: Sequence[Way], card: Card | None) -> list[Measurement]:
        """A way that cannot be run gets a problem and no figures, and the others go on."""
        runs = []
        progress = tqdm(total=len(ways), bar_format="{n}/{total} |{bar:20}|", leave=False, disable=None)
        with progress, RepeatingCuda(self._pool, card) if card else nullcontext() as gpu:
            for start in range(0, len(ways), COMPILED_TOGETHER):
                group = [(way, self._capture(way)) for way in ways[start : start + COMPILED_TOGETHER]]
                if gpu and (programs := [ready[1] for _, ready in group if ready]):
                    with suppress(GraderFault):
                        gpu.prepare(programs)
                while group:
                    # Each Subject holds its inputs, so it is let go as soon as it has run.
                    way, ready = group.pop(0)
                    runs.append(self._run(way, *ready, gpu) if ready else way.unmeasured())
                    progress.update()
        return runs

    def _is_right(self, subject: Subject, program: Program, outputs: Sequence[Array]) -> bool | None:
        """An exercise is held to its own tolerance, and a case file to the accuracy report's rule."""
        exercise, case = subject.exercise, subject.case
        if exercise is None or case is None:
            return _matches_golden(subject, program, outputs)
        # The two ways of a case come one after the other, and expect the same.
        key = exercise.reference, exercise.tolerance, case.sizes, case.values, case.seed
        if self._last is None or self._last[0] != key:
            self._last = key, Expectation(exercise, input_values(exercise, case), scalar_values(case))
        return self._last[1].compare(*outputs).right

    def _failed(self, way: Way, reason: object) -> None:
        self._notes.problem(way.name, way.row, "det_not_run", reason=reason)

    def _capture(self, way: Way) -> tuple[Subject, Program] | None:
        try:
            subject = subject_of(way, self._sheet, self._answers)
            program = subject.capture(self._pool)
        except KernelFailed as failure:
            self._failed(way, _in_one_line(failure.findings))
            return None
        except (ValueError, OSError, GraderFault) as error:
            self._failed(way, error)
            return None
        if seen := subject.wrong_signature(program):
            self._failed(way, _in_one_line(subject.findings([seen])))
            return None
        return subject, program

    def _run(self, way: Way, subject: Subject, program: Program, gpu: RepeatingCuda | None) -> Measurement:
        try:
            if gpu:
                measured = _timed(gpu, way, subject, program, self._runs or GPU_RUNS)
            else:
                measured = _simulated(self._pool, way, subject, program, self._runs or SIMULATOR_RUNS)
            run = structs.replace(measured.run, correct=self._is_right(subject, program, measured.outputs))
        except Stop as stop:
            self._failed(way, _in_one_line(subject.findings([stop.clue])))
            return way.unmeasured()
        except (ValueError, OSError, GraderFault) as error:
            self._failed(way, error)
            return way.unmeasured()
        if run.correct is False:
            self._notes.problem(way.name, way.row, "det_wrong_result")
        if run.deterministic and run.repeats and run.varies:
            self._notes.problem(
                way.name,
                way.row,
                "det_not_repeating",
                runs=run.repeats.runs,
                distinct=run.repeats.distinct,
                cause=_in_one_line(subject.findings([measured.cause] if measured.cause else [])),
            )
        return run
