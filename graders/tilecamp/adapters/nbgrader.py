"""Every reach into nbgrader beyond its settings, its plugins and its Gradebook.

nbgrader builds its converters by name and has no setting that replaces one. Its autograder skips a
hand-in without a notebook, follows links, and deletes the old result before it makes the new. So importing
this module wraps `BaseConverter.start`: a converter whose `exporter_class` is a `StandIn` hands its job to
that class, and every other converter is left as it is. nbgrader resolves that setting while it builds the
converter, so where tilecamp cannot be imported the command fails before it has touched a hand-in.
"""

import logging
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

from nbconvert.exporters import NotebookExporter
from nbgrader import api, dbutil
from nbgrader.apps.api import NbGraderAPI
from nbgrader.apps.baseapp import NbGrader
from nbgrader.converters import Autograde, BaseConverter, NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange import ExchangeError
from nbgrader.exchange.default import ExchangeCollect
from nbgrader.preprocessors import AssignLatePenalties, SaveCells
from nbgrader.utils import chdir, temp_attrs

FORMGRADER_NAMES = ("student", "first_name", "last_name", "notebook_path")
"""The resources that Formgrader's page template writes out as HTML."""


class Command:
    """One run of `nbgrader generate_assignment`, `autograde` or `generate_feedback`."""

    def __init__(self, converter: Any) -> None:
        self._converter = converter
        self.coursedir: Any = converter.coursedir
        self.config: Any = converter.config
        self.log: logging.Logger = converter.log
        self.force: bool = converter.force
        self.file_mode = int(str(converter.permissions), 8)

    @property
    def creates_students(self) -> bool:
        return bool(self._converter.create_student)

    def before(self, task: str, student: str) -> None:
        """Run the instructor's own hook."""
        with temp_attrs(self.coursedir, assignment_id=task, student_id=student):
            self._converter.run_pre_convert_hook()

    def after(self, task: str, student: str) -> None:
        """Run the instructor's own hook."""
        with temp_attrs(self.coursedir, assignment_id=task, student_id=student):
            self._converter.run_post_convert_hook()

    def late_penalty(self, student: str, score: float, seconds_late: float) -> float | None:
        """What the course's late-submission plugin takes off."""
        step = AssignLatePenalties(parent=self._converter)
        step.init_plugin()
        penalty = step.plugin_inst.late_submission_penalty(student, score, seconds_late)
        return None if penalty is None else min(max(float(penalty), 0.0), score)

    def generate(self, place_files: Callable[[str], None], amend: Callable[[str, Any], None]) -> None:
        """Run nbgrader's own `generate_assignment`, which then copies nothing but notebooks.

        `place_files(task)` writes the task's other files, and `amend(task, notebook)` sees a notebook first.
        """
        converter = self._converter
        prepare = converter.init_assignment

        def init_assignment(task: str, student: str) -> None:
            with temp_attrs(self.coursedir, ignore=["*"]):
                prepare(task, student)
            place_files(task)

        def first(notebook: Any, resources: Any) -> tuple[Any, Any]:
            amend(resources["nbgrader"]["assignment"], notebook)
            return notebook, resources

        converter.init_assignment = init_assignment
        converter.preprocessors = [first, *converter.preprocessors]
        _own_start(converter)


class StandIn(NotebookExporter):
    """Named as a converter's `exporter_class`, it does the converter's job."""

    @staticmethod
    def run(command: Command) -> bool:
        """Whether the whole job was done. If not, the log says why and nbgrader exits with status 1."""
        raise NotImplementedError


_own_start = BaseConverter.start


@wraps(_own_start)
def _start(converter: Any) -> None:
    if not issubclass(converter.exporter_class, StandIn):
        _own_start(converter)
        return
    try:
        done = converter.exporter_class.run(Command(converter))
    except ValueError as error:
        converter.log.error(str(error))
        done = False
    if not done:
        raise NbGraderException("Not all of it was done. The log says what is left, and why.")


def _schema_version() -> str:
    """nbgrader asks an `alembic` on PATH, which is slow and is absent unless the environment is active."""
    from alembic.script import ScriptDirectory

    return str(ScriptDirectory(dbutil.ALEMBIC_DIR).get_current_head())


BaseConverter.start = _start
api.get_alembic_version = _schema_version


def read_timestamps_with(reader: Callable[[Path], datetime | None]) -> None:
    """Formgrader opens each hand-in's timestamp.txt itself, and one bad file breaks its lists."""

    def get_submitted_timestamp(self: Any, assignment_id: str, student_id: str) -> datetime | None:
        paths = self.coursedir
        return reader(Path(paths.format_path(paths.submitted_directory, student_id, assignment_id)))

    NbGraderAPI.get_submitted_timestamp = get_submitted_timestamp


def command_in(folder: Path) -> Command:
    """What `nbgrader autograde` would start with in this folder, with all of its config files read."""
    app = NbGrader()
    with chdir(str(folder)):
        app.load_config_file()
        coursedir = CourseDirectory(config=app.config)
        coursedir.root = str(Path(coursedir.root).resolve())
    converter = Autograde(coursedir=coursedir, config=app.config)
    converter.log = logging.getLogger("tilecamp")
    return Command(converter)


def open_gradebook(coursedir: Any) -> Any:
    return api.Gradebook(coursedir.db_url, coursedir.course_id)


def save_cells(coursedir: Any, task: str, name: str, notebook: Any) -> None:
    """Enter a notebook's cells in the gradebook, as `generate_assignment` does.

    Raises RuntimeError if that would add or remove a cell of a task that has hand-ins.
    """
    resources = {"nbgrader": {"notebook": name, "assignment": task, "db_url": coursedir.db_url}}
    SaveCells().preprocess(notebook, resources)


class Inbound(NamedTuple):
    """The entry of the exchange that counts as a student's hand-in."""

    student: str
    time: datetime
    path: Path


class CarefulCollect(ExchangeCollect):
    """`nbgrader collect`, which chooses among a student's hand-ins and leaves the copying to `take`."""

    def take(self, entries: list[Inbound], unreadable: list[str]) -> bool:
        """Whether all was collected. `unreadable` lists the names that hold no student and time."""
        raise NotImplementedError

    def init_src(self) -> None:
        self._unreadable: list[str] = []
        super().init_src()

    def _path_to_record(self, path: str) -> Any:
        try:
            return super()._path_to_record(path)
        except Exception:  # The date parser has many ways to fail.
            self._unreadable.append(Path(path).name)
            return {"username": None, "timestamp": datetime.min}

    def copy_files(self) -> None:
        entries = [
            Inbound(record["username"], record["timestamp"], Path(self.inbound_path, record["filename"]))
            for record in self.src_records
            if record["username"] is not None
        ]
        try:
            done = self.take(sorted(entries), sorted(self._unreadable))
        except ValueError as error:
            self.log.error(str(error))
            done = False
        if not done:
            raise ExchangeError("Not all of it was collected.")
