"""Showing a result where it was asked for: in a notebook, under nbgrader's Validate, or in a terminal."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from tilecamp.messages import preferred_language, say
from tilecamp.show.html import STYLE, framed, paragraphs

T = TypeVar("T")


def _shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def in_notebook() -> bool:
    return hasattr(_shell(), "kernel")


def validating() -> bool:
    """Whether nbgrader is running the notebook. It reads only errors and standard error."""
    return bool(os.environ.get("NBGRADER_EXECUTION"))


def _bundle(body: str, text: str) -> dict[str, str]:
    return {"text/html": f"<style>{STYLE}</style>{framed(body)}", "text/plain": text}


def show_html(body: str, text: str) -> None:
    from IPython.display import display

    display(_bundle(body, text), raw=True)


@contextmanager
def without_traceback() -> Iterator[None]:
    """A notebook shows a refused request or an interrupt as one line. IPython looks for this attribute."""
    try:
        yield
    except (ValueError, OSError, KeyboardInterrupt) as error:
        stopped = isinstance(error, KeyboardInterrupt)
        line = say("lab_interrupted", preferred_language()) if stopped else str(error)
        vars(error)["_render_traceback_"] = lambda: [line]
        raise


def present(
    work: Callable[[], T], html: Callable[[T], str], text: Callable[[T], str], passed: Callable[[T], bool]
) -> T:
    """Do the work, and show its result once, even if the call ends a cell."""
    if not in_notebook():
        result = work()
        print(text(result))
        return result
    from IPython.display import display

    language, shell = preferred_language(), _shell()
    waiting = say("lab_checking", language)
    place = display(_bundle(paragraphs([(language, waiting)], "quiet"), waiting), raw=True, display_id=True)
    shown = _bundle("", "")
    try:
        result = work()
        shown = _bundle(html(result), text(result))
    finally:
        place.update(shown, raw=True)
    if validating() and not passed(result):
        print(text(result), file=sys.stderr, flush=True)
    cell = shell.execution_count

    def draw(value: T) -> None:
        if value is not result or shell.execution_count != cell:
            show_html(html(value), text(value))

    shell.display_formatter.ipython_display_formatter.for_type(type(result), draw)
    return result
