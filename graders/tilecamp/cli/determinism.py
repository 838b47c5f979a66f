"""`tilecamp determinism`."""

import argparse
import re
from typing import Any

from tilecamp.cli.parsing import add_command, add_device, print_json
from tilecamp.cli.wording import help_text


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "determinism",
        _determinism,
        help_text("help_determinism"),
        "tilecamp determinism task10/cases.csv\n"
        "  tilecamp determinism --results times.xlsx --output report\n\n"
        + help_text("help_determinism_status"),
    )
    parser.add_argument("cases", metavar="CASES", nargs="?", help=help_text("help_determinism_cases"))
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--results", metavar="FILE", help=help_text("help_determinism_results"))
    instead.add_argument("--no-run", action="store_true", help=help_text("help_determinism_no_run"))
    parser.add_argument("--answers", metavar="FOLDER", help=help_text("help_determinism_answers"))
    parser.add_argument("--output", metavar="PATH", default=".", help=help_text("help_determinism_output"))
    add_device(parser, help_text("help_determinism_device"))
    parser.add_argument("--repeats", metavar="N", type=int, help=help_text("help_determinism_repeats"))
    parser.add_argument("--synthetic", metavar="WORDS", help=help_text("help_determinism_synthetic"))
    parser.add_argument("--encoding", metavar="NAME", help=help_text("help_determinism_encoding"))
    parser.add_argument("--json", action="store_true", help=help_text("help_determinism_json"))


def _determinism(options: argparse.Namespace) -> int:
    from tilecamp.tools.determinism.cases import SYNTHETIC
    from tilecamp.tools.determinism.tool import determinism

    report = determinism(
        options.cases,
        results=options.results,
        answers=options.answers,
        output=options.output,
        device=options.device,
        repeats=options.repeats,
        synthetic=SYNTHETIC
        if options.synthetic is None
        else re.split(r"\s*[,;，；、]\s*", options.synthetic.strip()),
        run=not options.no_run,
        encoding=options.encoding,
    )
    if options.json:
        print_json(report.findings)
    else:
        print(report)
    return report.exit_status
