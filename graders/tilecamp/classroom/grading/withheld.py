"""What a student may read of the result of a private exercise. The staff see all of it."""

from collections.abc import Sequence

from msgspec.structs import replace

from tilecamp.exercises.cases import label
from tilecamp.exercises.spec import Exercise
from tilecamp.messages import Language, catalogue, say
from tilecamp.records.clues import clue
from tilecamp.records.report import ExerciseResult, Finding, Wording, finding


def for_student(result: ExerciseResult, exercise: Exercise) -> ExerciseResult:
    """Printed text names no case, and may come from a drawn one, so it is left out."""
    if not exercise.private:
        return result
    speed = result.speed
    # An answer that was timed has only our own notes. One that failed the timed case has that case's values.
    if speed and speed.ratio is None:
        speed = replace(speed, findings=findings_for_student(speed.findings, exercise))
    return replace(result, findings=findings_for_student(result.findings, exercise), output="", speed=speed)


def findings_for_student(findings: Sequence[Finding], exercise: Exercise) -> tuple[Finding, ...]:
    """Warnings that name no case are left out, like printed text."""
    if not exercise.private:
        return tuple(findings)
    listed = {"", *map(label, exercise.listed)}
    shown = (
        found if found.case in listed else _in_outline(found)
        for found in findings
        if found.severity in ("error", "not_graded") or (found.case and found.case in listed)
    )
    return tuple(dict.fromkeys(shown))


def _in_outline(found: Finding) -> Finding:
    """The kind of fault and its line, with no size and no value."""
    if found.severity == "not_graded":
        return finding(clue("note_no_result"))
    key = f"kind_{found.kind}" if f"kind_{found.kind}" in catalogue() else "kind_other"

    def message(language: Language) -> str:
        return say("private_case_fails", language, fault=say(key, language))

    place = {"file": found.file, "line": found.line, "source": found.source}
    outline = Finding(kind=found.kind, severity="error", message=message("en"), zh=Wording(message("zh")))
    return replace(outline, **place)
