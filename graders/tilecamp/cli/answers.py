"""`tilecamp check`, `tilecamp list` and `tilecamp hint`."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from tilecamp.cli.parsing import add_command, add_folder, add_student_device, print_json
from tilecamp.cli.wording import help_text
from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.exercises.local import unloaded_specs
from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.spec_files import SpecError
from tilecamp.exercises.syllabus import Syllabus, find_syllabus
from tilecamp.messages import preferred_language
from tilecamp.records.errors import UsageError
from tilecamp.show.text import aligned, report_text
from tilecamp.student.checking import check
from tilecamp.student.hints import hint

LISTED_FIELDS = ("id", "task", "file", "language", "points")


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "check",
        _check,
        help_text("help_check"),
        "tilecamp check . --exercise tl_add\n\n" + help_text("help_check_status"),
    )
    add_folder(parser, help_text("help_check_folder"))
    parser.add_argument(
        "--exercise", metavar="ID", action="append", default=[], help=help_text("help_check_exercise")
    )
    add_student_device(parser)
    parser.add_argument(
        "--seed", metavar="N", type=int, default=DEFAULT_SEED, help=help_text("help_check_seed")
    )
    parser.add_argument("--full", action="store_true", help=help_text("help_check_full"))
    parser.add_argument("--case", metavar="CASE", help=help_text("help_check_case"))
    parser.add_argument("--details", action="store_true", help=help_text("help_details"))
    parser.add_argument("--json", action="store_true", help=help_text("help_check_json"))

    parser = add_command(commands, "hint", _hint, help_text("help_hint"), "tilecamp hint tl_add 2")
    parser.add_argument("exercise", metavar="ID")
    parser.add_argument(
        "level", metavar="LEVEL", type=int, nargs="?", default=1, help=help_text("help_hint_level")
    )

    parser = add_command(commands, "list", _list, help_text("help_list"), "tilecamp list --json")
    parser.add_argument("--all", action="store_true", help=help_text("help_list_all"))
    parser.add_argument("--json", action="store_true", help=help_text("help_json"))


def _check(options: argparse.Namespace) -> int:
    folder = Path(options.folder)
    for path in unloaded_specs(folder):
        print(UsageError("spec_not_loaded", path=path, folder=folder), file=sys.stderr)
    report = check(
        options.folder,
        options.exercise,
        device=options.device,
        seed=options.seed,
        full=options.full,
        case=options.case,
        show=False,
    )
    if options.json:
        print_json(report)
    else:
        print(report_text(report, preferred_language(), options.details))
    return report.exit_status


def _hint(options: argparse.Namespace) -> int:
    hint(options.exercise, options.level)
    return 0


def _list(options: argparse.Namespace) -> int:
    exercises: list[Exercise] = []
    mistakes = []
    syllabus = Syllabus() if options.all else find_syllabus(Path())
    for task in syllabus.entries:
        try:
            exercises += syllabus.plan(task).exercises
        except SpecError as mistake:
            mistakes.append(mistake)
    rows = [{name: getattr(exercise, name) for name in LISTED_FIELDS} for exercise in exercises]
    if options.json:
        print(json.dumps({"format": 1, "exercises": rows}, indent=1))
    else:
        shown = ({**row, "points": f"{row['points']:g}"} for row in rows)
        print(aligned([LISTED_FIELDS, *([*row.values()] for row in shown)], left=4))
    for each in mistakes:
        print(f"tilecamp: {each}", file=sys.stderr)
    return 2 if mistakes else 0
