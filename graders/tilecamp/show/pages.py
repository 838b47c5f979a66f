"""The one way to make HTML: a Jinja template from templates/, in which every value is escaped.

page.html is the skeleton of every whole page.
ui.html has the small pieces that templates share, and results.html the pieces of a Report.
"""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from tilecamp.messages import Language, say
from tilecamp.messages.advice import check_call
from tilecamp.show.text import cell_text, device_line, points_text
from tilecamp.show.times import split_at_moments, time_text

if TYPE_CHECKING:
    from jinja2 import Environment
    from jinja2.runtime import Context

Languages = Sequence[Language]

TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, /, **values: object) -> Markup:
    """Fill a template. It is an error to use a value that was not given.

    Most templates need `languages`, a list of those in which to say each message.
    """
    return Markup(_environment().get_template(template).render(values))


@cache
def asset(name: str | Path) -> Markup:
    """A stylesheet or a script of ours, to go inside the page. A relative name starts at templates/."""
    return Markup((TEMPLATES / name).read_text(encoding="utf-8"))


def _script_source(name: str) -> Markup:
    """What a page's policy must list for this script, and no other, to run."""
    return Markup("'sha256-{}'").format(
        base64.b64encode(hashlib.sha256(asset(name).encode()).digest()).decode()
    )


def _wordings(context: "Context", key: str, /, **values: object) -> list[str]:
    """A message in each of the page's languages, and only once if they agree."""
    return list(dict.fromkeys(say(key, language, **values) for language in context["languages"]))


def _label(context: "Context", key: str, /, **values: object) -> str:
    return " · ".join(_wordings(context, key, **values))


def _cell_label(context: "Context", cell: str) -> str:
    return " · ".join(dict.fromkeys(cell_text(cell, language) for language in context["languages"]))


def _split_at_backquotes(text: str) -> list[str]:
    """Every second piece is what stood between a pair of backquotes."""
    return re.split(r"`([^`\n]+)`", text)


@cache
def _environment() -> "Environment":
    # Imported here, so that a process which makes no page does not pay for it.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    label = jinja2.pass_context(_label)
    environment.globals.update(
        asset=asset,
        script_source=_script_source,
        say=say,
        label=label,
        points_text=points_text,
        device_line=device_line,
    )
    environment.filters.update(
        label=label,
        wordings=jinja2.pass_context(_wordings),
        cell_label=jinja2.pass_context(_cell_label),
        split_at_backquotes=_split_at_backquotes,
        split_at_moments=split_at_moments,
        time_text=time_text,
        check_call=check_call,
        base64=lambda data: base64.b64encode(data).decode(),
    )
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False}
    return environment
