"""The totals of a whole class."""

from collections.abc import Collection
from typing import Any

from tilecamp.classroom.grading.totals import Total, students_of, total
from tilecamp.classroom.staff_course import StaffCourse


def totals(staff_course: StaffCourse, book: Any, tasks: Collection[str]) -> list[Total]:
    """Of the named tasks, or of every task that has a hand-in."""
    course = staff_course.course
    with_work = (
        name
        for name in course.task_names()
        if course.students("submitted", name) or course.students("autograded", name)
    )
    of_tasks = (staff_course.records(book, staff_course.task(name)) for name in tasks or with_work)
    return [total(records, student) for records in of_tasks for student in sorted(students_of(records))]
