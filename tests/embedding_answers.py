"""Answers to the deterministic embedding backward that differ in how order reaches their result."""

import textwrap

HEAD = """import tilelang
import tilelang.language as T


@tilelang.jit
def tl_embedding_backward_deterministic(weight, indices, grad_output, BLOCK_V: int, BLOCK_D: int):
    V, N, D = T.const("V, N, D")
    weight: T.Tensor((V, D), T.float32)
    indices: T.Tensor((N,), T.int32)
    grad_output: T.Tensor((N, D), T.float32)
    out = T.empty((V, D), T.float32)
"""

CLEAR = """
with T.Kernel(V) as row:
    for j in T.Parallel(D):
        out[row, j] = 0
"""

ORDER_DEPENDENT = {
    "atomics": (
        "T.atomic_add(out",
        CLEAR
        + """
with T.Kernel(N) as token:
    for j in T.Parallel(D):
        T.atomic_add(out[indices[token], j], grad_output[token, j])
""",
    ),
    "blocks that never meet in one statement": (
        "T.atomic_add(out",
        CLEAR
        + """
with T.Kernel(4) as block:
    for token in T.serial(N):
        if token % 4 == block:
            for j in T.Parallel(D):
                T.atomic_add(out[indices[token], j], grad_output[token, j])
""",
    ),
    "atomics on shared memory in one block": (
        "T.atomic_add(sums",
        """
with T.Kernel(V) as row:
    sums = T.alloc_shared((D,), T.float32)
    T.clear(sums)
    for token, j in T.Parallel(N, D):
        if indices[token] == row:
            T.atomic_add(sums[j], grad_output[token, j])
    T.copy(sums, out[row, 0:D])
""",
    ),
    "a list in order of arrival": (
        "return_prev=True",
        """
counts = T.alloc_global((V,), T.int32)
lists = T.alloc_global((V, N), T.int32)
with T.Kernel(V) as row:
    counts[row] = 0
with T.Kernel(N, threads=1) as token:
    place = T.atomic_add(counts[indices[token]], 1, return_prev=True)
    lists[indices[token], place] = token
with T.Kernel(V) as row:
    sums = T.alloc_fragment((D,), T.float32)
    T.clear(sums)
    for entry in T.serial(counts[row]):
        for j in T.Parallel(D):
            sums[j] += grad_output[lists[row, entry], j]
    T.copy(sums, out[row, 0:D])
""",
    ),
}

REPEATABLE = {
    "a plain walk over the tokens": """
with T.Kernel(T.ceildiv(V, BLOCK_V), T.ceildiv(D, BLOCK_D)) as (rows, columns):
    sums = T.alloc_shared((BLOCK_V, BLOCK_D), T.float32)
    T.clear(sums)
    for token in T.serial(N):
        row = indices[token] - rows * BLOCK_V
        if row >= 0 and row < BLOCK_V:
            for j in T.Parallel(BLOCK_D):
                sums[row, j] += grad_output[token, columns * BLOCK_D + j]
    T.copy(sums, out[rows * BLOCK_V, columns * BLOCK_D])
""",
    "atomics that one thread makes in order": CLEAR
    + """
with T.Kernel(T.ceildiv(D, 32), threads=32) as columns:
    for token in T.serial(N):
        for j in T.Parallel(32):
            T.atomic_add(out[indices[token], columns * 32 + j], grad_output[token, columns * 32 + j])
""",
    "integer atomics, whose order does not matter": """
whole = T.alloc_global((V, D), T.int64)
with T.Kernel(V) as row:
    for j in T.Parallel(D):
        whole[row, j] = 0
with T.Kernel(N) as token:
    for j in T.Parallel(D):
        T.atomic_add(whole[indices[token], j], T.cast(grad_output[token, j] * 2.0**44, T.int64))
with T.Kernel(V) as row:
    for j in T.Parallel(D):
        out[row, j] = T.cast(whole[row, j], T.float32) / 2.0**44
""",
}


def answer(body):
    return HEAD + textwrap.indent(body, "    ") + "    return out\n"
