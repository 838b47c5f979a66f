"""A student need not wait minutes for the long loops of an answer that is already known to have a fault.

The cases that the simulator foresees to take many steps are put off until the others have been judged.
If those show no fault, they run after all. So does compiled code that would be slow to emulate.
Grading puts nothing off, so no mark depends on this.
"""

from collections.abc import Callable, Collection

from tilecamp.exercises.cases import volume
from tilecamp.judge.trial import Trial, verdict_of
from tilecamp.records.clues import Clue
from tilecamp.records.counts import WARP

PATIENCE = 600_000_000
"""For one case, as `Machine.overhead` counts. It is about a second, and far more than a reference takes."""
PUT_OFF = "case_put_off"


def is_put_off(trial: Trial) -> bool:
    return any(seen.key == PUT_OFF for seen in trial.clues)


def is_slow_to_emulate(trials: Collection[Trial]) -> bool:
    """The emulator takes one thread's instructions one at a time, and less than a warp has many."""
    launches = (launch for trial in trials if trial.outcome for launch in trial.outcome.launches)
    return any(0 < launch.threads < WARP for launch in launches)


def foreseen(trial: Trial, others: Collection[Trial]) -> list[Clue]:
    """Why a case is put off untried, if one that is no larger has been."""
    smaller = (other for other in others if volume(other.case) <= volume(trial.case))
    return [seen for other in smaller for seen in other.clues if seen.key == PUT_OFF][:1]


def catch_up(
    trials: Collection[Trial],
    simulate: Callable[[Trial], list[Clue]],
    overspent: Callable[[Trial], list[Clue]],
) -> None:
    """Run the cases that were put off, until the answer is known not to pass.

    Those with a budget go first, since a budget's finding says best what makes an answer slow.
    """

    def is_settled() -> bool:
        faults = [seen for trial in trials for seen in trial.clues if seen.key != PUT_OFF]
        verdict = verdict_of([*faults, *(seen for trial in trials for seen in overspent(trial))])
        # A limit of the simulator says less than a budget would, so one case with a budget still runs.
        is_counted = any(trial.case.budget and trial.compared for trial in trials)
        return verdict != "pass" and (verdict != "not_graded" or is_counted or ran > 0)

    slow = sorted(filter(is_put_off, trials), key=lambda each: (not each.case.budget, volume(each.case)))
    ran = 0
    while ran < len(slow) and not is_settled():
        slow[ran].clues = simulate(slow[ran])
        ran += 1
