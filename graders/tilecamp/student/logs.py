"""The cells that make and mark a log."""

import os
from pathlib import Path

from msgspec.structs import replace

from tilecamp.exercises import LOGS, of_task
from tilecamp.messages import preferred_language, say
from tilecamp.report import Finding, LogMark
from tilecamp.show.html import badge, escape, findings_html
from tilecamp.show.text import findings_text
from tilecamp.student.checking import (
    exercise_named,
    existing_folder,
    judged,
    stopping_workers,
    student_conditions,
)
from tilecamp.student.notebook import in_notebook, present, validating, without_traceback
from tilecamp.tools.common import UsageError


def make_log(name: str, folder: str | os.PathLike[str] = ".") -> None:
    """Make a log to hand in: an exercise's benchmark, or "doctor". Under Validate it is `check_log`."""
    with without_traceback(), stopping_workers():
        if validating():
            check_log(name, folder)
        elif name == "doctor":
            from tilecamp.student.doctor_log import doctor

            doctor(folder, log=True)
        else:
            from tilecamp.student.benchmarking import benchmark

            benchmark(name, existing_folder(folder))


def check_log(name: str, folder: str | os.PathLike[str] = ".") -> LogMark:
    """Mark a saved log as the grader will. `name` is an exercise, "doctor" or "llama"."""
    language = preferred_language()
    cell = f"{name}_log"

    def html(mark: LogMark) -> str:
        heading = f"<p>{badge(mark.verdict, [language])} <b>{escape(cell)}</b></p>"
        return heading + findings_html(mark.findings, [language])

    with without_traceback():
        return present(
            lambda: _saved_mark(name, existing_folder(folder)),
            html,
            lambda mark: (
                findings_text(mark.findings, cell, language) or f"{say('verdict_pass', language)} {cell}"
            ),
            lambda mark: mark.verdict == "pass",
        )


def file_and_command(name: str) -> tuple[str, str]:
    """A log's file, and what makes it in a terminal."""
    if name in LOGS:
        return LOGS[name].file, LOGS[name].command
    if benchmark := exercise_named(name).benchmark:
        return benchmark.log_name, f"python {benchmark.script}"
    raise UsageError("no_benchmark", id=name)


def with_next_step(found: Finding, name: str) -> Finding:
    """In a notebook, a finding about a log names the call that makes it, and not the command."""
    if not in_notebook():
        return found
    swap = (
        file_and_command(name)[1],
        'tilecamp.llama(".")' if name == "llama" else f'tilecamp.make_log("{name}")',
    )
    return replace(
        found, hint=found.hint.replace(*swap), zh=replace(found.zh, hint=found.zh.hint.replace(*swap))
    )


def _saved_mark(name: str, folder: Path) -> LogMark:
    exercises = of_task(LOGS[name].task) if name in LOGS else [exercise_named(name)]
    report = judged(folder, exercises, student_conditions(folder, None), with_logs=True)
    if mark := report.logs[name] if name in LOGS else report.exercises[0].log:
        return replace(mark, findings=tuple(with_next_step(found, name) for found in mark.findings))
    raise UsageError("no_benchmark", id=name)
