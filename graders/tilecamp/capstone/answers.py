"""Captures a student's three operators, once for each shape that a model will call them on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises.cases import shape_of
from tilecamp.exercises.llama import OPERATORS, model_cases
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.judge.answers import as_answered
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.scoring import findings_of
from tilecamp.judge.trial import Trial
from tilecamp.records.program import Program
from tilecamp.records.report import Finding
from tilecamp.records.settings import Settings
from tilecamp.sandbox.pool import Pool


@dataclass(frozen=True)
class OperatorAnswer:
    exercise: Exercise
    cases: Sequence[Case] = ()
    programs: Sequence[Program] = ()
    kernel_hash: str = ""
    findings: Sequence[Finding] = ()
    """Why there are no Programs."""

    def case_of(self, shape: tuple[int, ...]) -> Case | None:
        return next((each for each in self.cases if shape_of(self.exercise.inputs[0], each) == shape), None)


def read_answers(pool: Pool, hand_in: HandIn, settings: Settings) -> dict[str, OperatorAnswer]:
    """Each operator with the hash that grading will give it. This needs no model, so a stub is met early."""
    answers = {}
    for name, asked in OPERATORS.items():
        exercise = as_answered(asked, hand_in)
        with Examiner(pool, exercise, hand_in, Conditions(settings)) as examiner:
            trials = list(examiner.capture(exercise.listed))
            answers[name] = OperatorAnswer(
                exercise,
                kernel_hash=examiner.fingerprint(trials),
                findings=_failures(examiner, hand_in, trials),
            )
    return answers


def with_programs(
    pool: Pool,
    hand_in: HandIn,
    settings: Settings,
    answer: OperatorAnswer,
    config: Mapping[str, Any],
    prompt: int,
) -> OperatorAnswer:
    """`prompt` is how many tokens the first pass reads. Every later pass reads one."""
    cases = model_cases(config, sorted({1, prompt}))[answer.exercise.function]
    return captured(pool, hand_in, settings, answer, cases)


def captured(
    pool: Pool, hand_in: HandIn, settings: Settings, answer: OperatorAnswer, cases: Sequence[Case]
) -> OperatorAnswer:
    with Examiner(pool, answer.exercise, hand_in, Conditions(settings)) as examiner:
        trials = list(examiner.capture(cases))
        programs = [trial.program for trial in trials if trial.program]
        return OperatorAnswer(
            answer.exercise, cases, programs, answer.kernel_hash, _failures(examiner, hand_in, trials)
        )


def _failures(examiner: Examiner, hand_in: HandIn, trials: Sequence[Trial]) -> list[Finding]:
    return [] if all(trial.program for trial in trials) else findings_of(examiner.exercise, hand_in, trials)
