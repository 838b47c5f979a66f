"""Task 8: pooling an image.  任务 8：图像池化。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_speed_pool(A):
    """Halve an image's height and width, keeping the largest of each 2 by 2 square in each channel.

    把图像的高和宽各缩小一半：在每个通道里，每个 2×2 的方格只保留最大值。
    """
    H, W, C = T.const("H, W, C")
    A: T.Tensor((H, W, C), T.float32)
    B = T.empty((H // 2, W // 2, C), T.float32)

    # Step 1. Run tilecamp.profile. The bytes are already the least, so which figure is poor?
    #         运行 tilecamp.profile。字节数已经是最小值了，那么哪个指标不好？
    # Step 2. Write down the addresses that threads 0, 1 and 2 of a block use together.
    #         写出一个线程块中 0、1、2 号线程同时访问的地址。
    # Step 3. Share out the work differently. The grid and the tile are yours to choose.
    #         换一种方式分配工作。网格和分块的形状都由你决定。
    ### BEGIN SOLUTION
    BLOCK_W, BLOCK_C = 8, 64
    grid = (T.ceildiv(C, BLOCK_C), T.ceildiv(W // 2, BLOCK_W), H // 2)
    with T.Kernel(*grid, threads=128) as (block_c, block_x, y):
        # Neighbouring threads take neighbouring values of the last index, and channels are what
        # lie side by side in memory. So the channel goes last.
        # 相邻的线程取最后一个下标的相邻值，而内存里相邻的是各个通道，所以把通道放在最后。
        for i, j in T.Parallel(BLOCK_W, BLOCK_C):
            x = block_x * BLOCK_W + i
            c = block_c * BLOCK_C + j
            upper = T.max(A[2 * y, 2 * x, c], A[2 * y, 2 * x + 1, c])
            lower = T.max(A[2 * y + 1, 2 * x, c], A[2 * y + 1, 2 * x + 1, c])
            B[y, x, c] = T.max(upper, lower)
    ### STUDENTS GET
    # BLOCK_H, BLOCK_W = 16, 32
    # grid = (T.ceildiv(W // 2, BLOCK_W), T.ceildiv(H // 2, BLOCK_H), C)
    # with T.Kernel(*grid, threads=128) as (block_x, block_y, c):
    #     for i, j in T.Parallel(BLOCK_H, BLOCK_W):
    #         y = block_y * BLOCK_H + i
    #         x = block_x * BLOCK_W + j
    #         upper = T.max(A[2 * y, 2 * x, c], A[2 * y, 2 * x + 1, c])
    #         lower = T.max(A[2 * y + 1, 2 * x, c], A[2 * y + 1, 2 * x + 1, c])
    #         B[y, x, c] = T.max(upper, lower)
    ### END SOLUTION

    return B


# Budget: at most 1.1 times the least bytes; each access at least 80% coalesced; and sectors worth at most
# 1.5 times the least bytes. A large image needs more than one block.
# 预算：访存量不超过理论最小值的 1.1 倍；每处访问的合并率不低于 80%；触及的扇区总字节数不超过理论最小值
# 的 1.5 倍；较大的图像不能全交给一个线程块。
