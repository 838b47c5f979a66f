"""Task 15: queries, keys and values in one launch.  任务 15：一次启动算出查询、键和值。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_qkv_rope(x, gain, W, sin_table, cos_table, position, keys, values, eps: float):
    """Return the R heads of W @ h, where h is the RMSNorm of x, and put the new key and value in the cache.

    The heads are R - 2G queries, G keys and G values. Queries and keys are rotated for position[0].

    返回 W @ h 的 R 个头，其中 h 是 x 经过 RMSNorm 的结果，并把新的键和值写进缓存。
    这些头依次是 R - 2G 个查询、G 个键和 G 个值。查询和键要按 position[0] 旋转。
    """
    R, D, K, G, S, HALF = T.const("R, D, K, G, S, HALF")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((R, D, K), T.bfloat16)
    sin_table: T.Tensor((S, HALF), T.float32)
    cos_table: T.Tensor((S, HALF), T.float32)
    position: T.Tensor((1,), T.int32)
    keys: T.Tensor((G, S, D), T.bfloat16)
    values: T.Tensor((G, S, D), T.bfloat16)
    heads = T.empty((R, D), T.bfloat16)

    # Step 1. RoPE mixes two features of a head. Give both of their rows of W to one block.
    #         RoPE 会混合一个头里的两个特征。把 W 中对应的两行交给同一个线程块。
    # Step 2. Work out both totals, with the norm inside the product.
    #         算出这两个总和，并把归一化融合进去。
    # Step 3. Read the position from its tensor, and rotate the pair unless the head is a value.
    #         从张量里读出位置；只要这个头不是值，就旋转这一对特征。
    # Step 4. Store the pair in heads. A key or a value also goes to one row of its cache.
    #         把这一对写进 heads。键和值还要写进各自缓存中的某一行。
    ### BEGIN SOLUTION
    PAIRS, WIDTH = 2, 1024

    with T.Kernel(T.ceildiv(HALF, PAIRS), R, threads=128) as (block, head):
        low_weights = T.alloc_fragment((PAIRS, WIDTH), T.bfloat16)
        high_weights = T.alloc_fragment((PAIRS, WIDTH), T.bfloat16)
        inputs = T.alloc_fragment((WIDTH,), T.float32)
        squares = T.alloc_fragment((WIDTH,), T.float32)
        low_sums = T.alloc_fragment((PAIRS, WIDTH), T.float32)
        high_sums = T.alloc_fragment((PAIRS, WIDTH), T.float32)
        square_sum = T.alloc_fragment((1,), T.float32)
        lows = T.alloc_fragment((PAIRS,), T.float32)
        highs = T.alloc_fragment((PAIRS,), T.float32)
        T.clear(squares)
        T.clear(low_sums)
        T.clear(high_sums)

        # A graph replays the launch with the same arguments, so the position must come from memory.
        # CUDA 图每次重放的参数都一样，所以位置必须从内存里读。
        now = position[0]
        first = block * PAIRS
        for step in T.unroll(T.ceildiv(K, WIDTH)):
            T.copy(W[head, first, step * WIDTH], low_weights)
            T.copy(W[head, first + HALF, step * WIDTH], high_weights)
            for j in T.Parallel(WIDTH):
                value = T.cast(x[step * WIDTH + j], T.float32)
                squares[j] += value * value
                inputs[j] = value * T.cast(gain[step * WIDTH + j], T.float32)
            for i, j in T.Parallel(PAIRS, WIDTH):
                low_sums[i, j] += T.cast(low_weights[i, j], T.float32) * inputs[j]
                high_sums[i, j] += T.cast(high_weights[i, j], T.float32) * inputs[j]
        T.reduce_sum(squares, square_sum, dim=0)
        T.reduce_sum(low_sums, lows, dim=1)
        T.reduce_sum(high_sums, highs, dim=1)

        scale = T.rsqrt(square_sum[0] / K + eps)
        for i in T.Parallel(PAIRS):
            feature = first + i
            # A value is not rotated, which is the same as an angle of zero.
            # 值不需要旋转，相当于旋转角为零。
            sin = T.if_then_else(head < R - G, sin_table[now, feature], 0.0)
            cos = T.if_then_else(head < R - G, cos_table[now, feature], 1.0)
            low = (lows[i] * cos - highs[i] * sin) * scale
            high = (lows[i] * sin + highs[i] * cos) * scale
            heads[head, feature] = low
            heads[head, feature + HALF] = high
            if head >= R - G:
                values[head - (R - G), now, feature] = low
                values[head - (R - G), now, feature + HALF] = high
            elif head >= R - 2 * G:
                keys[head - (R - 2 * G), now, feature] = low
                keys[head - (R - 2 * G), now, feature + HALF] = high
    ### END SOLUTION

    return heads


# Budget: one launch, with a block for every 32 pairs or fewer. The threads share the work, and neighbouring
# threads read neighbouring weights. Move at most 3.1 times the least traffic.
# 预算：只启动一次内核，每个线程块最多负责 32 对特征。线程必须分工，相邻的线程读相邻的权重。访存量不超过最
# 小访存量的 3.1 倍。
