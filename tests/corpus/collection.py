"""Every entry of the corpus, by name."""

from pathlib import Path

from corpus.entries import read_entries
from corpus.generator import generate

RECORDED_SEEDS = range(60)
RECORD = Path(__file__).with_name("h100.json")

WRITTEN = [
    entry for path in sorted(Path(__file__).with_name("kernels").glob("*.py")) for entry in read_entries(path)
]
ENTRIES = {entry.name: entry for entry in (*WRITTEN, *map(generate, RECORDED_SEEDS))}
