"""Fused cross-entropy, tuned on an H200.

The clear answer reads a row twice, and counts on the L2 cache for the second time. Here a row of up to
131,072 logits waits on the multiprocessor: three quarters in shared memory, and the rest in registers.
"""

import tilelang
import tilelang.language as T

LOG2_E = 1.4426950408889634
VECTOR = 8  # logits in one load of 16 bytes
LOADS = 4  # the loads that a thread starts before it waits for any
KEPT = 3  # tiles that fit in shared memory


# With fast math, exp2 is one instruction, without the steps that keep subnormal results.
@tilelang.jit(pass_configs={"tl.enable_fast_math": True})
def tl_cross_entropy(logits, targets, scale: float, BLOCK_V: int):
    """Return each row's loss, and the gradient of scale * losses.sum(). A negative target is ignored."""
    M, V = T.const("M, V")
    logits: T.Tensor((M, V), T.bfloat16)
    targets: T.Tensor((M,), T.int32)
    losses = T.empty((M,), T.float32)
    grad_logits = T.empty((M, V), T.bfloat16)

    THREADS = min(BLOCK_V // VECTOR, 1024)
    STRIDE = THREADS * VECTOR
    TILE = LOADS * STRIDE

    with T.Kernel(M, threads=THREADS) as row:
        T.annotate_safe_value({logits: -T.infinity(T.bfloat16)})
        tiles = (V + TILE - 1) // TILE
        thread = T.get_thread_binding()
        kept = T.alloc_shared((KEPT, LOADS, STRIDE), T.bfloat16)
        mine = T.alloc_local((LOADS, VECTOR), T.bfloat16)
        each_thread = T.alloc_shared((THREADS,), T.float32)
        row_max = T.alloc_fragment((1,), T.float32)
        row_sum = T.alloc_fragment((1,), T.float32)
        # A thread that meets only padding must not subtract -inf from -inf.
        largest = T.alloc_var(T.float32, init=-1e30)
        previous = T.alloc_var(T.float32)
        total = T.alloc_var(T.float32, init=0.0)
        target = targets[row]
        target_logit = logits[row, T.max(target, 0)]

        # Each thread has a running maximum and sum of its own, so no warp waits for another.
        for step in T.serial(tiles):
            for k in T.unroll(LOADS):
                for j in T.vectorized(VECTOR):
                    mine[k, j] = logits[row, step * TILE + k * STRIDE + thread * VECTOR + j]
            previous = largest
            for k in T.unroll(LOADS):
                for j in T.unroll(VECTOR):
                    largest = T.max(largest, T.cast(mine[k, j], T.float32))
            total *= T.exp2((previous - largest) * LOG2_E)
            for k in T.unroll(LOADS):
                for j in T.unroll(VECTOR):
                    total += T.exp2((mine[k, j] - largest) * LOG2_E)
            if step < tiles - 1 and step >= tiles - 1 - KEPT:
                for k in T.unroll(LOADS):
                    for j in T.vectorized(VECTOR):
                        kept[tiles - 2 - step, k, thread * VECTOR + j] = mine[k, j]

        each_thread[thread] = largest
        T.reduce_max(each_thread, row_max, dim=0)
        each_thread[thread] = total * T.exp2((largest - row_max[0]) * LOG2_E)
        T.reduce_sum(each_thread, row_sum, dim=0)
        logsumexp = row_max[0] + T.log(row_sum[0])
        losses[row] = T.if_then_else(target < 0, 0, logsumexp - target_logit)
        row_scale = T.if_then_else(target < 0, 0, scale)

        # Backwards: the last tile is still in registers, and those before it are in shared memory.
        for back in T.serial(tiles):
            first = (tiles - 1 - back) * TILE + thread * VECTOR
            if back > KEPT:
                for k in T.unroll(LOADS):
                    for j in T.vectorized(VECTOR):
                        mine[k, j] = logits[row, first + k * STRIDE + j]
            elif back > 0:
                for k in T.unroll(LOADS):
                    for j in T.vectorized(VECTOR):
                        mine[k, j] = kept[back - 1, k, thread * VECTOR + j]
            for k in T.unroll(LOADS):
                for j in T.unroll(VECTOR):
                    probability = T.exp2((mine[k, j] - logsumexp) * LOG2_E)
                    wanted = T.if_then_else(k * STRIDE + j == target - first, 1.0, 0.0)
                    mine[k, j] = (probability - wanted) * row_scale
                for j in T.vectorized(VECTOR):
                    grad_logits[row, first + k * STRIDE + j] = mine[k, j]

    return losses, grad_logits
