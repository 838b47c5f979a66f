"""Task 13: attention's backward pass.  任务 13：注意力的反向传播。"""

import tilelang
import tilelang.language as T

# exp(x) is exp2(x * LOG2_E), which takes the GPU fewer instructions.
# exp(x) 等于 exp2(x * LOG2_E)，后者在 GPU 上需要的指令更少。
LOG2_E = 1.4426950408889634


@tilelang.jit
def tl_attention_backward(Q, K, V, grad_output, output, logsumexp, BLOCK_M: int, BLOCK_N: int):
    """Return the gradients for Q, K and V. A block owns BLOCK_M positions, and walks BLOCK_N at a time.

    返回 Q、K 和 V 的梯度。每个线程块独占 BLOCK_M 个位置，每一步处理另一侧的 BLOCK_N 个位置。
    """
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

    # Step 1. First launch: for each query, store delta, the sum over D of grad_output * output.
    #         第一次启动：对每个查询求 delta，即 grad_output * output 沿 D 的和，并存起来。
    # Step 2. Second launch: a block owns queries and walks along the keys. It makes each tile of weights
    #         again from the scores and logsumexp, and adds to grad_Q. Mask the keys past the end.
    #         第二次启动：线程块独占一批查询，沿着键遍历。用分数和 logsumexp 重新算出每一块权重，
    #         再累加到 grad_Q 上。超出末尾的键要屏蔽。
    # Step 3. Third launch: a block owns keys and walks along the queries, for grad_K and grad_V.
    #         Make the tiles transposed, with a row for each key. Which index does logsumexp take now?
    #         第三次启动：线程块独占一批键，沿着查询遍历，求 grad_K 和 grad_V。
    #         直接算转置后的分块，每个键占一行。这时 logsumexp 该用哪个下标？
    ### BEGIN SOLUTION
    # Each warp takes 16 whole rows of every product, so a tile goes from one to the next in registers.
    # 每个 warp 在每次乘法里都负责完整的 16 行，所以分块可以留在寄存器里交给下一次乘法。
    whole_rows = T.GemmWarpPolicy.FullRow
    owners = T.ceildiv(S, BLOCK_M)
    delta = T.alloc_global((B, H, S), T.float32)

    # The softmax's backward pass needs one sum over all the keys. The saved output already holds it.
    # softmax 的反向传播需要一个对所有键的和，而保存下来的 output 里已经包含了它。
    with T.Kernel(owners, H, B, threads=2 * BLOCK_M) as (block, head, batch):
        first = block * BLOCK_M
        products = T.alloc_fragment((BLOCK_M, D), T.float32)
        sums = T.alloc_fragment((BLOCK_M,), T.float32)
        for i, d in T.Parallel(BLOCK_M, D):
            grad = T.cast(grad_output[batch, head, first + i, d], T.float32)
            products[i, d] = grad * output[batch, head, first + i, d]
        T.reduce_sum(products, sums, dim=1)
        T.copy(sums, delta[batch, head, first : first + BLOCK_M])

    # A query's gradient is a sum over the keys. Here a tile has a row for each query.
    # 查询的梯度是对所有键求和。这里分块的每一行对应一个查询。
    with T.Kernel(owners, H, B, threads=2 * BLOCK_M) as (block, head, batch):
        first, scale = block * BLOCK_M, D**-0.5
        queries = T.alloc_shared((BLOCK_M, D), T.float16)
        grads = T.alloc_shared((BLOCK_M, D), T.float16)
        keys = T.alloc_shared((BLOCK_N, D), T.float16)
        values = T.alloc_shared((BLOCK_N, D), T.float16)
        row_lse = T.alloc_fragment((BLOCK_M,), T.float32)
        row_delta = T.alloc_fragment((BLOCK_M,), T.float32)
        scores = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        grad_weights = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        grad_scores = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float16)
        query_sums = T.alloc_fragment((BLOCK_M, D), T.float32)

        T.copy(Q[batch, head, first : first + BLOCK_M, :], queries)
        T.copy(grad_output[batch, head, first : first + BLOCK_M, :], grads)
        T.copy(logsumexp[batch, head, first : first + BLOCK_M], row_lse)
        T.copy(delta[batch, head, first : first + BLOCK_M], row_delta)
        T.clear(query_sums)

        for step in T.Pipelined(T.ceildiv(S, BLOCK_N), num_stages=2):
            first_key = step * BLOCK_N
            T.copy(K[batch, head, first_key : first_key + BLOCK_N, :], keys)
            T.copy(V[batch, head, first_key : first_key + BLOCK_N, :], values)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=whole_rows)
            T.gemm(grads, values, grad_weights, transpose_B=True, clear_accum=True, policy=whole_rows)
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                # A padded key scores 0, which may be far above logsumexp. Its weight would overflow.
                # 补齐的键分数为 0，可能远大于 logsumexp，它的权重会溢出。
                score = T.if_then_else(first_key + j < S, scores[i, j], -T.infinity(T.float32))
                weight = T.exp2(score * (scale * LOG2_E) - row_lse[i] * LOG2_E)
                grad_scores[i, j] = weight * (grad_weights[i, j] - row_delta[i])
            T.gemm(grad_scores, keys, query_sums, policy=whole_rows)

        for i, d in T.Parallel(BLOCK_M, D):
            query_sums[i, d] *= scale
        T.copy(query_sums, grad_Q[batch, head, first : first + BLOCK_M, :])

    # The other two are sums over the queries. Here a tile has a row for each key.
    # 另外两个梯度是对所有查询求和。这里分块的每一行对应一个键。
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
        # 这里不需要掩码：补齐的查询读到的梯度是零，补齐的键所在的行不会被写出。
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
        T.copy(key_sums, grad_K[batch, head, first : first + BLOCK_M, :])
        T.copy(value_sums, grad_V[batch, head, first : first + BLOCK_M, :])
    ### END SOLUTION

    return grad_Q, grad_K, grad_V


# Budget: no S by S matrix in global memory. Scratch memory, T.alloc_global included, is at most the size
# of the inputs and the results. Several blocks share the work. Tensor cores do the products, and the other
# units at most 40% as many operations.
# A block's fragments fit in a multiprocessor's 256 KiB of registers.
# 预算：S × S 的矩阵不能写进全局内存。临时显存（包括 T.alloc_global）不超过输入与结果的总大小。
# 工作必须分给多个线程块。矩阵乘法必须由张量核心完成，其他单元的运算量不得超过它的 40%。
# 一个线程块的 fragment 必须放得进流多处理器的 256 KiB 寄存器。
