"""Task 15: the first half of an MLP in one launch.  任务 15：一次启动算完 MLP 的前一半。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_norm_swiglu(x, gain, W, eps: float):
    """Return silu(W[0] @ h) * (W[1] @ h), where h is the RMSNorm of x. W is (2, N, K).

    返回 silu(W[0] @ h) * (W[1] @ h)，其中 h 是 x 经过 RMSNorm 的结果，W 是 (2, N, K)。
    """
    N, K = T.const("N, K")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((2, N, K), T.bfloat16)
    y = T.empty((N,), T.bfloat16)

    # Step 1. Which rows of W does y[n] need? Give them all to one block.
    #         y[n] 要用到 W 的哪几行？把它们都交给同一个线程块。
    # Step 2. Walk along those rows together, with the norm inside the product.
    #         同时扫描这几行，并把归一化融合进去。
    # Step 3. Finish both totals, and only then apply SwiGLU.
    #         先把两个总和都算完整，再做 SwiGLU。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return y


# Budget: one launch, with a block for every 32 results or fewer. The threads share the work, and
# neighbouring threads read neighbouring weights. Move at most 3.1 times the least traffic.
# 预算：只启动一次内核，每个线程块最多负责 32 个结果。线程必须分工，相邻的线程读相邻的权重。访存量不超过最
# 小访存量的 3.1 倍。
