"""Task 8: from a spectrum to decibels.  任务 8：把频谱换算成分贝。"""

import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Tensor

BLOCK_SIZE = 1024

# Step 1. Run tilecamp.profile. Add up the bytes of every launch, and compare them with the least.
#         运行 tilecamp.profile。把各次启动的字节数加起来，和理论最小值比一比。
# Step 2. Get rid of the difference, without changing the result.
#         在不改变结果的前提下，把多出来的部分省掉。


def arrangement(*tensors):
    """Cut any number of vectors into matching tiles.  把任意多个向量切成一一对应的分块。"""
    return tuple(tensor.tile((BLOCK_SIZE,)) for tensor in tensors)


### BEGIN SOLUTION
def application(real, imag, output):
    # The power and its floor live in registers: 12 bytes an element go through memory, in place of 28.
    # 功率和取下限之后的值都留在寄存器里：每个元素的访存量是 12 字节，而不是 28 字节。
    power = real * real + imag * imag
    audible = ntl.maximum(power, 1e-10)
    output = 4.342944819032518 * ntl.log(audible)


kernel = ninetoothed.make(arrangement, application, (Tensor(1), Tensor(1), Tensor(1)), num_warps=4)
### STUDENTS GET
# def to_power(real, imag, output):
#     output = real * real + imag * imag
#
#
# def to_audible(power, output):
#     output = ntl.maximum(power, 1e-10)
#
#
# def to_decibels(audible, output):
#     output = 4.342944819032518 * ntl.log(audible)  # 10 / ln(10)
#
#
# power_kernel = ninetoothed.make(arrangement, to_power, (Tensor(1), Tensor(1), Tensor(1)), num_warps=4)
# audible_kernel = ninetoothed.make(arrangement, to_audible, (Tensor(1), Tensor(1)), num_warps=4)
# decibels_kernel = ninetoothed.make(arrangement, to_decibels, (Tensor(1), Tensor(1)), num_warps=4)
### END SOLUTION


def nt_speed_decibels(real, imag):
    """Return 10 log10(max(real² + imag², 1e-10)) for float32 vectors of any length.

    返回 10 log10(max(real² + imag², 1e-10))。real、imag 是任意长度的 float32 向量。
    """
    output = torch.empty_like(real)
    ### BEGIN SOLUTION
    kernel(real, imag, output)
    ### STUDENTS GET
    # power = torch.empty_like(real)
    # audible = torch.empty_like(real)
    # power_kernel(real, imag, power)
    # audible_kernel(power, audible)
    # decibels_kernel(audible, output)
    ### END SOLUTION
    return output


# Budget: one launch, and at most 1.1 times the least bytes. A tile must give a warp's 32 threads an element
# each.
# 预算：只启动一次内核，访存量不超过理论最小值的 1.1 倍；分块要让线程束的 32 个线程各有一个元素可算。
