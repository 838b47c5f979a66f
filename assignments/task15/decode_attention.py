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
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError


@tilelang.jit
def join_parts(maxima, sums, mixes):
    """Return the attention of each query, from the running results of its parts. You may change the inputs.

    由各段的累计量算出每个查询的注意力结果。这个内核的参数可以随意改。
    """
    # Step 4. Each part measured its weights against its own maximum. Bring them to one, add, and divide.
    #         各段的权重都是按自己的最大值算的。先统一到同一个最大值，再相加、相除。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError


def tl_decode_attention(Q, K, V, positions):
    """Return the attention of Q (B, G, P, D) to keys 0 to positions[b] of K and V (B, G, S, D).

    返回 Q (B, G, P, D) 对 K、V (B, G, S, D) 中第 0 到第 positions[b] 个键的注意力。
    """
    # Step 5. Choose the number of parts from the shapes alone, and launch both kernels.
    #         只根据形状决定分成几段，然后启动两个内核。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError


# Budget: two launches at most. One group with 1024 keys or more takes at least 4 blocks, and none of them
# moves over 60% of their bytes. It takes at most 1.4 times the least traffic, so its queries share each
# read. If under an eighth of a cache is in use, move at most 0.6 of the least traffic, which counts the
# whole cache.
# 预算：最多启动两次内核。一组查询面对 1024 个以上的键时，至少要用 4 个线程块，其中任何一个的访存量都不得
# 超过它们总量的 60%。总访存量不超过最小访存量的 1.4 倍，所以同组的查询必须共用每一次读取。如果缓存只用了
# 不到八分之一，访存量不得超过最小访存量（按整个缓存计）的 0.6 倍。
