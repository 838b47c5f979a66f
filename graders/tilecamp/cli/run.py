"""`tilecamp run` and `tilecamp dump`."""

import argparse
import os
from typing import Any

from tilecamp.cli.parsing import add_command, add_details, add_device, add_folder, add_script_options
from tilecamp.cli.wording import help_text


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "run",
        _run,
        help_text("help_run"),
        "tilecamp run train.py --steps 3\n  tilecamp run -m pytest tests -k add\n\n"
        + help_text("help_run_status"),
    )
    parser.allow_abbrev = False
    add_device(parser)
    add_details(parser)
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help=help_text("help_run_m"))
    parser.add_argument(
        "script", nargs=argparse.REMAINDER, metavar="SCRIPT [ARG...]", help=help_text("help_run_script")
    )

    parser = add_command(
        commands,
        "dump",
        _dump,
        help_text("help_dump"),
        "tilecamp dump tl_add --case N=300,BLOCK_N=128\n  tilecamp dump --save-to dumps main.py",
    )
    parser.add_argument("target", metavar="TARGET", help=help_text("help_target"))
    add_folder(parser, help_text("help_answer_folder"))
    parser.add_argument("--case", help=help_text("help_case"))
    add_device(parser)
    parser.add_argument("--save-to", metavar="DIR", help=help_text("help_dump_save_to"))
    add_details(parser)
    add_script_options(parser)


def _run(options: argparse.Namespace) -> int:
    from tilecamp.records.errors import UsageError
    from tilecamp.tools.common import chosen_card

    # argparse ends a module's arguments at `--`, and gives the rest to the script.
    words = [*(options.module or ()), *options.script]
    if not words or options.module == []:
        raise UsageError("run_what")
    on_gpu = chosen_card(options.device) is not None
    if not on_gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    from tilecamp.tools.run.running import run

    return run(words[0], words[1:], is_module=bool(options.module), on_gpu=on_gpu, details=options.details)


def _dump(options: argparse.Namespace) -> int:
    from tilecamp.tools.dump.tool import dump
    from tilecamp.tools.failures import exit_status_of

    chosen = ("target", "folder", "case", "device", "save_to", "arguments", "kernel_name")
    dumped = dump(**{name: getattr(options, name) for name in chosen})
    print(dumped.text(details=options.details))
    return exit_status_of(dumped.findings)
