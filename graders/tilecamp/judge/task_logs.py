"""The marks for logs that belong to a task as a whole. Like a benchmark's, each is evidence of work."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tilecamp.capture.hand_in import decode_text, read_regular_file
from tilecamp.clues import Clue, Stop, clue, printable
from tilecamp.doctorlog import EXAMINED, read_doctor_log
from tilecamp.exercises.llama import OPERATORS
from tilecamp.exercises.spec import TaskLog
from tilecamp.judge.trial import verdict_of
from tilecamp.llamalog import LlamaLog, operator_table, read_llama_log, speed_table
from tilecamp.report import ExerciseResult, LogMark, Table, finding


@dataclass(frozen=True)
class Reading:
    """What a log says. All of it is the student's text."""

    run: str = ""
    device: str = ""
    table: Table | None = None
    problem: Clue | None = None


Reader = Callable[[TaskLog, str, Sequence[ExerciseResult]], Reading]
"""`(log, its text, the task's results)`. Raises ValueError if the text is no such log."""


def _doctor(log: TaskLog, text: str, results: Sequence[ExerciseResult]) -> Reading:
    record = read_doctor_log(text)
    broken = [check.subject for check in record.checks if check.status == "broken"]
    problem = None
    if broken:
        problem = clue("doctor_log_broken", name=log.file, command=log.command, subjects=", ".join(broken))
    elif not {check.subject for check in record.checks} >= EXAMINED:
        problem = clue("doctor_log_incomplete", name=log.file, command=log.command)
    rows = tuple((check.subject, check.status, check.message) for check in record.checks)
    table = Table(("column_subject", "column_result", "column_found"), rows)
    return Reading(record.run, record.device, table, problem)


def _llama(log: TaskLog, text: str, results: Sequence[ExerciseResult]) -> Reading:
    record = read_llama_log(text)
    problem = _llama_problem(record, {result.id: result for result in results}, log)
    table = speed_table(record) if record.speeds else operator_table(record)
    return Reading(record.run, record.device.name, table, problem)


def _llama_problem(record: LlamaLog, results: Mapping[str, ExerciseResult], log: TaskLog) -> Clue | None:
    about = {"name": log.file, "command": log.command}
    graded = {name: results[exercise.id] for name, exercise in OPERATORS.items() if exercise.id in results}
    for result in graded.values():
        if result.verdict in ("fail", "not_implemented"):
            return clue("llama_log_needs_operators", None, id=result.id, **about)
    if len(graded) < len(OPERATORS) or any(result.verdict != "pass" for result in graded.values()):
        return clue("log_waits", None, **about)
    if not record.passed:
        return clue("llama_log_failed", None, **about)
    if any(each.kernel_hash != graded[each.name].kernel_hash for each in record.operators):
        return clue("log_stale", None, **about)
    agreed = record.agreement.same_tokens + record.agreement.near_ties
    if agreed != record.tokens or bool(record.speeds) != (record.device.kind == "cuda"):
        return clue("llama_log_inconsistent", None, **about)
    return None


READERS: dict[str, Reader] = {"doctor": _doctor, "llama": _llama}


def mark_task_log(folder: Path, log: TaskLog, results: Sequence[ExerciseResult]) -> LogMark:
    about = {"name": log.file, "command": log.command}
    try:
        read = READERS[log.id](log, decode_text(read_regular_file(folder / log.file, log.file)), results)
    except FileNotFoundError:
        read = Reading(problem=clue("log_missing", None, **about))
    except Stop as stop:
        read = Reading(problem=stop.clue)
    except ValueError as error:
        read = Reading(problem=clue("log_unreadable", None, reason=error, **about))
    except OSError as error:
        read = Reading(problem=clue("grader_fault", reason=error))
    verdict, shown = verdict_of([read.problem] if read.problem else []), read.table
    return LogMark(
        verdict=verdict,
        points={"pass": log.points, "not_graded": None}.get(verdict, 0),
        max_points=log.points,
        findings=(finding(read.problem),) if read.problem else (),
        device=printable(read.device, 80),
        table=shown
        and Table(shown.columns, tuple(tuple(printable(cell, 200) for cell in row) for row in shown.rows)),
        identity=(hashlib.sha256(ascii(read.run).encode()).hexdigest()[:24],) if read.run else (),
    )
