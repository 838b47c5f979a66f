"""Moves a wrong result's finding from the last store to its cause. That takes a run, so it is done once.

The smallest wrong case is simulated again, with every value followed back to the inputs. The first of these
causes that fits is named:

- Rounding or overflow: the same statements give the right values in float64.
- Padding: the values are right without the padded terms, or with another fill.
- A NaN or an infinity that one statement made.
- A read that comes too late: the values are right with what the buffer held one store earlier.
- What a note of the simulator describes, such as an `if` with no effect.
- Wrong or missing inputs: the reference is run on changed inputs, to see which of them move the element.
- A buffer with no effect on any result.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from tilecamp import limits
from tilecamp.exercises.cases import tensor_bytes, volume
from tilecamp.exercises.spec import Exercise
from tilecamp.judge.case_data import case_data
from tilecamp.judge.compare import WrongElements
from tilecamp.judge.needs import Needs
from tilecamp.judge.trial import Trial, severity
from tilecamp.judge.wrong_reads import has_what_it_needs, wrong_read
from tilecamp.languages.interface import language_named
from tilecamp.messages import kind_of
from tilecamp.records.clues import Clue, Site, clue, traced_to
from tilecamp.records.dtypes import Array
from tilecamp.records.evidence import Evidence, Numbers, Repair, numbers_in
from tilecamp.records.outcome import Padding
from tilecamp.simulator.client import Simulator

FEW_BLOCKS = 2
"""With more, it is cheaper to find the block that writes the element, and follow only that."""
MENDED, SURELY_MENDED = 0.05, 0.001
"""The share of an element's error that a repair may leave. Other orders are many, so one may fit by luck."""
AT_THE_GRID = ("unwritten_short_grid", "unwritten_edge")
OVERFLOWS = ("first_overflow", "nt_overflow")
NOT_FINITE = ("first_nan", "nt_nan", *OVERFLOWS)
"""These notes may be about padding that is masked later, so they name no cause by themselves."""
OF_PRECISION = ("cause_overflow", "cause_nan", "cause_rounding", "cause_not_followed")
NO_STORE = "no_store"
"""Among a Clue's values, it says that blocks ran and none stored into the result."""
MOST_PADDED_LINES = 3
REFILLED_BYTES, REFILLED_TRIPS = 700_000, 2000
"""A case is run again up to twelve times to try other padding, so it must be small and have short loops."""


def explain_wrong_result(simulator: Simulator, exercise: Exercise, trials: Iterable[Trial]) -> None:
    """At the smallest case, which is the one that is shown. In the others, no cause is known."""
    failed = [trial for trial in trials if trial.wrong]
    for trial in failed:
        trial.clues = [_with_stores_known(seen, trial) for seen in without_lines(trial.clues)]
    wrong = [trial for trial in failed if any(map(_is_symptom, trial.clues))]
    if not wrong:
        return
    smallest = min(wrong, key=lambda trial: volume(trial.case))
    smallest.clues = with_cause(simulator, exercise, smallest)
    if harmless := _overflows_elsewhere(smallest.clues):
        for trial in wrong:
            trial.clues = [seen for seen in trial.clues if (seen.key, seen.site) not in harmless]
    if not any(seen.values.get("traced_to") in OF_PRECISION for seen in smallest.clues):
        for trial in wrong:
            if all(seen.key != "wrong_not_finite" for seen in trial.clues):
                trial.clues = [seen for seen in trial.clues if seen.key not in NOT_FINITE]


def _overflows_elsewhere(clues: Sequence[Clue]) -> set[tuple[str, Site | None]]:
    """The first overflow of a run may be in padding. Once the cause is known, only one at its line counts."""
    causes = {seen.site for seen in clues if seen.values.get("traced_to") and seen.site}
    return {
        (seen.key, seen.site)
        for seen in clues
        if causes and seen.key in OVERFLOWS and seen.site not in causes
    }


def without_lines(clues: Iterable[Clue]) -> list[Clue]:
    """The line that stored a wrong value is seldom its cause."""
    return [replace(seen, site=None) if _is_about_values(seen) else seen for seen in clues]


def _with_stores_known(seen: Clue, trial: Trial) -> Clue:
    """Only the simulator counts bytes, and knows that a result at a kernel's line had no store."""
    note = next((each for each in trial.clues if kind_of(each.key) == "stores_nothing"), None)
    if seen.key == "unwritten_all" and note and note.site:
        return traced_to(seen, clue("cause_noted", note.site, note="stores_nothing"))
    outcome = trial.outcome
    launches = outcome.launches if outcome and outcome.bytes_moved and not outcome.emulated else ()
    if seen.key in ("unwritten_all", "update_missing") and any(each.site == seen.site for each in launches):
        return replace(seen, values={**seen.values, NO_STORE: ""})
    return seen


def _is_about_values(seen: Clue) -> bool:
    """A change to an element that should be left alone is the fault of the store that made it."""
    return kind_of(seen.key) == "wrong_values" and seen.key != "update_strays"


def _is_symptom(seen: Clue) -> bool:
    return _is_about_values(seen) or seen.key in AT_THE_GRID


