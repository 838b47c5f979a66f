"""The rows for cp.async, mbarriers, TMA and clusters. Each must agree with a GPU in every byte."""

import numpy as np

from simulator.ptx.state_kernels import BLOCKS, around, capability, noise, start_mbarrier, wait_for
from tilecamp.records.compiled import Im2col, Pointer, TensorMap
from tilecamp.records.dtypes import DTYPES

COUNTED = "mbarrier::complete_tx::bytes"
OWN_CHUNK = "mad.lo.u32 t0, thread, 16, tile; mad.wide.u32 w0, thread, 48, tensor;"
STORED = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
ONE_THREAD = "or.b32 t0, thread, block; setp.eq.u32 p, t0, 0;"
REDUCTIONS = "add.u32 add.u64 min.s32 max.u32 inc.u32 dec.u32 and.b32 or.b32 xor.b64"
FLOAT_REDUCTIONS = {"add.f32": "float32", "add.noftz.f16": "float16", "max.bf16": "bfloat16"}


def experiments(target):
    families = {80: (copies, mbarriers, hints), 90: (bulk_copies, tensor_copies, made_map, clusters)}
    for least, rows in families.items():
        for family in rows if capability(target) >= least else ():
            yield from family(target)


def copies(target):
    for size in (4, 8, 16):
        for name, length in {"whole": "", "src-size": ", t1", "ignore-src": ", p"}.items():
            lines = f"""{OWN_CHUNK} rem.u32 t1, thread, {size + 1}; setp.lt.s32 p, r0, 0;
                cp.async.{"cg" if size == 16 else "ca"}.shared.global [t0], [w0], {size}{length};
                cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1;"""
            yield around(f"cp.async {size} {name}", lines, target)
    for name, arrival in {".noinc": "", "": "mbarrier.arrive.shared.b64 w1, [bar];"}.items():
        lines = f"""{start_mbarrier(64)} {OWN_CHUNK} cp.async.cg.shared.global [t0], [w0], 16;
            cp.async.mbarrier.arrive{name}.shared.b64 [bar]; {arrival} {wait_for(0, "test_wait")}"""
        yield around(f"cp.async.mbarrier.arrive{name}", lines, target)


def mbarriers(target):
    """One thread takes a few steps. After each it notes the parity, as a bit of r0."""
    arrive = "mbarrier.arrive.shared.b64 w0, [bar];"
    by_state = "mbarrier.test_wait.shared.b64 p, [bar], w0; selp.b32 r1, 1, 0, p;"
    scripts = {
        "arrive": [arrive] * 4 + [by_state] + [arrive] * 3,
        "arrive_drop": [arrive.replace("arrive", "arrive_drop"), arrive, arrive, by_state, arrive, arrive],
        "pending_count": ["mbarrier.arrive.noComplete.shared.b64 w0, [bar], 2;"]
        + ["mbarrier.pending_count.b64 r1, w0;", arrive],
    }
    if capability(target) >= 90:
        scripts["bytes"] = [
            "mbarrier.expect_tx.shared.b64 [bar], 16;",
            "mbarrier.arrive.shared.b64 _, [bar], 2;",
            "mbarrier.arrive.expect_tx.shared.b64 _, [bar], 32;",
            *["mbarrier.complete_tx.shared.b64 [bar], 24;"] * 2,
        ]
    note = "mbarrier.test_wait.parity.shared.b64 p, [bar], 0; selp.b32 t0, 1, 0, p; mad.lo.u32 r0, r0, 2, t0;"
    for name, steps in scripts.items():
        lines = f"{start_mbarrier(3)} @!first bra END; {note.join(['', *steps, ''])} END:"
        yield around(f"mbarrier {name}", lines, target)


def hints(target):
    """None of these may change a value."""
    lines = f"""{start_mbarrier(1)} @first mbarrier.inval.shared.b64 [bar];
        prefetch.global.L2 [tensor]; prefetchu.L1 [tensor]; membar.gl; fence.sc.cta;
        {OWN_CHUNK} cp.async.ca.shared.global.L2::128B [t0], [w0], 16; cp.async.wait_all;"""
    if capability(target) >= 90:
        lines += """prefetch.tensormap [map]; fence.mbarrier_init.release.cluster;
            @first cp.async.bulk.prefetch.L2.global [tensor], 64;
            @first cp.async.bulk.prefetch.tensor.1d.L2.global [map, {0}];"""
    given = {"tensor_map": described("uint8", (64,), (32,))} if capability(target) >= 90 else {}
    yield around("fences and prefetches", lines, target, **given)


def loaded(copy, nbytes):
    expect = f"@first mbarrier.arrive.expect_tx.shared.b64 _, [bar], {nbytes};"
    return f"{start_mbarrier(1)} fence.proxy.async; {expect} @first {copy}; {wait_for(0)}"


