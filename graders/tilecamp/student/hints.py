"""Hints, one at a time."""

from pathlib import Path

from tilecamp.exercises.help import help_for
from tilecamp.exercises.syllabus import exercise_in
from tilecamp.exercises.taught import citation, own_section
from tilecamp.messages import preferred_language, say
from tilecamp.records.errors import UsageError
from tilecamp.student.notebook import show, without_traceback


@without_traceback()
def hint(exercise: str, level: int = 1) -> None:
    """Show a hint. Level 1 is a nudge, 2 the idea, and 3 the shape of the code. Hints cost no points."""
    spec, language = exercise_in(Path(), exercise), preferred_language()
    hints = help_for(spec).hints
    if level not in range(1, len(hints) + 1):
        raise UsageError("no_such_hint", id=exercise, count=len(hints))
    heading = say("hint_heading", language, id=exercise, level=level, count=len(hints))
    words, lesson = getattr(hints[int(level) - 1], language), citation(own_section(spec), language)
    text = f"{heading}\n  {words}\n  {lesson}".rstrip()
    show(text, "student/lines.html", lines=[(heading, "lead"), (words, ""), (lesson, "quiet")])
