"""What a task's benchmark scripts call."""

import os
from pathlib import Path

from tqdm import tqdm

from tilecamp.benchlog import table, write_log
from tilecamp.capture.hand_in import read_hand_in
from tilecamp.clues import Clue, clue
from tilecamp.files import write_whole
from tilecamp.judge.benchmark import run_benchmark
from tilecamp.judge.grading import fault_clue
from tilecamp.messages import preferred_language, say
from tilecamp.report import finding
from tilecamp.show.plots import save_plot
from tilecamp.show.text import aligned, device_line, finding_text, findings_text, table_cells
from tilecamp.student.checking import exercise_named, student_conditions
from tilecamp.tools.common import UsageError, shared_pool
from tilecamp.workers.worker import GraderFault


def benchmark(exercise: str, folder: str | os.PathLike[str] = ".", *, device: str | None = None) -> int:
    """Benchmark an answer, print the table, and save the log and a plot beside it.

    Returns an exit status: 0 if no row failed, 1 if one did, and 2 if nothing could be run.
    An earlier log is replaced only by one in which a row passed.
    """
    path, spec, language = Path(folder), exercise_named(exercise), preferred_language()
    if spec.benchmark is None:
        raise UsageError("no_benchmark", id=exercise)

    def give_up(reason: Clue) -> int:
        print(finding_text(finding(reason), exercise, language))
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
        print(findings_text(findings, exercise, language), end="\n\n")
    if "pass" in results:
        print(aligned(table_cells(table(log), language)))
        if conditions.card is None:
            print(say("simulator_no_times", language), say("benchmark_estimate_note", language), sep="\n")
        log_path = path / spec.benchmark.log_name
        plot_path = (path / spec.benchmark.script).with_suffix(".png")
        try:
            write_whole(log_path, write_log(log))
            save_plot(log, plot_path)
        except OSError as error:
            return give_up(fault_clue(error))
        print(say("benchmark_saved", language, log=log_path.name, plot=plot_path.name))
    return 1 if "fail" in results else 0 if "pass" in results else 2
