"""What is asked, as data: signatures, references, cases, tolerances and points."""

from tilecamp.exercises.add import NT_ADD, TL_ADD
from tilecamp.exercises.embedding import TL_EMBEDDING_BACKWARD_ATOMIC, TL_EMBEDDING_BACKWARD_DETERMINISTIC
from tilecamp.exercises.gemm import NT_GEMM, TL_GEMM
from tilecamp.exercises.softmax import TL_SOFTMAX
from tilecamp.exercises.spec import Exercise

EXERCISES: dict[str, Exercise] = {
    exercise.id: exercise
    for exercise in (
        TL_ADD,
        NT_ADD,
        TL_SOFTMAX,
        NT_GEMM,
        TL_GEMM,
        TL_EMBEDDING_BACKWARD_ATOMIC,
        TL_EMBEDDING_BACKWARD_DETERMINISTIC,
    )
}


def of_task(task: str) -> list[Exercise]:
    return [exercise for exercise in EXERCISES.values() if exercise.task == task]
