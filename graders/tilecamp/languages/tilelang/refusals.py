"""What a GPU would refuse of a TileLang launch, found by lowering it without one.

An error of the assembler, and a limit on threads or blocks, are shown at T.Kernel.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from tilecamp.hardware.gpus import GPUS, MAX_GRID, MAX_THREADS
from tilecamp.languages.tilelang.cuda_source import site_of_span
from tilecamp.languages.tilelang.features import missing_features
from tilecamp.languages.tilelang.ir import load, nodes_in, site_of_statement, statements, tirx
from tilecamp.languages.tilelang.lowering import explain_compile_error, lowered
from tilecamp.languages.tilelang.signature import Binding, bind_all
from tilecamp.records.clues import Clue, Site, clue
from tilecamp.records.dtypes import DTYPES
from tilecamp.records.program import WIDEST_ACCESS, Scalar, TileKernel, View

MAX_STATIC_SHARED_BYTES = 48 * 1024


def refusals(
    kernel: TileKernel, arguments: Sequence[View | Scalar], arch: str, site: Site | None
) -> list[Clue]:
    function = load(kernel, for_compiler=True)
    binding = bind_all(function, arguments, site)
    written = statements(function)
    if found := [*missing_features(function, arch, site), *_requested_sizes(written, binding, site)]:
        return found[:1]
    grid_site = kernel_site(function) or site
    try:
        devices = list(lowered(kernel, arch).device_mod.functions.values())
    except MemoryError:
        raise
    except Exception as error:
        return [explain_compile_error(error, function, arch, grid_site)]
    for device in devices:
        found += _compiled_sizes(device, written, binding, arch, grid_site)
        found += _misaligned(device, function, arguments, site)
    return found[:1] or [*_shared_names(lowered(kernel, arch).host_mod, function, grid_site)][:1]


def _shared_names(host_module: Any, function: Any, site: Site | None) -> Iterator[Clue]:
    """The launcher finds a tensor's shape by name, and `name = T.view(tensor, ...)` renames the tensor.

    Two tensors that got one name are checked against one shape, so the checks may contradict each other.
    """
    names = [function.buffer_map[each].data.name for each in function.params if each in function.buffer_map]
    for name in sorted({name for name in names if names.count(name) > 1}):
        (host,) = host_module.functions.values()
        wanted: dict[tuple[Any, int], int] = {}
        for check in (node.condition for node in nodes_in(host.body, tirx.AssertStmt)):
            if isinstance(check, tirx.EQ) and isinstance(check.b, tirx.IntImm):
                for read in nodes_in(check.a, tirx.BufferLoad):
                    place = read.buffer, int(read.indices[0])
                    is_shape = read.buffer.name.endswith(f".{name}.shape")
                    if is_shape and wanted.setdefault(place, check.b.value) != check.b.value:
                        yield clue("tensors_share_name", site, name=name)


def kernel_site(function: Any) -> Site | None:
    """The line of the first `T.Kernel`."""
    blocks = (node for node in statements(function) if _threads_of(node))
    return next(filter(None, map(site_of_statement, blocks)), None)


def _threads_of(node: Any) -> Sequence[Any]:
    return node.annotations.get("tl.launch_threads", ()) if isinstance(node, tirx.SBlock) else ()


def _product(binding: Binding, sizes: Sequence[Any]) -> int:
    return math.prod(binding.evaluate(size) or 1 for size in sizes)


def _requested_sizes(written: Sequence[Any], binding: Binding, site: Site | None) -> Iterator[Clue]:
    for node in written:
        where = site_of_statement(node) or site
        if (threads := _product(binding, _threads_of(node))) > MAX_THREADS:
            yield clue("too_many_threads", where, threads=threads, limit=MAX_THREADS)
        if isinstance(node, tirx.For) and node.thread_binding is not None:
            axis = str(node.thread_binding.thread_tag)[-1]
            blocks, limit = _product(binding, [node.extent]), MAX_GRID["xyz".find(axis)]
            if blocks > limit:
                yield clue("grid_too_large", where, axis=axis, blocks=blocks, limit=limit)


def _compiled_sizes(
    device: Any, written: Sequence[Any], binding: Binding, arch: str, site: Site | None
) -> Iterator[Clue]:
    """The compiler adds threads and copies of shared tiles to a pipeline, and checks neither total."""
    extents = device.attrs.get("thread_extent", {})
    threads = _product(binding, [extent for tag, extent in extents.items() if "threadIdx" in tag])
    if threads > MAX_THREADS:
        yield clue("too_many_threads_specialized", site, threads=threads, limit=MAX_THREADS, arch=arch)
    dynamic = device.attrs.get("dyn_shared_memory_buf", 0)
    dynamic = dynamic if isinstance(dynamic, int) else _product(binding, [dynamic])
    buffers = [node.buffer for node in nodes_in(device.body, tirx.AllocBuffer)]
    static = sum(
        _product(binding, each.shape) * _bytes(each.dtype) for each in buffers if each.scope() == "shared"
    )
    for used, limit in ((static, MAX_STATIC_SHARED_BYTES), (static + dynamic, GPUS[arch].shared_bytes)):
        if used > limit:
            where = _shared_site(written, binding, limit) or site
            yield clue("too_much_shared", where, used=-(-used // 1024), limit=limit // 1024, arch=arch)


def _shared_site(written: Sequence[Any], binding: Binding, limit: int) -> Site | None:
    """The loop with the most stages if one copy of each shared tile would fit, or else the largest tile."""
    tiles = [each for node in written if isinstance(node, tirx.SBlock) for each in node.alloc_buffers]
    sizes = {
        each: _product(binding, each.shape) * _bytes(each.dtype)
        for each in tiles
        if each.scope().startswith("shared")
    }
    loops = (node for node in written if isinstance(node, tirx.For))
    stages = {loop: count for loop in loops if (count := int(loop.annotations.get("num_stages", 0))) > 1}
    if stages and sum(sizes.values()) <= limit:
        return site_of_statement(max(stages, key=stages.__getitem__))
    return site_of_span(max(sizes, key=sizes.__getitem__).span) if sizes else None


def _bytes(dtype: Any) -> int:
    return int(dtype.bits * dtype.lanes // 8)


def _misaligned(
    device: Any, function: Any, arguments: Sequence[View | Scalar], site: Site | None
) -> Iterator[Clue]:
    """The compiler takes every tensor to start on a wide boundary. A slice such as `A[1:]` does not."""
    for parameter, view in zip(function.params, arguments, strict=True):
        if isinstance(view, View) and view.misalignment:
            buffer = function.buffer_map[parameter]
            width = _widest_access(device, buffer.data.name, DTYPES[view.dtype].itemsize)
            if view.misalignment % width:
                yield clue(
                    "misaligned", site, name=buffer.name, offset=view.misalignment % width, width=width
                )


def _widest_access(device: Any, name: str, itemsize: int) -> int:
    widths = [WIDEST_ACCESS for each in device.params if each.name.startswith(f"{name}_desc")]
    for node in nodes_in(device.body):
        if isinstance(node, tirx.BufferLoad | tirx.BufferStore) and node.buffer.data.name == name:
            widths.append(itemsize * node.indices[-1].dtype.lanes)
        elif isinstance(node, tirx.Call) and node.op.name.endswith("ptx_cp_async"):
            pointer, count = node.args[1], node.args[2]
            if any(isinstance(each, tirx.Var) and each.name == name for each in getattr(pointer, "args", ())):
                widths.append(itemsize * int(count))
    return min(max(widths, default=1), WIDEST_ACCESS)
