"""`tilecamp llama`."""

import argparse
from typing import Any

import msgspec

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
    parser.add_argument("--model", metavar="NAME", default=DEFAULT_MODEL, help=help_text("help_llama_model"))
    parser.add_argument(
        "--prompt", metavar="TEXT", default=DEFAULT_PROMPT, help=help_text("help_llama_prompt")
    )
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


def _llama(options: argparse.Namespace) -> int:
    from tilecamp.student.llama import llama

    chosen = {name: getattr(options, name) for name in ("model", "prompt", "tokens", "device")}
    run = llama(options.folder, **chosen, show=False)
    if options.json:
        findings = [{"exercise": about, **msgspec.to_builtins(found)} for about, found in run.findings]
        document = {"format": 1, "passed": run.passed, "log": run.log, "findings": findings}
        print_json(document)
    else:
        print(run.text(options.details))
    return run.exit_status
