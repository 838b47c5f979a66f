"""Task 7: a variance that can be negative.  任务 7：一个会算出负数的方差。"""

import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Tensor

FRAMES = 16
BLOCK_SIZE = 256


def arrangement(frames, output):
    """Give each block BLOCK_SIZE pixels, in all the frames.  每个线程块负责所有帧中的 BLOCK_SIZE 个像素。"""
    return frames.tile((FRAMES, BLOCK_SIZE)).squeeze(0), output.tile((BLOCK_SIZE,))


def application(frames, output):
    """Compute the variance down each column of a tile.  求分块中每一列的方差。"""
    # Step 1. Run tilecamp.debug with values=normal and with values=ramp. Which pixels go wrong?
    #         分别用 values=normal 和 values=ramp 运行 tilecamp.debug。哪些像素出了错？
    # Step 2. Read the wrong values themselves. How many of their digits mean anything?
    #         看看那些错误的值本身。它们还剩几位有效数字？
    # Step 3. The algebra is right. Find a form of it that float32 can compute.
    #         公式在数学上没有错。请把它改写成 float32 也能算准的形式。
    count = frames.shape[0]
    mean = ntl.sum(frames, 0) / count
    ### BEGIN SOLUTION
    # Subtracting first leaves small numbers, whose squares keep all the digits that matter.
    # 先相减，剩下的数很小，它们的平方就能保住所有重要的有效数字。
    deviations = frames - mean[None, :]
    output = ntl.sum(deviations * deviations, 0) / count
    ### STUDENTS GET
    # mean_square = ntl.sum(frames * frames, 0) / count
    # output = mean_square - mean * mean
    ### END SOLUTION


kernel = ninetoothed.make(arrangement, application, (Tensor(2), Tensor(1)), num_warps=4)


def nt_mend_noise(frames):
    """Return each pixel's variance over a camera's 16 frames. frames is float32, of shape (16, N).

    相机连拍 16 帧，返回每个像素在这 16 帧中的方差。frames 是形状为 (16, N) 的 float32 张量。
    """
    output = torch.empty((frames.shape[1],), dtype=torch.float32, device=frames.device)
    kernel(frames, output)
    return output


# Budget: a tile is large enough to give a warp's 32 threads an element each. A block for each element loses
# points.
# 预算：分块要足够大，让线程束的 32 个线程各有一个元素可算。每个线程块只算一个元素会被扣分。
