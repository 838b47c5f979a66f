"""The commands of instructors and TAs. Each is a method of `Classroom`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tilecamp.cli.parsing import add_command
from tilecamp.cli.wording import help_text
from tilecamp.messages import preferred_language, say
from tilecamp.records.errors import UsageError

if TYPE_CHECKING:
    from tilecamp.classroom.staff.classroom import Classroom

StaffAction = Callable[["Classroom", argparse.Namespace], int]


def _add(commands: Any, name: str, run: StaffAction, summary: str, example: str) -> argparse.ArgumentParser:
    parser = add_command(commands, name, partial(_in_course, run), summary, example)
    parser.add_argument("--course", metavar="DIR", default=".", help=help_text("help_course"))
    return parser


def _in_course(run: StaffAction, options: argparse.Namespace) -> int:
    from tilecamp.classroom.staff.classroom import Classroom

    return run(Classroom(options.course, who=getattr(options, "who", None)), options)


def _logged(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "--why", metavar="TEXT", required=required, default="", help=help_text("help_staff_why")
    )
    _who(parser)


def _who(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--who", metavar="NAME", help=help_text("help_staff_who"))


def _dry_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help=help_text("help_staff_dry_run"))


def _hand_in(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("student", metavar="STUDENT")
    parser.add_argument("task", metavar="TASK")


def _alone(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--alone", action="store_true", help=help_text("help_staff_alone"))


def add_commands(commands: Any) -> None:
    _add_intake(commands)
    _add_changes(commands)
    _add_results(commands)
    _add_upkeep(commands)


def _add_intake(commands: Any) -> None:
    summary, example = help_text("help_roster"), "tilecamp roster import class.xlsx --dry-run"
    parser = _add(commands, "roster", _roster, summary, example)
    parser.add_argument("action", choices=["import"])
    parser.add_argument("file", metavar="FILE", help=help_text("help_roster_file"))
    parser.add_argument("--id-column", metavar="HEADING", help=help_text("help_roster_id_column"))
    parser.add_argument("--encoding", metavar="NAME", help=help_text("help_roster_encoding"))
    parser.add_argument("--group-column", metavar="HEADING", help=help_text("help_roster_group_column"))
    parser.add_argument(
        "--regroup", metavar="TASK", action="append", default=[], help=help_text("help_roster_regroup")
    )
    _dry_run(parser)

    example = "tilecamp import task2 submissions.zip\n\n" + help_text("help_import_status")
    parser = _add(commands, "import", _import, help_text("help_import"), example)
    parser.add_argument("task", metavar="TASK")
    parser.add_argument("source", metavar="ZIP_OR_FOLDER")
    parser.add_argument(
        "--match", metavar="NAME=STUDENT", action="append", default=[], help=help_text("help_import_match")
    )
    parser.add_argument("--at", metavar="TIME", help=help_text("help_import_at"))
    parser.add_argument("--update", action="store_true", help=help_text("help_import_update"))
    _dry_run(parser)


def _add_changes(commands: Any) -> None:
    example = (
        "tilecamp regrade task2 --failed --dry-run\n"
        "  tilecamp regrade task2 --student s1024 --exercise tl_add --why 'appeal'\n\n"
        + help_text("help_regrade_status")
    )
    parser = _add(commands, "regrade", _regrade, help_text("help_regrade"), example)
    parser.add_argument("task", metavar="TASK")
    for name in ("student", "exercise"):
        parser.add_argument(
            f"--{name}", metavar="ID", action="append", default=[], help=help_text("help_repeatable")
        )
    for name, meaning in (
        ("failed", help_text("help_regrade_failed")),
        ("ungraded", help_text("help_regrade_ungraded")),
        ("changed", help_text("help_regrade_changed")),
    ):
        parser.add_argument(
            f"--{name}", dest="only", action="append_const", const=name, default=[], help=meaning
        )
    _dry_run(parser)
    _logged(parser, required=False)

    example = (
        "tilecamp mark s1024 task2 reflection 2.5 --why 'first marking' --comment 'Which figure shows it?'"
    )
    parser = _add(commands, "mark", _mark, help_text("help_mark"), example)
    _hand_in(parser)
    parser.add_argument("cell", metavar="CELL", help=help_text("help_mark_cell"))
    parser.add_argument("points", metavar="POINTS", type=_points, help=help_text("help_mark_points"))
    parser.add_argument("--comment", metavar="TEXT", help=help_text("help_mark_comment"))
    _alone(parser)
    _logged(parser)

    example = "tilecamp extend s1024 task2 --days 2 --why 'illness'"
    parser = _add(commands, "extend", _extend, help_text("help_extend"), example)
    _hand_in(parser)
    parser.add_argument("--days", metavar="N", type=float, required=True, help=help_text("help_extend_days"))
    _alone(parser)
    _logged(parser)

    parser = _add(
        commands, "history", _history, help_text("help_history"), "tilecamp history task2 --student s1024"
    )
    parser.add_argument("task", metavar="TASK", nargs="?")
    parser.add_argument("--student", metavar="ID")

    parser = _add(commands, "undo", _undo, help_text("help_undo"), "tilecamp undo 7 --why 'wrong seed'")
    parser.add_argument("change", metavar="NUMBER", type=int, help=help_text("help_undo_change"))
    _logged(parser)


def _add_results(commands: Any) -> None:
    example = "tilecamp explain s1024 task2\n\n" + help_text("help_explain_status")
    parser = _add(commands, "explain", _explain, help_text("help_explain"), example)
    _hand_in(parser)
    parser.add_argument("--no-run", action="store_true", help=help_text("help_explain_no_run"))

    example = "tilecamp export marks.xlsx\n  tilecamp export upload.csv --format canvas --task task2"
    parser = _add(commands, "export", _export, help_text("help_export"), example)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument(
        "--format", choices=["csv", "xlsx", "canvas", "moodle"], help=help_text("help_export_format")
    )
    parser.add_argument(
        "--task", metavar="TASK", action="append", default=[], help=help_text("help_repeatable")
    )
    parser.add_argument(
        "--missing-as-zero", action="store_true", help=help_text("help_export_missing_as_zero")
    )

    parser = _add(commands, "report", _report, help_text("help_report"), "tilecamp report task2")
    parser.add_argument("task", metavar="TASK")
    parser.add_argument("--to", metavar="FILE", type=Path, help=help_text("help_report_to"))
    parser.add_argument("--public", action="store_true", help=help_text("help_report_public"))


def _add_upkeep(commands: Any) -> None:
    summary = help_text("help_restore")
    example = "tilecamp restore --dry-run\n\n" + help_text("help_restore_status")
    parser = _add(commands, "restore", _restore, summary, example)
    parser.add_argument("--new-seed", action="store_true", help=help_text("help_restore_new_seed"))
    _dry_run(parser)
    _who(parser)

    summary = help_text("help_upgrade")
    example = "tilecamp upgrade\n  tilecamp upgrade --apply\n\n" + help_text("help_upgrade_status")
    parser = _add(commands, "upgrade", _upgrade, summary, example)
    parser.add_argument("--apply", action="store_true", help=help_text("help_upgrade_apply"))
    _who(parser)


def _points(text: str) -> float | None:
    return None if text.lower() == "none" else float(text)


def _tell(key: str, **values: object) -> int:
    print(say(key, preferred_language(), **values))
    return 0


def _roster(classroom: "Classroom", options: argparse.Namespace) -> int:
    chosen = {"id_column": options.id_column, "encoding": options.encoding, "dry_run": options.dry_run}
    groups = {"group_column": options.group_column, "regroup": options.regroup}
    print(classroom.import_roster(options.file, **chosen, **groups))
    return 0


def _import(classroom: "Classroom", options: argparse.Namespace) -> int:
    if bad := [text for text in options.match if "=" not in text]:
        raise UsageError("import_bad_match", text=bad[0])
    match: dict[str, str] = {}
    for name, student in (text.rsplit("=", 1) for text in options.match):
        if match.setdefault(name, student) != student:
            raise UsageError("import_match_twice", name=name, one=match[name], other=student)
    result = classroom.import_hand_ins(
        options.task,
        options.source,
        match=match,
        at=options.at,
        update=options.update,
        dry_run=options.dry_run,
    )
    print(result)
    return 1 if result.left_out else 0


def _regrade(classroom: "Classroom", options: argparse.Namespace) -> int:
    chosen = {"students": options.student, "exercises": options.exercise, "only": options.only}
    result = classroom.regrade(options.task, why=options.why, dry_run=options.dry_run, **chosen)
    print(result)
    return 1 if result.problems else 0


def _show_change(classroom: "Classroom", number: int) -> int:
    print(*classroom.history(change=number))
    return _tell("history_logged", number=number)


def _mark(classroom: "Classroom", options: argparse.Namespace) -> int:
    where = options.student, options.task, options.cell
    number = classroom.mark(
        *where, options.points, why=options.why, comment=options.comment, alone=options.alone
    )
    return _show_change(classroom, number)


def _extend(classroom: "Classroom", options: argparse.Namespace) -> int:
    number = classroom.extend(
        options.student, options.task, options.days, why=options.why, alone=options.alone
    )
    return _show_change(classroom, number)


def _undo(classroom: "Classroom", options: argparse.Namespace) -> int:
    return _show_change(classroom, classroom.undo(options.change, why=options.why))


def _restore(classroom: "Classroom", options: argparse.Namespace) -> int:
    result = classroom.restore(new_seed=options.new_seed, dry_run=options.dry_run)
    print(result)
    return 1 if result.damage else 0


def _upgrade(classroom: "Classroom", options: argparse.Namespace) -> int:
    result = classroom.upgrade(apply=options.apply)
    print(result)
    return 0 if result.complete else 1


def _history(classroom: "Classroom", options: argparse.Namespace) -> int:
    entries = classroom.history(task=options.task, student=options.student)
    print("\n".join(entries) or say("history_empty", preferred_language()))
    return 0


def _explain(classroom: "Classroom", options: argparse.Namespace) -> int:
    result = classroom.explain(options.student, options.task, rerun=not options.no_run)
    print(result)
    return 1 if result.reproduced is False else 0


def _export(classroom: "Classroom", options: argparse.Namespace) -> int:
    from tilecamp.classroom.staff.exports import remarks

    chosen = {"format": options.format, "tasks": options.task, "missing_as_zero": options.missing_as_zero}
    for line in remarks(classroom.export(options.file, **chosen)):
        print(line)
    return _tell("class_exported", path=options.file)


def _report(classroom: "Classroom", options: argparse.Namespace) -> int:
    name = f"{options.task}{'-public' * options.public}.html"
    path = options.to or Path(options.course, "reports", name)
    classroom.report(options.task, path, public=options.public)
    return _tell("report_written", path=path)
