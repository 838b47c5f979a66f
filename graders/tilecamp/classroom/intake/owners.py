"""Whose is each file in an LMS's download, or in a folder of clones? A doubt is never settled by guessing."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from tilecamp.classroom.course import told
from tilecamp.classroom.grading.groups import Groups
from tilecamp.classroom.grading.unread import is_archive
from tilecamp.classroom.intake.archives import PACKED, Member
from tilecamp.formats.grids import is_letter, plain

CANVAS = re.compile(r"(?P<label>(?P<name>[^_\s]*)_(?:LATE_|late_)?(?P<id>\d+))_\d{3,}_(?P<rest>.+)")
MOODLE = re.compile(r"(?P<label>(?P<name>.+?)_\d+)_assignsubmission_[a-z]+_?(?P<rest>.*)")
BLACKBOARD = re.compile(r"(?P<label>(?P<names>.+)_attempt_\d{4}(?:-\d\d){5})(?:\.txt|_(?P<rest>.+))")
RECEIPT = "receipt.txt"
"""Blackboard puts one beside each hand-in, with the time and the student's comments."""
LONG_NUMBER = 6
"""Canvas's own id for one student may by chance be another's id here, if it has fewer digits."""
WRAPPERS = 3
"""How many folders, such as one for each section, may lie above the students' own."""


@dataclass
class Sorted:
    files: dict[str, list[Member]] = field(default_factory=dict)
    """Each student's files, named from their own folder down."""
    labels: dict[str, str] = field(default_factory=dict)
    """What each student's hand-in is called in the source."""
    unmatched: dict[str, str] = field(default_factory=dict)
    """For each name in the source, why it is nobody's."""
    unused: list[str] = field(default_factory=list)
    """The names that were settled by hand, and that the source does not hold."""


@dataclass(frozen=True)
class Claim:
    name: str
    """Of the hand-in that holds a file. Empty if no part of the file's path fits anyone."""
    students: set[str]
    parts: tuple[str, ...]
    """The file's path in the hand-in."""
    from_lms: bool = False


def _words(text: str) -> list[tuple[int, int]]:
    """Where each word starts and stops. A change between ASCII and another script ends one too."""
    spans, start = [], 0
    for kind, run in itertools.groupby(text, lambda char: is_letter(char) and 1 + char.isascii()):
        stop = start + len(list(run))
        spans += [(start, stop)] * bool(kind)
        start = stop
    return spans


