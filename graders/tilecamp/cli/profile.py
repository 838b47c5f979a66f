"""`tilecamp profile`."""

import argparse
from typing import Any

from tilecamp.cli.parsing import add_command, add_details
from tilecamp.cli.wording import HelpFormatter, argparse_translated, help_text


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "profile",
        _profile,
        help_text("help_profile"),
        "tilecamp profile tl_add --case N=1048576,BLOCK_N=1024\n"
        "  tilecamp profile --config case.json --output profiles\n"
        "  tilecamp profile --kernel-name scale --launch-count 2 train.py --steps 3",
    )
    parser.add_argument("target", nargs="?", help=help_text("help_profile_target"))
    parser.add_argument("rest", nargs=argparse.REMAINDER, metavar="...", help=help_text("help_profile_rest"))
    _add_options(parser)


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--application", metavar='"PROGRAM ARGS"', help=help_text("help_profile_application"))
    parser.add_argument("--config", metavar="FILE", help=help_text("help_profile_config"))
    parser.add_argument("--folder", default=".", help=help_text("help_profile_folder"))
    parser.add_argument("--case", metavar="TOKEN", help=help_text("help_profile_case"))
    parser.add_argument("--kernel-name", metavar="PREFIX", help=help_text("help_profile_kernel_name"))
    parser.add_argument(
        "--launch-count", type=int, default=1, metavar="N", help=help_text("help_profile_launch_count")
    )
    parser.add_argument("--sample", action="store_true", help=help_text("help_profile_sample"))
    add_details(parser)
    parser.add_argument("--output", default=".", metavar="DIR", help=help_text("help_profile_output"))


def _profile(options: argparse.Namespace) -> int:
    import shlex

    from tilecamp.records.errors import UsageError
    from tilecamp.tools.failures import exit_status_of
    from tilecamp.tools.profile.profiling import profile

    if options.target and not options.target.lower().endswith(".py"):
        # Only a program takes arguments, so what follows anything else is ours.
        with argparse_translated():
            later = argparse.ArgumentParser(prog="tilecamp profile", formatter_class=HelpFormatter)
            _add_options(later)
            later.parse_args(options.rest, options)
        options.rest = []
    given = [each for each in (options.target, options.application, options.config) if each]
    if len(given) != 1:
        raise UsageError("profile_one_input")
    try:
        words = shlex.split(options.application) if options.application else [*given, *options.rest]
    except ValueError:
        words = []
    if options.application and not (words and words[0].lower().endswith(".py")):
        raise UsageError("profile_not_a_program", name=options.application)
    if options.config and options.config.lower().endswith(".py"):
        raise UsageError("profile_one_input")
    chosen = ("folder", "case", "kernel_name", "launch_count", "sample", "output")
    result = profile(*words, **{name: getattr(options, name) for name in chosen})
    print(result.text(options.details))
    return exit_status_of(result.findings)
