"""Task 10: an embedding's backward pass, with atomics.  任务 10：用原子操作实现嵌入层的反向传播。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_embedding_backward_atomic(weight, indices, grad_output, BLOCK_N: int, BLOCK_D: int):
    """Return the gradient of `weight`, where the forward pass was `output = weight[indices]`.

    Row v of it is the sum of grad_output[n] over every token n with indices[n] == v. Only the shape of
    `weight` matters. A block takes BLOCK_N tokens and BLOCK_D columns.

    前向计算是 `output = weight[indices]`，请返回 `weight` 的梯度。
    梯度的第 v 行，是所有满足 indices[n] == v 的词元 n 的 grad_output[n] 之和。`weight` 只用到形状。
    每个线程块负责 BLOCK_N 个词元、BLOCK_D 列。
    """
    V, N, D = T.const("V, N, D")
    weight: T.Tensor((V, D), T.float32)
    indices: T.Tensor((N,), T.int32)
    grad_output: T.Tensor((N, D), T.float32)
    grad_weight = T.empty((V, D), T.float32)

    # Step 1. T.empty holds garbage. Clear it in a T.Kernel of its own: blocks cannot wait for each
    #         other, but a second T.Kernel starts only when the first has ended.
    #         T.empty 里是任意的旧数据。用单独的一个 T.Kernel 把它清零：线程块之间无法互相等待，
    #         但第二个 T.Kernel 一定在第一个结束之后才开始。
    # Step 2. In a second T.Kernel, give each block a tile of grad_output.
    #         在第二个 T.Kernel 里，给每个线程块分配 grad_output 的一个分块。
    # Step 3. Add each element to the row that its token looked up. Two tokens may name the same row,
    #         so `+=` would lose one of them. T.atomic_add does not.
    #         把每个元素加到它的词元查过的那一行上。两个词元可能指向同一行，
    #         用 `+=` 会丢掉其中一个，用 T.atomic_add 则不会。
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(V, BLOCK_N), T.ceildiv(D, BLOCK_D), threads=128) as (row_block, column_block):
        for i, j in T.Parallel(BLOCK_N, BLOCK_D):
            grad_weight[row_block * BLOCK_N + i, column_block * BLOCK_D + j] = 0

    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(D, BLOCK_D), threads=128) as (token_block, column_block):
        # Neighbouring threads take neighbouring columns, so a warp's atomics fall in one row.
        # 相邻的线程取相邻的列，所以一个线程束的原子操作都落在同一行里。
        for i, j in T.Parallel(BLOCK_N, BLOCK_D):
            token = token_block * BLOCK_N + i
            column = column_block * BLOCK_D + j
            if token < N:
                T.atomic_add(grad_weight[indices[token], column], grad_output[token, column])
    ### END SOLUTION

    return grad_weight


# Budget: the sums reach the result through atomics. Also, the threads of a block share the work. A loop
# that one thread runs alone, or that all of them repeat, loses points, and so does one block for the whole
# of a large input.
# 预算：各项必须通过原子操作累加到结果里。此外，块内的线程必须分工。只由一个线程执行、或被所有线程重复执
# 行的循环会被扣分，较大的输入全交给一个线程块也会被扣分。
