"""TileLang's side of the Backend protocol."""

import importlib

from tilecamp.adapters.tilelang import ir, lowering
from tilecamp.adapters.tilelang.refusals import refusals as refused_launch
from tilecamp.adapters.tilelang.signature import bind_all
from tilecamp.clues import Clue, Site
from tilecamp.devices.languages import Launcher
from tilecamp.devices.simulator.machine import Machine
from tilecamp.devices.simulator.tile.launch import run
from tilecamp.program import Candidate, TileKernel

fingerprint = ir.fingerprint


def preload() -> None:
    for name in ("tilecamp.adapters.tilelang.hooks", "tilecamp.devices.simulator.job"):
        importlib.import_module(name)


def simulate(kernel: TileKernel, candidate: Candidate, machine: Machine, site: Site | None) -> None:
    function = ir.load(kernel)
    bind_all(function, candidate.arguments, site)
    run(function, candidate.arguments, machine, site, pass_configs=kernel.pass_configs)


def refusals(kernel: TileKernel, candidate: Candidate, arch: str, site: Site | None) -> list[Clue]:
    return refused_launch(kernel, candidate.arguments, arch, site)


def build(kernel: TileKernel, candidate: Candidate, site: Site | None) -> Launcher:
    import torch

    bind_all(ir.load(kernel), candidate.arguments, site)
    major, minor = torch.cuda.get_device_capability()
    return lowering.build(kernel, f"sm_{major}{minor}", site)
