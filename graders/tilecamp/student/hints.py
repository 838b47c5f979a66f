"""Hints, one at a time."""

from tilecamp.exercises.help import help_for, lesson_line
from tilecamp.messages import preferred_language, say
from tilecamp.show.html import paragraphs
from tilecamp.student.checking import exercise_named
from tilecamp.student.notebook import in_notebook, show_html, without_traceback
from tilecamp.tools.common import UsageError


@without_traceback()
def hint(exercise: str, level: int = 1) -> None:
    """Show a hint. Level 1 is a nudge, 2 the idea, and 3 the shape of the code. Hints cost no points."""
    spec, language = exercise_named(exercise), preferred_language()
    hints = help_for(spec).hints
    if level not in range(1, len(hints) + 1):
        raise UsageError("no_such_hint", id=exercise, count=len(hints))
    heading = say("hint_heading", language, id=exercise, level=level, count=len(hints))
    words, lesson = getattr(hints[int(level) - 1], language), lesson_line(spec, language)
    text = f"{heading}\n  {words}\n  {lesson}".rstrip()
    if in_notebook():
        lines = ((heading, "lead"), (words, ""), (lesson, "quiet"))
        show_html("".join(paragraphs([(language, line)], style) for line, style in lines), text)
    else:
        print(text)
