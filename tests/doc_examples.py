"""Runs the worked example of a docs page, from the page itself.

Fenced blocks are taken in order, in an empty folder:
- one with `title="NAME"` is saved as that file;
- `python` is executed, and all such blocks share their names;
- in `console`, each `$ ` line is run: `tilecamp` in this process, so that workers stay warm, and anything
  else in a shell. The lines below it must appear in its output, in order; `...` stands for any text, and
  spacing is ignored. It must exit with 0, or with N if it ends in `# exits N`.
A block marked `gpu` is run only on request, and one marked `skip`, or in another language, never.
`$REPO` is the checkout.
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from support import ROOT
from tilecamp.cli import main

BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_page(name, folder, section=None, gpu=False):
    """Run `docs/NAME`, or its part under one `##` heading, in `folder`. Return each command's output."""
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    if section:
        (page,) = [part for part in page.split("\n## ") if part.startswith(f"{section}\n")]
    outputs, names = [], {}
    with contextlib.chdir(folder):
        for language, notes, text in BLOCK.findall(page):
            if "skip" in notes.split() or ("gpu" in notes.split() and not gpu):
                continue
            if title := re.search(r'title="([^"]+)"', notes):
                Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(title[1]).write_text(text, encoding="utf-8")
            elif language == "python":
                exec(compile(text, name, "exec"), names)
            elif language == "console":
                outputs += [
                    _run(*step.split("\n")) for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]
                ]
    assert outputs or names, f"{name} has no example"
    return outputs


def _run(command, *expected):
    wanted = re.search(r"# exits (\d+)$", command)
    if command.startswith("tilecamp "):
        words = [word.replace("$REPO", str(ROOT)) for word in shlex.split(command, comments=True)]
        with contextlib.redirect_stdout(io.StringIO()) as stream, contextlib.redirect_stderr(stream):
            status = main(words[1:])
        output = stream.getvalue()
    else:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables = {**os.environ, "PATH": path, "REPO": str(ROOT)}
        done = subprocess.run(command, shell=True, env=variables, capture_output=True, text=True, check=False)
        status, output = done.returncode, done.stdout + done.stderr
    assert status == (int(wanted[1]) if wanted else 0), f"`{command}` exited with {status}:\n{output}"
    rest = " ".join(output.split())
    for piece in (" ".join(part.split()) for line in expected for part in line.split("...")):
        assert piece in rest, f"`{command}` did not print {piece!r}:\n{output}"
        rest = rest[rest.index(piece) + len(piece) :]
    return output
