"""Takes one answer through its cases: capture, the simulator, the compiler, and the emulator or a GPU.

The inspector first lowers the smallest case, the largest, and one for each other set of block sizes. It
lowers the rest if one of those is refused, or once the simulator has passed every case.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from typing import Self

from tilecamp.capture.client import Capture
from tilecamp.capture.hand_in import HandIn
from tilecamp.capture.protocol import Invocation, Request
from tilecamp.exercises.cases import input_views, scalar_values, tensor_bytes, volume
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.gpu.client import Cuda, QuietCuda
from tilecamp.judge.budgets import Budgets
from tilecamp.judge.causes import explain_wrong_result
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.confirming import Confirmer, not_run
from tilecamp.judge.emulated_cases import chosen_trials
from tilecamp.judge.locating import locate_refusal
from tilecamp.judge.preparing import prepare_while_importing
from tilecamp.judge.putting_off import PATIENCE, catch_up, foreseen, is_put_off, is_slow_to_emulate
from tilecamp.judge.remembered import Remembered
from tilecamp.judge.room import room_for, tolerated
from tilecamp.judge.trial import Replayer, Trial, check_signature, severity, verdict_of
from tilecamp.languages.interface import language_named
from tilecamp.records.clues import Clue, clue
from tilecamp.records.program import Program
from tilecamp.records.report import CompiledState
from tilecamp.sandbox.pool import Pool
from tilecamp.simulator.client import Inspector
from tilecamp.simulator.counting.client import Profiler
from tilecamp.simulator.emulator_client import Emulator
from tilecamp.simulator.precompiling import begin_headers
from tilecamp.simulator.stand_in_client import BackedSimulator

SMALL_BYTES = 700_000
"""Cases up to this size are simulated even on a GPU, where a race can pass by luck."""
EVERY_CANDIDATE_BYTES = 100_000
"""Cases up to this size, and the smallest, are simulated with every autotune candidate."""


def invocation(exercise: Exercise, case: Case) -> Invocation:
    return Invocation(input_views(exercise, case), dict(case.options), scalars=scalar_values(case))


class Examiner:
    def __init__(
        self,
        pool: Pool,
        exercise: Exercise,
        hand_in: HandIn,
        conditions: Conditions,
        environment: Mapping[str, str] | None = None,
        timed: bool = False,
    ) -> None:
        """`timed` says that the cases will be the rows of a benchmark, or its speed case."""
        self.room = room_for(exercise, timed)
        self.exercise = exercise
        self.conditions = conditions = conditions.suiting(exercise)
        self.compiled: CompiledState = ""
        """What became of the compiled code in the last `examine` or `replay`."""
        self._timed = timed
        self._pool = pool
        self._hand_in = hand_in
        self._environment = dict(environment or {})
        self._printed = ""
        self._open = ExitStack()
        arch = conditions.settings.arch
        self._emulator = self._open.enter_context(Emulator(pool, exercise.language, arch))
        self._stand_in = self._emulator if conditions.compiled else None
        # A GPU itself settles what the simulator lacks.
        behind = None if conditions.card else self._stand_in
        self._simulator = self._open.enter_context(BackedSimulator(pool, exercise.language, arch, behind))
        self._inspector = self._open.enter_context(Inspector(pool, exercise.language, arch))
        self._profiler = self._open.enter_context(Profiler(pool, exercise.language, arch))
        self._confirmer = Confirmer(exercise, self._emulator, self.room)
        self.gpu: QuietCuda | None = None
        if card := conditions.card:
            self.gpu = self._open.enter_context(QuietCuda(pool, card, exercise.language, arch, timed))
        self._inspecting = ThreadPoolExecutor(1)
        self._starting = ThreadPoolExecutor(1)
        for thread in (self._inspecting, self._starting):
            self._open.callback(thread.shutdown, cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    @property
    def output(self) -> str:
        """What the answer and its kernels printed. It is complete once the Examiner is closed."""
        emulated = self._emulator.output if self._emulator.stands_in else ""
        return self._printed + self._simulator.output + emulated

    @property
    def disturbed(self) -> bool:
        """Whether a worker was lost or the GPU faulted, so that the moment had a part in the result."""
        clients = (self._simulator, self._inspector, self._profiler, self._emulator, self.gpu)
        return any(client.disturbed for client in clients if client)

    def capture(self, cases: Sequence[Case]) -> Iterator[Trial]:
        exercise, settings = self.exercise, self.conditions.settings
        request = Request(
            file=exercise.file,
            function=exercise.function,
            language=exercise.language,
            arch=settings.arch,
            permits_copies=exercise.permits_copies,
            invocations=tuple(invocation(exercise, case) for case in cases),
            environment=self._environment,
        )
        with Capture(self._pool, self._hand_in, request, settings.capture_seconds) as capture:
            for case, captured in zip(cases, capture, strict=True):
                program = captured.program
                failure = check_signature(exercise, case, program) if program else captured.failure
                yield Trial(
                    case, None if failure else program, [failure] if failure else list(captured.warnings)
                )
        self._printed = self._printed or capture.output

    def examine(self, cases: Sequence[Case]) -> list[Trial]:
        """A Trial for each case, in order. Raises GraderFault for a failure of ours."""
        if not self._hand_in.missing(self.exercise.file):
            prepare_while_importing(self._pool, self.exercise, [cases[at] for at in _order(cases)])
        return self._judge(cases, self._captured(cases), awaited=True)

    def capture_all(self, cases: Sequence[Case]) -> list[Trial]:
        """The first half of `examine`, which alone runs the answer."""
        trials = dict(self._captured(cases))
        return [trials[number] for number in range(len(cases))]

    def replay(self, cases: Sequence[Case], programs: Sequence[Program | None]) -> list[Trial]:
        """The second half, which knows nothing of the answer but its Programs."""
        return self._judge(cases, ((at, Trial(cases[at], programs[at])) for at in _order(cases)))

    def _captured(self, cases: Sequence[Case]) -> Iterator[tuple[int, Trial]]:
        order = _order(cases)
        return zip(order, self.capture([cases[number] for number in order]), strict=True)

    def _judge(
        self, cases: Sequence[Case], captured: Iterable[tuple[int, Trial]], awaited: bool = False
    ) -> list[Trial]:
        """`awaited` says that someone waits for this one answer, and may check it again."""
        by_size, lowered = _by_size(cases), _to_lower(cases)
        trials: dict[int, Trial] = {}
        warnings: dict[int, list[Clue]] = {}
        refusals: dict[int, Future[tuple[Clue, ...]]] = {}
        gpu_started: Future[None] | None = None
        smallest = cases[by_size[0]]
        budgets = Budgets(self._profiler, self.exercise, self._stand_in)
        self._simulator.patience = PATIENCE if self.conditions.hasty and self.gpu is None else None
        for number, trial in captured:
            trials[number] = trial
            if trial.program is None:
                continue
            warnings[number], trial.clues = trial.clues, []
            if self.gpu and gpu_started is None:
                gpu_started = self._starting.submit(self.gpu.prepare, [])
            if number in lowered or trial.program.has_misaligned_launch:
                refusals[number] = self._inspecting.submit(self._refusals, trial.program)
            size = tensor_bytes(self.exercise, trial.case)
            if self.gpu is None or size <= SMALL_BYTES:
                trial.clues = foreseen(trial, trials.values()) or self._simulate(trial, smallest)
            if awaited and number == by_size[-1] and self._would_confirm(trials):
                self._inspecting.submit(self._begin_headers, trial.program, refusals[number])
        self._simulator.patience = None
        if all(verdict_of(future.result()) == "pass" for future in refusals.values()):
            catch_up(trials.values(), lambda trial: self._simulate(trial, smallest), budgets.overspent)
        self._add_refusals(trials, refusals)
        self.compiled = ""
        run = {number: trial for number, trial in trials.items() if not is_put_off(trial)}
        if self.gpu and gpu_started:
            wanted = self.conditions.compiled and not self._timed
            emulated = self._confirmer.before_gpu(list(trials.values())) if wanted else []
            gpu_started.result()
            self._replay_on_gpu(self.gpu, [trials[number] for number in by_size])
            self._confirmer.after_gpu(emulated)
        elif run and not self._timed and all(trial.verdict == "pass" for trial in run.values()):
            self.compiled = self._count_and_confirm(run, budgets, refusals.keys() & run.keys(), awaited)
        for trial in trials.values():
            trial.clues += budgets.overspent(trial)
        explain_wrong_result(self._simulator, self.exercise, trials.values())
        locate_refusal(self._inspector, trials.values())
        for number, clues in warnings.items():
            trials[number].clues[:0] = clues
        return [trials[number] for number in range(len(cases))]

    def fingerprint(self, trials: Sequence[Trial], former: bool = False) -> str:
        """The hash of the kernels behind these Trials, or nothing if one has no Program."""
        programs = [trial.program for trial in trials if trial.program]
        if len(programs) < len(trials):
            return ""
        return self._inspecting.submit(self._inspector.fingerprint, programs, former).result()

    def log_hashes(self, trials: Sequence[Trial]) -> tuple[str, ...]:
        """Each hash that a log of this answer may hold, today's first. The listed cases lead `trials`."""
        listed = trials[: len(self.exercise.listed)]
        has_former = language_named(self.exercise.language).former_fingerprint
        return self.fingerprint(listed), *([self.fingerprint(listed, former=True)] if has_former else [])

    def ignored_options(self, trials: Sequence[Trial]) -> list[Clue]:
        """A warning for each block size that leaves the Program as it was when it is changed."""
        captured = [trial for trial in trials if trial.program]
        if not captured:
            return []
        model = max(captured, key=lambda trial: volume(trial.case))
        found = []
        for name in (name for name in model.case.options if name.startswith("BLOCK")):
            twins = (trial for trial in captured if _differs_only_in(name, trial.case, model.case))
            changed = replace(
                model.case, options={**model.case.options, name: max(model.case.options[name] // 2, 1)}
            )
            other = next(twins, None) or [*self.capture([changed])][0]  # noqa: RUF015
            differs = other.case.options != model.case.options
            if differs and model.program and other.program and _same_work(model.program, other.program):
                found.append(clue("option_ignored", model.program.launches[0].site, name=name))
        return found

    def _simulate(self, trial: Trial, smallest: Case) -> list[Clue]:
        assert trial.program
        every = trial.case is smallest or tensor_bytes(self.exercise, trial.case) <= EVERY_CANDIDATE_BYTES
        found = Replayer(self.exercise, trial, trial.program).run(self._simulator, every)
        return [*map(self._excused, found)]

    def _excused(self, seen: Clue) -> Clue:
        """Tiles that the case dictates, and that do not fit, are no fault. But they cannot be emulated."""
        excuse = tolerated(seen, self._inspector.arch, self.room)
        if excuse is seen:
            return seen
        return clue("tiles_not_emulated", seen.site, **excuse.values)

    def _refusals(self, program: Program) -> tuple[Clue, ...]:
        found = self._inspector.refusals(program)
        return tuple(tolerated(seen, self._inspector.arch, self.room) for seen in found)

    def _would_confirm(self, trials: Mapping[int, Trial]) -> bool:
        wanted = self.conditions.compiled and not self._timed and self.gpu is None
        return wanted and all(trial.verdict == "pass" for trial in trials.values())

    def _begin_headers(self, program: Program, refusals: Future[tuple[Clue, ...]]) -> None:
        """The smallest and the largest case have passed, so the compiled code will very likely be run."""
        if not refusals.result() and (names := self._inspector.headers(program)):
            begin_headers(self._pool, self.exercise.language, self._inspector.arch, names)

    def _add_refusals(
        self, trials: Mapping[int, Trial], refusals: Mapping[int, Future[tuple[Clue, ...]]]
    ) -> None:
        found = {number: future.result() for number, future in refusals.items()}
        if any(verdict_of(clues) != "pass" for clues in found.values()):
            # Which cases a refusal costs cannot be guessed from a few, so all are compiled.
            rest = {
                number: trial.program
                for number, trial in trials.items()
                if trial.program and number not in found
            }
            found |= {number: self._refusals(program) for number, program in rest.items()}
        for number, clues in found.items():
            trial = trials[number]
            # An empty grid upsets the compiler too, in words that hide the cause.
            if not any(seen.key == "grid_impossible" for seen in trial.clues):
                trial.clues = list(clues) if verdict_of(clues) == "fail" else [*trial.clues, *clues]

    def _count_and_confirm(
        self, trials: Mapping[int, Trial], budgets: Budgets, lowered: Collection[int], remember: bool
    ) -> CompiledState:
        """Budgets are counted while the emulator compiles. The caller meets any fault of ours there again."""
        counting = self._inspecting.submit(lambda: [budgets.overspent(each) for each in trials.values()])
        state: CompiledState
        if not self.conditions.compiled:
            state = "off"
        elif (
            self.conditions.hasty
            and is_slow_to_emulate(trials.values())
            and any(verdict_of(found) == "fail" for found in counting.result())
        ):
            state = ""
        else:
            state = self._confirm(trials, lowered, remember)
        wait([counting])
        return state

    def _confirm(
        self, trials: Mapping[int, Trial], lowered: Collection[int], remember: bool
    ) -> CompiledState:
        """Emulate a few cases. Lower them all, since whether a kernel compiles can depend on its shape."""
        outcomes = [trial.outcome for trial in trials.values()]
        if all(each and each.emulated == len(each.launches) > 0 for each in outcomes):
            return "ran"
        arch = self.conditions.settings.arch
        memory = Remembered(self._pool, self.exercise, arch, trials.values()) if remember else None
        if memory and memory.confirmed:
            return "ran"
        # The emulator lowers its own cases, so the inspector gets only those of them that it does not clear.
        chosen = chosen_trials(self.exercise, list(trials.values()))
        rest = self._lower_others(trials, [*lowered, *_numbers(trials, chosen)])
        state = self._confirmer.settle(list(trials.values()))
        rest |= self._lower_others(trials, [*lowered, *rest, *_numbers(trials, self._confirmer.cleared)])
        for number, future in rest.items():
            found = future.result()
            if verdict_of(found) == "fail":
                trials[number].clues = list(found)
            elif verdict_of(found) == "not_graded" and state == "ran":
                trials[number].clues.append(not_run(found[-1]))
                state = "not_run"
        settled = state == "ran" and all(trial.verdict == "pass" for trial in trials.values())
        if memory and settled and not self.disturbed:
            memory.keep()
        return state

    def _lower_others(
        self, trials: Mapping[int, Trial], lowered: Collection[int]
    ) -> dict[int, Future[tuple[Clue, ...]]]:
        """Start on each case whose kernels differ from those of the cases that are `lowered`."""
        programs = {number: trial.program for number, trial in trials.items() if trial.program}
        seen, rest = [programs[number].kernels for number in lowered], {}
        for number, program in programs.items():
            if program.kernels not in seen:
                seen.append(program.kernels)
                rest[number] = self._inspecting.submit(self._refusals, program)
        return rest

    def _replay_on_gpu(self, gpu: Cuda, trials: Sequence[Trial]) -> None:
        alive: list[tuple[Trial, Program]] = [
            (trial, trial.program) for trial in trials if trial.program and verdict_of(trial.clues) != "fail"
        ]
        gpu.prepare([program for _, program in alive])
        for trial, program in alive:
            # The GPU settles what the simulator could not.
            trial.clues = [seen for seen in trial.clues if severity(seen) != "not_graded"]
            trial.compared = False
            found = Replayer(self.exercise, trial, program).run(gpu, every_candidate=True)
            trial.clues += [gpu.excused(seen, self.room) for seen in found]


def _numbers(trials: Mapping[int, Trial], some: Sequence[Trial]) -> list[int]:
    return [number for number, trial in trials.items() if any(trial is each for each in some)]


def _by_size(cases: Sequence[Case]) -> list[int]:
    return sorted(range(len(cases)), key=lambda number: volume(cases[number]))


def _to_lower(cases: Sequence[Case]) -> list[int]:
    """The smallest and the largest case, and one for each other set of options."""
    by_size = _by_size(cases)
    chosen = list(dict.fromkeys([by_size[0], by_size[-1]]))
    for number in reversed(by_size):
        if all(cases[number].options != cases[other].options for other in chosen):
            chosen.append(number)
    return chosen


def _order(cases: Sequence[Case]) -> list[int]:
    """What the inspector compiles comes first, so that it works while the rest is simulated."""
    return list(dict.fromkeys([*_to_lower(cases), *_by_size(cases)]))


def _same_work(one: Program, other: Program) -> bool:
    return (one.kernels, one.steps) == (other.kernels, other.steps)


def _differs_only_in(name: str, one: Case, other: Case) -> bool:
    same_tensors = (one.sizes, one.transposed) == (other.sizes, other.transposed)
    changed = {
        key for key in {*one.options, *other.options} if one.options.get(key) != other.options.get(key)
    }
    return same_tensors and changed == {name}
