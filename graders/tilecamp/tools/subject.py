"""What a tool works on: one call of an exercise's or a case file's function, or one launch of a script.

subject = load_subject("tl_add", folder, case="N=1000,BLOCK_N=128")    # or load_subject("case.json")
program = subject.capture(shared_pool())
Simulator(pool, subject.language, subject.arch).replay(program, subject.inputs)
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from pathlib import Path

import msgspec

from tilecamp.capture.client import Capture
from tilecamp.capture.hand_in import HandIn, read_hand_in, read_regular_file
from tilecamp.capture.protocol import Request
from tilecamp.exercises import EXERCISES
from tilecamp.exercises import cases as exercise_cases
from tilecamp.exercises.needs import settings_for
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.exercises.stored import load_stored
from tilecamp.exercises.syllabus import exercise_in
from tilecamp.files import decode_text
from tilecamp.formats.tensor_files import open_tensor
from tilecamp.judge.answers import as_answered
from tilecamp.judge.case_data import case_data
from tilecamp.judge.examiner import SMALL_BYTES, invocation
from tilecamp.judge.trial import check_signature, severity
from tilecamp.languages import guessing
from tilecamp.languages.interface import kernel_languages
from tilecamp.records.clues import Clue, Stop, clue, printable
from tilecamp.records.dtypes import Array
from tilecamp.records.errors import UsageError
from tilecamp.records.program import KernelLanguage, Program, View
from tilecamp.records.report import Finding
from tilecamp.records.settings import Settings, find_settings
from tilecamp.sandbox.pool import Pool
from tilecamp.simulator.client import Inspector
from tilecamp.simulator.gaps import compiling_is_on
from tilecamp.tools.case_file import CaseCall, OutputSpec, beside, read_case_file
from tilecamp.tools.failures import KernelFailed, typed_case
from tilecamp.tools.run.script import Script, ScriptCommand


@dataclass(frozen=True)
class Output:
    name: str
    view: View
    golden: Array | None


@dataclass(frozen=True, kw_only=True)
class Subject:
    name: str
    """The operator's name, which is safe as a folder's."""
    label: str
    """The case, in a few words."""
    hand_in: HandIn
    request: Request
    settings: Settings
    make_inputs: Callable[[], list[bytes]]
    make_outputs: Callable[[Sequence[View]], list[Output]]
    exercise: Exercise | None = None
    case: Case | None = None
    """With `exercise`: set for an exercise, and None for a case file."""
    script: Script | None = None
    files: tuple[Path, ...] = ()
    """The files of inputs and golden data."""
    notices: list[Clue] = field(default_factory=list)
    """The warnings of the last capture."""
    printed: list[str] = field(default_factory=list)
    """What the Python code printed during the last capture."""

    @property
    def language(self) -> KernelLanguage:
        return self.request.language

    @property
    def arch(self) -> str:
        return self.request.arch

    @cached_property
    def inputs(self) -> list[bytes]:
        """The storage behind each of the Program's inputs."""
        return self.make_inputs()

    def capture(self, pool: Pool, environment: Mapping[str, str] | None = None) -> Program:
        """Call the function in a worker, with these variables set. Raises KernelFailed."""
        if self.script:
            return self._launch_of(self.script, pool, environment or {})
        variables = {**self.request.environment, **(environment or {})}
        request = msgspec.structs.replace(self.request, environment=variables)
        with Capture(pool, self.hand_in, request, self.settings.capture_seconds) as capture:
            (captured,) = capture
        self.notices[:], self.printed[:] = captured.warnings, [capture.output]
        if captured.program is None:
            raise KernelFailed(self.name, self.findings([captured.failure or clue("garbled")]))
        return captured.program

    def _launch_of(self, script: Script, pool: Pool, environment: Mapping[str, str]) -> Program:
        try:
            program = script.take(pool, environment)
        except Stop as stop:
            raise KernelFailed(self.name, self.findings([stop.clue])) from None
        finally:
            self.printed[:] = [script.printed]
        if program is None and script.launched:
            raise UsageError("run_no_such_launch", name=self.label, names=", ".join(script.launched))
        if program is None:
            raise UsageError("profile_no_launch", name=self.label)
        # Another run of the script may have drawn other values.
        vars(self).pop("inputs", None)
        return program

    def with_refusals(self, pool: Pool, program: Program, clues: Sequence[Clue]) -> list[Clue]:
        """A run's clues, after what a GPU would refuse. That replaces any limit of the simulator."""
        if not is_worth_compiling(clues):
            return list(clues)
        plain = [seen for seen in clues if severity(seen) != "not_graded"]
        with Inspector(pool, self.language, self.arch) as inspector:
            refused = [seen for seen in inspector.placed_refusals(program) if severity(seen) == "error"]
        return [*refused, *(seen for seen in plain if seen not in refused)] if refused else list(clues)

    def wrong_signature(self, program: Program) -> Clue | None:
        """How the Program's outputs differ from those that an exercise asks for."""
        return check_signature(self.exercise, self.case, program) if self.exercise and self.case else None

    def outputs(self, program: Program) -> list[Output]:
        """The name and the golden data, if there is any, of each of the Program's outputs."""
        return self.make_outputs(program.outputs)

    def with_ties(self, outputs: Sequence[Output], arrays: Sequence[Array]) -> Sequence[Output]:
        """The outputs, with golden data that breaks ties as the run that gave these arrays did."""
        if self.exercise is None or self.case is None:
            return outputs
        goldens = case_data(self.exercise, self.case).expectation.nearest(arrays)
        return [Output(each.name, each.view, golden) for each, golden in zip(outputs, goldens, strict=True)]

    def findings(self, clues: Iterable[Clue]) -> list[Finding]:
        return [self.hand_in.finding(seen, self.label) for seen in clues]


