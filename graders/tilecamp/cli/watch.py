"""`tilecamp watch`."""

import argparse
import sys
from typing import Any

from tilecamp.cli.parsing import add_command, add_details, add_script_options
from tilecamp.cli.wording import help_text


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "watch",
        _watch,
        help_text("help_watch"),
        "tilecamp watch tl_add\n  tilecamp watch tl_add --case N=300,BLOCK_N=128 --block 2 --to add.html",
    )
    parser.add_argument("exercise", metavar="TARGET", help=help_text("help_target"))
    parser.add_argument("--folder", default=".", help=help_text("help_watch_folder"))
    parser.add_argument("--case", metavar="TOKEN", help=help_text("help_watch_case"))
    parser.add_argument("--block", type=int, nargs="+", metavar="N", help=help_text("help_watch_block"))
    parser.add_argument("--launch", type=int, metavar="N", help=help_text("help_watch_launch"))
    parser.add_argument("--to", metavar="FILE.html", help=help_text("help_watch_to"))
    add_details(parser)
    add_script_options(parser)


def _watch(options: argparse.Namespace) -> int:
    from pathlib import Path

    from tilecamp.messages import preferred_language, say
    from tilecamp.records.errors import UsageError
    from tilecamp.show.text import finding_text
    from tilecamp.tools.failures import KernelFailed
    from tilecamp.tools.watch.watching import watch

    path, language = Path(options.to or f"{Path(options.exercise).stem}.watch.html"), preferred_language()
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError("viewer_not_html", name=path)
    if not path.parent.is_dir():
        raise UsageError("not_a_folder", folder=path.parent)
    block = options.block and (options.block[0] if len(options.block) == 1 else tuple(options.block))
    chosen = {name: getattr(options, name) for name in ("launch", "arguments", "kernel_name")}
    try:
        view = watch(options.exercise, options.folder, options.case, block, **chosen)
    except KernelFailed as failure:
        # This command's status says whether there is a page, and not whether the kernel is right.
        print(f"tilecamp: {failure.text(options.details)}", file=sys.stderr)
        return 2
    view.save(path)
    if view.finding:
        print(finding_text(view.finding, options.exercise, language, options.details), end="\n\n")
    print(say("viewer_saved", language, path=path))
    return 0
