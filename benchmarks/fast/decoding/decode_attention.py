"""Attention for one token: one launch for a short cache, and deeper pipelines for a long one."""

import tilelang
import tilelang.language as T


@tilelang.jit
def attend_to_parts(Q, K, V, positions, PARTS: int):
    """Let each block attend to one part of one group's keys. Return what `join_parts` needs."""
    B, G, P, S, D = T.const("B, G, P, S, D")
    Q: T.Tensor((B, G, P, D), T.bfloat16)
    K: T.Tensor((B, G, S, D), T.bfloat16)
    V: T.Tensor((B, G, S, D), T.bfloat16)
    positions: T.Tensor((B,), T.int32)

    maxima = T.empty((B, G, P, PARTS), T.float32)
    sums = T.empty((B, G, P, PARTS), T.float32)
    mixes = T.empty((B, G, P, PARTS, D), T.float32)
    # The queries fill only P rows of the tile. The tensor cores have time to spare: memory is the limit.
    ROWS = 64
    whole_rows = T.GemmWarpPolicy.FullRow

    with T.Kernel(PARTS, G, B, threads=128) as (part, group, batch):
        BLOCK_N = 128
        scale = D**-0.5 * 1.4426950408889634
        queries = T.alloc_shared((ROWS, D), T.bfloat16)
        keys = T.alloc_shared((BLOCK_N, D), T.bfloat16)
        values = T.alloc_shared((BLOCK_N, D), T.bfloat16)
        scores = T.alloc_fragment((ROWS, BLOCK_N), T.float32)
        weights = T.alloc_fragment((ROWS, BLOCK_N), T.bfloat16)
        old_max = T.alloc_fragment((ROWS,), T.float32)
        shrink = T.alloc_fragment((ROWS,), T.float32)
        tile_sum = T.alloc_fragment((ROWS,), T.float32)
        row_max = T.alloc_fragment((ROWS,), T.float32)
        row_sum = T.alloc_fragment((ROWS,), T.float32)
        mixed = T.alloc_fragment((ROWS, D), T.float32)

        # The parts share the tiles that hold keys now, and not the whole cache.
        length = positions[batch] + 1
        tiles = T.ceildiv(length, BLOCK_N)
        first_tile = tiles * part // PARTS
        own_tiles = tiles * (part + 1) // PARTS - first_tile

        T.copy(Q[batch, group, 0:ROWS, :], queries)
        T.fill(row_max, -T.infinity(T.float32))
        T.clear(row_sum)
        T.clear(mixed)

        for step in T.Pipelined(own_tiles, num_stages=3):
            first_key = (first_tile + step) * BLOCK_N
            T.copy(K[batch, group, first_key : first_key + BLOCK_N, :], keys)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=whole_rows)
            for i, j in T.Parallel(ROWS, BLOCK_N):
                scores[i, j] = T.if_then_else(
                    first_key + j < length, scores[i, j] * scale, -T.infinity(T.float32)
                )

            T.copy(row_max, old_max)
            T.reduce_max(scores, row_max, dim=1, clear=False)
            for i, j in T.Parallel(ROWS, BLOCK_N):
                scores[i, j] = T.exp2(scores[i, j] - row_max[i])
            T.reduce_sum(scores, tile_sum, dim=1)
            for i in T.Parallel(ROWS):
                shrink[i] = T.exp2(old_max[i] - row_max[i])
                row_sum[i] = row_sum[i] * shrink[i] + tile_sum[i]
            for i, d in T.Parallel(ROWS, D):
                mixed[i, d] *= shrink[i]

            T.copy(scores, weights)
            T.copy(V[batch, group, first_key : first_key + BLOCK_N, :], values)
            T.gemm(weights, values, mixed, policy=whole_rows)

        # A part with no keys stores a maximum of minus infinity, and so gets no weight later.
        for i in T.Parallel(ROWS):
            if i < P:
                maxima[batch, group, i, part] = row_max[i]
                sums[batch, group, i, part] = row_sum[i]
        for i, d in T.Parallel(ROWS, D):
            if i < P:
                mixes[batch, group, i, part, d] = mixed[i, d]

    return maxima, sums, mixes


@tilelang.jit
def join_parts(maxima, sums, mixes):
    """Return the attention of each query, from the running results of its parts."""
    B, G, P, PARTS, D = T.const("B, G, P, PARTS, D")
    maxima: T.Tensor((B, G, P, PARTS), T.float32)
    sums: T.Tensor((B, G, P, PARTS), T.float32)
    mixes: T.Tensor((B, G, P, PARTS, D), T.float32)
    output = T.empty((B, G, P, D), T.bfloat16)

    with T.Kernel(P, G, B, threads=D) as (query, group, batch):
        T.pdl_trigger()
        T.pdl_sync()
        feature = T.get_thread_binding()
        largest = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        total = T.alloc_var(T.float32, init=0.0)
        mixed = T.alloc_var(T.float32, init=0.0)
        for part in T.unroll(PARTS):
            largest = T.max(largest, maxima[batch, group, query, part])
        for part in T.unroll(PARTS):
            shrink = T.exp2(maxima[batch, group, query, part] - largest)
            total += sums[batch, group, query, part] * shrink
            mixed += mixes[batch, group, query, part, feature] * shrink
        output[batch, group, query, feature] = mixed / total

    return output


