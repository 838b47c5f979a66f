"""Finding a student's course, and the command that opens JupyterLab on it."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tilecamp.classroom.updating import RECORD_NAME
from tilecamp.installed import is_thin
from tilecamp.records.settings import FILE_NAME
from tilecamp.student.course_folder import task_folders

DEFAULT_FOLDER = "my-course"
LOOPBACK = "127.0.0.1"
START_PAGE_OPTIONS = (
    "--ServerApp.jpserver_extensions=tilecamp.student.lab.server=True",
    f"--LabApp.extra_labextensions_path={Path(__file__).parent / 'extensions'}",
)


def is_instructors(folder: Path) -> bool:
    """Whether this is an instructor's course or the repository, or lies in its masters or its release."""
    folder = folder.resolve()
    places = [
        folder,
        *(each.parent for each in (folder, folder.parent) if each.name in ("solutions", "assignments")),
    ]
    return any(os.path.isfile(each / FILE_NAME) and os.path.isdir(each / "solutions") for each in places)


def find_course() -> Path:
    """The course that the working folder lies in, or else ./my-course."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if os.path.isfile(folder / RECORD_NAME):
            return folder
    # Fetched tasks have no record. They are looked for only this near, since others' may lie further up.
    if task_folders(here) and not is_instructors(here):
        return here
    if here.name in task_folders(here.parent) and not is_instructors(here.parent):
        return here.parent
    return here / DEFAULT_FOLDER


def jupyterlab_command(root: Path, options: Sequence[str], host: str = LOOPBACK) -> list[str]:
    """It asks for the token that it prints."""
    return [
        *(sys.executable, "-P", "-m", "jupyterlab"),
        f"--ServerApp.ip={host}",
        f"--ServerApp.root_dir={root}",
        "--ServerApp.allow_root=True",
        *START_PAGE_OPTIONS,
        *options,
    ]


def become(command: Sequence[str]) -> int:
    """Give this terminal to JupyterLab. It returns only on Windows, with the exit status."""
    if is_thin():
        os.environ.setdefault("PYTHONSTARTUP", str(Path(__file__).with_name("kernel_start.py")))
    if sys.platform != "win32":
        os.execv(command[0], list(command))
    # There `execv` returns to the prompt at once, and splits a path at its spaces.
    with subprocess.Popen(command) as server:
        # Ctrl-C reaches both processes, and is for JupyterLab to answer.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        return server.wait()
