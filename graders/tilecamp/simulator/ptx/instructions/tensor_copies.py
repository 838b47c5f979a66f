"""TMA's copies of a box of a tensor, and the instructions with which a kernel makes its own tensor map."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from tilecamp.records.clues import Stop, clue
from tilecamp.records.compiled import Im2col, Pointer, TensorMap
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.simulator.ptx import memory
from tilecamp.simulator.ptx.batch import Step, Threads, together
from tilecamp.simulator.ptx.decoder import Instruction, instruction
from tilecamp.simulator.ptx.loading import FIRST_STORAGE, REGION_BITS, address_of, region_base
from tilecamp.simulator.ptx.syntax import Address, unknown
from tilecamp.simulator.ptx.tensor_maps import CHUNK, box_rows, objection, row_bytes, row_count
from tilecamp.simulator.ptx.transfers import (
    REDUCTIONS,
    SharedTile,
    one_by_one,
    read_rows,
    receivers,
    reduction,
    write_rows,
)

TILE_ALIGNMENT = 128
RANKS = {f"{rank}d": rank for rank in range(1, 6)}
NAN_FILL = 0x7FF7
"""Repeated, this is a NaN of every width."""

MAP_BYTES, MAP_ALIGNMENT = 128, 64
MAP_FIELDS = np.dtype(
    [
        *(("global_address", "i8"), ("global_stride", "i8", 5), ("global_dim", "u4", 5)),
        *(("box_dim", "u4", 5), ("element_stride", "u4", 5)),
        *((name, "u1") for name in ("rank", "elemtype", "interleave_layout", "swizzle_mode", "fill_mode")),
        ("swizzle_atomicity", "u1"),
    ]
)
"""A tensor map in memory is opaque, so this layout is our own. The names are those of `tensormap.replace`."""
MAP_ELEMENTS = (
    *("uint8", "uint16", "uint32", "int32", "uint64", "int64"),
    *("float16", "float32", "float32", "float64", "bfloat16"),
)


@instruction("cp.async.bulk.tensor")
def copy(op: Instruction) -> Step:
    return _load(op) if op.take("mbarrier::complete_tx::bytes") else _store(op, "")


@instruction("cp.reduce.async.bulk.tensor")
def reduce(op: Instruction) -> Step:
    return _store(op, op.need(*REDUCTIONS))


def _load(op: Instruction) -> Step:
    has_filter = bool(op.take("im2col"))
    box, target, mbarrier = _box(op, 1, has_filter), op.address(0, "shared"), op.address(2, "shared")
    taps = op.read_vector(3, "u16") if has_filter else None
    blocks = receivers(op, 3 + has_filter)

    def step(threads: Threads) -> None:
        for thread in one_by_one(threads):
            tensor, corner = box(thread)
            tile = _tile(thread, target(thread), tensor)
            inside, starts, columns = box_rows(tensor, corner, taps(thread)[0].tolist() if taps else [])
            fill = NAN_FILL if tensor.fills_nan else 0
            rows = np.full((len(inside), row_bytes(tensor) // 2), fill, np.uint16).view(np.uint8)
            if len(starts):
                addresses = address_of(tensor.base) + starts
                rows[inside, columns] = read_rows(thread, addresses, columns.stop - columns.start)
            tile.receive(rows, mbarrier(thread), blocks(thread))

    return step


def _store(op: Instruction, operation: str) -> Step:
    op.need("bulk_group")
    box, source = _box(op, 0, bool(op.take("im2col_no_offs"))), op.address(1, "shared")

    def step(threads: Threads) -> None:
        for thread in one_by_one(threads):
            tensor, corner = box(thread)
            if min(corner) < 0:
                raise Stop(clue("ptx_store_before_tensor", corner=corner[::-1], **thread.who()))
            rows = _tile(thread, source(thread), tensor).send().reshape(-1, row_bytes(tensor))
            inside, starts, columns = box_rows(tensor, corner, [0] * len(corner))
            combine = reduction(operation, DTYPES[tensor.dtype]) if operation else None
            lengths = _stored_bytes(thread, tensor, starts, columns.stop)
            for length in np.unique(lengths).tolist():
                addresses = address_of(tensor.base) + starts[lengths == length]
                write_rows(thread, addresses, rows[inside][lengths == length, :length], combine)

    return step


def _stored_bytes(thread: Threads, tensor: TensorMap, starts: Array, length: int) -> Array:
    """Of each row. TMA writes whole chunks, even where the tensor's row ends inside one.

    Past the end of a storage that does no harm, since every allocation is of whole chunks.
    """
    storages, base = thread.batch.loaded.machine.storages, tensor.base
    end = storages[base.storage].nbytes if 0 <= base.storage < len(storages) else 0
    return np.clip(end - base.offset - starts, length, length + -length % CHUNK)


def _box(op: Instruction, which: int, is_im2col: bool) -> Callable[[Threads], tuple[TensorMap, list[int]]]:
    """Read `[map, {coordinates}]` for one thread."""
    op.ignore("tile", "global", "shared::cta", "shared::cluster", "L2::cache_hint", "cta_group::1")
    operand, rank = op.operand(which), RANKS[op.need(*RANKS)]
    if not isinstance(operand, Address) or len(operand.coordinates) != rank:
        raise op.unknown()
    address, coordinates = op.address(which, "generic"), op.read_vector(list(operand.coordinates), "s32")

    def read(thread: Threads) -> tuple[TensorMap, list[int]]:
        tensor, corner = _tensor_map(thread, address(thread)), coordinates(thread)[0].tolist()
        if len(tensor.shape) != rank or isinstance(tensor.box, Im2col) != is_im2col:
            raise op.unknown()
        if rule := objection(tensor):
            raise Stop(clue("ptx_tensor_map_invalid", rule=rule, **thread.who()))
        if (offset := corner[0] * DTYPES[tensor.dtype].itemsize) % CHUNK:
            raise Stop(clue("ptx_box_misaligned", column=corner[0], offset=offset, **thread.who()))
        return tensor, corner

    return read


def _tile(thread: Threads, address: Array, tensor: TensorMap) -> SharedTile:
    rows, width = row_count(tensor), row_bytes(tensor)
    if rows > 1 and width < tensor.swizzle:
        # The manual does not say how such rows are packed.
        raise unknown(f"cp.async.bulk.tensor (boxDim[0] < swizzle {tensor.swizzle})")
    return SharedTile(thread, address, rows * width, TILE_ALIGNMENT, tensor.swizzle)


# Tensor maps in memory


def _tensor_map(thread: Threads, address: Array) -> TensorMap:
    given = thread.batch.loaded.tensor_maps.get(int(address[0]))
    return given or _decoded(_map_bytes("generic", thread, address, writes=False).tobytes())


def _map_bytes(space: str, thread: Threads, address: Array, writes: bool) -> Array:
    (part,) = memory.reach(space, thread, address, MAP_BYTES, writes, MAP_ALIGNMENT)
    return part.data[part.offsets[0] :][:MAP_BYTES]


@lru_cache(maxsize=256)
def _decoded(raw: bytes) -> TensorMap:
    fields = np.frombuffer(raw, MAP_FIELDS, count=1)[0]
    rank, address = int(fields["rank"]) + 1, int(fields["global_address"])
    is_known = rank <= len(RANKS) and fields["elemtype"] < len(MAP_ELEMENTS) and fields["swizzle_mode"] < 4
    if not is_known or fields["interleave_layout"] or fields["swizzle_atomicity"]:
        raise unknown("tensormap.replace (rank, elemtype, interleave_layout or swizzle)")
    region, dtype = address >> REGION_BITS, MAP_ELEMENTS[fields["elemtype"]]
    return TensorMap(
        base=Pointer(region - FIRST_STORAGE, address - region_base(region)),
        dtype=dtype,
        shape=tuple(fields["global_dim"][:rank].tolist()),
        strides=(DTYPES[dtype].itemsize, *fields["global_stride"][: rank - 1].tolist()),
        box=tuple(fields["box_dim"][:rank].tolist()),
        element_strides=tuple(fields["element_stride"][:rank].tolist()),
        swizzle=(0, 32, 64, 128)[fields["swizzle_mode"]],
        fills_nan=bool(fields["fill_mode"]),
    )


@instruction("tensormap.replace.tile")
def replace_field(op: Instruction) -> Step:
    op.need("b1024")
    field, space = op.need(*MAP_FIELDS.names or ()), op.space()
    address, value = op.address(0, space), op.read(len(op.operands) - 1, op.need("b32", "b64"))
    axis = op.integer(1) if MAP_FIELDS[field].shape else 0
    if not 0 <= axis < len(RANKS):
        raise op.unknown()

    def step(threads: Threads) -> None:
        for thread in one_by_one(threads):
            raw = _map_bytes(space, thread, address(thread), writes=True)
            raw[: MAP_FIELDS.itemsize].view(MAP_FIELDS)[field].reshape(-1)[axis : axis + 1] = value(thread)

    return step


@instruction("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release")
def publish_map(op: Instruction) -> Step:
    op.ignore("cta", "cluster", "gpu", "sys", "sync", "aligned")
    target, source = op.address(0, "global"), op.address(1, "shared")

    def step(warps: Threads) -> None:
        for thread in one_by_one(warps.where(warps.lane == 0)):
            write_rows(
                thread, target(thread), _map_bytes("shared", thread, source(thread), False)[None], None
            )

    return together(step)
