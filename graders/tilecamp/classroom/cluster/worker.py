"""What runs in a Dask worker. It is trusted as the judge is, and confines hand-ins in the same way.

All that it needs comes with each task, so it shares no disk with the course. It never gets the seed.
"""

import pickle
import threading
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from distributed import get_worker

from tilecamp.exercises import EXERCISES
from tilecamp.exercises.local import register
from tilecamp.exercises.placement import Placement, placed
from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.spec_files import SUFFIX
from tilecamp.gpu.discovery import Card, find_gpu
from tilecamp.judge.identity import installation, toolchain
from tilecamp.judge.stages import LocalStages
from tilecamp.sandbox.policy import IsolationError
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault

_lock = threading.Lock()


def differences(theirs: dict[str, str], ours: dict[str, str]) -> str:
    names = (name for name in {**ours, **theirs} if theirs.get(name) != ours.get(name))
    return ", ".join(f"{name} {theirs.get(name)} ≠ {ours.get(name)}" for name in names)


def gpu() -> tuple[Card, str] | str:
    """This worker's GPU and its toolchain, or the reason why it has none."""
    found = find_gpu()
    return (found, toolchain()) if isinstance(found, Card) else found


def kind_of(card: Card, tools: str) -> tuple[str, ...]:
    """What GPUs must share to stand in for each other."""
    return card.name, card.arch, tools


def run(wanted: dict[str, str], stage: str, spec: tuple[str, str, Placement], call: bytes) -> Any:
    """One method of Stages. A worker may join at any time, so every task checks it afresh."""
    if found := differences(installation(), wanted):
        raise GraderFault(f"a Dask worker's installation differs from the coordinator's: {found}")
    private, tools, conditions, arguments = pickle.loads(call)
    if conditions.card:
        own = gpu()
        if isinstance(own, str) or kind_of(*own) != kind_of(conditions.card, tools):
            raise GraderFault(f"a Dask worker lacks the {conditions.card.name} or the toolchain of this run")
        conditions = replace(conditions, card=own[0])
    with _lock:
        stages = _stages(conditions.settings.isolation == "required", private)
        exercise = _exercise(*spec)
    return getattr(stages, stage)(exercise, conditions, *arguments)


@cache
def _stages(confined: bool, private: tuple[Path, ...]) -> LocalStages:
    """The fork servers stay warm for as long as the Dask worker lives."""
    try:
        return LocalStages(Pool(confined, private), get_worker().state.nthreads)
    except IsolationError as error:
        raise GraderFault(f"a Dask worker cannot isolate hand-ins: {error}") from None


@lru_cache(maxsize=64)
def _exercise(name: str, source: str, where: Placement) -> Exercise:
    """An instructor's own exercise comes as its `source`, which is run only once."""
    return placed(register(source, f"{name}{SUFFIX}") if source else EXERCISES[name], where)