def with_cause(simulator: Simulator, exercise: Exercise, trial: Trial) -> list[Clue]:
    """The Trial's Clues. Its first error, if `diagnose` gave that for `trial.wrong`, gets its cause."""
    wrong, outcome, clues = trial.wrong, trial.outcome, trial.clues
    at = next((at for at, seen in enumerate(clues) if severity(seen) == "error"), None)
    if wrong is None or outcome is None or at is None or not _is_symptom(clues[at]):
        return clues
    symptom, later, reference = clues[at], clues[at + 1 :], case_data(exercise, trial.case).expectation
    evidence = _evidence(simulator, exercise, trial, wrong, whole_grid=symptom.key in AT_THE_GRID)
    index = np.unravel_index(wrong.positions[0], reference.values[wrong.result].shape)
    needs = Needs(reference, wrong.result, tuple(map(int, index)))
    if symptom.key in AT_THE_GRID:
        store = outcome.site_of(wrong.result)
        if store and has_what_it_needs(reference, evidence, needs):
            symptom = traced_to(replace(symptom, key="unwritten"), clue("cause_not_stored", store))
        return [*clues[:at], symptom, *later]
    repairs = _Repairs(evidence, wrong)
    if note := repairs.zeros() if evidence.elements else _zeros_by_replay(simulator, exercise, trial):
        later = [note, *(seen for seen in later if severity(seen) != "note" or seen.key == "candidate")]
    cause = (
        repairs.cause(note) or _noted(later) or wrong_read(reference, evidence, needs) or repairs.otherwise()
    )
    return [*clues[:at], traced_to(symptom, cause), *later]


def _evidence(
    simulator: Simulator, exercise: Exercise, trial: Trial, wrong: WrongElements, whole_grid: bool
) -> Evidence:
    program, outcome = trial.program, trial.outcome
    assert program
    assert outcome
    if outcome.emulated or tensor_bytes(exercise, trial.case) > limits.FOLLOWED_BYTES:
        return Evidence()
    blocks = max((math.prod(each.grid) for each in outcome.launches), default=math.inf)
    inputs, by_blocks = case_data(exercise, trial.case).inputs, blocks > FEW_BLOCKS and not whole_grid
    return simulator.follow(program, inputs, trial.choice, wrong.result, wrong.positions, by_blocks)


def _zeros_by_replay(simulator: Simulator, exercise: Exercise, trial: Trial) -> Clue | None:
    """For a small case with too many operations to follow: whole runs, with other values for padding."""
    program, outcome, data = trial.program, trial.outcome, case_data(exercise, trial.case)
    if not (program and outcome and outcome.padded):
        return None
    if tensor_bytes(exercise, trial.case) > REFILLED_BYTES or outcome.trips > REFILLED_TRIPS:
        return None
    for value in ("-inf", "inf", "1"):
        for sites in dict.fromkeys(
            [*((line,) for line in outcome.padded[:MOST_PADDED_LINES]), outcome.padded]
        ):
            again = simulator.replay(program, data.inputs, trial.choice, Padding(sites, value))
            if (
                again.outcome.finished
                and data.expectation.compare(*again.outputs, outcome=again.outcome).right
            ):
                return clue(language_named(exercise.language).padding_message, sites[0])
    return None


def _noted(clues: Sequence[Clue]) -> Clue | None:
    notes = (
        seen for seen in clues if severity(seen) == "note" and seen.key not in ("candidate", *NOT_FINITE)
    )
    return next((clue("cause_noted", seen.site, note=seen.key) for seen in notes if seen.site), None)


class _Repairs:
    """Holds the values that the Evidence has for the elements against the right ones."""

    def __init__(self, evidence: Evidence, wrong: WrongElements) -> None:
        self._evidence = evidence
        count = len(wrong.positions)
        known = [at for at in evidence.elements if 0 <= at < count]
        self._right, self._allowed = (numbers_in(each, count)[known] for each in (wrong.right, wrong.allowed))
        self._error = self._errors(evidence.values)
        self._is_wrong = bool(known) and self._error[0] > self._allowed[0]
        self._overflow = evidence.overflow if known and np.isinf(self._error[0]) else None

    def cause(self, zeros: Clue | None) -> Clue | None:
        """One without which the elements would be right."""
        evidence = self._evidence
        for_zeros = zeros and clue("cause_zeros", zeros.site)
        if not self._is_wrong:
            return for_zeros
        if self._mends(evidence.unrounded, MENDED):
            return evidence.overflow or evidence.rounding or clue("cause_only_rounding")
        padding = self._first(evidence.without_padding, MENDED)
        # One value, such as a 0 or a 1, may come out of many wrong formulas.
        is_telling = np.unique(self._right).size > 1
        late = self._first(evidence.earlier_reads, SURELY_MENDED) if is_telling else None
        return padding or for_zeros or self._overflow or late

    def zeros(self) -> Clue | None:
        """Zeros of padding are blamed only when another fill value makes the elements right."""
        if not self._is_wrong or self._mends(self._evidence.unrounded, MENDED):
            return None
        return self._first(self._evidence.other_fills, MENDED)

    def otherwise(self) -> Clue:
        if not self._right.size:
            return clue("cause_not_followed")
        if not self._is_wrong:
            return clue("cause_not_in_source")
        return self._evidence.unused or clue("cause_not_known")

    def _first(self, repairs: Iterable[Repair], share: float) -> Clue | None:
        return next((each.cause for each in repairs if self._mends(each.values, share)), None)

    def _errors(self, numbers: Numbers) -> Array:
        values = numbers_in(numbers, len(self._right))
        with np.errstate(all="ignore"):
            errors = np.nan_to_num(np.abs(values - self._right), nan=np.inf, posinf=np.inf)
        return np.where(values == self._right, 0, errors)

    def _mends(self, numbers: Numbers, share: float) -> bool:
        return bool((self._errors(numbers) <= np.minimum(self._allowed, share * self._error)).all())
