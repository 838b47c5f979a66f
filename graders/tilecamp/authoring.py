"""What an instructor's own spec file is written with. docs/exercises.md explains each name."""

from tilecamp.exercises.spec import Benchmark, Budget, Case, Exercise, Operand
from tilecamp.exercises.tolerance import epsilon, rounding, summation

__all__ = ["Benchmark", "Budget", "Case", "Exercise", "Operand", "epsilon", "rounding", "summation"]
