"""An instructor's own exercises, each defined by an ID.spec.py in its task's folder.

A spec is Python and runs unconfined. So it is loaded only from a course's masters, or from a folder that
the user names for that purpose, and never because it lies in a folder that is being checked.
"""

import importlib.util
import os
from functools import lru_cache
from pathlib import Path

from tilecamp.exercises import BLOCKED, EXERCISES, LOGS, BlockedTask
from tilecamp.exercises.built_in import holds_ours, later_task_with
from tilecamp.exercises.help import help_for
from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.spec_files import SUFFIX, SpecError, own_ids, read_folder, run_spec, spec_ids
from tilecamp.exercises.stored import forget_stored, load_stored
from tilecamp.exercises.syllabus import find_syllabus
from tilecamp.exercises.validation import place, validate
from tilecamp.records.settings import SettingsError


def _is_free(name: str) -> bool:
    """A course may have had the id before a later built-in task took it."""
    return name not in EXERCISES or bool(EXERCISES[name].source or later_task_with(name))


@lru_cache(maxsize=256)
def _validated(path: Path, source: str) -> Exercise:
    exercise = run_spec(path, source)
    if exercise.id in LOGS or not _is_free(exercise.id):
        raise SpecError("spec_taken", path=place(exercise, "id"), name=exercise.id)
    validate(exercise)
    return exercise


def _read(path: Path) -> Exercise:
    try:
        source = importlib.util.decode_source(path.read_bytes())
    except (SyntaxError, UnicodeDecodeError):
        raise SpecError("spec_not_utf8", path=path) from None
    except OSError as error:
        raise SpecError("spec_raises", path=path, reason=error.strerror) from None
    exercise = _validated(path.absolute(), source)
    help_for(exercise)
    return exercise


def register(source: str, name: str) -> Exercise:
    """Add the exercise that this text defines, in place of an earlier version of it. Raises SpecError."""
    exercise = _validated(Path(name), source)
    EXERCISES[exercise.id] = exercise
    return exercise


def load_exercises(folder: str | os.PathLike[str] = ".") -> list[str]:
    """Run the spec files in a task's folder, which you must trust, and return their exercises' ids."""
    if not Path(folder).is_dir():
        raise SpecError("not_a_folder", folder=folder)
    found = {exercise.id: exercise for exercise in read_folder(Path(folder), _read)}
    EXERCISES.update(found)
    stored = load_stored(Path(folder))
    BLOCKED.pop(Path(folder).resolve().name, None)
    return [*found, *stored]


def load_or_block(folder: Path) -> None:
    """Like `load_exercises`, but a mistake is raised only by what then asks for that folder's task."""
    try:
        load_exercises(folder)
    except SpecError as error:
        if not folder.is_dir():
            raise
        BLOCKED[folder.resolve().name] = BlockedTask(error, own_ids(folder))


def unloaded_specs(folder: Path) -> list[Path]:
    """The spec files in a folder that nobody has asked to run."""
    loaded = (name for name, each in list(EXERCISES.items()) if each.source or not later_task_with(name))
    tried = {*loaded, *(name for task in BLOCKED.values() for name in task.ids)}
    return [folder / (name + SUFFIX) for name in spec_ids(folder) if name not in tried]


def _has_syllabus(masters: Path) -> bool:
    """If so, it says which task an exercise is in. One that has a mistake is reported where it is used."""
    try:
        return find_syllabus(masters).is_own
    except SettingsError:
        return True


def load_masters(masters: Path) -> None:
    """Load the specs of every task in a course's folder of masters. A mistake blocks its task alone."""
    found: dict[str, Exercise] = {}
    blocked = {}
    for folder in sorted({path.parent for path in masters.glob(f"[!.]*/[!.]*{SUFFIX}")}):
        try:
            exercises = read_folder(folder, _read)
            for each in exercises:
                if each.task != folder.name and not _has_syllabus(masters):
                    raise SpecError("spec_misplaced", path=place(each, "task"), name=each.task)
                later = later_task_with(each.id)
                if each.id in found or (later and holds_ours(masters / later.name, later)):
                    raise SpecError("spec_taken", path=place(each, "id"), name=each.id)
            found |= {each.id: each for each in exercises}
        except SpecError as error:
            blocked[folder.name] = BlockedTask(error, spec_ids(folder))
    forget_stored()
    EXERCISES.update(found)
    # Another thread may be reading, so a task that stays blocked is never taken out.
    BLOCKED.update(blocked)
    for task in BLOCKED.keys() - blocked.keys():
        BLOCKED.pop(task, None)
