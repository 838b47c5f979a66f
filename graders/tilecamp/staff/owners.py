"""Whose is each file in an LMS's download, or in a folder of clones? A doubt is never settled by guessing."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tilecamp.classroom.course import told
from tilecamp.staff.archives import PACKED, UNREADABLE, Entry
from tilecamp.tools.grids import plain

CANVAS = re.compile(r"(?P<label>(?P<name>[^\W\d_]*)_(?:LATE_|late_)?(?P<id>\d+))_\d{3,}_(?P<rest>.+)")
MOODLE = re.compile(r"(?P<label>(?P<name>.+?)_\d+)_assignsubmission_[a-z]+_?(?P<rest>.*)")
LONG_NUMBER = 6
"""Canvas's own id for one student may by chance be another's id here, if it has fewer digits."""
WRAPPERS = 3
"""How many folders, such as one for each section, may lie above the students' own."""


@dataclass
class Sorted:
    files: dict[str, list[Entry]] = field(default_factory=dict)
    """Each student's files, named from their own folder down."""
    labels: dict[str, str] = field(default_factory=dict)
    """What each student's hand-in is called in the source."""
    unmatched: dict[str, str] = field(default_factory=dict)
    """For each name in the source, why it is nobody's."""


class Roster:
    def __init__(self, students: Sequence[Any]) -> None:
        self._by_id: dict[str, set[str]] = defaultdict(set)
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._by_lms_id = {each.lms_user_id: each.id for each in students if each.lms_user_id}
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
        return (numbered & namesakes or numbered | namesakes) - {*self._by_lms_id.values()}

    def in_moodle(self, name: str) -> set[str]:
        """All of the name must fit: Li Ming is not the student whose id is `li`. Some sites add the id."""
        # A roster's `张三` is Moodle's `三 张`, and the site decides which name comes first.
        words = name.split()
        orders = (plain("".join(words[at:] + words[:at])) for at in range(len(words)))
        named = {student for order in orders for student in self._by_name.get(order, ())}
        whole = named or self._by_id.get(name.casefold())
        return whole or (self.named(name) if re.search(r"\d", name) else set())

    def named(self, text: str) -> set[str]:
        """Those whose id or full name stands in the text as whole words. The two must not disagree."""
        text = text.casefold()
        words = [match.span() for match in re.finditer(r"[a-z0-9]+|[^\Wa-z0-9_]+", text)][:40]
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

    def within(self, entries: Sequence[Entry]) -> set[str]:
        """Those after whom a folder or an archive among these files is named."""
        paths = (each.parts if each.name.lower().endswith(PACKED) else each.parts[:-1] for each in entries)
        parts = {part for path in paths for part in path[:WRAPPERS]}
        return {min(fitting) for fitting in map(self.named, parts) if len(fitting) == 1}


def _claim(entry: Entry, roster: Roster, given: Mapping[str, str]) -> tuple[str, set[str], tuple[str, ...]]:
    """The name of the hand-in that holds a file, the students that it fits, and the file's path in it."""
    for depth, part in enumerate(entry.parts[: WRAPPERS + 1]):
        above, below = entry.parts[:depth], entry.parts[depth + 1 :]
        label, rest, final = part, "" if below else part, True
        if moodle := MOODLE.fullmatch(part):
            label, rest, students = moodle["label"], moodle["rest"], roster.in_moodle(moodle["name"])
        elif canvas := CANVAS.fullmatch(part):
            label, rest = canvas["label"], canvas["rest"]
            students = roster.in_canvas(canvas["name"], canvas["id"])
        else:
            students, final = roster.named(part if below else part.rpartition(".")[0] or part), False
        name = "/".join((*above, label))
        if name in given:
            return name, {given[name]}, (*filter(None, [rest]), *below)
        if students or final:
            loose = not final and not below and not part.lower().endswith((*PACKED, *UNREADABLE))
            if loose and len(students) == 1:
                name = "/".join((*above, f"*{min(students)}*"))
            return name, students, (*filter(None, [rest]), *below)
    return "", set(), entry.parts


def sort_out(entries: Sequence[Entry], students: Sequence[Any], given: Mapping[str, str]) -> Sorted:
    """`given` settles names by hand: it maps a name, as `unmatched` lists it, to a student."""
    roster, result = Roster(students), Sorted()
    claims: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    lost, wrappers, certain = [], {""}, {*given}
    for entry in entries:
        name, fitting, parts = _claim(entry, roster, given)
        above = name.split("/")[:-1]
        wrappers |= {"/".join(above[: depth + 1]) for depth in range(len(above))}
        if name and any(form.fullmatch(entry.parts[len(above)]) for form in (CANVAS, MOODLE)):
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
    for student, hand_ins in sorted(claims.items()):
        chosen = [name for name in hand_ins if name in given] or list(hand_ins)
        # A section's folder may bear a student's name, and a pair may hand in together.
        others = roster.within(hand_ins[chosen[0]]) - {student}
        if len(chosen) == 1 and chosen[0] not in certain and others:
            why = told("import_holds_others", student=student, others=", ".join(sorted(others)))
            result.unmatched[chosen[0]] = why
            continue
        if len(chosen) == 1:
            result.labels[student], result.files[student] = chosen[0], hand_ins.pop(chosen[0])
        result.unmatched |= dict.fromkeys(hand_ins, told("import_one_of_several", student=student))
    return result
