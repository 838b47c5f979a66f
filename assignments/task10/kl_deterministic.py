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
    """Return the same gradient as in kl_atomic.py, with the same bits on every run.

    A block owns BLOCK_V rows of the result.

    返回与 kl_atomic.py 相同的梯度，但每次运行的结果必须逐位一致。每个线程块独占结果中的 BLOCK_V 行。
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
    # Step 2. First launch: your atomic kernel, with a plain store in place of the atomics.
    #         第一次启动：沿用原子操作版的内核，把原子操作换成普通的写入。
    # Step 3. Second launch: a block goes through the queries in a fixed order, and adds what each
    #         sends to its keys. One query may name the same key twice. Pad the width of the
    #         block's sums to a power of two, as before.
    #         第二次启动：线程块按固定的顺序遍历查询，累加每个查询传给这几个键的梯度。
    #         同一个查询可能两次选中同一个键。线程块存放累加和的分块，宽度同样要补齐到 2 的幂。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return grad_key
