"""`tilecamp verify`: the proof that an exercise's reference passes, and its stub and wrong answers fail."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.classroom.authoring.mistakes import read_mistakes
from tilecamp.classroom.authoring.stubs import MISTAKES_FILE, without_answers
from tilecamp.classroom.course import CourseError, told
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.spec import Exercise
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.grading import check_exercise
from tilecamp.records.report import ExerciseResult
from tilecamp.sandbox.pool import Pool


@dataclass(frozen=True)
class Expected:
    """One answer, and what must become of it."""

    exercise: Exercise
    role: Literal["reference", "stub", "mistake"]
    name: str
    hand_in: HandIn
    says: str = ""

    def judge(self, pool: Pool, conditions: Conditions) -> ExerciseResult:
        return check_exercise(pool, self.exercise, self.hand_in, conditions)

    def objection(self, result: ExerciseResult) -> str:
        """Why the result is not what it must be, or nothing if it is."""
        if result.verdict == "not_graded":
            return told("verify_not_graded")
        if self.role == "reference":
            # A gap in the emulator is no fault of a reference.
            said = [each for each in result.findings if each.kind != "compiled_not_run"]
            return "" if result.verdict == "pass" and not said else told("verify_reference_fails")
        if self.role == "stub":
            return told("verify_stub_earns", points=f"{result.points:g}") if result.points else ""
        if result.verdict != "fail":
            return told("verify_mistake_passes")
        # A wrong value has no line where its cause is not known.
        placed = (each for each in result.findings if each.line or each.kind == "wrong_values")
        helpful = any(self.says in each.message for each in placed)
        return "" if helpful else told("verify_unexplained", says=self.says)


def claims(exercise: Exercise, master: Path) -> Iterator[Expected]:
    """The reference, the stub and the mistakes, from a task's master folder. Raises CourseError."""
    sources = read_hand_in(master).sources if master.is_dir() else {}
    if exercise.file not in sources:
        raise CourseError("verify_no_reference", path=master / exercise.file)
    yield Expected(exercise, "reference", "reference", HandIn(sources))
    stubs = {name: without_answers(text, name) for name, text in sources.items()}
    yield Expected(exercise, "stub", "stub", HandIn(stubs))
    known = list(EXERCISES)
    for mistake in read_mistakes(master):
        if mistake.exercise not in known:
            about = {"name": mistake.name, "id": mistake.exercise, "known": ", ".join(known)}
            raise CourseError("verify_stray_mistake", path=master / MISTAKES_FILE, **about)
        if mistake.exercise == exercise.id:
            wrong = {**sources, exercise.file: mistake.applied_to(sources[exercise.file])}
            yield Expected(exercise, "mistake", mistake.name, HandIn(wrong), mistake.says)
