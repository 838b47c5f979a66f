"""Answers to the exercises on training in other styles than the references', as bodies for their stubs."""

ROWS_OF_THE_LESSON = """
    blocks = T.ceildiv(M, BLOCK_M)
    parts = T.alloc_global((2, blocks, N), T.float32)
    with T.Kernel(blocks, threads=128) as block:
        WIDTH = tilelang.next_power_of_2(N)
        kept = T.alloc_fragment((WIDTH,), T.float32)
        u = T.alloc_fragment((WIDTH,), T.float32)
        g = T.alloc_fragment((WIDTH,), T.float32)
        gu = T.alloc_fragment((WIDTH,), T.float32)
        down_weight = T.alloc_fragment((WIDTH,), T.float32)
        down_bias = T.alloc_fragment((WIDTH,), T.float32)
        g_sum = T.alloc_fragment((1,), T.float32)
        gu_sum = T.alloc_fragment((1,), T.float32)
        T.copy(weight[0:WIDTH], kept)
        T.clear(down_weight)
        T.clear(down_bias)
        for step in T.serial(BLOCK_M):
            row = block * BLOCK_M + step
            for j in T.Parallel(WIDTH):
                u[j] = (input[row, j] - mean[row]) * rstd[row]
                grad = grad_output[row, j]
                g[j] = grad * kept[j]
                gu[j] = g[j] * u[j]
                down_weight[j] += grad * u[j]
                down_bias[j] += grad
            T.reduce_sum(g, g_sum, dim=0)
            T.reduce_sum(gu, gu_sum, dim=0)
            for j in T.Parallel(WIDTH):
                grad_input[row, j] = (g[j] - g_sum[0] / N - u[j] * gu_sum[0] / N) * rstd[row]
        T.copy(down_weight, parts[0, block, 0:WIDTH])
        T.copy(down_bias, parts[1, block, 0:WIDTH])

    with T.Kernel(T.ceildiv(N, 128), threads=128) as strip:
        for_weight = T.alloc_fragment((128,), T.float32)
        for_bias = T.alloc_fragment((128,), T.float32)
        T.clear(for_weight)
        T.clear(for_bias)
        for part in T.serial(blocks):
            for j in T.Parallel(128):
                for_weight[j] += parts[0, part, strip * 128 + j]
                for_bias[j] += parts[1, part, strip * 128 + j]
        T.copy(for_weight, grad_weight[strip * 128])
        T.copy(for_bias, grad_bias[strip * 128])
"""

LOSS_OF_THE_LESSON = """
    with T.Kernel(M, threads=128) as token:
        T.annotate_safe_value({logits: -T.infinity(T.bfloat16)})
        tile = T.alloc_fragment((BLOCK_V,), T.float32)
        largest = T.alloc_fragment((1,), T.float32)
        before = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.fill(largest, -T.infinity(T.float32))
        T.clear(total)
        for step in T.serial(T.ceildiv(V, BLOCK_V)):
            T.copy(logits[token, step * BLOCK_V], tile)
            T.copy(largest, before)
            T.reduce_max(tile, largest, dim=0, clear=False)
            total[0] *= T.exp(before[0] - largest[0])
            for j in T.Parallel(BLOCK_V):
                tile[j] = T.exp(tile[j] - largest[0])
            T.reduce_sum(tile, total, dim=0, clear=False)
        word = targets[token]
        if word < 0:
            losses[token] = 0
            for j in T.Parallel(V):
                grad_logits[token, j] = 0
        else:
            losses[token] = largest[0] + T.log(total[0]) - logits[token, word]
            for step in T.serial(T.ceildiv(V, BLOCK_V)):
                T.copy(logits[token, step * BLOCK_V], tile)
                for j in T.Parallel(BLOCK_V):
                    wanted = T.if_then_else(step * BLOCK_V + j == word, 1.0, 0.0)
                    tile[j] = scale * (T.exp(tile[j] - largest[0]) / total[0] - wanted)
                T.copy(tile, grad_logits[token, step * BLOCK_V])
"""

