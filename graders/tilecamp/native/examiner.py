"""Takes one answer through its cases in a native process, and judges what comes back as the judge would."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Self

from msgspec.structs import replace

from tilecamp import limits
from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises.cases import input_views, scalar_values, shape_of, volume
from tilecamp.exercises.spec import Benchmark, Case, Exercise
from tilecamp.installed import kernel_libraries
from tilecamp.judge.case_data import case_data
from tilecamp.judge.causes import without_lines
from tilecamp.judge.patterns import diagnose, naming
from tilecamp.judge.repeats import bits_differ
from tilecamp.judge.timing import Timing, checked_timing
from tilecamp.judge.trial import REPEATS, Trial, count_clue, wrong_form
from tilecamp.native.machine import DEVICE_VARIABLE, PYTHON_VARIABLE, interpreter, seconds_for_case
from tilecamp.native.peers import peer_source
from tilecamp.native.process import ChildRaised, NativeProcess, Raised
from tilecamp.records.base import Record
from tilecamp.records.clues import Clue, Site, Stop, clue, printable
from tilecamp.records.dtypes import POISON, Array, is_float, is_poison
from tilecamp.records.outcome import Outcome, packed
from tilecamp.records.program import View
from tilecamp.records.report import Device
from tilecamp.records.requests import Sample, Time
from tilecamp.simulator.client import as_array
from tilecamp.version import __version__

NOT_FOUND = Device("native", "none", "none")
MOST_STARTS = 3
"""A crash or a fault costs the process. After so many, the cases that are left share the last one's fate."""
KERNEL_FAULT = re.compile(
    r"illegal.(memory.access|address|instruction)|misaligned.address|device.side.assert|launch.fail", re.I
)


class _Started(Record, frozen=True):
    name: str
    device: str
    versions: dict[str, str]


class _Loaded(Record, frozen=True):
    found: bool


class _Part(Record, frozen=True):
    """One of the things that an answer returned."""

    kind: str = ""
    """Its type, unless it is a tensor."""
    dtype: str = ""
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    storage: int = 0
    on_device: bool = True


class _Called(Record, frozen=True):
    returned: tuple[_Part, ...]
    changed: tuple[int, ...]


