"""`tilecamp hub`."""

import argparse
from pathlib import Path
from typing import Any

from tilecamp.cli.parsing import add_command
from tilecamp.cli.wording import help_text
from tilecamp.student.lab.hub import start_server


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "hub",
        lambda options: start_server(options.course, options.server_options),
        help_text("help_hub"),
        "tilecamp hub /srv/courses/gpu",
    )
    parser.add_argument("course", metavar="COURSE", type=Path, help=help_text("help_hub_course"))
    parser.add_argument(
        "server_options",
        metavar="OPTION",
        nargs=argparse.REMAINDER,
        help=help_text("help_hub_server_options"),
    )
