"""Matrix multiplication in TileLang, tuned for the H100."""

import tilelang
import tilelang.language as T

MULTIPROCESSORS = 132
TILES = ((128, 256, 256), (128, 128, 256), (64, 64, 128))
"""Rows, columns and threads, largest first. Each group of 128 threads takes 64 whole rows."""


@tilelang.jit
def gemm(A, B, BLOCK_M: int, BLOCK_N: int, threads: int, BLOCK_K: int = 64):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float16)

    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=threads) as (column, row):
        a_tile = T.alloc_shared((BLOCK_M, BLOCK_K), T.float16)
        b_tile = T.alloc_shared((BLOCK_K, BLOCK_N), T.float16)
        c_tile = T.alloc_shared((BLOCK_M, BLOCK_N), T.float16)
        sums = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)

        # The blocks that run together now cover 16 by 8 of the largest tiles. That is a square of C,
        # which needs the least of A and B, and so leaves the most to the L2 cache.
        T.use_swizzle(panel_size=16)
        T.clear(sums)

        # Four stages of the largest tile take 192 of the 227 KiB that a block may have.
        for step in T.Pipelined(T.ceildiv(K, BLOCK_K), num_stages=4):
            T.copy(A[row * BLOCK_M, step * BLOCK_K], a_tile)
            T.copy(B[step * BLOCK_K, column * BLOCK_N], b_tile)
            # Whole rows allow the widest instruction, 64 by 256, which reads shared memory least.
            T.gemm(a_tile, b_tile, sums, policy=T.GemmWarpPolicy.FullRow)

        # c_tile takes over the memory of the stages, and the TMA unit writes it out in whole rows.
        T.copy(sums, c_tile)
        T.copy(c_tile, C[row * BLOCK_M, column * BLOCK_N])

    return C


def tl_gemm_tuned(A, B):
    """Return A @ B for float16 matrices of any shape."""
    M, N = A.shape[0], B.shape[1]

    def fills_the_gpu(tile):
        return tilelang.cdiv(M, tile[0]) * tilelang.cdiv(N, tile[1]) >= MULTIPROCESSORS

    rows, columns, threads = next(filter(fills_the_gpu, TILES), TILES[-1])
    return gemm(A, B, BLOCK_M=rows, BLOCK_N=columns, threads=threads)
