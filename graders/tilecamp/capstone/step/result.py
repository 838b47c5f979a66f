"""What a run of a whole step gives back, and how it reads."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tilecamp.capstone.protocol import StageTime, Weights
from tilecamp.capstone.result import agreement_block, exit_status, texts_block
from tilecamp.messages import Language, preferred_language, say
from tilecamp.records.base import Record
from tilecamp.records.llama_log import Agreement, Speed
from tilecamp.records.report import Device, Finding
from tilecamp.show.text import aligned, device_line, finding_text

STAGE_NAMES = {
    "qkv": "decode_stage_qkv",
    "attention": "decode_stage_attention",
    "out": "decode_stage_out",
    "swiglu": "decode_stage_swiglu",
    "down": "decode_stage_down",
    "logits": "decode_stage_logits",
    "token": "decode_stage_token",
}
SOURCES = {"own": "decode_own", "product": "decode_product", "stock": "decode_stock"}
COLUMNS = ("decode_column_stage", "decode_column_kernel", "decode_column_calls", "decode_column_megabytes")


class StageReport(Record, frozen=True, kw_only=True):
    name: str
    source: Literal["own", "product", "stock"]
    """Whose launches it ran on: the student's, stock PyTorch's around the student's product, or all stock."""
    function: str
    """The student's function that answers it, once that is written."""
    stock: str
    calls: int
    least_bytes: int
    """For all of its calls in one step, as the times are."""
    microseconds: StageTime | None
    """None if the model did not agree."""


class StepReport(Record, frozen=True, kw_only=True):
    device: Device
    model: str
    layers: int
    weights: Weights
    prompt: str
    text: str
    stock_text: str
    stages: tuple[StageReport, ...]
    agreement: Agreement
    speed: Speed | None = None
    """Only a GPU gives one. The times of the stages are then measured, and otherwise estimated."""
    copy_gbps: float | None = None

    @property
    def gbps(self) -> float | None:
        """The bytes that a step must move, for each second that it takes."""
        least = sum(stage.least_bytes for stage in self.stages)
        return least * self.speed.tokens_per_second / 1e9 if self.speed else None


@dataclass(frozen=True, repr=False)
class DecodeRun:
    findings: tuple[tuple[str, Finding], ...]
    """Each with the name of the function that it is about, or with nothing."""
    report: StepReport | None = None
    """None if the model could not run to the end."""
    chart: Path | None = None

    @property
    def exit_status(self) -> int:
        return exit_status(self.findings, bool(self.report and self.report.agreement.holds))

    @property
    def passed(self) -> bool:
        return self.exit_status == 0

    def text(self, details: bool = False) -> str:
        language = preferred_language()
        blocks = _report_blocks(self.report, language) if self.report else []
        blocks += [
            finding_text(found, about or "decode", language, details) for about, found in self.findings
        ]
        if self.chart:
            blocks.append(say("decode_chart_saved", language, name=self.chart.name))
        return "\n\n".join(blocks)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<DecodeRun passed={self.passed}>"


def _stage_table(report: StepReport, language: Language) -> str:
    times = ("decode_column_time", "decode_column_stock_time")
    rows = [[say(key, language) for key in (*COLUMNS, *times)]]
    for stage in report.stages:
        kernel = say(SOURCES[stage.source], language, function=stage.function, stock=stage.stock)
        taken = stage.microseconds
        figures = (f"{taken.ours:,.0f}", f"{taken.stock:,.0f}") if taken else ("-", "-")
        sizes = str(stage.calls), f"{stage.least_bytes / 1e6:,.1f}"
        rows.append([say(STAGE_NAMES[stage.name], language), kernel, *sizes, *figures])
    return aligned(rows, left=2)


def _speed_block(report: StepReport, language: Language) -> str:
    if report.speed and report.gbps and report.copy_gbps:
        return say(
            "decode_measured",
            language,
            speed=f"{report.speed.tokens_per_second:,.0f}",
            stock=f"{report.speed.stock_tokens_per_second:,.0f}",
            ratio=f"{report.speed.ratio:.2f}",
            gbps=f"{report.gbps:,.0f}",
            share=f"{report.gbps / report.copy_gbps:.0%}",
        )
    return say("decode_estimated", language) if report.stages[0].microseconds else ""


def _report_blocks(report: StepReport, language: Language) -> list[str]:
    model = say("decode_model", language, name=report.model, layers=report.layers, weights=report.weights)
    blocks = [
        f"{model}\n{device_line(report.device, language)}",
        texts_block(report.prompt, report.text, report.stock_text, language, "decode_text"),
        agreement_block(report.agreement, language),
        _stage_table(report, language),
        _speed_block(report, language),
    ]
    return [*filter(None, blocks)]
