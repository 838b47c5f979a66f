"""Task 13: fused cross-entropy.  任务 13：融合的交叉熵。"""

import tilelang
import tilelang.language as T

# exp(x) is exp2(x * LOG2_E), which takes the GPU fewer instructions.
# exp(x) 等于 exp2(x * LOG2_E)，后者在 GPU 上需要的指令更少。
LOG2_E = 1.4426950408889634


@tilelang.jit
def tl_cross_entropy(logits, targets, scale: float, BLOCK_V: int):
    """Return each row's loss, and the gradient of scale * losses.sum() for the logits.

    A row with a negative target is ignored: its loss and its gradient are zero.

    返回每一行的损失，以及 scale * losses.sum() 对 logits 的梯度。
    target 为负数的行要忽略：它的损失和梯度都是零。
    """
    M, V = T.const("M, V")
    logits: T.Tensor((M, V), T.bfloat16)
    targets: T.Tensor((M,), T.int32)
    losses = T.empty((M,), T.float32)
    grad_logits = T.empty((M, V), T.bfloat16)

    # Step 1. Give each block one row. Walk along it, BLOCK_V logits at a time, and find its logsumexp
    #         in that one walk. What must the cells past the end of the row hold?
    #         每个线程块负责一行。每次读 BLOCK_V 个 logit，只扫一遍就求出这一行的 logsumexp。
    #         行尾之外的格子应该是什么值？
    # Step 2. Store the loss. It needs only the logsumexp and one logit.
    #         写出损失。它只需要 logsumexp 和一个 logit。
    # Step 3. Walk along the row again, and store the gradient. Treat the target's column in the same
    #         loop, in float32, before the value is rounded.
    #         再扫一遍这一行，写出梯度。target 那一列也在同一个循环里处理，要在舍入之前用 float32 算。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return losses, grad_logits


# Budget: one launch, which reads the logits at most twice: move at most 1.6 times the least traffic.
# Several blocks share the rows, and the threads of a block share the work.
# A block's fragments fit in a multiprocessor's 256 KiB of registers.
# 预算：只能启动一次，logits 最多读两遍，即访存量不超过最小访存量的 1.6 倍。
# 各行必须分给多个线程块，块内的线程必须分工。
# 一个线程块的 fragment 必须放得进流多处理器的 256 KiB 寄存器。
