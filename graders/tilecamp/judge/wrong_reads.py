"""Holds the inputs that a wrong element was made from against those that the reference needs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from tilecamp.exercises.results import Reference
from tilecamp.judge.needs import Needs, Unknowable
from tilecamp.records.clues import Clue, clue, file_and_line
from tilecamp.records.dtypes import Array
from tilecamp.records.evidence import Evidence, InputRead, Positions, mask_of
from tilecamp.records.regions import spelled


@dataclass
class _Use:
    """One input."""

    number: int
    name: str
    shape: tuple[int, ...]
    evidence: Evidence

    @property
    def lines(self) -> list[InputRead]:
        return [each for each in self.evidence.reads if each.input == self.number]

    def mask(self, *parts: Positions) -> Array:
        return np.asarray(np.any([mask_of(each, self.shape) for each in (Positions(b""), *parts)], axis=0))

    def spelled(self, mask: Array) -> str:
        return spelled(self.name, self.shape, np.flatnonzero(mask))

    @property
    def used(self) -> Array:
        return self.mask(*(each.used for each in self.lines))


def _uses(reference: Reference, evidence: Evidence, needs: Needs) -> Iterator[_Use]:
    for number, (operand, values) in enumerate(zip(reference.exercise.inputs, reference.inputs, strict=True)):
        if needs.can_change(number):
            yield _Use(number, operand.name, values.shape, evidence)


def wrong_read(reference: Reference, evidence: Evidence, needs: Needs) -> Clue | None:
    """The wrong elements of an input are blamed first, then too few of them, and then too many."""
    lacking = excess = None
    with suppress(Unknowable):
        for use in _uses(reference, evidence, needs):
            needed, steering = needs.box(use.number), evidence.steering.get(use.number, Positions(b""))
            missing = needed & ~use.used & ~use.mask(steering)
            if missing.any() and (found := _excess(use, needed, needs)):
                return found
            if evidence.is_whole and not lacking and _are_needed(needs, use.number, missing):
                lacking = _lack(use, needed, missing)
            # Integers are counted and compared, so one may matter though no change to it shows.
            if not excess and reference.inputs[use.number].dtype.kind == "f":
                excess = _excess(use, needed, needs)
    return lacking or excess


def _excess(use: _Use, needed: Array, needs: Needs) -> Clue | None:
    """An input that is not needed at all may cancel out, as a query does where there is one key."""
    felt = use.mask(*(each.felt for each in use.lines))
    line = next((each for each in use.lines if (use.mask(each.felt) & ~needed).any()), None)
    if line is None or not needed.any() or not needs.none_of(use.number, felt & ~needed):
        return None
    told, missing = {"used": use.spelled(felt), "needed": use.spelled(needed)}, needed & ~use.used
    if line.taken_at and missing.any() and not (missing & ~use.mask(line.read)).any():
        return clue("took_others", line.taken_at, other=file_and_line(line.site), **told)
    return clue("used_others", line.site, **told)


def _are_needed(needs: Needs, number: int, mask: Array) -> bool:
    """The box may hold more than is needed, so both ends of what is missing from it are tried alone."""
    if not mask.any():
        return False
    places = np.arange(mask.size).reshape(mask.shape)
    return all(needs.any_of(number, places == at) for at in {*places[mask][[0, -1]]})


def _lack(use: _Use, needed: Array, missing: Array) -> Clue:
    evidence, used = use.evidence, use.spelled(use.used)
    told = {"needed": use.spelled(needed), "missing": use.spelled(missing)}
    for lost in evidence.overwritten:
        if lost.input == use.number and not (missing & ~use.mask(lost.held)).any():
            return clue("needed_overwritten", lost.site, buffer=lost.name, **told)
    reading = next((each for each in use.lines if (use.mask(each.read) & missing).any()), None)
    using = next((each for each in use.lines if each.used), None)
    padded = next((each for each in use.lines if each.padded), None)
    if padded and using is None:
        return clue("used_only_padding", padded.site, tensor=use.name, **told)
    if padded and reading is None and padded.padded == missing.sum():
        return clue("used_padding", padded.site, used=used, padded=padded.padded, **told)
    if reading and reading is not using:
        return clue("needed_never_arrives", evidence.maker, other=file_and_line(reading.site), **told)
    if using:
        return clue("used_others", using.site, used=used, **told)
    return clue("needed_never_read", evidence.maker, tensor=use.name, **told)


def has_what_it_needs(reference: Reference, evidence: Evidence, needs: Needs) -> bool:
    """For an element that was never written: whether it needs something, and the blocks left nothing unread.

    If they did leave out something that the result needs, the grid is the likelier cause than the store.
    """
    uses = list(_uses(reference, evidence, needs))
    read = {use.number: use.mask(*(each.read for each in use.lines)) for use in uses}
    with suppress(Unknowable):
        lacks = any(
            needs.any_of(number, ~mask) or needs.any_element_needs(number, ~mask)
            for number, mask in read.items()
        )
        return not lacks and any(needs.any_of(number, mask) for number, mask in read.items())
    return False
