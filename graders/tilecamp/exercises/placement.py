"""All that a course's syllabus or a hand-in can change in an exercise, apart from what its spec says."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from tilecamp.exercises.spec import Exercise
from tilecamp.records.program import KernelLanguage


class Placement(NamedTuple):
    """Plain data, so that a cluster's worker can make the same exercise from it."""

    task: str
    file: str
    language: KernelLanguage
    groups: tuple[tuple[str, float], ...]
    set_with: tuple[str, ...]
    script: str = ""
    """This and the points below are the benchmark's, if there is one."""
    log_points: float = 0
    speed_points: float = 0


def placement_of(exercise: Exercise) -> Placement:
    groups, timed = tuple(exercise.groups.items()), exercise.benchmark
    benchmark = (timed.script, timed.log_points, timed.speed_points) if timed else ()
    return Placement(exercise.task, exercise.file, exercise.language, groups, exercise.set_with, *benchmark)


@lru_cache(maxsize=1024)
def placed(exercise: Exercise, where: Placement) -> Exercise:
    """Always the same object, since expected values are kept by an exercise's identity."""
    if where == placement_of(exercise):
        return exercise
    benchmark = exercise.benchmark and replace(
        exercise.benchmark, script=where.script, log_points=where.log_points, speed_points=where.speed_points
    )
    return replace(
        exercise,
        task=where.task,
        file=where.file,
        language=where.language,
        groups=dict(where.groups),
        set_with=where.set_with,
        benchmark=benchmark,
    )
