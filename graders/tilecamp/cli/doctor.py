"""`tilecamp doctor`."""

import argparse
from typing import Any

from tilecamp.cli.parsing import add_command
from tilecamp.cli.wording import help_text


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "doctor",
        _doctor,
        help_text("help_doctor"),
        "tilecamp doctor .\n\n" + help_text("help_doctor_status"),
    )
    parser.add_argument(
        "folder", metavar="FOLDER", nargs="?", default=".", help=help_text("help_doctor_folder")
    )
    parser.add_argument("--json", action="store_true", help=help_text("help_json"))
    parser.add_argument("--log", action="store_true", help=help_text("help_doctor_log"))


def _doctor(options: argparse.Namespace) -> int:
    from tilecamp.student.doctor_log import doctor

    return doctor(options.folder, log=options.log, as_json=options.json)
