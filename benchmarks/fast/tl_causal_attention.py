"""Causal attention, tuned for the H100.

A tile's two products are quick on the tensor cores, so the time goes to the softmax between them, and to
multiprocessors that stand idle at the end. The changes from the clear answer save one or the other.
"""

import tilelang
import tilelang.language as T

LOG2_E = 1.4426950408889634


# With fast math, exp2 is one instruction, without the steps that keep subnormal results.
@tilelang.jit(pass_configs={"tl.enable_fast_math": True})
def tl_causal_attention(Q, K, V, BLOCK_M: int, BLOCK_N: int):
    """Return attention in which query i sees keys 0 to i. A block takes BLOCK_M queries of one head."""
    B, H, S, D = T.const("B, H, S, D")
    Q: T.Tensor((B, H, S, D), T.float16)
    K: T.Tensor((B, H, S, D), T.float16)
    V: T.Tensor((B, H, S, D), T.float16)
    output = T.empty((B, H, S, D), T.float16)

    query_tiles = T.ceildiv(S, BLOCK_M)
    # Each warp takes 16 whole rows of both products, so its weights never leave its registers.
    whole_rows = T.GemmWarpPolicy.FullRow

    # Blocks start in the order of the grid, first axis fastest. The last queries see the most keys, so
    # every head's longest block starts first, and the short ones fill the gaps at the end.
    with T.Kernel(H, query_tiles, B, threads=2 * BLOCK_M) as (head, rank, batch):
        first_query = (query_tiles - 1 - rank) * BLOCK_M
        scale = LOG2_E * D**-0.5

        queries = T.alloc_shared((BLOCK_M, D), T.float16)
        keys = T.alloc_shared((BLOCK_N, D), T.float16)
        values = T.alloc_shared((BLOCK_N, D), T.float16)
        scores = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        weights = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float16)
        mixed = T.alloc_fragment((BLOCK_M, D), T.float32)
        row_max = T.alloc_fragment((BLOCK_M,), T.float32)
        row_sum = T.alloc_fragment((BLOCK_M,), T.float32)
        old_max = T.alloc_fragment((BLOCK_M,), T.float32)
        shrink = T.alloc_fragment((BLOCK_M,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_M,), T.float32)

        T.copy(Q[batch, head, first_query : first_query + BLOCK_M, :], queries)
        T.fill(row_max, -T.infinity(T.float32))
        T.clear(row_sum)
        T.clear(mixed)

        # One stage is enough: the next keys load during the softmax, and the next values during the
        # next scores. A group of 128 threads does its softmax while the other has the tensor cores.
        visible_keys = T.min(first_query + BLOCK_M, S)
        for step in T.Pipelined(T.ceildiv(visible_keys, BLOCK_N), num_stages=1):
            first_key = step * BLOCK_N
            T.copy(K[batch, head, first_key : first_key + BLOCK_N, :], keys)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=whole_rows)

            # Only a tile on the diagonal has keys to hide. Those past the end of K are among them.
            if first_key + BLOCK_N - 1 > first_query:
                for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                    seen = first_key + j <= first_query + i
                    scores[i, j] = T.if_then_else(seen, scores[i, j], -T.infinity(T.float32))

            T.copy(row_max, old_max)
            T.reduce_max(scores, row_max, dim=1, clear=False)
            for i in T.Parallel(BLOCK_M):
                shrink[i] = T.exp2((old_max[i] - row_max[i]) * scale)
            # Multiplied out, a score costs one fused multiply-add: the second product is the row's.
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                scores[i, j] = T.exp2(scores[i, j] * scale - row_max[i] * scale)
            T.reduce_sum(scores, tile_sum, dim=1)
            T.copy(scores, weights)

            for i, d in T.Parallel(BLOCK_M, D):
                mixed[i, d] *= shrink[i]
            T.copy(V[batch, head, first_key : first_key + BLOCK_N, :], values)
            T.gemm(weights, values, mixed, policy=whole_rows)
            for i in T.Parallel(BLOCK_M):
                row_sum[i] = row_sum[i] * shrink[i] + tile_sum[i]

        for i, d in T.Parallel(BLOCK_M, D):
            mixed[i, d] /= row_sum[i]

        # The result leaves in whole rows, through the queries' buffer. T.gemm had that one laid out
        # to avoid bank conflicts, which a new buffer of this shape would not be.
        T.copy(mixed, queries)
        T.copy(queries, output[batch, head, first_query : first_query + BLOCK_M, :])

    return output
