"""PyTorch's ways to multiply matrices of 8-bit floats that have a scale for each block.

A has a scale for each 128 neighbours in a row, stored as K/128 by M. B has one for each 128 by 128.
"""

from typing import Any

GROUP = 128


def scaled_mm(lhs: Any, rhs: Any, lhs_scales: Any, rhs_scales: Any) -> Any:
    """cuBLAS, with this very scaling. It wants all but the first matrix stored column by column."""
    import torch

    return torch._scaled_mm(lhs, rhs.T, lhs_scales.T, rhs_scales.T, out_dtype=torch.bfloat16)


def by_torch(lhs: Any, rhs: Any, lhs_scales: Any, rhs_scales: Any) -> Any:
    """`scaled_mm` needs Hopper and CUDA 12.9. Elsewhere the inputs are widened first, which is slower."""
    import torch

    version = tuple(map(int, (torch.version.cuda or "0").split(".")))
    if lhs.is_cuda and torch.cuda.get_device_capability()[0] == 9 and version >= (12, 9):
        return scaled_mm(lhs, rhs, lhs_scales, rhs_scales)
    left = lhs.float() * lhs_scales.T.repeat_interleave(GROUP, 1)
    right = rhs.float() * rhs_scales.repeat_interleave(GROUP, 0).repeat_interleave(GROUP, 1)
    return left.bfloat16() @ right.bfloat16().T
