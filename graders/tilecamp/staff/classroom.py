"""The staff's commands as a Python object."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from tilecamp.staff import by_hand
from tilecamp.staff.class_report import write_class_report
from tilecamp.staff.explaining import Explanation, explain
from tilecamp.staff.exports import export
from tilecamp.staff.hand_ins import HandInImport, import_hand_ins
from tilecamp.staff.office import Office
from tilecamp.staff.regrading import Regrade, regrade
from tilecamp.staff.roster import RosterImport, import_roster
from tilecamp.staff.totals import Total, totals

File = str | os.PathLike[str]


def _several(names: Collection[str]) -> Collection[str]:
    return [names] if isinstance(names, str) else names


class Classroom:
    """A folder that `tilecamp init --instructor` laid out. A request that cannot be met raises ValueError.

    `who` is written in the history beside the account's name, for staff who share an account.
    """

    def __init__(self, folder: File = ".", *, who: str | None = None) -> None:
        self._folder, self._who = Path(folder).resolve(), who
        Office(self._folder)

    @property
    def _office(self) -> Office:
        """Opened afresh, so that an edit to the settings counts at once."""
        return Office(self._folder)

    def import_roster(
        self, file: File, *, id_column: str | None = None, dry_run: bool = False
    ) -> RosterImport:
        """Add and update students from a CSV, TSV or xlsx file. Nobody is removed."""
        return import_roster(self._office, Path(file), id_column, dry_run)

    def import_hand_ins(
        self,
        task: str,
        source: File,
        *,
        match: Mapping[str, str] | None = None,
        at: str | None = None,
        update: bool = False,
        dry_run: bool = False,
    ) -> HandInImport:
        """Take hand-ins from a zip or a folder. `match` maps a name that was left out to its student."""
        return import_hand_ins(self._office, task, Path(source), match or {}, at, update, dry_run)

    def regrade(
        self,
        task: str,
        *,
        students: Collection[str] = (),
        exercises: Collection[str] = (),
        only: Collection[str] = (),
        why: str = "",
        dry_run: bool = False,
    ) -> Regrade:
        """`only` holds any of "failed", "ungraded" and "changed". All but a dry run need a `why`."""
        chosen = (_several(students), _several(exercises), _several(only))
        return regrade(self._office, task, *chosen, why, self._who, dry_run)

    def mark(
        self,
        student: str,
        task: str,
        cell: str,
        points: float | None,
        *,
        why: str,
        comment: str | None = None,
    ) -> int:
        """Give a manual mark, or take it away with None. Returns the change's number."""
        return by_hand.give_mark(self._office, student, task, cell, points, comment, why, self._who)

    def extend(self, student: str, task: str, days: float, *, why: str) -> int:
        """Set an extension, before or after the work arrives. Returns the change's number."""
        return by_hand.extend(self._office, student, task, days, why, self._who)

    def undo(self, change: int, *, why: str) -> int:
        """Put back what a change altered. Returns the number of this new change."""
        return by_hand.undo(self._office, change, why, self._who)

    def history(
        self, *, task: str | None = None, student: str | None = None, change: int | None = None
    ) -> list[str]:
        """Each change in words, oldest first."""
        office = self._office
        return list(by_hand.history(office, task and office.task(task).name, student, change))

    def explain(self, student: str, task: str, *, rerun: bool = True) -> Explanation:
        return explain(self._office, student, task, rerun)

    def totals(self, tasks: Collection[str] = ()) -> list[Total]:
        """One for each student and task. The default is every task that has a hand-in."""
        office = self._office
        with office.gradebook() as book:
            return totals(office, book, _several(tasks))

    def export(
        self,
        file: File,
        *,
        format: str | None = None,
        tasks: Collection[str] = (),
        missing_as_zero: bool = False,
    ) -> list[Total]:
        """`format` is "csv", "xlsx", "canvas" or "moodle". The default follows the file's suffix."""
        return export(self._office, Path(file), format, _several(tasks), missing_as_zero)

    def report(self, task: str, file: File, *, public: bool = False) -> None:
        """Write the class's page. A public one names no student and shows no code."""
        write_class_report(self._office, task, Path(file), public)
