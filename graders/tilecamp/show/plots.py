"""A benchmark as a picture: its speeds beside PyTorch's, the roofline and the student's earlier attempts."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text as Words
from msgspec import Meta

from tilecamp.exercises.cases import label, least_bytes
from tilecamp.exercises.roofline import roofline
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.hardware.cost_model import chip_for
from tilecamp.messages import say
from tilecamp.records.base import Record
from tilecamp.records.bench_log import BenchLog, Count, Positive
from tilecamp.records.clues import Text
from tilecamp.records.report import Device
from tilecamp.show.fonts import chinese_font, picture_language

BLUE, ORANGE, GREY, INK = "#1f6fb2", "#e8a33d", "#6e7781", "#1f2328"
INCHES, DPI, PIXELS = 10, 160, 900
"""A notebook shows the plot so many pixels wide."""
ROOFS = {"memory": ("plot_memory_roof", "--"), "compute": ("plot_compute_roof", "-")}


class BenchAttempt(Record, frozen=True):
    number: Count
    device: Device
    kernel: Text
    microseconds: Annotated[dict[Text, Positive], Meta(max_length=200)]
    """By case: measured if the device is a GPU, and otherwise estimated."""


def attempt_of(log: BenchLog, number: int) -> BenchAttempt:
    times = {
        row.case: row.answer.microseconds if row.answer else row.estimated_microseconds for row in log.rows
    }
    kernel = log.kernel_hash + " autotuned" * log.autotune
    return BenchAttempt(number, log.device, kernel, {case: time for case, time in times.items() if time})


class Plot:
    """Of the `attempts`, the last is the log's own. Those from another device are only counted."""

    def __init__(self, exercise: Exercise, log: BenchLog, attempts: Sequence[BenchAttempt]) -> None:
        assert exercise.benchmark is not None
        self._exercise, self._flops, self._device = exercise, exercise.benchmark.flops, log.device
        self._language = picture_language()
        self._is_measured = log.device.kind != "cpu"
        self._attempts = [each for each in attempts if each.device == log.device]
        self._peer = {row.case: row.pytorch.microseconds for row in log.rows if row.pytorch}
        self._cases = [case for case in exercise.benchmark.rows if label(case) in attempts[-1].microseconds]
        self._unit = "TFLOP/s" if self._flops else "GB/s"
        if not self._is_measured:
            self._unit = self._say("plot_unit_estimated", unit=self._unit)

        self.figure = Figure((INCHES, max(3.4, 1.7 + 0.36 * len(self._cases))), layout="constrained")
        has_history = len(self._attempts) > 1 and bool(self._cases)
        panels = self.figure.subplots(
            1, 1 + has_history, squeeze=False, width_ratios=[2, 1][: 1 + has_history]
        )[0]
        self._draw_cases(panels[0])
        if has_history:
            self._draw_history(panels[1])
        for axes in panels:
            axes.spines[["top", "right"]].set_visible(False)
        if self._is_measured:
            title = self._say("plot_measured", id=exercise.id, device=log.device.name)
        else:
            gpu = chip_for(log.device.arch).name(self._language)
            title = self._say("plot_estimated", id=exercise.id, gpu=gpu)
        if elsewhere := len(attempts) - len(self._attempts):
            title += "\n" + self._say("plot_elsewhere", count=elsewhere)
        self.figure.suptitle(title, fontsize=11)
        handles, names = panels[0].get_legend_handles_labels()
        entries = dict(zip(names, handles, strict=True))
        self.figure.legend(
            entries.values(), entries, loc="outside lower center", ncols=3, frameon=False, fontsize=9
        )
        for words in self.figure.findobj(Words):
            words.set(family=["DejaVu Sans", *chinese_font()], parse_math=False)

    def png(self) -> bytes:
        picture = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.figure.savefig(picture, format="png", dpi=DPI, facecolor="white")
        return picture.getvalue()

    def _say(self, key: str, /, **values: object) -> str:
        return say(key, self._language, **values)

    def _speed(self, case: Case, microseconds: float) -> float:
        work = self._flops(case) / 1e6 if self._flops else least_bytes(self._exercise, case) / 1e3
        return work / microseconds

    def _roof(self, case: Case) -> tuple[float, dict[str, Any]] | None:
        """The speed at the roofline, and how to draw it."""
        if (roof := roofline(self._exercise, case, self._device)) is None:
            return None
        key, style = ROOFS[roof.limit]
        words = self._say(key, rate=f"{roof.rate:.0f}", card=roof.card)
        return self._speed(case, roof.microseconds), {"color": INK, "linestyle": style, "label": words}

    def _draw_cases(self, axes: Axes) -> None:
        cases, (*earlier, latest) = self._cases, self._attempts
        own: dict[str, Any] = {"color": BLUE, "label": self._say("plot_this")}
        if not self._is_measured:
            own = {
                "color": "#dcebf8",
                "edgecolor": BLUE,
                "hatch": "////",
                "label": self._say("plot_this_estimate"),
            }
        shift = 0.19 if self._peer else 0
        series = [
            (-shift, latest.microseconds, own),
            (shift, self._peer, {"color": ORANGE, "label": "PyTorch"}),
        ]
        before = self._say("plot_earlier" if self._is_measured else "plot_earlier_estimates")
        for at, case in enumerate(cases):
            name = label(case)
            past = [
                self._speed(case, each.microseconds[name]) for each in earlier if name in each.microseconds
            ]
            if past:
                marks: dict[str, Any] = {
                    "markersize": 5,
                    "clip_on": False,
                    "markerfacecolor": "white",
                    "color": INK,
                    "label": before,
                }
                axes.plot(past, [at - 0.38] * len(past), "v", **marks)
            for offset, times, style in series:
                if name in times:
                    speed = self._speed(case, times[name])
                    axes.barh(at + offset, speed, 0.38 if shift else 0.6, **style)
                    words = f"{speed:,.0f}" if speed >= 100 else f"{speed:.3g}"
                    ground = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
                    place: dict[str, Any] = {
                        "xytext": (6, 0),
                        "textcoords": "offset points",
                        "va": "center",
                        "bbox": ground,
                    }
                    axes.annotate(words, (speed, at + offset), fontsize=8, **place)
            if roof := self._roof(case):
                axes.plot([roof[0]] * 2, [at - 0.5, at + 0.5], linewidth=1.3, **roof[1])
        axes.set_yticks(range(len(cases)), [textwrap.fill(label(case), 48) for case in cases], fontsize=8)
        axes.set(
            xlabel=self._unit, xlim=(0, axes.get_xlim()[1] * 1.06), ylim=(max(len(cases), 1) - 0.5, -0.5)
        )

    def _draw_history(self, axes: Axes) -> None:
        """The last row is the largest, and so the one that a change to the kernel shows in."""
        case = self._cases[-1]
        name = label(case)
        speeds = {
            each.number: self._speed(case, each.microseconds[name])
            for each in self._attempts
            if name in each.microseconds
        }
        fill = BLUE if self._is_measured else "white"
        axes.plot(list(speeds), list(speeds.values()), "o-", color=BLUE, markerfacecolor=fill)
        if name in self._peer:
            axes.axhline(self._speed(case, self._peer[name]), color=ORANGE, linewidth=2)
            axes.annotate(
                "PyTorch",
                (1, self._speed(case, self._peer[name])),
                xycoords=("axes fraction", "data"),
                xytext=(3, 0),
                textcoords="offset points",
                va="center",
                fontsize=8,
            )
        if roof := self._roof(case):
            axes.axhline(roof[0], linewidth=1.3, **roof[1])
        axes.set_title(self._say("plot_last_row"), fontsize=9, color=GREY)
        axes.set_xticks(list(speeds)[:: -1 - len(speeds) // 8])
        axes.set(xlabel=self._say("plot_attempt"), ylabel=self._unit, ylim=(0, axes.get_ylim()[1] * 1.05))
