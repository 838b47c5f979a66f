"""A fork server takes seconds to import its libraries. Meanwhile the judge does what needs no worker."""

from collections.abc import Sequence
from contextlib import suppress

from tilecamp.exercises.cases import tensor_bytes
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.judge.case_data import case_data, has_room
from tilecamp.judge.conditions import versions
from tilecamp.messages import catalogue
from tilecamp.sandbox.pool import Pool

LARGEST_BYTES = 8 << 20
"""A larger case could keep an answer that fails at once waiting for values that it never needs."""


def prepare_while_importing(pool: Pool, exercise: Exercise, cases: Sequence[Case]) -> None:
    """Start the exercise's fork server, and work out what is kept for later until that is ready."""
    # A fault here comes again when its result is needed, and is reported then.
    with suppress(Exception):
        pool.warm(exercise.language)
        catalogue()
        versions()
        for case in cases:
            if not (pool.is_importing(exercise.language) and has_room()):
                return
            if tensor_bytes(exercise, case) <= LARGEST_BYTES:
                case_data(exercise, case)
