"""Task 7: a blur that is nearly right.  任务 7：一个“差不多对”的模糊滤波。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_mend_blur(A, BLOCK_H: int, BLOCK_W: int):
    """Return the mean of each pixel's 3 by 3 neighbourhood. Pixels outside the image count as zero.

    返回每个像素 3×3 邻域的平均值。图像之外的像素按 0 计算。
    """
    H, W = T.const("H, W")
    A: T.Tensor((H, W), T.float32)
    B = T.empty((H, W), T.float32)

    # Step 1. Run tilecamp.debug, and look at the picture. Where in a tile do the wrong pixels lie?
    #         运行 tilecamp.debug，看看误差图。出错的像素位于分块的什么位置？
    # Step 2. Work out what those pixels need that the others do not, and mend the kernel.
    #         想一想这些像素比别的像素多用到了什么，然后修好内核。
    with T.Kernel(T.ceildiv(W, BLOCK_W), T.ceildiv(H, BLOCK_H), threads=128) as (block_x, block_y):
        top = block_y * BLOCK_H
        left = block_x * BLOCK_W

        # The block's own pixels, and a halo one pixel wide: patch[1, 1] is A[top, left].
        # 本线程块的像素，外加一圈宽度为 1 的边（halo）：patch[1, 1] 就是 A[top, left]。
        patch = T.alloc_shared((BLOCK_H + 2, BLOCK_W + 2), T.float32)
        ### BEGIN SOLUTION
        # One loop over the whole patch leaves out nothing. Past the image's edge, a read gives zero.
        # 用一个循环遍历整个 patch，就不会有遗漏。超出图像边界时读到的是 0。
        for i, j in T.Parallel(BLOCK_H + 2, BLOCK_W + 2):
            patch[i, j] = A[top + i - 1, left + j - 1]
        ### STUDENTS GET
        # for i, j in T.Parallel(BLOCK_H + 2, BLOCK_W + 2):
        #     patch[i, j] = 0
        # for i, j in T.Parallel(BLOCK_H, BLOCK_W):
        #     patch[i + 1, j + 1] = A[top + i, left + j]
        # for j in T.Parallel(BLOCK_W):
        #     patch[0, j + 1] = A[top - 1, left + j]
        #     patch[BLOCK_H + 1, j + 1] = A[top + BLOCK_H, left + j]
        # for i in T.Parallel(BLOCK_H):
        #     patch[i + 1, 0] = A[top + i, left - 1]
        #     patch[i + 1, BLOCK_W + 1] = A[top + i, left + BLOCK_W]
        ### END SOLUTION

        total = T.alloc_fragment((BLOCK_H, BLOCK_W), T.float32)
        T.clear(total)
        for down in T.serial(3):
            for across in T.serial(3):
                for i, j in T.Parallel(BLOCK_H, BLOCK_W):
                    total[i, j] += patch[i + down, j + across]
        for i, j in T.Parallel(BLOCK_H, BLOCK_W):
            B[top + i, left + j] = total[i, j] / 9

    return B


# Budget: mend the tiles, and do not remove them. Use a block for each tile of the given size, and move at
# most 3 times the bytes of the input and the output. Also, the threads of a block share the work. A loop
# that one thread runs alone, or that all of them repeat, loses points.
# 预算：请修好分块，而不是去掉分块：每个给定大小的分块用一个线程块，访存量不超过输入与输出总字节数的 3
# 倍。此外，块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分。
