"""The page's pictures, as SVG that takes its colours from the text around it."""

import math
from html import escape

from tilecamp.messages import Language, say
from tilecamp.tools.profile.analysis import LaunchProfile
from tilecamp.tools.profile.timeline import LATER_CALLS, calls_of, title

WIDTH, LEFT, RIGHT = 480, 64, 16
PLOT = WIDTH - LEFT - RIGHT
BLUE, ORANGE = "#3b8ede", "#e08a1e"


def _svg(height: float, description: str, parts: list[str]) -> str:
    return (
        f'<svg viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{escape(description)}" '
        f'fill="currentColor" font-size="11">{"".join(parts)}</svg>'
    )


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def _rule(path: str) -> str:
    return f'<path d="{path}" stroke="currentColor" opacity=".18"/>'


def _bar(x: float, y: float, width: float, colour: str, tip: str) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y}" width="{max(width, 0.6):.1f}" height="14" fill="{colour}">'
        f"<title>{escape(tip)}</title></rect>"
    )


def roofline(launch: LaunchProfile, language: Language) -> str:
    """Both axes are logarithmic, and reach far enough to hold the kernel."""
    intensity, rate, peak = launch.intensity, launch.teraflops, launch.peak_teraflops
    if intensity is None:
        return f"<p>{escape(say('profile_no_roofline', language))}</p>"
    slope, top, bottom = launch.chip.dram_gbps / 1000, 24, 220
    across = range(
        math.floor(math.log10(min(intensity / 2, 0.1))), math.ceil(math.log10(max(intensity * 2, 1e4))) + 1
    )
    lowest = min(rate / 2, slope * 10.0 ** across[0])
    up = range(math.floor(math.log10(lowest)), math.ceil(math.log10(peak * 2)) + 1)

    def x(value: float) -> float:
        return LEFT + PLOT * (math.log10(value) - across[0]) / (len(across) - 1)

    def y(value: float) -> float:
        return bottom - (bottom - top) * (math.log10(value) - up[0]) / (len(up) - 1)

    parts = []
    for tick in (10.0**power for power in across):
        parts += [_rule(f"M{x(tick):.1f} {top}V{bottom}"), _text(x(tick), bottom + 14, f"{tick:g}")]
    for tick in (10.0**power for power in up):
        parts += [_rule(f"M{LEFT} {y(tick):.1f}h{PLOT}"), _text(LEFT - 6, y(tick) + 4, f"{tick:g}", "end")]
    roof = f"M{LEFT} {y(slope * 10.0 ** across[0]):.1f}L{x(peak / slope):.1f} {y(peak):.1f}H{LEFT + PLOT}"
    parts += [
        f'<path d="{roof}" fill="none" stroke="{BLUE}" stroke-width="2.5"/>',
        _text(LEFT + PLOT - 4, y(peak) - 6, f"{slope:.2f} TB/s, {peak:.0f} TFLOP/s", "end"),
        f'<circle cx="{x(intensity):.1f}" cy="{y(rate):.1f}" r="5.5" fill="{ORANGE}"/>',
        _text(x(intensity), y(rate) + (19 if y(rate) < bottom - 24 else -10), f"{rate:.3g} TFLOP/s"),
        _text(LEFT + PLOT / 2, bottom + 32, say("profile_intensity", language)),
        _text(LEFT - 6, 11, "TFLOP/s", "end"),
    ]
    return _svg(bottom + 40, say("profile_roofline", language), parts)


def first_block(launch: LaunchProfile, language: Language) -> str:
    """A lane for each pipe, with the recorded calls of block 0 along it."""
    calls = [each for each in calls_of(launch, 0) if each[0] is not LATER_CALLS]
    lanes = list(dict.fromkeys(operation.pipe for operation, _, _ in calls))
    end, bottom = calls[-1][1] + calls[-1][2], 8 + 22 * len(lanes)
    parts = []
    for at, pipe in enumerate(lanes):
        parts += [_text(LEFT - 6, 19 + 22 * at, pipe, "end"), _rule(f"M{LEFT} {15 + 22 * at}h{PLOT}")]
    for operation, start, length in calls:
        colour = BLUE if operation.tensor_bytes else ORANGE
        tip = f"{title(operation)}:{operation.site.line}" if operation.site else title(operation)
        row = 8 + 22 * lanes.index(operation.pipe)
        parts.append(_bar(LEFT + PLOT * start / end, row, PLOT * length / end, colour, tip))
    for part, anchor in ((0, "start"), (0.5, "middle"), (1, "end")):
        parts.append(_text(LEFT + PLOT * part, bottom + 10, f"{end * part:,.0f}", anchor))
    parts.append(_text(LEFT + PLOT / 2, bottom + 28, say("profile_cycles", language)))
    return _svg(bottom + 36, say("profile_first_block", language), parts)


def limits(launch: LaunchProfile, language: Language) -> str:
    """How much of the time each unit alone would take. The longest bar is the bound."""
    block, left, parts = launch.estimate.block, 150, []
    for at, (unit, cycles) in enumerate(sorted(block.limits.items(), key=lambda item: -item[1])):
        share, name = cycles / block.cycles, say(f"profile_unit_{unit}", language)
        width = (WIDTH - left - 44) * share
        parts += [
            _text(left - 6, 15 + 20 * at, name, "end"),
            _bar(left, 4 + 20 * at, width, BLUE if at else ORANGE, name),
            _text(left + width + 5, 15 + 20 * at, f"{share:.0%}", "start"),
        ]
    return _svg(6 + 20 * len(block.limits), say("profile_limits", language), parts)
