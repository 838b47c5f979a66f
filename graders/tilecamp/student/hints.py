"""Hints, one at a time."""

from tilecamp.exercises.help import help_for, lesson_line
from tilecamp.messages import preferred_language, say
from tilecamp.student.checking import exercise_named
from tilecamp.tools.common import UsageError


def hint(exercise: str, level: int = 1) -> None:
    """Print a hint. Level 1 is a nudge, 2 the idea, and 3 the shape of the code. Hints cost no points."""
    spec, language = exercise_named(exercise), preferred_language()
    hints = help_for(spec).hints
    if level not in range(1, len(hints) + 1):
        raise UsageError("no_such_hint", id=exercise, count=len(hints))
    print(say("hint_heading", language, id=exercise, level=level, count=len(hints)))
    print(f"  {getattr(hints[int(level) - 1], language)}\n  {lesson_line(spec, language)}".rstrip())
