"""A view of a run. Every scene is complete HTML, and a script, where one may run, only chooses among them."""

import base64
import gzip
import json
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tilecamp.files import write_whole
from tilecamp.messages import preferred_language, say
from tilecamp.report import Finding
from tilecamp.show.html import Languages, escape, label
from tilecamp.tools.viewer.listing import lines_around
from tilecamp.tools.viewer.run import Focus, Run
from tilecamp.tools.viewer.scenes import Scene, Stage, Step
from tilecamp.tools.viewer.tensors import BLUE, GREY, MONO, PAST, QUIET, SIGNS, STYLES, swatch, tensor_html

HERE = Path(__file__).parent
FRAME = (
    f"border:1px solid rgba({GREY},0.45);border-radius:6px;padding:10px 14px;margin:8px 0px;"
    "font-size:13px;line-height:1.5;text-align:left;overflow-x:auto"
)
LISTING = (
    f"{MONO}font-size:12px;margin:8px 0px;padding:4px 0px;overflow-x:auto;border-radius:4px;"
    f"background-color:rgba({GREY},0.1)"
)
LIT_LINE = f"rgba({BLUE},0.22)"
CONTROLS = ("block", "step", "previous", "next", "keys")
PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


class View:
    """One block's reads and writes, step by step. It shows itself when it ends a cell."""

    def __init__(self, run: Run, focus: Focus, case: str = "", finding: Finding | None = None) -> None:
        self.finding = finding
        """What went wrong in the case that is shown, if anything did."""
        self._focus, self._case, self._stage = focus, case, Stage(run, focus)
        self._launches = len(run.launches)
        self._is_arranged = self._stage.launch.kernel in run.arranged
        sites = [*(each.site for each in self._stage.accesses), focus.site]
        self._lines = lines_around(sites, run.source, self._is_arranged)

    def frozen(self, languages: Languages) -> str:
        """The view as it opens, with no script and no style sheet."""
        return self._framed(self._scene_html(self._stage.scene(self._focus.block), languages), languages)

    def save(self, path: str | Path) -> None:
        """Write it as a web page that needs no other file."""
        language = preferred_language()
        page = (
            f'<!DOCTYPE html>\n<html lang="{language}"><head><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{PAGE_POLICY}">'
            '<meta name="color-scheme" content="light dark">'
            f"<title>{escape(self._case or self._stage.launch.kernel)}</title></head>"
            '<body style="font-family:system-ui,sans-serif;max-width:68rem;margin:1.5rem auto">'
            f"{self.html}</body></html>\n"
        )
        write_whole(Path(path), page.encode())

    def __repr__(self) -> str:
        return say("viewer_repr", preferred_language())

    def _repr_html_(self) -> str:
        return self.html

    @cached_property
    def html(self) -> str:
        languages, scenes = [preferred_language()], list(self._stage.scenes())
        pages = {scene.block: self._scene_html(scene, languages) for scene in scenes}
        shown, count = len(pages), math.prod(self._stage.launch.grid)
        data = {
            "scenes": sorted((scene.block, scene.name, pages[scene.block]) for scene in scenes),
            "block": self._focus.block,
            "words": {name: say(f"viewer_{name}", languages[0]) for name in CONTROLS},
            "note": say("viewer_some_blocks", languages[0], shown=shown, count=count) * (shown < count),
            "past": PAST,
            "litLine": LIT_LINE,
        }
        # Scenes repeat each other, and shrink to a twentieth. Base64 also keeps markup out of the script.
        packed = base64.b64encode(gzip.compress(json.dumps(data).encode(), 6, mtime=0)).decode()
        script, style = ((HERE / name).read_text(encoding="utf-8") for name in ("player.js", "player.css"))
        style = json.dumps(" ".join(style.split()))
        call = f'play(document.currentScript.parentNode, "{packed}", {style});'
        player = f"<script>(() => {{\n{script}{call}\n}})()</script>"
        return self._framed(pages[self._focus.block], languages, player)

    def _framed(self, scene: str, languages: Languages, player: str = "") -> str:
        launch, focus = self._stage.launch, self._focus
        about = [escape(self._case), escape(launch.candidate)]
        if self._launches > 1:
            about.append(label("viewer_launch", languages, number=focus.launch, last=self._launches - 1))
        about.append(
            label("direct_grid", languages, grid=" \N{MULTIPLICATION SIGN} ".join(map(str, launch.grid)))
        )
        parts = [
            f'<div><b>{label("viewer_title", languages)}</b>&emsp;<span style="{QUIET}">'
            f"{'&emsp;'.join(filter(None, about))}</span></div>"
        ]
        if focus.remark:
            element, block = f"{focus.tensor}{list(focus.index)}", self._stage.name(focus.block)
            parts.append(_sentence(focus.remark, languages, element=element, block=block))
        parts.append(f"<div data-scene>{scene}</div>")
        if self._stage.left_out:
            parts.append(_sentence("viewer_left_out", languages, names=", ".join(self._stage.left_out)))
        classes = "tilecamp-view tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}" style="{FRAME}">{"".join(parts)}{player}</div>'

    def _scene_html(self, scene: Scene, languages: Languages) -> str:
        opened = next((step for step in scene.steps if step.access is self._focus.access), None)
        current = opened.number if opened else 0
        places = {line.site: at for at, line in enumerate(self._lines)}
        arranging = [at for at, line in enumerate(self._lines) if line.arranges]
        lit = {0: arranging} | {
            step.number: [places[site]] if (site := step.access.site) in places else []
            for step in scene.steps
        }
        said = {0: self._overview(scene, languages)}
        said |= {step.number: _caption(scene, step, languages) for step in scene.steps}
        captions = (
            f'<div data-step="{number}" data-lines="{" ".join(map(str, lit[number]))}" '
            f'style="display:{"block" if number == current else "none"}">{words}</div>'
            for number, words in said.items()
        )
        tensors = (
            tensor_html(
                panel,
                [step for step in scene.steps if step.access.tensor == panel.tensor.name],
                current,
                self._stage.launch.grid,
                languages,
            )
            for panel in scene.panels
        )
        return (
            f'<div style="{LISTING}">{"".join(self._listing(lit[current], languages))}</div>'
            f'<div aria-live="polite">{"".join(captions)}</div><div>{"".join(tensors)}</div>'
            f'<div style="font-size:12px;margin-top:6px">{" ".join(_legend(scene, languages))}</div>'
        )

    def _listing(self, lit: Sequence[int], languages: Languages) -> Iterator[str]:
        for at, line in enumerate(self._lines):
            if at == 0 or self._lines[at - 1].site.file != line.site.file:
                yield f'<div style="padding:0px 8px;font-size:11px;{QUIET}">{escape(line.site.file)}</div>'
            blame = ""
            if line.site == self._focus.site:
                blame = f"  <b>\N{LEFTWARDS ARROW} {label('viewer_blamed', languages)}</b>"
            colour = LIT_LINE if at in lit else "transparent"
            yield (
                f'<div data-line="{at}" style="white-space:pre;padding:0px 8px;background-color:{colour}">'
                f'<span style="{QUIET}">{line.site.line:>3}</span>  {escape(line.text)}{blame}</div>'
            )

    def _overview(self, scene: Scene, languages: Languages) -> str:
        parts = [panel.tensor.name + panel.where for panel in scene.panels if panel.where]
        key = "viewer_idle" if not parts else "viewer_arranged" if self._is_arranged else "viewer_all"
        words = _sentence(key, languages, block=scene.name, parts=", ".join(parts))
        if len(scene.steps) < scene.accesses:
            words += _sentence("viewer_some_steps", languages, shown=len(scene.steps), count=scene.accesses)
        return words


