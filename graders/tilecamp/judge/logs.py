"""The mark for a benchmark log. A log is evidence of work, and never a speed mark."""

import hashlib
import math
import statistics
from pathlib import Path

from tilecamp import limits
from tilecamp.benchlog import BenchLog, Row, read_log, table
from tilecamp.capture.hand_in import decode_text, read_regular_file
from tilecamp.clues import Clue, Stop, clue, printable
from tilecamp.exercises.cases import label, least_bytes
from tilecamp.exercises.spec import Benchmark, Case, Exercise
from tilecamp.judge.benchmark import gigabytes_per_second
from tilecamp.judge.trial import verdict_of
from tilecamp.report import ExerciseResult, LogMark, Table, finding

LARGEST_CACHE_BYTES = 256 * limits.MIB
"""Below this much traffic, a cache can honestly beat the memory bus."""


def mark_log(folder: Path, exercise: Exercise, benchmark: Benchmark, result: ExerciseResult) -> LogMark:
    name, command = benchmark.log_name, f"python {benchmark.script}"
    log = None
    try:
        log = read_log(decode_text(read_regular_file(folder / name, name)))
        problem = _problem(log, exercise, benchmark, result)
    except FileNotFoundError:
        problem = clue("log_missing", name=name, command=command)
    except Stop as stop:
        problem = stop.clue
    except ValueError as error:
        problem = clue("log_unreadable", name=name, reason=error, command=command)
    except OSError as error:
        problem = clue("grader_fault", reason=error)
    verdict = verdict_of([problem] if problem else [])
    shown = table(log) if log else None
    return LogMark(
        verdict=verdict,
        points={"pass": benchmark.log_points, "not_graded": None}.get(verdict, 0),
        max_points=benchmark.log_points,
        findings=(finding(problem),) if problem else (),
        device=printable(log.device.name, 80) if log else "",
        table=shown
        and Table(shown.columns, tuple(tuple(printable(cell, 80) for cell in row) for row in shown.rows)),
        identity=_identity(log) if log else (),
    )


def _identity(log: BenchLog) -> tuple[str, ...]:
    """The run's name and, since that is easily retyped, its samples."""
    samples = [row.answer.samples for row in log.rows if row.answer]
    parts: list[object] = [log.run, samples] if samples else [log.run]
    return tuple(hashlib.sha256(repr(part).encode()).hexdigest()[:24] for part in parts)


def _problem(log: BenchLog, exercise: Exercise, benchmark: Benchmark, result: ExerciseResult) -> Clue | None:
    about = {"name": benchmark.log_name, "command": f"python {benchmark.script}"}
    if log.exercise != exercise.id or [row.case for row in log.rows] != [
        label(case) for case in benchmark.rows
    ]:
        return clue("log_incomplete", None, **about)
    if not result.kernel_hash:
        return clue("log_waits" if result.verdict == "not_graded" else "log_without_kernel", None, **about)
    if exercise.starts_written and result.verdict != "pass":
        # The kernel that students are given already makes a sound log.
        return clue("log_waits" if result.verdict == "not_graded" else "log_needs_pass", None, **about)
    if log.kernel_hash != result.kernel_hash:
        return clue("log_stale", None, **about)
    if any(row.result == "fail" for row in log.rows):
        return clue("log_has_failures", None, **about)
    if log.rows[0].result == "skipped":
        return clue("log_incomplete", None, **about)
    # A benchmark's rows have no budget, so they can pass where a budgeted case fails.
    failed = {
        case.label for case in result.cases if case.verdict == "fail" and case.group not in exercise.budgets
    }
    for row, case in zip(log.rows, benchmark.rows, strict=True):
        if row.result == "pass" and (
            key := "log_claims_pass" if row.case in failed else _inconsistency(log, row, exercise, case)
        ):
            return clue(key, None, row=row.case, **about)
    return None


def _inconsistency(log: BenchLog, row: Row, exercise: Exercise, case: Case) -> str | None:
    traffic = least_bytes(exercise, case)
    if log.device.kind == "cpu":
        sound = not (row.answer or row.pytorch) and bool(row.blocks) and (row.bytes_moved or 0) >= traffic
        return None if sound else "log_inconsistent"
    for measured in (row.answer, row.pytorch):
        if measured is None or len(measured.samples) < 5:
            return "log_inconsistent"
        median = statistics.median(measured.samples)
        pairs = (
            (measured.microseconds, median),
            (measured.gbps, gigabytes_per_second(exercise, case, median)),
        )
        if not all(math.isclose(stated, derived, rel_tol=1e-3) for stated, derived in pairs):
            return "log_inconsistent"
        if log.device.peak_gbps and (traffic - LARGEST_CACHE_BYTES) / median / 1000 > log.device.peak_gbps:
            return "log_beats_roofline"
    return None
