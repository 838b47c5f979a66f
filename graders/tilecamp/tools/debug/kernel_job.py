"""The worker that reads and rewrites a Program's kernels for `tilecamp debug`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from tilecamp.clues import Stop
from tilecamp.devices.simulator.machine import Machine
from tilecamp.devices.simulator.memory import window
from tilecamp.devices.simulator.replay import input_storages, simulate_on
from tilecamp.program import Allocate, Kernel, Launch, Program, TileKernel, View, read_program, write_program
from tilecamp.tools.debug.kernels import FindTiles, Rewritten, Sources, Synchronise
from tilecamp.workers.channel import Channel


def _tilelang() -> Any:
    from tilecamp.adapters.tilelang import debugging

    return debugging


def _with_launches(program: Program, kernels: Sequence[Kernel], **changes: Any) -> Program:
    """The Program with other kernels, and with some fields of every candidate mapped to new values."""
    steps = []
    for step in program.steps:
        if isinstance(step, Launch):
            changed = (
                replace(each, **{name: change(getattr(each, name)) for name, change in changes.items()})
                for each in step.candidates
            )
            step = replace(step, candidates=tuple(changed))
        steps.append(step)
    return replace(program, kernels=tuple(kernels), steps=tuple(steps))


def sources(program: Program, arch: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for number, kernel in enumerate(program.kernels):
        if isinstance(kernel, TileKernel):
            name, texts = _tilelang().name_of(kernel), _tilelang().generated(kernel, arch)
        else:
            name, texts = kernel.name, {".triton.py": kernel.source}
        stem = re.sub(r"\W", "_", name)[:60] + (f"_{number}" if len(program.kernels) > 1 else "")
        found |= {stem + ending: text for ending, text in texts.items()}
    return found


def synchronised(program: Program) -> tuple[Program, bool]:
    """The Program fully synchronised, and whether every kernel could be given barriers."""
    if isinstance(program.kernels[0], TileKernel):
        kernels, barriers = zip(*map(_tilelang().synchronised, program.kernels), strict=True)
        return _with_launches(program, kernels), all(barriers)
    from tilecamp.adapters.triton import debugging

    rewritten = [debugging.synchronised(each) for each in program.kernels if not isinstance(each, TileKernel)]
    return _with_launches(program, rewritten, options=lambda given: {**given, "num_stages": 1}), True


def tile_of(program: Program, output: View, inputs: Sequence[Any], arch: str) -> tuple[int, ...]:
    """The shape of the box that the first block writes, in the last launch that is given this output."""
    writers = [
        launch
        for launch in program.launches
        if any(isinstance(each, View) and each.storage == output.storage for each in launch.pick(0).arguments)
    ]
    allocations = [step for step in program.steps if isinstance(step, Allocate)]
    kernels = [
        _tilelang().first_block(each) if isinstance(each, TileKernel) else each for each in program.kernels
    ]
    alone = replace(program, steps=(*allocations, *writers[-1:]), outputs=())
    alone = _with_launches(alone, kernels, grid=lambda grid: (1,) * len(grid))
    machine = Machine(input_storages(program, inputs), arch)
    if not simulate_on(machine, alone)[0].finished:
        return ()
    written = window(machine.storages[output.storage].marks(output.dtype), output) != 0
    axes = set(range(written.ndim))
    box = tuple(int(written.any(axis=tuple(axes - {axis})).sum()) for axis in sorted(axes))
    corner = written[tuple(map(slice, box))]
    return box if written.any() and np.all(corner) else ()


def run(channel: Channel) -> None:
    while True:
        request, (data, *inputs) = channel.receive(Sources | Synchronise | FindTiles)
        program = read_program(bytes(data))
        try:
            if isinstance(request, Sources):
                texts = sources(program, request.arch)
                channel.send(Rewritten(names=tuple(texts)), *(text.encode() for text in texts.values()))
            elif isinstance(request, Synchronise):
                program, barriers = synchronised(program)
                channel.send(Rewritten(barriers=barriers), write_program(program))
            else:
                tiles = (tile_of(program, each, inputs, request.arch) for each in program.outputs)
                channel.send(Rewritten(tiles=tuple(tiles)))
        except Stop as stop:
            channel.send(Rewritten(failure=stop.clue))
