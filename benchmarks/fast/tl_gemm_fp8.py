"""The product of 8-bit floats with block scales, tuned for the H100.

Tensor cores take 8-bit tiles so fast that a tile of 128 by 128 waits for the L2 cache. So a block takes two
such tiles side by side, which share their rows of A. Each warp group goes at its own pace: while one scales
a product, the other has the tensor cores. The blocks are persistent, so the next loads run during a store.
"""

from typing import Any, NamedTuple

import tilelang
import tilelang.language as T
import torch

MULTIPROCESSORS = 132
GROUP = 128
ROWS = 64
"""Of one warp group."""
STAGES = 4
BAND = 16
PRODUCT = {"transpose_B": True, "clear_accum": True, "policy": T.GemmWarpPolicy.FullRow}


class Ring(NamedTuple):
    a: Any
    b: Any
    scales: Any
    """Those of the slot's rows of A."""
    full: Any
    empty: Any


class Plan(NamedTuple):
    """Which tiles of C a block takes, and in what order."""

    block: Any
    blocks: int
    rows: int
    columns: int
    """Like `rows`, counted in tiles."""
    groups: int

    def turns(self):
        return T.ceildiv(self.rows * self.columns - self.block, self.blocks)

    def tile(self, turn):
        """Tiles are numbered down the columns of a band of rows, so those in progress share inputs."""
        number = turn * self.blocks + self.block
        top = number // (BAND * self.columns) * BAND
        height = T.min(BAND, self.rows - top) if self.rows % BAND else BAND
        return top + (number - top * self.columns) % height, (number - top * self.columns) // height

    def slot(self, turn, group):
        """The slot of the ring for one step, and the parity of its lap."""
        step = turn * self.groups + group
        return step % STAGES, step // STAGES % 2


@T.macro
def produce(A, B, a_scales, ring, plan, BLOCK_M):
    for turn in T.serial(plan.turns()):
        row, column = plan.tile(turn)
        m, n = row * BLOCK_M, column * 2 * GROUP
        for group in T.serial(plan.groups):
            slot, parity = plan.slot(turn, group)
            k = group * GROUP
            T.barrier_wait(ring.empty[slot], 1 - parity)
            T.tma_copy(A[m : m + BLOCK_M, k : k + GROUP], ring.a[slot, :, :], barrier=ring.full[slot])
            T.tma_copy(B[n : n + 2 * GROUP, k : k + GROUP], ring.b[slot, :, :], barrier=ring.full[slot])
            T.tma_copy(a_scales[group, m : m + BLOCK_M], ring.scales[slot, :], barrier=ring.full[slot])
            T.barrier_arrive(ring.full[slot])


@T.macro
def consume(b_scales, C, ring, plan, BLOCK_M, first, c_tile):
    """One warp group's 64 rows, from row `first` of each tile. These three fragments take 192 registers."""
    product = T.alloc_fragment((ROWS, GROUP), T.float32)
    left = T.alloc_fragment((ROWS, GROUP), T.float32)
    right = T.alloc_fragment((ROWS, GROUP), T.float32)
    b_scale = T.alloc_local((2,), T.float32)
    left_scale = T.alloc_fragment((ROWS,), T.float32)
    right_scale = T.alloc_fragment((ROWS,), T.float32)
    if BLOCK_M > ROWS:
        T.inc_max_nreg(240)

    for turn in T.serial(plan.turns()):
        row, column = plan.tile(turn)
        top = row * BLOCK_M + first
        for side in T.unroll(2):
            b_scale[side] = b_scales[2 * column + side, 0]
        T.clear(left)
        T.clear(right)

        for group in T.serial(plan.groups):
            slot, parity = plan.slot(turn, group)
            T.barrier_wait(ring.full[slot], parity)
            T.wgmma_gemm(ring.a[slot, first : first + ROWS, :], ring.b[slot, :GROUP, :], product, **PRODUCT)
            # The scales of B are read one step early, so that no product waits for them.
            following = T.min(group + 1, plan.groups - 1)
            for i in T.Parallel(ROWS):
                left_scale[i] = ring.scales[slot, first + i] * b_scale[0]
                right_scale[i] = ring.scales[slot, first + i] * b_scale[1]
            for side in T.unroll(2):
                b_scale[side] = b_scales[2 * column + side, following]
            T.wait_wgmma(0)

            # The compiler moves no arithmetic across a fence, so it never needs two products at once.
            T.warpgroup_fence_operand(product, num_regs=64)
            for i, j in T.Parallel(ROWS, GROUP):
                left[i, j] += product[i, j] * left_scale[i]
            T.warpgroup_fence_operand(left, num_regs=64)

            T.gemm(ring.a[slot, first : first + ROWS, :], ring.b[slot, GROUP:, :], product, **PRODUCT)
            T.barrier_arrive(ring.empty[slot])
            for i, j in T.Parallel(ROWS, GROUP):
                right[i, j] += product[i, j] * right_scale[i]
            T.warpgroup_fence_operand(right, num_regs=64)

        # The ring leaves shared memory for only half of the result at a time.
        T.copy(left, c_tile)
        T.copy(c_tile, C[top, 2 * column * GROUP])
        T.copy(right, c_tile)
        T.copy(c_tile, C[top, (2 * column + 1) * GROUP])


