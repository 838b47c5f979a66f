"""`tilecamp serve` and `tilecamp token`."""

import argparse
import logging
import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tilecamp.cli.parsing import add_command
from tilecamp.cli.wording import help_text
from tilecamp.messages import preferred_language, say
from tilecamp.records.errors import UsageError


def add_commands(commands: Any) -> None:
    summary = help_text("help_serve")
    parser = add_command(commands, "serve", _serve, summary, "tilecamp serve --port 8642")
    _add_course(parser)
    parser.add_argument("--host", metavar="H", help=help_text("help_serve_host"))
    parser.add_argument("--port", metavar="N", type=int, help=help_text("help_serve_port"))
    parser.add_argument("--certificate", metavar="FILE", type=Path, help=help_text("help_serve_certificate"))
    parser.add_argument("--key", metavar="FILE", type=Path, help=help_text("help_serve_key"))
    parser.add_argument("--proxy", metavar="IP", default="", help=help_text("help_serve_proxy"))
    parser.add_argument("--url", metavar="URL", default="", help=help_text("help_serve_url"))

    summary = help_text("help_token")
    parser = add_command(commands, "token", _token, summary, "tilecamp token --all > tokens.txt")
    _add_course(parser)
    parser.add_argument("names", metavar="STUDENT", nargs="*", help=help_text("help_token_names"))
    parser.add_argument("--all", action="store_true", help=help_text("help_token_all"))
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--staff", action="store_true", help=help_text("help_token_staff"))
    kind.add_argument("--revoke", action="store_true", help=help_text("help_token_revoke"))


def _add_course(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--course", metavar="DIR", default=".", help=help_text("help_course"))


def _serve(options: argparse.Namespace) -> int:
    from tilecamp.server import hub
    from tilecamp.server.listening import DEFAULT_HOST, DEFAULT_PORT, Listening

    given = os.environ if hub.is_service() else dict[str, str]()
    service = urlsplit(given.get("JUPYTERHUB_SERVICE_URL", ""))
    listening = Listening(
        host=(service.hostname or DEFAULT_HOST) if options.host is None else options.host,
        port=(service.port or DEFAULT_PORT) if options.port is None else options.port,
        certificate=options.certificate,
        key=options.key,
        proxy=options.proxy,
        url=options.url,
        hub_prefix=given.get("JUPYTERHUB_SERVICE_PREFIX", ""),
    )

    from tilecamp.server.running import serve

    log, lines = logging.getLogger("tilecamp"), logging.StreamHandler()
    lines.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(lines)
    log.setLevel(logging.INFO)
    log.propagate = False
    serve(Path(options.course), listening)
    # Threads that wait for a worker would hold up an ordinary exit. The next server takes up their work.
    os._exit(0)


def _token(options: argparse.Namespace) -> int:
    if bool(options.names) == options.all or (options.all and options.staff):
        raise UsageError("token_whom")

    from tilecamp.classroom.staff_course import StaffCourse
    from tilecamp.server import issuing

    course = StaffCourse(options.course)
    if options.revoke:
        names = issuing.take_back(course, None if options.all else options.names)
        print(say("token_revoked", preferred_language(), count=len(names)), file=sys.stderr)
        return 0
    if options.all:
        issued = issuing.for_roster(course)
    else:
        issued = (issuing.for_staff if options.staff else issuing.for_students)(course, options.names)
    for name, token in issued.items():
        print(name, token)
    return 0