def is_script(target: str | os.PathLike[str]) -> bool:
    return Path(target).suffix.lower() == ".py"


def is_worth_compiling(clues: Sequence[Clue]) -> bool:
    """With compiling switched off, the compiler is asked only about what stopped the simulator."""
    return compiling_is_on() or any(severity(seen) == "not_graded" for seen in clues)


def default_case(exercise: Exercise) -> Case:
    """The largest listed case that is quick to simulate."""
    sized = sorted(exercise.listed, key=lambda case: exercise_cases.tensor_bytes(exercise, case))
    quick = [case for case in sized if exercise_cases.tensor_bytes(exercise, case) <= SMALL_BYTES]
    return quick[-1] if quick else sized[0]


def from_exercise(exercise: Exercise, folder: Path, case: Case | None = None) -> Subject:
    """The answer in `folder`. Its golden data is the exercise's float64 reference."""
    if not folder.is_dir():
        raise UsageError("not_a_folder", folder=folder)
    hand_in = read_hand_in(folder)
    exercise = as_answered(exercise, hand_in)
    chosen, settings = case or default_case(exercise), settings_for(exercise, find_settings(folder))

    def outputs(views: Sequence[View]) -> list[Output]:
        spare = len(views) - len(exercise.results)
        goldens = [*case_data(exercise, chosen).expectation.values, *[None] * spare]
        names = _distinct([*(each.name for each in exercise.results), *[""] * spare])
        return list(map(Output, names, views, goldens))

    return Subject(
        name=exercise.id,
        label=exercise_cases.label(chosen),
        hand_in=hand_in,
        request=Request(
            file=exercise.file,
            function=exercise.function,
            language=exercise.language,
            arch=settings.arch,
            permits_copies=exercise.permits_copies,
            invocations=(invocation(exercise, chosen),),
        ),
        settings=settings,
        make_inputs=lambda: exercise_cases.input_bytes(
            exercise, chosen, exercise_cases.input_values(exercise, chosen)
        ),
        make_outputs=outputs,
        exercise=exercise,
        case=chosen,
    )


def from_case_file(path: Path) -> Subject:
    case = read_case_file(path)
    call, file = CaseCall(path, case), beside(path, case.file)
    names = [*(each.golden for each in case.outputs), *(source.spec.file for source in call.sources)]
    files = tuple(beside(path, name) for name in names if name)
    for needed in (file, *files):
        if not needed.is_file():
            raise UsageError("tool_no_file", path=needed)
    hand_in, settings = _sources_around(file), find_settings(file.parent)

    def outputs(views: Sequence[View]) -> list[Output]:
        if len(case.outputs) > len(views):
            raise UsageError("case_file_outputs", path=path, listed=len(case.outputs), made=len(views))
        specs = [*case.outputs, *[OutputSpec()] * (len(views) - len(case.outputs))]
        # A function that returns nothing has its written arguments as outputs.
        written = call.written if len(call.written) == len(views) else [""] * len(views)
        names = _distinct([spec.name or name for spec, name in zip(specs, written, strict=True)])
        return [
            Output(
                name,
                view,
                open_tensor(beside(path, spec.golden), spec.dtype or view.dtype, view.shape, spec.key)
                if spec.golden
                else None,
            )
            for name, view, spec in zip(names, views, specs, strict=True)
        ]

    return Subject(
        name=case.name or case.function,
        label=printable(path.name, 80),
        hand_in=hand_in,
        request=Request(
            file=file.name,
            function=case.function,
            language=case.language or _language(file, hand_in),
            arch=settings.arch,
            permits_copies=True,
            invocations=(call.invocation,),
            environment=case.environment,
        ),
        settings=settings,
        make_inputs=lambda: [source.storage() for source in call.sources],
        make_outputs=outputs,
        files=files,
    )


