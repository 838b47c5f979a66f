"""Judge one-line edits of the reference answers: python -m benchmarks.edits COMMAND. See docs/corpus.md."""

import argparse
import os
import sys
import time
from pathlib import Path
from typing import get_args

import msgspec

from tilecamp.records.settings import Arch, Settings

from .generator import Edit, all_edits
from .results import read_results
from .running import EditJudge, run
from .stock import StockJudge
from .summary import Summary
from .without_gpu import LaptopJudge


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parser() -> argparse.ArgumentParser:
    choice = argparse.ArgumentParser(add_help=False)
    choice.add_argument("--seed", type=int, default=0, help="decides the order of the edits")
    choice.add_argument("--count", type=positive, help="only the first so many")
    choice.add_argument("--only", nargs="+", default=[""], metavar="ID", help="only ids that start like this")
    judging = argparse.ArgumentParser(add_help=False, parents=[choice])
    judging.add_argument("file", type=Path, help="results are added here; edits that it has are passed over")
    judging.add_argument("--jobs", type=positive, default=len(os.sched_getaffinity(0)))
    judging.add_argument("--seconds", type=positive, help="stop after this time")
    whole = argparse.ArgumentParser(prog="python -m benchmarks.edits", description=__doc__)
    commands = whole.add_subparsers(dest="command", required=True)
    listing = commands.add_parser("list", parents=[choice], help="the edits")
    listing.add_argument("--write", type=Path, metavar="FOLDER", help="save each as an answer, under its id")
    cpu = commands.add_parser("cpu", parents=[judging], help="verdicts without a GPU")
    cpu.add_argument("--arch", choices=get_args(Arch), default=Settings().arch)
    cpu.add_argument("--cases", type=positive, help="so many small cases, in place of a whole check")
    cpu.add_argument("--again", type=Path, metavar="FILE", help="only its failures, each on one case")
    gpu = commands.add_parser("gpu", parents=[judging], help="verdicts of TileLang's stock build")
    gpu.add_argument("--cases", type=positive, default=3, help="at most so many for an edit")
    gpu.add_argument("--known", type=Path, nargs="+", default=[], metavar="FILE", help="results so far")
    summary = commands.add_parser("summary", parents=[choice], help="exits with 1 if the sides disagree")
    summary.add_argument("files", type=Path, nargs="+")
    summary.add_argument("--misplaced", action="store_true", help="list the findings that miss their edit")
    summary.add_argument("--sample", type=Path, metavar="FILE", help="write some of the GPU's verdicts here")
    summary.add_argument("--sample-size", type=positive, default=24)
    return whole


def list_edits(edits: list[Edit], asked: argparse.Namespace) -> int:
    for edit in edits:
        print(f"{edit.id}  {edit.exercise.file}:{edit.line}  {edit.change}")
        if asked.write:
            (asked.write / edit.id).mkdir(parents=True, exist_ok=True)
            (asked.write / edit.id / edit.exercise.file).write_text(edit.source, encoding="utf-8")
    return 0


def judge_edits(edits: list[Edit], asked: argparse.Namespace) -> int:
    started = time.monotonic()
    asked.file.touch()
    files = [*getattr(asked, "known", ()), asked.file]
    graded = {
        name
        for name, each in read_results(files, edits, asked.command).items()
        if each.verdict != "not_graded"
    }
    left = [edit for edit in edits if edit.id not in graded]
    judge: EditJudge
    if asked.command == "cpu":
        earlier = read_results([asked.again] if asked.again else [], edits, "cpu")
        failures = {name: each for name, each in earlier.items() if each.failed}
        left = [edit for edit in left if edit.id in failures or not asked.again]
        judge = LaptopJudge(asked.arch, asked.cases, failures)
    else:
        judge = stock = StockJudge(read_results(files, edits, "cpu"), asked.cases)
        if problem := stock.check_machine():
            sys.exit(f"A reference answer does not pass here, so no edit was run. {problem}")
        print(f"Each edit runs in a {stock.kind.__name__}.")
    seconds = asked.seconds and asked.seconds - (time.monotonic() - started)
    print(f"{len(left) - run(judge, left, asked.file, asked.jobs, seconds)} edits are left.")
    return 0


def summarise(edits: list[Edit], asked: argparse.Namespace) -> int:
    summary = Summary(edits, read_results(asked.files, edits, "cpu"), read_results(asked.files, edits, "gpu"))
    print(*summary.lines(), sep="\n")
    if asked.misplaced:
        print("Findings that miss their edit:", *summary.misplaced(), sep="\n")
    if asked.sample:
        if not (sample := summary.sample(asked.sample_size)):
            sys.exit("No edit has both verdicts, so no sample was written.")
        asked.sample.write_bytes(msgspec.json.Encoder().encode_lines(sample))
    return int(bool(summary.missed or summary.unexplained))


def main(arguments: list[str] | None = None) -> int:
    asked = parser().parse_args(arguments)
    edits = [edit for edit in all_edits(asked.seed) if edit.id.startswith(tuple(asked.only))][: asked.count]
    if not edits:
        sys.exit("No edit has such an id.")
    try:
        return {"list": list_edits, "summary": summarise}.get(asked.command, judge_edits)(edits, asked)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main())
