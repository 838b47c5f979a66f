"""Reports as HTML with no script. Every piece of text is escaped here, since any may be a student's."""

import html
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from tilecamp.messages import Language, say
from tilecamp.report import ExerciseResult, Finding, LogMark, Report, SpeedMark, Table, Verdict
from tilecamp.show.text import device_line, points_text, table_cells

Languages = Sequence[Language]

STYLE = """
.tilecamp { --ink: #1f2328; --quiet: #59636e; --link: #0b5cad; --shade: #f6f8fa; --rule: #d8dee4;
  font: 14px/1.55 system-ui, sans-serif; color: var(--ink); overflow-wrap: anywhere; }
[data-jp-theme-light="false"] .tilecamp { --ink: #e6edf3; --quiet: #a5b0bb; --link: #6cb6ff; --shade: #22272e;
  --rule: #444c56; }
.jp-OutputArea .tilecamp { padding-left: .5em; }
.tilecamp p { margin: .3em 0 !important; text-align: left; }
.tilecamp .lead { font-weight: 600; }
.tilecamp pre, .tilecamp code { font: 12.5px/1.5 ui-monospace, "DejaVu Sans Mono", monospace; }
.tilecamp code { color: inherit !important; background: none !important; padding: 0 !important; }
.tilecamp pre { background: var(--shade) !important; border: 0; border-radius: 4px; margin: .4em 0 !important;
  padding: .5em .7em !important; white-space: pre-wrap; word-break: normal; overflow-wrap: anywhere; }
.tilecamp .scroll { overflow-x: auto; }
.tilecamp table { border-collapse: collapse; margin: .6em 0 !important; font-size: 13px; table-layout: auto; }
.tilecamp th, .tilecamp td { border-bottom: 1px solid var(--rule); padding: .25em .8em; text-align: right;
  white-space: nowrap; font-variant-numeric: tabular-nums; }
.tilecamp tr { background: none !important; }
.tilecamp th:first-child, .tilecamp td:first-child { text-align: left; padding-left: 0; }
.tilecamp summary { cursor: pointer; display: list-item; color: var(--link); margin: .3em 0; }
.tilecamp .finding p { white-space: pre-wrap; }
.tilecamp .quiet { color: var(--quiet); }
.tilecamp .finding { border-left: 3px solid #d1453b; margin: .8em 0; padding: .1em 0 .1em .9em; }
.tilecamp .finding.warning, .tilecamp .finding.note { border-color: #b7791f; }
.tilecamp .finding.not_graded { border-color: #6639ba; }
.tilecamp .verdict { border-radius: 4px; padding: .1em .5em; font-size: 12px; font-weight: 600;
  white-space: nowrap; background: #8c959f33; }
.tilecamp .verdict.changed { background: #fff1c2; color: #6b4700; }
.tilecamp .verdict.pass { background: #dafbe1; color: #116329; }
.tilecamp .verdict.fail { background: #ffebe9; color: #a40e26; }
.tilecamp .verdict.not_graded { background: #f1e8ff; color: #512a97; }
.tilecamp .checklist { display: grid; grid-template-columns: auto auto 1fr; gap: .2em 1em;
  align-items: baseline; white-space: nowrap; }
.tilecamp .checklist p { white-space: normal; }
"""

PAGE_STYLE = """
body { margin: 0 auto; max-width: 58rem; padding: 1.5rem 1.2rem 3rem; background: #fff; }
h1 { font-size: 1.6em; margin: 0; }
h2 { font-size: 1.1em; margin: 1.8em 0 .4em; padding-bottom: .25em; border-bottom: 1px solid #d8dee4;
  display: flex; justify-content: space-between; gap: 1em; }
h2 > span:last-child { white-space: nowrap; }
.tilecamp h2 code { font-size: 1em; }
a { color: #0b5cad; text-decoration: none; }
footer { margin-top: 2.5em; font-size: 12px; }
.written { white-space: pre-wrap; margin: .5em 0; }
.comment { background: #eef6ff; border-radius: 4px; padding: .5em .8em; margin: .6em 0; }
"""
POLICY = "default-src 'none'; style-src 'unsafe-inline'"

escape = html.escape


def framed(body: str) -> str:
    """The classes beside ours keep a page's MathJax from reading TeX in the text."""
    return f'<div class="tilecamp tex2jax_ignore mathjax_ignore">{body}</div>'


def document(title: str, body: str, languages: Languages, style: str = "") -> str:
    """A whole page, which may load nothing and run nothing."""
    return (
        f'<!DOCTYPE html>\n<html lang="{languages[0]}"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{STYLE}{PAGE_STYLE}{style}</style></head>\n"
        f"<body>{framed(body)}</body></html>\n"
    )


def label(key: str, languages: Languages, /, **values: object) -> str:
    """A few words, in each language on one line."""
    return " · ".join(dict.fromkeys(escape(say(key, language, **values)) for language in languages))


def paragraphs(texts: Iterable[tuple[Language, str]], style: str = "") -> str:
    """Backquotes, which messages use in a terminal, become code type."""
    shown = ((lang, re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(text))) for lang, text in texts if text)
    return "".join(f'<p lang="{lang}" class="{style}">{text}</p>' for lang, text in shown)


def sentence(key: str, languages: Languages, style: str = "", /, **values: object) -> str:
    return paragraphs(((language, say(key, language, **values)) for language in languages), style)