@tilelang.jit
def attend_at_once(Q, K, V, positions):
    """A block for each query, with all of a short cache in its registers. Only latency counts here."""
    B, G, P, S, D = T.const("B, G, P, S, D")
    Q: T.Tensor((B, G, P, D), T.bfloat16)
    K: T.Tensor((B, G, S, D), T.bfloat16)
    V: T.Tensor((B, G, S, D), T.bfloat16)
    positions: T.Tensor((B,), T.int32)
    output = T.empty((B, G, P, D), T.bfloat16)

    with T.Kernel(P, G, B, threads=256) as (query, group, batch):
        # LANES neighbouring threads share a key, and take 8 features each. Each warp is a part of its own.
        LANES, WARPS = int(D) // 8, 8
        KEYS = 256 // LANES
        TURNS, LANE_BITS = -(-int(S) // KEYS), LANES.bit_length() - 1
        asked = T.alloc_local((8,), T.bfloat16)
        keys = T.alloc_local((TURNS, 8), T.bfloat16)
        values = T.alloc_local((TURNS, 8), T.bfloat16)
        scores = T.alloc_local((TURNS,), T.float32)
        # The mix of 8 features, and then the sum of the weights.
        mixed = T.alloc_local((9,), T.float32)
        maxima = T.alloc_shared((WARPS,), T.float32)
        sums = T.alloc_shared((WARPS,), T.float32)
        mixes = T.alloc_shared((WARPS, D), T.float32)
        thread = T.get_thread_binding()
        first, key, warp = thread % LANES * 8, thread // LANES, thread // 32

        T.pdl_trigger()
        T.pdl_sync()
        # No address depends on the position, so all the loads are under way together.
        for turn in T.unroll(TURNS):
            for j in T.vectorized(8):
                keys[turn, j] = K[batch, group, turn * KEYS + key, first + j]
            for j in T.vectorized(8):
                values[turn, j] = V[batch, group, turn * KEYS + key, first + j]
        for j in T.vectorized(8):
            asked[j] = Q[batch, group, query, first + j]
        last = positions[batch]

        # Finite, so that a warp with no keys gets weights of 0 and not NaN.
        largest = T.alloc_var(T.float32, init=-1e30)
        for turn in T.unroll(TURNS):
            scores[turn] = 0
            for j in T.unroll(8):
                scores[turn] += T.cast(asked[j], T.float32) * T.cast(keys[turn, j], T.float32)
            for bit in T.unroll(LANE_BITS):
                scores[turn] += T.shfl_xor(scores[turn], 1 << bit)
            scaled = scores[turn] * (int(D) ** -0.5 * 1.4426950408889634)
            scores[turn] = T.if_then_else(turn * KEYS + key <= last, scaled, -T.infinity(T.float32))
            largest = T.max(largest, scores[turn])
        for bit in T.unroll(5 - LANE_BITS):
            largest = T.max(largest, T.shfl_xor(largest, LANES << bit))

        for j in T.unroll(9):
            mixed[j] = 0
        for turn in T.unroll(TURNS):
            weight = T.exp2(scores[turn] - largest)
            mixed[8] += weight
            for j in T.unroll(8):
                mixed[j] += weight * T.cast(values[turn, j], T.float32)
        for bit in T.unroll(5 - LANE_BITS):
            for j in T.unroll(9):
                mixed[j] += T.shfl_xor(mixed[j], LANES << bit)
        if thread % 32 < LANES:
            for j in T.unroll(8):
                mixes[warp, first + j] = mixed[j]
        if thread % 32 == 0:
            maxima[warp] = largest
            sums[warp] = mixed[8]
        T.sync_threads()

        if thread < D:
            total = T.alloc_var(T.float32, init=0.0)
            joined = T.alloc_var(T.float32, init=0.0)
            for part in T.unroll(WARPS):
                largest = T.max(largest, maxima[part])
            for part in T.unroll(WARPS):
                shrink = T.exp2(maxima[part] - largest)
                total += sums[part] * shrink
                joined += mixes[part, thread] * shrink
            output[batch, group, query, thread] = joined / total

    return output


def tl_decode_attention(Q, K, V, positions):
    B, G, S, D = K.shape
    if S * D <= 256 * 64:
        return attend_at_once(Q, K, V, positions)
    # A block fills a multiprocessor, and all blocks should run at once.
    parts = max(min(132 // (B * G), S // 128, 32), 1)
    return join_parts(*attend_to_parts(Q, K, V, positions, parts))
