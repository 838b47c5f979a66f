"""The pieces of HTML that Formgrader's page and the feedback page have in common."""

from tilecamp.classroom.marks import Mark
from tilecamp.classroom.tasks import Part, Task
from tilecamp.clues import clue
from tilecamp.report import Verdict, finding
from tilecamp.show.html import Languages, escape, findings_html, label, listing, paragraphs, result_html
from tilecamp.show.text import device_line


def title(part: Part, languages: Languages) -> str:
    return f"<code>{escape(part.subject.id)}</code> {label(f'page_{part.kind}', languages)}"


def verdict(part: Part, mark: Mark) -> Verdict:
    result = part.result(mark.report)
    return result.verdict if result else "not_graded"


def part_body(part: Part, mark: Mark, languages: Languages, for_staff: bool, view: str = "") -> str:
    """Only the staff are told whose log is the same."""
    result = part.result(mark.report)
    notes = [] if result else [clue("note_no_result")]
    if others := mark.same_log.get(part.cell):
        notes.append(
            clue("note_same_log_as", others=", ".join(others)) if for_staff else clue("note_same_log")
        )
    body = findings_html(map(finding, notes), languages) + (result_html(result, languages) if result else "")
    if part.kind == "correctness":
        body += view
    name = part.subject.file
    if part.kind == "correctness" and name in mark.paper.sources:
        body += listing(name, mark.paper.sources[name])
    return body


def notes(task: Task, mark: Mark, languages: Languages) -> str:
    """What concerns the hand-in as a whole, and the Python files that belong to no one exercise."""
    found = [each for each in mark.report.findings if each.kind != "course_mismatch"]
    answers = {part.subject.file for part in task.parts}
    helpers = (listing(name, source) for name, source in mark.paper.sources.items() if name not in answers)
    return findings_html([*mark.paper.notes, *found], languages) + "".join(helpers)


def provenance(mark: Mark, languages: Languages) -> str:
    device = paragraphs(((each, device_line(mark.report.device, each)) for each in languages), "quiet")
    versions = ", ".join(f"{name} {version}" for name, version in mark.report.versions.items())
    return f'{device}<p class="quiet">{escape(versions)}</p>'
