"""How tensor cores see matrices: spread over the registers of a warp, or laid out in shared memory.

Every fragment is made of tiles of 8 rows. Four lanes in a row share one row of a tile, and each holds the
next few of its elements. A fragment's tiles go down the matrix first, and then across. B is held as its
transpose, so that its rows are as long as those of A.
"""

from functools import cache, lru_cache

import ml_dtypes
import numpy as np

from tilecamp.hardware.numerics import TF32_BITS
from tilecamp.records.dtypes import Array
from tilecamp.simulator.ptx.batch import WARP
from tilecamp.simulator.ptx.syntax import unknown
from tilecamp.simulator.ptx.tensor_maps import CHUNK, swizzled

TILE_ROWS = 8
ELEMENT_BITS = {
    "f64": 64,
    "f32": 32,
    "tf32": 32,
    "s32": 32,
    "f16": 16,
    "bf16": 16,
    "e4m3": 8,
    "e5m2": 8,
    "s8": 8,
    "u8": 8,
    "s4": 4,
    "u4": 4,
}
NARROW_TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "s8": np.int8,
    "u8": np.uint8,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}
DESCRIPTOR_SWIZZLES = (0, 128, 64, 32)


def numbers(raw: Array, kind: str) -> Array:
    """The elements packed along the last axis, in a type that holds them and their products exactly."""
    if kind == "tf32":
        return (raw.view(np.uint32) & TF32_BITS).view(np.float32)
    if ELEMENT_BITS[kind] >= 32:
        return raw.view({"f64": np.float64, "f32": np.float32, "s32": np.int32}[kind])
    codes: Array = raw.view(np.uint16 if ELEMENT_BITS[kind] == 16 else np.uint8)
    return _values_of_codes(kind).take(codes, axis=0).reshape(*raw.shape[:-1], -1)


@cache
def _values_of_codes(kind: str) -> Array:
    if kind in NARROW_TYPES:
        bits = ELEMENT_BITS[kind]
        return np.arange(1 << bits, dtype=f"u{bits // 8}").view(NARROW_TYPES[kind]).astype(np.float32)
    nibbles = np.arange(256)[:, None] >> np.array([0, 4]) & 15
    return ((nibbles ^ 8) - 8 if kind == "s4" else nibbles).astype(np.float32)


def matrices(registers: Array, kind: str, rows: int) -> Array:
    """From an operand's bits as [register, thread] to its values as [warp, row, column]."""
    warps, down = registers.shape[1] // WARP, rows // TILE_ROWS
    tiles = numbers(registers, kind).reshape(len(registers) // down, down, warps, TILE_ROWS, -1)
    return tiles.transpose(2, 1, 3, 0, 4).reshape(warps, rows, -1)


def accumulate(product: Array, addend: Array, kind: str, saturates: bool) -> Array:
    """Add [warp, row, column] to an accumulator's values, and give the bits of its registers.

    A lane holds two elements of each tile: in one register if they are halves, and otherwise in two.
    """
    warps, rows, columns = product.shape
    tiles = product.reshape(warps, rows // TILE_ROWS, TILE_ROWS, columns // 8, 4, 2)
    order = (3, 1, 0, 2, 4, 5) if kind == "f16" else (3, 1, 5, 0, 2, 4)
    spread = tiles.transpose(order).reshape(addend.shape)
    if kind == "s32":
        exact = spread.astype(np.int64) + addend
        return (exact.clip(-(2**31), 2**31 - 1) if saturates else exact).astype(np.uint32, order="C")
    total = np.add(spread, addend, order="C")
    if kind == "f16":
        return total.astype(np.float16).view(np.uint32)
    return total.view(f"u{total.itemsize}")


def kept_columns(metadata: Array, selector: int, kind: str, columns: int) -> Array:
    """Where each element of a sparse A stands among twice as many `columns`, as [warp, 16, column].

    Four bits of metadata say where two kept elements go among four, or where one TF32 goes among two.
    Of each four lanes, as many as are needed supply it, and the selector says which.
    """
    warps, rows = len(metadata) // WARP, 2 * TILE_ROWS
    fields = 2 * columns if kind == "tf32" else columns
    lanes = fields // 8
    chosen = metadata.reshape(warps, TILE_ROWS, 4)[:, :, selector * lanes : (selector + 1) * lanes]
    places = chosen[..., None] >> np.arange(0, 32, 2, dtype=np.uint32) & 3
    # A lane describes one row of 8-bit elements. For wider ones, each half of its register describes a row.
    per_row = 16 if ELEMENT_BITS[kind] == 8 else 8
    places = places.reshape(warps, TILE_ROWS, -1, 2, per_row).transpose(0, 3, 1, 2, 4)
    places = places.reshape(warps, rows, fields) + np.arange(fields) // 2 * 4
    return places[..., ::2] // 2 if kind == "tf32" else places


@lru_cache(maxsize=2048)
def described_chunks(descriptor: int, rows: int, row_bytes: int, is_transposed: bool) -> Array:
    """The shared address of each 16 bytes of a matrix that a `wgmma` descriptor names.

    They are given as [row, chunk], or as [column, chunk] where 16-bit elements lie transposed.
    """
    start, leading, stride = ((descriptor >> shift & 0x3FFF) * CHUNK for shift in (0, 16, 32))
    swizzle = DESCRIPTOR_SWIZZLES[descriptor >> 62]
    if swizzle and descriptor >> 49 & 7:
        raise unknown("wgmma (base offset)")
    lines, line_bytes = (row_bytes // 2, rows * 2) if is_transposed else (rows, row_bytes)
    if is_transposed and not swizzle:
        leading, stride = stride, leading
    span = swizzle or CHUNK
    line, byte = np.arange(lines)[:, None], np.arange(0, line_bytes, CHUNK)
    within = line % TILE_ROWS * span + byte % span
    return swizzled(start + line // TILE_ROWS * stride + byte // span * leading + within, swizzle)
