"""Reading a roster as people save it, or as Canvas and Moodle export it."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tilecamp.classroom.course import CourseError, told, usable_id
from tilecamp.tools.grids import HEADING_ROWS, NOT_DATA, Grid, as_text, heading_key, plain, read_grids

ID_COLUMNS = (
    "student_id student_number student_no 学号 學號 学生学号 学籍号 学工号 学号/工号 matriculation_number",
    "sis_login_id",
    "sis_user_id",
    "id_number",
    "username login login_id netid 用户名 账号",
    "id user_id",
)
"""From the likeliest to be the id to the least: a bare ID is often a serial number, or Canvas's own."""
OTHER_COLUMNS = {
    "first_name": "first_name given_name forename 名 名字",
    "last_name": "last_name surname family_name 姓 姓氏",
    "name": "name full_name student student_name 姓名 学生姓名 学生 全名",
    "email": "email email_address mail 邮箱 电子邮箱 电子邮件 电子邮件地址",
    "lms_user_id": "lms_user_id canvas_user_id",
}
NOT_STUDENTS = {plain(text) for text in ("Points Possible", "Student, Test", "Test Student", "测试学生")}
TOTALS = re.compile(
    r"(grand |sub)?totals?\b.*|sum:?[\d. ]*|(合计|总计|共计|小计|总人数|共 ?\d+ ?人).*", re.IGNORECASE
)
NOT_IN_IDS = re.compile(r"[/\\:*?|\[\]+,;\s]|\.\.|^[-~=]")
"""Each means something in a path, a pattern, the exchange's file names or a command line."""
MOST_PROBLEMS = 30

_RANKS = {plain(name): rank for rank, names in enumerate(ID_COLUMNS) for name in names.split()}
_FIELDS = {plain(name): field for field, names in OTHER_COLUMNS.items() for name in names.split()}


@dataclass(frozen=True)
class Enrolment:
    id: str
    details: Mapping[str, str]
    """Fields of nbgrader's Student. What the file leaves empty is absent."""
    place: str


@dataclass(frozen=True)
class RosterFile:
    students: tuple[Enrolment, ...]
    notes: tuple[str, ...]
    """Which column gave the ids, and what was passed over."""


class RosterError(ValueError):
    """Every fault in the file, one on a line."""

    def __init__(self, problems: list[str]) -> None:
        more = [told("roster_more", count=len(problems) - MOST_PROBLEMS)] * (len(problems) > MOST_PROBLEMS)
        super().__init__("\n  ".join([told("roster_refused"), *problems[:MOST_PROBLEMS], *more]))


def read_roster(path: Path, id_column: str | None = None) -> RosterFile:
    """Every sheet that has a column of ids. Raises ValueError, naming each bad row."""
    ranks = {heading_key(id_column): 0} if id_column else _RANKS

    def find_heading(grid: Grid) -> int | None:
        top = [{heading_key(as_text(cell)) for cell in row} for row in grid[:HEADING_ROWS]]
        fitting = [number for number, keys in enumerate(top) if keys & ranks.keys()]
        return max(fitting, key=lambda number: len(top[number] & {*_RANKS, *_FIELDS}), default=None)

    students: list[Enrolment] = []
    notes: list[str] = []
    problems: list[str] = []
    grids = read_grids(path, find_heading)
    starts = {title: find_heading(grid) for title, grid in grids.items()}
    if all(start is None for start in starts.values()):
        raise CourseError("roster_no_ids", path=path, names=id_column or "ID, Student ID, Username, 学号")
    for title, start in starts.items():
        name = f"{path.name}[{title}]" if title else path.name
        if start is not None:
            students += _Sheet(name, grids[title], start, ranks, notes, problems).students()
        elif any(as_text(cell) for row in grids[title] for cell in row):
            notes.append(told("roster_other_sheet", place=name))
    first: dict[str, Enrolment] = {}
    for student in students:
        if (other := first.setdefault(likeness(student.id), student)) is not student:
            values = {"id": student.id, "other": other.id, "before": other.place}
            problems.append(told("roster_duplicate", place=student.place, **values))
    if problems:
        raise RosterError(problems)
    if not students:
        raise CourseError("roster_empty", path=path)
    return RosterFile(tuple(students), tuple(notes))


