"""Build TileLang kernels from a few lines of source, and run them on the simulator in this process."""

import linecache
import textwrap
from dataclasses import dataclass

import numpy as np
import tilelang.language as T

from tilecamp.languages.tilelang import ir
from tilecamp.languages.tilelang.interpreter.launch import run
from tilecamp.messages import BLANK, catalogue
from tilecamp.records.clues import Site, Stop
from tilecamp.records.dtypes import DTYPES
from tilecamp.records.program import Scalar, View, contiguous_strides
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.memory import Storage, window

LAUNCH_SITE = Site("caller.py", 1)


@dataclass
class Out:
    """A tensor that the kernel is to write."""

    shape: tuple
    dtype: str = "float32"


@dataclass
class Result:
    tensors: dict
    machine: Machine
    source: str
    views: dict

    def __getitem__(self, name):
        return self.tensors[name]

    @property
    def keys(self):
        return [seen.key for seen in self.machine.clues]

    @property
    def faults(self):
        """The keys of the clues that count even when the values are right."""
        return [key for key in self.keys if catalogue()[key].severity != "note"]

    def clue(self, key):
        """The values of the clue with this key, and under "line" the text of its line."""
        seen = next(seen for seen in self.machine.clues if seen.key == key)
        return {**seen.values, "line": self.source.splitlines()[seen.site.line - 1].strip()}


def build(source):
    """The function `kernel` that the source defines."""
    name = f"/kernels/{abs(hash(source))}.py"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    scope = {"T": T, "__name__": "kernel"}
    exec(compile(source, name, "exec"), scope)
    saved = ir.save(
        scope["kernel"], {}, (), lambda file, line: Site("kernel.py", line) if file == name else None
    )
    return ir.tvm.ir.load_json(saved.ir)


def declaration(value):
    if isinstance(value, Out | np.ndarray):
        return f"T.Tensor({tuple(value.shape)}, '{value.dtype}')"
    return "T.int32" if isinstance(value, int) else "T.float32"


def kernel_source(body, arguments, grid=1, threads=128):
    """Wrap the lines in a T.Kernel whose block is `bx` and whose thread is `tx`. No grid: no wrapping."""
    body = textwrap.dedent(body).strip("\n")
    if grid is not None:
        head = f"with T.Kernel({grid}, threads={threads}) as bx:\n    tx = T.get_thread_binding()\n"
        body = head + textwrap.indent(body, "    ")
    parameters = ", ".join(f"{name}: {declaration(value)}" for name, value in arguments.items())
    return f"@T.prim_func\ndef kernel({parameters}):\n{textwrap.indent(body, '    ')}\n"


def launch(function, arguments, source="", pass_configs=None, padding=None, arch="sm_80", **watching):
    storages, given, views = [], [], {}
    for name, value in arguments.items():
        if isinstance(value, Out):
            view = View(len(storages), value.dtype, value.shape, contiguous_strides(value.shape))
            storages.append(Storage(view.size * DTYPES[value.dtype].itemsize))
        elif isinstance(value, np.ndarray):
            strides = tuple(step // value.itemsize for step in value.strides)
            view = View(len(storages), value.dtype.name, value.shape, strides)
            storages.append(Storage(value.nbytes, value.ravel(order="K").tobytes(), name))
        else:
            given.append(Scalar("none") if value is None else Scalar(type(value).__name__, str(value)))
            continue
        given.append(views.setdefault(name, view))
    machine = Machine(storages, arch, padding, **watching)
    try:
        run(function, given, machine, LAUNCH_SITE, pass_configs=pass_configs)
    except Stop as stop:
        machine.notice(stop.clue)
    for seen in machine.clues:
        entry = catalogue()[seen.key]
        assert set(BLANK.findall(entry.en + entry.zh)) <= seen.values.keys()
    tensors = {
        name: window(storages[view.storage].elements(view.dtype), view) for name, view in views.items()
    }
    return Result(tensors, machine, source, views)


def simulate(body, *, grid=1, threads=128, pass_configs=None, padding=None, arch="sm_80", **arguments):
    source = kernel_source(body, arguments, grid, threads)
    return launch(build(source), arguments, source, pass_configs, padding, arch)
