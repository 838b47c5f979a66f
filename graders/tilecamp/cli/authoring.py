"""`tilecamp new` and `tilecamp verify`."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tilecamp.cli.parsing import add_command
from tilecamp.exercises import EXERCISES, of_task
from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.exercises.local import load_masters
from tilecamp.messages import preferred_language
from tilecamp.settings import DEVICES
from tilecamp.show.text import device_line, findings_text, points_text
from tilecamp.student.checking import exercise_named, student_conditions
from tilecamp.tools.common import shared_pool


def add_commands(commands: Any) -> None:
    summary = "start an exercise of your own in your course's folder"
    parser = add_command(commands, "new", _new, summary, "tilecamp new tl_gelu --task task12")
    parser.add_argument("id", metavar="ID", help="also the name of its file and its function")
    parser.add_argument("--task", metavar="TASK", required=True, help="a new task, or one not yet graded")
    parser.add_argument("--language", choices=["tilelang", "ninetoothed"], default="tilelang")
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
    parser.add_argument("--device", choices=DEVICES, help="cpu is the simulator")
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


def _new(options: argparse.Namespace) -> int:
    from tilecamp.classroom.course import told
    from tilecamp.staff.new_exercise import new_exercise
    from tilecamp.staff.office import Office

    for path in new_exercise(Office(options.course), options.id, options.task, options.language):
        print(os.path.relpath(path))
    print(told("new_next", id=options.id, task=options.task))
    return 0


def _verify(options: argparse.Namespace) -> int:
    from tilecamp.classroom.course import CourseError, told
    from tilecamp.classroom.verify import claims
    from tilecamp.workers.capacity import default_jobs

    load_masters(options.masters)
    named = [each for name in options.names for each in of_task(name) or [exercise_named(name)]]
    wanted = [
        claim
        for exercise in named or EXERCISES.values()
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
