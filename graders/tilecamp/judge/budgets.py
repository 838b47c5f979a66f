"""Holds a right answer to its case's Budget. `spending.py` has the measures."""

from msgspec.structs import replace

from tilecamp.exercises.cases import budget_of
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.judge.case_data import case_data
from tilecamp.judge.spending import Spending
from tilecamp.judge.trial import Replayer, Trial, is_race, verdict_of
from tilecamp.records.clues import Clue, clue
from tilecamp.records.program import Launch, Program
from tilecamp.simulator.client import Inspector
from tilecamp.simulator.counting.client import Profiler
from tilecamp.simulator.emulator_client import Emulator
from tilecamp.simulator.gaps import gap_in
from tilecamp.simulator.stand_in_client import BackedSimulator

INFLATED = ("budget_arithmetic", "budget_tensor_share")
"""Compiled code spells out each `exp` and reduction. So its count can clear a kernel, but not fail it."""


class Budgets:
    """Holds the Trials of one answer to their budgets, and counts each only once."""

    def __init__(self, profiler: Profiler, exercise: Exercise, emulator: Emulator | None) -> None:
        self._profiler, self._exercise, self._emulator = profiler, exercise, emulator
        self._found: dict[int, list[Clue]] = {}

    def overspent(self, trial: Trial) -> list[Clue]:
        """Nothing for a Trial that has not passed."""
        if not (trial.case.budget and trial.program and trial.verdict == "pass"):
            return []
        if id(trial) not in self._found:
            found = overspent(self._profiler, self._exercise, trial.case, trial.program, self._emulator)
            self._found[id(trial)] = found
        return self._found[id(trial)]


def overspent(
    profiler: Profiler, exercise: Exercise, case: Case, program: Program, emulator: Emulator | None = None
) -> list[Clue]:
    """What the answer spends too much of.

    An autotuner keeps its fastest candidate, so one that is right and within the budget is enough.
    The `emulator` counts the launches that the simulator lacks something for.
    """
    budget = budget_of(exercise, case)
    if budget is None:
        return []
    spending = Spending(budget, exercise, case, program)
    if found := list(spending.planned()):
        return found
    by_warp = any(
        limit is not None for limit in (budget.coalescing, budget.sectors, budget.conflicts, budget.requests)
    )
    attempts = []
    for choice in range(program.choices):
        inputs = case_data(exercise, case).inputs
        counted = profiler.count(program, inputs, choice, by_warp, ordered=False)
        if gap_in(counted.clues):
            if emulator:
                counted = emulator.count(program, inputs, choice, by_warp)
            is_missing = any(seen.values.get("because") == "compiler_missing" for seen in counted.clues)
            if budget.waivable and (emulator is None or is_missing):
                return []
        if not counted.finished:
            # A GPU can pass a race by luck, which the count then meets.
            site = next((seen.site for seen in counted.clues), None)
            found = [*filter(is_race, counted.clues)] or [clue("budget_uncounted", site)]
        else:
            found = [
                clue("budget_in_doubt", seen.site) if counted.emulated and seen.key in INFLATED else seen
                for seen in spending.counted(counted)
            ]
        if not found and program.choices > 1:
            found = _faults(profiler, exercise, case, program, choice, emulator)
        if not found:
            return []
        attempts.append(found)
    # A candidate that could not be judged might have been the one within the budget.
    found = next((each for each in attempts if verdict_of(each) == "not_graded"), attempts[0])
    if program.choices > 1 and verdict_of(found) == "fail":
        found.append(clue("budget_candidates", found[0].site, count=program.choices))
    return found


def _faults(
    profiler: Profiler,
    exercise: Exercise,
    case: Case,
    program: Program,
    choice: int,
    emulator: Emulator | None,
) -> list[Clue]:
    """Why an autotune candidate cannot stand for the answer: a GPU would refuse it, or it is wrong."""
    steps = [
        replace(step, candidates=(step.pick(choice),)) if isinstance(step, Launch) else step
        for step in program.steps
    ]
    alone = replace(program, steps=tuple(steps))
    worker = (profiler.pool, exercise.language, profiler.arch)
    with Inspector(*worker) as inspector:
        found = list(inspector.refusals(alone))
    if verdict_of(found) == "pass":
        with BackedSimulator(*worker, emulator) as simulator:
            found = Replayer(exercise, Trial(case, alone), alone).run(simulator, False)
    return [] if verdict_of(found) == "pass" else found
