"""The report as a picture."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from tilecamp.messages import say
from tilecamp.records.clues import printable
from tilecamp.show.fonts import chinese_font, picture_language
from tilecamp.tools.determinism.report import SEVERE_PERCENT, Findings, Measurement, Pair

MOST_BARS = 30
BLUE, ORANGE, GREY = "#1f6fb2", "#e8a33d", "#59636e"
TITLES = {
    "gpu": "det_chart_on_gpu",
    "results": "det_chart_from_sheet",
    "simulator": "det_chart_simulated",
    "nothing": "det_chart_nothing",
}


def _words(key: str, /, **values: object) -> str:
    return say(key, picture_language(), **values)


def _changed(run: Measurement | None) -> float | None:
    return 100 * run.repeats.changed / max(run.repeats.elements, 1) if run and run.repeats else None


def worst_first(pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs that a chart has room for."""

    def badness(pair: Pair) -> tuple[bool, float, float]:
        return pair.degradation is not None, pair.degradation or 0, _changed(pair.det) or 0

    drawable = [pair for pair in pairs if pair.degradation is not None or (pair.det and pair.det.repeats)]
    return sorted(drawable, key=badness, reverse=True)[:MOST_BARS]


def _degradation(axes: Any, pairs: Sequence[Pair]) -> None:
    for severe, style in ((False, {"color": BLUE}), (True, {"color": ORANGE, "hatch": "//"})):
        places = [at for at, pair in enumerate(pairs) if pair.severe is severe]
        if places:
            label = _words("det_chart_severe" if severe else "det_chart_not_severe")
            sizes = [pairs[at].degradation for at in places]
            bars = axes.barh(places, sizes, 0.62, edgecolor="white", label=label, **style)
            axes.bar_label(bars, fmt="%.2f%%", padding=3, fontsize=8, bbox={"color": "white", "pad": 0})
    axes.axvline(0, color=GREY, linewidth=0.8)
    limit = _words("det_chart_limit", percent=SEVERE_PERCENT)
    axes.axvline(SEVERE_PERCENT, color=GREY, linestyle="--", linewidth=1, label=limit)
    figures = [0, SEVERE_PERCENT, *(pair.degradation or 0 for pair in pairs)]
    low, high = min(figures), max(figures)
    room = 0.22 * (high - low)
    axes.set(xlabel=_words("det_chart_degradation"))
    axes.set_xlim(low - room if low else 0, high + room)


def _repeatability(axes: Any, pairs: Sequence[Pair]) -> None:
    ways = (("det_chart_det", -0.19, "#1b3a57", True), ("det_chart_nondet", 0.19, "#9db7cf", False))
    not_run, same = _words("det_chart_not_run"), _words("det_chart_same")
    for key, shift, colour, deterministic in ways:
        shares = [_changed(pair.det if deterministic else pair.nondet) for pair in pairs]
        places = [at + shift for at in range(len(pairs))]
        bars = axes.barh(places, [share or 0 for share in shares], 0.36, color=colour, label=_words(key))
        words = [not_run if share is None else f"{share:.3g}%" if share else same for share in shares]
        axes.bar_label(bars, words, padding=3, fontsize=8)
    axes.set(xlabel=_words("det_chart_changed"), xlim=(0, 115), xticks=range(0, 101, 25))


def _label(pair: Pair, with_operator: bool) -> str:
    name = f"{pair.operator}: {pair.case}" if with_operator and pair.operator else pair.case
    return " ".join(printable(name, 44).split())


def draw(findings: Findings) -> bytes:
    """A PNG file."""
    pairs = worst_first(findings.pairs)
    panels = [_degradation] if any(pair.degradation is not None for pair in pairs) else []
    panels += [_repeatability] if any(run.repeats for run in findings.runs) and pairs else []
    title = _words(TITLES[findings.source], origin=printable(findings.origin, 50))
    if _degradation not in panels:
        title += _words("det_chart_untimed")
    if len(pairs) == MOST_BARS < len(findings.pairs):
        title += _words("det_chart_worst", most=MOST_BARS, count=len(findings.pairs))
    settings: Any = {
        "text.parse_math": False,
        "text.usetex": False,
        "font.family": ["DejaVu Sans", *chinese_font()],
    }
    with rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        size = (4 + 4 * max(len(panels), 1), 1.8 + 0.42 * len(pairs) if panels else 0.6)
        figure = Figure(figsize=size, layout="constrained", facecolor="white")
        figure.suptitle(title)
        if panels:
            (row,) = figure.subplots(1, len(panels), sharey=True, squeeze=False)
            for axes, panel in zip(row, panels, strict=True):
                panel(axes, pairs)
                axes.spines[["top", "right"]].set_visible(False)
                axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize=9)
            several = len({pair.operator for pair in pairs}) > 1
            row[0].set_yticks(range(len(pairs)), [_label(pair, several) for pair in pairs])
            row[0].set_ylim(len(pairs) - 0.4, -0.6)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()
