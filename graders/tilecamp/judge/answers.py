"""Which file of a hand-in answers an exercise, and in which language, where an exercise leaves that open.

Only the text is read. A wrong guess cannot pass an answer, since capture refuses any other kind of kernel.
"""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath

from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises.spec import Exercise
from tilecamp.program import KernelLanguage

WRITTEN, FALLS_BACK, STUB, ABSENT = range(4)
IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)
TILE_KERNEL = re.compile(r"^[ \t]*with[ \t]+\w+\.Kernel\(", re.MULTILINE)


def as_answered(exercise: Exercise, hand_in: HandIn) -> Exercise:
    """The exercise with the file and the language that this hand-in uses for it."""
    file, language = exercise.file, exercise.language
    if exercise.other_files and file not in hand_in.refused:
        states = {
            name: _state(hand_in.sources.get(name, ""), exercise.function)
            for name in (file, *exercise.other_files)
        }
        file = min(states, key=states.__getitem__)
    if exercise.either_language and file in hand_in.sources:
        language = _language(hand_in, file, exercise.function) or language
    return (
        exercise
        if (file, language) == (exercise.file, exercise.language)
        else _twin(exercise, file, language)
    )


@lru_cache(maxsize=64)
def _twin(exercise: Exercise, file: str, language: KernelLanguage) -> Exercise:
    """Always the same object, since expected values are kept by an exercise's identity."""
    return replace(exercise, file=file, language=language)


def _registered_for(source: str, function: str) -> list[str]:
    return re.findall(
        rf"""(?m)^[ \t]*[\w.]*register_operator\(\s*["']([\w]+)["'],\s*["']{function}["']""", source
    )


def _state(source: str, function: str) -> int:
    """How far a file has got with a function."""
    defined = re.search(rf"(?m)^def {function}\(.*\n(?:(?:[ \t)#].*)?\n)*", source + "\n")
    if defined is None:
        bound = re.search(rf"(?m)^(?:{function} *=|from .*\b{function} *(?:,|$))", source)
        return WRITTEN if bound or _registered_for(source, function) else ABSENT
    if re.search(r"(?m)^(?: {1,4}|\t)raise (NotImplementedError|OperatorUnavailableError)", defined[0]):
        return STUB
    return FALLS_BACK if re.search("torch_ops|torch_rope", defined[0]) else WRITTEN


def _language(hand_in: HandIn, file: str, function: str) -> KernelLanguage | None:
    source = hand_in.sources[file]
    for backend in map(str.lower, _registered_for(source, function)):
        if backend in ("tilelang", "ninetoothed"):
            return "tilelang" if backend == "tilelang" else "ninetoothed"
    words = set(re.findall(r"\w+", "\n".join(line for line in source.split("\n") if "import" in line)))
    helpers = [text for name, text in hand_in.sources.items() if PurePosixPath(name).stem in words]
    # An import of TileLang says little, since the stub comes with one.
    for text in (source, *helpers):
        if TILE_KERNEL.search(text):
            return "tilelang"
        if "ninetoothed" in IMPORT.findall(text):
            return "ninetoothed"
    return None
