"""`tilecamp site`."""

import argparse
from pathlib import Path
from typing import Any

from tilecamp.cli.parsing import add_command
from tilecamp.cli.wording import help_text
from tilecamp.messages import Language, preferred_language, say
from tilecamp.records.errors import UsageError

MOST_JOBS = 32


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands, "site", _site, help_text("help_site"), "tilecamp site public --lesson 1 --lesson 2"
    )
    parser.add_argument(
        "folder", metavar="FOLDER", nargs="?", default="site", type=Path, help=help_text("help_site_folder")
    )
    parser.add_argument("--course", metavar="DIR", default=".", type=Path, help=help_text("help_site_course"))
    parser.add_argument(
        "--lesson", metavar="N", action="append", default=[], help=help_text("help_site_lesson")
    )
    parser.add_argument("--jobs", metavar="N", type=int, default=2, help=help_text("help_site_jobs"))


def _site(options: argparse.Namespace) -> int:
    from tilecamp.classroom.site.building import build_site

    if not 1 <= options.jobs <= MOST_JOBS:
        raise UsageError("site_bad_jobs", most=MOST_JOBS)

    def finished(number: str, language: Language) -> None:
        print(say("site_lesson_ran", preferred_language(), number=number, code=language), flush=True)

    build_site(options.folder, options.course, options.lesson, options.jobs, finished)
    print(say("site_written", preferred_language(), path=options.folder / "index.html"))
    return 0
