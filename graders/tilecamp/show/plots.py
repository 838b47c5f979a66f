"""A benchmark log as a picture. Labels are in English, which every font can show."""

from pathlib import Path

from matplotlib.figure import Figure

from tilecamp.benchlog import BenchLog


def save_plot(log: BenchLog, path: Path) -> None:
    rows = [row for row in log.rows if row.result == "pass"]
    figure = Figure(figsize=(9, 1.8 + 0.38 * len(rows)), layout="constrained")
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
        first, second = figure.subplots(1, 2, sharey=True)
        for axes, name in ((first, "blocks"), (second, "bytes_moved")):
            counts = [getattr(row, name) for row in rows]
            axes.bar_label(
                axes.barh(places, counts, color="#1f6fb2", log=True),
                [f"{n:,}" for n in counts],
                padding=2,
                fontsize=8,
            )
            axes.set(xlabel=name.replace("_", " "), xlim=(0.5, 30 * max(counts, default=1)))
        figure.suptitle(f"{log.exercise} on the simulator: time not measured")
    first.set_yticks(places, [row.case for row in rows])
    first.invert_yaxis()
    figure.savefig(path, dpi=120)
