"""Task 9: flash attention.  任务 9：FlashAttention。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_flash_attention(Q, K, V, BLOCK_M: int, BLOCK_N: int):
    """Return softmax(Q K^T / sqrt(D)) V for any S. A block takes BLOCK_M queries, BLOCK_N keys at a time.

    对任意的 S 返回 softmax(Q K^T / sqrt(D)) V。每个线程块负责 BLOCK_M 个查询，每次处理 BLOCK_N 个键。
    """
    B, H, S, D = T.const("B, H, S, D")
    Q: T.Tensor((B, H, S, D), T.float16)
    K: T.Tensor((B, H, S, D), T.float16)
    V: T.Tensor((B, H, S, D), T.float16)
    output = T.empty((B, H, S, D), T.float16)

    # Step 1. Walk along the keys. For each query keep three running results: the largest score,
    #         the sum of the weights, and the weighted sum of the values. What does each start as?
    #         沿着键逐块扫描。为每个查询维护三个量：最大分数、权重之和、值的加权和。初值各是多少？
    # Step 2. Walk along the keys once, a tile at a time. Score each tile, and mask keys past the end.
    #         沿着键逐块扫描，只扫一遍。算出每一块的分数，并屏蔽超出末尾的键。
    # Step 3. Update the maximum. What was summed under the old one, and must now be corrected?
    #         更新最大值。哪些量是按旧的最大值累加的，现在需要修正？
    # Step 4. Add this tile's weights and weighted values.
    #         累加这一块的权重和加权后的值。
    # Step 5. After the last tile, divide, and copy the result out.
    #         扫完最后一块再做除法，把结果拷出去。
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

        for step in T.Pipelined(T.ceildiv(S, BLOCK_N), num_stages=2):
            first_key = step * BLOCK_N
            T.copy(K[batch, head, first_key : first_key + BLOCK_N, :], keys)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=whole_rows)
            # Only the last tile can hold keys past the end, which must get no weight.
            # 只有最后一个分块可能含有超出末尾的键，它们不能分到权重。
            if first_key + BLOCK_N > S:
                for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                    scores[i, j] = T.if_then_else(first_key + j < S, scores[i, j], -T.infinity(T.float32))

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


# Budget: one walk along the keys, and no matrix of scores in global memory. At S = 1024, move at most 10
# times the least traffic, and allocate at most a quarter of it as scratch. Drawn shapes are held to the
# same, scaled to their size. Also, tensor cores do the products. The other units may do at most 40% as many
# operations as the products need.
# 预算：键只能扫一遍，分数矩阵不能写进全局内存。S = 1024 时，访存量不超过最小访存量的 10 倍，临时显存不
# 超过它的四分之一。随机抽取的形状也有同样的预算，数值随尺寸调整。此外，矩阵乘法必须由张量核心完成，其他
# 单元的运算量不得超过矩阵乘法所需的 40%。
