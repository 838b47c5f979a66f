"""Task 5: a fused SwiGLU in TileLang.  任务 5：用 TileLang 实现融合的 SwiGLU。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_swiglu(gate, up, BLOCK_N: int):
    """Return silu(gate) * up, where silu(x) = x / (1 + exp(-x)). A block takes BLOCK_N elements of one row.

    返回 silu(gate) * up，其中 silu(x) = x / (1 + exp(-x))。每个线程块处理一行中的 BLOCK_N 个元素。
    """
    M, N = T.const("M, N")
    gate: T.Tensor((M, N), T.bfloat16)
    up: T.Tensor((M, N), T.bfloat16)
    output = T.empty((M, N), T.bfloat16)

    # Step 1. Start one grid with two axes: the pieces of a row, and the rows.
    #         只启动一个网格，它有两个维度：一行中的各段，以及各行。
    # Step 2. Read each element of gate and up once, and widen it to float32 with T.cast.
    #         gate 和 up 的每个元素只读一次，并用 T.cast 转成 float32。
    # Step 3. Work out the whole formula, and store only its result.
    #         一口气算完整个公式，只把最终结果写回显存。
    ### BEGIN SOLUTION
    # With 128 threads and 1024 elements, each thread moves 16 bytes of each tensor in one instruction.
    # 128 个线程处理 1024 个元素，每个线程用一条指令就能搬一个张量的 16 字节。
    with T.Kernel(T.ceildiv(N, BLOCK_N), M, threads=128) as (piece, row):
        for j in T.Parallel(BLOCK_N):
            column = piece * BLOCK_N + j
            x = T.cast(gate[row, column], T.float32)
            # This is the fusion: silu stays in a register, and never travels to memory and back.
            # For a very negative x the exponential is infinite, and the quotient is rightly zero.
            # 融合就在这里：silu 留在寄存器里，不必写进内存再读回来。
            # x 是绝对值很大的负数时，指数为无穷大，商是 0，这正是正确的结果。
            silu = x / (1 + T.exp(-x))
            output[row, column] = silu * T.cast(up[row, column], T.float32)
    ### END SOLUTION

    return output


# Budget: one launch and, at (16, 4096), at most 1.5 times the bytes of reading each input once and writing
# the output once. Drawn shapes are held to the same, scaled to their size. Also, the threads of a block
# share the work. A loop that one thread runs alone, or that all of them repeat, loses points, and so does
# one block for the whole of a large input.
# 预算：只启动一次内核；在 (16, 4096) 上，访存量不得超过“每个输入读一遍、输出写一遍”的 1.5 倍。随机抽
# 取的形状也有同样的预算，数值随尺寸调整。此外，块内的线程必须分工。只由一个线程执行、或被所有线程重复执
# 行的循环会被扣分，较大的输入全交给一个线程块也会被扣分。
