"""The simulator against each kernel's label, and against what an H100 did with it."""

import json
import re
from functools import cache

import numpy as np
import pytest

from corpus import runs
from corpus.collection import ENTRIES, RECORD, WRITTEN
from corpus.generator import generate
from support import ROOT, explained

EVERYDAY = {
    "add_floor_grid",
    "max_of_three_padded",
    "max_of_three_safe_value",
    "sum_stored_by_every_block",
    "gemm_int8",
    "nt_softmax_padded_with_zero",
    "nt_square_bfloat16",
    "seed_0",
    "seed_2",
}


def pace(name):
    if name in EVERYDAY:
        return ()
    seed = re.fullmatch(r"seed_(\d+)", name)
    return [pytest.mark.slow, *[pytest.mark.thorough] * bool(seed and int(seed[1]) % 3)]


NAMES = [pytest.param(name, marks=pace(name)) for name in ENTRIES]


@cache
def recorded():
    return json.loads(RECORD.read_text())["kernels"]


@pytest.mark.parametrize("name", NAMES)
def test_the_simulator_gives_the_label_and_the_gpus_result(pool, name):
    entry = ENTRIES[name]
    simulated = runs.simulate(pool, entry)
    result = simulated.result
    assert runs.label_mismatch(entry, result) == "", f"{explained(result)}\n\n{entry.source}"

    row = recorded()[name]
    assert runs.verdicts_match(entry, result.verdict, row["hardware"]), row
    assert (None in simulated.programs) == (row["hardware"] == "refused_at_capture")
    if entry.kind == "gpu_refuses":
        assert row["hardware"] == "refused"
    elif entry.values_are_defined:
        for case, output, text in zip(entry.exercise.listed, simulated.outputs, row["samples"], strict=False):
            assert output is not None, "the GPU gave values, and the simulator none"
            ours, theirs = runs.sample(output), np.array(text.split(), np.float64)
            agree, _ = runs.compare(entry, ours, theirs, runs.sample(runs.allowance(entry, case)))
            assert agree, f"simulator {ours}\nGPU {theirs}"


def test_the_record_is_of_these_kernels():
    digests = {name: row["digest"] for name, row in recorded().items()}
    assert digests == {name: entry.digest for name, entry in ENTRIES.items()}, "see docs/corpus.md"


def test_whole_outputs_agreed_when_they_were_recorded():
    differing = [name for name, row in recorded().items() if row.get("agree") is False]
    assert [name for name in differing if ENTRIES[name].values_are_defined] == []


def test_the_corpus_is_large_and_balanced():
    names = [entry.name for entry in WRITTEN]
    assert len(set(names)) == len(names)
    assert ENTRIES.keys() >= EVERYDAY
    for language in ("tilelang", "ninetoothed"):
        wrong = [entry.kind is not None for entry in WRITTEN if entry.exercise.language == language]
        assert 1 / 3 < np.mean(wrong) < 2 / 3


def test_every_declared_difference_is_documented():
    section = (
        (ROOT / "docs" / "corpus.md").read_text(encoding="utf-8").partition("## Declared differences")[2]
    )
    listed = set(re.findall(r"`(\w+)`", section)) & ENTRIES.keys()
    assert listed == {name for name, entry in ENTRIES.items() if entry.luck or entry.inexact}


def test_a_seed_always_gives_the_same_program_and_seeds_differ():
    assert generate(7).digest == generate(7).digest
    assert len({generate(seed).source.partition("(A, B, V, W)")[2] for seed in range(60)}) == 60
