"""Matrix products: `mma` by one warp, and the asynchronous `wgmma` by the four warps of a warpgroup.

The manual leaves the order and the rounding of the sums open. They are made in float32 here, so the last
bits differ from a GPU's.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tilecamp.records.dtypes import Array
from tilecamp.simulator.ptx import memory
from tilecamp.simulator.ptx.accumulators import PendingAccumulators, registers_in
from tilecamp.simulator.ptx.batch import WAIT, WARP, Moves, Step, Threads, together
from tilecamp.simulator.ptx.decoder import Instruction, Read, Write, instruction, nothing
from tilecamp.simulator.ptx.fragments import (
    ELEMENT_BITS,
    accumulate,
    described_chunks,
    kept_columns,
    matrices,
    numbers,
)
from tilecamp.simulator.ptx.in_flight import WARPGROUP, InFlight
from tilecamp.simulator.ptx.tensor_maps import CHUNK

SHAPE = re.compile(r"m(\d+)n(\d+)k(\d+)")
WARP_ROWS = 16
"""The rows of a `wgmma` that each of its warps holds."""
PRODUCT_WORK = 10_000
REGISTER_WORK = 500
"""What each register of an accumulator costs, beside a few units for each thread."""


class _Product(NamedTuple):
    """What the modifiers say of `d = a @ b + c`."""

    m: int
    n: int
    k: int
    d: str
    a: str
    b: str
    is_sparse: bool
    saturates: bool

    @property
    def a_columns(self) -> int:
        return self.k // 2 if self.is_sparse else self.k


def _product(op: Instruction) -> _Product:
    op.ignore("sync", "aligned")
    m, n, k = map(int, re.findall(r"\d+", op.need(*filter(SHAPE.fullmatch, op.modifiers))))
    d, a, b = (op.need(*ELEMENT_BITS) for _ in range(3))
    is_sparse = bool(op.take("sp", "sp::ordered_metadata"))
    if is_sparse and ELEMENT_BITS[a] < 8:
        raise op.unknown()
    return _Product(m, n, k, d, a, b, is_sparse, bool(op.take("satfinite")))


def _registers(op: Instruction, which: int, kind: str, elements: int) -> Read:
    """The bits of a fragment of that many elements for each warp, as [register, thread]."""
    bits = max(ELEMENT_BITS[kind], 32)
    reads = [op.read(name, f"b{bits}") for name in op.members(which)]
    if len(reads) * bits * WARP != elements * ELEMENT_BITS[kind]:
        raise op.unknown()
    return lambda warps: np.array([read(warps) for read in reads])


def _matrix(op: Instruction, which: int, kind: str, rows: int, columns: int) -> Read:
    registers = _registers(op, which, kind, rows * columns)
    return lambda warps: matrices(registers(warps), kind, rows)


def _times(op: Instruction, form: _Product, metadata_at: int) -> Callable[[Threads, Array, Array], Array]:
    """The product of A, as [matrix, m, column], and B, as [matrix, n, k]."""
    if not form.is_sparse:
        return lambda _, a, b: a @ b.swapaxes(1, 2)
    metadata, selector = op.read(metadata_at, "b32"), op.integer(metadata_at + 1)

    def sparse(warps: Threads, a: Array, b: Array) -> Array:
        # What A leaves out is not a zero: a NaN or an infinity in that row of B has no effect.
        places = kept_columns(metadata(warps), selector, form.a, form.a_columns).reshape(a.shape)
        return (a[:, :, None] @ b[np.arange(len(b))[:, None, None], :, places])[:, :, 0]

    return sparse


def _result(op: Instruction, kind: str) -> Write:
    writes = [op.write(name, f"b{max(ELEMENT_BITS[kind], 32)}") for name in op.members(0)]

    def write(warps: Threads, registers: Array) -> None:
        warps.batch.spend(PRODUCT_WORK + len(writes) * (REGISTER_WORK + 4 * warps.count))
        for member, values in zip(writes, registers, strict=True):
            member(warps, values)

    return write


@instruction("mma")
def multiply(op: Instruction) -> Step:
    form = _product(op)
    for modifier in ("row", "col", form.d):
        op.need(modifier)
    op.ignore("kind::f8f6f4")
    a, b = _matrix(op, 1, form.a, form.m, form.a_columns), _matrix(op, 2, form.b, form.n, form.k)
    times = _times(op, form, 4)
    c, write = _registers(op, 3, form.d, form.m * form.n), _result(op, form.d)

    def step(warps: Threads) -> None:
        product = times(warps, a(warps), b(warps))
        write(warps, accumulate(product, numbers(c(warps), form.d), form.d, form.saturates))

    return together(step)


@instruction("wgmma.mma_async")
def multiply_in_warpgroup(op: Instruction) -> Step:
    form = _product(op)
    keeps_at = 5 if form.is_sparse else 3
    # The signs of A and B, and whether each is transposed. A form that cannot have one of these omits it.
    options = [op.integer(at) for at in range(keeps_at + 1, len(op.operands))]
    is_negated, transposes = options[:2].count(-1) == 1, [0, 0, *options[2:]][-2:]
    if isinstance(op.operand(1), list):
        a = _matrix(op, 1, form.a, WARP_ROWS, form.a_columns)
    else:
        a = _by_warp(_in_shared(op, 1, form.a, form.m, form.a_columns, bool(transposes[0])))
    times = _times(op, form, 3)
    b = _in_shared(op, 2, form.b, form.n, form.k, bool(transposes[1]))
    c, keeps = _registers(op, 0, form.d, WARP_ROWS * form.n), op.read(keeps_at, "pred")
    write, accumulator = _result(op, form.d), registers_in(op.statement, op.operands[:1])

    def step(groups: Threads) -> None:
        left, addend = a(groups).reshape(-1, form.m, form.a_columns), c(groups)
        product = times(groups, -left if is_negated else left, b(groups))
        if not keeps(groups).all():
            addend *= keeps(groups)
        product = product.reshape(-1, WARP_ROWS, form.n)
        write(groups, accumulate(product, numbers(addend, form.d), form.d, form.saturates))
        serial = groups.batch.state(InFlight).serial
        groups.batch.state(PendingAccumulators).begin(groups, accumulator, serial)

    return together(step, WARPGROUP)


def _in_shared(op: Instruction, which: int, kind: str, rows: int, columns: int, is_transposed: bool) -> Read:
    """The matrix that a descriptor names, as [warpgroup, row, column]."""
    descriptor, row_bytes = op.read(which, "b64"), columns * ELEMENT_BITS[kind] // 8

    def read(groups: Threads) -> Array:
        leaders, flight = Threads(groups.batch, groups.ids[::WARPGROUP]), groups.batch.state(InFlight)
        given = descriptor(groups)[::WARPGROUP].tolist()
        addresses = np.array([described_chunks(each, rows, row_bytes, is_transposed) for each in given])
        for extreme in (addresses.min(axis=(1, 2)), addresses.max(axis=(1, 2))):
            memory.shared_offsets(leaders, extreme, CHUNK)
        groups.batch.spend(PRODUCT_WORK + CHUNK // 2 * addresses.size)
        offsets = addresses + leaders.shared_start[:, None, None]
        values = numbers(flight.read(leaders, offsets, flight.product_channels(leaders)[:, None, None]), kind)
        return values.swapaxes(1, 2) if is_transposed else values

    return read


def _by_warp(matrix: Read) -> Read:
    return lambda groups: matrix(groups).reshape(groups.count // WARP, WARP_ROWS, -1)


@instruction("wgmma.fence.sync.aligned")
def fence(op: Instruction) -> Step:
    return nothing


@instruction("wgmma.commit_group.sync.aligned")
def commit(op: Instruction) -> Step:
    def step(threads: Threads) -> None:
        flight = threads.batch.state(InFlight)
        flight.products.commit(threads, flight.serial)

    return step


@instruction("wgmma.wait_group.sync.aligned")
def wait(op: Instruction) -> Step:
    pending = op.integer(0)

    def step(threads: Threads) -> Moves:
        flight = threads.batch.state(InFlight)
        if flight.holds_back(threads):
            return [(WAIT, threads)]
        serials = flight.products.wait(threads, pending)
        flight.finish(flight.product_channels(threads), serials)
        threads.batch.state(PendingAccumulators).finish(threads, serials)
        return None

    return step
