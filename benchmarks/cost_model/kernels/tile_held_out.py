"""TileLang kernels that only test the model."""

import tilelang
import tilelang.language as T


@tilelang.jit
def layer_norm(A, rows: int, columns: int, threads: int):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float16)
    with T.Kernel(T.ceildiv(M, rows), threads=threads) as block:
        x = T.alloc_fragment((rows, columns), T.float32)
        first = T.alloc_fragment((rows,), T.float32)
        second = T.alloc_fragment((rows,), T.float32)
        T.clear(first)
        T.clear(second)
        for step in T.serial(N // columns):
            T.copy(A[block * rows, step * columns], x)
            T.reduce_sum(x, first, dim=1, clear=False)
            for i, j in T.Parallel(rows, columns):
                x[i, j] *= x[i, j]
            T.reduce_sum(x, second, dim=1, clear=False)
        for i in T.Parallel(rows):
            first[i] /= N
            second[i] = T.rsqrt(second[i] / N - first[i] * first[i])
        for step in T.serial(N // columns):
            T.copy(A[block * rows, step * columns], x)
            for i, j in T.Parallel(rows, columns):
                B[block * rows + i, step * columns + j] = (x[i, j] - first[i]) * second[i]
    return B


@tilelang.jit
def bias_relu(A, bias, rows: int, columns: int, threads: int):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    bias: T.Tensor((N,), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, columns), T.ceildiv(M, rows), threads=threads) as (x, y):
        for i, j in T.Parallel(rows, columns):
            row, column = y * rows + i, x * columns + j
            B[row, column] = T.max(A[row, column] + bias[column], 0)
    return B


@tilelang.jit
def staged_transpose(A, rows: int, columns: int, threads: int):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float16)
    B = T.empty((N, M), T.float16)
    with T.Kernel(T.ceildiv(N, columns), T.ceildiv(M, rows), threads=threads) as (x, y):
        tile = T.alloc_shared((rows, columns), T.float16)
        T.copy(A[y * rows, x * columns], tile)
        for j, i in T.Parallel(columns, rows):
            B[x * columns + j, y * rows + i] = tile[i, j]
    return B


@tilelang.jit
def gram(A, B, rows: int, columns: int, depth: int, threads: int, stages: int):
    """The transpose of A times B, in bfloat16."""
    M, N, K = T.const("M, N, K")
    A: T.Tensor((K, M), T.bfloat16)
    B: T.Tensor((K, N), T.bfloat16)
    C = T.empty((M, N), T.bfloat16)
    with T.Kernel(T.ceildiv(N, columns), T.ceildiv(M, rows), threads=threads) as (x, y):
        a = T.alloc_shared((depth, rows), T.bfloat16)
        b = T.alloc_shared((depth, columns), T.bfloat16)
        c = T.alloc_fragment((rows, columns), T.float32)
        T.clear(c)
        for k in T.Pipelined(K // depth, num_stages=stages):
            T.copy(A[k * depth, y * rows], a)
            T.copy(B[k * depth, x * columns], b)
            T.gemm(a, b, c, transpose_A=True)
        T.copy(c, C[y * rows, x * columns])
    return C
