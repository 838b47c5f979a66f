"""From whatever a student sent to a task's folder: finding it among nested ones, and mending its names."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tilecamp.classroom.authoring.stubs import MISTAKES_FILE
from tilecamp.classroom.course import CourseError, told
from tilecamp.classroom.grading.submission import NOT_COLLECTED, SECRET, TIMESTAMP
from tilecamp.classroom.grading.unread import is_archive, is_work
from tilecamp.classroom.intake.archives import HAND_IN_BYTES, HAND_IN_FILES, PACKED, Member, unpacked
from tilecamp.formats.grids import plain

COPY_MARKS = r"(?:[ _-]*(?:[(（]\d+[)）]|copy|的?副本|(?<=[ -])\d{1,2}))*"
"""What browsers, file managers and Canvas put after a name that is taken."""
TASK_NAME = re.compile(r"(?<![a-z])task[ _-]?0*(\d+)", re.IGNORECASE)
Place = tuple[str, ...]


@dataclass(frozen=True)
class WantedTask:
    name: str
    files: Mapping[str, bytes | None]
    """Each file that is graded, with its released contents if students start from it."""
    course: Collection[str] = ()
    """The names of all of the course's tasks. Several may have an answer of one name."""

    def is_elsewhere(self, place: Place) -> bool:
        """Whether the last task that a path names is another one."""
        named = [each for part in place for each in self._tasks_in(part)]
        return bool(named) and named[-1] not in self._tasks_in(self.name) and self.name not in place

    def _tasks_in(self, part: str) -> list[str]:
        """An instructor's name for a task may be any word, so it counts only as all of a folder's name."""
        stem = next((part[: -len(each)] for each in PACKED if part.lower().endswith(each)), part)
        numbered = [f"task{number}" for number in TASK_NAME.findall(part)]
        return numbered + [name for name in self.course if plain(name) == plain(stem)]


@dataclass
class Tidied:
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Each archive that was not unpacked, and why, if a graded file is lacking and may be in it."""


def _meant(name: str, wanted: Mapping[str, bytes | None]) -> str | None:
    """The wanted name that this is a copy of. The longest wins: `ninetoothed_rope.py` is not `rope.py`."""
    for each in sorted(wanted, key=len, reverse=True):
        stem, dot, suffix = (re.escape(part) for part in each.partition("."))
        inner = suffix.replace(r"\.", COPY_MARKS + r"\.")
        pattern = (
            rf"(?!test_|benchmark_)(?:.*[ _-])?{stem}" if each.endswith(".py") else rf"(?:.*[ _-])?{stem}"
        )
        if re.fullmatch(rf"{pattern}{COPY_MARKS}{dot}{inner}(?:\.txt|\.py)?", name, re.IGNORECASE):
            return each
    return None


def _labelled(entries: list[Member], name: str) -> list[Member]:
    """Those that are this answer's name with a label after it: `solution_v2.py`, `solution-张三.py`."""
    pattern = re.compile(rf"{re.escape(name.removesuffix('.py'))}(?![a-z]).+\.py", re.IGNORECASE)
    return [each for each in entries if name.endswith(".py") and pattern.fullmatch(each.parts[-1])]


def _is_written(entry: Member, stub: bytes | None) -> bool:
    return stub is None or entry.size > 2 * len(stub) + 1024 or is_work(entry.read(), stub)


def tidy(entries: list[Member], task: WantedTask) -> Tidied:
    """Raises CourseError for a doubt."""
    result, everything, wanted = Tidied(), unpacked(entries), task.files
    refused = [each for each in everything if each.refusal]
    refused = [each for each in refused if not (each.packed and task.is_elsewhere(each.parts))]
    for entry in refused:
        if entry.refusal == "import_unknown_packing" and not entry.packed:
            raise CourseError("import_damaged", name=entry.name, reason=told(entry.refusal))
    names = _chosen(result, everything, task)
    # An archive alone makes a hand-in too, so that no export takes it for none.
    if not names and not any(each.packed for each in refused):
        reasons = [f"{each.name}: {told(each.refusal)}" for each in refused[:3]]
        raise CourseError("import_nothing_found", files=", ".join(wanted), more=" ".join(reasons))
    _read(result, names, wanted)
    result.refused += [each.name for each in refused]
    result.notes += [f"{each.name}: {told(each.refusal)}" for each in refused]
    _note_lacking(result, task.name, wanted, refused)
    return result


def _note_lacking(
    result: Tidied, task: str, wanted: Mapping[str, bytes | None], refused: list[Member]
) -> None:
    graded = {name: stub for name, stub in wanted.items() if name != f"{task}.ipynb"}
    lacking = [name for name, stub in graded.items() if name not in result.files]
    untouched = [
        name for name in graded if name in result.files and not is_work(result.files[name], graded[name])
    ]
    if lacking or untouched:
        hidden = [each for each in refused if each.packed or each.refusal == "import_closed_folder"]
        result.unread = [f"{each.name}: {told(each.refusal)}" for each in hidden]
        disguised = [name for name, data in result.files.items() if is_archive(name, data)]
        result.unread += [f"{name}: {told('import_disguised')}" for name in disguised]
    answers = [name for name in graded if name.endswith(".py")]
    if missing := [name for name in answers if name in lacking]:
        alone = missing == answers and f"{task}.ipynb" in result.files and not result.unread
        result.notes.append(
            told("import_notebook_alone" if alone else "import_lacks", files=", ".join(missing))
        )


