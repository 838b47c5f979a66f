"""The worker that runs a program. PyTorch computes on the CPU, and each launch goes to the simulator."""

import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tilecamp.adapters.gpus import GPUS
from tilecamp.adapters.launches import Call
from tilecamp.adapters.mirror import Mirror, ReadsValues
from tilecamp.adapters.pytorch import (
    ClaimsCuda,
    Operations,
    as_scalar,
    claim_gpu,
    layout_of,
    on_device,
    storage_of,
)
from tilecamp.capture.errors import explain
from tilecamp.capture.recorder import Recorder, Refused
from tilecamp.clues import Clue, clue
from tilecamp.devices.languages import backend
from tilecamp.devices.profiling.counts import Counted, write_counts
from tilecamp.devices.profiling.job import why_not
from tilecamp.devices.profiling.meter import Meter
from tilecamp.devices.simulator.machine import Machine
from tilecamp.devices.simulator.memory import Storage
from tilecamp.dtypes import DTYPES, Array
from tilecamp.program import Candidate, Scalar, View
from tilecamp.tools.profile.application import Start
from tilecamp.workers.channel import Channel, decode


class Launcher(Recorder):
    """Runs each launch at once, where a Recorder would write it down."""

    def __init__(self, folder: Path, request: Start) -> None:
        super().__init__(folder)
        self.mirror, self.meter = Mirror(), Meter()
        self.clues: dict[tuple[object, ...], Clue] = {}
        self._request = request

    @property
    def has_enough(self) -> bool:
        names, prefix = [launch.name for launch in self.meter.launches], self._request.kernel_name
        wanted = [name for name in names if (name == names[0] if prefix is None else name.startswith(prefix))]
        return len(wanted) >= self._request.launch_count

    def launch(self, calls: Sequence[Call]) -> None:
        if self.has_enough:
            raise Refused
        call, site = calls[0], self.site()
        memories: dict[int, Array] = {}
        arguments = tuple(self._operand(value, at, memories) for at, value in enumerate(call.arguments))
        machine = Machine(
            [Storage(len(data), data.tobytes()) for data in memories.values()], self._request.arch
        )
        machine.meter = self.meter
        for storage in machine.storages:
            # A program may let a kernel write to any tensor.
            storage.is_input = False
        try:
            with np.errstate(all="ignore"):
                candidate = Candidate(0, arguments, call.grid, dict(call.options))
                backend(call.kernel).simulate(call.kernel, candidate, machine, site)
        except Exception as error:
            self.refuse(why_not(error))
        self.clues |= {(seen.key, seen.site): seen for seen in machine.clues}
        for data, storage in zip(memories.values(), machine.storages, strict=True):
            data[:] = storage.data[: len(data)]

    def _operand(self, value: object, position: int, memories: dict[int, Array]) -> View | Scalar:
        if not hasattr(value, "untyped_storage"):
            return as_scalar(value, self.site())
        if not on_device(value):
            self.refuse(clue("argument_on_cpu", self.site(), name=f"#{position + 1}"))
        key, _ = storage_of(value)
        memories[key] = self.mirror.bytes_of(value)
        view = layout_of(value, list(memories).index(key))
        if view.dtype not in DTYPES:
            self.refuse(clue("dtype_unsupported", self.site(), dtype=view.dtype))
        return view


def run(channel: Channel) -> None:
    request, (packed,) = channel.receive(Start)
    folder = Path.cwd() / "program"
    for name, text in decode(packed, dict[str, str]).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    launcher = Launcher(folder, request)
    if "tilelang" in request.languages:
        from tilecamp.adapters.tilelang import hooks

        hooks.install(launcher, request.arch)
    if "ninetoothed" in request.languages:
        from tilecamp.adapters import ninetoothed

        ninetoothed.install(launcher, request.arch, Path.cwd() / "ninetoothed")
    claim_gpu(GPUS[request.arch])
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.argv = [request.file, *request.arguments]
    failure = None
    try:
        with (
            ClaimsCuda(lambda name: None, lambda: None),
            ReadsValues(launcher.mirror),
            Operations(launcher.mirror),
        ):
            runpy.run_path(str(folder / request.file), run_name="__main__")
    except Refused:
        pass
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            failure = explain(error, launcher, request.file, None)
    sys.stdout.flush()
    failure = launcher.refusal or failure
    clues = (*launcher.clues.values(), *([failure] if failure else []))
    finished = failure is None or launcher.has_enough
    channel.send(
        None, write_counts(Counted(launches=tuple(launcher.meter.launches), clues=clues, finished=finished))
    )