class NativeExaminer:
    def __init__(
        self,
        exercise: Exercise,
        hand_in: HandIn,
        variables: Mapping[str, str],
        new_process: Callable[[HandIn, Mapping[str, str]], NativeProcess] = NativeProcess,
    ) -> None:
        """`variables` are added to the child's environment."""
        self.device = NOT_FOUND
        self.versions = {"tilecamp": __version__}
        self.output = ""
        """What the answer and its libraries printed. It is complete once this is closed."""
        self._exercise, self._hand_in, self._variables = exercise, hand_in, variables
        self._seconds = seconds_for_case()
        self._site = _kernel_site(exercise, hand_in)
        self._process: NativeProcess | None = None
        self._new_process = new_process
        self._starts = 0
        self._fatal: Clue | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stop_process()

    def start(self) -> Clue | None:
        """Find the device, or say why there is none. A fault in the answer is left for its cases."""
        with suppress(Stop), self._running():
            pass
        return self._fatal if self.device == NOT_FOUND else None

    def examine(self, cases: Sequence[Case]) -> list[Trial]:
        """A Trial for each case, in order. The smallest runs first."""
        trials = [Trial(case) for case in cases]
        for trial in sorted(trials, key=lambda trial: volume(trial.case)):
            try:
                trial.clues += self._judge(trial)
            except Stop as stop:
                trial.clues.append(stop.clue)
        return trials

    def time(self, benchmark: Benchmark, case: Case) -> Timing:
        """Raises Stop if the answer fails, or if any timed run gives a wrong result."""
        return checked_timing(
            partial(self._samples, benchmark, case), self._exercise, benchmark, case, self._site
        )

    def _judge(self, trial: Trial) -> list[Clue]:
        case, data = trial.case, case_data(self._exercise, trial.case)
        outputs = self._call(case, data.inputs)
        outcome = Outcome(
            finished=True,
            output_site=self._site,
            unwritten=packed(self._unwritten(case, data.inputs, outputs)),
        )
        results = data.expectation.compare(*outputs, outcome=outcome)
        trial.outcome, trial.compared, trial.max_error = outcome, True, results.max_error
        if not results.right:
            return without_lines(diagnose(case, data.expectation, results, outcome))
        for _ in range(REPEATS if self._exercise.deterministic else 0):
            again = self._call(case, data.inputs)
            for number, result in enumerate(self._exercise.results):
                if seen := bits_differ(result.name, number, outputs[number], again[number], outcome):
                    return [seen]
        return []

    def _unwritten(self, case: Case, inputs: Sequence[bytes], outputs: Sequence[Array]) -> dict[int, Array]:
        """An integer's poison is an ordinary value, so only one that follows the poison is unwritten."""
        kinds = enumerate(each.dtype for each in self._exercise.outputs)
        masks = {number: is_poison(outputs[number]) for number, dtype in kinds if not is_float(dtype)}
        if not any(mask.any() for mask in masks.values()):
            return {}
        again = self._call(case, inputs, poison=0)
        return {number: mask & is_poison(again[number], 0) for number, mask in masks.items()}

    def _arguments(self, case: Case) -> dict[str, Any]:
        inputs = [
            {"dtype": e.view.dtype, "shape": e.view.shape, "strides": e.view.strides, "in_place": e.in_place}
            for e in input_views(self._exercise, case)
        ]
        return {"inputs": inputs, "scalars": scalar_values(case), "options": dict(case.options)}

    def _call(self, case: Case, inputs: Sequence[bytes], poison: int = POISON, **more: Any) -> list[Array]:
        with self._running() as process:
            process.ask("call", self._seconds, inputs, poison=poison, **self._arguments(case), **more)
            called, buffers = process.reply(_Called)
        if seen := self._wrong_form(case, called):
            raise Stop(seen)
        results = zip(buffers, self._exercise.results, strict=bool(inputs))
        return [as_array(data, each.dtype, shape_of(each, case)) for data, each in results]

    def _wrong_form(self, case: Case, called: _Called) -> Clue | None:
        exercise, site = self._exercise, self._site
        if called.changed:
            return clue("input_changed_by_torch", site, name=exercise.inputs[called.changed[0]].name)
        for part in called.returned:
            if part.kind:
                return clue("no_tensor_returned", site, kind=part.kind)
            if not part.on_device:
                return clue("cpu_tensor_returned", site)
        if len(called.returned) != len(exercise.outputs):
            return count_clue(exercise, len(called.returned), site)
        for operand, part in zip(exercise.outputs, called.returned, strict=True):
            view = View(part.storage, part.dtype, part.shape, part.strides)
            if seen := wrong_form(exercise, operand, shape_of(operand, case), view, site):
                return naming(exercise, operand, seen)
        return None

    def _samples(
        self, benchmark: Benchmark, case: Case, request: Time, positions: Sequence[Array]
    ) -> list[tuple[Sample, list[bytearray]]]:
        source = peer_source(self._exercise, benchmark)
        self._call(case, (), bounds=request.bounds)
        asked = {name: getattr(request, name) for name in ("samples", "seed", "spot_checked", "bounds")}
        with self._running() as process:
            buffers = [each.tobytes() for each in positions]
            process.ask("time", self._seconds, buffers, peer_source=source, **asked, **self._arguments(case))
            samples = [process.reply(Sample)]
            while not samples[-1][0].last:
                samples.append(process.reply(Sample))
        return samples

    @contextmanager
    def _running(self) -> Iterator[NativeProcess]:
        """A process that has imported the answer. Whatever goes wrong in it is raised as Stop."""
        if self._fatal:
            raise Stop(self._fatal)
        try:
            process = self._process or self._start()
        except Stop as stop:
            self._fatal = stop.clue
            raise
        try:
            yield process
        except (ChildRaised, Stop) as error:
            seen = self._explained(process, error)
            # After a fault, a GPU refuses all further work from that process.
            if isinstance(error, Stop) or seen.key == "gpu_fault":
                self._stop_process()
                if seen.key == "native_hang" or self._starts >= MOST_STARTS:
                    self._fatal = seen
            raise Stop(seen) from None

    def _start(self) -> NativeProcess:
        exercise, hand_in = self._exercise, self._hand_in
        self._starts += 1
        process = self._process = self._new_process(hand_in, self._variables)
        device = os.environ.get(DEVICE_VARIABLE, "")
        try:
            process.ask("start", limits.COMPILE_SECONDS, device=device, library=exercise.language)
            started, _ = process.reply(_Started)
        except (ChildRaised, Stop) as error:
            # No line of the answer has run, so the machine is at fault.
            said = error.raised.said if isinstance(error, ChildRaised) else process.output or error.clue.key
            last = said.strip().split("\n")[-1]
            about = {"python": interpreter(), "variable": PYTHON_VARIABLE}
            raise Stop(
                clue("native_unusable", said=last, detail=said * (said.strip() != last), **about)
            ) from None
        self.device = Device("native", printable(started.name, 80), started.device)
        self.versions |= {name: printable(text, 80) for name, text in started.versions.items()}
        if seen := hand_in.missing(exercise.file):
            raise Stop(seen)
        try:
            process.ask("load", self._seconds, file=exercise.file, function=exercise.function)
            loaded, _ = process.reply(_Loaded)
        except (ChildRaised, Stop) as error:
            raise Stop(self._explained(process, error)) from None
        if not loaded.found:
            raise Stop(clue("missing_function", name=exercise.function, file=exercise.file))
        return process

    def _stop_process(self) -> None:
        if process := self._process:
            self._process = None
            process.close()
            self.output += process.output

    def _explained(self, process: NativeProcess, error: ChildRaised | Stop) -> Clue:
        if isinstance(error, Stop):
            return replace(error.clue, site=error.clue.site or self._site)
        site = process.innermost(error.raised.lines)
        return _exception_clue(error.raised, site or self._site, self._hand_in.line(site), self._exercise)