def _sentence(key: str, languages: Languages, /, **values: object) -> str:
    return "".join(f'<div lang="{each}">{escape(say(key, each, **values))}</div>' for each in languages)


def _caption(scene: Scene, step: Step, languages: Languages) -> str:
    access, lines = step.access, []
    values = {
        "block": scene.name,
        "number": step.number,
        "steps": scene.accesses,
        "part": access.tensor + step.where,
        "count": access.elements.size,
        "masked": len(access.padding),
    }
    keys = ["viewer_at_step", f"viewer_{access.kind}s" if access.elements.size else "viewer_misses"]
    keys += ["viewer_masked"] * bool(len(access.padding)) + ["viewer_clipped"] * step.is_clipped
    for language in languages:
        first, *rest = (escape(say(key, language, **values)) for key in keys)
        lines.append(f'<div lang="{language}"><b>{first}</b> {" ".join(rest)}</div>')
    return "".join(lines)


def _legend(scene: Scene, languages: Languages) -> Iterator[str]:
    used = {step.access.kind for step in scene.steps} | {
        name for panel in scene.panels for name in panel.marks
    }
    used |= {"padding" for step in scene.steps if step.padding}
    entry = '<span style="display:inline-block;margin-right:14px">{}</span>'.format
    for name in filter(used.__contains__, STYLES):
        words = label(f"viewer_{name}" if name in ("wrong", "fault") else f"direct_{name}", languages)
        yield entry(swatch(name) + words + (f" (<b>{SIGNS[name]}</b>)" if name in SIGNS else ""))
    if any(panel.territories for panel in scene.panels):
        yield entry(f'<span style="{QUIET}">{label("viewer_territories", languages)}</span>')
