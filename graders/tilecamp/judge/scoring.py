"""From Trials to an exercise's verdict, points and findings."""

import shlex
from collections.abc import Sequence

from tilecamp.capture.hand_in import HandIn
from tilecamp.clues import Clue, printable
from tilecamp.exercises.cases import label, token, volume
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.judge.trial import Trial, severity
from tilecamp.messages import catalogue
from tilecamp.report import CaseResult, ExerciseResult, Finding, GroupResult, Verdict, finding

MOST_FINDINGS = 6
SHOWN_OUTPUT = 2000


def worded(seen: Clue, exercise: Exercise, hand_in: HandIn, case: Case | None = None) -> Finding:
    again = f"tilecamp check . --exercise {exercise.id}"
    if case is not None:
        again += f" --case {shlex.quote(token(case))}"
    values = {name: printable(text, 600) for name, text in seen.values.items()}
    site = seen.site if seen.site and seen.site.file in hand_in.sources else None
    safe = Clue(seen.key, values, site, printable(seen.detail, 6000))
    return finding(safe, source=hand_in.line(site), case=label(case) if case else "", again=again)


def findings_of(exercise: Exercise, hand_in: HandIn, trials: Sequence[Trial]) -> list[Finding]:
    """Each kind of fault once, at the smallest case that shows it."""
    found: dict[object, Finding] = {}
    for trial in sorted(trials, key=lambda trial: volume(trial.case)):
        for seen in trial.clues:
            kind = catalogue()[seen.key].kind or seen.key
            everywhere = (
                trial.program is None and all(seen in other.clues for other in trials) and len(trials) > 1
            )
            about_case = severity(seen) != "warning" and not everywhere
            # One symptom is enough, unless a larger case shows a pattern that the smallest could not.
            key = seen.key if kind in ("wrong_values", "unwritten") else (kind, seen.site)
            if seen.key in ("wrong_values", "unwritten_all") and any(
                each.kind == kind for each in found.values()
            ):
                continue
            found.setdefault(key, worded(seen, exercise, hand_in, trial.case if about_case else None))
    return sorted(found.values(), key=lambda each: each.severity == "warning")[:MOST_FINDINGS]


def _group_verdict(verdicts: set[Verdict]) -> Verdict:
    """One failure settles a group, even if another of its cases could not be graded."""
    order: tuple[Verdict, ...] = ("fail", "not_implemented", "not_graded")
    return next((verdict for verdict in order if verdict in verdicts), "pass")


def score(
    exercise: Exercise,
    hand_in: HandIn,
    trials: Sequence[Trial],
    warnings: Sequence[Clue] = (),
    output: str = "",
    kernel_hash: str = "",
) -> ExerciseResult:
    groups = []
    for name in dict.fromkeys([*exercise.groups, *(trial.case.group for trial in trials)]):
        worth = exercise.groups.get(name, 0)
        if verdicts := {trial.verdict for trial in trials if trial.case.group == name}:
            verdict = _group_verdict(verdicts)
            earned = None if verdict == "not_graded" else worth if verdict == "pass" else 0
            groups.append(GroupResult(name, verdict, earned, worth))
    outcomes = {group.verdict for group in groups}
    verdict = "not_graded" if "not_graded" in outcomes else _group_verdict(outcomes)
    if verdict == "not_implemented" and "pass" in outcomes:
        verdict = "fail"
    return ExerciseResult(
        id=exercise.id,
        task=exercise.task,
        file=exercise.file,
        verdict=verdict,
        points=None if verdict == "not_graded" else sum(group.points or 0 for group in groups),
        max_points=sum(group.max_points for group in groups),
        cases=tuple(
            CaseResult(
                label=label(trial.case),
                token=token(trial.case),
                group=trial.case.group,
                verdict=trial.verdict,
                max_error=trial.max_error,
            )
            for trial in trials
        ),
        groups=tuple(groups),
        findings=(
            *findings_of(exercise, hand_in, trials),
            *(worded(seen, exercise, hand_in) for seen in warnings),
        ),
        kernel_hash=kernel_hash,
        output=printable(output, SHOWN_OUTPUT),
    )
