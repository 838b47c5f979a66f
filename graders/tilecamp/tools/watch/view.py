"""A view of a run. Each block is complete HTML. A script, where one may run, adds controls and values."""

import base64
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from markupsafe import Markup

from tilecamp.files import write_whole
from tilecamp.messages import preferred_language, say
from tilecamp.records import chain
from tilecamp.records.report import Finding
from tilecamp.show.pages import Languages, render
from tilecamp.show.tensors.scene import MOST_BOXES, Scene
from tilecamp.show.tensors.web import scenes_html
from tilecamp.show.text import finding_text
from tilecamp.tools.watch.listing import lines_around
from tilecamp.tools.watch.packing import pack
from tilecamp.tools.watch.player import LIT_LINE, SCOPES, player_settings
from tilecamp.tools.watch.run import Focus, WatchedRun
from tilecamp.tools.watch.stage import MOST_BLOCKS, BlockWork, Stage
from tilecamp.tools.watch.tape import site_key

VIEW_BYTES, FROZEN_BYTES = 1_000_000, 150_000
"""The most that a view adds to a notebook, and a frozen one to a page of feedback."""
PAGE_SKELETON_BYTES = 2000
MOST_EXPECTED = 16_384
"""Wrong elements whose right values a view knows."""
MARKS = {
    chain.PADDING: "viewer_mark_padding",
    chain.OVERFLOW: "viewer_mark_overflow",
    chain.UNWRITTEN: "viewer_mark_unwritten",
}


