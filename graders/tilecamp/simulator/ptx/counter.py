"""Counts what compiled code does, in the terms that the simulator counts a kernel's source in.

A call is one turn of a block's threads, in which each takes one element. So a block has made as many calls
as its busiest warp. Lanes of a warp that name one address count once, except in an atomic.

A value that several warps read counts once for each. TMA counts its rows, and one request for each 512 bytes.
Blocks, threads and shared memory are those of the launch, with whatever the compiler has added.
"""

import math
import re
from functools import cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from tilecamp.records.compiled import CompiledLaunch
from tilecamp.records.counts import LINE_BYTES, SECTOR_BYTES, TMA_LOAD, WARP, WGMMA, Operation, Pipe
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.records.outcome import LaunchShape
from tilecamp.records.program import Candidate, KernelLanguage, View
from tilecamp.simulator.counting.coalescing import BANK_BYTES, BANKS, IDLE, VECTOR_BYTES, distinct
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.memory import Storage
from tilecamp.simulator.observers import ACCESS_PIPES, Observer, RunningLaunch
from tilecamp.simulator.ptx.batch import WAIT, BlockBatch, Moves, Threads
from tilecamp.simulator.ptx.tensor_maps import CHUNK

WORD_BYTES = 4
"""The size of an element where no tensor's dtype tells it."""
ORDINARY = {"add": 1, "sub": 1, "mul": 1, "min": 1, "max": 1, "fma": 2, "mad": 2, "abs": 0, "cvt": 0}
"""The FLOPs of one element."""
SPECIAL = ("div", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh")
FLOAT = re.compile(r"\.b?f(?:16|32|64)(x2)?\b")
PRODUCT = re.compile(r"(mma|wgmma\.mma_async)\..*\bm(\d+)n(\d+)k(\d+)\b")
OPERAND_BYTES = {r"\.(e\dm\d|[su][48])\b": 1, r"\.b?f16\b": 2, r"\.f64\b": 8, "": 4}
"""Of a product's inputs. The first pattern that its opcode has decides."""
ATOMICS = ("atom", "red.", "cp.reduce")
TRANSFERS = ("cp.async.bulk", "cp.reduce", "tensormap")
"""These are counted row by row."""


@cache
def _arithmetic(opcode: str) -> tuple[str, Pipe, int, int] | None:
    """An instruction's name and pipe, and one thread's elements and FLOPs. Integers are left out."""
    if product := PRODUCT.match(opcode):
        m, n, k = map(int, product.groups()[1:])
        threads = WARP if product[1] == "mma" else 4 * WARP
        return "gemm" if product[1] == "mma" else WGMMA, "TENSOR", m * n // threads, 2 * m * n * k // threads
    name, kind = opcode.partition(".")[0], FLOAT.search(opcode)
    if not kind or (name not in ORDINARY and name not in SPECIAL):
        return None
    elements = 2 if kind[1] else 1
    return name, "FMA" if name in ORDINARY else "SFU", elements, elements * ORDINARY.get(name, 1)


@cache
def _product_shape(opcode: str) -> tuple[int, ...]:
    """`Operation.shape`, which is empty unless the instruction is a product."""
    if not (product := PRODUCT.match(opcode)):
        return ()
    itemsize = next(size for pattern, size in OPERAND_BYTES.items() if re.search(pattern, opcode))
    return *map(int, product.groups()[1:]), itemsize


def _opcode(threads: Threads) -> str:
    return threads.batch.loaded.listing.statements[threads.batch.position].opcode


def _access_name(opcode: str, writes: bool) -> str:
    return "atomic" if opcode.startswith(ATOMICS) else "store" if writes else "load"


def _by_warp(threads: Threads, offsets: Array) -> tuple[Array, Array]:
    """The warps that take part, and their offsets as [warp, lane] among IDLEs."""
    warps, rows = np.unique(threads.warp, return_inverse=True)
    table = np.full((len(warps), WARP), IDLE)
    table[rows, threads.lane] = offsets
    return warps, table


def _extra_passes(table: Array, size: int) -> Array:
    """For each warp, the passes through the banks beyond the fewest that its bytes need."""
    word = max(size, BANK_BYTES)
    banks = max(BANKS * BANK_BYTES // word, 1)
    words = np.sort(table // word, axis=-1)
    warp, lane = np.nonzero(np.diff(words, axis=-1, prepend=IDLE))
    wanted = np.bincount(warp * banks + words[warp, lane] % banks, minlength=len(words) * banks)
    wanted = wanted.reshape(-1, banks)
    return np.asarray(wanted.max(axis=1) + wanted.sum(axis=1) // -banks)


def _sectors(nbytes: Any) -> Any:
    return -(-nbytes // SECTOR_BYTES)


class _Vectors:
    """Accesses in a row that one vector could make count as one request, as they do on the simulator."""

    def __init__(self, batch: BlockBatch) -> None:
        self._warps = batch.size // WARP
        self._last: dict[object, tuple[Array, Array]] = {}
        """For each kind of access: the vector that each lane was last in, and each warp's bytes of it."""

    def join(self, kind: object, warps: Array, table: Array, size: int) -> Array:
        """For each warp, the bytes that each lane has already moved in this request."""
        if kind not in self._last:
            self._last[kind] = np.full((self._warps, WARP), IDLE), np.zeros(self._warps, np.int64)
        (vectors, moved), now = self._last[kind], table // VECTOR_BYTES
        goes_on = (vectors[warps] == now).all(axis=1) & (moved[warps] + size <= VECTOR_BYTES)
        before = moved[warps] * goes_on
        vectors[warps], moved[warps] = now, before + size
        return np.asarray(before)


class InstructionCounter:
    """A Listener for one launch. With no observer of operations, it only adds up the bytes moved."""

    def __init__(self, launch: CompiledLaunch, machine: Machine, candidate: Candidate) -> None:
        self._launch, self._machine = launch, machine
        self._is_heard = machine.hears(Observer.operation)
        self._warps = -(-math.prod(launch.block) // WARP)
        views = (each for each in candidate.arguments if isinstance(each, View))
        self._itemsizes = {machine.storages[each.storage]: DTYPES[each.dtype].itemsize for each in views}
        self._counts: dict[Operation, dict[str, Array]] = {}
        """Fields of a Tally, with one number for each warp of the grid."""
        self._filled = set[int]()

    def ran(self, threads: Threads, moves: Moves) -> None:
        if not self._is_heard or not (found := _arithmetic(_opcode(threads))):
            return
        for target, moved in moves or ():
            threads = threads.without(moved) if target == WAIT else threads
        name, pipe, elements, flops = found
        warps, lanes = np.unique(threads.warp, return_counts=True)
        operation = Operation(threads.batch.site, name, pipe, shape=_product_shape(_opcode(threads)))
        self._add(operation, threads, warps, calls=elements, elements=lanes * elements, flops=lanes * flops)

    def shared(self, threads: Threads, offsets: Array, size: int, writes: bool) -> None:
        if not self._is_heard:
            return
        how, (warps, table) = _access_name(_opcode(threads), writes), _by_warp(threads, offsets)
        lanes = np.count_nonzero(table != IDLE, axis=1)
        each = 1 if how == "atomic" else max(size // WORD_BYTES, 1)
        operation = Operation(threads.batch.site, f"shared_{how}", "SHARED", ".shared")
        tally = {"elements": lanes * each, "bytes": lanes * size, "conflicts": _extra_passes(table, size)}
        self._add(operation, threads, warps, calls=each, **tally)

    def reached(self, threads: Threads, storage: Storage, offsets: Array, size: int, writes: bool) -> None:
        opcode = _opcode(threads)
        if opcode.startswith(TRANSFERS):
            return
        how, (warps, table) = _access_name(opcode, writes), _by_warp(threads, offsets)
        places = distinct(table)
        lanes = np.count_nonzero(table != IDLE, axis=1) if how == "atomic" else places
        each = max(size // self._itemsizes.get(storage, WORD_BYTES), 1)
        tally: dict[str, Any] = {"calls": each, "elements": lanes * each}
        if self._is_heard:
            vectors = threads.batch.state(_Vectors)
            before = vectors.join((threads.batch.site, how, storage), warps, table, size)
            tally |= {
                "requests": before == 0,
                "sectors": distinct(table // SECTOR_BYTES) * (before == 0),
                "lines": distinct(table // LINE_BYTES) * (before == 0),
                "fewest_sectors": _sectors(places * (before + size)) - _sectors(places * before),
            }
        self._access(how, threads, storage, warps, lanes * size, tally)

    def transferred(self, thread: Threads, storage: Storage, starts: Array, size: int, writes: bool) -> None:
        """It is charged the requests of a warp that moves the same bytes in its widest accesses."""

        def touched(unit: int) -> int:
            return int(((starts + size - 1) // unit - starts // unit + 1).sum())

        nbytes = len(starts) * size
        tally = {
            "calls": 1,
            "elements": nbytes // self._itemsizes.get(storage, WORD_BYTES),
            "requests": -(-nbytes // (WARP * VECTOR_BYTES)),
            "sectors": touched(SECTOR_BYTES),
            "lines": touched(LINE_BYTES),
            "fewest_sectors": _sectors(nbytes),
        }
        self._access(_access_name(_opcode(thread), writes), thread, storage, thread.warp, nbytes, tally)

    def filled(self, chunks: Array) -> None:
        if self._is_heard:
            self._filled.update(chunks.ravel().tolist())

    def report(self, language: KernelLanguage) -> None:
        """Tell the Machine of the launch, as one batch of all its blocks."""
        launch, machine = self._launch, self._machine
        running = RunningLaunch(
            launch.entry, language, launch.site, launch.grid, math.prod(launch.block), launch.shared_bytes
        )
        running.tma_bytes = CHUNK * len(self._filled)
        machine.begin_launch(running)
        machine.begin_batch(range(math.prod(launch.grid)))
        for operation, fields in self._counts.items():
            by_block = {name: counts.reshape(-1, self._warps) for name, counts in fields.items()}
            tally = {name: counts.sum(axis=1) for name, counts in by_block.items()}
            tally["calls"] = by_block["calls"].max(axis=1)
            warps = tuple(np.flatnonzero(by_block["calls"].any(axis=0)).tolist())
            machine.report_operation(replace(operation, warps=warps), tally.pop("elements"), **tally)
        machine.end_launch(running, LaunchShape(launch.grid, launch.site))

    def _access(
        self, how: str, threads: Threads, storage: Storage, warps: Array, nbytes: Any, tally: dict[str, Any]
    ) -> None:
        """An atomic reads and writes, so its bytes count twice."""
        nbytes = nbytes * (2 if how == "atomic" else 1)
        self._machine.bytes_moved += int(np.sum(nbytes))
        if self._is_heard:
            name = storage.name or "tensor"
            kind = TMA_LOAD if how == "load" and _opcode(threads).startswith(TRANSFERS) else how
            operation = Operation(threads.batch.site, kind, ACCESS_PIPES[how], name, storage.nbytes)
            self._add(operation, threads, warps, bytes=nbytes, **tally)

    def _add(self, operation: Operation, threads: Threads, warps: Array, **tally: Any) -> None:
        """`warps` are numbered through the batch, and each amount has one number for each, or for all."""
        fields = self._counts.setdefault(operation, {})
        places = threads.batch.blocks[warps // self._warps] * self._warps + warps % self._warps
        for name, amount in tally.items():
            if name not in fields:
                fields[name] = np.zeros(math.prod(self._launch.grid) * self._warps, np.int64)
            fields[name][places] += amount
