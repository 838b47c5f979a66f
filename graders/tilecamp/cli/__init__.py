"""The `tilecamp` command. Each module here adds its subcommands, and imports heavy parts only when run."""

import argparse
import io
import os
import select
import sys
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path

from tilecamp.cli import (
    answers,
    authoring,
    client,
    course,
    debug,
    determinism,
    doctor,
    hub,
    lab,
    llama,
    profile,
    run,
    serve,
    site,
    staff,
    watch,
)
from tilecamp.cli.parsing import split_at_script
from tilecamp.cli.wording import HelpFormatter, argparse_translated, help_text
from tilecamp.exercises.local import load_or_block
from tilecamp.installed import can_run_workers, is_thin
from tilecamp.messages import preferred_language, say
from tilecamp.records.errors import UserError
from tilecamp.sandbox.worker import GraderFault
from tilecamp.tools.common import needs_libraries
from tilecamp.tools.failures import KernelFailed, exit_status_of
from tilecamp.version import __version__

USAGE_OR_NOT_GRADED = 2
INTERRUPTED = 130
OUTPUT_CLOSED = 141
"""What a shell reports for any command that `head` cuts short."""
ANYWHERE = "lab init status ready check hint list doctor login logout submit llama compare".split()  # noqa: SIM905
"""The commands that work on macOS and Windows."""
RUN_KERNELS_HERE = "run watch debug dump profile determinism decode verify demo site".split()  # noqa: SIM905
"""Those that a thin client on Linux lacks too."""


def _parsers() -> tuple[argparse.ArgumentParser, Mapping[str, argparse.ArgumentParser]]:
    """That of `tilecamp` itself, and each command's."""
    parser = argparse.ArgumentParser(
        prog="tilecamp", description=help_text("help_tilecamp"), formatter_class=HelpFormatter
    )
    parser.add_argument(
        "--version", action="version", version=f"tilecamp {__version__}", help=help_text("help_version")
    )
    parser.add_argument("--specs", metavar="DIR", help=help_text("help_specs"))
    commands = parser.add_subparsers(
        title=help_text("help_commands"), metavar="COMMAND", dest="command", required=True
    )
    for_students = (lab, answers, client, doctor, run, watch, debug, profile, determinism, llama)
    for module in (*for_students, course, staff, serve, authoring, site, hub):
        module.add_commands(commands)
    return parser, commands.choices


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        return _run(sys.argv[1:] if arguments is None else arguments)
    except (UserError, OSError) as error:
        if isinstance(error, BrokenPipeError) and _output_is_closed():
            # Python flushes once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return OUTPUT_CLOSED
        print(f"tilecamp: {error}", file=sys.stderr)
        return USAGE_OR_NOT_GRADED
    except GraderFault as fault:
        print(f"tilecamp: {say('debug_fault', preferred_language(), said=fault)}", file=sys.stderr)
        return USAGE_OR_NOT_GRADED
    except KeyboardInterrupt:
        # Waiting threads would hold up an ordinary exit. The fork servers clear up by themselves.
        os._exit(INTERRUPTED)
    except Exception:
        # Python's own status, 1, would say that an answer failed.
        traceback.print_exc()
        print(f"tilecamp: {say('our_fault', preferred_language())}", file=sys.stderr)
        return USAGE_OR_NOT_GRADED


@argparse_translated()
def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser, commands = _parsers()
    command = next((commands[word] for word in words if word in commands), None)
    if command is None or command.get_default("arguments") is None:
        return parser.parse_args(words)
    ours, theirs = split_at_script(command, words)
    options = parser.parse_args(ours)
    options.arguments = theirs
    return options


def _run(words: Sequence[str]) -> int:
    try:
        options = _parse(words)
        if (options.command not in ANYWHERE and not can_run_workers()) or (
            options.command in RUN_KERNELS_HERE and is_thin()
        ):
            raise needs_libraries(f"tilecamp {options.command}")
        if options.specs:
            load_or_block(Path(options.specs))
        return _outcome(options)
    finally:
        if sys.stdout:
            sys.stdout.flush()


def _outcome(options: argparse.Namespace) -> int:
    """Run the command. A kernel that a tool cannot run is reported as a result, and not as wrong usage."""
    try:
        return int(options.run(options))
    except KernelFailed as failure:
        print(failure.text(getattr(options, "details", False)))
        return exit_status_of(failure.findings) or USAGE_OR_NOT_GRADED


def _output_is_closed() -> bool:
    """The pipe that broke may have been a worker's, which is a fault to report."""
    if not hasattr(select, "poll"):
        # On Windows there are no workers.
        return True
    poller = select.poll()
    poller.register(1, select.POLLERR | select.POLLHUP)
    return bool(poller.poll(0))
