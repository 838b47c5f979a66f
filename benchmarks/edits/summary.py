"""What the verdicts show: where the two sides differ, and how often a finding points at the edit."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .generator import Edit
from .results import Result

HIDDEN_FAULTS = ("race", "unwritten_read")
"""The kinds of finding that a GPU can pass by luck."""


class Pair(NamedTuple):
    edit: Edit
    cpu: Result
    gpu: Result


def _outcome(result: Result) -> str:
    """A GPU knows nothing of budgets, so an edit that only overspends counts as a pass."""
    return "pass" if result.verdict == "fail" and not result.failed else result.verdict


class Summary:
    def __init__(self, edits: Sequence[Edit], cpu: Mapping[str, Result], gpu: Mapping[str, Result]) -> None:
        self._total = len(edits)
        self._judged = [(edit, cpu[edit.id]) for edit in edits if edit.id in cpu]
        self._pairs = [Pair(edit, result, gpu[edit.id]) for edit, result in self._judged if edit.id in gpu]
        self.missed = self._with("pass", "fail")
        stricter = self._with("fail", "pass")
        self.hidden = [pair for pair in stricter if set(pair.cpu.kinds) & set(HIDDEN_FAULTS)]
        self.unexplained = [pair for pair in stricter if pair not in self.hidden]

    def lines(self) -> Iterator[str]:
        verdicts = Counter(_outcome(result) for _, result in self._judged)
        yield f"Without a GPU: {len(self._judged)} of {self._total} edits, {_counted(verdicts)}"
        for edit, result in self._judged:
            if result.verdict == "not_graded" or result.compiled == "not_run":
                yield f"  no verdict on the compiled code: {_described(edit, result)}"
            elif result.compiled == "ran" and result.failed:
                yield f"  failed only once compiled: {_described(edit, result)}"
        yield from self._placing()
        verdicts = Counter(pair.gpu.verdict for pair in self._pairs)
        yield f"On a GPU too: {len(self._pairs)}, {_counted(verdicts)}"
        if self._pairs:
            yield f"Pass without a GPU, and fail on it: {len(self.missed)}"
            yield from (f"  {_described(pair.edit, pair.gpu)}" for pair in self.missed)
            for title, pairs in (("a race or an unwritten read", self.hidden), ("another", self.unexplained)):
                yield f"Fail only without a GPU, with {title} as the finding: {len(pairs)}"
                yield from (f"  {_described(pair.edit, pair.cpu)}" for pair in pairs)

    def misplaced(self) -> Iterator[str]:
        for edit, result in self._judged:
            if result.failed and result.line not in edit.related:
                yield f"  {_described(edit, result)}"

    def sample(self, size: int) -> list[Result]:
        """The GPU's verdicts to replay: one of each verdict and finding, then a second, and so on."""
        seen, ranked = Counter[tuple[str, str]](), []
        for _, cpu, gpu in self._pairs:
            if gpu.verdict in ("pass", "fail"):
                seen[gpu.verdict, cpu.kind] += 1
                ranked.append((seen[gpu.verdict, cpu.kind], _outcome(cpu) == gpu.verdict, gpu))
        return [gpu for *_, gpu in sorted(ranked, key=lambda each: each[:2])[:size]]

    def _with(self, cpu: str, gpu: str) -> list[Pair]:
        return [pair for pair in self._pairs if (_outcome(pair.cpu), pair.gpu.verdict) == (cpu, gpu)]

    def _placing(self) -> Iterator[str]:
        failures = [
            (edit.kind, result.line in edit.related) for edit, result in self._judged if result.failed
        ]
        if failures:
            placed, count = sum(hit for _, hit in failures), len(failures)
            yield f"First finding at the edit or a use: {placed} of {count} failures, {placed / count:.0%}"
        for kind, count in sorted(Counter(kind for kind, _ in failures).items()):
            yield f"  {kind}: {failures.count((kind, True))} of {count}"


def _counted(verdicts: Counter[str]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())) or "no verdicts"


def _described(edit: Edit, result: Result) -> str:
    said = f"{result.kind} at line {result.line}, {result.case}: {result.message}"
    return f"{edit.id}, line {edit.line}: {edit.change}\n    {said}"
