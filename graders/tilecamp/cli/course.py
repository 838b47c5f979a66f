"""`tilecamp init` and `tilecamp demo`."""

import argparse
from pathlib import Path
from typing import Any

from tilecamp.classroom.authoring.kit import checkout
from tilecamp.classroom.course import CourseError, told
from tilecamp.classroom.layout import lacking_config, lay_out_instructor, lay_out_student
from tilecamp.classroom.updating import Changes
from tilecamp.cli.parsing import add_command
from tilecamp.cli.wording import help_text
from tilecamp.installed import can_run_workers
from tilecamp.student.lab.launch import is_instructors
from tilecamp.tools.common import needs_libraries


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "init",
        _init,
        help_text("help_init"),
        "tilecamp init my-course\n  tilecamp init --instructor autumn-term",
    )
    parser.add_argument("folder", metavar="DIR", type=Path, help=help_text("help_init_folder"))
    parser.add_argument("--instructor", action="store_true", help=help_text("help_init_instructor"))
    parser.add_argument("--shared", action="store_true", help=help_text("help_init_shared"))
    add_source_options(parser)

    parser = add_command(commands, "demo", _demo, help_text("help_demo"), "tilecamp demo --keep sample-class")
    parser.add_argument("--keep", metavar="DIR", type=Path, help=help_text("help_demo_keep"))


def add_source_options(parser: argparse.ArgumentParser) -> None:
    """Where a student's tasks come from, if they are not the built-in ones."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--from", dest="source", metavar="FOLDER", type=Path, help=help_text("help_from"))
    either.add_argument("--exchange", metavar="FOLDER", type=Path, help=help_text("help_exchange"))


def print_updates(changes: Changes, folder: Path) -> None:
    if changes.lost_source:
        print(told("lab_release_gone", folder=changes.lost_source))
    if changes.made:
        print(told("init_made", count=len(changes.made), folder=folder))
    if changes.refreshed:
        print(told("update_refreshed", count=len(changes.refreshed)))
    for name, path in changes.newer.items():
        print(told("update_newer", name=name, path=path))


def _init(options: argparse.Namespace) -> int:
    folder, instructor = options.folder, options.instructor
    if instructor and not can_run_workers():
        raise needs_libraries("tilecamp init --instructor")
    if options.shared and not instructor:
        raise CourseError("init_shared_alone")
    if options.exchange and instructor:
        raise CourseError("lab_exchange_instructor")
    if options.source and instructor:
        raise CourseError("lab_from_instructor")
    if not instructor and is_instructors(folder):
        raise CourseError("lab_instructors_folder", folder=folder)
    changes = (
        lay_out_instructor(folder, options.shared)
        if instructor
        else lay_out_student(folder, options.exchange, source=options.source)
    )
    print_updates(changes, folder)
    for name in changes.kept:
        if name not in changes.newer:
            print(told("init_kept", name=name))
    if instructor and (lines := lacking_config(folder)):
        print(told("init_config_lacks"), *lines, sep="\n    ")
    if instructor and not checkout():
        print(told("init_no_answers"))
    print(told("init_next_instructor" if instructor else "lab_init_next", folder=folder))
    return 0


def _demo(options: argparse.Namespace) -> int:
    from tilecamp.classroom.demo import demo

    return demo(options.keep)
