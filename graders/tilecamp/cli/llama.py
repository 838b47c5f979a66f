"""`tilecamp llama` and `tilecamp decode`."""

import argparse
from typing import Any, get_args

import msgspec

from tilecamp.capstone.protocol import Weights
from tilecamp.cli.parsing import add_command, add_device, add_folder, print_json
from tilecamp.cli.wording import help_text
from tilecamp.exercises.llama import DEFAULT_MODEL, DEFAULT_PROMPT
from tilecamp.languages.interface import kernel_languages


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "llama",
        _llama,
        help_text("help_llama"),
        'tilecamp llama task11 --prompt "Once upon a time"\n'
        "  tilecamp llama task11 --model random\n\n" + help_text("help_llama_status"),
    )
    add_folder(parser, help_text("help_llama_folder"))
    _add_model(parser)
    parser.add_argument(
        "--tokens",
        metavar="N",
        type=int,
        help=help_text(
            "help_llama_tokens",
            simulated=", ".join(
                f"{each.simulator_tokens} ({each.title})" for each in kernel_languages().values()
            ),
        ),
    )
    add_device(parser, remote=True)
    parser.add_argument("--details", action="store_true", help=help_text("help_details"))
    parser.add_argument("--json", action="store_true", help=help_text("help_llama_json"))

    parser = add_command(
        commands,
        "decode",
        _decode,
        help_text("help_decode"),
        'tilecamp decode task15 --prompt "Once upon a time"\n'
        "  tilecamp decode task15 --model random --weights int4\n\n" + help_text("help_llama_status"),
    )
    add_folder(parser, help_text("help_decode_folder"))
    _add_model(parser)
    parser.add_argument("--tokens", metavar="N", type=int, help=help_text("help_llama_tokens", simulated=2))
    parser.add_argument(
        "--weights", choices=get_args(Weights), default="bfloat16", help=help_text("help_decode_weights")
    )
    add_device(parser)
    parser.add_argument("--details", action="store_true", help=help_text("help_details"))
    parser.add_argument("--json", action="store_true", help=help_text("help_decode_json"))


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", default=DEFAULT_MODEL, help=help_text("help_llama_model"))
    parser.add_argument(
        "--prompt", metavar="TEXT", default=DEFAULT_PROMPT, help=help_text("help_llama_prompt")
    )


def _llama(options: argparse.Namespace) -> int:
    from tilecamp.student.llama import llama

    chosen = {name: getattr(options, name) for name in ("model", "prompt", "tokens", "device")}
    run = llama(options.folder, **chosen, show=False)
    return _finish(options, run, log=run.log)


def _decode(options: argparse.Namespace) -> int:
    from tilecamp.student.decode import decode

    chosen = {name: getattr(options, name) for name in ("model", "prompt", "tokens", "weights", "device")}
    run = decode(options.folder, **chosen, show=False)
    return _finish(options, run, report=run.report)


def _finish(options: argparse.Namespace, run: Any, **results: object) -> int:
    if options.json:
        findings = [{"exercise": about, **msgspec.to_builtins(found)} for about, found in run.findings]
        print_json({"format": 1, "passed": run.passed, **results, "findings": findings})
    else:
        print(run.text(options.details))
    return int(run.exit_status)
