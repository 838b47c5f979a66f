"""Run a TileLang function: bind its arguments, and run each T.Kernel in batches of blocks."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from tilecamp import limits
from tilecamp.hardware.gpus import MAX_GRID, MAX_THREADS

# These modules are imported for the operations and statements that they add to the tables.
from tilecamp.languages.tilelang.interpreter import (  # noqa: F401
    arithmetic,
    atomics,
    budget,
    parallel,
    printing,
    reducers,
    serial,
    threads,
)
from tilecamp.languages.tilelang.interpreter.batch import BlockBatch, FunctionRun, Geometry
from tilecamp.languages.tilelang.interpreter.expressions import OPERATIONS, evaluate
from tilecamp.languages.tilelang.interpreter.following import TileFollower
from tilecamp.languages.tilelang.interpreter.lost_assignments import lost_assignments
from tilecamp.languages.tilelang.interpreter.memories import InGlobal, OnChip
from tilecamp.languages.tilelang.interpreter.nan_origins import public_name
from tilecamp.languages.tilelang.interpreter.options import read_options
from tilecamp.languages.tilelang.interpreter.reporter import TileReporter
from tilecamp.languages.tilelang.interpreter.statements import STATEMENTS, execute
from tilecamp.languages.tilelang.interpreter.values import Value, convert, uniform
from tilecamp.languages.tilelang.layouts import Layouts, UnknownLayout
from tilecamp.languages.tilelang.nodes import translate
from tilecamp.languages.tilelang.syntax import (
    Buffer,
    Call,
    Expression,
    Function,
    Kernel,
    Memory,
    Statement,
    Variable,
)
from tilecamp.records.clues import Site, Stop, clue
from tilecamp.records.dtypes import DTYPES
from tilecamp.records.outcome import LaunchShape
from tilecamp.records.program import Scalar, View, contiguous_strides
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.memory import Storage, Zeros
from tilecamp.simulator.observers import Observer, RunningLaunch
from tilecamp.simulator.traffic import Traffic


def run(
    function: Any,
    arguments: Sequence[View | Scalar],
    machine: Machine,
    site: Site | None,
    *,
    pass_configs: Mapping[str, object] | None = None,
) -> None:
    """Run a PrimFunc, given an argument for each parameter. Raises Stop if the run cannot go on."""
    configs = dict(pass_configs or {})
    tree = translate(function, site)
    _require_known_operations(tree)
    layouts = Layouts(function, tree.origins, machine.arch, configs)
    shared = FunctionRun(
        machine, read_options(configs, site), layouts, str(function.attrs.get("global_symbol", "main"))
    )
    host = BlockBatch(shared, Traffic(machine, (1,)), range(1), (1,))
    host.site = site

    def flag(*_: object) -> None:
        shared.float_trouble = True

    for slip in lost_assignments(tree):
        machine.notice(slip)
    storages = len(machine.storages)
    try:
        with np.errstate(over="call", invalid="call", divide="call", under="ignore", call=flag):
            _bind(host, tree.parameters, arguments)
            for memory in tree.workspaces:
                _allocate_workspace(host, memory)
            execute(host, tree.body)
    finally:
        del machine.storages[storages:]


def _require_known_operations(tree: Function) -> None:
    if tree.operations <= OPERATIONS.keys():
        return
    for node in tree.walk():
        if isinstance(node, Statement):
            for name in sorted(node.operations - OPERATIONS.keys()):
                raise Stop(clue("unsupported_construct", node.site, construct=public_name(name)))


def _bind(
    host: BlockBatch, parameters: Sequence[Buffer | Variable], arguments: Sequence[View | Scalar]
) -> None:
    """Give values to the scalar parameters and to the names in dynamic shapes and strides."""
    if len(parameters) != len(arguments):
        raise Stop(
            clue("argument_differs", host.site, name="...", expected=len(parameters), given=len(arguments))
        )
    tensors = []
    for parameter, argument in zip(parameters, arguments, strict=True):
        if isinstance(parameter, Buffer) and isinstance(argument, View):
            tensors.append((parameter, argument))
            declared = (*parameter.shape, *parameter.strides)
            for size, given in zip(declared, (*argument.shape, *argument.strides), strict=False):
                if isinstance(size, Variable):
                    host.variables.setdefault(size, Value(uniform(given, size.dtype)))
        elif isinstance(argument, View) or parameter.dtype not in DTYPES:
            host.refuse(f"the pointer {parameter.name}")
        elif isinstance(parameter, Variable) and argument.kind in ("bool", "int", "float"):
            host.variables[parameter] = Value(uniform(argument.value, parameter.dtype))
        elif argument.kind != "none":
            raise _mismatch(host, parameter.name, parameter.dtype, argument.text)
    for buffer, view in tensors:
        _bind_tensor(host, buffer, view)


def _mismatch(host: BlockBatch, name: str, expected: object, given: object) -> Stop:
    return Stop(clue("argument_differs", host.site, name=name, expected=expected, given=given))


def _bind_tensor(host: BlockBatch, buffer: Buffer, view: View) -> None:
    geometry = _geometry(host, buffer)
    same_type = buffer.dtype == view.dtype or {buffer.dtype, view.dtype} <= {"bool", "int8", "uint8"}
    if not same_type or geometry.shape != view.shape:
        raise _mismatch(
            host, buffer.name, f"{buffer.dtype}{list(geometry.shape)}", f"{view.dtype}{list(view.shape)}"
        )
    steps = zip(view.shape, geometry.strides, view.strides, strict=True)
    if view.size and any(length > 1 and declared != given for length, declared, given in steps):
        raise _mismatch(host, buffer.name, f"strides={geometry.strides}", f"strides={view.strides}")
    host.run.views[buffer.memory] = view


def _geometry(host: BlockBatch, buffer: Buffer) -> Geometry:
    shape = tuple(int(evaluate(host, size).data.item()) for size in buffer.shape)
    strides = tuple(int(evaluate(host, size).data.item()) for size in buffer.strides)
    if min(shape + strides, default=0) < 0:
        host.refuse(f"{buffer.name}, which has a negative size or stride")
    return Geometry(buffer.name, shape, strides or contiguous_strides(shape))


def _allocate_workspace(host: BlockBatch, memory: Memory) -> None:
    buffer, storages = memory.buffers[0], host.machine.storages
    geometry = _geometry(host, buffer)
    view = View(len(storages), buffer.dtype, geometry.shape, geometry.strides)
    if host.machine.sampling:
        # A later launch reads what blocks outside the sample would have written.
        storages.append(Zeros(view.end_byte))
    elif view.end_byte + sum(storage.nbytes for storage in storages) > limits.SIMULATED_BYTES:
        raise Stop(clue("simulated_memory_limit", host.site, limit=limits.SIMULATED_BYTES // limits.MIB))
    else:
        storages.append(Storage(view.end_byte))
    host.machine.workspace_bytes += view.end_byte
    host.run.views[memory] = view


def _known(host: BlockBatch, expression: Expression) -> int | None:
    calls_threads = any(
        isinstance(node, Call) and node.operation.startswith("get_") for node in expression.walk()
    )
    if expression.reads or calls_threads or not expression.variables <= host.variables.keys():
        return None
    return int(evaluate(host, expression).data.item())


def _on_chip_elements(host: BlockBatch, kernel: Kernel) -> int:
    """Work out the geometry of each buffer, and return how many elements one block keeps on the chip."""
    total, by_threads = 0, budget.stored_by_threads(kernel)
    for memory in (*kernel.memories, *host.run.views):
        host.run.geometries.update({buffer: _geometry(host, buffer) for buffer in memory.buffers})
    for memory in kernel.memories:
        size = math.prod(host.run.geometries[memory.buffers[0]].shape)
        is_own = memory.scope in ("local", "var") or (memory.scope == "fragment" and memory in by_threads)
        total += size * (math.prod(kernel.threads) if is_own else 1)
    budget.require_room(host, total)
    return total


def launch(host: BlockBatch, kernel: Kernel) -> None:
    if host.banks:
        host.refuse("T.Kernel inside T.Kernel")
    machine, known = host.machine, partial(_known, host)
    grid = tuple(int(evaluate(host, size).data.item()) for size in kernel.grid)
    if not all(1 <= size <= most for size, most in zip(grid, MAX_GRID, strict=False)):
        raise Stop(clue("grid_impossible", kernel.site, grid=grid[0] if len(grid) == 1 else grid))
    if min(kernel.threads) < 1 or math.prod(kernel.threads) > MAX_THREADS:
        raise Stop(
            clue("threads_impossible", kernel.site, threads=math.prod(kernel.threads), limit=MAX_THREADS)
        )
    for memory in (kernel.reads | kernel.writes).difference(kernel.memories, host.run.views):
        raise _mismatch(host, memory.name, memory.buffers[0].dtype, None)
    numbers = machine.blocks_to_run(grid)
    count = len(numbers)
    size = min(count, budget.blocks_per_batch(kernel, _on_chip_elements(host, kernel), known))
    if machine.work + count // size * budget.least_work(kernel.body, size, known) > budget.WORK_LIMIT:
        raise budget.too_much_work(budget.busiest_site(kernel, size, known))
    traffic = Traffic(machine, grid)
    running = RunningLaunch(host.run.name, "tilelang", kernel.site, grid, math.prod(kernel.threads))
    is_followed = machine.hears(Observer.operation, Observer.access)
    reporter = TileReporter(host, kernel, running) if is_followed else None
    machine.begin_launch(running)
    before = machine.work
    for first in range(0, count, size):
        # The bound above cannot see everything, so the blocks that have run predict the rest.
        spent = machine.work - before
        if spent > budget.FORECAST_WORK and before + spent * count // first > budget.WORK_LIMIT:
            raise budget.too_much_work(kernel.site)
        for blocks in machine.parted(numbers[first : first + size]):
            batch, flow = BlockBatch(host.run, traffic, blocks, kernel.threads), machine.flow_for(blocks)
            batch.reporter, batch.follower = reporter, TileFollower(batch, flow) if flow else None
            machine.begin_batch(blocks)
            _run_blocks(host, kernel, batch)
    traffic.finish()
    machine.end_launch(running, LaunchShape(grid, kernel.site, traffic.largest_tile(), running.threads))


def _run_blocks(host: BlockBatch, kernel: Kernel, batch: BlockBatch) -> None:
    batch.variables.update(host.variables)
    batch.safe_values, batch.kernel_site = kernel.safe_values, kernel.site
    rest = batch.blocks
    for index, length in zip(kernel.block_indices, batch.traffic.grid, strict=True):
        rest, position = np.divmod(rest, length)
        batch.variables[index] = Value(convert(position, index.dtype))
    views = host.run.views
    written = {views[memory].storage for memory in kernel.writes if memory in views}
    for memory, view in views.items():
        batch.banks[memory] = InGlobal(batch, memory, view, watched=view.storage in written)
    for memory in kernel.memories:
        batch.banks[memory] = OnChip(batch, memory)
    try:
        execute(batch, kernel.body)
    except UnknownLayout as unknown:
        batch.refuse(f"a thread layout that uses {unknown}")
    batch.races.barrier()
    # The banks refer back to the batch, and would otherwise keep their arrays until a collection.
    batch.banks.clear()
    batch.follower = None
    batch.variables.clear()
    batch.nan_origins.clear()


STATEMENTS[Kernel] = launch