def floats(dtype, *shape):
    return np.random.default_rng(shape).normal(size=shape).astype(DTYPES[dtype])


def bulk_copies(target):
    copy = f"cp.async.bulk.shared::cluster.global.{COUNTED} [tile+48], [tensor+16], 1008, [bar]"
    yield around("cp.async.bulk load", loaded(copy, 1008), target)
    store = f"{ONE_THREAD} @p {{}} [tensor+32], [tile+16], 2000; {STORED}"
    yield around("cp.async.bulk store", store.format("cp.async.bulk.global.shared::cta.bulk_group"), target)
    for name in (*REDUCTIONS.split(), *FLOAT_REDUCTIONS):
        opcode, dtype = (
            f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{name}",
            FLOAT_REDUCTIONS.get(name),
        )
        values = {"shared": floats(dtype, BLOCKS, 1024), "tensor": floats(dtype, 2048)} if dtype else {}
        yield around(opcode, store.format(opcode), target, **values)


def described(dtype, shape, box, swizzle=0, element_strides=None, fills_nan=False):
    """A map of storage 2, whose rows are padded to the next multiple of 16 bytes and one more."""
    size = DTYPES[dtype].itemsize
    strides = np.cumprod([-(-shape[0] * size // 16) * 16 + 16, *shape[1:]]).tolist()
    return TensorMap(
        base=Pointer(2),
        dtype=dtype,
        shape=shape,
        strides=(size, *strides[:-1]),
        box=box,
        element_strides=element_strides or (1,) * len(shape),
        swizzle=swizzle,
        fills_nan=fills_nan,
    )


def braces(numbers):
    return "{" + ", ".join(map(str, numbers)) + "}"


def tensor_load(target, tensor_map, corner, taps=None, place=0):
    box, size = tensor_map.box, DTYPES[tensor_map.dtype].itemsize
    elements = box.channels * box.pixels if taps else np.prod(-(-np.array(box) // tensor_map.element_strides))
    opcode = f"cp.async.bulk.tensor.{len(corner)}d.shared::cluster.global{'.im2col' * bool(taps)}.{COUNTED}"
    copy = f"{opcode} [tile+{place}], [map, {braces(corner)}], [bar]" + (f", {braces(taps)}" if taps else "")
    name = f"{copy} {tensor_map}"
    return around(name, loaded(copy, elements * size), target, tensor=noise(65536), tensor_map=tensor_map)


def tensor_store(target, tensor_map, corner, reduction=""):
    opcode = f"cp{'.reduce' * bool(reduction)}.async.bulk.tensor.{len(corner)}d.global.shared::cta{reduction}"
    lines = f"{ONE_THREAD} @p {opcode}.bulk_group [map, {braces(corner)}], [tile]; {STORED}"
    values = {"tensor": noise(65536)}
    if reduction and "float" in tensor_map.dtype:
        values = {"shared": floats(tensor_map.dtype, BLOCKS, 2048), "tensor": floats(tensor_map.dtype, 16384)}
    return around(f"{opcode} {corner} {tensor_map}", lines, target, tensor_map=tensor_map, **values)


def tensor_copies(target):
    for rank in range(1, 6):
        tensor_map = described("uint32", (12, 5, 3, 4, 2)[:rank], (8, 4, 2, 3, 2)[:rank])
        yield tensor_load(target, tensor_map, (-4, 2, -1, 2, 0)[:rank])
        yield tensor_store(target, tensor_map, (8, 2, 1, 2, 1)[:rank])
    for swizzle in (32, 64, 128):
        tensor_map = described("float16", (72, 21), (swizzle // 2, 20), swizzle)
        yield tensor_load(target, tensor_map, (64, 3))
        yield tensor_load(target, tensor_map, (8, -2), place=384)
        yield tensor_store(target, tensor_map, (16, 5))
    yield tensor_load(target, described("uint8", (37, 9), (48, 8)), (0, 3))
    yield tensor_store(target, described("uint8", (37, 9), (48, 8)), (0, 3))
    yield tensor_store(target, described("float16", (21,), (32,)), (0,))
    yield tensor_store(target, described("float32", (13, 9), (16, 8)), (0, 3), ".add")
    yield tensor_load(target, described("uint16", (16, 20, 9), (8, 7, 6), 0, (1, 2, 3)), (8, 15, 1))
    for dtype in ("float16", "bfloat16", "float32", "float64"):
        yield tensor_load(target, described(dtype, (8, 4), (16, 8), fills_nan=True), (0, 0))
    for dtype, reduction in (
        ("float32", ".add"),
        ("float16", ".add"),
        ("bfloat16", ".min"),
        ("int32", ".max"),
    ):
        yield tensor_store(target, described(dtype, (24, 10), (16, 8)), (16, 4), reduction)
    padded, dilated = Im2col((-1, -1), (-1, -1), 16, 60), Im2col((0, -2), (-4, -1), 16, 60)
    yield tensor_load(target, described("float16", (24, 7, 5, 2), padded, 32), (16, 2, 3, 0), (2, 0))
    yield tensor_load(
        target, described("float16", (16, 11, 6, 4), dilated, 0, (1, 2, 3, 1)), (0, 4, 1, 1), (4, 1)
    )
    yield tensor_load(target, described("uint32", (8, 9, 3), Im2col((-2,), (0,), 8, 32)), (0, -1, 0), (1,))
    volume = described("uint32", (4, 3, 4, 3, 2), Im2col((-1, 0, -1), (0, -1, -1), 4, 80))
    yield tensor_load(target, volume, (0, 0, 1, -1, 0), (1, 0, 2))


def made_map(target):
    """The kernel builds a map in shared memory, and publishes it in the last 128 bytes of the tensor."""
    fields = """rank 1; elemtype 6; interleave_layout 0; swizzle_mode 2; fill_mode 0;
        box_dim 0, 32; box_dim 1, 8; global_dim 0, 40; global_dim 1, 12;
        element_stride 0, 1; element_stride 1, 1; global_stride 0, 96; global_address tensor"""
    lines = "setp.ge.u32 p, thread, 32; mad.lo.u32 t1, thread, 4, tile; @p bra MADE;"
    lines += "st.shared.b32 [t1], 0; bar.warp.sync -1;"
    for field, values in (each.split(maxsplit=1) for each in fields.split(";")):
        kind = "b64" if field in ("global_stride", "global_address") else "b32"
        lines += f"@first tensormap.replace.tile.{field}.shared::cta.b1024.{kind} [tile], {values};"
    lines += """bar.warp.sync -1; add.u64 map, tensor, 8064;
        tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned
            [map], [tile], 128;
        fence.proxy.tensormap::generic.acquire.gpu [map], 128;
        bar.warp.sync -1; st.shared.b32 [t1], 0; MADE:"""
    lines += loaded(
        f"cp.async.bulk.tensor.2d.shared::cluster.global.{COUNTED} [tile+1024], [map, {{16, 6}}], [bar]", 512
    )
    # A map's own bytes are opaque, so they are cleared before anything is compared.
    lines += "setp.lt.u32 p, thread, 32; mad.wide.u32 w0, thread, 4, tensor; @p st.global.b32 [w0+8064], 0;"
    one_block = {"registers": noise(1, 64, 1, dtype=np.uint32), "shared": noise(1, 4096)}
    yield around("tensormap.replace", lines, target, **one_block)


def clusters(target):
    """In each row, t1 is the other block's tile, and t2 is its mbarrier."""
    other = (
        "xor.b32 t3, block, 1; mapa.shared::cluster.u32 t1, tile, t3; mapa.shared::cluster.u32 t2, bar, t3;"
    )
    expect = "@first mbarrier.arrive.expect_tx.shared.b64 _, [bar], 1024;"
    rows = {
        "mapa": "mad.lo.u32 t1, thread, 4, t1; ld.shared::cluster.b32 r0, [t1];"
        "getctarank.shared::cluster.u32 r1, t1;"
        "cvt.u64.u32 w0, tile; cvta.shared.u64 w0, w0; mapa.u64 w0, w0, t3; ld.b32 r2, [w0+8];",
        "remote arrival": "@first st.shared::cluster.b32 [t1], r0;"
        f"@first mbarrier.arrive.release.cluster.shared::cluster.b64 _, [t2]; {wait_for(0)}",
        "st.async": f"{expect} mad.lo.u32 t1, thread, 16, t1;"
        f"st.async.weak.shared::cluster.{COUNTED}.v4.b32 [t1], {{r0, r1, r2, r3}}, [t2]; {wait_for(0)}",
        "shared to shared": f"{expect} @first cp.async.bulk.shared::cluster.shared::cta.{COUNTED}"
        f" [t1+2048], [tile+16], 1024, [t2]; {wait_for(0)}",
    }
    if target == "sm_90a":
        multicast = (
            f"{expect} {ONE_THREAD} @p cp.async.bulk{{}}.shared::cluster.global.{COUNTED}.multicast::cluster"
        )
        rows["multicast"] = multicast.format("") + f" [tile], [tensor], 1024, [bar], 3; {wait_for(0)}"
        rows["tensor multicast"] = (
            multicast.format(".tensor.2d") + f" [tile], [map, {{0, 4}}], [bar], 3; {wait_for(0)}"
        )
    for name, lines in rows.items():
        lines = f"{start_mbarrier(1)} fence.proxy.async; {other} {CLUSTER_SYNC} {lines} {CLUSTER_SYNC}"
        tensor_map = described("float16", (64, 10), (64, 8), 128)
        yield around(name, lines, target, tensor_map=tensor_map, is_cluster=True)
