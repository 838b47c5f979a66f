"""The simulator's peer: vector add compiled and run on TileLang's own `c` target, with no cache.

Run as a script, it does the five listed sizes, as a course without a simulator would.
"""

import os

os.environ["TILELANG_DISABLE_CACHE"] = "1"
os.environ["TILELANG_PRINT_ON_COMPILATION"] = "0"

import tilelang
import tilelang.language as T
import torch

SIZES = (1, 127, 1024, 100003, 1048576)
BLOCK_N = 1024


def compile_and_run(n: int) -> None:
    @T.prim_func
    def add(A: T.Tensor((n,), "float16"), B: T.Tensor((n,), "float16"), C: T.Tensor((n,), "float16")):
        with T.Kernel(T.ceildiv(n, BLOCK_N), threads=128) as block:
            for i in T.Parallel(BLOCK_N):
                C[block * BLOCK_N + i] = A[block * BLOCK_N + i] + B[block * BLOCK_N + i]

    lhs, rhs, output = (torch.randn(n, dtype=torch.float16) for _ in range(3))
    tilelang.compile(add, target="c")(lhs, rhs, output)
    torch.testing.assert_close(output, lhs + rhs)


if __name__ == "__main__":
    for size in SIZES:
        compile_and_run(size)
