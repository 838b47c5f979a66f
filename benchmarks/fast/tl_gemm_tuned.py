"""Matrix multiplication in TileLang, tuned for the H100.

The clear answer starts a block for each tile of C, and the tensor cores wait while one block stores its
result and the next fills its pipeline. Here the blocks are persistent: each takes tile after tile, and
the loads for the next one run while the last is stored.
"""

from typing import NamedTuple

import tilelang
import tilelang.language as T

MULTIPROCESSORS = 132
BAND = 16


class Tile(NamedTuple):
    rows: int
    columns: int
    threads: int
    resident: int
    """How many such blocks fit in the shared memory of one multiprocessor."""


TILES = (Tile(128, 256, 256, 1), Tile(128, 128, 256, 1), Tile(64, 64, 128, 3))


@tilelang.jit
def gemm(A, B, BLOCK_M: int, BLOCK_N: int, BLOCK_K: int, threads: int, blocks: int):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float16)

    with T.Kernel(blocks, threads=threads) as block:
        # Four stages of the largest tile take 192 of the 227 KiB that a block may have. They are never
        # idle, so the result needs memory of its own, and what is left holds half of it.
        HALF = BLOCK_N // 2
        a_tile = T.alloc_shared((BLOCK_M, BLOCK_K), T.float16)
        b_tile = T.alloc_shared((BLOCK_K, BLOCK_N), T.float16)
        c_half = T.alloc_shared((BLOCK_M, HALF), T.float16)
        sums = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)

        rows, columns = tilelang.cdiv(M, BLOCK_M), tilelang.cdiv(N, BLOCK_N)
        for turn in T.serial(T.ceildiv(rows * columns - block, blocks)):
            # Tiles are numbered down the columns of a band of 16 rows; the last band may have fewer.
            # Those in progress then cover 16 by 8 of the largest. That is a square of C, which needs
            # the least of A and B, and so gets the most from the L2 cache.
            number = turn * blocks + block
            top = number // (BAND * columns) * BAND
            height = T.min(BAND, rows - top) if rows % BAND else BAND
            row = top + (number - top * columns) % height
            column = (number - top * columns) // height

            T.clear(sums)
            for step in T.Pipelined(T.ceildiv(K, BLOCK_K), num_stages=4):
                T.copy(A[row * BLOCK_M, step * BLOCK_K], a_tile)
                T.copy(B[step * BLOCK_K, column * BLOCK_N], b_tile)
                # Whole rows allow the widest instruction, 64 by 256, which reads shared memory least.
                T.gemm(a_tile, b_tile, sums, policy=T.GemmWarpPolicy.FullRow)

            # The loop is over all of the sums, so that each stays with the thread that holds it.
            # Unrolled, the test is a constant, and costs nothing.
            for half in T.unroll(2, explicit=True):
                for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                    if j // HALF == half:
                        c_half[i, j % HALF] = sums[i, j]
                T.copy(c_half, C[row * BLOCK_M, column * BLOCK_N + half * HALF])

    return C


def tl_gemm_tuned(A, B):
    """Return A @ B for float16 matrices of any shape."""

    def count(tile):
        return tilelang.cdiv(A.shape[0], tile.rows) * tilelang.cdiv(B.shape[1], tile.columns)

    # The largest tile that gives every multiprocessor some work, or else the smallest.
    tile = next((tile for tile in TILES if count(tile) >= MULTIPROCESSORS), TILES[-1])
    # The fewest blocks that need no extra turn. For 512 tiles that is 128, which is faster than 132:
    # each turn is then a whole square of tiles.
    turns = tilelang.cdiv(count(tile), tile.resident * MULTIPROCESSORS)
    blocks = tilelang.cdiv(count(tile), turns)
    return gemm(
        A, B, BLOCK_M=tile.rows, BLOCK_N=tile.columns, BLOCK_K=64, threads=tile.threads, blocks=blocks
    )
