"""Task 2: vector add in TileLang.  任务 2：用 TileLang 实现向量加法。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_add_1d(A, B, BLOCK_N: int):
    """Return C = A + B for float16 vectors of any length N. Each block handles BLOCK_N elements.

    返回 C = A + B。A、B 是任意长度 N 的 float16 向量，每个线程块处理 BLOCK_N 个元素。
    """
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)

    # Step 1. Start a grid with T.Kernel. How many blocks does it take to cover all N elements?
    #         用 T.Kernel 启动网格。要覆盖全部 N 个元素，需要多少个线程块？
    # Step 2. In a block, let T.Parallel share BLOCK_N iterations among the threads.
    #         在线程块内，用 T.Parallel 把 BLOCK_N 次迭代分给各个线程。
    # Step 3. Work out which element an iteration owns, and store its sum in C.
    #         算出每次迭代负责哪个元素，把它的和写入 C。
    ### BEGIN SOLUTION
    # Rounding up gives the tail a block of its own. TileLang guards the part that sticks out.
    # 向上取整，尾部就有了自己的线程块。超出的部分由 TileLang 做边界保护。
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        # With 128 threads and 1024 elements, each thread moves 16 bytes in one instruction.
        # 128 个线程处理 1024 个元素，每个线程用一条指令就能搬 16 字节。
        for i in T.Parallel(BLOCK_N):
            index = block * BLOCK_N + i
            C[index] = A[index] + B[index]
    ### END SOLUTION

    return C


# Budget: the threads of a block share the work. A loop that one thread runs alone, or that all of them
# repeat, loses points, and so does one block for the whole of a large input.
# 预算：块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分，较大的输入全交给一个线
# 程块也会被扣分。
