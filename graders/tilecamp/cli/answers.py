"""`tilecamp check`, `tilecamp list` and `tilecamp hint`."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from tilecamp.cli.parsing import add_command
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.exercises.local import SUFFIX
from tilecamp.messages import preferred_language
from tilecamp.report import write_report
from tilecamp.settings import DEVICES
from tilecamp.show.text import aligned, report_text
from tilecamp.student.checking import check
from tilecamp.student.hints import hint
from tilecamp.tools.common import UsageError

LISTED_FIELDS = ("id", "task", "file", "language", "points")


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "check",
        _check,
        "check the answers in a folder",
        "tilecamp check . --exercise tl_add\n\n"
        "exit status: 0 all passed; 1 an answer failed; 2 wrong usage, or something was not graded",
    )
    parser.add_argument(
        "folder", metavar="FOLDER", nargs="?", default=".", help="the folder that holds the answer files"
    )
    parser.add_argument(
        "--exercise", metavar="ID", action="append", default=[], help="check only this one; may be repeated"
    )
    parser.add_argument(
        "--device",
        choices=DEVICES,
        help="cpu is the simulator; auto, the default, takes a GPU if there is one",
    )
    parser.add_argument(
        "--seed", metavar="N", type=int, default=DEFAULT_SEED, help="draw other cases and values"
    )
    parser.add_argument("--full", action="store_true", help="add the large cases that are slow to simulate")
    parser.add_argument(
        "--case", metavar="CASE", help="run just this case, as a finding's Again line gives it"
    )
    parser.add_argument("--details", action="store_true", help="show the compiler's own text")
    parser.add_argument("--json", action="store_true", help="print the Report as one JSON document")

    parser = add_command(commands, "hint", _hint, "give a hint for an exercise", "tilecamp hint tl_add 2")
    parser.add_argument("exercise", metavar="ID")
    parser.add_argument(
        "level", metavar="LEVEL", type=int, nargs="?", default=1, help="1 is a nudge, and 3 is plain"
    )

    parser = add_command(commands, "list", _list, "list the exercises", "tilecamp list --json")
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def _check(options: argparse.Namespace) -> int:
    folder = Path(options.folder)
    for path in folder.glob(f"*{SUFFIX}"):
        if path.name.removesuffix(SUFFIX) not in EXERCISES:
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
        sys.stdout.flush()
        sys.stdout.buffer.write(write_report(report))
    else:
        print(report_text(report, preferred_language(), options.details))
    return report.exit_status


def _hint(options: argparse.Namespace) -> int:
    hint(options.exercise, options.level)
    return 0


def _list(options: argparse.Namespace) -> int:
    rows = [{name: getattr(exercise, name) for name in LISTED_FIELDS} for exercise in EXERCISES.values()]
    if options.json:
        print(json.dumps({"format": 1, "exercises": rows}, indent=1))
    else:
        print(aligned([LISTED_FIELDS, *([str(value) for value in row.values()] for row in rows)], left=4))
    return 0
