"""What the fast products share. They need sm_90, for programmatic dependent launch.

A block first asks for all of its weights, into registers, and only then waits for the launch before it.
Weights never change, so that is safe, and the memory stays busy from one launch to the next.

A matrix is `(W,)`, or `(packed, scales)` with weights of four bits. `row(i)` is the index in it of the
block's row i.
"""

from dataclasses import dataclass
from functools import reduce
from math import prod
from operator import add

import tilelang.language as T

WARP = 32


@dataclass(frozen=True)
class Tile:
    """A block takes whole rows. Each thread takes `loads` pieces of 16 bytes from each of them."""

    rows: int
    threads: int
    loads: int
    columns: int
    """The weights in one piece."""

    @property
    def resident(self):
        """How many blocks a multiprocessor should hold. It stops the compiler from spending registers."""
        registers = self.loads * (4 * self.rows + self.columns) + (24 if self.columns == 8 else 64)
        return min(max(65536 // (self.threads * registers), 1), 16)


def tile_for(matrix, length):
    """For rows of this many weights. A thread holds about 8 pieces, and twice that of a long row."""
    columns = 8 if len(matrix) == 1 else 32
    # TileLang first runs a function with symbols for its sizes, to learn its signature. Any tile will do.
    pieces = -(-getattr(length, "value", 1) // columns)
    threads = min(128 if pieces <= 256 and columns == 8 else 256, -(-pieces // WARP) * WARP)
    # With four bits, x costs more. A matrix with blocks to spare shares it among twice as many rows.
    is_tall = prod(getattr(size, "value", 1) for size in matrix[0].shape[:-1]) >= 16384
    rows = 4 if columns == 8 else 16 if is_tall else 8
    return Tile(rows, threads, -(-pieces // threads), columns)


def as_words(tensor):
    """Kept as pairs in 32-bit words, values take half the registers while the block waits.

    Give the result to no variable: TileLang would rename the tensor, and two of one name fail its launch.
    """
    if tensor.dtype == T.int32:
        return tensor
    return T.view(tensor, (*tensor.shape[:-1], tensor.shape[-1] // 2), T.int32)


def unpacked(words, index, j):
    """The bfloat16 number j, from the words at this index, as a float32."""
    word = words[*index, j // 2]
    return T.reinterpret(word & -65536 if j % 2 else word << 16, T.float32)


def bit_of(place):
    """Where the level of this place lies, after the levels at bit 20 and above were shifted down by 12."""
    bit = 4 * (place // 2) + 16 * (place % 2)
    return (0, bit) if bit < 20 else (12, bit - 12)


def piece_sum(tile, held, index, inputs):
    """One piece of a row times its inputs.

    A cast from an integer is slow. So a level of four bits is only masked, and read as a subnormal float:
    that is the level times 2 ** (bit - 149). `prepared` and `multiply` make up for the factor.
    """

    def weight(j):
        if tile.columns == 8:
            return unpacked(held, index, j)
        shift, bit = bit_of(j % 8)
        return T.reinterpret((held[*index, j // 8] >> shift) & (15 << bit), T.float32)

    return reduce(add, (weight(j) * inputs[j] for j in range(tile.columns)))


def prepared(tile, given, gains, load):
    """One piece's inputs: their sum, the sum of the squares of x, and what each weight is multiplied by."""
    plain = [unpacked(given, (load,), j) for j in range(tile.columns)]
    gained = plain if gains is None else [each * unpacked(gains, (load,), j) for j, each in enumerate(plain)]
    factors = [each * T.float32(2.0 ** (100 - bit_of(j % 8)[1])) for j, each in enumerate(gained)]
    squares = reduce(add, (each * each for each in plain))
    return reduce(add, gained), squares, gained if tile.columns == 8 else factors


@T.macro
def store(registers, j, value):
    registers[j] = value


def store_all(registers, values):
    for j, value in enumerate(values):
        store(registers, j, value)


@T.macro
def fetch(tile, matrix, row, gain=None):
    """Start the loads of all that no launch writes, and wait until the launch before has ended."""
    T.annotate_min_blocks_per_sm(tile.resident)
    T.pdl_trigger()
    thread = T.get_thread_binding()
    held = T.alloc_local((tile.rows, tile.loads, 4), T.int32)
    scales = T.alloc_local((tile.rows, tile.loads), T.bfloat16) if len(matrix) > 1 else None
    for load in T.unroll(tile.loads):
        piece = load * tile.threads + thread
        for i in T.unroll(tile.rows):
            for word in T.vectorized(4):
                held[i, load, word] = as_words(matrix[0])[*row(i), piece * 4 + word]
            if scales is not None:
                scales[i, load] = matrix[1][*row(i), piece // 2]
    gains = None if gain is None else read_pieces(tile, gain)
    T.pdl_sync()
    return held, scales, gains


@T.macro
def read_pieces(tile, vector):
    """The elements of a vector that go with this thread's weights."""
    WORDS = tile.columns // 2
    registers = T.alloc_local((tile.loads, tile.columns // 2), T.int32)
    for load in T.unroll(tile.loads):
        first = (load * tile.threads + T.get_thread_binding()) * WORDS
        for part in T.unroll(WORDS // 4):
            for word in T.vectorized(4):
                registers[load, part * 4 + word] = as_words(vector)[first + part * 4 + word]
    return registers


@T.macro
def multiply(tile, fetched, x):
    """Each warp's sum for each row, in shared memory. With a gain, a last row has its sum of squares."""
    held, scales, gains = fetched
    thread, COUNT = T.get_thread_binding(), tile.rows + (gains is not None)
    given = read_pieces(tile, x)
    inputs = T.alloc_local((tile.columns,), T.float32)
    sums = T.alloc_local((tile.rows + 1,), T.float32)
    of_warps = T.alloc_shared((tile.rows + (gains is not None), tile.threads // WARP), T.float32)
    for i in T.unroll(COUNT):
        sums[i] = 0

    for load in T.unroll(tile.loads):
        input_sum, squares, factors = prepared(tile, given, gains, load)
        store_all(inputs, factors)
        if gains is not None:
            sums[tile.rows] += squares
        for i in T.unroll(tile.rows):
            product = piece_sum(tile, held, (i, load), inputs)
            if scales is None:
                sums[i] += product
            else:
                sums[i] += (product * T.float32(2.0**49) - 8 * input_sum) * T.cast(scales[i, load], T.float32)

    for i in T.unroll(COUNT):
        sums[i] = T.warp_reduce_sum(sums[i])
    if thread % WARP == 0:
        for i in T.unroll(COUNT):
            of_warps[i, thread // WARP] = sums[i]
    T.sync_threads()
    return of_warps


def total(of_warps, i):
    return reduce(add, (of_warps[i, warp] for warp in range(int(of_warps.shape[1]))))


def norm_scale(of_warps, x, eps):
    return T.rsqrt(total(of_warps, of_warps.shape[0] - 1) * (1 / int(x.shape[0])) + eps)


@T.macro
def gemv(x, matrix, y, residual=None, gain=None, eps=None):
    tile = tile_for(matrix, x.shape[0])
    with T.Kernel(T.ceildiv(y.shape[0], tile.rows), threads=tile.threads) as block:
        fetched = fetch(tile, matrix, lambda i: (block * tile.rows + i,), gain)
        thread = T.get_thread_binding()
        added = T.alloc_var(T.bfloat16, init=0)
        if residual is not None:
            added = residual[block * tile.rows + thread % tile.rows]
        of_warps = multiply(tile, fetched, x)
        if thread < tile.rows:
            scale = 1.0 if gain is None else norm_scale(of_warps, x, eps)
            y[block * tile.rows + thread] = total(of_warps, thread) * scale + T.cast(added, T.float32)


@T.macro
def norm_swiglu(x, gain, matrix, y, eps):
    tile = tile_for(matrix, x.shape[0])
    PAIRS = tile.rows // 2
    with T.Kernel(T.ceildiv(y.shape[0], PAIRS), threads=tile.threads) as block:
        fetched = fetch(tile, matrix, lambda i: (i // PAIRS, block * PAIRS + i % PAIRS), gain)
        of_warps = multiply(tile, fetched, x)
        thread = T.get_thread_binding()
        if thread < PAIRS:
            scale = norm_scale(of_warps, x, eps)
            gate = total(of_warps, thread) * scale
            y[block * PAIRS + thread] = gate * T.sigmoid(gate) * total(of_warps, PAIRS + thread) * scale


@T.macro
def qkv_rope(x, gain, matrix, sin_table, cos_table, position, keys, values, heads, eps):
    tile = tile_for(matrix, x.shape[0])
    PAIRS, R, G, HALF = tile.rows // 2, heads.shape[0], keys.shape[0], sin_table.shape[1]
    with T.Kernel(T.ceildiv(HALF, PAIRS), R, threads=tile.threads) as (block, head):
        fetched = fetch(tile, matrix, lambda i: (head, block * PAIRS + i % PAIRS + i // PAIRS * HALF), gain)
        thread = T.get_thread_binding()
        now, pair = position[0], block * PAIRS + thread % PAIRS
        sin = T.alloc_var(T.float32, init=0.0)
        cos = T.alloc_var(T.float32, init=1.0)
        if head < R - G:
            sin = sin_table[now, pair]
            cos = cos_table[now, pair]
        of_warps = multiply(tile, fetched, x)
        if thread < tile.rows:
            is_high = thread // PAIRS
            other = total(of_warps, (thread + PAIRS) % tile.rows) * (2 * is_high - 1)
            rotated = (total(of_warps, thread) * cos + other * sin) * norm_scale(of_warps, x, eps)
            feature = pair + is_high * HALF
            heads[head, feature] = rotated
            if head >= R - G:
                values[head - (R - G), now, feature] = rotated
            elif head >= R - 2 * G:
                keys[head - (R - 2 * G), now, feature] = rotated
