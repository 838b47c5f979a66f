"""Causal attention, tuned for the H100.

A tile's two products are quick on the tensor cores, so the time goes to the softmax between them, and to
multiprocessors that stand idle. Here each warp group computes one tile's softmax while the tensor cores mix
the values of the tile before. The blocks are persistent, so the next queries load during the last product.
"""

import math
from typing import Any, NamedTuple

import tilelang
import tilelang.language as T
import torch

LOG2_E = 1.4426950408889634
MULTIPROCESSORS = 132
TILE = 128
ROWS = 64
"""Of one warp group."""
SECTION = 16
"""So many heads are in progress together. Their keys and values fit in the L2 cache."""
TURN = 8
"""Warp group g waits for the tensor cores at barrier TURN + g. The compiler's own have lower numbers."""
WHOLE_ROWS = T.GemmWarpPolicy.FullRow
"""Each warp takes 16 whole rows of both products, so its weights never leave its registers."""


class Ring(NamedTuple):
    """Two slots for tiles of keys, or of values. `count` is how many tiles went through before this one."""

    tiles: Any
    full: Any
    empty: Any

    def tile(self, count):
        return self.tiles[count & 1, :, :]

    def wait(self, count):
        return T.barrier_wait(self.full[count & 1], count >> 1 & 1)

    def release(self, count):
        return T.barrier_arrive(self.empty[count & 1])


