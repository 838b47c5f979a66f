"""Task 10: a KL loss's backward pass, with atomics.  任务 10：用原子操作实现 KL 损失的反向传播。"""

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
def tl_kl_backward_atomic(query, key, indices, target_logits):
    """Return the gradient of the loss for `key`. Query n selected the K keys that indices[n] names.

        scores[n, k] = dot(query[n], key[indices[n, k]]) / sqrt(D)
        loss = sum over n of KL(softmax(target_logits[n]) || softmax(scores[n]))

    返回上面的 loss 对 `key` 的梯度。第 n 个查询选中了 K 个键，它们的行号是 indices[n]。
    """
    N, D, V, K = T.const("N, D, V, K")
    query: T.Tensor((N, D), T.float32)
    key: T.Tensor((V, D), T.float32)
    indices: T.Tensor((N, K), T.int32)
    target_logits: T.Tensor((N, K), T.float32)
    grad_key = T.empty((V, D), T.float32)

    # Step 1. On paper: what is the gradient of the loss for one score, and of that score for its key?
    #         先在纸上推导：loss 对一个分数的梯度是什么？这个分数对它的键的梯度又是什么？
    # Step 2. Clear grad_key, in a T.Kernel of its own.
    #         用单独的一个 T.Kernel 先把 grad_key 清零。
    # Step 3. Give each block one query, and compute its K scores again. Pad K and D to powers of two.
    #         每个线程块负责一个查询，重新算出它的 K 个分数。把 K 和 D 补齐到 2 的幂。
    # Step 4. Turn the scores and the target logits into probabilities, with the macro above.
    #         What must the padding hold?
    #         用上面的宏把分数和目标 logits 变成概率。补齐的位置上应该放什么？
    # Step 5. Add each selected key's share to its row. Other queries are adding to the same rows.
    #         把每个被选中的键应得的梯度加到它那一行上。别的查询也正在往这些行里加。
    ### BEGIN SOLUTION
    with T.Kernel(V, threads=128) as row:
        for j in T.Parallel(D):
            grad_key[row, j] = 0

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

        # The loss changes with a score by predicted - target, and the score with its key by query * scale.
        # 损失对分数的导数是 predicted - target，分数对键的导数是 query * scale。
        for k, j in T.Parallel(SLOTS, WIDTH):
            if k < K:
                T.atomic_add(grad_key[indices[n, k], j], (predicted[k] - target[k]) * scale * query[n, j])
    ### END SOLUTION

    return grad_key


# Budget: the sums reach the result through atomics, and scratch memory, T.alloc_global included, is at most
# three times the size of the inputs and the result. Also, the threads of a block share the work. A loop
# that one thread runs alone, or that all of them repeat, loses points.
# 预算：各项必须通过原子操作累加到结果里；临时显存（包括 T.alloc_global）不超过输入与结果总大小的三倍。
# 此外，块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分。
