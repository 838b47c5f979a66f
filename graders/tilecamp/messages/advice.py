"""Advice names commands and flags. In a notebook, it names the Python calls that do the same."""

import re
import shlex
import sys

CALLS = {
    "check": "tilecamp.check()",
    "debug": "tilecamp.debug(...)",
    "doctor": "tilecamp.doctor()",
    "profile": "tilecamp.profile(...)",
    "watch": "tilecamp.watch(...)",
}
KEYWORDS = {
    **{f"--device {name}": f'device="{name}"' for name in ("cpu", "cuda", "remote", "native")},
    **{
        f"--{name}": f"{name.replace('-', '_')}=True"
        for name in ("sample", "sanitize", "profiling", "pipe-all")
    },
    **{
        f"--{name}": f"{name.replace('-', '_')}="
        for name in ("case", "candidate", "kernel-name", "launch-count", "work-dir")
    },
}
COMMAND = re.compile(rf"`tilecamp ({'|'.join(CALLS)})(?: \.)?`")
FLAG = re.compile(rf"(?<![\w-])({'|'.join(KEYWORDS)})(?![a-z-])", re.ASCII)
OTHER_COMMAND = re.compile(r"\b(tilecamp|nbgrader|pytest|python|pip)( [\w{}!./-]+){0,4} --", re.ASCII)


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def as_python(template: str) -> str:
    """A message's text. Flags stay if it spells out a whole command, which they may belong to."""
    text = COMMAND.sub(lambda found: f"`{CALLS[found[1]]}`", template)
    return text if OTHER_COMMAND.search(text) else FLAG.sub(lambda found: KEYWORDS[found[1]], text)


def check_call(command: str) -> str:
    """The `tilecamp check` that repeats a finding, as Python. Any other command is returned as it is."""
    match shlex.split(command.replace("--specs . ", "", 1)) if command.startswith("tilecamp ") else []:
        case ["tilecamp", "check", ".", "--exercise", exercise, "--case", token]:
            return f'tilecamp.check(".", "{exercise}", case="{token}")'
        case ["tilecamp", "check", ".", "--exercise", exercise]:
            return f'tilecamp.check(".", "{exercise}")'
    return command
