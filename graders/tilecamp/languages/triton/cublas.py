"""Triton's binding of cuBLAS, for the stand-in GPU. Its tutorials compare their kernels with it."""

from typing import Any

import torch
from triton._C.libtriton import nvidia


class CublasLt:
    """As in the real one, the second operand is given transposed, and the sums are in float32."""

    def __init__(self, workspace: Any) -> None:
        """PyTorch needs none."""

    def matmul(self, a: Any, b: Any, result: Any) -> None:
        result.copy_(torch.matmul(a.float(), b.float().T))

    def gemm(self, a: Any, b: Any, addend: Any, result: Any, alpha: float, beta: float) -> None:
        result.copy_(torch.addmm(addend.float(), a.float(), b.float().T, alpha=alpha, beta=beta))


def offer_cublas() -> None:
    nvidia.cublas.CublasLt = CublasLt
