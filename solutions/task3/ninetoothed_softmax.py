"""Task 3: a stable softmax in NineToothed.  任务 3：用九齿（NineToothed）实现数值稳定的 softmax。"""

import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Symbol, Tensor

WIDTH = Symbol("WIDTH", constexpr=True)


def tensors():
    """Return one Tensor for scores, and one for output.  返回分别描述 scores 和 output 的两个 Tensor。"""
    # Step 1. Which padding wins no maximum, and adds nothing to a sum of exponentials?
    #         填充什么值，才既不会成为最大值，也不会影响指数之和？
    ### BEGIN SOLUTION
    # Minus infinity is below every score, and its exponential is zero.
    # 负无穷比任何分数都小，而且它的指数是 0。
    return Tensor(2, other=float("-inf")), Tensor(2)
    ### END SOLUTION


def arrangement(scores, output, WIDTH=WIDTH):
    """Give each block one whole row of scores (N, M), and the same row of output.

    给每个线程块分配 scores (N, M) 的一整行，以及 output 的同一行。
    """
    # Step 2. Cut both into tiles of one row, which is WIDTH elements long.
    #         把两个张量都切成分块，每个分块是长度为 WIDTH 的一行。
    ### BEGIN SOLUTION
    one_row = (1, WIDTH)
    return scores.tile(one_row), output.tile(one_row)
    ### END SOLUTION


def application(scores, output):
    """Store exp(x) / sum(exp(x)) for one row x.  对一行 x，写回 exp(x) / sum(exp(x))。"""
    # Step 3. exp(89) is already infinite in float32. Change the row in a way that leaves the quotients
    #         as they are, and no exponent above zero.
    #         在 float32 中，exp(89) 就已经是无穷大了。请变换这一行：商保持不变，而指数都不大于 0。
    # Step 4. Take ntl.exp of it, and divide by the sum.
    #         对它求 ntl.exp，再除以总和。
    ### BEGIN SOLUTION
    # The shift cancels in the quotient. The largest power is now 1, so the sum is neither infinite nor zero.
    # 平移在相除时会抵消。现在最大的一项是 1，所以总和既不会是无穷大，也不会是 0。
    powers = ntl.exp(scores - ntl.max(scores))
    output = powers / ntl.sum(powers)
    ### END SOLUTION


kernel = ninetoothed.make(arrangement, application, tensors(), num_warps=8)


def nt_softmax(scores):
    """Return the softmax of each row of a float32 matrix.  返回 float32 矩阵每一行的 softmax。"""
    output = torch.empty_like(scores)
    kernel(scores, output, WIDTH=scores.shape[1])
    return output


# Budget: a tile is large enough to give a warp's 32 threads an element each. A block for each element loses
# points.
# 预算：分块要足够大，让线程束的 32 个线程各有一个元素可算。每个线程块只算一个元素会被扣分。
