"""What replay needs from each kernel language. A language's library is imported only when it is met."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any, Protocol, cast

from tilecamp.clues import Clue, Site
from tilecamp.devices.simulator.machine import Machine
from tilecamp.program import Candidate, Kernel, TileKernel

Launcher = Callable[[Sequence[Any]], object]
"""Starts a compiled kernel on the current CUDA stream, given real tensors and Python values."""


class Backend(Protocol):
    """Every function refuses a kernel that holds more than kernel code, by raising Stop."""

    def fingerprint(self, kernel: Any) -> str:
        """A hash that is the same in every process, and ignores names, comments and line numbers."""

    def simulate(self, kernel: Any, candidate: Candidate, machine: Machine, site: Site | None) -> None:
        """Run one launch on the machine. `site` is the line that launched it."""

    def refusals(self, kernel: Any, candidate: Candidate, arch: str, site: Site | None) -> list[Clue]:
        """Why a GPU of this architecture would not compile or launch it. Needs no GPU."""

    def build(self, kernel: Any, candidate: Candidate, site: Site | None) -> Launcher:
        """Compile for the GPU at hand. Several threads may call this at once."""


def backend(kernel: Kernel) -> Backend:
    name = "tile_backend" if isinstance(kernel, TileKernel) else "triton_backend"
    return cast(Backend, importlib.import_module(f"tilecamp.devices.{name}"))
