"""Timing answers for the leaderboard, as the grader times them for a speed mark.

That is on the speed case, without autotuning. A time never comes from a log or from the simulator's
estimate.
"""

import hashlib
import logging
from functools import partial
from time import monotonic

from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.classroom.course import told
from tilecamp.exercises.cases import label
from tilecamp.exercises.spec import Exercise
from tilecamp.judge.answers import as_answered
from tilecamp.records.report import Device, SpeedMark
from tilecamp.sandbox.worker import GraderFault
from tilecamp.server import remote_jobs
from tilecamp.server.best_times import REFERENCE, BestTime
from tilecamp.server.context import ServerContext

RETRY_SECONDS = 600

log = logging.getLogger("tilecamp")


def timed_spec(exercise: Exercise) -> str:
    assert exercise.benchmark
    return hashlib.sha256(
        ascii((exercise.source, label(exercise.benchmark.speed_case))).encode()
    ).hexdigest()[:16]


def best_time(exercise: Exercise, student: str, device: Device, speed: SpeedMark | None) -> BestTime | None:
    """None unless the timed outputs were right, and the time is one that the GPU could reach."""
    assert exercise.benchmark
    if not (speed and speed.microseconds and speed.peer_microseconds) or speed.points is None:
        return None
    if speed.case != label(exercise.benchmark.speed_case):
        return None
    return BestTime(
        exercise=exercise.id,
        student=student,
        spec=timed_spec(exercise),
        device=device,
        microseconds=speed.microseconds,
        peer_microseconds=speed.peer_microseconds,
    )


def time_answer(context: ServerContext, exercise: Exercise, hand_in: HandIn, student: str) -> None:
    """Enter the answer's time, if there is a GPU and the answer passes its public cases."""
    stages, conditions = context.class_judge.stages, context.public_conditions
    if conditions.card is None or exercise.benchmark is None:
        return
    answered = as_answered(exercise, hand_in)
    try:
        result = stages.whole(answered, conditions, remote_jobs.check, hand_in, conditions.seed, None)
        if result.verdict != "pass":
            return
        (trial,) = stages.capture(
            answered, conditions, hand_in, [exercise.benchmark.speed_case], False
        ).trials
        speed = stages.time(answered, conditions, hand_in, trial)
        if time := best_time(exercise, student, conditions.device, speed):
            context.best_times.offer(time)
    except (GraderFault, OSError) as error:
        log.error(told("board_not_timed", id=exercise.id, reason=error))


def time_reference(context: ServerContext, exercise: Exercise) -> None:
    """Queue the timing of the course's own answer. All such jobs share one place in the queue."""
    wanted = (exercise.id, timed_spec(exercise), context.public_conditions.device)
    tried, now = context.best_times.tried, monotonic()
    if context.public_conditions.card and (wanted not in tried or now > tried[wanted] + RETRY_SECONDS):
        tried[wanted] = now
        master = read_hand_in(context.course.folder("source", exercise.task))
        work = partial(time_answer, context, exercise, master, REFERENCE)
        context.queue.ensure(f"reference-{exercise.id}", REFERENCE, "reference", work)
