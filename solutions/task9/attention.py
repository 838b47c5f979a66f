"""Task 9: attention over a short sequence.  任务 9：短序列上的注意力。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_attention(Q, K, V, BLOCK_M: int, BLOCK_N: int):
    """Return softmax(Q K^T / sqrt(D)) V for each head. A block takes BLOCK_M queries, and S <= BLOCK_N.

    对每个注意力头返回 softmax(Q K^T / sqrt(D)) V。每个线程块负责 BLOCK_M 个查询，且 S <= BLOCK_N。
    """
    B, H, S, D = T.const("B, H, S, D")
    Q: T.Tensor((B, H, S, D), T.float16)
    K: T.Tensor((B, H, S, D), T.float16)
    V: T.Tensor((B, H, S, D), T.float16)
    output = T.empty((B, H, S, D), T.float16)

    # Step 1. Start a block for each tile of queries in each head of each batch entry. Copy its queries,
    #         and all of the head's keys and values, into shared tiles.
    #         为每个样本、每个头的每块查询启动一个线程块。把这块查询和这个头的全部键、值拷进共享内存。
    # Step 2. Multiply the queries by the transposed keys, into a float32 fragment of scores.
    #         把查询与转置后的键相乘，分数放进 float32 的 fragment。
    # Step 3. Scale the scores. Write D**-0.5 inside the T.Kernel, where D is a plain number.
    #         The tile has room for BLOCK_N keys: what score do the missing ones get?
    #         缩放分数。D**-0.5 要写在 T.Kernel 里面，在那里 D 才是普通的数。
    #         分块能装下 BLOCK_N 个键，那些并不存在的键得了几分？
    # Step 4. Take a stable softmax of each row, and copy it into a float16 fragment.
    #         对每一行做数值稳定的 softmax，再把结果拷进 float16 的 fragment。
    # Step 5. Multiply these weights by the values, and copy the result out.
    #         用这些权重乘以值，把结果拷出去。
    ### BEGIN SOLUTION
    # Each warp takes 16 whole rows of both products, so its weights never leave its registers.
    # 两次乘法中，每个线程束都负责完整的 16 行，所以权重不必离开它的寄存器。
    whole_rows = T.GemmWarpPolicy.FullRow

    with T.Kernel(T.ceildiv(S, BLOCK_M), H, B, threads=2 * BLOCK_M) as (block, head, batch):
        scale = D**-0.5
        queries = T.alloc_shared((BLOCK_M, D), T.float16)
        keys = T.alloc_shared((BLOCK_N, D), T.float16)
        values = T.alloc_shared((BLOCK_N, D), T.float16)
        scores = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        weights = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float16)
        row_max = T.alloc_fragment((BLOCK_M,), T.float32)
        row_sum = T.alloc_fragment((BLOCK_M,), T.float32)
        mixed = T.alloc_fragment((BLOCK_M, D), T.float32)

        first_query = block * BLOCK_M
        T.copy(Q[batch, head, first_query : first_query + BLOCK_M, :], queries)
        T.copy(K[batch, head, 0:BLOCK_N, :], keys)
        T.copy(V[batch, head, 0:BLOCK_N, :], values)

        T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=whole_rows)
        # A key past the end is all zeros and scores 0, which would earn it a weight. Only -inf earns none.
        # 超出末尾的键全是 0，得 0 分，这样也会分到权重。只有 -inf 才分不到。
        for i, j in T.Parallel(BLOCK_M, BLOCK_N):
            scores[i, j] = T.if_then_else(j < S, scores[i, j] * scale, -T.infinity(T.float32))

        T.reduce_max(scores, row_max, dim=1)
        for i, j in T.Parallel(BLOCK_M, BLOCK_N):
            scores[i, j] = T.exp(scores[i, j] - row_max[i])
        T.reduce_sum(scores, row_sum, dim=1)
        # Tensor cores take float16. That is enough for a weight, which lies between 0 and 1.
        # 张量核心需要 float16。权重在 0 和 1 之间，这个精度够用。
        for i, j in T.Parallel(BLOCK_M, BLOCK_N):
            weights[i, j] = scores[i, j] / row_sum[i]

        T.gemm(weights, values, mixed, clear_accum=True, policy=whole_rows)
        T.copy(mixed, output[batch, head, first_query : first_query + BLOCK_M, :])
    ### END SOLUTION

    return output


# Budget: tensor cores do the products. The other units may do at most 40% as many operations as the
# products need.
# 预算：矩阵乘法必须由张量核心完成，其他单元的运算量不得超过矩阵乘法所需的 40%。
