"""Which cases an edit runs on. Each is compiled apart, so their number sets the cost."""

from dataclasses import replace

from tilecamp.exercises.cases import DEFAULT_SEED, cases_for, parse_token, tensor_bytes, token, volume
from tilecamp.exercises.spec import Case, Exercise

from .generator import Edit, digest

ROUND = 8
"""With sizes that are multiples of this, the compiler uses wide accesses and TMA."""


def by_size(exercise: Exercise) -> list[Case]:
    """The cases of a student's check, without their budgets."""
    cases = [replace(case, budget="") for case in cases_for(exercise, DEFAULT_SEED)]
    return sorted(cases, key=lambda case: tensor_bytes(exercise, case))


def few_cases(edit: Edit, most: int, most_bytes: int) -> list[Case]:
    """The largest with a ragged last size, the largest round one, and then others that vary with the edit."""
    cases = by_size(edit.exercise)
    small = [case for case in cases if tensor_bytes(edit.exercise, case) <= most_bytes] or cases[:1]
    ragged = [case for case in small if [*case.sizes.values()][-1] % ROUND]
    even = [case for case in small if not any(size % ROUND for size in case.sizes.values() if size > ROUND)]
    others = sorted(small, key=lambda case: digest(edit.id + token(case)))
    return [*{token(case): case for case in (*ragged[-1:], *even[-1:], *others)}.values()][:most]


def smallest_failed(edit: Edit, tokens: tuple[str, ...]) -> list[Case]:
    """The case of a whole check that a finding would be shown at."""
    failed = [case for case in cases_for(edit.exercise, DEFAULT_SEED) if token(case) in tokens]
    return sorted(failed, key=volume)[:1]


def failed_cases(edit: Edit, tokens: tuple[str, ...], most: int) -> list[Case]:
    """Of those that failed without a GPU, the smallest and then the largest, where a race shows best."""
    failed = [replace(parse_token(edit.exercise, each), budget="") for each in tokens]
    failed.sort(key=lambda case: tensor_bytes(edit.exercise, case))
    return [*failed[:1], *failed[:0:-1]][:most]
