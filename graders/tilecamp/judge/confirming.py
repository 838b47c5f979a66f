"""The compiled code has the last word: an answer that the simulator passed is run again, as PTX."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from tilecamp import limits
from tilecamp.exercises.cases import volume
from tilecamp.exercises.spec import Exercise
from tilecamp.judge.case_data import case_data
from tilecamp.judge.compare import Comparison
from tilecamp.judge.emulated_cases import chosen_trials
from tilecamp.judge.patterns import element_values, naming
from tilecamp.judge.room import tolerated
from tilecamp.judge.trial import Trial, is_race, severity, verdict_of
from tilecamp.messages import catalogue
from tilecamp.records.clues import Clue, Site, clue
from tilecamp.records.program import Program
from tilecamp.records.report import CompiledState
from tilecamp.simulator.emulator_client import Emulator

OWN_CAUSE = ("assembler_loses_operand",)
"""Faults whose words already give the cause."""


@dataclass
class Confirmation:
    """What the compiled code did on one case."""

    trial: Trial
    faults: list[Clue] = field(default_factory=list)
    gap: Clue | None = None
    """Why it was not run, or not to its end."""
    choice: int = 0
    """The autotune candidate that the faults belong to."""
    was_simulated: bool = field(init=False)
    """Whether the simulator ran the case to its end, and so showed what the source means."""

    def __post_init__(self) -> None:
        self.was_simulated = self.trial.compared

    @property
    def fits(self) -> bool:
        return self.gap is None or self.gap.key != "tiles_exceed_arch"


def not_run(reason: Clue) -> Clue:
    """A gap or a limit of ours, as a warning: the simulator's pass stands."""
    return replace(reason, key="compiled_not_run", values={**reason.values, "because": reason.key})


def _is_refusal(seen: Clue) -> bool:
    return catalogue()[seen.key].kind == "gpu_refuses"


class Confirmer:
    def __init__(self, exercise: Exercise, emulator: Emulator, room: int) -> None:
        self._exercise = exercise
        self._emulator = emulator
        self._room = room
        self.cleared: list[Trial] = []
        """Those whose compiled code the last `settle` ran to its end, with a right result."""

    def settle(self, trials: Sequence[Trial]) -> CompiledState:
        """Add what the compiled code shows to these Trials, which have all passed on the simulator."""
        found = self.sample(trials)
        if any(each.faults for each in found):
            # Which cases a fault costs cannot be guessed from a few, so all are run.
            rest = [trial for trial in trials if all(trial is not each.trial for each in found)]
            found += [self._confirm(trial, 1) for trial in sorted(rest, key=lambda each: volume(each.case))]
            self.explain(
                min((each for each in found if each.faults), key=lambda each: volume(each.trial.case))
            )
        self.cleared = [each.trial for each in found if not each.faults and not each.gap]
        for each in found:
            each.trial.clues += each.faults
        for each in found:
            if each.gap and (each.fits or not any(other.fits for other in found)):
                each.trial.clues.append(not_run(each.gap))
                return "not_run"
        return "ran"

    def sample(self, trials: Sequence[Trial], most: int = limits.EMULATED_CASES) -> list[Confirmation]:
        """Run the chosen cases, and on the first of them several autotune candidates.

        A case whose tiles do not fit the architecture gives way to another.
        """
        left, found = list(trials), list[Confirmation]()
        while True:
            chosen = chosen_trials(self._exercise, left)[:most]
            waiting = [trial for trial in chosen if all(trial is not each.trial for each in found)]
            if not waiting:
                return found
            first = not any(each.fits for each in found)
            found.append(self._confirm(waiting[0], limits.EMULATED_CANDIDATES if first else 1))
            if not found[-1].fits:
                left = [trial for trial in left if trial is not waiting[0]]

    def before_gpu(self, trials: Sequence[Trial]) -> list[Confirmation]:
        """A race can pass on hardware by luck. Run one simulated case, and all that the simulator gave up."""
        alive = [trial for trial in trials if verdict_of(trial.clues) != "fail"]
        simulated = [trial for trial in trials if trial.compared] if len(alive) == len(trials) else []
        given_up = [trial for trial in alive if any(seen.key == "not_emulated" for seen in trial.clues)]
        return [*self.sample(simulated, 1), *(self._confirm(trial, 1) for trial in given_up)]

    def after_gpu(self, emulated: Sequence[Confirmation]) -> None:
        """Only a race overrules the GPU. Any other fault is added if the GPU failed that case too."""
        for found in emulated:
            if not found.faults or not (any(map(is_race, found.faults)) or found.trial.verdict == "fail"):
                continue
            if found.was_simulated:
                self.explain(found)
            elif any(_is_refusal(seen) or seen.key == "compiled_differs" for seen in found.faults):
                # These name no cause that the GPU's own finding lacks.
                continue
            found.trial.clues[:0] = found.faults

    def explain(self, found: Confirmation) -> None:
        """Add the cause to its faults. A suspect is blamed only if the result is right without it."""
        program = found.trial.program
        if program is None or any(_is_refusal(seen) or seen.key in OWN_CAUSE for seen in found.faults):
            return
        for position, cause in enumerate(self._emulator.suspects(program, found.choice)):
            if not self._run(found.trial, program, found.choice, position):
                found.faults.append(replace(cause, site=cause.site or found.faults[0].site))
                return
        found.faults.append(clue("cause_unknown", found.faults[0].site))

    def _confirm(self, trial: Trial, candidates: int) -> Confirmation:
        """An autotuner passes over a candidate that cannot run, but not over a wrong one."""
        program, found = trial.program, Confirmation(trial)
        assert program
        refusals: list[Clue] = []
        for choice in range(program.choices):
            clues = self._run(trial, program, choice)
            if any(map(_is_refusal, clues)):
                refusals.append(tolerated(clues[0], self._emulator.arch, self._room))
                continue
            if verdict_of(clues) == "fail":
                tuned = [launch for launch in program.launches if len(launch.candidates) > 1][:1]
                labels = [clue("candidate", each.site, label=each.pick(choice).label) for each in tuned]
                return Confirmation(trial, [*clues, *labels], choice=choice)
            found.gap = found.gap or next(iter(clues), None)
            if choice + 1 - len(refusals) == candidates:
                break
        if len(refusals) < program.choices:
            return found
        if severity(refusals[0]) == "error":
            return Confirmation(trial, refusals[:1])
        return Confirmation(trial, gap=refusals[0])

    def _run(self, trial: Trial, program: Program, choice: int, without: int | None = None) -> list[Clue]:
        """Faults, or else the reason why there is no result. Nothing if the result is right."""
        data = case_data(self._exercise, trial.case)
        replayed = self._emulator.replay(program, data.inputs, choice, without)
        outcome = replayed.outcome
        faults = [seen for seen in outcome.clues if severity(seen) == "error"]
        if faults or not outcome.finished:
            return faults or list(outcome.clues[-1:]) or [clue("grader_fault", reason="no result")]
        last = outcome.launches[-1].site if outcome.launches else None
        return [
            self._difference(result, outcome.site_of(result.number) or last)
            for result in data.expectation.compare(*replayed.outputs, outcome=outcome)
            if not result.right
        ]

    def _difference(self, result: Comparison, site: Site | None) -> Clue:
        values = element_values(result, result.wrong)
        seen = clue("compiled_differs", site, arch=self._emulator.arch, **values)
        return naming(self._exercise, result.operand, seen)