def _chosen(result: Tidied, everything: list[Member], task: WantedTask) -> dict[Member, str]:
    """The files of the task's folder, each with the name to give it. Empty if there is no such folder."""
    usable, wanted = [each for each in everything if not each.refusal and each.parts], task.files
    places: dict[Place, dict[str, list[Member]]] = defaultdict(lambda: defaultdict(list))
    for entry in usable:
        if (name := _meant(entry.parts[-1], wanted)) and not task.is_elsewhere(entry.parts[-1:]):
            places[entry.parts[:-1]][name].append(entry)
    # A clone has every task, and one of the whole repository has the masters too.
    masters = {each.parts[:-1] for each in usable if each.parts[-1] == MISTAKES_FILE}

    def fits(place: Place) -> bool:
        return place not in masters and not task.is_elsewhere(place)

    def has_work(place: Place, name: str) -> bool:
        return any(_is_written(each, wanted[name]) for each in places[place].get(name, ()))

    unknown = [each for each in usable if fits(each.parts[:-1]) and not _meant(each.parts[-1], wanted)]
    unknown = [each for each in unknown if not task.is_elsewhere(each.parts[-1:])]
    for name in wanted:
        if not any(has_work(place, name) for place in places if fits(place)):
            written = [each for each in _labelled(unknown, name) if _is_written(each, wanted[name])]
            if len(written) > 1:
                raise CourseError(
                    "import_two_files", name=name, files=", ".join(each.name for each in written)
                )
            for each in written:
                places[each.parts[:-1]][name].append(each)
    fitting = [place for place in places if fits(place)]
    if not fitting:
        return {}

    def rank(place: Place) -> tuple[int, ...]:
        written = [name for name in places[place] if name.endswith(".py") and has_work(place, name)]
        return bool(written), task.name in place, len(written), len(places[place]), -len(place)

    ranks = {place: rank(place) for place in fitting}
    root, *others = sorted(fitting, key=ranks.__getitem__, reverse=True)
    for other in others:
        # More files do not make `old/` the hand-in, beside `new/` or below the student's own folder.
        contested = any(has_work(root, name) and has_work(other, name) for name in wanted if ".py" in name)
        level = ranks[other][:2] == ranks[root][:2] and other[: len(root)] != root
        if (contested and level) or (ranks[other] == ranks[root] and not ranks[root][0]):
            raise CourseError("import_two_folders", one="/".join(root) or ".", other="/".join(other) or ".")
    if rivals := ["/".join(place) or "." for place in others if ranks[place][0]]:
        result.notes.append(
            told("import_chose_folder", folder="/".join(root) or ".", others=", ".join(rivals))
        )

    names = {each: "/".join(each.parts[len(root) :]) for each in usable if each.parts[: len(root)] == root}
    for name in wanted:
        # Work may be split, as between a zip and a file beside it, or a folder of code and one of logs.
        homes = [place for place in (root, *others) if has_work(place, name)]
        if len(homes) > 1 and homes[0] != root:
            raise CourseError("import_two_folders", one="/".join(homes[0]), other="/".join(homes[1]))
        copies = [each for place in dict.fromkeys((root, *homes[:1])) for each in places[place].get(name, ())]
        if not copies:
            continue
        chosen = max(copies, key=lambda each: _preference(each, name, wanted[name]))
        shown = {each: names.get(each, each.name) for each in copies}
        names |= {each: f"{name}.orig" for each in copies if names.get(each) == name} | {chosen: name}
        if len(copies) > 1 or shown[chosen] != name or chosen.parts[:-1] != root:
            sent = ", ".join(sorted(shown.values()))
            result.notes.append(told("import_renamed", name=name, chosen=shown[chosen], sent=sent))
    return names


def _preference(entry: Member, name: str, stub: bytes | None) -> tuple[object, ...]:
    """Work before an untouched stub, then the right name, then the latest copy."""
    numbers = [int(digits) for digits in re.findall(r"\d{1,9}", entry.parts[-1])]
    return _is_written(entry, stub), entry.parts[-1] == name, numbers, entry.parts[-1]


def _read(result: Tidied, names: Mapping[Member, str], wanted: Mapping[str, bytes | None]) -> None:
    """The graded files first and then the small ones, so that a data set cannot crowd out an answer."""
    room, folders = (
        HAND_IN_BYTES,
        {name[:at] for name in names.values() for at, c in enumerate(name) if c == "/"},
    )
    for entry, name in sorted(names.items(), key=lambda pair: (pair[1] not in wanted, pair[0].size)):
        if name.partition("/")[0] in (TIMESTAMP, SECRET, NOT_COLLECTED):
            continue
        clashes = (
            name in result.files
            or (name in folders and name not in wanted)
            or name.partition("/")[0] in result.files
        )
        if entry.size > room or len(result.files) >= HAND_IN_FILES or len(name) > 500 or clashes:
            result.refused.append(name)
        else:
            result.files[name] = entry.read()
            room -= entry.size
    if result.refused:
        result.notes.append(f"{', '.join(result.refused[:10])}: {told('import_too_large')}")
