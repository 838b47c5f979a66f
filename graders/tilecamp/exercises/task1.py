"""Your machine, and a first kernel."""

from tilecamp.exercises.copy import NT_COPY, TL_COPY
from tilecamp.exercises.spec import TaskLog

EXERCISES = (TL_COPY, NT_COPY)
LOGS = (
    TaskLog(id="doctor", task="task1", file="doctor.log.json", command="tilecamp doctor --log", points=2),
)
