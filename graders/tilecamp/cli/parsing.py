"""The shape that every subcommand has, and the options that several share."""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tilecamp.cli.wording import HelpFormatter, help_text
from tilecamp.records.base import json_document
from tilecamp.records.settings import DEVICES, STUDENT_DEVICES


def add_command(
    commands: Any, name: str, run: Callable[[argparse.Namespace], int], summary: str, example: str
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=summary[0].upper() + summary[1:] + ("." if summary.isascii() else "。"),
        epilog=f"{help_text('help_example')}\n  {example}",
        formatter_class=HelpFormatter,
    )
    parser.set_defaults(run=run)
    return parser


def add_folder(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("folder", metavar="FOLDER", nargs="?", default=".", help=meaning)


def add_device(parser: argparse.ArgumentParser, meaning: str = "", remote: bool = False) -> None:
    parser.add_argument(
        "--device",
        choices=(*DEVICES, "remote") if remote else DEVICES,
        help=meaning or help_text("help_device"),
    )


def add_student_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=STUDENT_DEVICES, help=help_text("help_student_device"))


def add_details(parser: argparse.ArgumentParser) -> None:
    """A finding that has a full text names this option, so every tool that prints findings needs it."""
    parser.add_argument("--details", action="store_true", help=help_text("help_tool_details"))


def add_script_options(parser: argparse.ArgumentParser) -> None:
    """For a tool whose target may be a script. `split_at_script` finds the script's own arguments."""
    parser.add_argument("--kernel-name", metavar="PREFIX", help=help_text("help_kernel_name"))
    parser.set_defaults(arguments=())


def split_at_script(parser: argparse.ArgumentParser, words: Sequence[str]) -> tuple[list[str], list[str]]:
    """A tool's words, and those for its script: what follows the script, or what follows `--` after it.

    If the word after the script is one of the tool's options, only `--` starts the script's arguments.
    """
    end = next((at + 1 for at, word in enumerate(words) if word.lower().endswith(".py")), len(words))
    rest = list(words[end:])
    if "--" in rest:
        return list(words[: end + rest.index("--")]), rest[rest.index("--") + 1 :]
    is_ours = rest and rest[0].partition("=")[0] in parser._option_string_actions
    return (list(words), []) if is_ours else (list(words[:end]), rest)


def print_json(document: object) -> None:
    """In UTF-8, whatever the terminal's encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.write(json_document(document))
