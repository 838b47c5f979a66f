"""One case on one device: replay it, compare it, and describe a wrong result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tilecamp.exercises.cases import shape_of
from tilecamp.exercises.spec import Case, Exercise, Operand
from tilecamp.gpu.client import Cuda
from tilecamp.judge.case_data import case_data
from tilecamp.judge.compare import WrongElements
from tilecamp.judge.patterns import diagnose, naming
from tilecamp.judge.repeats import bits_differ, order_clue
from tilecamp.messages import Severity, catalogue, kind_of
from tilecamp.records.clues import Clue, Site, clue
from tilecamp.records.dtypes import Array
from tilecamp.records.outcome import Outcome
from tilecamp.records.program import Program, View, contiguous_strides
from tilecamp.records.report import Verdict
from tilecamp.simulator.client import Simulator

REPEATS = 3
"""Further runs of each case, in an exercise whose bits must repeat."""


def severity(seen: Clue) -> Severity:
    return catalogue()[seen.key].severity


def is_race(seen: Clue) -> bool:
    return kind_of(seen.key) == "race"


def verdict_of(clues: Iterable[Clue]) -> Verdict:
    found = {"not_implemented" if seen.key == "not_implemented" else severity(seen) for seen in clues}
    if "not_implemented" in found:
        return "not_implemented"
    return "fail" if "error" in found else "not_graded" if "not_graded" in found else "pass"


@dataclass
class Trial:
    """What is known so far about one case."""

    case: Case
    program: Program | None = None
    clues: list[Clue] = field(default_factory=list)
    max_error: float | None = None
    outcome: Outcome | None = None
    compared: bool = False
    wrong: WrongElements | None = None
    """If a result was wrong and nothing else explained it, with the autotune candidate `choice`."""
    choice: int = 0

    @property
    def verdict(self) -> Verdict:
        """A case passes only once its results have been compared, whatever else did or did not happen."""
        verdict = verdict_of(self.clues)
        return "not_graded" if verdict == "pass" and not self.compared else verdict


def check_signature(exercise: Exercise, case: Case, program: Program) -> Clue | None:
    site = program.launches[-1].site
    if len(program.outputs) != len(exercise.results):
        return count_clue(
            exercise, len(program.outputs) - sum(each.in_place for each in program.inputs), site
        )
    for operand, view in zip(exercise.outputs, program.outputs, strict=False):
        if seen := wrong_form(exercise, operand, shape_of(operand, case), view, site):
            return naming(exercise, operand, seen)
    return None


def count_clue(exercise: Exercise, count: int, site: Site | None) -> Clue:
    """For an answer that returned `count` tensors, which is not the number asked for."""
    if len(exercise.outputs) == 1:
        return clue("output_count", site, count=count)
    names = ", ".join(each.name for each in exercise.outputs or exercise.results)
    return clue(
        "outputs_count" if exercise.outputs else "output_beside_update", site, count=count, names=names
    )


def wrong_form(
    exercise: Exercise, operand: Operand, shape: tuple[int, ...], output: View, site: Site | None
) -> Clue | None:
    if output.shape != shape:
        return clue("output_shape", site, got=output.shape, wanted=shape)
    if output.dtype != operand.dtype:
        return clue("output_dtype", site, got=output.dtype, wanted=operand.dtype)
    if exercise.new_output and output.storage < len(exercise.inputs):
        return clue("output_is_input", site, name=exercise.inputs[output.storage].name)
    wanted = contiguous_strides(shape)
    steps = zip(shape, output.strides, wanted, strict=True)
    if exercise.new_output and any(size > 1 and got != due for size, got, due in steps):
        return clue("output_strided", site, got=output.strides, wanted=wanted)
    return None


class Replayer:
    """Runs one case's Program, and judges what comes back."""

    def __init__(self, exercise: Exercise, trial: Trial, program: Program) -> None:
        self._exercise = exercise
        self._trial = trial
        self._program = program
        data = case_data(exercise, trial.case)
        self._inputs, self._expectation = data.inputs, data.expectation

    def run(self, device: Simulator | Cuda, every_candidate: bool) -> list[Clue]:
        """The Clues of the first autotune candidate that does not pass, or else of the last."""
        passed: list[Clue] | None = None
        for choice in range(self._program.choices):
            clues = self._run_one(device, choice)
            if verdict_of(clues) == "pass":
                passed = clues
                if not every_candidate:
                    break
            elif not any(catalogue()[seen.key].kind == "gpu_refuses" for seen in clues):
                # An autotuner passes over a candidate that cannot run, but not over a wrong one.
                tuned = [launch for launch in self._program.launches if len(launch.candidates) > 1]
                return [
                    *clues,
                    *(clue("candidate", each.site, label=each.pick(choice).label) for each in tuned[:1]),
                ]
        return clues if passed is None else passed

    def _run_one(self, device: Simulator | Cuda, choice: int) -> list[Clue]:
        replayed = device.replay(self._program, self._inputs, choice)
        outcome, clues = replayed.outcome, list(replayed.outcome.clues)
        self._trial.outcome = outcome
        if not outcome.finished:
            return clues
        result = self._expectation.compare(*replayed.outputs, outcome=outcome)
        self._trial.compared, self._trial.max_error = True, result.max_error
        if result.right:
            if self._exercise.deterministic and verdict_of(clues) == "pass":
                clues += self._repeat(device, choice, replayed.outputs)
            return [seen for seen in clues if severity(seen) != "note"]
        if verdict_of(clues) != "pass":
            # The cause is known, and its symptoms would only bury it.
            return [seen for seen in clues if severity(seen) != "note"]
        self._trial.choice = choice
        self._trial.wrong = next(each for each in result if not each.right).sample()
        return [*diagnose(self._trial.case, self._expectation, result, outcome), *clues]

    def _repeat(self, device: Simulator | Cuda, choice: int, first: Sequence[Array]) -> list[Clue]:
        """Run again, in another order on the simulator, and say why if the bits are not the same."""
        for seed in range(REPEATS):
            if isinstance(device, Simulator):
                again = device.replay(self._program, self._inputs, choice, shuffle=seed)
            else:
                again = device.replay(self._program, self._inputs, choice)
            if not again.outcome.finished:
                return list(again.outcome.clues)
            for number, result in enumerate(self._exercise.results):
                if seen := bits_differ(
                    result.name, number, first[number], again.outputs[number], again.outcome
                ):
                    return [seen]
            if isinstance(device, Simulator) and not order_clue(again.outcome) and not again.outcome.emulated:
                break
        return []
