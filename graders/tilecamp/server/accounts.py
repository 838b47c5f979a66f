"""What one person has handed in, and may still."""

from tilecamp.classroom.grading.seed import alias
from tilecamp.exercises.syllabus import TaskPlan
from tilecamp.records.syllabus import TaskEntry
from tilecamp.server.context import ServerContext
from tilecamp.server.protocol import Account, TaskState
from tilecamp.server.submitting import attempts_left, own_entries
from tilecamp.server.tokens import Identity
from tilecamp.version import __version__


async def account(context: ServerContext, user: Identity) -> Account:
    tasks = await context.read(
        lambda book: tuple(_task_state(context, each, user.name) for each in context.staff.released.values())
    )
    known_as = alias(context.staff.seed, user.name)
    return Account(version=__version__, name=user.name, staff=user.staff, alias=known_as, tasks=tasks)


def _task_state(context: ServerContext, entry: TaskEntry, student: str) -> TaskState:
    task, plan = entry.name, TaskPlan(entry, (), ())
    entries, (due, closed) = own_entries(context, task, student), context.staff.dates(task, student)
    return TaskState(
        name=task,
        title={"en": plan.title("en"), "zh": plan.title("zh")},
        due=due,
        closed=closed,
        attempts_used=sum(each.uses_attempt for each in entries),
        attempts_left=attempts_left(context, task, entries),
        receipts=tuple(each.receipt.against(due) for each in entries),
    )
