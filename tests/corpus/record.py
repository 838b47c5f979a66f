"""Records a GPU's verdicts on the corpus, beside the simulator's.

PYTHONPATH=graders:tests python -m corpus.record --out tests/corpus/h100.json [--only NAME...]

It prints each mismatch, and exits with 1 if there is one. A row has both verdicts and sampled values. The
hardware's verdict is that of `runs.Measured`, and a recording that broke never counts as a match.
"""

import argparse
import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from corpus import runs
from corpus.collection import ENTRIES
from corpus.runs import Measured
from tilecamp.gpu.client import Cuda
from tilecamp.gpu.discovery import Card, find_gpu
from tilecamp.judge.conditions import versions
from tilecamp.sandbox.pool import Pool

CLIENTS = 8
"""Lowering holds Python's lock, so several workers compile faster than one with more threads."""
SMALLEST_BATCH = 4


class Ledger:
    """The record's file, rewritten after every kernel, with one kernel on each line."""

    def __init__(self, path, device, merge):
        self._path, self._lock = path, threading.Lock()
        self._head = {"device": device, "versions": versions()}
        earlier = json.loads(path.read_text())["kernels"] if merge and path.exists() else {}
        self.rows = {name: row for name, row in earlier.items() if name in ENTRIES}

    def add(self, name, row):
        with self._lock:
            self.rows[name] = row
            rows = ",\n".join(f"{json.dumps(key)}: {json.dumps(self.rows[key])}" for key in sorted(self.rows))
            draft = self._path.with_suffix(".part")
            draft.write_text(f'{json.dumps(self._head)[:-1]}, "kernels": {{\n{rows}\n}}}}\n')
            draft.replace(self._path)


def row_of(entry, simulated, measured):
    result = simulated.result
    compared = [
        runs.compare(entry, ours, theirs, runs.allowance(entry, case))
        for case, ours, theirs in zip(
            entry.exercise.listed, simulated.outputs, measured.outputs, strict=False
        )
        if ours is not None
    ]
    return {
        "digest": entry.digest,
        "hardware": measured.verdict,
        "said": " ".join(measured.said.split()),
        "simulator": result.verdict,
        "findings": [f"{each.kind}:{each.line} {each.message}" for each in result.findings],
        "label_mismatch": runs.label_mismatch(entry, result),
        "agree": all(agree for agree, _ in compared) if compared else None,
        "difference": max((gap for _, gap in compared), default=None),
        # As text, since JSON has no NaN. Ten digits hold any float32 or int32 exactly.
        "samples": [" ".join(f"{value:.10g}" for value in runs.sample(each)) for each in measured.outputs],
    }


def broken_row(entry, error):
    return {"digest": entry.digest, "hardware": "error", "said": repr(error), "simulator": "not_graded"}


def run_batch(connect, batch, ledger):
    """Run `(entry, simulated)` pairs on one client. What a fault or a crash leaves undone gets another."""
    waiting = list(batch)
    try:
        with connect() as gpu:
            gpu.prepare([program for _, simulated in waiting for program in simulated.programs])
            while waiting:
                entry, simulated = waiting[0]
                measured = runs.measure(gpu, entry, simulated.programs)
                ledger.add(entry.name, row_of(entry, simulated, measured))
                del waiting[0]
                if measured.verdict in ("fault", "error"):
                    break
    except Exception as error:
        if len(batch) == 1:
            ledger.add(batch[0][0].name, row_of(*batch[0], Measured("error", repr(error))))
            return
    with ThreadPoolExecutor(2) as threads:
        for half in filter(None, (waiting[::2], waiting[1::2])):
            threads.submit(run_batch, connect, half, ledger)


def record(pool, connect, entries, ledger):
    """`connect()` gives a new client of the GPU."""

    def run_share(share):
        batch = []
        for entry in share:
            try:
                simulated = simulations[entry.name].result()
                if None in simulated.programs:
                    ledger.add(entry.name, row_of(entry, simulated, Measured("refused_at_capture")))
                else:
                    batch.append((entry, simulated))
            except Exception as error:
                ledger.add(entry.name, broken_row(entry, error))
        if batch:
            run_batch(connect, batch, ledger)

    safe = [entry for entry in entries if not entry.may_fault]
    count = min(CLIENTS, -(-len(safe) // SMALLEST_BATCH))
    shares = [[entry] for entry in entries if entry.may_fault] + [safe[at::count] for at in range(count)]
    with ThreadPoolExecutor(os.cpu_count()) as simulators, ThreadPoolExecutor(len(shares)) as clients:
        simulations = {
            entry.name: simulators.submit(runs.simulate, pool, entry) for share in shares for entry in share
        }
        list(clients.map(run_share, shares))


def mismatches(entry, row):
    found = [row.get("label_mismatch")]
    if not runs.verdicts_match(entry, row["simulator"], row["hardware"]):
        found.append("verdicts differ")
    if row.get("agree") is False and entry.values_are_defined:
        found.append(f"values differ by up to {row['difference']:.3g}")
    return list(filter(None, found))


def summarise(entries, rows):
    """Print each mismatch and each lucky pass, and return the number of mismatches."""
    count = 0
    for entry in entries:
        row = rows[entry.name]
        if found := mismatches(entry, row):
            count += 1
            print(f"{entry.name}: {'; '.join(found)}\n  gpu {row['hardware']}: {row['said'][:160]}")
            print(f"  simulator {row['simulator']}: {' | '.join(row.get('findings', []))[:160]}")
    lucky = [entry.name for entry in entries if entry.luck and rows[entry.name]["hardware"] == "pass"]
    print(f"passed by luck: {' '.join(lucky) or 'none'}\n{len(entries)} kernels, {count} mismatches")
    return count


def main():
    parser = argparse.ArgumentParser(description="Record a GPU's verdicts on the corpus.")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="record these, and keep the rest of FILE")
    arguments = parser.parse_args()
    if unknown := set(arguments.only or ()) - ENTRIES.keys():
        parser.error(f"the corpus has no {', '.join(sorted(unknown))}")
    card = find_gpu()
    if not isinstance(card, Card):
        parser.error(f"recording needs a GPU: {card}")
    entries = [ENTRIES[name] for name in dict.fromkeys(arguments.only or ENTRIES)]
    ledger = Ledger(arguments.out, {"name": card.name, "arch": card.arch}, merge=bool(arguments.only))
    started = time.monotonic()
    with Pool() as pool:
        pool.warm("gpu", *{entry.exercise.language for entry in entries})
        record(pool, partial(Cuda, pool, card), entries, ledger)
    count = summarise(entries, ledger.rows)
    print(f"{time.monotonic() - started:.0f} s on {card.name}")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
