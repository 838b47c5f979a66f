"""A benchmark log as a picture. Labels are in English, which every font can show."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from tilecamp.benchlog import BenchLog

SIMULATED: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("blocks", "blocks", {"color": "#1f6fb2"}),
    ("bytes_moved", "bytes moved", {"color": "#1f6fb2"}),
    (
        "estimated_microseconds",
        "H100 estimate (µs)",
        {"color": "white", "edgecolor": "#b9770e", "hatch": "///"},
    ),
)


def save_plot(log: BenchLog, path: Path) -> None:
    rows = [row for row in log.rows if row.result == "pass" or row.estimated_microseconds]
    figure = Figure(
        figsize=(9 if log.device.kind == "cuda" else 11, 1.8 + 0.38 * len(rows)), layout="constrained"
    )
    places = list(range(len(rows)))
    if log.device.kind == "cuda":
        first = figure.subplots()
        for shift, name, colour in ((-0.2, "answer", "#1f6fb2"), (0.2, "pytorch", "#e8a33d")):
            speeds = [getattr(row, name).gbps for row in rows]
            bars = first.barh(
                [at + shift for at in places],
                speeds,
                0.4,
                color=colour,
                label=log.exercise if shift < 0 else "PyTorch",
            )
            first.bar_label(bars, fmt="%.4g", padding=2, fontsize=7)
        if log.device.peak_gbps:
            first.axvline(log.device.peak_gbps, color="grey", linestyle="--", label="memory roofline")
        first.set_xlabel("GB/s")
        first.legend(loc="upper right")
        figure.suptitle(f"{log.exercise} on {log.device.name}")
    else:
        panels = figure.subplots(1, len(SIMULATED), sharey=True)
        first = panels[0]
        for axes, (name, title, style) in zip(panels, SIMULATED, strict=True):
            known = {at: value for at, row in enumerate(rows) if (value := getattr(row, name))}
            bars = axes.barh(list(known), list(known.values()), log=True, **style)
            axes.bar_label(bars, [f"{value:,}" for value in known.values()], padding=2, fontsize=8)
            axes.set(xlabel=title, xlim=(0.5, max(known.values(), default=1) ** 1.5 * 4))
        figure.suptitle(f"{log.exercise} on the simulator: time not measured")
    first.set_yticks(places, [row.case for row in rows])
    first.invert_yaxis()
    figure.savefig(path, dpi=120)
