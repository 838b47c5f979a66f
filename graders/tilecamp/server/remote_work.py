"""Meeting one student's remote request: what they may ask for, and what they may read of the result.

A private exercise is checked on the listed cases and values that students have. It can be benchmarked, but
a row that fails is described with no size or value.
"""

import logging
import secrets
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from tilecamp import limits
from tilecamp.capstone.models import RANDOM
from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.classroom.grading.log_keys import signature_rules, signing_key
from tilecamp.classroom.grading.withheld import findings_for_student
from tilecamp.exercises import EXERCISES, LOGS
from tilecamp.exercises.cases import DEFAULT_SEED, cases_for, parse_token, tensor_bytes
from tilecamp.exercises.llama import DEFAULT_MODEL, DEFAULT_PROMPT, OPERATORS
from tilecamp.exercises.spec import Case, Exercise, TaskLog
from tilecamp.exercises.syllabus import TaskPlan
from tilecamp.files import write_folder
from tilecamp.judge.answers import as_answered
from tilecamp.judge.conditions import versions
from tilecamp.judge.grading import fault_clue, report_on
from tilecamp.judge.scoring import score
from tilecamp.judge.trial import Trial
from tilecamp.messages import say
from tilecamp.records.base import Record
from tilecamp.records.clues import clue
from tilecamp.records.doctor_log import DoctorLog, LoggedCheck
from tilecamp.records.errors import UserError
from tilecamp.records.report import ExerciseResult, Finding, Report, finding
from tilecamp.records.syllabus import TaskEntry
from tilecamp.sandbox.worker import GraderFault
from tilecamp.server import remote_jobs
from tilecamp.server.context import ServerContext
from tilecamp.server.protocol import Refusal
from tilecamp.server.refusals import RequestRefused
from tilecamp.server.remote_protocol import (
    BenchmarkRequest,
    CheckRequest,
    DoctorRequest,
    ListedCase,
    ListedCases,
    ListedRequest,
    LlamaRequest,
    MadeLog,
)
from tilecamp.server.submitting import require_task
from tilecamp.server.timing import time_answer

MOST_EXERCISES = 12
"""In one check, unless its task has more. A job is one turn in the queue, however much it holds."""
CASE_BYTES = 32 * limits.MIB
"""For a case that a student makes up. Its reference is computed in the server's own memory."""
SIMULATED_TOKENS, SIMULATED_PROMPT = 8, 200
"""What the Llama may be asked for on a server that has no GPU."""

T = TypeVar("T")

log = logging.getLogger("tilecamp")


