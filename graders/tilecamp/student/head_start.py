"""`tilecamp check` starts its fork servers first, so that their imports overlap with its own.

The languages are guessed, since reading an exercise's spec takes NumPy. A wrong guess costs only time.
"""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tilecamp.capture.hand_in import read_hand_in
from tilecamp.installed import is_thin
from tilecamp.languages import guessing
from tilecamp.languages.interface import kernel_languages
from tilecamp.native.machine import is_vendors_machine
from tilecamp.records.settings import DEVICES
from tilecamp.tools.common import device_name, shared_pool


def likely_languages(words: Sequence[str]) -> set[str]:
    """Those whose workers `check` will need on this machine. `words` are its arguments."""
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False, allow_abbrev=False)
    parser.add_argument("folder", nargs="?", default=".", type=Path)
    parser.add_argument("--exercise", action="append", default=[])
    for option in ("--device", "--seed", "--case"):
        parser.add_argument(option)
    options, others = parser.parse_known_args(words)
    device = device_name(options.device)
    is_here = device in DEVICES and not is_thin() and not (device == "auto" and is_vendors_machine())
    if not is_here or {"-h", "--help"} & {*others}:
        return set()
    if options.exercise:
        languages = kernel_languages().values()
        return {each.name for each in languages for name in options.exercise if name.startswith(each.prefix)}
    sources = read_hand_in(options.folder).sources
    return {each.name for file in sources if "/" not in file for each in guessing.of_kernels(file, sources)}


def start_servers(words: Sequence[str]) -> None:
    # The command itself meets any fault again, and reports it.
    with suppress(Exception):
        if languages := likely_languages(words):
            shared_pool().warm(*languages)
