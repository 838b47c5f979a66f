"""Which file of a hand-in answers an exercise, and in which language, where an exercise leaves that open."""

import re
from pathlib import PurePosixPath

from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises.placement import placed, placement_of
from tilecamp.exercises.spec import Exercise
from tilecamp.languages import guessing
from tilecamp.languages.interface import kernel_languages, language_named
from tilecamp.records.program import KernelLanguage

WRITTEN, FALLS_BACK, STUB, ABSENT = range(4)
IMPORT = re.compile(r"\bimport(?:_module)?\b *(?:\([^)]*|.*)|\bfrom +[\w.]+")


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
    return placed(exercise, placement_of(exercise)._replace(file=file, language=language))


def answer_files(exercise: Exercise, hand_in: HandIn) -> set[str]:
    """The answer's own files and those that they may import, so that a neighbour's edit changes nothing."""
    files: set[str] = set()
    more = {exercise.file, *exercise.other_files}
    while more:
        files |= more
        imports = (found for name in more for found in IMPORT.findall(hand_in.sources.get(name, "")))
        words = set(re.findall(r"\w+", " ".join(imports)))
        more = {name for name in hand_in.sources if words & set(PurePosixPath(name[:-3]).parts)} - files
    return files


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
    registered = [each.lower() for each in _registered_for(hand_in.sources[file], function)]
    named = [language_named(name) for name in registered if name in kernel_languages()]
    return next((each.name for each in named or guessing.of_kernels(file, hand_in.sources)), None)
