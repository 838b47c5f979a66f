"""Several members' hand-ins in one import. Moodle gives each member a copy of what the group handed in."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from tilecamp.classroom.course import Course, CourseError, told
from tilecamp.classroom.grading.groups import members
from tilecamp.classroom.intake.owners import Sorted
from tilecamp.classroom.intake.tidying import WantedTask, tidy


def one_for_each_group(course: Course, task: WantedTask, found: Sorted) -> list[str]:
    """Take the copies out of `found`, and return whose they were.

    Hand-ins that differ are all left out, as two of one student's are.
    """
    sent: dict[Collection[str], list[str]] = defaultdict(list)
    for student in found.files:
        sent[members(course, task.name, student)].append(student)
    copies = []
    for students in (each for each in sent.values() if len(each) > 1):
        works = []
        for student in students:
            with suppress(CourseError, OSError):
                works.append(tuple(map(tidy(found.files[student], task).files.get, task.files)))
        agree = len(works) == len(students) and len(set(works)) == 1
        for student in students[1:] if agree else students:
            del found.files[student]
            if agree:
                copies.append(student)
            else:
                why = told("groups_import_differs", students=", ".join(students))
                found.unmatched[found.labels[student]] = why
    return copies
