"""`tilecamp init` and `tilecamp demo`."""

import argparse
from pathlib import Path
from typing import Any

from tilecamp.cli.parsing import add_command


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "init",
        _init,
        "lay out the course in a folder, keeping every file that is already there",
        "tilecamp init my-course\n  tilecamp init --instructor autumn-term",
    )
    parser.add_argument("folder", metavar="DIR", type=Path, help="the folder; it is made if need be")
    parser.add_argument(
        "--instructor",
        action="store_true",
        help="a folder in which `nbgrader autograde TASK` grades what lies under submitted/STUDENT/TASK",
    )
    parser.add_argument(
        "--shared", action="store_true", help="with --instructor: open it to the folder's group"
    )

    parser = add_command(
        commands,
        "demo",
        _demo,
        "grade a small sample class through nbgrader, and print the marks",
        "tilecamp demo --keep sample-class",
    )
    parser.add_argument(
        "--keep",
        metavar="DIR",
        type=Path,
        help="work in this new folder, and keep it with its feedback pages",
    )


def _init(options: argparse.Namespace) -> int:
    from tilecamp.classroom.course import CourseError, told
    from tilecamp.classroom.layout import checkout, lay_out_instructor, lay_out_student

    if options.shared and not options.instructor:
        raise CourseError("init_shared_alone")
    folder = options.folder
    layout = lay_out_instructor(folder, options.shared) if options.instructor else lay_out_student(folder)
    print(told("init_made", count=len(layout.made), folder=options.folder))
    for name in layout.kept:
        print(told("init_kept", name=name))
    if options.instructor and "nbgrader_config.py" in layout.kept:
        print(told("init_own_config"))
    if options.instructor and not checkout():
        print(told("init_no_answers"))
    print(told("init_next_instructor" if options.instructor else "init_next_student", folder=options.folder))
    return 0


def _demo(options: argparse.Namespace) -> int:
    from tilecamp.classroom.demo import demo

    return demo(options.keep)
