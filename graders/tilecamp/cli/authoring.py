"""`tilecamp build`, `tilecamp new` and `tilecamp verify`."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tilecamp.cli.parsing import add_command, add_device
from tilecamp.cli.wording import help_text
from tilecamp.exercises.built_in import BUILT_IN
from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.exercises.local import load_masters
from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.syllabus import Syllabus, exercise_in, find_syllabus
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
        help_text("help_build"),
        "tilecamp build --example >> tilecamp.toml\n  tilecamp build --dry-run\n\n"
        + help_text("help_build_status"),
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--dry-run", action="store_true", help=help_text("help_build_dry_run"))
    choice.add_argument("--apply", action="store_true", help=help_text("help_build_apply"))
    choice.add_argument("--example", action="store_true", help=help_text("help_build_example"))
    parser.add_argument("--course", metavar="DIR", default=".", help=help_text("help_course"))

    summary = help_text("help_new")
    parser = add_command(commands, "new", _new, summary, "tilecamp new tl_gelu --task extra")
    parser.add_argument("id", metavar="ID", help=help_text("help_new_id"))
    parser.add_argument("--task", metavar="TASK", required=True, help=help_text("help_new_task"))
    languages = list(kernel_languages())
    parser.add_argument("--language", choices=languages, default=languages[0])
    parser.add_argument("--course", metavar="DIR", default=".", help=help_text("help_course"))

    parser = add_command(
        commands,
        "verify",
        _verify,
        help_text("help_verify"),
        "tilecamp verify task2\n\n" + help_text("help_verify_status"),
    )
    parser.add_argument("names", metavar="TASK_OR_ID", nargs="*", help=help_text("help_verify_names"))
    parser.add_argument(
        "--masters",
        metavar="DIR",
        type=Path,
        default=Path("solutions"),
        help=help_text("help_verify_masters"),
    )
    add_device(parser, help_text("help_verify_device"))
    parser.add_argument(
        "--seed", metavar="N", type=int, default=DEFAULT_SEED, help=help_text("help_verify_seed")
    )
    parser.add_argument("--only", metavar="NAME", help=help_text("help_verify_only"))
    parser.add_argument("--jobs", metavar="N", type=int, default=1, help=help_text("help_verify_jobs"))
    parser.add_argument("--findings", action="store_true", help=help_text("help_verify_findings"))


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