@contextmanager
def _folder_of(files: Mapping[str, bytes]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tilecamp-remote-") as folder:
        write_folder(Path(folder), files)
        yield Path(folder)


def _hand_in(files: Mapping[str, bytes]) -> HandIn:
    with _folder_of(files) as folder:
        return read_hand_in(folder)


def _shown(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """The traceback of a fault of ours can quote a spec, so it goes to the staff's log alone."""
    for fault in {each.message + "\n" + each.detail for each in findings if each.kind == "grader_fault"}:
        log.error("%s", fault)
    return tuple(
        structs.replace(each, detail="") if each.kind == "grader_fault" else each for each in findings
    )


class RemoteWork:
    """Make one when the job starts, since the course may change while it waits. It raises RequestRefused."""

    def __init__(self, context: ServerContext, student: str, task: str) -> None:
        self._context, self._student, self._task = context, student, task
        self._course, self._seed = context.course, context.staff.seed
        self._released, self._conditions = context.staff.released, context.public_conditions
        if task:
            require_task(context, task)

    def check(self, request: CheckRequest) -> Report:
        named = dict.fromkeys(request.exercises)
        own = self._course.plan(self._task).exercises if self._task else ()
        if len(named) > (most := max(MOST_EXERCISES, len(own))):
            raise RequestRefused(400, "remote_too_many_exercises", limit=most)
        exercises = list(map(self._exercise, named))
        cases = None if request.case is None else [_case(exercises, request.case)]
        logs = list(map(self._task_log, dict.fromkeys(request.logs or ())))
        seed = DEFAULT_SEED if request.seed is None else request.seed
        self._conditions = replace(self._conditions, full=request.full)
        task = self._task or next((each.task for each in exercises), "")
        with _folder_of(request.files) as folder:
            return report_on(
                folder,
                exercises,
                self._conditions,
                lambda exercise, hand_in: self._checked(exercise, hand_in, seed, cases),
                for_marks=request.logs is not None,
                run_rows=lambda exercise, hand_in, rows: self._checked(exercise, hand_in, seed, rows),
                logs=logs,
                rules=signature_rules(self._course, self._seed, task, self._student),
            )

    def listed(self, request: ListedRequest) -> ListedCases:
        hand_in = _hand_in(request.files)
        exercise = as_answered(self._exercise(request.exercise), hand_in)
        try:
            cases = self._run(remote_jobs.listed, exercise, hand_in)
        except (GraderFault, OSError) as error:
            fault = (finding(fault_clue(error)),)
            cases = [ListedCase(dict(case.sizes), False, fault) for case in exercise.listed]
        return ListedCases(tuple(structs.replace(each, findings=_shown(each.findings)) for each in cases))

    def benchmark(self, request: BenchmarkRequest) -> MadeLog:
        hand_in, exercise = _hand_in(request.files), self._exercise(request.exercise)
        if exercise.benchmark is None:
            raise RequestRefused(400, "no_benchmark", id=exercise.id)
        try:
            made, findings = self._run(remote_jobs.benchmark, exercise, hand_in, request.autotune)
        except (GraderFault, OSError) as error:
            return _failed(error)
        results = {row.result for row in made.rows}
        if results - {"skipped"} == {"pass"} and self._context.served.is_enrolled(self._student):
            time_answer(self._context, exercise, hand_in, self._student)
        shown = _shown(findings_for_student(findings, exercise))
        return MadeLog(text=self._signed(made), findings=tuple((exercise.id, each) for each in shown))

    def doctor(self, request: DoctorRequest) -> MadeLog:
        """A worker of each of the course's languages must get as far as calling an empty answer."""
        names = (name for entry in self._released.values() for name in entry.exercises)
        examples = {EXERCISES[name].language: EXERCISES[name] for name in names if name in EXERCISES}
        language, device = self._course.languages[0], self._conditions.device
        found = [(name, versions()[name]) for name in ("tilecamp", "python", "torch")]
        found.append(("device", say("remote_device", language, name=device.name, arch=device.arch)))
        for name, exercise in examples.items():
            stub = f"def {exercise.function}(*given, **options):\n    raise NotImplementedError\n"
            result = self._checked(exercise, HandIn({exercise.file: stub}), DEFAULT_SEED, exercise.listed[:1])
            if result.verdict == "not_graded":
                return MadeLog(findings=tuple(("", each) for each in result.findings))
            found.append(("workers", say("doctor_worker_starts", language, name=name)))
        made = DoctorLog(
            run=secrets.token_hex(12),
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            device=device.name,
            checks=tuple(LoggedCheck(subject, "ok", message) for subject, message in found),
        )
        return MadeLog(text=self._signed(made))

    def llama(self, request: LlamaRequest) -> MadeLog:
        model, prompt = (
            request.model or DEFAULT_MODEL,
            DEFAULT_PROMPT if request.prompt is None else request.prompt,
        )
        # Any other name would have the server open a folder, or download what a student chooses.
        models = (DEFAULT_MODEL, *(RANDOM if self._conditions.card else ["random"]))
        if model not in models:
            raise RequestRefused(400, "remote_llama_model", name=model, known=", ".join(models))
        if not self._conditions.card and (
            (request.tokens or 0) > SIMULATED_TOKENS or len(prompt) > SIMULATED_PROMPT
        ):
            raise RequestRefused(
                400, "remote_llama_too_long", tokens=SIMULATED_TOKENS, length=SIMULATED_PROMPT
            )
        first = next(iter(OPERATORS.values()))
        try:
            run = self._run(remote_jobs.llama, first, _hand_in(request.files), model, prompt, request.tokens)
        except (GraderFault, OSError) as error:
            return _failed(error)
        if isinstance(run, Refusal):
            raise RequestRefused(400, run.key, **run.values)
        return MadeLog(text=self._signed(run.log) if run.log else "", findings=run.findings)

    def _run(self, job: Callable[..., T], exercise: Exercise, *arguments: Any) -> T:
        if self._conditions.missing_gpu:
            raise GraderFault(self._conditions.missing_gpu)
        return self._context.class_judge.stages.whole(exercise, self._conditions, job, *arguments)

    def _checked(
        self, exercise: Exercise, hand_in: HandIn, seed: int, cases: Sequence[Case] | None
    ) -> ExerciseResult:
        exercise = as_answered(exercise, hand_in)
        try:
            result = self._run(remote_jobs.check, exercise, hand_in, seed, cases)
        except (GraderFault, OSError) as error:
            unrun = [Trial(case, clues=[fault_clue(error)]) for case in cases or exercise.listed]
            result = score(exercise, hand_in, unrun)
        more = (finding(clue("stored_more_cases")),) if exercise.private and result.verdict == "pass" else ()
        return structs.replace(result, findings=(*_shown(result.findings), *more))

    def _signed(self, made: Record) -> str:
        return signing_key(self._course, self._seed).sign(made, self._student)

    def _plans(self, wanted: Callable[[TaskEntry], bool]) -> Iterator[TaskPlan]:
        """Of the released tasks that are wanted, beginning with the request's own."""
        names = sorted(self._released, key=lambda name: name != self._task)
        return (self._course.plan(name) for name in names if wanted(self._released[name]))

    def _exercise(self, name: str) -> Exercise:
        """One that the course sets, or else one of the library's. An instructor's draft is neither."""
        for plan in self._plans(lambda entry: name in entry.exercises):
            if exercise := plan.exercise(name):
                return exercise
        if name in EXERCISES and not EXERCISES[name].source:
            return EXERCISES[name]
        raise RequestRefused(404, "remote_unknown_exercise", name=name)

    def _task_log(self, name: str) -> TaskLog:
        if name not in LOGS:
            raise RequestRefused(400, "no_benchmark", id=name)
        plans = self._plans(lambda entry: isinstance(entry.logs, dict) and name in entry.logs)
        return next((each for plan in plans for each in plan.logs if each.id == name), LOGS[name])


def _failed(error: Exception) -> MadeLog:
    log.error("%s", error)
    return MadeLog(findings=(("", finding(fault_clue(error))),))


def _case(exercises: Sequence[Exercise], token: str) -> Case:
    if len(exercises) != 1:
        raise RequestRefused(400, "case_needs_exercise")
    (exercise,) = exercises
    try:
        case = parse_token(exercise, token)
    except UserError as error:
        raise RequestRefused(400, "bad_case", reason=error) from None
    usual = cases_for(exercise, DEFAULT_SEED, full=True)
    if exercise.private:
        # Any other sizes or values would let a student put questions to the reference.
        twins = [each for each in usual[: len(exercise.listed)] if each.has_inputs_like(case)]
        if not twins:
            raise RequestRefused(403, "stored_only")
        return replace(case, seed=twins[0].seed)
    most = max(CASE_BYTES, *(tensor_bytes(exercise, each) for each in usual))
    if tensor_bytes(exercise, case) > most:
        raise RequestRefused(413, "remote_case_too_large", size=most // limits.MIB)
    return case
