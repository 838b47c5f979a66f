"""What `tilecamp debug` found, and how it is shown."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tilecamp.messages import Language, preferred_language, say
from tilecamp.records.base import Record, json_document
from tilecamp.records.clues import printable
from tilecamp.records.report import Device, Finding
from tilecamp.show.parts import Heading, Part, Rows, Verbatim, as_html, as_text
from tilecamp.show.text import device_line
from tilecamp.tools.compare.report import Compared
from tilecamp.tools.debug.nsight import METRICS, Counters
from tilecamp.tools.debug.sync_check import SyncCheck
from tilecamp.tools.dump.result import Dumped
from tilecamp.tools.dump.result import parts as dumped_parts
from tilecamp.tools.failures import exit_status_of

SHOWN_KERNELS = 6
SYNC_VERDICTS = {
    "same": "sync_same",
    "rounding": "sync_rounding",
    "changed": "sync_changed",
    "unsteady": "sync_unsteady",
    "cured": "sync_cured",
    "race_removed": "sync_race_removed",
    "race_remains": "sync_race_remains",
}
STEPS = {
    "launch": "debug_step_launch",
    "fill": "debug_step_fill",
    "copy": "debug_step_copy",
    "total": "debug_step_total",
}
TIME_COLUMNS = (
    "debug_column_step",
    "debug_column_line",
    "debug_column_median",
    "debug_column_least",
    "debug_column_most",
)


class StepTime(Record, frozen=True):
    """Microseconds, over `runs` runs."""

    kind: str
    line: str
    median: float
    least: float
    most: float
    runs: int


@dataclass(repr=False)
class Debugged:
    """The outcome of one run. `print` gives the report, and a notebook draws it."""

    name: str
    case: str
    device: Device
    folder: Path
    findings: list[Finding] = field(default_factory=list)
    printed: str = ""
    outputs: dict[str, Compared | None] = field(default_factory=dict)
    """Each output by name, with its comparison if it has golden data."""
    dumped: Dumped | None = None
    """What the kernel printed and dumped, under `--dump-mode normal`."""
    sync: SyncCheck | None = None
    synchronised: dict[str, Compared] = field(default_factory=dict)
    """The outputs of the synchronised kernel, against the golden data."""
    sanitized: tuple[str, ...] = ()
    """The sanitizer's checks that ran to their end and found nothing."""
    times: list[StepTime] = field(default_factory=list)
    counters: list[Counters] = field(default_factory=list)
    by_marks: bool = False
    """Whether an exercise's own tolerance says which outputs are wrong, and not the report's thresholds."""

    @property
    def exit_status(self) -> int:
        """1 if the kernel is at fault, 2 if something that was asked for could not be done, and else 0."""
        good = (each.is_right if self.by_marks else each.passed for each in self.outputs.values() if each)
        return 1 if not all(good) or (self.sync and self.sync.faulty) else exit_status_of(self.findings)

    @property
    def passed(self) -> bool:
        return self.exit_status == 0

    def json(self) -> bytes:
        document = {
            "format": 1,
            **{name: getattr(self, name) for name in ("name", "case", "device", "exit_status", "findings")},
            "dumps": self.dumped and len(self.dumped.dumps),
            "folder": str(self.folder),
            "outputs": {name: each and each.accuracy for name, each in self.outputs.items()},
            "right": {name: each and each.is_right for name, each in self.outputs.items()},
            "synchronised": {name: each.accuracy for name, each in self.synchronised.items()},
            **{name: getattr(self, name) for name in ("printed", "sync", "sanitized", "times", "counters")},
        }
        return json_document(document)

    def text(self, details: bool = False) -> str:
        return as_text(self._parts(preferred_language(), False), preferred_language(), self.name, details)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return as_html(self._parts(preferred_language(), True), preferred_language())

    def _parts(self, language: Language, drawn: bool) -> Iterator[Part]:
        yield f"{self.name}  {self.case}"
        yield device_line(self.device, language)
        if self.printed.strip():
            yield from (Heading(say("debug_printed", language)), Verbatim(printable(self.printed, 1 << 20)))
        if self.dumped:
            yield Heading(say("debug_dumps", language))
            yield from (part for part in dumped_parts(self.dumped, language) if not isinstance(part, Finding))
        for name, compared in self.outputs.items():
            if compared:
                yield Heading(say("debug_output", language, name=name))
                yield from compared.parts(language, drawn)
        if self.times:
            yield from self._profile(language)
        if self.findings:
            yield Heading(say("debug_findings", language))
            yield from self.findings
        yield Heading(say("debug_summary", language))
        for name, compared in self.outputs.items():
            yield (
                f"{name}: {compared.verdict(language)}"
                if compared
                else say("debug_no_golden", language, name=name)
            )
        if not self.outputs:
            yield say("debug_no_result", language)
        if self.sync:
            yield from self._sync(self.sync, language)
        if self.sanitized:
            yield say("debug_sanitized", language, checks=", ".join(self.sanitized))
        yield say("debug_folder", language, folder=self.folder)

    def _sync(self, sync: SyncCheck, language: Language) -> Iterator[str]:
        simulated = sync.verdict == "same" and self.device.kind == "cpu"
        key = "sync_same_simulated" if simulated else SYNC_VERDICTS[sync.verdict]
        yield "--pipe-all: " + say(key, language, count=sync.changed, size=sync.size, runs=sync.runs)
        if not sync.barriers:
            yield say("sync_no_barriers", language)
        for name, compared in self.synchronised.items():
            yield say("sync_output", language, name=name, result=compared.verdict(language))

    def _profile(self, language: Language) -> Iterator[Part]:
        yield Heading(say("debug_times", language, runs=self.times[0].runs))
        heading = [say(key, language) for key in TIME_COLUMNS]
        rows = [
            [say(STEPS[each.kind], language), each.line]
            + [f"{value:.1f}" for value in (each.median, each.least, each.most)]
            for each in self.times
        ]
        yield Rows([heading, *rows], left=2)
        if shown := self.counters[:SHOWN_KERNELS]:
            table = [
                ["Nsight Compute", *(each.kernel[:32] for each in shown)],
                [say("counter_grid", language), *(each.grid for each in shown)],
                [say("counter_block", language), *(each.block for each in shown)],
            ]
            for name, key, _ in METRICS.values():
                values = (each.values.get(name) for each in shown)
                cells = ["-" if value is None else f"{value:,.2f}".removesuffix(".00") for value in values]
                table.append([say(key, language), *cells])
            yield Rows(table, left=1)
        if len(self.counters) > SHOWN_KERNELS:
            yield say("debug_more_kernels", language, count=len(self.counters) - SHOWN_KERNELS)