def verbatim(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>{body}</details>"


def grid(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose cells are already HTML."""
    top = "".join(f"<th>{cell}</th>" for cell in heading)
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f'<div class="scroll"><table><thead><tr>{top}</tr></thead><tbody>{body}</tbody></table></div>'


def badge(verdict: Verdict, languages: Languages) -> str:
    return f'<span class="verdict {verdict}">{label(f"verdict_{verdict}", languages)}</span>'


def listing(name: str, source: str) -> str:
    lines = source.rstrip().split("\n")
    numbered = "\n".join(f"{number:>3}  {line}" for number, line in enumerate(lines, start=1))
    return folded(f"<code>{escape(name)}</code>", verbatim(numbered))


def finding_html(found: Finding, languages: Languages, own_machine: bool = False) -> str:
    """What happened, where, a nudge, and the next step."""
    words = [(language, found.wording(language)) for language in languages]
    parts = [f"<p><code><b>{escape(found.case)}</b></code></p>"] if found.case else []
    parts.append(paragraphs((language, each.message) for language, each in words))
    if found.file:
        parts.append(verbatim(f"{found.file}:{found.line}    {found.source}".rstrip()))
    # What to do about a fault of the grader's is for whoever runs it.
    if own_machine or found.severity != "not_graded":
        nudges = ((language, f"{each.hint} {each.lesson}".strip()) for language, each in words)
        parts.append(paragraphs(nudges, "quiet"))
        if found.detail:
            parts.append(folded(label("page_details", languages), verbatim(found.detail)))
    if found.again and found.severity == "error":
        parts.append(f'<p class="quiet">{label("page_again", languages)}</p>{verbatim(found.again)}')
    return f'<div class="finding {found.severity}">{"".join(parts)}</div>'


def findings_html(findings: Iterable[Finding], languages: Languages) -> str:
    return "".join(finding_html(found, languages) for found in findings)


def table_html(table: Table, languages: Languages) -> str:
    versions = [table_cells(table, language) for language in languages]
    heading, *rows = (
        [list(dict.fromkeys(map(escape, cell))) for cell in zip(*row, strict=True)]
        for row in zip(*versions, strict=True)
    )
    return grid([*map("<br>".join, heading)], ([*map(" · ".join, row)] for row in rows))


def _groups(result: ExerciseResult, languages: Languages) -> str:
    """Cases that passed are only counted, since the drawn ones are the same for the whole class."""
    rows = []
    for group in result.groups:
        verdicts = [case.verdict for case in result.cases if case.group == group.name]
        rows.append(
            (
                f"<code>{escape(group.name)}</code>",
                f"{verdicts.count('pass')}/{len(verdicts)}",
                points_text(group.points, group.max_points),
                badge(group.verdict, languages),
            )
        )
    heading = [label(key, languages) for key in ("page_group", "page_passed", "page_points", "column_result")]
    return grid(heading, rows)


def _correctness(result: ExerciseResult, languages: Languages) -> str:
    printed = label("page_printed", languages)
    output = folded(printed, verbatim(result.output.rstrip())) if result.output.strip() else ""
    return _groups(result, languages) + findings_html(result.findings, languages) + output


def _log(mark: LogMark, languages: Languages) -> str:
    if mark.table is None:
        return findings_html(mark.findings, languages)
    device = f'<p class="quiet">{label("page_log_device", languages)}: {escape(mark.device)}</p>'
    return findings_html(mark.findings, languages) + table_html(mark.table, languages) + device


def _speed(mark: SpeedMark, languages: Languages) -> str:
    if mark.ratio is None:
        return findings_html(mark.findings, languages)
    row = (mark.case, f"{mark.microseconds:.1f}", f"{mark.peer_microseconds:.1f}", f"{mark.ratio:.2f}")
    table = Table(("column_case", "column_time", "column_torch_time", "column_ratio"), (row,))
    return table_html(table, languages) + findings_html(mark.findings, languages)


def result_html(result: ExerciseResult | LogMark | SpeedMark, languages: Languages) -> str:
    if isinstance(result, ExerciseResult):
        return _correctness(result, languages)
    return _log(result, languages) if isinstance(result, LogMark) else _speed(result, languages)


def _for_a_cell(found: Finding, result: ExerciseResult) -> Finding:
    """A notebook repeats a case with a call, and not with a command."""
    token = next((case.token for case in result.cases if case.label == found.case), None)
    return replace(found, again=f'tilecamp.check(".", "{result.id}", case="{token}")' if token else "")


def report_html(report: Report, language: Language) -> str:
    """A student's own check: each verdict, with its findings beneath it."""
    languages = [language]
    parts = [findings_html(report.findings, languages)]
    for result in report.exercises:
        passed = sum(case.verdict == "pass" for case in result.cases)
        tally = label("lab_cases", languages, passed=passed, cases=len(result.cases))
        if result.max_points:
            tally += label("summary_points", languages, points=points_text(result.points, result.max_points))
        parts.append(f"<p>{badge(result.verdict, languages)} <b>{escape(result.id)}</b>&ensp;{tally}</p>")
        for found in result.findings:
            parts.append(finding_html(_for_a_cell(found, result), languages, own_machine=True))
        if result.output.strip():
            parts.append(
                f"<p>{label('printed', languages, id=result.id)}</p>{verbatim(result.output.rstrip())}"
            )
        if result.verdict == "fail":
            parts.append(folded(label("lab_groups", languages), _groups(result, languages)))
    return "".join(parts) + paragraphs([(language, device_line(report.device, language))], "quiet")
