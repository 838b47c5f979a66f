"""Task 10: an embedding's backward pass whose bits repeat.  任务 10：结果逐位可复现的嵌入层反向传播。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_embedding_backward_deterministic(weight, indices, grad_output, BLOCK_V: int, BLOCK_D: int):
    """Return the gradient of `weight` in `output = weight[indices]`, with the same bits on every run.

    A block owns BLOCK_V rows and BLOCK_D columns of the result.

    返回 `output = weight[indices]` 中 `weight` 的梯度，每次运行的结果必须逐位一致。
    每个线程块独占结果中的 BLOCK_V 行、BLOCK_D 列。
    """
    V, N, D = T.const("V, N, D")
    weight: T.Tensor((V, D), T.float32)
    indices: T.Tensor((N,), T.int32)
    grad_output: T.Tensor((N, D), T.float32)
    grad_weight = T.empty((V, D), T.float32)

    # Step 1. Turn the work around: give each block a tile of the result, kept in shared memory.
    #         把分工反过来：给每个线程块分配结果的一个分块，放在共享内存里。
    # Step 2. Go through the tokens in a fixed order, and add those that looked up one of these rows.
    #         No other block touches them, so no atomic is needed. This already passes.
    #         按固定的顺序遍历词元，凡是查过这几行的，就把它的梯度加进来。
    #         别的线程块不会碰这几行，所以不需要原子操作。做到这里就能通过检查。
    # Step 3. For speed, let the threads search together. Each counts its own hits, T.cumsum turns the
    #         counts into places in a list, and the block then adds only the tokens on that list.
    #         想要更快，就让线程一起查找：每个线程数出自己找到几个，用 T.cumsum 把个数变成列表中的位置，
    #         线程块只需累加列表里的词元。
    ### BEGIN SOLUTION
    THREADS, TURNS = 128, 32
    # How many tokens are searched at a time.
    # 每次查找这么多个词元。
    STRETCH = THREADS * TURNS

    with T.Kernel(T.ceildiv(V, BLOCK_V), T.ceildiv(D, BLOCK_D), threads=THREADS) as (row_block, column_block):
        thread = T.get_thread_binding()
        first_row, first_column = row_block * BLOCK_V, column_block * BLOCK_D
        sums = T.alloc_shared((BLOCK_V, BLOCK_D), T.float32)
        ends = T.alloc_shared((THREADS,), T.int32)
        listed = T.alloc_shared((STRETCH,), T.int32)
        rows = T.alloc_local((TURNS,), T.int32)
        place = T.alloc_var(T.int32)
        length = T.alloc_var(T.int32)
        T.clear(sums)

        for stretch in T.serial(T.ceildiv(N, STRETCH)):
            # Each thread looks at TURNS tokens, and counts those whose row is in this block's tile.
            # 每个线程查看 TURNS 个词元，数一数其中有几个的行落在本线程块的分块里。
            place = 0
            for turn in T.unroll(TURNS):
                token = stretch * STRETCH + turn * THREADS + thread
                rows[turn] = T.if_then_else(token < N, indices[token] - first_row, -1)
                if rows[turn] >= 0 and rows[turn] < BLOCK_V:
                    place += 1
            ends[thread] = place

            # A running total gives each thread its part of the list. An atomic counter would too, but
            # in order of arrival, and the order of the list is the order of the sums.
            # 用前缀和给每个线程分配列表中的一段。原子计数器也能分配，但那是按到达的先后，
            # 而列表的顺序就是求和的顺序。
            T.cumsum(ends)
            place = ends[thread] - place
            for turn in T.unroll(TURNS):
                if rows[turn] >= 0 and rows[turn] < BLOCK_V:
                    listed[place] = stretch * STRETCH + turn * THREADS + thread
                    place += 1

            length = ends[THREADS - 1]
            for entry in T.serial(length):
                hit = listed[entry]
                for j in T.Parallel(BLOCK_D):
                    sums[indices[hit] - first_row, j] += grad_output[hit, first_column + j]

        T.copy(sums, grad_weight[first_row, first_column])
    ### END SOLUTION

    return grad_weight


# Budget: the threads of a block share the work. A loop that one thread runs alone, or that all of them
# repeat, loses points, and so does one block for the whole of a large input.
# 预算：块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分，较大的输入全交给一个线
# 程块也会被扣分。
