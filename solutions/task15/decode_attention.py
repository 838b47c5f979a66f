"""Task 15: attention for one new token.  任务 15：单个新词元的注意力。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def attend_to_parts(Q, K, V, positions, PARTS: int):
    """Let each block attend to one part of one group's keys. Return what `join_parts` needs.

    每个线程块只对某一组的一段键做注意力，返回 `join_parts` 需要的中间结果。
    """
    B, G, P, S, D = T.const("B, G, P, S, D")
    Q: T.Tensor((B, G, P, D), T.bfloat16)
    K: T.Tensor((B, G, S, D), T.bfloat16)
    V: T.Tensor((B, G, S, D), T.bfloat16)
    positions: T.Tensor((B,), T.int32)

    # Step 1. The grid is fixed, and the length is in a tensor. Which keys are this block's? It may have none.
    #         网格是固定的，长度却在张量里。这个线程块该处理哪些键？也可能一个都没有。
    # Step 2. Walk along them once with all P queries, as flash attention does. Mask the stale keys.
    #         像 FlashAttention 那样，带着全部 P 个查询把它们扫一遍，并屏蔽过期的键。
    # Step 3. Store each query's running results. A part does not know the softmax's denominator.
    #         存下每个查询的几个累计量。只看一段键，是不知道 softmax 的分母的。
    ### BEGIN SOLUTION
    maxima = T.empty((B, G, P, PARTS), T.float32)
    sums = T.empty((B, G, P, PARTS), T.float32)
    mixes = T.empty((B, G, P, PARTS, D), T.float32)
    # The queries fill only P rows of the tile. The tensor cores have time to spare: memory is the limit.
    # 查询只占分块的 P 行。张量核心反正有空闲，瓶颈在内存。
    ROWS = 64
    whole_rows = T.GemmWarpPolicy.FullRow

    with T.Kernel(PARTS, G, B, threads=128) as (part, group, batch):
        BLOCK_N = 64 if D <= 64 else 32
        scale = D**-0.5 * 1.4426950408889634
        queries = T.alloc_shared((ROWS, D), T.bfloat16)
        keys = T.alloc_shared((BLOCK_N, D), T.bfloat16)
        values = T.alloc_shared((BLOCK_N, D), T.bfloat16)
        scores = T.alloc_fragment((ROWS, BLOCK_N), T.float32)
        weights = T.alloc_fragment((ROWS, BLOCK_N), T.bfloat16)
        old_max = T.alloc_fragment((ROWS,), T.float32)
        shrink = T.alloc_fragment((ROWS,), T.float32)
        tile_sum = T.alloc_fragment((ROWS,), T.float32)
        row_max = T.alloc_fragment((ROWS,), T.float32)
        row_sum = T.alloc_fragment((ROWS,), T.float32)
        mixed = T.alloc_fragment((ROWS, D), T.float32)

        # The parts share the tiles that hold keys now, and not the whole cache.
        # 各段平分的是现在存有键的那些分块，而不是整个缓存。
        length = positions[batch] + 1
        tiles = T.ceildiv(length, BLOCK_N)
        first_tile = tiles * part // PARTS
        own_tiles = tiles * (part + 1) // PARTS - first_tile

        T.copy(Q[batch, group, 0:ROWS, :], queries)
        T.fill(row_max, -T.infinity(T.float32))
        T.clear(row_sum)
        T.clear(mixed)

        for step in T.Pipelined(own_tiles, num_stages=2):
            first_key = (first_tile + step) * BLOCK_N
            T.copy(K[batch, group, first_key : first_key + BLOCK_N, :], keys)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=whole_rows)
            for i, j in T.Parallel(ROWS, BLOCK_N):
                scores[i, j] = T.if_then_else(
                    first_key + j < length, scores[i, j] * scale, -T.infinity(T.float32)
                )

            T.copy(row_max, old_max)
            T.reduce_max(scores, row_max, dim=1, clear=False)
            for i, j in T.Parallel(ROWS, BLOCK_N):
                scores[i, j] = T.exp2(scores[i, j] - row_max[i])
            T.reduce_sum(scores, tile_sum, dim=1)
            for i in T.Parallel(ROWS):
                shrink[i] = T.exp2(old_max[i] - row_max[i])
                row_sum[i] = row_sum[i] * shrink[i] + tile_sum[i]
            for i, d in T.Parallel(ROWS, D):
                mixed[i, d] *= shrink[i]

            T.copy(scores, weights)
            T.copy(V[batch, group, first_key : first_key + BLOCK_N, :], values)
            T.gemm(weights, values, mixed, policy=whole_rows)

        # A part with no keys stores a maximum of minus infinity, and so gets no weight later.
        # 没有键的那一段存下的最大值是负无穷，之后分到的权重就是零。
        for i in T.Parallel(ROWS):
            if i < P:
                maxima[batch, group, i, part] = row_max[i]
                sums[batch, group, i, part] = row_sum[i]
        for i, d in T.Parallel(ROWS, D):
            if i < P:
                mixes[batch, group, i, part, d] = mixed[i, d]

    return maxima, sums, mixes
    ### END SOLUTION


@tilelang.jit
def join_parts(maxima, sums, mixes):
    """Return the attention of each query, from the running results of its parts. You may change the inputs.

    由各段的累计量算出每个查询的注意力结果。这个内核的参数可以随意改。
    """
    # Step 4. Each part measured its weights against its own maximum. Bring them to one, add, and divide.
    #         各段的权重都是按自己的最大值算的。先统一到同一个最大值，再相加、相除。
    ### BEGIN SOLUTION
    B, G, P, PARTS, D = T.const("B, G, P, PARTS, D")
    maxima: T.Tensor((B, G, P, PARTS), T.float32)
    sums: T.Tensor((B, G, P, PARTS), T.float32)
    mixes: T.Tensor((B, G, P, PARTS, D), T.float32)
    output = T.empty((B, G, P, D), T.bfloat16)

    with T.Kernel(P, G, B, threads=D) as (query, group, batch):
        feature = T.get_thread_binding()
        largest = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        total = T.alloc_var(T.float32, init=0.0)
        mixed = T.alloc_var(T.float32, init=0.0)
        for part in T.unroll(PARTS):
            largest = T.max(largest, maxima[batch, group, query, part])
        for part in T.unroll(PARTS):
            shrink = T.exp2(maxima[batch, group, query, part] - largest)
            total += sums[batch, group, query, part] * shrink
            mixed += mixes[batch, group, query, part, feature] * shrink
        output[batch, group, query, feature] = mixed / total

    return output
    ### END SOLUTION


def tl_decode_attention(Q, K, V, positions):
    """Return the attention of Q (B, G, P, D) to keys 0 to positions[b] of K and V (B, G, S, D).

    返回 Q (B, G, P, D) 对 K、V (B, G, S, D) 中第 0 到第 positions[b] 个键的注意力。
    """
    # Step 5. Choose the number of parts from the shapes alone, and launch both kernels.
    #         只根据形状决定分成几段，然后启动两个内核。
    ### BEGIN SOLUTION
    # About two blocks for each multiprocessor of a large GPU, but none for fewer than 64 keys.
    # 让大型 GPU 的每个多处理器分到约两个线程块，但每段至少要有 64 个键。
    B, G, S, _ = K.shape
    parts = max(min(256 // (B * G), S // 64, 32), 1)
    return join_parts(*attend_to_parts(Q, K, V, positions, parts))
    ### END SOLUTION


# Budget: two launches at most. One group with 1024 keys or more takes at least 4 blocks, and none of them
# moves over 60% of their bytes. It takes at most 1.4 times the least traffic, so its queries share each
# read. If under an eighth of a cache is in use, move at most 0.6 of the least traffic, which counts the
# whole cache.
# 预算：最多启动两次内核。一组查询面对 1024 个以上的键时，至少要用 4 个线程块，其中任何一个的访存量都不得
# 超过它们总量的 60%。总访存量不超过最小访存量的 1.4 倍，所以同组的查询必须共用每一次读取。如果缓存只用了
# 不到八分之一，访存量不得超过最小访存量（按整个缓存计）的 0.6 倍。
