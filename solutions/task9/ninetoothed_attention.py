"""Task 9: flash attention in NineToothed.  任务 9：用九齿（NineToothed）实现 FlashAttention。"""

import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Tensor

BLOCK_SIZE_M = 128
BLOCK_SIZE_N = 64


def arrangement(q, k, v, scale, output):
    """Give each block BLOCK_SIZE_M rows of q and output, and all of its head's k and v, tile by tile.

    给每个线程块分配 q 和 output 的 BLOCK_SIZE_M 行，以及它所在的头的全部 k 和 v（切成一串分块）。
    """

    # Step 1. All four tensors are (B, H, S, D). Cut q and output into tiles of whole rows of one head,
    #         and squeeze the two axes of length 1 out of the tiles.
    #         四个张量的形状都是 (B, H, S, D)。把 q 和 output 切成分块，每块是一个头里的若干整行，
    #         再用 squeeze 去掉分块中两个长度为 1 的维度。
    # Step 2. Cut k and v likewise, and tile again to gather each head's tiles into a sequence.
    #         同样地切分 k 和 v，再 tile 一次，把每个头的分块归为一串。
    # Step 3. Expand until the outer shape is q's, and squeeze both inner levels.
    #         用 expand 使最外层形状与 q 的一致，再对里面两层分别做 squeeze。
    # Step 4. Return all five in the order of the parameters. scale is a number, and needs no arranging.
    #         按参数的顺序返回五个量。scale 只是一个数，不需要排布。
    ### BEGIN SOLUTION
    def tiles(tensor):
        # Two levels: the grid (B, H, tiles of queries, 1), then one tile (BLOCK_SIZE_M, D).
        # 一共两层：网格 (B, H, 查询的分块数, 1)，然后是一个分块 (BLOCK_SIZE_M, D)。
        arranged = tensor.tile((1, 1, BLOCK_SIZE_M, -1))
        arranged.dtype = arranged.dtype.squeeze((0, 1))
        return arranged

    q_tiles = tiles(q)

    def strips(tensor):
        # Three levels: the same grid, then the head's tiles in order, then one tile (BLOCK_SIZE_N, D).
        # 一共三层：同样的网格、这个头里依次排列的各个分块、一个分块 (BLOCK_SIZE_N, D)。
        arranged = tensor.tile((1, 1, BLOCK_SIZE_N, -1)).tile((1, 1, -1, -1))
        arranged = arranged.expand((-1, -1, q_tiles.shape[2], -1))
        arranged.dtype = arranged.dtype.squeeze((0, 1, 3))
        arranged.dtype.dtype = arranged.dtype.dtype.squeeze((0, 1))
        return arranged

    return q_tiles, strips(k), strips(v), scale, tiles(output)
    ### END SOLUTION


def application(q, k, v, scale, output):
    """Compute one tile of output. Here k and v are sequences of tiles, and k[step] loads one of them.

    计算 output 的一个分块。这里 k 和 v 都是一串分块，k[step] 读入其中一个。
    """
    # Step 5. Start three running results in float32: the largest score, and two sums.
    #         用 float32 初始化三个累计量：最大分数、权重之和、值的加权和。
    # Step 6. Score each tile of keys. k[step].offsets(2) gives their positions in the sequence, and
    #         k.source.shape[2] is S: mask the keys past the end with ntl.where.
    #         算出每块键的分数。k[step].offsets(2) 是这些键在序列中的位置，k.source.shape[2] 就是 S：
    #         用 ntl.where 屏蔽超出末尾的键。
    # Step 7. Update the running results. After the last tile, divide and store.
    #         更新三个累计量。扫完最后一块再做除法并写回。
    ### BEGIN SOLUTION
    row_max = ntl.full((q.shape[0],), float("-inf"), dtype=ntl.float32)
    row_sum = ntl.zeros((q.shape[0],), dtype=ntl.float32)
    mixed = ntl.zeros(output.shape, dtype=ntl.float32)
    # Naming a parameter loads it. This loads the queries once, and not again for every tile of keys.
    # 用到一个参数就会读入它。这里把查询读入一次，不必每处理一块键就重读一遍。
    queries = q

    for step in range(k.shape[0]):
        scores = ntl.dot(queries, ntl.trans(k[step])) * scale
        # A key past the end is all zeros and scores 0, which would earn it a weight.
        # 超出末尾的键全是 0，得 0 分，这样也会分到权重。
        exists = k[step].offsets(2) < k.source.shape[2]
        scores = ntl.where(exists[None, :], scores, float("-inf"))

        new_max = ntl.maximum(row_max, ntl.max(scores, 1))
        weights = ntl.exp(scores - new_max[:, None])
        # Earlier weights were measured against the old maximum. One factor corrects them all.
        # 之前的权重是按旧的最大值算的。乘一个系数就能全部修正。
        shrink = ntl.exp(row_max - new_max)
        row_sum = row_sum * shrink + ntl.sum(weights, 1)
        mixed = mixed * shrink[:, None] + ntl.dot(weights.to(ntl.float16), v[step])
        row_max = new_max

    output = (mixed / row_sum[:, None]).to(ntl.float16)
    ### END SOLUTION


def heads():
    """A tensor (B, H, S, D). A tile spans all of D, so the compiler has to know D.

    形状为 (B, H, S, D) 的张量。分块横跨整个 D，所以 D 必须在编译时已知。
    """
    return Tensor(4, shape_options=(None, None, None, {"constexpr": True, "upper_bound": 128}))


kernel = ninetoothed.make(
    arrangement, application, (heads(), heads(), heads(), Tensor(0), heads()), num_warps=8, num_stages=3
)


def nt_attention(q, k, v):
    """Return softmax(q k^T / sqrt(D)) v for each head, in float16.

    对每个注意力头返回 softmax(q k^T / sqrt(D)) v，类型是 float16。
    """
    output = torch.empty_like(q)
    kernel(q, k, v, q.shape[-1] ** -0.5, output)
    return output


# Budget: allocate at most a quarter of the least traffic as scratch; and tensor cores do the products. The
# other units may do at most 40% as many operations as the products need.
# 预算：临时显存不超过最小访存量的四分之一；矩阵乘法必须由张量核心完成，其他单元的运算量不得超过矩阵乘法
# 所需的 40%。
