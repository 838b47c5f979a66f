"""What is asked, as data: signatures, references, cases, tolerances and points."""

from tilecamp.exercises import (
    add,
    attention,
    broadcast,
    copy,
    embedding,
    gemm,
    gemm_variants,
    kl,
    llama,
    mending,
    reductions,
    rms_norm,
    rope,
    softmax,
    speeding,
    swiglu,
    transpose,
)
from tilecamp.exercises.spec import Exercise, TaskLog

_IN_TEACHING_ORDER = (
    # task1
    copy.TL_COPY,
    copy.NT_COPY,
    # task2
    add.TL_ADD,
    add.NT_ADD,
    # task3
    reductions.TL_ROW_SUM,
    reductions.NT_ROW_MAX,
    softmax.NT_SOFTMAX,
    softmax.TL_SOFTMAX,
    gemm.NT_GEMM,
    # task4
    gemm_variants.TL_GEMM_SHARED,
    gemm.TL_GEMM,
    gemm_variants.TL_GEMM_EPILOGUE,
    gemm_variants.TL_GEMM_TUNED,
    # task5
    broadcast.NT_BROADCAST,
    swiglu.TL_SWIGLU,
    swiglu.NT_SWIGLU_PACKED,
    transpose.TL_TRANSPOSE,
    # task6
    rms_norm.TL_RMS_NORM,
    rms_norm.NT_RMS_NORM,
    rope.TL_ROPE,
    rope.NT_ROPE,
    # task7
    mending.TL_MEND_BLUR,
    mending.NT_MEND_NOISE,
    mending.TL_MEND_EQUALISE,
    mending.TL_MEND_PREFIX_SUM,
    # task8
    speeding.NT_SPEED_DECIBELS,
    speeding.TL_SPEED_POOL,
    speeding.TL_SPEED_DISTANCES,
    speeding.TL_SPEED_DRAWDOWN,
    # task9
    attention.TL_ATTENTION,
    attention.TL_FLASH_ATTENTION,
    attention.TL_CAUSAL_ATTENTION,
    attention.NT_ATTENTION,
    # task10
    embedding.TL_EMBEDDING_BACKWARD_ATOMIC,
    embedding.TL_EMBEDDING_BACKWARD_DETERMINISTIC,
    kl.TL_KL_BACKWARD_ATOMIC,
    kl.TL_KL_BACKWARD_DETERMINISTIC,
    # task11
    llama.LLAMA_RMS_NORM,
    llama.LLAMA_ROPE,
    llama.LLAMA_SWIGLU,
)
_DOCTOR = TaskLog(
    id="doctor", task="task1", file="doctor.log.json", command="tilecamp doctor --log", points=2
)

EXERCISES: dict[str, Exercise] = {exercise.id: exercise for exercise in _IN_TEACHING_ORDER}
"""By id. `local.py` adds a course's own."""
LOGS: dict[str, TaskLog] = {log.id: log for log in (_DOCTOR, llama.LOG)}


def of_task(task: str) -> list[Exercise]:
    return [exercise for exercise in EXERCISES.values() if exercise.task == task]


def logs_of_task(task: str) -> list[TaskLog]:
    return [log for log in LOGS.values() if log.task == task]
