"""`tilecamp doctor`."""

import argparse
import json
from pathlib import Path
from typing import Any

from tilecamp.cli.parsing import add_command
from tilecamp.messages import preferred_language, say
from tilecamp.student.checking import UsageError


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "doctor",
        _doctor,
        "examine this machine, and say how to fix each problem",
        "tilecamp doctor .\n\n"
        "exit status: 0 ready, perhaps with warnings; 1 something is broken; 2 wrong usage",
    )
    parser.add_argument(
        "folder", metavar="FOLDER", nargs="?", default=".", help="a course or task folder, for its settings"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def _doctor(options: argparse.Namespace) -> int:
    from tilecamp.student.doctor import checks_document, checks_text, examine

    folder, language = Path(options.folder), preferred_language()
    if not folder.is_dir():
        raise UsageError("doctor_not_a_folder", folder=folder)
    checks = examine(folder)
    broken = sum(check.status == "broken" for check in checks)
    if options.json:
        print(json.dumps(checks_document(checks, language), indent=1))
    else:
        print(checks_text(checks, language), end="\n\n")
        print(say("doctor_not_ready" if broken else "doctor_ready", language, count=broken))
    return 1 if broken else 0
