"""The site's pages. They are made from what tilecamp ships and from a course's syllabus, and nothing else."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import unquote

from markupsafe import Markup

from tilecamp.classroom.authoring.kit import checkout, kit_folder
from tilecamp.classroom.layout import shipped_lesson
from tilecamp.classroom.site.lesson_runs import ShownPart, run_lesson
from tilecamp.classroom.site.prose import Prose, code_colours, coloured
from tilecamp.classroom.site.site_folder import earlier_files, write_site
from tilecamp.exercises.help import lessons_of
from tilecamp.exercises.syllabus import TaskPlan, find_syllabus
from tilecamp.messages import LANGUAGE_NAMES, Language, say
from tilecamp.records.errors import UsageError
from tilecamp.records.settings import FILE_NAME, read_settings
from tilecamp.show.pages import render

READMES: dict[Language, str] = {"en": "README.md", "zh": "README.zh.md"}
Runs = Mapping[tuple[str, Language], Sequence[ShownPart]]


@dataclass(frozen=True)
class _Page:
    name: str
    """Its path in a language's folder."""
    title: str
    body: Markup
    written_in: Language
    headings: Sequence[tuple[int, str, str]] = ()


def build_site(
    folder: Path,
    course: Path,
    only: Sequence[str] = (),
    jobs: int = 1,
    finished: Callable[[str, Language], object] = lambda number, language: None,
) -> None:
    """Nothing is written unless every lesson runs. `only` chooses among the syllabus's lessons."""
    if not course.is_dir():
        raise UsageError("not_a_folder", folder=course)
    earlier_files(folder)
    syllabus = find_syllabus(course)
    chosen = read_settings(syllabus.path).language if syllabus.path.name == FILE_NAME else "both"
    languages: list[Language] = ["en", "zh"] if chosen == "both" else [chosen]
    plans = [syllabus.plan(name) for name in syllabus.entries]
    taught = list(dict.fromkeys(number for plan in plans for number in lessons_of(plan)))
    if unknown := [number for number in only if number not in taught]:
        raise UsageError("site_no_lesson", number=unknown[0], known=", ".join(map(str, taught)) or "-")
    numbers = [number for number in taught if number in only or not only]
    runs = _run_lessons(numbers, languages, jobs, finished)
    write_site(folder, _Site(languages, plans, numbers, runs).files())


def _run_lessons(
    numbers: Sequence[str], languages: Sequence[Language], jobs: int, finished: Callable[..., object]
) -> Runs:
    """Once in each language, since findings, pictures and step views have words in them."""
    threads = ThreadPoolExecutor(jobs)
    started = {
        threads.submit(run_lesson, shipped_lesson(number, language), language): (number, language)
        for number in numbers
        for language in languages
    }
    runs = {}
    try:
        for run in as_completed(started):
            runs[started[run]] = run.result()
            finished(*started[run])
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    return runs


@dataclass
class _Site:
    languages: Sequence[Language]
    plans: Sequence[TaskPlan]
    numbers: Sequence[str]
    runs: Runs

    @cached_property
    def _root(self) -> Path:
        """The folder that holds the READMEs and docs/."""
        return checkout() or kit_folder()

    def _shipped(self, pattern: str) -> list[str]:
        return [path.relative_to(self._root).as_posix() for path in sorted(self._root.glob(pattern))]

    def files(self) -> dict[str, bytes]:
        files = {name: (self._root / name).read_bytes() for name in self._shipped("docs/images/*.png")}
        shared = {"colours": code_colours(), "names": {each: LANGUAGE_NAMES[each] for each in self.languages}}
        files["index.html"] = render("site/front.html", languages=self.languages, **shared).encode()
        for language in self.languages:
            lessons = {number: self._lesson(number, language) for number in self.numbers}
            manual = [self._document(name, language) for name in self._shipped("docs/*.md")]
            manual.sort(key=partial(self._place_in_readme, language))
            listings = [self._listing(name) for name in self._listed]
            readme = self._document(READMES[language], language)
            for page in (self._contents(lessons, language), readme, *lessons.values(), *manual, *listings):
                files[f"{language}/{page.name}"] = render(
                    "site/page.html",
                    page=page,
                    lessons=list(lessons.values()),
                    manual=manual,
                    up="../" * page.name.count("/"),
                    languages=[language],
                    **shared,
                ).encode()
        return files

    @cached_property
    def _listed(self) -> list[str]:
        """The files that the manual links to, and that are not Markdown."""
        return [*self._shipped("docs/examples/*.py"), *self._shipped("LICENSE")]

    def _address(self, source: str, language: Language) -> str | None:
        """Where a shipped file is in the site."""
        if readme_in := [each for each, name in READMES.items() if name == source]:
            return f"{readme_in[0]}/README.html" if readme_in[0] in self.languages else None
        if source in self._shipped("docs/images/*.png"):
            return source
        if source in self._listed or source in self._shipped("docs/*.md"):
            return f"{language}/{source.removesuffix('.md')}.html"
        return None

    def _locate(self, source: str, page: str, language: Language, link: str) -> str | None:
        target, mark, anchor = link.partition("#")
        linked = posixpath.normpath(posixpath.join(posixpath.dirname(source), unquote(target)))
        address = self._address(linked, language)
        return address and posixpath.relpath(address, posixpath.dirname(f"{language}/{page}")) + mark + anchor

    def _text(self, source: str) -> str:
        return (self._root / source).read_text(encoding="utf-8")

    def _place_in_readme(self, language: Language, page: _Page) -> int:
        """The README's table, which comes last in it, puts the manual in order."""
        readme = self._text(READMES[language])
        place = readme.rfind(f"({page.name.removesuffix('.html')}.md)")
        return len(readme) if place < 0 else place

    def _document(self, source: str, language: Language) -> _Page:
        is_readme = source == READMES[language]
        name = "README.html" if is_readme else f"{source.removesuffix('.md')}.html"
        prose = Prose(partial(self._locate, source, name, language))
        body = prose.html_of(self._text(source))
        return _Page(name, _title(prose, source), body, language if is_readme else "en", prose.headings)

    def _listing(self, source: str) -> _Page:
        code = coloured(self._text(source), "python" if source.endswith(".py") else "")
        return _Page(f"{source}.html", source, render("site/listing.html", name=source, code=code), "en")

    def _lesson(self, number: str, language: Language) -> _Page:
        name = f"lesson{number}.html"
        prose = Prose(partial(self._locate, f"course/{language}/{name}", name, language), has_formulas=True)
        body = render(
            "site/lesson.html",
            parts=self.runs[number, language],
            html_of=prose.html_of,
            coloured=coloured,
            languages=[language],
        )
        return _Page(name, _title(prose, name), body, language, prose.headings)

    def _contents(self, lessons: Mapping[str, _Page], language: Language) -> _Page:
        tasks = [
            (plan.name, plan.title(language), [lessons[each] for each in lessons_of(plan) if each in lessons])
            for plan in self.plans
        ]
        body = render("site/contents.html", tasks=tasks, languages=[language])
        return _Page("index.html", say("site_contents", language), body, language)


def _title(prose: Prose, otherwise: str) -> str:
    return prose.headings[0][2] if prose.headings else otherwise