def _exception_clue(raised: Raised, site: Site | None, line: str, exercise: Exercise) -> Clue:
    """`line` is the text of the student's line, if the exception passed through one."""
    text = raised.said.strip()
    said, detail = text.split("\n")[0], text if "\n" in text else ""
    if "TorchComputed" in raised.classes:
        return clue("torch_operation", site, name=said)
    if "NotImplementedError" in raised.classes and (line.startswith("raise") or not text):
        return clue("not_implemented", site, name=exercise.function)
    if "SyntaxError" in raised.classes:
        return clue("syntax_error", site, said=said)
    if "SystemExit" in raised.classes:
        return clue("exited", site, status=said or 0)
    if "OutOfMemoryError" in raised.classes:
        return clue("gpu_memory")
    if "ImportError" in raised.classes and exercise.file in exercise.other_files:
        return clue("native_operator_file", site, file=exercise.file, own=exercise.id, said=said)
    if raised.module.partition(".")[0] in ("tilecamp", *kernel_libraries()):
        return clue("native_lacks_module", site, name=raised.module, python=interpreter())
    if raised.module:
        return clue("missing_module", site, name=raised.module)
    if "AssertionError" in raised.classes and line.startswith("assert"):
        return clue("own_assertion", site, said=said)
    if fault := KERNEL_FAULT.search(text):
        return clue("gpu_fault", site, said=said if fault[0] in said else fault[0], detail=text)
    return clue("exception", site, kind=raised.classes[0], said=said, detail=detail)


def _kernel_site(exercise: Exercise, hand_in: HandIn) -> Site | None:
    """The line to blame when no other is known: that of the file's only grid, or else of its function."""
    source, starts_grid = (
        hand_in.sources.get(exercise.file, ""),
        kernel_libraries()[exercise.language].grid_line,
    )
    grids = list(re.finditer(starts_grid, source, re.MULTILINE)) if starts_grid else []
    defined = re.search(rf"^(def\s+)?{re.escape(exercise.function)}\b", source, re.MULTILINE)
    found = grids[0] if len(grids) == 1 else defined
    return Site(exercise.file, source.count("\n", 0, found.start()) + 1) if found else None
