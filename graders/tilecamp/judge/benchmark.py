"""Runs an exercise's benchmark rows, and makes the log."""

import math
import secrets
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from msgspec.structs import replace

from tilecamp import limits
from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises.cases import label, least_bytes, tensor_bytes, volume
from tilecamp.exercises.spec import Benchmark, Case, Exercise
from tilecamp.gpu.client import Cuda
from tilecamp.judge.answers import as_answered
from tilecamp.judge.conditions import Conditions, versions
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.scoring import findings_of
from tilecamp.judge.timing import Timing, time_case
from tilecamp.judge.trial import Trial, verdict_of
from tilecamp.languages.interface import language_named
from tilecamp.records.bench_log import BenchLog, Measured, Row
from tilecamp.records.clues import Stop
from tilecamp.records.report import Finding, finding
from tilecamp.sandbox.pool import Pool
from tilecamp.simulator.counting.client import Profiler

SIMULATOR_SECONDS = 30
QUICK_VOLUME = 1 << 20
"""A row smaller than this takes about as long as one of this size, most of it in the compiler."""
WHOLLY_CHECKED_BYTES = 32 * limits.MIB
"""On a GPU, larger rows are checked on the slices that come back from their timed runs."""
LARGEST_SIMULATED_BYTES = 128 * limits.MIB


def gigabytes_per_second(exercise: Exercise, case: Case, microseconds: float) -> float:
    return float(f"{least_bytes(exercise, case) / microseconds / 1000:.6g}")


def run_benchmark(
    pool: Pool,
    exercise: Exercise,
    benchmark: Benchmark,
    hand_in: HandIn,
    conditions: Conditions,
    autotune: bool = False,
    progress: Callable[[Row], object] = lambda row: None,
) -> tuple[BenchLog, list[Finding]]:
    exercise = as_answered(exercise, hand_in)
    # The hash is that of the kernel as it will be graded, which is without autotuning.
    with Examiner(pool, exercise, hand_in, Conditions(conditions.settings)) as examiner:
        kernel_hash = examiner.fingerprint(list(examiner.capture(exercise.listed)))
    rows, trials = [], []
    switch = language_named(exercise.language).autotune_variable
    variables = {switch: "1"} if autotune and switch else {}
    with Examiner(pool, exercise, hand_in, conditions, variables, timed=True) as examiner:
        for row, trial in (
            _timed(examiner, examiner.gpu, benchmark)
            if examiner.gpu
            else _estimated(pool, examiner, benchmark)
        ):
            rows.append(row)
            trials += [trial] if trial else []
            progress(row)
    log = BenchLog(
        exercise=exercise.id,
        run=secrets.token_hex(12),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        device=examiner.conditions.device,
        versions=versions(),
        kernel_hash=kernel_hash,
        autotune=autotune,
        rows=tuple(rows),
    )
    return log, [*findings_of(exercise, hand_in, trials), *map(finding, conditions.changes_for(exercise))]


def row_without_result(trial: Trial) -> Row:
    result = "skipped" if verdict_of(trial.clues) == "not_graded" else "fail"
    return Row(case=label(trial.case), result=result, max_error=trial.max_error)  # type: ignore[arg-type]


def _estimated(pool: Pool, examiner: Examiner, benchmark: Benchmark) -> Iterator[tuple[Row, Trial | None]]:
    """An estimate runs only a few blocks, so rows that are too large to check get one too."""
    captured, failed, spent = list(examiner.capture(benchmark.rows)), False, 0.0
    with Profiler(pool, examiner.exercise.language, examiner.conditions.settings.arch) as profiler:
        for (row, trial), each in zip(_simulated(examiner, benchmark), captured, strict=True):
            # A kernel that is wrong has no speed worth knowing.
            failed = failed or row.result == "fail"
            wanted = benchmark.estimated and not failed and spent < SIMULATOR_SECONDS
            started = time.monotonic()
            estimate = profiler.estimate(each.program) if wanted and each.program else None
            spent += time.monotonic() - started
            yield replace(row, estimated_microseconds=estimate and round(estimate, 1)), trial


def _is_too_large(trial: Trial) -> bool:
    """Whether only the simulator's own limits stopped it. A log needs just its first row."""
    return trial.verdict == "not_graded" and all(finding(seen).kind == "work_limit" for seen in trial.clues)


def _simulated(examiner: Examiner, benchmark: Benchmark) -> Iterator[tuple[Row, Trial | None]]:
    """The simulator's own time only decides how many rows fit. It is never logged."""
    deadline = time.monotonic() + SIMULATOR_SECONDS
    last_seconds, last_size = 0.0, 1
    for case in benchmark.rows:
        size, started = max(volume(case), QUICK_VOLUME), time.monotonic()
        late = last_seconds and started + last_seconds * size / last_size > deadline
        unknown = examiner.exercise.stored and not examiner.exercise.stored.has(case)
        if late or unknown or tensor_bytes(examiner.exercise, case) > LARGEST_SIMULATED_BYTES:
            yield Row(case=label(case), result="skipped"), None
            continue
        (trial,) = examiner.examine([case])
        last_seconds, last_size = time.monotonic() - started, size
        if case is not benchmark.rows[0] and _is_too_large(trial):
            yield Row(case=label(case), result="skipped"), None
            continue
        if trial.verdict != "pass" or trial.outcome is None:
            yield row_without_result(trial), trial
            continue
        blocks = sum(math.prod(launch.grid) for launch in trial.outcome.launches)
        moved = trial.outcome.bytes_moved
        yield (
            Row(case=label(case), result="pass", max_error=trial.max_error, blocks=blocks, bytes_moved=moved),
            trial,
        )


def _timed(examiner: Examiner, gpu: Cuda, benchmark: Benchmark) -> Iterator[tuple[Row, Trial | None]]:
    exercise = examiner.exercise
    trials = list(examiner.capture(benchmark.rows))
    if programs := [trial.program for trial in trials if trial.program]:
        gpu.prepare(programs)
    small = [
        number
        for number, case in enumerate(benchmark.rows)
        if tensor_bytes(exercise, case) <= WHOLLY_CHECKED_BYTES
    ]
    if small:
        for number, trial in zip(
            small, examiner.examine([benchmark.rows[number] for number in small]), strict=True
        ):
            trials[number] = trial
    for trial in trials:
        if trial.program is None or verdict_of(trial.clues) != "pass":
            yield row_without_result(trial), trial
            continue
        try:
            timing = time_case(gpu, exercise, benchmark, trial.case, trial.program)
        except Stop as stop:
            trial.clues.append(gpu.excused(stop.clue, examiner.room))
            yield row_without_result(trial), trial
            continue
        yield timed_row(exercise, trial, timing), trial


def timed_row(exercise: Exercise, trial: Trial, timing: Timing) -> Row:
    answer, pytorch = (
        Measured(median, gigabytes_per_second(exercise, trial.case, median), samples)
        for median, samples in (
            (timing.microseconds, timing.samples),
            (timing.peer_microseconds, timing.peer_samples),
        )
    )
    error = max(timing.max_error, trial.max_error or 0)
    return Row(case=label(trial.case), result="pass", max_error=error, answer=answer, pytorch=pytorch)
