"""Triton's profiler, Proton, for the stand-in GPU. Its file holds the cost model's estimates."""

import importlib
import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ContextDecorator, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from tilecamp.languages.triton.interception import Attempt

TIME = "time (ns)"


@dataclass
class ProfileNode:
    """A scope or a kernel, summed over the times that it was entered from one place."""

    metrics: dict[str, float] = field(default_factory=dict)
    children: dict[str, "ProfileNode"] = field(default_factory=dict)

    def add(self, metrics: Mapping[str, Any]) -> None:
        for name, amount in metrics.items():
            self.metrics[name] = self.metrics.get(name, 0) + float(amount)

    def names(self) -> set[str]:
        return set(self.metrics).union(*(child.names() for child in self.children.values()))

    def document(self, name: str) -> dict[str, Any]:
        """A scope in which only PyTorch worked has no time, and Proton's viewer shows no rate for it."""
        children = [child.document(each) for each, child in self.children.items()]
        metrics = self.metrics if children else {TIME: math.nan, **self.metrics}
        return {"frame": {"name": name, "type": "function"}, "metrics": metrics, "children": children}


@dataclass
class ProtonSession:
    path: Path
    asks_kernels: bool
    """Whether a kernel's `launch_metadata` names its launch and counts its work."""
    is_active: bool = True
    root: ProfileNode = field(default_factory=ProfileNode)


_sessions: dict[int, ProtonSession] = {}
_scopes: list[str] = []


def _chosen(session: int | None) -> dict[int, ProtonSession]:
    return {number: each for number, each in _sessions.items() if session in (None, number)}


def _add(session: ProtonSession, path: list[str], metrics: Mapping[str, Any] | None) -> None:
    node = session.root
    for name in path:
        node = node.children.setdefault(name, ProfileNode())
    node.add(metrics or {})


def _active() -> list[ProtonSession]:
    return [each for each in _sessions.values() if each.is_active]


def start(name: str | None = None, *, hook: object = None, **_: Any) -> int:
    number = max(_sessions, default=-1) + 1
    _sessions[number] = ProtonSession(Path(f"{name or 'proton'}.hatchet").absolute(), hook == "triton")
    return number


def activate(session: int | None = None) -> None:
    for each in _chosen(session).values():
        each.is_active = True


def deactivate(session: int | None = None, flushing: bool = False) -> None:
    for each in _chosen(session).values():
        each.is_active = False


def finalize(session: int | None = None, output_format: str | None = "") -> None:
    for number, each in _chosen(session).items():
        del _sessions[number]
        # The viewer takes the names of the metrics from the root.
        each.root.add(dict.fromkeys({TIME, *each.root.names()}, 0))
        each.path.write_text(json.dumps([each.root.document("ROOT (estimated)"), {}]), encoding="utf-8")


def enter_scope(name: str, *, metrics: Mapping[str, Any] | None = None) -> None:
    _scopes.append(name)
    for each in _active():
        _add(each, _scopes, metrics)


def exit_scope(name: str | None = None, *, metrics: Mapping[str, Any] | None = None) -> None:
    for each in _active():
        _add(each, _scopes, metrics)
    _scopes.pop()


class ProtonScope(ContextDecorator):
    def __init__(self, name: str, metrics: Mapping[str, Any] | None = None) -> None:
        self._name, self._metrics = name, metrics

    def __enter__(self) -> "ProtonScope":
        enter_scope(self._name, metrics=self._metrics)
        return self

    def __exit__(self, *_: object) -> None:
        exit_scope()


@contextmanager
def profiled(function: Any, attempt: Attempt) -> Iterator[None]:
    """Goes around a launch of this jit function."""
    if not _active():
        yield
        return
    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    before.record()
    yield
    timed = {TIME: 1e6 * before.elapsed_time(after.record()), "count": 1}
    for each in _active():
        told = {}
        if each.asks_kernels and function.launch_metadata:
            kernel = SimpleNamespace(name=function.__name__, **attempt.options)
            told = dict(function.launch_metadata(attempt.grid, kernel, attempt.arguments))
        _add(each, [*_scopes, told.pop("name", function.__name__)], told | timed)


def offer_proton() -> None:
    """Call this once `triton.profiler` has been imported. Its `profile` looks in its own module."""
    sessions: dict[str, Callable[..., Any]] = {
        each.__name__: each for each in (start, activate, deactivate, finalize)
    }
    vars(importlib.import_module("triton.profiler.profile")).update(sessions)
    vars(importlib.import_module("triton.profiler")).update(
        sessions, scope=ProtonScope, enter_scope=enter_scope, exit_scope=exit_scope
    )
