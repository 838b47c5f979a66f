"""TileLang kernels like those of the course."""

import tilelang
import tilelang.language as T


@tilelang.jit
def add(A, B, size: int, threads: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    with T.Kernel(T.ceildiv(N, size), threads=threads) as block:
        for i in T.Parallel(size):
            C[block * size + i] = A[block * size + i] + B[block * size + i]
    return C


@tilelang.jit
def transpose(A, rows: int, columns: int, threads: int):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, columns), T.ceildiv(M, rows), threads=threads) as (x, y):
        for i, j in T.Parallel(rows, columns):
            B[x * columns + j, y * rows + i] = A[y * rows + i, x * columns + j]
    return B


@tilelang.jit
def softmax(A, rows: int, columns: int, threads: int):
    """Two passes over each row: its running maximum and sum, and then the quotients."""
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, rows), threads=threads) as block:
        x = T.alloc_fragment((rows, columns), T.float32)
        before = T.alloc_fragment((rows,), T.float32)
        peak = T.alloc_fragment((rows,), T.float32)
        added = T.alloc_fragment((rows,), T.float32)
        total = T.alloc_fragment((rows,), T.float32)
        T.fill(peak, -1e30)
        T.clear(total)
        for step in T.serial(N // columns):
            T.copy(A[block * rows, step * columns], x)
            T.copy(peak, before)
            T.reduce_max(x, peak, dim=1, clear=False)
            for i, j in T.Parallel(rows, columns):
                x[i, j] = T.exp(x[i, j] - peak[i])
            T.reduce_sum(x, added, dim=1)
            for i in T.Parallel(rows):
                total[i] = total[i] * T.exp(before[i] - peak[i]) + added[i]
        for step in T.serial(N // columns):
            T.copy(A[block * rows, step * columns], x)
            for i, j in T.Parallel(rows, columns):
                x[i, j] = T.exp(x[i, j] - peak[i]) / total[i]
            T.copy(x, B[block * rows, step * columns])
    return B


@tilelang.jit
def rms_norm(A, W, rows: int, columns: int, threads: int):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.bfloat16)
    W: T.Tensor((N,), T.bfloat16)
    B = T.empty((M, N), T.bfloat16)
    with T.Kernel(T.ceildiv(M, rows), threads=threads) as block:
        x = T.alloc_fragment((rows, columns), T.float32)
        squares = T.alloc_fragment((rows, columns), T.float32)
        scale = T.alloc_fragment((rows,), T.float32)
        T.clear(squares)
        for step in T.serial(N // columns):
            T.copy(A[block * rows, step * columns], x)
            for i, j in T.Parallel(rows, columns):
                squares[i, j] += x[i, j] * x[i, j]
        T.reduce_sum(squares, scale, dim=1)
        for i in T.Parallel(rows):
            scale[i] = T.rsqrt(scale[i] / N + 1e-6)
        for step in T.serial(N // columns):
            T.copy(A[block * rows, step * columns], x)
            for i, j in T.Parallel(rows, columns):
                B[block * rows + i, step * columns + j] = x[i, j] * scale[i] * W[step * columns + j]
    return B


@tilelang.jit
def gemm(A, B, rows: int, columns: int, depth: int, threads: int, stages: int):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, columns), T.ceildiv(M, rows), threads=threads) as (x, y):
        left = T.alloc_shared((rows, depth), T.float16)
        right = T.alloc_shared((depth, columns), T.float16)
        product = T.alloc_fragment((rows, columns), T.float32)
        T.clear(product)
        for k in T.Pipelined(T.ceildiv(K, depth), num_stages=stages):
            T.copy(A[y * rows, k * depth], left)
            T.copy(B[k * depth, x * columns], right)
            T.gemm(left, right, product)
        T.copy(product, C[y * rows, x * columns])
    return C