class Roster:
    def __init__(self, students: Sequence[Any], groups: Groups) -> None:
        self._groups = groups
        self._by_id: dict[str, set[str]] = defaultdict(set)
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._by_lms_id = {each.lms_user_id: each.id for each in students if each.lms_user_id}
        self.named = cache(self._named)
        for each in students:
            first, last = each.first_name or "", each.last_name or ""
            self._by_id[each.id.casefold()].add(each.id)
            for name in filter(None, map(plain, (first + last, last + first, each.email or ""))):
                self._by_name[name].add(each.id)

    def in_canvas(self, name: str, number: str) -> set[str]:
        if number in self._by_lms_id:
            return {self._by_lms_id[number]}
        # A namesake whose Canvas id is known to be another is not this student.
        namesakes = self._by_name.get(plain(name), set()) or self._by_id.get(name.casefold(), set())
        numbered = self._by_id.get(number, set()) if len(number) >= LONG_NUMBER else set()
        students = (numbered & namesakes or numbered | namesakes) - {*self._by_lms_id.values()}
        return students or self._as_one(set(), self._group(name))

    def is_canvas(self, name: str, number: str) -> bool:
        """`hw2-s1024_1_2027_solution.py` has the form of Canvas's names, and none of their meaning."""
        worded = all(is_letter(char) and not char.isdigit() for char in name)
        return worded or plain(name) in self._by_name or bool(self.in_canvas(name, number))

    def in_blackboard(self, names: str) -> tuple[str, set[str]]:
        """From `TITLE_USERNAME`, either of which may hold underscores, the title and the students."""
        for at in (at for at, char in enumerate(names) if char == "_"):
            if students := self._by_id.get(names[at + 1 :].casefold()):
                return names[:at], students
        title, _, username = names.rpartition("_")
        return title, self._by_name.get(plain(username), set())

    def in_moodle(self, name: str) -> set[str]:
        """A group's hand-in is named `GROUP`, or by older sites `GROUP-STUDENT` for each member."""
        for at in (at for at, char in enumerate(name) if char == "-"):
            if senders := self._student_in_moodle(name[at + 1 :]) & self._group(name[:at]):
                return senders
        return self._as_one(self._student_in_moodle(name), self._group(name))

    def _student_in_moodle(self, name: str) -> set[str]:
        """All of the name must fit: Li Ming is not the student whose id is `li`. Some sites add the id."""
        # A roster's `张三` is Moodle's `三 张`, and the site decides which name comes first.
        words = name.split()
        orders = (plain("".join(words[at:] + words[:at])) for at in range(len(words)))
        named = {student for order in orders for student in self._by_name.get(order, ())}
        whole = named or self._by_id.get(name.casefold())
        return whole or (self.named(name) if re.search(r"\d", name) else set())

    def _named(self, text: str) -> set[str]:
        """Those whose id or full name stands in the text as whole words. The two must not disagree."""
        text = text.casefold()
        words = _words(text)[:40]
        spans = [(start, stop) for at, (start, _) in enumerate(words) for _, stop in words[at:]]
        # The 1 of `solution (1)` or `week-1` is nobody's id.
        spans = [(a, b) for a, b in spans if text[a:b] == text or not re.fullmatch(r"\d\d?", text[a:b])]
        found = []
        for table, key in ((self._by_id, str), (self._by_name, plain)):
            hits = [(start, stop) for start, stop in spans if key(text[start:stop]) in table]
            # `li-wei` holds `li`, and is not li's.
            whole = [
                one for one in hits if not any(b != one and b[0] <= one[0] < one[1] <= b[1] for b in hits)
            ]
            found.append({student for start, stop in whole for student in table[key(text[start:stop])]})
        by_id, by_name = found
        return by_id if by_id & by_name else by_id | by_name

    def members(self, student: str) -> set[str]:
        return next(({*each} for each in self._groups.values() if student in each), {student})

    def owners(self, text: str) -> set[str]:
        """Those that the text names. One member stands for a group, named as such or by its members."""
        return self._as_one(self.named(text), self._group(text))

    def _group(self, text: str) -> set[str]:
        """The members of the group that has this name."""
        return {each for name, group in self._groups.items() if plain(name) == plain(text) for each in group}

    def _as_one(self, named: set[str], group: set[str]) -> set[str]:
        """One member, if all of these work together. Otherwise all of them, which is a doubt."""
        students = named | group
        return {min(named or group)} if students and students <= self.members(min(students)) else students

    def within(self, entries: Sequence[Member]) -> set[str]:
        """Those after whom a folder or an archive among these files is named."""
        paths = (each.parts if each.name.lower().endswith(PACKED) else each.parts[:-1] for each in entries)
        parts = {part for path in paths for part in path[:WRAPPERS]}
        return {min(fitting) for fitting in map(self.named, parts) if len(fitting) == 1}


