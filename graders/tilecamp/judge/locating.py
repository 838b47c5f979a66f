"""Moves a refusal of the compiler to its statement. That takes more compiles, so it is done once.

It never changes a verdict.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from tilecamp.exercises.cases import volume
from tilecamp.judge.trial import Trial
from tilecamp.records.requests import UNPLACED
from tilecamp.simulator.client import Inspector


def locate_refusal(inspector: Inspector, trials: Iterable[Trial]) -> None:
    """At the smallest case, which is the one that is shown. The others follow it, and so stay one finding."""
    refused = [
        (trial, at)
        for trial in sorted(trials, key=lambda trial: volume(trial.case))
        for at, seen in enumerate(trial.clues)
        if seen.key in UNPLACED
    ]
    if not refused:
        return
    (smallest, position), *rest = refused
    assert smallest.program
    vague = smallest.clues[position]
    exact = smallest.clues[position] = inspector.located(smallest.program, vague)
    for trial, at in rest:
        seen = trial.clues[at]
        if seen.site == vague.site:
            trial.clues[at] = exact if seen == vague else replace(seen, site=exact.site)
