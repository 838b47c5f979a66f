"""`--help` and argparse's complaints, in the chosen language."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager

from tilecamp.messages import fill, preferred_language, section
from tilecamp.show.text import width_of

UNBROKEN = re.compile(r"\s*（?(?:[!-~]+|\S)[，。；：、）]*")
"""A line may end after a word or a Chinese character, but not between it and its punctuation."""


def help_text(key: str, /, **values: object) -> str:
    """Every command builds all the parsers, so this reads one file of the catalogue and not the whole."""
    return fill(getattr(section("help")[key], preferred_language()), values)


class HelpFormatter(argparse.RawDescriptionHelpFormatter):
    """Wraps by columns, of which a Chinese character takes two."""

    def _split_lines(self, text: str, width: int) -> list[str]:
        lines = [""]
        for piece in UNBROKEN.findall(text):
            if lines[-1] and width_of(lines[-1] + piece) > width:
                lines.append(piece.lstrip())
            else:
                lines[-1] += piece
        return lines


@contextmanager
def argparse_translated() -> Iterator[None]:
    """argparse asks gettext for its words, and Python comes with no translation of them."""
    language, names = preferred_language(), vars(argparse)
    original, known = names["_"], {each.en: getattr(each, language) for each in section("argparse").values()}
    names["_"] = lambda english: known.get(english, english)
    try:
        yield
    finally:
        names["_"] = original