class StepView:
    """One block's statements and their values, step by step. It shows itself when it ends a cell."""

    def __init__(
        self,
        run: WatchedRun,
        focus: Focus,
        case: str = "",
        finding: Finding | None = None,
        *,
        most_blocks: int = MOST_BLOCKS,
        is_substitute: bool = False,
        follows_check: bool = False,
    ) -> None:
        """A view that `follows_check` stands below a check's findings, and so does not state its own.

        `is_substitute` says that the check's finding is about a smaller case than this one.
        """
        self.finding = finding
        """What went wrong, if anything did. It may be about another case, which could not be run."""
        self._stated = None if follows_check else finding
        self._run, self._focus, self._case, self._is_substitute = run, focus, case, is_substitute
        self._stage = Stage(run, focus, most_blocks)
        self._is_arranged = self._stage.launch.kernel in run.arranged
        self._lines = lines_around(self._stage.sites, run.source, self._is_arranged)

    def frozen(self, languages: Languages) -> Markup:
        """The view as it opens, with no script and no style sheet."""
        return self._framed(self._opening(languages), languages)

    def save(self, path: str | Path) -> None:
        """Write it as a web page that needs no other file."""
        title = self._case or self._stage.launch.kernel
        page = render(
            "tools/watch/page.html", title=title, view=self._playable, languages=[preferred_language()]
        )
        write_whole(Path(path), page.encode())

    def __repr__(self) -> str:
        language = preferred_language()
        stated = f"{finding_text(self._stated, '', language)}\n\n" if self._stated else ""
        return stated + say("viewer_repr", language)

    def _repr_html_(self) -> str:
        return self.html

    @property
    def html(self) -> str:
        return str(self._playable)

    def _opening(self, languages: Languages) -> Markup:
        """Scattered elements make many boxes. Earlier steps are left out first, and then boxes."""
        work = self._stage.work_of(self._focus.block)
        work = replace(work, steps=[step for step in work.steps if step.number == work.opening])
        now = work.opening
        attempts = [(range(now + 1 if now else work.count + 1), MOST_BOXES)]
        attempts += [(range(now, now + 1), most) for most in (MOST_BOXES, 100, 10, 0)]
        for steps, most in attempts:
            drawn = replace(work, scenes=[_with_steps(scene, steps) for scene in work.scenes])
            html = self._block_html(drawn, languages, most, is_thinned=(steps, most) != attempts[0])
            if len(self._framed(html, languages).encode()) <= FROZEN_BYTES:
                return html
        return Markup()

    @cached_property
    def _playable(self) -> Markup:
        """If it is too large, blocks are left out, then the values, and at last the script."""
        languages, works = [preferred_language()], list(self._stage.nearest_work())
        opening = self._opening(languages)
        pages = {work.block: self._block_html(work, languages) for work in works}
        counts = dict.fromkeys(max(len(works) >> halvings, 1) for halvings in range(MOST_BLOCKS.bit_length()))
        for count, with_values in (*((count, True) for count in counts), (1, False)):
            blocks = [work.block for work in works[:count]]
            tapes = self._stage.tape.blocks[: count * with_values]
            settings = pack(self._settings({block: pages[block] for block in blocks}))
            packed = [settings, *(piece for tape in tapes for piece in tape.packed)]
            # Base64 also keeps markup out of the script.
            html = self._framed(opening, languages, [base64.b64encode(each).decode() for each in packed])
            if len(html.encode()) <= VIEW_BYTES - PAGE_SKELETON_BYTES:
                return html
        return self._framed(opening, languages)

    def _settings(self, pages: dict[int, Markup]) -> dict[str, object]:
        focus, language, count = self._focus, preferred_language(), math.prod(self._stage.launch.grid)
        return player_settings(language) | {
            "blocks": [(block, self._stage.name(block), pages[block]) for block in sorted(pages)],
            "block": focus.block,
            "launch": focus.launch,
            "isCut": self._stage.tape.is_cut,
            "fault": {"name": focus.tensor, "index": focus.index, "isWrong": bool(self._stage.tape.chain)},
            "expected": self._expected(list(pages)),
            "note": say("viewer_some_blocks", language, shown=len(pages), count=count) * (len(pages) < count),
        }

    def _expected(self, blocks: Sequence[int]) -> list[dict[str, object]]:
        """For the wrong elements that these blocks write, beginning with the first block's."""
        found: list[dict[str, object]] = []
        for (launch, name), values in self._run.expected.items():
            stores = [each for each in self._stage.accesses if each.tensor == name and each.kind != "read"]
            written = [each.elements for block in blocks for each in stores if each.block == block]
            if launch == self._focus.launch and written:
                wrong, elements = self._run.wrong[launch, name], np.concatenate(written)
                elements = np.unique(elements[np.isin(elements, wrong)][:MOST_EXPECTED])
                found.append(
                    {"name": name, "elements": elements, "values": values[np.searchsorted(wrong, elements)]}
                )
        return found

    def _right_value(self) -> float | None:
        """That of the element at fault."""
        focus = self._focus
        key, tensor = (focus.launch, focus.tensor), self._run.tensor(focus.launch, focus.tensor)
        if not (self._stage.tape.chain and tensor and key in self._run.expected):
            return None
        element = np.ravel_multi_index(focus.index, tensor.shape) if tensor.shape else 0
        return float(self._run.expected[key][np.searchsorted(self._run.wrong[key], element)])

    def _framed(self, opening: Markup, languages: Languages, packed: Sequence[str] = ()) -> Markup:
        return render(
            "tools/watch/view.html",
            case=self._case,
            is_substitute=self._is_substitute,
            stated=self._stated,
            stage=self._stage,
            focus=self._focus,
            launches=len(self._run.launches),
            opening=opening,
            right_value=self._right_value(),
            code={line.site: line.text.strip() for line in self._lines},
            marks=MARKS,
            unwritten=chain.UNWRITTEN,
            packed=packed,
            languages=languages,
        )

    def _block_html(
        self, work: BlockWork, languages: Languages, most_boxes: int = MOST_BOXES, is_thinned: bool = False
    ) -> Markup:
        lit = {0: [at for at, line in enumerate(self._lines) if line.arranges]}
        for step in work.steps:
            lit[step.number] = [at for at, line in enumerate(self._lines) if line.site == step.site]
        return render(
            "tools/watch/block.html",
            work=work,
            lines=self._lines,
            lit=lit,
            lit_line=LIT_LINE,
            site_key=site_key,
            scopes=SCOPES,
            blamed=self._focus.site,
            is_arranged=self._is_arranged,
            is_thinned=is_thinned,
            tensors=scenes_html(work.scenes, work.opening, languages, most_boxes),
            languages=languages,
        )


def _with_steps(scene: Scene, steps: range) -> Scene:
    return replace(scene, layers=[each for each in scene.layers if each.step is None or each.step in steps])