class Plan(NamedTuple):
    """Which tiles of queries a block takes.

    Later queries see more keys. Tiles are numbered so that their lengths rise in one section of heads and
    fall in the next, and are dealt to the blocks from left to right and back. So all get the same work.
    """

    block: Any
    blocks: int
    section: int
    B: int
    H: int
    per_head: int

    def seat(self, turn):
        return self.block + turn % 2 * (self.blocks - 1 - 2 * self.block)

    def turns(self):
        tiles = self.B * self.H * self.per_head
        return tiles // self.blocks + T.int32(self.seat(tiles // self.blocks) < tiles % self.blocks)

    def work(self, turn):
        """The batch, the head, and the number of the tile within that head."""
        number = turn * self.blocks + self.seat(turn)
        part, rank = number // (self.section * self.per_head), number // self.section % self.per_head
        falls = (self.B * self.H // self.section - part) % 2
        head = part * self.section + number % self.section
        return head // self.H, head % self.H, rank + falls * (self.per_head - 1 - 2 * rank)


@T.macro
def load(source, ring, batch, head, tile, count):
    T.barrier_wait(ring.empty[count & 1], 1 - (count >> 1 & 1))
    rows = source[batch, head, tile * TILE : (tile + 1) * TILE, :]
    T.tma_copy(rows, ring.tile(count), barrier=ring.full[count & 1])
    T.barrier_arrive(ring.full[count & 1])


@T.macro
def produce(Q, K, V, upper, lower, q_full, q_empty, keys, values, plan):
    """It loads in the order of use: from the diagonal down to tile 0, with the keys one tile ahead."""
    count = T.alloc_var(T.int32, init=0)
    for turn in T.serial(plan.turns()):
        batch, head, tile = plan.work(turn)
        load(K, keys, batch, head, tile, count)
        T.barrier_wait(q_empty[0], 1 - turn % 2)
        T.tma_copy(Q[batch, head, tile * TILE : tile * TILE + ROWS, :], upper, barrier=q_full[0])
        T.tma_copy(Q[batch, head, tile * TILE + ROWS : (tile + 1) * TILE, :], lower, barrier=q_full[0])
        T.barrier_arrive(q_full[0])
        for step in T.serial(tile):
            load(K, keys, batch, head, tile - 1 - step, count + 1)
            load(V, values, batch, head, tile - step, count)
            count += 1
        load(V, values, batch, head, 0, count)
        count += 1


@T.macro
def scale_rows(mixed, factors):
    for i, d in T.Parallel(*mixed.shape):
        mixed[i, d] *= factors[i]


@T.macro
def consume(group, queries, result, output, q_full, q_empty, keys, values, plan):
    """One warp group's 64 queries of each tile."""
    D = int(queries.shape[1])
    scale = LOG2_E * D**-0.5
    scores = T.alloc_fragment((ROWS, TILE), T.float32)
    weights = T.alloc_fragment((ROWS, TILE), T.float16)
    mixed = T.alloc_fragment((ROWS, D), T.float32)
    row_max = T.alloc_fragment((ROWS,), T.float32)
    row_sum = T.alloc_fragment((ROWS,), T.float32)
    old_max = T.alloc_fragment((ROWS,), T.float32)
    shrink = T.alloc_fragment((ROWS,), T.float32)
    tile_sum = T.alloc_fragment((ROWS,), T.float32)
    count = T.alloc_var(T.int32, init=0)
    moved = T.alloc_var(T.int32, init=0)
    T.inc_max_nreg(240)
    if group == 1:
        T.named_barrier_arrive(TURN, 256)

    for turn in T.serial(plan.turns()):
        batch, head, tile = plan.work(turn)

        # Only the tile on the diagonal has keys to hide. Those past the end of K are among them.
        T.barrier_wait(q_full[0], turn % 2)
        keys.wait(count)
        T.gemm(queries, keys.tile(count), scores, transpose_B=True, clear_accum=True, policy=WHOLE_ROWS)
        keys.release(count)
        for i, j in T.Parallel(ROWS, TILE):
            scores[i, j] = T.if_then_else(j <= group * ROWS + i, scores[i, j], -T.infinity(T.float32))
        T.reduce_max(scores, row_max, dim=1)
        # Multiplied out, a score costs one fused multiply-add: the second product is the row's.
        for i, j in T.Parallel(ROWS, TILE):
            scores[i, j] = T.exp2(scores[i, j] * scale - row_max[i] * scale)
        T.reduce_sum(scores, row_sum, dim=1)
        T.copy(scores, weights)
        T.clear(mixed)

        for _ in T.serial(tile):
            # Start the next tile's scores, and the mixing of this tile's values. The groups take turns.
            keys.wait(count + 1)
            T.sync_threads(TURN + group, 256)
            T.wgmma_gemm(
                queries, keys.tile(count + 1), scores, transpose_B=True, clear_accum=True, policy=WHOLE_ROWS
            )
            values.wait(count)
            T.wgmma_gemm(weights, values.tile(count), mixed, policy=WHOLE_ROWS)
            T.named_barrier_arrive(TURN + 1 - group, 256)

            # The scores are ready first. The compiler moves no arithmetic on a fragment across its fence.
            T.wait_wgmma(1)
            T.warpgroup_fence_operand(scores, num_regs=TILE // 2)
            keys.release(count + 1)
            T.copy(row_max, old_max)
            T.reduce_max(scores, row_max, dim=1, clear=False)
            # A maximum that has grown only a little is left as it was: weights up to 256 do no harm.
            moved = 0
            for i in T.Parallel(ROWS):
                row_max[i] = T.if_then_else(row_max[i] - old_max[i] > 8 / scale, row_max[i], old_max[i])
                moved |= T.int32(row_max[i] != old_max[i])
            for i in T.Parallel(ROWS):
                shrink[i] = T.exp2((old_max[i] - row_max[i]) * scale)
            for i, j in T.Parallel(ROWS, TILE):
                scores[i, j] = T.exp2(scores[i, j] * scale - row_max[i] * scale)
            T.reduce_sum(scores, tile_sum, dim=1)
            for i in T.Parallel(ROWS):
                row_sum[i] = row_sum[i] * shrink[i] + tile_sum[i]

            # The assembler would move the next wait above the softmax, but not across a loop. Waiting
            # for a barrier is a loop, and this one is already open.
            T.warpgroup_fence_operand(scores, num_regs=TILE // 2)
            T.warpgroup_fence_operand(row_sum, num_regs=2)
            values.wait(count)
            T.wait_wgmma(0)
            values.release(count)
            T.warpgroup_fence_operand(mixed, num_regs=D // 2)
            T.copy(scores, weights)
            if T.any_sync(moved != 0):
                scale_rows(mixed, shrink)
            count += 1

        T.barrier_arrive(q_empty[0])
        values.wait(count)
        T.gemm(weights, values.tile(count), mixed, policy=WHOLE_ROWS)
        values.release(count)
        count += 1

        for i in T.Parallel(ROWS):
            shrink[i] = 1 / row_sum[i]
        scale_rows(mixed, shrink)
        first = tile * TILE + group * ROWS
        T.copy(mixed, result)
        T.copy(result, output[batch, head, first : first + ROWS, :])


# With fast math, exp2 is one instruction, without the steps that keep subnormal results.
@tilelang.jit(pass_configs={"tl.enable_fast_math": True, "tl.disable_warp_specialized": True})
def by_hand(Q, K, V, blocks: int, section: int):
    B, H, S, D = T.const("B, H, S, D")
    Q: T.Tensor((B, H, S, D), T.float16)
    K: T.Tensor((B, H, S, D), T.float16)
    V: T.Tensor((B, H, S, D), T.float16)
    output = T.empty((B, H, S, D), T.float16)

    with T.Kernel(blocks, threads=384) as block:
        upper = T.alloc_shared((ROWS, D), T.float16)
        lower = T.alloc_shared((ROWS, D), T.float16)
        upper_result = T.alloc_shared((ROWS, D), T.float16)
        lower_result = T.alloc_shared((ROWS, D), T.float16)
        k_tiles = T.alloc_shared((2, TILE, D), T.float16)
        v_tiles = T.alloc_shared((2, TILE, D), T.float16)
        q_full = T.alloc_barrier([32])
        k_full = T.alloc_barrier([32, 32])
        v_full = T.alloc_barrier([32, 32])
        q_empty = T.alloc_barrier([256])
        k_empty = T.alloc_barrier([256, 256])
        v_empty = T.alloc_barrier([256, 256])
        keys, values = Ring(k_tiles, k_full, k_empty), Ring(v_tiles, v_full, v_empty)
        plan = Plan(block, blocks, section, B, H, tilelang.cdiv(S, TILE))

        thread = T.get_thread_binding()
        if thread < 128:
            consume(0, upper, upper_result, output, q_full, q_empty, keys, values, plan)
        elif thread < 256:
            consume(1, lower, lower_result, output, q_full, q_empty, keys, values, plan)
        else:
            # Three warp groups start with 168 registers a thread. The producer gives most of its own away.
            T.dec_max_nreg(24)
            if thread < 256 + 32:
                produce(Q, K, V, upper, lower, q_full, q_empty, keys, values, plan)

    return output


@tilelang.jit(pass_configs={"tl.enable_fast_math": True})
def with_any_tiles(Q, K, V, BLOCK_M: int, BLOCK_N: int):
    """The compiler's own pipeline, for other tiles and other GPUs. A block takes BLOCK_M queries."""
    B, H, S, D = T.const("B, H, S, D")
    Q: T.Tensor((B, H, S, D), T.float16)
    K: T.Tensor((B, H, S, D), T.float16)
    V: T.Tensor((B, H, S, D), T.float16)
    output = T.empty((B, H, S, D), T.float16)

    query_tiles = T.ceildiv(S, BLOCK_M)

    # Blocks start in the order of the grid, first axis fastest. The last queries see the most keys, so
    # every head's longest block starts first, and the short ones fill the gaps at the end.
    with T.Kernel(H, query_tiles, B, threads=2 * BLOCK_M) as (head, rank, batch):
        first_query = (query_tiles - 1 - rank) * BLOCK_M
        scale = LOG2_E * D**-0.5

        queries = T.alloc_shared((BLOCK_M, D), T.float16)
        keys = T.alloc_shared((BLOCK_N, D), T.float16)
        values = T.alloc_shared((BLOCK_N, D), T.float16)
        scores = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        weights = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float16)
        mixed = T.alloc_fragment((BLOCK_M, D), T.float32)
        row_max = T.alloc_fragment((BLOCK_M,), T.float32)
        row_sum = T.alloc_fragment((BLOCK_M,), T.float32)
        old_max = T.alloc_fragment((BLOCK_M,), T.float32)
        shrink = T.alloc_fragment((BLOCK_M,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_M,), T.float32)

        T.copy(Q[batch, head, first_query : first_query + BLOCK_M, :], queries)
        T.fill(row_max, -T.infinity(T.float32))
        T.clear(row_sum)
        T.clear(mixed)

        # One stage is enough: the next keys load during the softmax, and the next values during the
        # next scores. A group of 128 threads does its softmax while the other has the tensor cores.
        visible_keys = T.min(first_query + BLOCK_M, S)
        for step in T.Pipelined(T.ceildiv(visible_keys, BLOCK_N), num_stages=1):
            first_key = step * BLOCK_N
            T.copy(K[batch, head, first_key : first_key + BLOCK_N, :], keys)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=WHOLE_ROWS)

            # Only a tile on the diagonal has keys to hide. Those past the end of K are among them.
            if first_key + BLOCK_N - 1 > first_query:
                for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                    seen = first_key + j <= first_query + i
                    scores[i, j] = T.if_then_else(seen, scores[i, j], -T.infinity(T.float32))

            T.copy(row_max, old_max)
            T.reduce_max(scores, row_max, dim=1, clear=False)
            for i in T.Parallel(BLOCK_M):
                shrink[i] = T.exp2((old_max[i] - row_max[i]) * scale)
            # Multiplied out, a score costs one fused multiply-add: the second product is the row's.
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                scores[i, j] = T.exp2(scores[i, j] * scale - row_max[i] * scale)
            T.reduce_sum(scores, tile_sum, dim=1)
            T.copy(scores, weights)

            for i, d in T.Parallel(BLOCK_M, D):
                mixed[i, d] *= shrink[i]
            T.copy(V[batch, head, first_key : first_key + BLOCK_N, :], values)
            T.gemm(weights, values, mixed, policy=WHOLE_ROWS)
            for i in T.Parallel(BLOCK_M):
                row_sum[i] = row_sum[i] * shrink[i] + tile_sum[i]

        for i, d in T.Parallel(BLOCK_M, D):
            mixed[i, d] /= row_sum[i]

        # The result leaves in whole rows, through the queries' buffer. T.gemm had that one laid out
        # to avoid bank conflicts, which a new buffer of this shape would not be.
        T.copy(mixed, queries)
        T.copy(queries, output[batch, head, first_query : first_query + BLOCK_M, :])

    return output


def tl_causal_attention(Q, K, V, BLOCK_M, BLOCK_N):
    """Return attention in which query i sees keys 0 to i."""
    B, H, S, D = Q.shape
    is_hopper = Q.is_cuda and torch.cuda.get_device_capability(Q.device) == (9, 0)
    if not is_hopper or {BLOCK_M, BLOCK_N, D} != {TILE}:
        return with_any_tiles(Q, K, V, BLOCK_M=BLOCK_M, BLOCK_N=BLOCK_N)
    blocks = min(B * H * tilelang.cdiv(S, TILE), MULTIPROCESSORS)
    return by_hand(Q, K, V, blocks=blocks, section=math.gcd(B * H, SECTION))
