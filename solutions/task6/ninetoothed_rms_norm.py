"""Task 6: RMSNorm in NineToothed.  任务 6：用九齿（NineToothed）实现 RMSNorm。"""

import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Symbol, Tensor

# Each call gives this symbol its value: the length of a row, which NineToothed pads to a power of two.
# 这个符号的值在每次调用时给出，就是一行的长度；九齿会把分块补齐到 2 的幂。
WIDTH = Symbol("WIDTH", constexpr=True)


def arrangement(input, weight, eps, columns, output):
    """Give each block one row of input and output (M, N), all of weight (N,), and the two numbers.

    给每个线程块分配 input 和 output (M, N) 的一行、整个 weight (N,)，以及两个标量。
    """
    # Step 1. Cut input and output into tiles of one row. What is the shape of their grid?
    #         把 input 和 output 切成每块一行。它们的网格是什么形状？
    # Step 2. Every block needs the same weight. Give it a second axis with unsqueeze, cut it in the
    #         same way, and expand its grid to theirs.
    #         每个线程块都要用同一个 weight。用 unsqueeze 给它添一个维度，按同样的方式切分，
    #         再用 expand 把它的网格扩展到与前两者一致。
    # Step 3. A number has nothing to cut. Return all five, in the order of the parameters.
    #         标量不需要切分。按参数的顺序返回全部五项。
    ### BEGIN SOLUTION
    one_row = (1, WIDTH)
    input_rows = input.tile(one_row)

    # One tile, repeated for every row of the grid. expand copies no data.
    # 只有一个分块，对网格的每一行重复使用。expand 不复制数据。
    shared_weight = weight.unsqueeze(0).tile(one_row).expand((input_rows.shape[0], -1))

    return input_rows, shared_weight, eps, columns, output.tile(one_row)
    ### END SOLUTION


def application(input, weight, eps, columns, output):
    """Compute input / sqrt(mean(input ** 2) + eps) * weight for one row, whose real length is `columns`.

    对一行计算 input / sqrt(mean(input ** 2) + eps) * weight。这一行的实际长度是 `columns`。
    """
    # Step 4. Widen the row with ntl.cast, and then use ntl.sum and ntl.rsqrt.
    #         先用 ntl.cast 提高这一行的精度，再用 ntl.sum 和 ntl.rsqrt 计算。
    ### BEGIN SOLUTION
    # A sum has the dtype of its terms, so the cast must come first.
    # 和的类型与各项相同，所以必须先转换类型。
    values = ntl.cast(input, ntl.float32)

    # The padding is zeros: it adds nothing to the sum, but it must not be counted in the mean.
    # 填充值是 0：它不影响求和，但求平均时不能把它算进个数里。
    mean_square = ntl.sum(values * values) / columns

    # Storing rounds to bfloat16, once.
    # 写回时舍入成 bfloat16，只舍入这一次。
    output = values * ntl.rsqrt(mean_square + eps) * weight
    ### END SOLUTION


# Tensor(0) stands for a number that is passed at each launch, so a new eps compiles nothing.
# Tensor(0) 代表每次启动时传入的标量，所以换一个 eps 不需要重新编译。
kernel = ninetoothed.make(
    arrangement, application, (Tensor(2), Tensor(1), Tensor(0), Tensor(0), Tensor(2)), num_warps=8
)


def nt_rms_norm(input, weight, eps):
    """Return the RMSNorm of each row of a bfloat16 matrix.  返回 bfloat16 矩阵每一行的 RMSNorm。"""
    output = torch.empty_like(input)
    columns = input.shape[1]
    kernel(input, weight, eps, columns, output, WIDTH=columns)
    return output


# Budget: a tile is large enough to give a warp's 32 threads an element each. A block for each element loses
# points, and so does one block for the whole of a large input.
# 预算：分块要足够大，让线程束的 32 个线程各有一个元素可算。每个线程块只算一个元素会被扣分，较大的输入全
# 交给一个线程块也会被扣分。
