"""What is asked, as data: signatures, references, cases, tolerances and points."""

import importlib
import sys

from tilecamp.exercises.spec import Exercise, TaskLog

EXERCISES: dict[str, Exercise] = {}
LOGS: dict[str, TaskLog] = {}
for _number in range(1, 12):
    try:
        _task = importlib.import_module(f"tilecamp.exercises.task{_number}")
    except Exception as _error:
        if getattr(_error, "name", "") != f"tilecamp.exercises.task{_number}":
            print(f"task{_number} cannot be imported: {_error!r}", file=sys.stderr)
        continue
    EXERCISES |= {exercise.id: exercise for exercise in _task.EXERCISES}
    LOGS |= {log.id: log for log in getattr(_task, "LOGS", ())}


def of_task(task: str) -> list[Exercise]:
    return [exercise for exercise in EXERCISES.values() if exercise.task == task]


def logs_of_task(task: str) -> list[TaskLog]:
    return [log for log in LOGS.values() if log.task == task]
