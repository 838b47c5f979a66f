"""The product with 4-bit weights, tuned for few rows on the H100.

The clear answer spends its time in casts from integers to floats, which are slow. Here the bits of a level
are put into a float, two levels at a time.
"""

import tilelang
import tilelang.language as T

PER_WORD = 8
GROUP = 128
STAGES = 6
PAIR_OF_1024 = 0x6400_6400
"""Two float16 whose last bit is worth 1. With a level in its low bits, each is 1024 + level."""


@tilelang.jit
def tl_gemm_int4(X, packed, scales, BLOCK_M: int, BLOCK_N: int):
    """Return Y = X @ W.T in float16. A block computes BLOCK_M by BLOCK_N of it, transposed."""
    M, N, K = T.const("M, N, K")
    X: T.Tensor((M, K), T.float16)
    packed: T.Tensor((N, K // PER_WORD), T.int32)
    scales: T.Tensor((N, K // GROUP), T.float16)
    Y = T.empty((M, N), T.float16)

    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=2 * BLOCK_N) as (column, row):
        x_tile = T.alloc_shared((BLOCK_M, GROUP), T.float16)
        words = T.alloc_shared((BLOCK_N, GROUP // PER_WORD), T.int32)
        all_scales = T.alloc_shared((BLOCK_N, K // GROUP), T.float16)
        weights = T.alloc_fragment((BLOCK_N, GROUP), T.float16)
        # A view of `weights` itself would do, but TileLang 0.1.16 then gives T.gemm wrong registers.
        biased = T.alloc_fragment((BLOCK_N, GROUP), T.float16)
        pairs = T.view(biased, (BLOCK_N, GROUP // 2), T.int32)
        sums = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        T.copy(scales[column * BLOCK_N, 0], all_scales)
        T.clear(sums)
        # The consumers need few registers. If they take no more, several blocks fit on a multiprocessor.
        T.disable_warp_group_reg_alloc()

        for group in T.Pipelined(K // GROUP, num_stages=STAGES):
            T.copy(X[row * BLOCK_M, group * GROUP], x_tile)
            T.copy(packed[column * BLOCK_N, group * (GROUP // PER_WORD)], words)
            for n, p in T.Parallel(BLOCK_N, GROUP // 2):
                pairs[n, p] = (words[n, p // 4] >> p % 4 * 4) & 0x000F_000F | PAIR_OF_1024
            for n, k in T.Parallel(BLOCK_N, GROUP):
                weights[n, k] = (biased[n, k] - T.float16(1024 + 8)) * all_scales[n, group]
            T.gemm(weights, x_tile, sums, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)

        for n, m in T.Parallel(BLOCK_N, BLOCK_M):
            Y[row * BLOCK_M + m, column * BLOCK_N + n] = sums[n, m]

    return Y
