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
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return heads


# Budget: one launch, with a block for every 32 pairs or fewer. The threads share the work, and neighbouring
# threads read neighbouring weights. Move at most 3.1 times the least traffic.
# 预算：只启动一次内核，每个线程块最多负责 32 对特征。线程必须分工，相邻的线程读相邻的权重。访存量不超过最
# 小访存量的 3.1 倍。
