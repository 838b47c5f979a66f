"""What a task's benchmark scripts call."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from tilecamp.benchlog import BenchLog, table, write_log
from tilecamp.capture.hand_in import read_hand_in
from tilecamp.clues import Clue, clue
from tilecamp.files import write_whole
from tilecamp.judge.benchmark import run_benchmark
from tilecamp.judge.grading import fault_clue
from tilecamp.messages import Language, preferred_language, say
from tilecamp.report import Finding, finding
from tilecamp.show.html import findings_html, paragraphs, table_html
from tilecamp.show.plots import PIXELS, Plot
from tilecamp.show.text import aligned, device_line, findings_text, table_cells
from tilecamp.student.attempts import attempts_path, remember
from tilecamp.student.checking import exercise_named, student_conditions
from tilecamp.student.notebook import in_notebook, show_html
from tilecamp.tools.common import UsageError, shared_pool
from tilecamp.workers.worker import GraderFault


def _show(html: str, text: str) -> None:
    if in_notebook():
        show_html(html, text)
    else:
        print(text)


def _show_findings(findings: Sequence[Finding], exercise: str, language: Language, end: str = "") -> None:
    _show(findings_html(findings, [language]), findings_text(findings, exercise, language) + end)


def _show_table(log: BenchLog, language: Language) -> None:
    keys = () if log.device.kind == "cuda" else ("simulator_no_times", "benchmark_estimate_note")
    notes = [say(key, language) for key in keys]
    html = table_html(table(log), [language]) + paragraphs(((language, note) for note in notes), "quiet")
    _show(html, "\n".join([aligned(table_cells(table(log), language)), *notes]))


def benchmark(exercise: str, folder: str | os.PathLike[str] = ".", *, device: str | None = None) -> int:
    """Benchmark an answer, and save the log and a plot beside it. A notebook shows the table and the plot.

    Returns an exit status: 0 if no row failed, 1 if one did, and 2 if nothing could be run.
    An earlier log is replaced only by one in which a row passed.
    """
    path, spec, language = Path(folder), exercise_named(exercise), preferred_language()
    if spec.benchmark is None:
        raise UsageError("no_benchmark", id=exercise)

    def give_up(reason: Clue) -> int:
        _show_findings([finding(reason)], exercise, language)
        return 2

    conditions = student_conditions(path, device)
    if conditions.missing_gpu:
        return give_up(clue("no_gpu", reason=conditions.missing_gpu))
    autotune = spec.language == "ninetoothed" and os.environ.get("NINETOOTHED_AUTOTUNE") == "1"
    print(device_line(conditions.device, language), flush=True)
    try:
        with tqdm(
            total=len(spec.benchmark.rows),
            desc=exercise,
            leave=False,
            file=sys.stdout if in_notebook() else None,
            bar_format="{desc} {n}/{total} |{bar:20}|",
        ) as bar:
            hand_in = read_hand_in(path)
            log, findings = run_benchmark(
                shared_pool(), spec, spec.benchmark, hand_in, conditions, autotune, lambda _: bar.update()
            )
    except (GraderFault, OSError) as error:
        return give_up(fault_clue(error))

    results = {row.result for row in log.rows}
    if findings:
        _show_findings(findings, exercise, language, end="\n")
    if "pass" in results:
        _show_table(log, language)
        log_path = path / spec.benchmark.log_name
        plot_path = (path / spec.benchmark.script).with_suffix(".png")
        try:
            write_whole(log_path, write_log(log))
            png = Plot(spec, log, remember(attempts_path(path, spec.benchmark), log)).png()
            write_whole(plot_path, png)
        except OSError as error:
            return give_up(fault_clue(error))
        if in_notebook():
            from IPython.display import Image, display

            display(Image(png, width=PIXELS))
        print(say("benchmark_saved", language, log=log_path.name, plot=plot_path.name))
    return 1 if "fail" in results else 0 if "pass" in results else 2
