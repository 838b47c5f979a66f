"""Benchmark logs that several students handed in. Nobody loses points: who copied from whom is unknown."""

import logging
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from tilecamp.classroom.course import told
from tilecamp.classroom.grading.entering import TaskRecords
from tilecamp.classroom.grading.groups import members
from tilecamp.classroom.grading.marks import Mark
from tilecamp.classroom.grading.totals import readable_mark
from tilecamp.classroom.tasks import Task
from tilecamp.records.report import LogMark

SameLog = dict[str, tuple[str, ...]]
"""As `Mark.same_log`."""


def log_digests(task: Task, mark: Mark) -> list[tuple[str, str]]:
    """Pairs of a cell and a digest of its log."""
    results = ((part.cell, part.result(mark.report)) for part in task.parts)
    return [(cell, each) for cell, log in results if isinstance(log, LogMark) for each in log.identity]


def outdated_flags(records: TaskRecords) -> Iterator[tuple[str, SameLog]]:
    """Across the whole class, each student whose Mark names the wrong others, with the right ones."""
    course, task = records.course, records.task
    marks = (readable_mark(records, each) for each in course.students("autograded", task.name))
    found = [(mark.student, log_digests(task, mark), mark.same_log) for mark in marks if mark]
    owners: dict[tuple[str, str], set[str]] = defaultdict(set)
    for student, digests, _ in found:
        for key in digests:
            owners[key].add(student)
    for student, digests, stored in found:
        others: dict[str, set[str]] = defaultdict(set)
        for cell, digest in digests:
            others[cell] |= owners[cell, digest] - {*members(course, task.name, student)}
        same = {cell: tuple(sorted(students)) for cell, students in others.items() if students}
        if same != stored:
            yield student, same


def set_flags(records: TaskRecords, student: str, same: SameLog, log: logging.Logger) -> None:
    """The caller holds the task's lock."""
    if mark := readable_mark(records, student):
        records.commit(replace(mark, same_log=same))
        for cell, others in same.items():
            log.warning(told("class_same_log", student=student, cell=cell, others=", ".join(others)))
