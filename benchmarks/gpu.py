"""Each reference kernel beside PyTorch, from five separate gradings. Needs a GPU.

The gradings run side by side, as a class's would, and take turns on the GPU.
"""

import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from measuring import reference

from tilecamp.exercises import EXERCISES
from tilecamp.exercises.spec import Exercise
from tilecamp.judge.conditions import Conditions, conditions_for, versions
from tilecamp.judge.grading import check_exercise
from tilecamp.report import SpeedMark
from tilecamp.settings import Settings
from tilecamp.workers.pool import Pool

GRADINGS = 5


def grade(pool: Pool, conditions: Conditions, exercise: Exercise) -> SpeedMark:
    result = check_exercise(
        pool, exercise, reference(exercise), conditions, exercise.listed[:1], for_marks=True
    )
    assert result.speed is not None
    assert result.speed.ratio, (result.findings, result.speed.findings)
    return result.speed


def main(names: list[str]) -> None:
    conditions = conditions_for(Settings(speed=True), "cuda")
    if conditions.missing_gpu:
        raise SystemExit(f"This needs a GPU: {conditions.missing_gpu}.")
    print(conditions.device.name, versions())
    exercises = [EXERCISES[name] for name in names or EXERCISES if EXERCISES[name].benchmark]
    with Pool(confined=True) as pool, ThreadPoolExecutor(2 * GRADINGS) as threads:
        runs = [threads.map(partial(grade, pool, conditions), [each] * GRADINGS) for each in exercises]
        for exercise, marks in zip(exercises, map(list, runs), strict=True):
            ratios = [mark.ratio for mark in marks]
            ours = statistics.median(mark.microseconds for mark in marks)
            theirs = statistics.median(mark.peer_microseconds for mark in marks)
            print(
                f"{exercise.id} ({marks[0].case}): {ours:.1f} µs, PyTorch {theirs:.1f} µs, "
                f"speed {statistics.median(ratios):.3f}, spread {max(ratios) / min(ratios) - 1:.1%}, "
                f"points {min(mark.points for mark in marks):g}",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