def likeness(student: str) -> str:
    """Ids that differ only in letter case or leading zeros are most likely one student's."""
    return student.casefold().lstrip("0")


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _id_text(text: str) -> str:
    """Without what people and spreadsheets add to keep an id as text, or by taking it for a number."""
    text = unicodedata.normalize("NFKC", text).strip()
    return re.sub(r"""^="(.*)"$|^['`](\d+)$|^(\d+)\.0+$""", lambda m: m[1] or m[2] or m[3] or "", text)


@dataclass
class _Sheet:
    name: str
    grid: Grid
    start: int
    ranks: Mapping[str, int]
    notes: list[str]
    problems: list[str]

    def students(self) -> Iterator[Enrolment]:
        headings = [as_text(cell) for cell in self.grid[self.start]]
        keys = [heading_key(heading) for heading in headings]
        rows = list(self._rows(keys))
        column = self._id_column(headings, keys, rows)
        self.notes.append(told("roster_id_column", place=self.name, column=headings[column]))
        fields = {_FIELDS[key]: at for at, key in reversed(list(enumerate(keys))) if key in _FIELDS}
        if "id" in keys and {"sisloginid", "sisuserid"} & {*keys}:
            fields["lms_user_id"] = keys.index("id")
        for place, cells in rows:
            student = _id_text(cells[column])
            details = {field: _tidy(cells[at]) for field, at in fields.items() if cells[at]}
            if not student and not details:
                self.notes.append(told("roster_skipped", place=place, text=" ".join(cells)[:60]))
            elif problem := _problem(student, details):
                self.problems.append(told(problem, place=place, id=student, column=headings[column]))
            else:
                yield Enrolment(student, _with_names(details), place)

    def _rows(self, keys: list[str]) -> Iterator[tuple[str, list[str]]]:
        for number, row in enumerate(self.grid[self.start + 1 :], self.start + 2):
            cells, place = [as_text(cell) for cell in row], f"{self.name}:{number}"
            filled = [text for text in cells if text]
            if not filled or [*map(heading_key, cells)][: len(keys)] == keys:
                continue
            remark = len(filled) == 1 and filled[0].startswith(NOT_DATA)
            if remark or plain(filled[0]) in NOT_STUDENTS or TOTALS.fullmatch(" ".join(filled)):
                self.notes.append(told("roster_skipped", place=place, text=filled[0][:60]))
            elif any(cells[len(keys) :]):
                self.problems.append(told("roster_extra_cells", place=place))
            else:
                yield place, cells + [""] * (len(keys) - len(cells))

    def _id_column(self, headings: list[str], keys: list[str], rows: list[tuple[str, list[str]]]) -> int:
        """The likeliest column that is not wholly empty."""
        known = [at for at, key in enumerate(keys) if key in self.ranks]
        used = [at for at in known if any(cells[at] for _, cells in rows)]
        if rows and not used:
            raise CourseError("roster_ids_empty", place=self.name, column=headings[known[0]])
        best, *others = sorted(used or known, key=lambda at: self.ranks[keys[at]])
        if others and self.ranks[keys[others[0]]] == self.ranks[keys[best]]:
            raise CourseError(
                "roster_two_ids", place=self.name, one=headings[best], other=headings[others[0]]
            )
        return best


def _problem(student: str, details: Mapping[str, str]) -> str | None:
    if not student:
        return "roster_id_missing"
    if re.fullmatch(r"\d[.,]\d+E\+?\d+|\d{15}0{3,}", student, re.IGNORECASE):
        return "roster_id_rounded"
    if not usable_id(student) or NOT_IN_IDS.search(student) or len(student.encode()) > 200:
        return "roster_id_unusable"
    return "roster_too_long" if any(len(text) > 128 for text in details.values()) else None


def _with_names(details: dict[str, str]) -> dict[str, str]:
    """Only a comma says where a full name divides. Otherwise all of it is kept as the last name."""
    whole = details.pop("name", "")
    if whole and not {"first_name", "last_name"} & details.keys():
        last, _, first = whole.partition(",")
        return {**details, "last_name": last.strip(), "first_name": first.strip()}
    return details
