"""What a run of the capstone gives back, and how it reads."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tilecamp.messages import Language, preferred_language, say
from tilecamp.records.clues import printable
from tilecamp.records.llama_log import Agreement, LlamaLog, operator_table, speed_table
from tilecamp.records.report import Finding
from tilecamp.show.text import aligned, device_line, finding_text, table_cells

SHOWN_CHARACTERS = 4000


def exit_status(findings: Iterable[tuple[str, Finding]], agreed: bool) -> int:
    severities = {found.severity for _, found in findings}
    if "error" in severities:
        return 1
    return 2 if "not_graded" in severities else 0 if agreed else 1


@dataclass(frozen=True, repr=False)
class LlamaRun:
    findings: tuple[tuple[str, Finding], ...]
    """Each with the id of the exercise that it is about, or with nothing."""
    log: LlamaLog | None = None
    """None if the model could not run to the end."""
    saved: Path | None = None

    @property
    def exit_status(self) -> int:
        return exit_status(self.findings, bool(self.log and self.log.passed))

    @property
    def passed(self) -> bool:
        return self.exit_status == 0

    def text(self, details: bool = False) -> str:
        language = preferred_language()
        blocks = _log_blocks(self.log, language) if self.log else []
        blocks += [finding_text(found, about or "llama", language, details) for about, found in self.findings]
        if self.saved:
            blocks.append(say("llama_saved", language, log=self.saved.name))
        return "\n\n".join(blocks)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<LlamaRun passed={self.passed}>"


def texts_block(prompt: str, text: str, stock_text: str, language: Language, heading: str) -> str:
    """`heading` is the key of the message above `text`."""
    texts = {"llama_prompt": prompt, heading: text}
    if stock_text != text:
        texts["llama_stock_text"] = stock_text
    return "\n".join(
        f"{say(key, language)}\n{textwrap.indent(printable(each, SHOWN_CHARACTERS), '  ')}"
        for key, each in texts.items()
    )


def agreement_block(agreement: Agreement, language: Language) -> str:
    error = "NaN" if agreement.error is None else f"{agreement.error:.1%}"
    logits = say("llama_logits", language, error=error, allowed=f"{agreement.allowed:.1%}")
    counts = {"same": agreement.same_tokens, "ties": agreement.near_ties, "others": agreement.other_tokens}
    return f"{logits}\n{say('llama_tokens', language, **counts)}"


def _log_blocks(log: LlamaLog, language: Language) -> list[str]:
    model = say("llama_model", language, name=log.model, layers=log.layers)
    return [
        f"{model}\n{device_line(log.device, language)}",
        texts_block(log.prompt, log.text, log.stock_text, language, "llama_text"),
        aligned(table_cells(operator_table(log), language), left=2),
        agreement_block(log.agreement, language),
        aligned(table_cells(speed_table(log), language)),
    ]
