"""What a task's benchmark scripts call."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from tilecamp.capture.hand_in import read_hand_in
from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.syllabus import exercise_in, plan_in
from tilecamp.files import write_whole
from tilecamp.hardware.cost_model import chip_for
from tilecamp.judge.answers import answer_files
from tilecamp.judge.grading import fault_clue
from tilecamp.languages.interface import language_named
from tilecamp.messages import Language, preferred_language, say
from tilecamp.records.bench_log import BenchLog, table, write_log
from tilecamp.records.errors import UsageError
from tilecamp.records.report import Device, Finding, finding
from tilecamp.records.settings import find_settings
from tilecamp.show.plots import PIXELS, Plot
from tilecamp.show.text import aligned, device_line, findings_text, table_cells
from tilecamp.student.attempts import attempts_path, remember
from tilecamp.student.notebook import in_notebook, print_text, show, show_lines
from tilecamp.student.progress import LastLog, Snapshot, read_progress, remember_logs, snapshot, state_of
from tilecamp.student.runners.choosing import runner_for
from tilecamp.tools.common import device_name


def _show_findings(findings: Sequence[Finding], exercise: str, language: Language, end: str = "") -> None:
    show(findings_text(findings, exercise, language) + end, "student/findings.html", findings=findings)


def _show_table(log: BenchLog, language: Language) -> None:
    notes = []
    if log.device.kind == "cpu":
        notes.append(say("simulator_no_times", language))
    if any(row.estimated_microseconds for row in log.rows):
        notes.append(say("benchmark_estimate_note", language, gpu=chip_for(log.device.arch).name(language)))
    text = "\n".join([aligned(table_cells(table(log), language)), *notes])
    show(text, "student/benchmark.html", table=table(log), notes=notes)


def benchmark(exercise: str, folder: str | os.PathLike[str] = ".", *, device: str | None = None) -> int:
    """Benchmark an answer, and save the log and a plot beside it. A notebook shows the table and the plot.

    Returns an exit status: 0 if no row failed, 1 if one did, and 2 if nothing could be run.
    A log is saved only with status 0, so a good one is never lost to a wrong kernel.
    """
    path, spec, language = Path(folder), exercise_in(Path(folder), exercise), preferred_language()
    if spec.benchmark is None:
        raise UsageError("no_benchmark", id=exercise)

    chosen = device_name(device)
    autotune = os.environ.get(language_named(spec.language).autotune_variable) == "1"
    answers = snapshot(path, answer_files(spec, read_hand_in(path)))
    rows, bars = len(spec.benchmark.rows), []
    with ExitStack() as stack:

        def starting(used: Device) -> None:
            print_text(device_line(used, language))
            file, form = sys.stdout if in_notebook() else None, "{desc} {n}/{total} |{bar:20}|"
            bars.append(
                stack.enter_context(tqdm(total=rows, desc=exercise, leave=False, file=file, bar_format=form))
            )

        try:
            runner = runner_for(chosen)
            log, findings, signed = runner.benchmark(
                path, spec, autotune, starting, lambda _: bars[0].update()
            )
        except UsageError as error:
            # A script's traceback would end with status 1, which says that a row failed.
            show_lines([str(error)])
            return 2
    if log is None:
        _show_findings(findings, exercise, language)
        return 2

    results = {row.result for row in log.rows}
    if findings:
        _show_findings(findings, exercise, language, end="\n")
    if "pass" in results:
        _show_table(log, language)
    if "fail" in results or "pass" not in results:
        show_lines([say("benchmark_not_saved", language, id=exercise)], "lead")
        return 1 if "fail" in results else 2
    try:
        _save(path, spec, log, signed, answers)
    except OSError as error:
        _show_findings([finding(fault_clue(error))], exercise, language)
        return 2
    return 0


def _save(folder: Path, spec: Exercise, log: BenchLog, signed: bytes, answers: Snapshot) -> None:
    """Write the log and, if any row has a time or an estimate, the plot. Then say what to do next."""
    assert spec.benchmark
    language, saved = preferred_language(), [spec.benchmark.log_name]
    write_whole(folder / saved[0], signed or write_log(log))
    if plan_in(folder):
        remember_logs(folder, {f"{spec.id}_log": LastLog(None, snapshot(folder, saved), answers)})
    attempts = remember(attempts_path(folder, spec.benchmark), log)
    if attempts[-1].microseconds:
        png = Plot(spec, log, attempts).png()
        saved.append(Path(spec.benchmark.script).with_suffix(".png").name)
        write_whole(folder / saved[1], png)
        if in_notebook():
            from IPython.display import Image, display

            display(Image(png, width=PIXELS))
    files = say("benchmark_both", language, log=saved[0], plot=saved[1]) if saved[1:] else saved[0]
    show_lines([say(_next_step(folder, spec, log, bool(signed)), language, files=files, id=spec.id)])


def _next_step(folder: Path, spec: Exercise, log: BenchLog, is_signed: bool) -> str:
    """A log whose rows passed may still be one that the grader will not take."""
    if not is_signed and find_settings(folder).serving.signs(spec.task):
        return "benchmark_saved_unsigned"
    if log.rows[0].result != "pass":
        return "benchmark_saved_incomplete"
    state = state_of(folder, read_progress(folder).exercises.get(spec.id))
    if state == "fail" or (spec.starts_written and state != "pass"):
        return "benchmark_saved_early"
    return "benchmark_saved"
