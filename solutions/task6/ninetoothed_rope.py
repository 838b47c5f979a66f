"""Task 6: rotary position embedding in NineToothed.  任务 6：用九齿（NineToothed）实现旋转位置编码。"""

import ninetoothed
import torch
from ninetoothed import Tensor

BLOCK_HEADS = 8
BLOCK_PAIRS = 64


def arrangement(x, y, sin, cos, new_x, new_y):
    """Give each block some pairs of some heads of one token, and the sines and cosines of those pairs.

    sin and cos are (S, D/2). The other four are (B, S, H, D/2): the halves of the input and of the output.

    给每个线程块分配一个词元的若干个头里的若干对元素，以及这些元素对的 sin 和 cos。
    sin、cos 两张表的形状是 (S, D/2)；其余四个是输入和输出的前后两半，形状都是 (B, S, H, D/2)。
    """
    # Step 1. Cut the four halves into tiles of one token, BLOCK_HEADS heads and BLOCK_PAIRS columns.
    #         把这四个张量切成分块：每块含一个词元、BLOCK_HEADS 个头、BLOCK_PAIRS 列。
    # Step 2. A table lacks two of the four axes. Which two? Put them in with unsqueeze.
    #         表比它们少两个维度。少的是哪两个？用 unsqueeze 补上。
    # Step 3. Cut each table into tiles of one row, and expand its grid along those two axes.
    #         把每张表切成只有一行的分块，再沿这两个维度用 expand 扩展它的网格。
    # Step 4. Return all six, in the order of the parameters.
    #         按参数的顺序返回全部六个张量。
    ### BEGIN SOLUTION
    tile_shape = (1, 1, BLOCK_HEADS, BLOCK_PAIRS)
    x, y, new_x, new_y = (half.tile(tile_shape) for half in (x, y, new_x, new_y))
    batches, _, head_tiles, _ = x.shape

    def shared(table):
        # (S, D/2) becomes (1, S, 1, D/2), so that its positions line up with those of x.
        # 把 (S, D/2) 变成 (1, S, 1, D/2)，使它的位置这一维与 x 的对齐。
        rows = table.unsqueeze(0).unsqueeze(2).tile((1, 1, 1, BLOCK_PAIRS))
        # Blocks that differ only in batch or in heads get the same tile.
        # 只有批次或头不同的线程块，拿到的是同一个分块。
        return rows.expand((batches, -1, head_tiles, -1))

    return x, y, shared(sin), shared(cos), new_x, new_y
    ### END SOLUTION


def application(x, y, sin, cos, new_x, new_y):
    """Turn each pair (x, y) into (x cos - y sin, x sin + y cos).

    把每一对 (x, y) 变成 (x cos - y sin, x sin + y cos)。
    """
    # Step 5. Store both results. A tile of one row broadcasts over the heads, as in PyTorch.
    #         写出两个结果。只有一行的分块会像 PyTorch 里那样，自动广播到各个头。
    ### BEGIN SOLUTION
    new_x = x * cos - y * sin
    new_y = x * sin + y * cos
    ### END SOLUTION


kernel = ninetoothed.make(
    arrangement, application, (Tensor(4), Tensor(4), Tensor(2), Tensor(2), Tensor(4), Tensor(4)), num_warps=4
)


def nt_rope(input, sin_table, cos_table):
    """Return input with each head rotated.  返回每个头都旋转之后的 input。"""
    output = torch.empty_like(input)
    # A slice is a view: it copies nothing, and a store into it lands in the tensor that it came from.
    # 切片只是视图：它不复制数据，写入切片就是写入原来的张量。
    half = input.shape[-1] // 2
    kernel(input[..., :half], input[..., half:], sin_table, cos_table, output[..., :half], output[..., half:])
    return output


# Budget: a tile is large enough to give a warp's 32 threads an element each. A block for each element loses
# points, and so does one block for the whole of a large input.
# 预算：分块要足够大，让线程束的 32 个线程各有一个元素可算。每个线程块只算一个元素会被扣分，较大的输入全
# 交给一个线程块也会被扣分。
