"""Grading one answer of many: it is always captured and timed, and replayed unless an equal one was.

Capture is never shared, since an answer's Python can do something else on each run. Programs are equal only
as text, so `B + A` differs from `A + B`. A result is not kept if a case was not graded, a worker was lost
or ran out of time, or the GPU faulted. A student's own check uses no cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises.cases import cases_for
from tilecamp.exercises.spec import Benchmark, Case, Exercise
from tilecamp.judge.anonymous import Anonymous
from tilecamp.judge.answers import as_answered
from tilecamp.judge.cache import Cache
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.grading import fault_clue
from tilecamp.judge.identity import current_limits, described, installation, spec_digest
from tilecamp.judge.scoring import score
from tilecamp.judge.speed import barred, measure_speed, timed_for_marks, unmeasured
from tilecamp.judge.stages import CaseReplay, Replays, Stages
from tilecamp.judge.trial import Trial
from tilecamp.records.clues import clue
from tilecamp.records.program import Program
from tilecamp.records.report import ExerciseResult, SpeedMark


@dataclass(frozen=True)
class Grader:
    stages: Stages
    conditions: Conditions
    cache: Cache | None = None

    def grade(self, exercise: Exercise, hand_in: HandIn, cases: Sequence[Case] = ()) -> ExerciseResult:
        """What `check_exercise` gives, and the speed mark. A failure of ours gives `not_graded`."""
        exercise, conditions = as_answered(exercise, hand_in), self.conditions
        cases = cases or cases_for(exercise, conditions.seed, conditions.full)
        timed = timed_for_marks(exercise, conditions.settings)
        result = None
        try:
            if exercise.stored:
                problem = clue("grader_fault", reason=f"{exercise.path} is a student's copy, and no spec")
            elif conditions.missing_gpu:
                problem = clue("no_gpu", reason=conditions.missing_gpu)
            else:
                result = self._correctness(exercise, hand_in, cases)
                return replace(result, speed=self._speed(exercise, timed, hand_in, result) if timed else None)
        except Exception as error:
            problem = fault_clue(error)
        result = result or score(exercise, hand_in, [Trial(case, clues=[problem]) for case in cases])
        return replace(result, speed=unmeasured(timed, problem) if timed else None)

    def grade_rows(self, exercise: Exercise, hand_in: HandIn, rows: Sequence[Case]) -> ExerciseResult:
        """What `check_rows` gives."""
        exercise = as_answered(exercise, hand_in)
        try:
            return self._correctness(exercise, hand_in, rows)
        except Exception as error:
            return score(exercise, hand_in, [Trial(row, clues=[fault_clue(error)]) for row in rows])

    def _correctness(self, exercise: Exercise, hand_in: HandIn, cases: Sequence[Case]) -> ExerciseResult:
        captured = self.stages.capture(exercise, self.conditions, hand_in, cases, True)
        trials, programs = captured.trials, [trial.program for trial in captured.trials]
        if not any(programs):
            return score(exercise, hand_in, trials, captured.warnings, captured.output)
        replays = self._replays(exercise, cases, programs)
        for trial, found in zip(trials, replays.cases, strict=True):
            trial.clues += found.clues
            trial.max_error, trial.compared = found.max_error, found.compared
        output = captured.output + replays.output
        return score(exercise, hand_in, trials, captured.warnings, output, replays.hashes, replays.compiled)

    def _replays(
        self, exercise: Exercise, cases: Sequence[Case], programs: Sequence[Program | None]
    ) -> Replays:
        if self.cache is None:
            return self.stages.replay(exercise, self.conditions, cases, programs)
        anonymous = Anonymous(programs)
        replays = self.cache.answer(
            self.question(exercise, cases, anonymous.programs),
            lambda: self.stages.replay(exercise, self.conditions, cases, anonymous.programs),
        )
        own = tuple(
            CaseReplay(tuple(map(anonymous.clue, each.clues)), each.max_error, each.compared)
            for each in replays.cases
        )
        return replace(replays, cases=own, output=anonymous.text(replays.output))

    def question(
        self, exercise: Exercise, cases: Sequence[Case], programs: Sequence[Program | None]
    ) -> bytes:
        """All that a replay depends on. It holds every case's Program, since one worker sees them all."""
        settings, card = self.conditions.settings, self.conditions.card
        device = card and (card.name, card.arch, self.stages.toolchain())
        about = (installation(), current_limits(), settings.arch, settings.isolation, device)
        return msgspec.json.encode(
            (about, self.conditions.compiled, spec_digest(exercise), described(cases), programs)
        )

    def _speed(
        self, exercise: Exercise, benchmark: Benchmark, hand_in: HandIn, result: ExerciseResult
    ) -> SpeedMark:
        if mark := barred(benchmark, result.verdict):
            return mark
        (trial,) = self.stages.capture(
            exercise, self.conditions, hand_in, [benchmark.speed_case], False
        ).trials
        if trial.program is None or self.conditions.suiting(exercise).card is None:
            return measure_speed(None, exercise, benchmark, hand_in, trial)
        return self.stages.time(exercise, self.conditions, hand_in, trial)
