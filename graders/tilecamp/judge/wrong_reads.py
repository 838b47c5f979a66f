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

    def line_with(self, mask: Array, field: str) -> InputRead | None:
        return next((each for each in self.lines if (self.mask(getattr(each, field)) & mask).any()), None)


def _uses(reference: Reference, evidence: Evidence, needs: Needs) -> Iterator[_Use]:
    for number, (operand, values) in enumerate(zip(reference.exercise.inputs, reference.inputs, strict=True)):
        if needs.can_change(number):
            yield _Use(number, operand.name, values.shape, evidence)


def wrong_read(reference: Reference, evidence: Evidence, needs: Needs) -> Clue | None:
    """An input of which the wrong elements were used is blamed before one of which too few were."""
    lacking = None
    with suppress(Unknowable):
        for use in _uses(reference, evidence, needs):
            used = use.mask(*(each.used for each in use.lines))
            felt = use.mask(*(each.felt for each in use.lines))
            needed = needs.box(use.number)
            extra = felt & ~needed
            missing = needed & ~used & ~use.mask(evidence.steering.get(use.number, Positions(b"")))
            # Integers are counted and compared, so one may matter though no change to it shows.
            is_sure = missing.any() or reference.inputs[use.number].dtype.kind == "f"
            if (
                is_sure
                and extra.any()
                and needs.none_of(use.number, extra)
                and (line := use.line_with(extra, "felt"))
            ):
                if not needed.any():
                    return clue("used_needless", line.site, used=use.spelled(felt), tensor=use.name)
                return clue("used_others", line.site, used=use.spelled(felt), needed=use.spelled(needed))
            if (
                not lacking
                and evidence.is_whole
                and missing.any()
                and _are_needed(needs, use.number, missing)
            ):
                lacking = _lack(use, used, needed, missing)
    return lacking


def _are_needed(needs: Needs, number: int, mask: Array) -> bool:
    """The box may hold more than is needed, so both ends of what is missing from it are tried alone."""
    places = np.arange(mask.size).reshape(mask.shape)
    ends = {*places[mask][[0, -1]]}
    return needs.any_of(number, mask, False) and all(needs.any_of(number, places == at) for at in ends)


def _lack(use: _Use, used: Array, needed: Array, missing: Array) -> Clue:
    evidence, told = use.evidence, {"needed": use.spelled(needed), "missing": use.spelled(missing)}
    for lost in evidence.overwritten:
        if lost.input == use.number and not (missing & ~use.mask(lost.held)).any():
            return clue("needed_overwritten", lost.site, buffer=lost.name, **told)
    if line := next((each for each in use.lines if each.padded), None):
        if not used.any():
            return clue("used_only_padding", line.site, needed=told["needed"], tensor=use.name)
        if not (missing & use.mask(line.read)).any() and line.padded == missing.sum():
            return clue(
                "used_padding", line.site, used=use.spelled(used), needed=told["needed"], padded=line.padded
            )
    if (line := use.line_with(missing, "read")) and (
        not used.any() or use.line_with(used, "used") is not line
    ):
        return clue("needed_never_arrives", evidence.maker, other=file_and_line(line.site), **told)
    if line := use.line_with(used, "used"):
        return clue("used_others", line.site, used=use.spelled(used), needed=told["needed"])
    return clue("needed_never_read", evidence.maker, needed=told["needed"], tensor=use.name)


def has_what_it_needs(reference: Reference, evidence: Evidence, needs: Needs) -> bool:
    """For an element that was never written: whether it needs something, and the blocks read it all."""
    uses = list(_uses(reference, evidence, needs))
    read = {use.number: use.mask(*(each.read for each in use.lines)) for use in uses}
    with suppress(Unknowable):
        lacks = any(needs.any_of(number, ~mask) for number, mask in read.items())
        return not lacks and any(needs.any_of(number, mask) for number, mask in read.items())
    return False