def from_script(path: Path, arguments: Sequence[str], kernel_name: str | None) -> Subject:
    """The first launch of a script's kernel, on the values that it is given. It has no golden data."""
    if not path.is_file():
        raise UsageError("tool_no_file", path=path)
    hand_in, settings, label = _sources_around(path), find_settings(path.parent), printable(path.name, 80)
    if missing := hand_in.missing(path.name):
        raise KernelFailed(label, [hand_in.finding(missing)])
    # The language only chooses whose workers start. Each can import the others.
    language = guessing.guess(path.name, hand_in.sources) or next(iter(kernel_languages().values()))
    script = Script(
        ScriptCommand(hand_in.sources, path.name, tuple(arguments), settings.arch, kernel_name), language.name
    )
    name = re.sub(r"\W", "_", path.stem)[:80]
    return Subject(
        name=name,
        label=label,
        hand_in=hand_in,
        request=Request(
            file=path.name,
            function=name,
            language=language.name,
            arch=settings.arch,
            permits_copies=True,
            invocations=(),
        ),
        settings=settings,
        make_inputs=lambda: script.inputs,
        make_outputs=lambda views: list(map(Output, _distinct([""] * len(views)), views, repeat(None))),
        script=script,
    )


def load_subject(
    target: str | os.PathLike[str],
    folder: str | os.PathLike[str] = ".",
    case: str | None = None,
    arguments: Sequence[str] = (),
    kernel_name: str | None = None,
) -> Subject:
    """`target` is an exercise's id, whose answer is in `folder`, or the path of a case file or of a script.

    `case` is a token as `tilecamp check --case` takes it. A script gets the `arguments`, and `kernel_name`
    is the start of the name of one of its kernels. Raises UserError for a bad request.
    """
    if is_script(target):
        if case is not None:
            raise UsageError("profile_not_for_programs")
        return from_script(Path(target), arguments, kernel_name)
    if arguments:
        raise UsageError("profile_stray_arguments", words=" ".join(arguments))
    if kernel_name is not None:
        raise UsageError("run_only_scripts", name=target)
    load_stored(Path(folder))
    exercise = exercise_in(Path(folder), target) if isinstance(target, str) and target in EXERCISES else None
    if exercise is None:
        path = Path(target)
        if path.suffix.lower() != ".json" and not path.is_file():
            raise UsageError("tool_unknown_subject", name=target, known=", ".join(EXERCISES))
        if case is not None:
            raise UsageError("tool_case_with_file")
        return from_case_file(path)
    return from_exercise(exercise, Path(folder), None if case is None else typed_case(exercise, case))


def _distinct(names: Sequence[str]) -> list[str]:
    taken: list[str] = []
    for number, wanted in enumerate(names):
        name = wanted or ("output" if len(names) == 1 else f"output{number}")
        while name.lower() in map(str.lower, taken):
            name += f"_{number}"
        taken.append(name)
    return taken


def _sources_around(file: Path) -> HandIn:
    """The file with its neighbours, which it may import; or alone, in a folder too full to read."""
    hand_in = read_hand_in(file.parent)
    if file.name in hand_in.sources:
        return hand_in
    try:
        return HandIn(
            {**hand_in.sources, file.name: decode_text(read_regular_file(file.resolve(), file.name))}
        )
    except Stop as stop:
        return HandIn({}, {file.name: stop.clue})


def _language(file: Path, hand_in: HandIn) -> KernelLanguage:
    if language := guessing.guess(file.name, hand_in.sources):
        return language.name
    raise UsageError("case_file_language", path=file)
