"""Answers that share code which the rest of the class does not have. It is a lead for a person, not proof."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from tilecamp.classroom.grading.syntax_runs import runs_of

COMMON_SHARE = 0.2
"""A run that more of the class has, or that the stub has, says nothing.

In a small class up to three students may share one, as long as they are at most half of it.
"""
FEWEST_RUNS = 60
"""About four lines of a kernel. Less than that in common is chance."""
LEAST_SHARE = 0.7


@dataclass(frozen=True)
class Likeness:
    students: tuple[str, str]
    share: float
    """Of the uncommon runs in the answer that has fewer, the part that the other has too."""
    runs: int


def unusually_alike(answers: Mapping[str, str], stub: str) -> list[Likeness]:
    """The closest pairs first."""
    given = runs_of(stub)
    holders: dict[str, list[str]] = defaultdict(list)
    for student in sorted(answers):
        for run in runs_of(answers[student]) - given:
            holders[run].append(student)
    written = len({student for students in holders.values() for student in students})
    most = min(max(3, COMMON_SHARE * written), written / 2)
    rare = Counter(tuple(students) for students in holders.values() if len(students) <= most)
    sizes: Counter[str] = Counter()
    shared: Counter[tuple[str, str]] = Counter()
    for students, count in rare.items():
        sizes.update(dict.fromkeys(students, count))
        shared.update(dict.fromkeys(itertools.combinations(students, 2), count))
    pairs = (
        Likeness(pair, count / min(sizes[each] for each in pair), count) for pair, count in shared.items()
    )
    close = (each for each in pairs if each.runs >= FEWEST_RUNS and each.share >= LEAST_SHARE)
    return sorted(close, key=lambda each: (-each.share, -each.runs, each.students))
