"""Task 9: causal attention.  任务 9：因果注意力。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_causal_attention(Q, K, V, BLOCK_M: int, BLOCK_N: int):
    """Return attention in which query i sees only keys 0 to i. A block takes BLOCK_M queries.

    返回因果注意力：第 i 个查询只能看到第 0 到第 i 个键。每个线程块负责 BLOCK_M 个查询。
    """
    B, H, S, D = T.const("B, H, S, D")
    Q: T.Tensor((B, H, S, D), T.float16)
    K: T.Tensor((B, H, S, D), T.float16)
    V: T.Tensor((B, H, S, D), T.float16)
    output = T.empty((B, H, S, D), T.float16)

    # Step 1. Start from flash attention, and mask every key that comes after its query.
    #         Compare positions in the sequence, not in the tile.
    #         从 FlashAttention 改起，屏蔽排在查询之后的所有键。要比较的是序列中的位置，不是块内的位置。
    # Step 2. Which is the last key that any query of this block sees? End the loop at its tile.
    #         BLOCK_M and BLOCK_N may differ.
    #         这个线程块里的查询，最远能看到哪个键？循环到它所在的那一块就结束。
    #         注意 BLOCK_M 和 BLOCK_N 不一定相等。
    ### BEGIN SOLUTION
    # Each warp takes 16 whole rows of both products, so its weights never leave its registers.
    # 两次乘法中，每个线程束都负责完整的 16 行，所以权重不必离开它的寄存器。
    whole_rows = T.GemmWarpPolicy.FullRow

    with T.Kernel(T.ceildiv(S, BLOCK_M), H, B, threads=2 * BLOCK_M) as (block, head, batch):
        # exp(x) is exp2(x * log2(e)). The GPU has an instruction for exp2, and the factor joins the scale.
        # exp(x) 等于 exp2(x * log2(e))。GPU 有 exp2 指令，多出的系数可以并入 scale。
        scale = D**-0.5 * 1.4426950408889634
        queries = T.alloc_shared((BLOCK_M, D), T.float16)
        keys = T.alloc_shared((BLOCK_N, D), T.float16)
        values = T.alloc_shared((BLOCK_N, D), T.float16)
        scores = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        weights = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float16)
        old_max = T.alloc_fragment((BLOCK_M,), T.float32)
        shrink = T.alloc_fragment((BLOCK_M,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_M,), T.float32)
        # These three are all that a query remembers of the keys that it has seen.
        # 对于已经看过的键，一个查询只需要记住这三个量。
        row_max = T.alloc_fragment((BLOCK_M,), T.float32)
        row_sum = T.alloc_fragment((BLOCK_M,), T.float32)
        mixed = T.alloc_fragment((BLOCK_M, D), T.float32)

        first_query = block * BLOCK_M
        T.copy(Q[batch, head, first_query : first_query + BLOCK_M, :], queries)
        T.fill(row_max, -T.infinity(T.float32))
        T.clear(row_sum)
        T.clear(mixed)

        # No query here sees past the block's last one, so the tiles beyond it are never even read.
        # 这里的查询都看不到块内最后一个查询之后的键，所以更靠后的分块根本不用读。
        visible_keys = T.min(first_query + BLOCK_M, S)
        for step in T.Pipelined(T.ceildiv(visible_keys, BLOCK_N), num_stages=2):
            first_key = step * BLOCK_N
            T.copy(K[batch, head, first_key : first_key + BLOCK_N, :], keys)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=whole_rows)
            # Only a tile that the diagonal crosses has keys to hide. A key past the end comes after
            # every real query, so the same test hides it too.
            # 只有被对角线穿过的分块才有键需要屏蔽。超出末尾的键排在所有真实的查询之后，
            # 所以同一个判断也能屏蔽它们。
            if first_key + BLOCK_N - 1 > first_query:
                for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                    seen = first_key + j <= first_query + i
                    scores[i, j] = T.if_then_else(seen, scores[i, j], -T.infinity(T.float32))

            # Every query sees key 0, so its maximum is finite from the first tile on.
            # 每个查询都看得到 0 号键，所以从第一个分块起，它的最大值就是有限的。
            T.copy(row_max, old_max)
            T.reduce_max(scores, row_max, dim=1, clear=False)
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                scores[i, j] = T.exp2((scores[i, j] - row_max[i]) * scale)
            T.reduce_sum(scores, tile_sum, dim=1)

            # Earlier weights were measured against the old maximum. One factor corrects them all.
            # 之前的权重是按旧的最大值算的。乘一个系数就能全部修正。
            for i in T.Parallel(BLOCK_M):
                shrink[i] = T.exp2((old_max[i] - row_max[i]) * scale)
                row_sum[i] = row_sum[i] * shrink[i] + tile_sum[i]
            for i, d in T.Parallel(BLOCK_M, D):
                mixed[i, d] *= shrink[i]

            T.copy(scores, weights)
            T.copy(V[batch, head, first_key : first_key + BLOCK_N, :], values)
            T.gemm(weights, values, mixed, policy=whole_rows)

        # Only now is the softmax's denominator known.
        # 到这里才知道 softmax 的分母。
        for i, d in T.Parallel(BLOCK_M, D):
            mixed[i, d] /= row_sum[i]
        T.copy(mixed, output[batch, head, first_query : first_query + BLOCK_M, :])
    ### END SOLUTION

    return output


# Budget: as for flash attention, but at most 6 times the least traffic at S = 1024. Drawn shapes are held
# to the same, scaled to their size.
# 预算：与 FlashAttention 一题相同，但 S = 1024 时访存量不得超过最小访存量的 6 倍。随机抽取的形状也有同
# 样的预算，数值随尺寸调整。
