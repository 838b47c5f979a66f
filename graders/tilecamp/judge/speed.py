"""The speed mark: bands against PyTorch, from the grader's own timing and nothing else."""

from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises.cases import label, least_bytes
from tilecamp.exercises.needs import settings_for
from tilecamp.exercises.spec import Benchmark, Exercise
from tilecamp.gpu.client import Cuda
from tilecamp.gpu.discovery import Card
from tilecamp.judge.room import BENCHMARK_ROOM
from tilecamp.judge.scoring import worded
from tilecamp.judge.timing import Timing, time_case
from tilecamp.judge.trial import Trial, verdict_of
from tilecamp.records.clues import Clue, Stop, clue
from tilecamp.records.report import SpeedMark, Verdict, finding
from tilecamp.records.settings import Settings


def timed_for_marks(exercise: Exercise, settings: Settings) -> Benchmark | None:
    benchmark, is_timed = exercise.benchmark, settings_for(exercise, settings).speed
    return benchmark if is_timed and benchmark and benchmark.speed_points else None


def unmeasured(benchmark: Benchmark, reason: Clue) -> SpeedMark:
    verdict = verdict_of([reason])
    return SpeedMark(
        verdict=verdict,
        points=None if verdict == "not_graded" else 0,
        max_points=benchmark.speed_points,
        findings=(finding(reason),),
    )


def barred(benchmark: Benchmark, correctness: Verdict) -> SpeedMark | None:
    """The mark of an answer that is not timed, since it is not known to be right."""
    if correctness == "pass":
        return None
    return unmeasured(
        benchmark, clue("speed_needs_gpu" if correctness == "not_graded" else "speed_needs_pass")
    )


def measure_speed(
    gpu: Cuda | None, exercise: Exercise, benchmark: Benchmark, hand_in: HandIn, trial: Trial
) -> SpeedMark:
    """`trial` is the capture of the speed case."""
    case = trial.case
    try:
        if trial.program is None:
            raise Stop(trial.clues[0])
        if gpu is None:
            return unmeasured(benchmark, clue("speed_needs_gpu"))
        timing = time_case(gpu, exercise, benchmark, case, trial.program)
    except Stop as stop:
        reason = gpu.excused(stop.clue, BENCHMARK_ROOM) if gpu and trial.program else stop.clue
        verdict = verdict_of([reason])
        return SpeedMark(
            verdict=verdict,
            points=None if verdict == "not_graded" else 0,
            max_points=benchmark.speed_points,
            findings=(worded(reason, exercise, hand_in, case),),
            case=label(case),
        )
    return band(exercise, benchmark, timing, gpu.card)


def band(exercise: Exercise, benchmark: Benchmark, timing: Timing, card: Card) -> SpeedMark:
    ratio = timing.peer_microseconds / timing.microseconds
    share = next((share for least, share in benchmark.bands if ratio >= least), 0.0)
    # What the L2 cache still holds at the end has not crossed the memory bus.
    gbps = (least_bytes(exercise, benchmark.speed_case) - card.l2_bytes) / timing.microseconds / 1000
    impossible = 0 < card.peak_gbps < gbps
    if impossible:
        notes = [clue("beats_roofline", gbps=round(gbps), peak=round(card.peak_gbps))]
    else:
        faster = [least for least, _ in benchmark.bands if ratio < least]
        notes = [clue("next_band", ratio=f"{ratio:.2f}", needed=f"{min(faster):.2f}")] if faster else []
    return SpeedMark(
        verdict="not_graded" if impossible else "pass" if share else "fail",
        points=None if impossible else round(share * benchmark.speed_points, 2),
        max_points=benchmark.speed_points,
        findings=tuple(map(finding, notes)),
        case=label(benchmark.speed_case),
        ratio=round(ratio, 4),
        microseconds=timing.microseconds,
        peer_microseconds=timing.peer_microseconds,
    )
