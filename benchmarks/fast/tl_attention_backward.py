"""Attention's backward pass, tuned on an H200.

It has the clear answer's three launches, and so its bits repeat too. Less is done between the products,
the queries' walk takes longer steps, and the results leave in whole rows. One walk with five
products, and TMA's atomics for the queries' gradient, was slower.
"""

import tilelang
import tilelang.language as T

# exp(x) is exp2(x * LOG2_E), which takes the GPU fewer instructions.
LOG2_E = 1.4426950408889634


# With fast math, exp2 is one instruction, without the steps that keep subnormal results.
@tilelang.jit(pass_configs={"tl.enable_fast_math": True})
def tl_attention_backward(Q, K, V, grad_output, output, logsumexp, BLOCK_M: int, BLOCK_N: int):
    """Return the gradients for Q, K and V. A block owns BLOCK_M positions, and walks BLOCK_N at a time."""
    B, H, S, D = T.const("B, H, S, D")
    Q: T.Tensor((B, H, S, D), T.float16)
    K: T.Tensor((B, H, S, D), T.float16)
    V: T.Tensor((B, H, S, D), T.float16)
    grad_output: T.Tensor((B, H, S, D), T.float16)
    output: T.Tensor((B, H, S, D), T.float16)
    logsumexp: T.Tensor((B, H, S), T.float32)
    grad_Q = T.empty((B, H, S, D), T.float16)
    grad_K = T.empty((B, H, S, D), T.float16)
    grad_V = T.empty((B, H, S, D), T.float16)

    # Each warp takes 16 whole rows of every product, so a tile goes from one to the next in registers.
    whole_rows = T.GemmWarpPolicy.FullRow
    owners = T.ceildiv(S, BLOCK_M)
    delta = T.alloc_global((B, H, S), T.float32)

    # The softmax's backward pass needs one sum over all the keys. The saved output already holds it.
    with T.Kernel(owners, H, B, threads=2 * BLOCK_M) as (block, head, batch):
        first = block * BLOCK_M
        products = T.alloc_fragment((BLOCK_M, D), T.float32)
        sums = T.alloc_fragment((BLOCK_M,), T.float32)
        for i, d in T.Parallel(BLOCK_M, D):
            grad = T.cast(grad_output[batch, head, first + i, d], T.float32)
            products[i, d] = grad * output[batch, head, first + i, d]
        T.reduce_sum(products, sums, dim=1)
        T.copy(sums, delta[batch, head, first : first + BLOCK_M])

    # A query's gradient is a sum over the keys. Here a tile has a row for each query. With one sum to
    # keep instead of two, there are registers for a square tile.
    STEP = BLOCK_M
    with T.Kernel(owners, H, B, threads=2 * BLOCK_M) as (block, head, batch):
        first, scale = block * BLOCK_M, D**-0.5
        queries = T.alloc_shared((BLOCK_M, D), T.float16)
        grads = T.alloc_shared((BLOCK_M, D), T.float16)
        keys = T.alloc_shared((STEP, D), T.float16)
        values = T.alloc_shared((STEP, D), T.float16)
        row_lse = T.alloc_fragment((BLOCK_M,), T.float32)
        row_delta = T.alloc_fragment((BLOCK_M,), T.float32)
        scores = T.alloc_fragment((BLOCK_M, STEP), T.float32)
        grad_weights = T.alloc_fragment((BLOCK_M, STEP), T.float32)
        grad_scores = T.alloc_fragment((BLOCK_M, STEP), T.float16)
        query_sums = T.alloc_fragment((BLOCK_M, D), T.float32)

        T.copy(Q[batch, head, first : first + BLOCK_M, :], queries)
        T.copy(grad_output[batch, head, first : first + BLOCK_M, :], grads)
        T.copy(logsumexp[batch, head, first : first + BLOCK_M], row_lse)
        T.copy(delta[batch, head, first : first + BLOCK_M], row_delta)
        T.clear(query_sums)

        for step in T.Pipelined(T.ceildiv(S, STEP), num_stages=2):
            first_key = step * STEP
            T.copy(K[batch, head, first_key : first_key + STEP, :], keys)
            T.copy(V[batch, head, first_key : first_key + STEP, :], values)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=whole_rows)
            T.gemm(grads, values, grad_weights, transpose_B=True, clear_accum=True, policy=whole_rows)
            for i, j in T.Parallel(BLOCK_M, STEP):
                # A padded key scores 0, which may be far above logsumexp. Its weight would overflow.
                score = T.if_then_else(first_key + j < S, scores[i, j], -T.infinity(T.float32))
                weight = T.exp2(score * (scale * LOG2_E) - row_lse[i] * LOG2_E)
                grad_scores[i, j] = weight * (grad_weights[i, j] - row_delta[i])
            T.gemm(grad_scores, keys, query_sums, policy=whole_rows)

        for i, d in T.Parallel(BLOCK_M, D):
            query_sums[i, d] *= scale
        # A result leaves in whole rows, through a buffer that T.gemm had laid out to avoid bank conflicts.
        T.copy(query_sums, queries)
        T.copy(queries, grad_Q[batch, head, first : first + BLOCK_M, :])

    # The other two are sums over the queries. Here a tile has a row for each key.
    with T.Kernel(owners, H, B, threads=2 * BLOCK_M) as (block, head, batch):
        first, scale = block * BLOCK_M, D**-0.5
        keys = T.alloc_shared((BLOCK_M, D), T.float16)
        values = T.alloc_shared((BLOCK_M, D), T.float16)
        queries = T.alloc_shared((BLOCK_N, D), T.float16)
        grads = T.alloc_shared((BLOCK_N, D), T.float16)
        column_lse = T.alloc_shared((BLOCK_N,), T.float32)
        column_delta = T.alloc_shared((BLOCK_N,), T.float32)
        scores = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        weights = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float16)
        grad_weights = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        grad_scores = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float16)
        key_sums = T.alloc_fragment((BLOCK_M, D), T.float32)
        value_sums = T.alloc_fragment((BLOCK_M, D), T.float32)

        T.copy(K[batch, head, first : first + BLOCK_M, :], keys)
        T.copy(V[batch, head, first : first + BLOCK_M, :], values)
        T.clear(key_sums)
        T.clear(value_sums)

        # No mask is needed. A padded query's gradient reads as zero, and a padded key's row is not stored.
        for step in T.Pipelined(T.ceildiv(S, BLOCK_N), num_stages=2):
            first_query = step * BLOCK_N
            T.copy(Q[batch, head, first_query : first_query + BLOCK_N, :], queries)
            T.copy(grad_output[batch, head, first_query : first_query + BLOCK_N, :], grads)
            T.copy(logsumexp[batch, head, first_query : first_query + BLOCK_N], column_lse)
            T.copy(delta[batch, head, first_query : first_query + BLOCK_N], column_delta)
            T.gemm(keys, queries, scores, transpose_B=True, clear_accum=True, policy=whole_rows)
            T.gemm(values, grads, grad_weights, transpose_B=True, clear_accum=True, policy=whole_rows)
            for j, i in T.Parallel(BLOCK_M, BLOCK_N):
                weight = T.exp2(scores[j, i] * (scale * LOG2_E) - column_lse[i] * LOG2_E)
                weights[j, i] = weight
                grad_scores[j, i] = weight * (grad_weights[j, i] - column_delta[i])
            T.gemm(weights, grads, value_sums, policy=whole_rows)
            T.gemm(grad_scores, queries, key_sums, policy=whole_rows)

        for j, d in T.Parallel(BLOCK_M, D):
            key_sums[j, d] *= scale
        T.copy(key_sums, keys)
        T.copy(value_sums, values)
        T.copy(keys, grad_K[batch, head, first : first + BLOCK_M, :])
        T.copy(values, grad_V[batch, head, first : first + BLOCK_M, :])

    return grad_Q, grad_K, grad_V
