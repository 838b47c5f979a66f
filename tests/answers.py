"""Pieces that answers to tl_add are put together from."""

import textwrap

HEADER = "import torch\nimport tilelang\nimport tilelang.language as T\n"

EAGER = """
@tilelang.jit
def add(A, B, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        for i in T.Parallel(BLOCK_N):
            at = block * BLOCK_N + i
            C[at] = A[at] + B[at]
    return C
"""

FACTORY = """
def make(N, BLOCK_N, threads=128):
    @T.prim_func
    def main(A: T.Tensor((N,), "float16"), B: T.Tensor((N,), "float16"), C: T.Tensor((N,), "float16")):
        with T.Kernel(T.ceildiv(N, BLOCK_N), threads=threads) as block:
            for i in T.Parallel(BLOCK_N):
                C[block * BLOCK_N + i] = A[block * BLOCK_N + i] + B[block * BLOCK_N + i]

    return main
"""


def wrapping(body, before="", kernels=EAGER + FACTORY):
    """An answer whose tl_add_1d has this body, and may call `add` or `make`."""
    function = "def tl_add_1d(A, B, BLOCK_N):\n" + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return f"{HEADER}{kernels}\n{textwrap.dedent(before)}\n{function}\n"


def kernel(*edits):
    """The plain kernel as an answer, after (old, new) replacements."""
    source = HEADER + EAGER.replace("def add(", "def tl_add_1d(")
    for old, new in edits:
        assert old in source, old
        source = source.replace(old, new)
    return source


RIGHT = "return add(A, B, BLOCK_N=BLOCK_N)"
STORE = "C[at] = A[at] + B[at]"
GRID = "T.ceildiv(N, BLOCK_N)"