LOSS_BY_ONE_THREAD = """
    with T.Kernel(M, threads=1) as token:
        largest = T.alloc_var(T.float32, init=-1e30)
        total = T.alloc_var(T.float32, init=0.0)
        for j in T.serial(V):
            logit = T.cast(logits[token, j], T.float32)
            total = total * T.exp(largest - T.max(largest, logit)) + T.exp(logit - T.max(largest, logit))
            largest = T.max(largest, logit)
        word, logsumexp = targets[token], largest + T.log(total)
        losses[token] = T.if_then_else(word < 0, 0, logsumexp - logits[token, word])
        for j in T.serial(V):
            share = T.exp(logits[token, j] - logsumexp) - T.if_then_else(j == word, 1.0, 0.0)
            grad_logits[token, j] = T.if_then_else(word < 0, 0, scale * share)
"""

ONE_WALK_WITH_ATOMICS = """
    rows = T.GemmWarpPolicy.FullRow
    delta = T.alloc_global((B, H, S), T.float32)
    wide = T.alloc_global((B, H, S, D), T.float32)
    with T.Kernel(S, H, B, threads=32) as (i, h, b):
        terms = T.alloc_fragment((D,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        for d in T.Parallel(D):
            terms[d] = T.cast(grad_output[b, h, i, d], T.float32) * output[b, h, i, d]
            wide[b, h, i, d] = 0
        T.reduce_sum(terms, total, dim=0)
        delta[b, h, i] = total[0]

    with T.Kernel(T.ceildiv(S, BLOCK_M), H, B, threads=2 * BLOCK_M) as (block, h, b):
        first = block * BLOCK_M
        k = T.alloc_shared((BLOCK_M, D), T.float16)
        v = T.alloc_shared((BLOCK_M, D), T.float16)
        q = T.alloc_shared((BLOCK_N, D), T.float16)
        g = T.alloc_shared((BLOCK_N, D), T.float16)
        r = T.alloc_shared((BLOCK_M, BLOCK_N), T.float16)
        p = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        short_p = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float16)
        grad_p = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        for_q = T.alloc_fragment((BLOCK_N, D), T.float32)
        for_k = T.alloc_fragment((BLOCK_M, D), T.float32)
        for_v = T.alloc_fragment((BLOCK_M, D), T.float32)
        T.copy(K[b, h, first : first + BLOCK_M, :], k)
        T.copy(V[b, h, first : first + BLOCK_M, :], v)
        T.clear(for_k)
        T.clear(for_v)
        for step in T.serial(T.ceildiv(S, BLOCK_N)):
            at = step * BLOCK_N
            T.copy(Q[b, h, at : at + BLOCK_N, :], q)
            T.copy(grad_output[b, h, at : at + BLOCK_N, :], g)
            T.gemm(k, q, p, transpose_B=True, clear_accum=True, policy=rows)
            T.gemm(v, g, grad_p, transpose_B=True, clear_accum=True, policy=rows)
            for j, i in T.Parallel(BLOCK_M, BLOCK_N):
                weight = T.exp(p[j, i] * D**-0.5 - logsumexp[b, h, at + i])
                short_p[j, i] = T.if_then_else(first + j < S, weight, 0)
                r[j, i] = short_p[j, i] * (grad_p[j, i] - delta[b, h, at + i]) * D**-0.5
            T.gemm(short_p, g, for_v, policy=rows)
            T.gemm(r, q, for_k, policy=rows)
            T.gemm(r, k, for_q, transpose_A=True, clear_accum=True)
            for i, d in T.Parallel(BLOCK_N, D):
                T.atomic_add(wide[b, h, at + i, d], for_q[i, d])
        T.copy(for_k, grad_K[b, h, first : first + BLOCK_M, :])
        T.copy(for_v, grad_V[b, h, first : first + BLOCK_M, :])

    with T.Kernel(S, H, B, threads=32) as (query, h, b):
        for d in T.Parallel(D):
            grad_Q[b, h, query, d] = wide[b, h, query, d]
"""
