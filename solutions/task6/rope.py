"""Task 6: rotary position embedding in TileLang.  任务 6：用 TileLang 实现旋转位置编码（RoPE）。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_rope(input, sin_table, cos_table):
    """Return input with each head rotated by the angles of its position. Column i pairs with i + D/2.

    The axes are batch, position, head and column. The pair (x, y) becomes (x cos - y sin, x sin + y cos),
    with the sine and cosine at [position, i] in the tables.

    按所在位置的角度旋转 input 的每个头。第 i 列与第 i + D/2 列配成一对。
    四个维度依次是批次、位置、头、列。每一对 (x, y) 变成 (x cos - y sin, x sin + y cos)，
    其中 sin 和 cos 取自两张表的 [位置, i]。
    """
    B, S, H, D, HALF = T.const("B, S, H, D, HALF")
    input: T.Tensor((B, S, H, D), T.bfloat16)
    sin_table: T.Tensor((S, HALF), T.bfloat16)
    cos_table: T.Tensor((S, HALF), T.bfloat16)
    output = T.empty((B, S, H, D), T.bfloat16)

    # Step 1. Share four axes between the grid and T.Parallel. Which must go to neighbouring threads?
    #         把四个维度分给网格和 T.Parallel。哪个维度必须分给相邻的线程？
    # Step 2. Let one iteration own one pair. Read its two elements, its sine and its cosine.
    #         让一次迭代负责一对元素。读入这两个元素和对应的 sin、cos。
    # Step 3. Store both elements of the rotated pair.
    #         写出旋转后的两个元素。
    ### BEGIN SOLUTION
    # A block takes one token. All of its heads turn by the same angles, from one row of each table.
    # 每个线程块负责一个词元。它的所有头旋转的角度相同，都取自两张表的同一行。
    with T.Kernel(S, B, threads=256) as (position, batch):
        # The column comes last, so that a thread's elements are neighbours and move 16 bytes at a time.
        # 列下标放在最后，这样一个线程的元素彼此相邻，一次能搬 16 字节。
        for head, i in T.Parallel(H, HALF):
            # Both results need both elements. An iteration that owns the pair reads each only once.
            # 两个结果都要用到这两个元素。让一次迭代负责一整对，每个元素就只读一次。
            x = input[batch, position, head, i]
            y = input[batch, position, head, HALF + i]
            sin = sin_table[position, i]
            cos = cos_table[position, i]

            # A sum of two terms cannot drift as a long one does, so bfloat16 is enough. A cast to
            # float32 is right too, but TileLang then moves only 8 bytes at a time.
            # 只有两项的和不会像很长的求和那样积累误差，所以 bfloat16 就够了。
            # 转成 float32 也对，但那样 TileLang 一次只搬 8 字节。
            output[batch, position, head, i] = x * cos - y * sin
            output[batch, position, head, HALF + i] = x * sin + y * cos
    ### END SOLUTION

    return output


# Budget: the threads of a block share the work. A loop that one thread runs alone, or that all of them
# repeat, loses points, and so does one block for the whole of a large input.
# 预算：块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分，较大的输入全交给一个线
# 程块也会被扣分。
