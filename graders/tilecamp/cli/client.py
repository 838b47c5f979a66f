"""`tilecamp login`, `tilecamp logout` and `tilecamp submit`."""

import argparse
import os
from pathlib import Path
from typing import Any

from tilecamp.cli.parsing import add_command, add_folder, print_json
from tilecamp.cli.wording import help_text
from tilecamp.messages import preferred_language, say
from tilecamp.server.login import forget_login


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands, "login", _login, help_text("help_login"), "tilecamp login https://gpu.example.edu"
    )
    parser.add_argument("url", metavar="URL", help=help_text("help_login_url"))
    parser.add_argument("--certificate", metavar="FILE", type=Path, help=help_text("help_login_certificate"))

    add_command(commands, "logout", _logout, help_text("help_logout"), "tilecamp logout")

    parser = add_command(
        commands,
        "submit",
        _submit,
        help_text("help_submit"),
        "tilecamp submit task2\n\n" + help_text("help_submit_status"),
    )
    add_folder(parser, help_text("help_task_folder"))
    parser.add_argument("--no-wait", action="store_true", help=help_text("help_submit_no_wait"))
    parser.add_argument("--feedback", action="store_true", help=help_text("help_submit_feedback"))
    parser.add_argument("--json", action="store_true", help=help_text("help_submit_json"))


def _login(options: argparse.Namespace) -> int:
    from tilecamp.student.logging_in import login

    login(options.url, certificate=options.certificate)
    return 0


def _logout(options: argparse.Namespace) -> int:
    print(say("client_logged_out" if forget_login() else "client_was_logged_out", preferred_language()))
    if os.environ.get("TILECAMP_SERVER"):
        print(say("client_login_from_environment", preferred_language()))
    return 0


def _submit(options: argparse.Namespace) -> int:
    from tilecamp.student.checking import existing_folder
    from tilecamp.student.submitting import feedback_on, hand_in, submit

    wait, send = not options.no_wait, not options.feedback
    if options.json:
        folder = existing_folder(options.folder)
        receipt, not_sent = hand_in(folder) if send else (None, [])
        feedback = feedback_on(folder, receipt, wait)
        print_json({"format": 1, "not_sent": not_sent, "feedback": feedback})
    else:
        feedback = submit(options.folder, wait=wait, send=send)
    return 2 if feedback.state == "not_graded" else 0
