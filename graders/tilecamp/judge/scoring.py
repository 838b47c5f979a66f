"""From Trials to an exercise's verdict, points and findings."""

import dataclasses
import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises.cases import label, token, volume
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.exercises.taught import citation, section_for
from tilecamp.judge.causes import NO_STORE
from tilecamp.judge.putting_off import is_put_off
from tilecamp.judge.trial import Trial, severity
from tilecamp.messages import kind_of
from tilecamp.records.clues import Clue, clue, printable, traced_to
from tilecamp.records.report import CaseResult, CompiledState, ExerciseResult, Finding, GroupResult, Verdict

MOST_FINDINGS = 6
SHOWN_OUTPUT = 2000
VAGUE = ("wrong_values", "wrong_precision", "unwritten_all")
"""These add nothing to an earlier finding of their kind."""


def worded(seen: Clue, exercise: Exercise, hand_in: HandIn, case: Case | None = None) -> Finding:
    again = f"tilecamp {'--specs . ' if exercise.source else ''}check . --exercise {exercise.id}"
    if case is not None:
        again += f" --case {shlex.quote(token(case))}"
    if NO_STORE in seen.values and seen.site and (end := hand_in.end_of_block(seen.site)):
        seen = traced_to(seen, clue("cause_kernel_ends", end))
    found = hand_in.finding(seen, label(case) if case else "", again)
    if found.severity != "error" or (found.file is None and found.kind != "wrong_values"):
        return found
    topics = (seen.values.get("note", ""), seen.values.get("traced_to", ""), seen.key, found.kind)
    section = section_for(exercise, topics)
    chinese = replace(found.zh, lesson=citation(section, "zh"))
    return replace(found, lesson=citation(section, "en"), zh=chinese)


def findings_of(exercise: Exercise, hand_in: HandIn, trials: Sequence[Trial]) -> list[Finding]:
    """Each kind of fault once, at the smallest case that shows it."""
    found: list[Finding] = []
    shown: set[object] = set()
    kinds: set[tuple[str, str]] = set()
    for trial in sorted(trials, key=lambda trial: volume(trial.case)):
        # A note explains a failure, so a new note brings its case's failure with it.
        explains = any(severity(seen) == "note" and _subject(seen) not in shown for seen in trial.clues)
        said: set[object] = set()
        for seen in trial.clues:
            subject = _subject(seen)
            vague = seen.key in VAGUE and (_kind(seen), _result(seen)) in kinds
            if subject in said or (
                (subject in shown or vague) and not (explains and severity(seen) == "error")
            ):
                continue
            said.add(subject)
            kinds.add((_kind(seen), _result(seen)))
            everywhere = len(trials) > 1 and all(
                not other.program and seen in other.clues for other in trials
            )
            # One case alone cannot show that a block size is ignored.
            about_case = severity(seen) != "warning" and not everywhere and seen.key != "option_binding"
            found.append(worded(seen, exercise, hand_in, trial.case if about_case else None))
        shown |= said
    return sorted(found, key=lambda each: each.severity == "warning")[:MOST_FINDINGS]


def _kind(seen: Clue) -> str:
    return kind_of(seen.key)


def _subject(seen: Clue) -> object:
    """What makes two Clues the same news. A larger case may show a pattern that the smallest could not."""
    about_result = _kind(seen) in ("wrong_values", "unwritten", "compiled_differs")
    detail = seen.key in VAGUE if about_result else seen.site
    return _kind(seen), _result(seen), detail


def _result(seen: Clue) -> str:
    return seen.values.get("in_result", "")


def _group_verdict(verdicts: set[Verdict]) -> Verdict:
    """One failure settles a group, even if another of its cases could not be graded."""
    order: tuple[Verdict, ...] = ("fail", "not_implemented", "not_graded")
    return next((verdict for verdict in order if verdict in verdicts), "pass")


def _is_over_budget(trial: Trial) -> bool:
    return {_kind(seen) for seen in trial.clues if severity(seen) == "error"} == {"over_budget"}


def _bound(trials: Sequence[Trial], warnings: Sequence[Clue]) -> tuple[list[Trial], list[Clue]]:
    """An ignored block size fails the cases that passed, in place of a warning."""
    faults = [replace(seen, key="option_binding") for seen in warnings if seen.key == "option_ignored"]
    failed = [
        dataclasses.replace(trial, clues=[*trial.clues, *faults]) if trial.verdict == "pass" else trial
        for trial in trials
    ]
    return failed, [seen for seen in warnings if seen.key != "option_ignored"]


def _limits_of_check(exercise: Exercise, verdict: Verdict) -> list[Clue]:
    """What a student should know about a check against stored results."""
    if exercise.stored is None or verdict not in ("pass", "fail"):
        return []
    doubtful = verdict == "fail" and exercise.stored.has_ties
    return [clue("stored_one_of_ties")] * doubtful + [clue("stored_more_cases")]


def score(
    exercise: Exercise,
    hand_in: HandIn,
    trials: Sequence[Trial],
    warnings: Sequence[Clue] = (),
    output: str = "",
    hashes: Sequence[str] = (),
    compiled: CompiledState = "",
) -> ExerciseResult:
    if exercise.binding_options:
        trials, warnings = _bound(trials, warnings)
    groups = []
    for name in dict.fromkeys([*exercise.groups, *(trial.case.group for trial in trials)]):
        worth = exercise.groups.get(name, 0)
        if verdicts := {trial.verdict for trial in trials if trial.case.group == name}:
            verdict = _group_verdict(verdicts)
            earned = None if verdict == "not_graded" else worth if verdict == "pass" else 0
            groups.append(GroupResult(name, verdict, earned, worth))
    outcomes = {group.verdict for group in groups}
    is_whole = "not_graded" not in outcomes
    # Cases that were put off leave the points open, but not whether the answer fails.
    is_settled = is_whole or all(is_put_off(trial) for trial in trials if trial.verdict == "not_graded")
    verdict = _group_verdict(outcomes) if is_settled else "not_graded"
    if verdict == "not_implemented" and "pass" in outcomes:
        verdict = "fail"
    return ExerciseResult(
        id=exercise.id,
        task=exercise.task,
        file=exercise.file,
        verdict=verdict,
        points=round(sum(group.points or 0 for group in groups), 6) if is_whole else None,
        max_points=round(sum(group.max_points for group in groups), 6),
        cases=tuple(
            CaseResult(
                label=label(trial.case),
                token=token(trial.case),
                group=trial.case.group,
                verdict=trial.verdict,
                max_error=trial.max_error,
                over_budget=_is_over_budget(trial),
            )
            for trial in trials
        ),
        groups=tuple(groups),
        findings=(
            *findings_of(exercise, hand_in, trials),
            *(worded(seen, exercise, hand_in) for seen in (*warnings, *_limits_of_check(exercise, verdict))),
        ),
        kernel_hash=next(iter(hashes), ""),
        former_hashes=tuple(filter(None, hashes[1:])),
        compiled=compiled,
        output=printable(output, SHOWN_OUTPUT),
    )
