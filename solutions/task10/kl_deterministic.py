"""Task 10: a KL loss's backward pass whose bits repeat.  任务 10：结果逐位可复现的 KL 损失反向传播。"""

import tilelang
import tilelang.language as T


@T.macro
def softmax(row):
    """Replace a fragment with one axis by its softmax.  把一维的 fragment 原地换成它的 softmax。"""
    largest = T.alloc_fragment((1,), T.float32)
    total = T.alloc_fragment((1,), T.float32)
    T.reduce_max(row, largest, dim=0)
    for k in T.Parallel(row.shape[0]):
        row[k] = T.exp(row[k] - largest[0])
    T.reduce_sum(row, total, dim=0)
    for k in T.Parallel(row.shape[0]):
        row[k] /= total[0]


@tilelang.jit
def tl_kl_backward_deterministic(query, key, indices, target_logits, BLOCK_V: int):
    """Return the gradient of the KL loss for `key`, with the same bits on every run.

    A block owns BLOCK_V rows of the result.

    返回 KL 损失对 `key` 的梯度，每次运行的结果必须逐位一致。每个线程块独占结果中的 BLOCK_V 行。
    """
    N, D, V, K = T.const("N, D, V, K")
    query: T.Tensor((N, D), T.float32)
    key: T.Tensor((V, D), T.float32)
    indices: T.Tensor((N, K), T.int32)
    target_logits: T.Tensor((N, K), T.float32)
    grad_key = T.empty((V, D), T.float32)

    # Step 1. A softmax wants a block for each query, and a fixed order wants an owner for each key. So
    #         use two launches. What is the least that the first must leave in a T.alloc_global tensor?
    #         softmax 要求按查询分工，固定的顺序却要求按键分工，所以要启动两次。
    #         第一次启动至少要在 T.alloc_global 分配的张量里留下什么？
    # Step 2. First launch: a block works out the gradients of one query's scores, and stores them.
    #         第一次启动：每个线程块算出一个查询的各个分数的梯度，并把它们存起来。
    # Step 3. Second launch: a block goes through the queries in a fixed order, and adds what each
    #         sends to its keys. One query may name the same key twice. Pad the width of the
    #         block's sums to a power of two.
    #         第二次启动：线程块按固定的顺序遍历查询，累加每个查询传给这几个键的梯度。
    #         同一个查询可能两次选中同一个键。线程块存放累加和的分块，宽度要补齐到 2 的幂。
    ### BEGIN SOLUTION
    # One number for each selection. The gradients that they stand for would be D times as large.
    # 每次选择只存一个数。如果存它们所代表的梯度，大小会是现在的 D 倍。
    grad_dots = T.alloc_global((N, K), T.float32)

    with T.Kernel(N, threads=128) as n:
        SLOTS, WIDTH = tilelang.next_power_of_2(K), tilelang.next_power_of_2(D)
        products = T.alloc_fragment((SLOTS, WIDTH), T.float32)
        predicted = T.alloc_fragment((SLOTS,), T.float32)
        target = T.alloc_fragment((SLOTS,), T.float32)
        scale = D**-0.5

        # The forward pass kept no scores, so they are computed again from the selected keys.
        # 前向传播没有保存分数，所以用选中的键重新算一遍。
        for k, j in T.Parallel(SLOTS, WIDTH):
            products[k, j] = query[n, j] * key[indices[n, k], j]
        T.reduce_sum(products, predicted, dim=1)

        # A slot past K must get no share of either softmax.
        # 超出 K 的位置，在两个 softmax 里都不能分到份额。
        for k in T.Parallel(SLOTS):
            predicted[k] = T.if_then_else(k < K, predicted[k] * scale, -T.infinity(T.float32))
            target[k] = T.if_then_else(k < K, target_logits[n, k], -T.infinity(T.float32))
        softmax(predicted)
        softmax(target)

        for k in T.Parallel(SLOTS):
            grad_dots[n, k] = (predicted[k] - target[k]) * scale

    # How many queries are searched at a time, one by each thread.
    # 每次查找这么多个查询，每个线程一个。
    STRETCH = 128

    with T.Kernel(T.ceildiv(V, BLOCK_V), threads=STRETCH) as block:
        first_row = block * BLOCK_V
        weights = T.alloc_shared((BLOCK_V, STRETCH), T.float32)
        sums = T.alloc_fragment((BLOCK_V, tilelang.next_power_of_2(D)), T.float32)
        T.clear(sums)

        for stretch in T.serial(T.ceildiv(N, STRETCH)):
            first_query = stretch * STRETCH

            # weights[row, i] is how much of query i goes to that row. Column i has one writer.
            # weights[row, i] 是查询 i 加到这一行时的系数。第 i 列只有一个线程来写。
            T.clear(weights)
            for i in T.Parallel(STRETCH):
                for k in T.serial(K):
                    row = indices[first_query + i, k] - first_row
                    if row >= 0 and row < BLOCK_V:
                        weights[row, i] += grad_dots[first_query + i, k]

            # Each sum has one owner, which adds the queries in order. Those past N read as zero.
            # 每个和只归一个线程，由它按顺序累加各个查询。超出 N 的查询读到 0。
            for i in T.serial(min(N, STRETCH)):
                for row, j in T.Parallel(*sums.shape):
                    sums[row, j] += weights[row, i] * query[first_query + i, j]

        T.copy(sums, grad_key[first_row, 0])
    ### END SOLUTION

    return grad_key


# Budget: scratch memory, T.alloc_global included, is at most three times the size of the inputs and the
# result. The work is shared among several blocks, each of at least 32 threads.
# 预算：临时显存（包括 T.alloc_global）不超过输入与结果总大小的三倍。工作必须分给多个线程块，每块至
# 少 32 个线程。
