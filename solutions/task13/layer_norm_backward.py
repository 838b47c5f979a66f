"""Task 13: LayerNorm's backward pass.  任务 13：LayerNorm 的反向传播。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_layer_norm_backward(input, weight, grad_output, mean, rstd, BLOCK_M: int):
    """Return the gradients for input, weight and bias. A block takes BLOCK_M rows.

    返回 input、weight 和 bias 的梯度。每个线程块负责 BLOCK_M 行。
    """
    M, N = T.const("M, N")
    input: T.Tensor((M, N), T.bfloat16)
    weight: T.Tensor((N,), T.bfloat16)
    grad_output: T.Tensor((M, N), T.bfloat16)
    mean: T.Tensor((M,), T.float32)
    rstd: T.Tensor((M,), T.float32)
    grad_input = T.empty((M, N), T.bfloat16)
    grad_weight = T.empty((N,), T.float32)
    grad_bias = T.empty((N,), T.float32)

    # Step 1. A block walks down its rows, one at a time. Read a row of input and of grad_output into
    #         fragments of width tilelang.next_power_of_2(N). Read weight only once, before the loop.
    #         线程块逐行处理自己负责的行。把 input 和 grad_output 的一行读入 fragment，
    #         宽度取 tilelang.next_power_of_2(N)。weight 只在循环之前读一次。
    # Step 2. Two sums along the row give that row of grad_input.
    #         沿着这一行求两个和，就能算出 grad_input 的这一行。
    # Step 3. While the row is in registers, add it to the block's own sums for each column.
    #         After the loop, store those in T.alloc_global tensors with one row for each block.
    #         趁这一行还在寄存器里，把它加到本块自己的各列累加和上。
    #         循环结束后，把累加和存入 T.alloc_global 分配的张量，每个线程块占一行。
    # Step 4. In a second launch, add up the blocks' sums.
    #         再启动一次，把各个线程块的累加和加起来。
    ### BEGIN SOLUTION
    blocks = T.ceildiv(M, BLOCK_M)
    weight_parts = T.alloc_global((blocks, N), T.float32)
    bias_parts = T.alloc_global((blocks, N), T.float32)

    with T.Kernel(blocks, threads=256) as block:
        WIDTH = tilelang.next_power_of_2(N)
        gains = T.alloc_fragment((WIDTH,), T.bfloat16)
        values = T.alloc_fragment((WIDTH,), T.bfloat16)
        grads = T.alloc_fragment((WIDTH,), T.bfloat16)
        unit = T.alloc_fragment((WIDTH,), T.float32)
        grad_unit = T.alloc_fragment((WIDTH,), T.float32)
        products = T.alloc_fragment((WIDTH,), T.float32)
        grad_sum = T.alloc_fragment((1,), T.float32)
        product_sum = T.alloc_fragment((1,), T.float32)
        # Only these two carry anything from one row to the next.
        # 只有这两个累加和会从一行带到下一行。
        weight_sums = T.alloc_fragment((WIDTH,), T.float32)
        bias_sums = T.alloc_fragment((WIDTH,), T.float32)

        T.copy(weight[0:WIDTH], gains)
        T.clear(weight_sums)
        T.clear(bias_sums)

        # Past the last row or column, grad_output reads as zero. So padding adds nothing to any sum.
        # 超出最后一行或最后一列时，grad_output 读到的是零，所以补齐的部分不影响任何一个和。
        for step in T.serial(BLOCK_M):
            row = block * BLOCK_M + step
            T.copy(input[row, 0:WIDTH], values)
            T.copy(grad_output[row, 0:WIDTH], grads)
            centre, scale = mean[row], rstd[row]

            for j in T.Parallel(WIDTH):
                grad = T.cast(grads[j], T.float32)
                unit[j] = (values[j] - centre) * scale
                grad_unit[j] = grad * gains[j]
                products[j] = grad_unit[j] * unit[j]
                weight_sums[j] += grad * unit[j]
                bias_sums[j] += grad
            T.reduce_sum(grad_unit, grad_sum, dim=0)
            T.reduce_sum(products, product_sum, dim=0)

            # Each input also moved its row's mean and variance. These two terms account for that.
            # 每个输入还影响了这一行的均值和方差，减去的两项就是这两部分。
            through_mean, through_variance = grad_sum[0] * (1 / N), product_sum[0] * (1 / N)
            for j in T.Parallel(WIDTH):
                grad_input[row, j] = (grad_unit[j] - through_mean - unit[j] * through_variance) * scale

        T.copy(weight_sums, weight_parts[block, 0:WIDTH])
        T.copy(bias_sums, bias_parts[block, 0:WIDTH])

    # Each column has one owner and a fixed order, so the bits repeat. Narrow strips make many blocks.
    # 每一列只归一个线程块，顺序也固定，所以结果逐位可复现。竖条取得窄，线程块才够多。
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
    ### END SOLUTION

    return grad_input, grad_weight, grad_bias


# Budget: read input and grad_output only once. With BLOCK_M = 32, move at most 1.25 times the least
# traffic. Several blocks share the rows, and the threads of a block share the work.
# 预算：input 和 grad_output 都只能读一遍。BLOCK_M = 32 时，访存量不超过最小访存量的 1.25 倍。
# 各行必须分给多个线程块，块内的线程必须分工。