@tilelang.jit(pass_configs={"tl.disable_warp_specialized": True})
def gemm(A, B, a_scales, b_scales, BLOCK_M: int, blocks: int):
    M, N, K, PADDED_M = T.const("M, N, K, PADDED_M")
    A: T.Tensor((M, K), T.float8_e4m3fn)
    B: T.Tensor((N, K), T.float8_e4m3fn)
    a_scales: T.Tensor((K // GROUP, PADDED_M), T.float32)
    b_scales: T.Tensor((N // GROUP, K // GROUP), T.float32)
    C = T.empty((M, N), T.bfloat16)
    consumers = BLOCK_M // ROWS * 128

    with T.Kernel(blocks, threads=consumers + 128) as block:
        a_ring = T.alloc_shared((STAGES, BLOCK_M, GROUP), T.float8_e4m3fn)
        b_ring = T.alloc_shared((STAGES, 2 * GROUP, GROUP), T.float8_e4m3fn)
        upper = T.alloc_shared((ROWS, GROUP), T.bfloat16)
        lower = T.alloc_shared((ROWS, GROUP), T.bfloat16)
        full = T.alloc_barrier([32] * STAGES)
        empty = T.alloc_barrier([consumers] * STAGES)
        scale_ring = T.alloc_shared((STAGES, BLOCK_M), T.float32)
        ring = Ring(a_ring, b_ring, scale_ring, full, empty)
        plan = Plan(block, blocks, tilelang.cdiv(M, BLOCK_M), tilelang.cdiv(N, 2 * GROUP), K // GROUP)

        thread = T.get_thread_binding()
        if thread < 128:
            consume(b_scales, C, ring, plan, BLOCK_M, 0, upper)
        elif BLOCK_M > ROWS and thread < 256:
            consume(b_scales, C, ring, plan, BLOCK_M, ROWS, lower)
        else:
            # Three warp groups start with 168 registers a thread. The producer gives most of its own away.
            if BLOCK_M > ROWS:
                T.dec_max_nreg(24)
            if thread < consumers + 32:
                produce(A, B, a_scales, ring, plan, BLOCK_M)

    return C


def tl_gemm_fp8(A, B, a_scales, b_scales, BLOCK_M):
    """Return the scaled A @ B.T in bfloat16. BLOCK_M is 64 or 128."""
    # TMA brings the scales of A too, and needs rows of a multiple of 16 bytes.
    if extra := -A.shape[0] % BLOCK_M:
        a_scales = torch.nn.functional.pad(a_scales, (0, extra))
    tiles = tilelang.cdiv(A.shape[0], BLOCK_M) * tilelang.cdiv(B.shape[0], 2 * GROUP)
    # The fewest blocks that need no extra turn.
    blocks = tilelang.cdiv(tiles, tilelang.cdiv(tiles, MULTIPROCESSORS))
    return gemm(A, B, a_scales, b_scales, BLOCK_M=BLOCK_M, blocks=blocks)