def _claim(entry: Member, roster: Roster, given: Mapping[str, str]) -> Claim:
    for depth, part in enumerate(entry.parts[: WRAPPERS + 1]):
        above, below = entry.parts[:depth], entry.parts[depth + 1 :]
        label, rest, from_lms = part, ["" if below else part], True
        if moodle := MOODLE.fullmatch(part):
            label, rest, students = moodle["label"], [moodle["rest"]], roster.in_moodle(moodle["name"])
        elif blackboard := BLACKBOARD.fullmatch(part):
            title, students = roster.in_blackboard(blackboard["names"])
            label, rest = blackboard["label"], [title, blackboard["rest"] or RECEIPT]
        elif (canvas := CANVAS.fullmatch(part)) and roster.is_canvas(canvas["name"], canvas["id"]):
            label, rest = canvas["label"], [canvas["rest"]]
            students = roster.in_canvas(canvas["name"], canvas["id"])
        else:
            students, from_lms = roster.owners(part if below else part.rpartition(".")[0] or part), False
        name, parts = "/".join((*above, label)), (*filter(None, rest), *below)
        if name not in given and len(students) == 1 and not (from_lms or below or is_archive(part)):
            # A student's loose files are one hand-in.
            name = "/".join((*above, f"*{min(students)}*"))
        if name in given:
            return Claim(name, {given[name]}, parts, from_lms)
        if students or from_lms:
            return Claim(name, students, parts, from_lms)
    return Claim("", set(), entry.parts)


def _together(hand_ins: Mapping[str, list[Member]]) -> list[Member]:
    """Several names that were given to one student. Loose files lie side by side, and folders stay apart."""
    joined = []
    for name, entries in hand_ins.items():
        for entry in entries:
            loose = entry.parts == (name.rpartition("/")[2],)
            joined.append(entry if loose else replace(entry, parts=(*name.split("/"), *entry.parts)))
    return joined


def sort_out(
    entries: Sequence[Member], students: Sequence[Any], given: Mapping[str, str], groups: Groups
) -> Sorted:
    """`given` settles names by hand: it maps a name, as `unmatched` lists it, to a student."""
    roster, result = Roster(students, groups), Sorted()
    claims: dict[str, dict[str, list[Member]]] = defaultdict(lambda: defaultdict(list))
    lost, wrappers, certain = [], {""}, {*given}
    for entry in entries:
        claim = _claim(entry, roster, given)
        name, fitting, parts = claim.name, claim.students, claim.parts
        above = name.split("/")[:-1]
        wrappers |= {"/".join(above[: depth + 1]) for depth in range(len(above))}
        if claim.from_lms:
            certain.add(name)
        if len(fitting) == 1:
            claims[min(fitting)][name].append(replace(entry, parts=parts))
        elif fitting:
            result.unmatched[name] = told("import_fits_several", students=", ".join(sorted(fitting)))
        elif name:
            result.unmatched[name] = told("import_fits_nobody")
        else:
            lost.append(entry)
    for entry in lost:
        prefixes = ["/".join(entry.parts[: depth + 1]) for depth in range(len(entry.parts))]
        name = next((each for each in prefixes if each not in wrappers), entry.name)
        result.unmatched[name] = told(
            entry.refusal if entry.refusal == "import_escapes" else "import_fits_nobody"
        )
    result.unused = [name for name, student in given.items() if name not in claims.get(student, ())]
    for student, hand_ins in sorted(claims.items()):
        chosen = [name for name in hand_ins if name in given] or list(hand_ins)
        if len(chosen) > 1 and chosen[0] in given:
            result.labels[student] = " + ".join(chosen)
            result.files[student] = _together({name: hand_ins.pop(name) for name in chosen})
            result.unmatched |= dict.fromkeys(hand_ins, told("import_one_of_several", student=student))
            continue
        # A section's folder may bear a student's name, and a pair may hand in together.
        others = roster.within(hand_ins[chosen[0]]) - roster.members(student)
        if len(chosen) == 1 and chosen[0] not in certain and others:
            why = told("import_holds_others", student=student, others=", ".join(sorted(others)))
            result.unmatched[chosen[0]] = why
            continue
        if len(chosen) == 1:
            result.labels[student], result.files[student] = chosen[0], hand_ins.pop(chosen[0])
        result.unmatched |= dict.fromkeys(hand_ins, told("import_one_of_several", student=student))
    return result
