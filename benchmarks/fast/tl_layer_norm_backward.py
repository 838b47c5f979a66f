"""LayerNorm's backward pass, tuned on an H200.

In the clear answer a block reads nothing while it reduces a row. Here the next rows are already on their
way to shared memory.
"""

import tilelang
import tilelang.language as T


# Producer warps would take the registers that let several blocks share a multiprocessor.
@tilelang.jit(pass_configs={"tl.disable_warp_specialized": True})
def tl_layer_norm_backward(input, weight, grad_output, mean, rstd, BLOCK_M: int):
    """Return the gradients for input, weight and bias. A block takes BLOCK_M rows."""
    M, N = T.const("M, N")
    input: T.Tensor((M, N), T.bfloat16)
    weight: T.Tensor((N,), T.bfloat16)
    grad_output: T.Tensor((M, N), T.bfloat16)
    mean: T.Tensor((M,), T.float32)
    rstd: T.Tensor((M,), T.float32)
    grad_input = T.empty((M, N), T.bfloat16)
    grad_weight = T.empty((N,), T.float32)
    grad_bias = T.empty((N,), T.float32)

    blocks = T.ceildiv(M, BLOCK_M)
    weight_parts = T.alloc_global((blocks, N), T.float32)
    bias_parts = T.alloc_global((blocks, N), T.float32)

    with T.Kernel(blocks, threads=256) as block:
        WIDTH = tilelang.next_power_of_2(N)
        gains = T.alloc_fragment((WIDTH,), T.bfloat16)
        values = T.alloc_shared((WIDTH,), T.bfloat16)
        grads = T.alloc_shared((WIDTH,), T.bfloat16)
        means = T.alloc_shared((BLOCK_M,), T.float32)
        scales = T.alloc_shared((BLOCK_M,), T.float32)
        unit = T.alloc_fragment((WIDTH,), T.float32)
        grad_unit = T.alloc_fragment((WIDTH,), T.float32)
        products = T.alloc_fragment((WIDTH,), T.float32)
        grad_sum = T.alloc_fragment((1,), T.float32)
        product_sum = T.alloc_fragment((1,), T.float32)
        # Only these two carry anything from one row to the next.
        weight_sums = T.alloc_fragment((WIDTH,), T.float32)
        bias_sums = T.alloc_fragment((WIDTH,), T.float32)

        T.copy(weight[0:WIDTH], gains)
        T.copy(mean[block * BLOCK_M], means)
        T.copy(rstd[block * BLOCK_M], scales)
        T.clear(weight_sums)
        T.clear(bias_sums)

        # Past the last row or column, grad_output reads as zero. So padding adds nothing to any sum.
        for step in T.Pipelined(BLOCK_M, num_stages=4):
            row = block * BLOCK_M + step
            T.copy(input[row, 0:WIDTH], values)
            T.copy(grad_output[row, 0:WIDTH], grads)

            for j in T.Parallel(WIDTH):
                grad = T.cast(grads[j], T.float32)
                unit[j] = (values[j] - means[step]) * scales[step]
                grad_unit[j] = grad * gains[j]
                products[j] = grad_unit[j] * unit[j]
                weight_sums[j] += grad * unit[j]
                bias_sums[j] += grad
            T.reduce_sum(grad_unit, grad_sum, dim=0)
            T.reduce_sum(products, product_sum, dim=0)

            # Each input also moved its row's mean and variance. These two terms account for that.
            through_mean, through_variance = grad_sum[0] * (1 / N), product_sum[0] * (1 / N)
            for j in T.Parallel(WIDTH):
                grad_input[row, j] = (grad_unit[j] - through_mean - unit[j] * through_variance) * scales[step]

        T.copy(weight_sums, weight_parts[block, 0:WIDTH])
        T.copy(bias_sums, bias_parts[block, 0:WIDTH])

    # Each column has one owner and a fixed order, so the bits repeat. Narrow strips make many blocks.
    STRIP = 16
    with T.Kernel(T.ceildiv(N, STRIP), threads=256) as strip:
        HEIGHT = 256 if M > 64 * BLOCK_M else 16
        weight_tile = T.alloc_fragment((HEIGHT, STRIP), T.float32)
        bias_tile = T.alloc_fragment((HEIGHT, STRIP), T.float32)
        totals = T.alloc_fragment((STRIP,), T.float32)
        T.clear(weight_tile)
        T.clear(bias_tile)

        for step in T.serial(T.ceildiv(blocks, HEIGHT)):
            for i, j in T.Parallel(HEIGHT, STRIP):
                weight_tile[i, j] += weight_parts[step * HEIGHT + i, strip * STRIP + j]
                bias_tile[i, j] += bias_parts[step * HEIGHT + i, strip * STRIP + j]

        T.reduce_sum(weight_tile, totals, dim=0)
        T.copy(totals, grad_weight[strip * STRIP])
        T.reduce_sum(bias_tile, totals, dim=0)
        T.copy(totals, grad_bias[strip * STRIP])

    return grad_input, grad_weight, grad_bias
