"""`tilecamp build`, `tilecamp new` and `tilecamp verify`."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tilecamp.cli.parsing import add_command, add_device
from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.exercises.local import load_masters
from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.syllabus import BUILT_IN, Syllabus, exercise_in, find_syllabus
from tilecamp.languages.interface import kernel_languages
from tilecamp.messages import preferred_language
from tilecamp.records.errors import UserError
from tilecamp.show.text import device_line, findings_text, points_text
from tilecamp.student.runners.local import student_conditions
from tilecamp.tools.common import shared_pool


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "build",
        _build,
        "make the masters, the students' copies and the gradebook agree with tilecamp.toml",
        "tilecamp build --example >> tilecamp.toml\n  tilecamp build --dry-run\n\n"
        "exit status: 0 built; 1 it waits for --apply, or a hand-in could not be graded; 2 a mistake",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--dry-run", action="store_true", help="say what would change, and change nothing")
    choice.add_argument("--apply", action="store_true", help="build even if marks change")
    choice.add_argument("--example", action="store_true", help="print the built-in course's [[task]] tables")
    parser.add_argument("--course", metavar="DIR", default=".", help="the course's folder, if not this one")

    summary = "start an exercise of your own in your course's folder"
    parser = add_command(commands, "new", _new, summary, "tilecamp new tl_gelu --task extra")
    parser.add_argument("id", metavar="ID", help="also the name of its file and its function")
    parser.add_argument("--task", metavar="TASK", required=True, help="a new task, or one not yet graded")
    languages = list(kernel_languages())
    parser.add_argument("--language", choices=languages, default=languages[0])
    parser.add_argument("--course", metavar="DIR", default=".", help="the course's folder, if not this one")

    parser = add_command(
        commands,
        "verify",
        _verify,
        "prove that reference answers pass, and that stubs and known mistakes fail",
        "tilecamp verify task2\n\nexit status: 0 all as it must be; 1 something is not; 2 wrong usage",
    )
    parser.add_argument("names", metavar="TASK_OR_ID", nargs="*", help="all exercises, if none is named")
    parser.add_argument(
        "--masters", metavar="DIR", type=Path, default=Path("solutions"), help="the default is solutions"
    )
    add_device(parser, "cpu is the simulator")
    parser.add_argument("--seed", metavar="N", type=int, default=DEFAULT_SEED, help="draw other cases")
    parser.add_argument("--only", metavar="NAME", help="just the reference, the stub or the mistake so named")
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=int,
        default=1,
        help="answers at once; 0 fits it to the cores and the memory",
    )
    parser.add_argument("--findings", action="store_true", help="show what a student would be told")


def _build(options: argparse.Namespace) -> int:
    if options.example:
        text = BUILT_IN.read_text("utf-8")
        print(f"\n{text[text.index('[[task]]') :]}", end="")
        return 0
    from tilecamp.classroom.authoring.build import build
    from tilecamp.classroom.staff_course import StaffCourse

    result = build(StaffCourse(options.course), options.dry_run, options.apply)
    print(result)
    return 0 if result.complete and (result.applied or options.dry_run) else 1


def _new(options: argparse.Namespace) -> int:
    from tilecamp.classroom.authoring.build import build
    from tilecamp.classroom.authoring.built import is_built
    from tilecamp.classroom.authoring.new_exercise import new_exercise
    from tilecamp.classroom.course import told
    from tilecamp.classroom.staff_course import StaffCourse

    staff_course = StaffCourse(options.course)
    for path in new_exercise(staff_course, options.id, options.task, options.language):
        print(os.path.relpath(path))
    if not is_built(staff_course.course):
        print(told("new_next", id=options.id, task=options.task))
        return 0
    try:
        print(build(StaffCourse(options.course)))
    except UserError as error:
        # The syllabus may name further exercises that are still to be made.
        print(told("new_not_built", reason=error))
    print(told("new_next_built", id=options.id))
    return 0


def _named(syllabus: Syllabus, name: str) -> list[Exercise]:
    """A task's exercises, or one exercise as the first task that has it sets it."""
    if name in syllabus.entries:
        return list(syllabus.whole_plan(name).exercises)
    task = next((each.name for each in syllabus.entries.values() if name in each.exercises), None)
    return [(task and syllabus.whole_plan(task).exercise(name)) or exercise_in(Path(), name)]


def _verify(options: argparse.Namespace) -> int:
    from tilecamp.classroom.authoring.verify import claims
    from tilecamp.classroom.course import CourseError, told
    from tilecamp.sandbox.capacity import default_jobs

    load_masters(options.masters)
    syllabus = find_syllabus(options.masters)
    exercises = [each for name in options.names or syllabus.entries for each in _named(syllabus, name)]
    wanted = [
        claim
        for exercise in exercises
        for claim in claims(exercise, options.masters / exercise.task)
        if options.only in (None, claim.name)
    ]
    if not wanted:
        raise CourseError("verify_no_such_answer", name=options.only)
    conditions, language = student_conditions(Path(), options.device, options.seed), preferred_language()
    print(device_line(conditions.device, language), flush=True)
    pool, objections = shared_pool(), 0
    with ThreadPoolExecutor(max(options.jobs, 0) or default_jobs(conditions.card is not None)) as threads:
        results = threads.map(lambda claim: claim.judge(pool, conditions), wanted)
        for claim, result in zip(wanted, results, strict=True):
            objection = claim.objection(result)
            objections += bool(objection)
            score = f"{result.verdict} {points_text(result.points, result.max_points)}"
            line = "verify_line_bad" if objection else "verify_line_ok"
            print(told(line, id=result.id, name=claim.name, score=score, why=objection), flush=True)
            if result.findings and (objection or options.findings):
                print(findings_text(result.findings, result.id, language, bool(objection)), end="\n\n")
    print(told("verify_summary", good=len(wanted) - objections, count=len(wanted)))
    return 1 if objections else 0
