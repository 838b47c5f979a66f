"""Finding English where a reader has chosen Chinese."""

import re

NOT_PROSE = re.compile(r"`[^`]*`|\{[^}]*\}|%\(\w+\)\w")
WORD = re.compile(r"(?<![\w./=\"'\[-])[A-Z]?[a-z]{2,}(?![\w/=(\"'-]|\.\w)", re.ASCII)
NAMES = {"tilecamp", "nbgrader", "pytest", "notebook", "bank", "logits", "ms", "ns"}
NAMES |= {"Python", "Triton", "Llama", "Hopper", "Nsight", "Compute"}
"""Those that Chinese text keeps."""


def english_words(text):
    """Plain words, and not flags, paths, names from code or what stands in backquotes."""
    return [word for word in WORD.findall(NOT_PROSE.sub(" ", text)) if word not in NAMES]
