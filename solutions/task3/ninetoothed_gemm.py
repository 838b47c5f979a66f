"""Task 3: matrix multiplication in NineToothed.  任务 3：用九齿（NineToothed）实现矩阵乘法。"""

import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Tensor

BLOCK_SIZE_M = 64
BLOCK_SIZE_N = 64
BLOCK_SIZE_K = 64


def arrangement(lhs, rhs, output):
    """Give each block one tile of output (M, N), and the tiles of lhs (M, K) and rhs (K, N) that it needs.

    给每个线程块分配 output (M, N) 的一个分块，以及算出它所需的 lhs (M, K) 和 rhs (K, N) 的分块。
    """
    # Step 1. Cut output into tiles. Their grid is the grid of blocks.
    #         把 output 切成分块。分块组成的网格就是线程块的网格。
    # Step 2. Cut lhs into tiles, and tile again to gather each row of tiles: -1 takes a whole axis.
    #         把 lhs 切成分块，再 tile 一次，把每一行分块归为一组：-1 表示取整个维度。
    # Step 3. Which blocks need the same row? Repeat it with expand, until the outer shape is output's.
    #         Write -1 for the axis that stays as it is.
    #         哪些线程块需要同一行分块？用 expand 重复它，使最外层形状与 output 的一致。不变的维度写 -1。
    # Step 4. A tensor's dtype is its next level down. Squeeze the axis of length 1 out of that level.
    #         张量的 dtype 就是它的下一层。用 squeeze 去掉这一层中长度为 1 的维度。
    # Step 5. Do the same for the columns of rhs, and return all three in the order of the parameters.
    #         对 rhs 的各列做同样的处理，再按参数的顺序返回三个张量。
    ### BEGIN SOLUTION
    output_tiles = output.tile((BLOCK_SIZE_M, BLOCK_SIZE_N))
    grid_rows, grid_columns = output_tiles.shape

    # Three levels: the grid, then a strip of tiles along K, then the elements of one tile.
    # Every block in a row of the grid shares one strip of lhs; expand copies no data.
    # 一共三层：网格、沿 K 的一串分块、一个分块里的元素。
    # 网格同一行的线程块共用 lhs 的同一串分块；expand 不复制数据。
    lhs_strips = lhs.tile((BLOCK_SIZE_M, BLOCK_SIZE_K)).tile((1, -1)).expand((-1, grid_columns))
    lhs_strips.dtype = lhs_strips.dtype.squeeze(0)

    # Likewise, every block in a column of the grid shares one strip of rhs.
    # 同样，网格同一列的线程块共用 rhs 的同一串分块。
    rhs_strips = rhs.tile((BLOCK_SIZE_K, BLOCK_SIZE_N)).tile((-1, 1)).expand((grid_rows, -1))
    rhs_strips.dtype = rhs_strips.dtype.squeeze(1)

    return lhs_strips, rhs_strips, output_tiles
    ### END SOLUTION


def application(lhs, rhs, output):
    """Compute one tile of output. Here lhs and rhs are sequences of tiles, and lhs[k] loads one of them.

    计算 output 的一个分块。这里 lhs 和 rhs 都是一串分块，lhs[k] 读入其中一个。
    """
    # Step 6. Start a sum with ntl.zeros. Which dtype keeps a long sum of float16 products accurate?
    #         用 ntl.zeros 创建累加器。要让很多个 float16 乘积之和保持准确，该用什么数据类型？
    # Step 7. Walk along K, multiplying each pair of tiles with ntl.dot, and then store the sum.
    #         沿 K 方向遍历，用 ntl.dot 把每对分块相乘，最后写回总和。
    ### BEGIN SOLUTION
    # float16 keeps about three digits, and would lose a little of the sum at every step.
    # float16 只有大约三位有效数字，用它累加，每一步都会丢掉一点。
    accumulator = ntl.zeros(output.shape, dtype=ntl.float32)

    # Past a ragged edge a tile is padded with zeros, which add nothing to the sum.
    # 分块超出边界的部分用 0 填充，不影响求和。
    for k in range(lhs.shape[0]):
        accumulator += ntl.dot(lhs[k], rhs[k])

    # The result is rounded to float16 only once, here.
    # 结果只在这里舍入一次，变成 float16。
    output = accumulator.to(ntl.float16)
    ### END SOLUTION


# With three stages, later tiles are already loading while one pair is multiplied.
# 三级流水线：一对分块相乘的同时，后面的分块已经在读入。
kernel = ninetoothed.make(
    arrangement, application, (Tensor(2), Tensor(2), Tensor(2)), num_warps=4, num_stages=3
)


def nt_gemm(lhs, rhs):
    """Return lhs @ rhs for float16 matrices of any shape and strides.

    返回 lhs @ rhs。两个 float16 矩阵的形状和步长都是任意的。
    """
    output = torch.empty((lhs.shape[0], rhs.shape[1]), dtype=torch.float16, device=lhs.device)
    kernel(lhs, rhs, output)
    return output


# Budget: tensor cores do the products. The other units may do at most 40% as many operations as the
# products need.
# 预算：矩阵乘法必须由张量核心完成，其他单元的运算量不得超过矩阵乘法所需的 40%。
