"""Vector add."""

from tilecamp.exercises.add import NT_ADD, TL_ADD

EXERCISES = (TL_ADD, NT_ADD)
