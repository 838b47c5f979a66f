"""The notebook that Formgrader shows. It is built from the released one: no student's cell is in it."""

import copy
from typing import Any

from nbformat import from_dict, v4

from tilecamp.classroom import sections
from tilecamp.classroom.marks import Mark
from tilecamp.classroom.tasks import Part, Task, role
from tilecamp.show.html import STYLE, Languages, badge, framed, label
from tilecamp.show.text import points_text

FORMGRADER_STYLE = """
div.prompt, .code_cell .input_area, .code_cell .nbgrader_cell .panel-body { display: none; }
.code_cell .nbgrader_cell { margin: 1.5em 0 .6em; }
"""
"""The code cells are never run: they only carry a score and a result."""
PLAIN_TEXT = "white-space: pre-wrap; word-break: normal; overflow-wrap: anywhere; margin: 0; font: inherit"


def graded_notebook(task: Task, mark: Mark, languages: Languages) -> bytes:
    """The graded cells with their results, and the questions with their answers."""
    about = sections.notes(task, mark, languages) + sections.provenance(mark, languages)
    style = f"<style>{STYLE}{FORMGRADER_STYLE}</style>"
    blank: dict[str, Any] = {"cell_type": "code", "execution_count": None, "id": "about", "metadata": {}}
    opening = from_dict({**blank, "source": f"# {task.name}", "outputs": [_shown(about, style)]})
    notebook = copy.copy(task.notebook)
    released, notebook.cells = notebook.cells, [opening]
    parts = {part.cell: part for part in task.parts}
    for cell, following in zip(map(copy.copy, released), [*released[1:], None], strict=True):
        known = role(cell)
        if part := parts.get(known.get("grade_id", "")):
            if not part.max_points:
                continue
            cell.source = f"# {part.subject.file}: {part.kind}"
            cell.outputs = [_shown(_result(part, mark, languages))]
        elif known.get("solution"):
            _answer(cell, mark.paper.answers.get(known["grade_id"]), languages)
        elif not (known.get("grade") or known.get("task") or (following and role(following).get("solution"))):
            continue
        notebook.cells.append(cell)
    # Unlike `nbformat.writes` and `new_output`, this does not validate, which would take most of the time.
    return str(v4.writes(notebook)).encode() + b"\n"


def _shown(body: str, style: str = "") -> Any:
    return from_dict(
        {"output_type": "display_data", "metadata": {}, "data": {"text/html": style + framed(body)}}
    )


def _result(part: Part, mark: Mark, languages: Languages) -> str:
    points = points_text(part.points(mark.report), part.max_points)
    heading = f"{badge(sections.verdict(part, mark), languages)} <b>{sections.title(part, languages)}</b>"
    return f"<p>{heading} {points}</p>{sections.part_body(part, mark, languages, for_staff=True)}"


def _answer(cell: Any, text: str | None, languages: Languages) -> None:
    cell.cell_type = "markdown"
    for key in ("outputs", "execution_count"):
        cell.pop(key, None)
    if not text:
        cell.source = f"<i>{label('page_no_answer' if text == '' else 'page_answer_unread', languages)}</i>"
        return
    # As character references on one line, the text holds nothing that Markdown, HTML or TeX would read.
    inert = "".join(char if char.isalnum() or char == " " else f"&#{ord(char)};" for char in text)
    cell.source = f'<pre class="tex2jax_ignore mathjax_ignore" style="{PLAIN_TEXT}">{inert}</pre>'
