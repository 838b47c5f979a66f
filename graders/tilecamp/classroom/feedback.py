"""`nbgrader generate_feedback`: one page for each hand-in, which needs no network and runs no script."""

import hashlib
from collections.abc import Mapping
from typing import Any

import mistune
from sqlalchemy.exc import SQLAlchemyError

from tilecamp.adapters.nbgrader import Command, open_gradebook
from tilecamp.classroom import gradebook, sections
from tilecamp.classroom.course import Course, CourseError, told
from tilecamp.classroom.fault_views import fault_views
from tilecamp.classroom.gradebook import Score, Standing
from tilecamp.classroom.marks import Mark, read_mark, write_files
from tilecamp.classroom.seed import alias, course_seed
from tilecamp.classroom.submission import SECRET, TIMESTAMP
from tilecamp.classroom.tasks import Task, chosen_tasks, read_task
from tilecamp.show.html import Languages, badge, document, escape, grid, label, sentence
from tilecamp.show.text import points_text


def generate_feedback(command: Command) -> bool:
    """Pages are always made afresh, so that none outlives a regrade or a TA's mark."""
    course, log = Course(command.coursedir), command.log
    complete = True
    try:
        classes = {name: course.chosen_students("autograded", name) for name in chosen_tasks(course)}
        if not any(classes.values()):
            raise CourseError("class_nothing_graded", task=course.coursedir.assignment_id)
        with open_gradebook(course.coursedir) as book, fault_views(course, command.config) as views:
            for name in filter(classes.get, classes):
                task = read_task(course, name)
                with course.lock(name, log.warning):
                    for student, own in zip(classes[name], views.of_class(name, classes[name]), strict=True):
                        complete &= _write(command, course, book, task, student, own)
    except (ValueError, OSError, SQLAlchemyError) as error:
        log.error(str(error))
        return False
    return complete


def _write(
    command: Command, course: Course, book: Any, task: Task, student: str, views: Mapping[str, str]
) -> bool:
    try:
        mark = read_mark(course.folder("autograded", task.name, student))
        if mark is None or not mark.entered:
            raise CourseError("class_unfinished", task=task.name)
        now = gradebook.standing(book, task.name, student)
        command.before(task.name, student)
        # release_feedback needs a secret, which a hand-in has only if it came through the exchange.
        seed = course_seed(course.private)
        spare = hashlib.sha256(repr((seed, task.name, student)).encode()).hexdigest()
        folder = course.folder("feedback", task.name, student)
        files = {
            TIMESTAMP: mark.paper.timestamp.encode(),
            SECRET: (mark.paper.secret or spare).encode(),
            f"{task.name}.html": page(
                task, mark, now, course.languages, alias(seed, student), views
            ).encode(),
        }
        write_files(folder, files, command.file_mode)
        command.after(task.name, student)
    except (ValueError, OSError) as error:
        command.log.error(told("class_no_feedback", student=student, reason=error))
        return False
    command.log.info(told("class_feedback_written", path=folder / f"{task.name}.html"))
    if missing := now.not_graded(task, mark):
        command.log.warning(told("class_feedback_incomplete", student=student, cells=", ".join(missing)))
    return True


def page(
    task: Task, mark: Mark, now: Standing, languages: Languages, known_as: str, views: Mapping[str, str]
) -> str:
    """`views` holds, by exercise, the HTML of a view at its fault."""
    missing = now.not_graded(task, mark)
    by_hand = [cell for cell in now.scores if cell not in {part.cell for part in task.parts}]
    unmarked = [cell for cell in by_hand if now.scores[cell].auto is None and not now.settled(cell)]
    # Each entry is a cell, its title, its state, and the body of its section.
    entries = []
    for part in task.counted:
        state = badge(sections.verdict(part, mark), languages)
        body = sections.part_body(part, mark, languages, for_staff=False, view=views.get(part.subject.id, ""))
        entries.append((part.cell, sections.title(part, languages), state, body))
    for cell in sorted(by_hand):
        name = label("page_reflection", languages) if cell == "reflection" else escape(cell)
        state = _plain_badge("page_unmarked" if cell in unmarked else "page_no_answer", languages)
        entries.append((cell, name, state, _written(mark, cell, now, languages)))

    rows, bodies = [], []
    for cell, name, state, body in entries:
        points = _points(now.scores[cell], cell in missing or cell in unmarked)
        state = _plain_badge("page_by_hand", languages) if now.settled(cell) else state
        # No link to the section: JupyterLab would load the file anew, and JupyterHub refuses to frame it.
        rows.append((name, points, state))
        bodies.append(f'<h2 id="{escape(cell)}"><span>{name}</span><span>{points}</span></h2>{body}')
    if now.late_penalty:
        rows.append((label("page_late", languages), f"−{now.late_penalty:g}", ""))
    earned = sum(score.points for cell, score in now.scores.items() if cell not in missing)
    most = sum(score.max_points for score in now.scores.values())
    still_open = sum(now.scores[cell].max_points for cell in (*missing, *unmarked))
    total = points_text(None if missing else max(0.0, earned - now.late_penalty), most)
    heading = [label(key, languages) for key in ("page_part", "page_points", "column_result")]
    timed = any(result.speed and result.speed.ratio for result in mark.report.exercises)
    content = [
        f"<h1>{escape(task.name)}: {total}</h1>",
        f'<p class="quiet">{escape(f"{mark.student}  {mark.paper.timestamp}")}</p>',
        sentence("page_still_open", languages, points=f"{still_open:g}") if still_open else "",
        grid(heading, rows),
        sections.notes(task, mark, languages),
        *bodies,
        sentence("page_alias", languages, "quiet", alias=known_as) if timed else "",
        f"<footer>{sections.provenance(mark, languages)}</footer>",
    ]
    return document(task.name, "".join(content), languages)


def _points(score: Score, unknown: bool) -> str:
    return points_text(None if unknown else score.points, score.max_points)


def _plain_badge(key: str, languages: Languages) -> str:
    return f'<span class="verdict">{label(key, languages)}</span>'


def _written(mark: Mark, cell: str, now: Standing, languages: Languages) -> str:
    text = mark.paper.answers.get(cell, "")
    absent = label("page_no_answer" if text == "" else "page_answer_unread", languages)
    body = f'<div class="written">{escape(text)}</div>' if text else f'<p class="quiet">{absent}</p>'
    if comment := now.comments.get(cell):
        heading = f"<b>{label('page_comment', languages)}</b>"
        body += f'<div class="comment">{heading}{mistune.markdown(comment, escape=True)}</div>'
    return body
