"""`tilecamp lab`, `tilecamp status` and `tilecamp ready`."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from tilecamp.classroom.course import CourseError, told
from tilecamp.classroom.layout import lay_out_student
from tilecamp.cli.course import add_source_options, print_updates
from tilecamp.cli.parsing import add_command, add_student_device
from tilecamp.cli.wording import help_text
from tilecamp.messages import preferred_language
from tilecamp.student.course_folder import task_folders
from tilecamp.student.lab.launch import LOOPBACK, become, find_course, is_instructors, jupyterlab_command
from tilecamp.student.received import ask_server
from tilecamp.student.status import course_status, status_json, status_text


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "lab",
        _lab,
        help_text("help_lab"),
        "tilecamp lab\n  tilecamp lab --from ~/Downloads/assignments\n"
        "  tilecamp lab my-course --exchange /srv/nbgrader/exchange",
    )
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?", help=help_text("help_students_course"))
    add_source_options(parser)
    parser.add_argument("--port", metavar="N", type=int, help=help_text("help_lab_port"))
    parser.add_argument("--host", metavar="ADDRESS", default=LOOPBACK, help=help_text("help_lab_host"))
    parser.add_argument("--no-browser", action="store_true", help=help_text("help_lab_no_browser"))

    parser = add_command(commands, "status", _status, help_text("help_status"), "tilecamp status --json")
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?", help=help_text("help_students_course"))
    parser.add_argument("--json", action="store_true", help=help_text("help_json"))

    parser = add_command(
        commands,
        "ready",
        _ready,
        help_text("help_ready"),
        "tilecamp ready task2\n\n" + help_text("help_ready_status"),
    )
    parser.add_argument(
        "folder", metavar="FOLDER", nargs="?", default=".", help=help_text("help_task_folder")
    )
    add_student_device(parser)


def _lab(options: argparse.Namespace) -> int:
    root = (options.folder or find_course()).resolve()
    if is_instructors(root):
        raise CourseError("lab_instructors_folder", folder=root)
    if options.port is not None and not 0 <= options.port < 1 << 16:
        raise CourseError("lab_bad_port", port=options.port)
    print_updates(lay_out_student(root, options.exchange, bool(task_folders(root)), options.source), root)
    print(told("lab_opening", folder=root))
    passed_on = [f"--port={options.port}"] * (options.port is not None) + [
        "--no-browser"
    ] * options.no_browser
    sys.stdout.flush()
    # nbgrader looks for its settings in the server's working folder.
    os.chdir(root)
    return become(jupyterlab_command(root, passed_on, options.host))


def _status(options: argparse.Namespace) -> int:
    root = (options.folder or find_course()).resolve()
    if root.name in task_folders(root.parent) and not task_folders(root):
        root = root.parent
    status = course_status(root, preferred_language(), ask_server())
    if not status.syllabus.is_own and not any(task.folder or task.lesson for task in status.tasks):
        raise CourseError("lab_no_course", folder=root)
    print(status_json(status) if options.json else status_text(status))
    return 0


def _ready(options: argparse.Namespace) -> int:
    from tilecamp.student.lab.readiness import ready

    return ready(options.folder, device=options.device).exit_status
