"""The start page. Each link names a command of JupyterLab's, which start.js runs."""

import json
import os
from collections.abc import Sequence

from tilecamp.classroom.updating import NEWER_FOLDER
from tilecamp.messages import LANGUAGE_NAMES
from tilecamp.show.html import STYLE, escape, framed, label, paragraphs, sentence
from tilecamp.student.progress import State
from tilecamp.student.status import Status, TaskStatus

MARKS: dict[State, str] = {"pass": "✓", "fail": "✗", "changed": "✎", "not_graded": "?"}

START_STYLE = """
.tilecamp-start { overflow: auto; background: var(--jp-layout-color0); }
.tilecamp-start > .tilecamp { max-width: 60rem; margin: 0 auto; padding: 1.2rem 1.5rem 3rem; }
.tilecamp-start header { display: flex; align-items: baseline; gap: 1em; }
.tilecamp-start h1 { font-size: 1.7em; margin: 0 auto 0 0; }
.tilecamp-start a { color: var(--link); white-space: nowrap; }
.tilecamp-start a:hover { text-decoration: underline; }
.tilecamp-start a:focus-visible { outline: 2px solid var(--link); }
.tilecamp-start nav { display: flex; flex-wrap: wrap; gap: 0 1.2em; }
.tilecamp-start .box { background: var(--shade); border-radius: 6px; margin: 1em 0; padding: .7em 1em; }
.tilecamp-start .task { display: grid; grid-template-columns: 4.2em 1fr auto; gap: .25em .8em;
  border-top: 1px solid var(--rule); border-left: 3px solid transparent; padding: .55em .7em; }
.tilecamp-start .task.next { border-left-color: var(--link); }
.tilecamp-start .task > :nth-child(3), .tilecamp-start .task > :nth-child(5) { justify-self: end; }
.tilecamp-start .exercises { grid-column: 2; display: flex; flex-wrap: wrap; gap: .3em; align-items: start; }
.tilecamp-start .exercises .verdict { font-weight: 400; }
"""


def start_page(status: Status, newer: Sequence[str]) -> str:
    """`newer` names the course's versions of files that the student has changed."""
    languages = [status.language]
    parts = [
        f"<header><h1>tilecamp</h1>{_languages(status)}</header>",
        sentence("lab_intro", languages, "quiet"),
        _next(status),
    ]
    if newer:
        links = "".join(_file(name, escape(name)) for name in newer)
        parts.append(_box(sentence("lab_newer", languages, folder=NEWER_FOLDER), links))
    parts += [_task(status, task) for task in status.tasks]
    return f"<style>{STYLE}{START_STYLE}</style>{framed(''.join(parts))}"


def _box(words: str, links: str) -> str:
    return f'<div class="box">{words}<nav>{links}</nav></div>'


def _link(words: str, command: str, **arguments: str) -> str:
    data = f'data-command="{command}" data-arguments="{escape(json.dumps(arguments))}"'
    return f'<a href="#" {data}>{words}</a>'


def _file(path: str | None, words: str) -> str:
    return _link(words, "filebrowser:open-path", path=path) if path else ""


def _languages(status: Status) -> str:
    if os.environ.get("TILECAMP_LANG"):
        return f'<span class="quiet">{label("lab_language_fixed", [status.language])}</span>'
    return "".join(
        f"<b>{name}</b>" if code == status.language else _link(name, "tilecamp:language", language=code)
        for code, name in LANGUAGE_NAMES.items()
    )


def _links(status: Status, task: TaskStatus) -> str:
    files = {"lab_lesson": task.lesson, "lab_notebook": task.notebook, "lab_feedback": task.feedback}
    return "".join(_file(path, label(key, [status.language])) for key, path in files.items())


def _next(status: Status) -> str:
    links = _links(status, status.next_task) if status.next_task else ""
    links += _link(label("lab_assignment_list", [status.language]), "nbgrader:open-assignment-list")
    return _box(paragraphs([(status.language, status.next_line())], "lead"), links)


def _exercise(status: Status, name: str, state: State) -> str:
    """Its state is told by a mark and in words, and not by colour alone."""
    words = label(f"verdict_{state}", [status.language])
    text = f"{MARKS.get(state, '○')} {escape(name)}" + (
        "" if state in ("pass", "unchecked") else f" · {words}"
    )
    return f'<span class="verdict {state}" title="{words}">{text}</span>'


def _task(status: Status, task: TaskStatus) -> str:
    exercises = "".join(_exercise(status, *each) for each in task.exercises.items() if task.folder)
    line = (
        f'<span class="{"verdict pass" if task.ready else "quiet"}">{escape(status.task_line(task))}</span>'
    )
    return (
        f'<section class="task{" next" * (task is status.next_task)}" data-task="{escape(task.name)}">'
        f'<span class="quiet">{escape(task.name)}</span><b>{escape(task.title)}</b>'
        f"<nav>{_links(status, task)}</nav>"
        + (f'<div class="exercises">{exercises}</div><div>{line}</div>' if task.folder else "")
        + "</section>"
    )
