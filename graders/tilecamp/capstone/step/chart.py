"""Where a step's time goes, as a picture: each stage beside stock PyTorch's, and the memory's limit."""

import io

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text as Words

from tilecamp.capstone.step.result import STAGE_NAMES, StepReport
from tilecamp.hardware.cost_model import chip_for
from tilecamp.messages import say
from tilecamp.show.fonts import chinese_font, picture_language
from tilecamp.show.plots import BLUE, DPI, GREY, INCHES, INK, ORANGE

BARS = {
    "own": (BLUE, "decode_bar_own"),
    "product": ("#9cc3e6", "decode_bar_product"),
    "stock": (GREY, "decode_bar_stock"),
}
THICKNESS = 0.38


def chart_of(report: StepReport) -> bytes:
    """A PNG, for a report whose stages have times."""
    language, figure = picture_language(), Figure((INCHES, 4.8), layout="constrained")
    axes, hatch = figure.subplots(), None if report.speed else "//"
    gbps = report.copy_gbps or chip_for(report.device.arch).dram_gbps
    timed = [(stage, stage.microseconds) for stage in report.stages if stage.microseconds]
    for at, (stage, taken) in enumerate(timed):
        for side, time, colour in ((-1, taken.ours, BARS[stage.source][0]), (1, taken.stock, ORANGE)):
            style = {"facecolor": colour, "edgecolor": "white", "hatch": hatch}
            bar = axes.barh(at + side * THICKNESS / 2, time, THICKNESS, **style)  # type: ignore[arg-type]
            axes.bar_label(bar, [f"{time:,.0f}"], padding=4, fontsize=8)
        axes.plot([stage.least_bytes / gbps / 1000] * 2, [at - 0.45, at + 0.45], color=INK, linewidth=1.3)
    axes.set_yticks(range(len(timed)), [say(STAGE_NAMES[stage.name], language) for stage, _ in timed])
    axes.set(xlabel=say("decode_axis", language), ylim=(len(timed) - 0.5, -0.5))
    axes.margins(x=0.08)
    axes.spines[["top", "right"]].set_visible(False)

    sources = {stage.source for stage, _ in timed}
    kinds = [*(bar for source, bar in BARS.items() if source in sources), (ORANGE, "decode_bar_peer")]
    legend = [Patch(facecolor=colour, label=say(key, language)) for colour, key in kinds]
    limit = Line2D([], [], color=INK, label=say("decode_bar_limit", language, gbps=f"{gbps:,.0f}"))
    figure.legend(handles=[*legend, limit], loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    totals = {
        "ours": f"{sum(taken.ours for _, taken in timed):,.0f}",
        "stock": f"{sum(taken.stock for _, taken in timed):,.0f}",
    }
    gpu = report.device.name if report.speed else chip_for(report.device.arch).name(language)
    title = "decode_title_measured" if report.speed else "decode_title_estimated"
    figure.suptitle(say(title, language, gpu=gpu, **totals), fontsize=11)
    for words in figure.findobj(Words):
        words.set(family=["DejaVu Sans", *chinese_font()], parse_math=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=DPI, facecolor="white")
    return picture.getvalue()
