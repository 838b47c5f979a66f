"""`tilecamp compare` and `tilecamp debug`."""

import argparse
import re
from pathlib import Path
from typing import Any

from tilecamp.cli.parsing import add_command, add_details, add_device, add_folder, add_script_options
from tilecamp.cli.wording import help_text

RULE = ("tile", "diff_thd", "pct_thd", "max_diff_hd", "floor")


def sizes(text: str) -> tuple[int, ...]:
    """`64,128`, `64x128`, `(64, 128)` or `[64 128]`."""
    parts = re.split(r"\s*[,，xX×*\s]\s*", text.strip("()[] ,"))
    if not all(part.isdecimal() and len(part) < 16 for part in parts):
        raise argparse.ArgumentTypeError(help_text("help_bad_sizes", text=repr(text)))
    return tuple(map(int, parts))


def percentage(text: str) -> float:
    return float(text.removesuffix("%"))


def _add_rule(parser: argparse.ArgumentParser) -> None:
    rule = parser.add_argument_group(help_text("help_comparison"))
    rule.add_argument("--diff-thd", metavar="X", type=float, default=0.005, help=help_text("help_diff_thd"))
    rule.add_argument("--pct-thd", metavar="P", type=percentage, default=99.5, help=help_text("help_pct_thd"))
    rule.add_argument(
        "--max-diff-hd", metavar="X", type=float, default=0.1, help=help_text("help_max_diff_hd")
    )
    rule.add_argument("--floor", metavar="X", type=float, help=help_text("help_floor"))
    rule.add_argument("--tile", metavar="R,C", type=sizes, default=(), help=help_text("help_tile"))
    parser.add_argument("--json", action="store_true", help=help_text("help_json"))


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "compare",
        _compare,
        help_text("help_compare"),
        "tilecamp compare golden.npy C.bin --dtype float16 --picture errors.png --tile 64,64\n\n"
        + help_text("help_compare_status"),
    )
    parser.add_argument("golden", metavar="GOLDEN", help=help_text("help_compare_golden"))
    parser.add_argument("actual", metavar="ACTUAL", help=help_text("help_compare_actual"))
    parser.add_argument("--dtype", help=help_text("help_compare_dtype"))
    parser.add_argument("--golden-dtype", metavar="DTYPE", help=help_text("help_compare_golden_dtype"))
    parser.add_argument("--shape", type=sizes, help=help_text("help_compare_shape"))
    parser.add_argument("--key", help=help_text("help_compare_key"))
    parser.add_argument("--picture", metavar="FILE.png", type=Path, help=help_text("help_compare_picture"))
    _add_rule(parser)

    parser = add_command(
        commands,
        "debug",
        _debug,
        help_text("help_debug"),
        "tilecamp debug tl_add --case N=1000,BLOCK_N=128\n"
        "  tilecamp debug case.json --pipe-all --sanitize\n\n" + help_text("help_debug_status"),
    )
    parser.add_argument("target", metavar="TARGET", help=help_text("help_target"))
    add_folder(parser, help_text("help_answer_folder"))
    parser.add_argument("--case", help=help_text("help_case"))
    add_device(parser, help_text("help_debug_device"))
    parser.add_argument(
        "--work-dir", metavar="DIR", default="debug_workspace", help=help_text("help_debug_work_dir")
    )
    parser.add_argument(
        "--dump-mode", choices=("off", "normal"), default="off", help=help_text("help_debug_dump_mode")
    )
    parser.add_argument("--pipe-all", action="store_true", help=help_text("help_debug_pipe_all"))
    parser.add_argument("--sanitize", action="store_true", help=help_text("help_debug_sanitize"))
    parser.add_argument("--profiling", action="store_true", help=help_text("help_debug_profiling"))
    parser.add_argument(
        "--candidate", metavar="N", type=int, default=1, help=help_text("help_debug_candidate")
    )
    add_details(parser)
    add_script_options(parser)
    _add_rule(parser)


def _picked(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in (*names, *RULE)}


def _compare(options: argparse.Namespace) -> int:
    import msgspec

    from tilecamp.files import write_whole
    from tilecamp.records.errors import UsageError
    from tilecamp.tools.compare.report import compare

    picture = options.picture
    if picture and (picture.suffix.lower() != ".png" or not picture.parent.is_dir()):
        raise UsageError("picture_path_invalid", path=picture)
    compared = compare(**_picked(options, "golden", "actual", "dtype", "golden_dtype", "shape", "key"))
    print(msgspec.json.encode(compared.accuracy).decode() if options.json else compared)
    if picture:
        write_whole(picture, compared.picture)
    return 0 if compared.passed else 1


def _debug(options: argparse.Namespace) -> int:
    from tilecamp.tools.debug.session import debug

    checks = ("dump_mode", "pipe_all", "sanitize", "profiling", "candidate", "arguments", "kernel_name")
    result = debug(**_picked(options, "target", "folder", "case", "device", "work_dir", *checks))
    print(result.json().decode().rstrip() if options.json else result.text(options.details))
    return result.exit_status
