"""Task 6: RMSNorm in TileLang.  任务 6：用 TileLang 实现 RMSNorm。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_rms_norm(input, weight, eps: float):
    """Return input / sqrt(mean(input ** 2) + eps) * weight, where each row has its own mean.

    返回 input / sqrt(mean(input ** 2) + eps) * weight，其中均值按行计算。
    """
    M, N = T.const("M, N")
    input: T.Tensor((M, N), T.bfloat16)
    weight: T.Tensor((N,), T.bfloat16)
    output = T.empty((M, N), T.bfloat16)

    # Step 1. Give each block one row, and read it into a fragment. tilelang.next_power_of_2(N) is a
    #         width that the threads can always share.
    #         每个线程块负责一行，把它读入 fragment。宽度取 tilelang.next_power_of_2(N)，线程总能分得开。
    # Step 2. Add up the squares. In which dtype does a sum of thousands of terms keep growing?
    #         求平方和。要让几千项的和不至于“加不动”，该用什么数据类型？
    # Step 3. Turn the sum into the row's scale with T.rsqrt. Mind where eps goes, and what you divide by.
    #         用 T.rsqrt 把平方和变成这一行的缩放系数。注意 eps 加在哪里，除数又是多少。
    # Step 4. Multiply the row, which is still in registers, by its scale and by weight, and store it.
    #         这一行还在寄存器里：乘上缩放系数和 weight，再写出去。
    ### BEGIN SOLUTION
    with T.Kernel(M, threads=256) as row:
        # Cells past the end of the row read as zero, which adds nothing to a sum of squares.
        # 超出行尾的格子读到 0，不影响平方和。
        WIDTH = tilelang.next_power_of_2(N)
        values = T.alloc_fragment((WIDTH,), T.bfloat16)
        squares = T.alloc_fragment((WIDTH,), T.float32)
        total = T.alloc_fragment((1,), T.float32)

        # The row is read once, 16 bytes to an instruction, and stays in registers until it is stored.
        # 这一行只读一次，每条指令读 16 字节，写回之前一直留在寄存器里。
        T.copy(input[row, 0:WIDTH], values)

        # bfloat16 keeps eight bits, so a sum in it would stop growing at about 256 times one term.
        # bfloat16 只有 8 位有效位，用它求和，加到单项的 256 倍左右就不再增长了。
        for j in T.Parallel(WIDTH):
            value = T.cast(values[j], T.float32)
            squares[j] = value * value
        T.reduce_sum(squares, total, dim=0)

        # The mean is over the N real columns, and eps keeps a row of zeros from giving 0 / 0.
        # 平均值按真实的 N 列来算；eps 使全为 0 的行不会出现 0 / 0。
        scale = T.rsqrt(total[0] / N + eps)

        # A product with a float32 is a float32, so the result is rounded only once, as it is stored.
        # 与 float32 相乘，结果也是 float32，所以只在写回时舍入一次。
        for j in T.Parallel(WIDTH):
            output[row, j] = values[j] * scale * weight[j]
    ### END SOLUTION

    return output


# Budget: the threads of a block share the work. A loop that one thread runs alone, or that all of them
# repeat, loses points, and so does one thread for each row, or one block for all rows.
# 预算：块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分，每行只用一个线程、或所
# 有行只用一个线程块也会被扣分。
