"""Copies and moves, against what the manual says of each element."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.ptx import async_rows, matrix_rows
from simulator.ptx.async_rows import described, tensor_load, tensor_store
from simulator.ptx.harness import emulated
from tilecamp.records.compiled import Im2col


def after(row):
    return emulated(row.launch, row.storages)


def named(family, words):
    return next(row for row in family("sm_90a") if words in row.name)


def place_in_tile(byte, swizzle, start=0):
    line, chunk = divmod((start + byte) // 16, 8)
    return 128 * line + 16 * (chunk ^ line % max(swizzle // 16, 1)) + byte % 16


def place_in_tensor(tensor, index):
    if all(0 <= at < size for at, size in zip(index, tensor.shape, strict=True)):
        return int(np.dot(index, tensor.strides))
    return None


def assert_loads(row, tensor, indices, start=0):
    tile, source = after(row)[1], row.storages[2]
    for byte, index in enumerate(indices):
        place = place_in_tensor(tensor, index)
        assert tile[place_in_tile(byte, tensor.swizzle, start)] == (0 if place is None else source[place])


@st.composite
def boxes(draw):
    swizzle, outer = draw(st.sampled_from([0, 32, 64, 128])), draw(st.integers(0, 4))

    def numbers(low, high):
        return draw(st.lists(st.integers(low, high), min_size=outer, max_size=outer))

    shape, box = (draw(st.integers(1, 150)), *numbers(1, 3)), (swizzle or 48, *numbers(1, 4 - outer // 2))
    tensor = described("uint8", shape, box, swizzle, (1, *numbers(1, 2)))
    return tensor, (16 * draw(st.integers(-2, 6)), *numbers(-1, 2))


def indices_of(tensor, corner):
    sides = zip(corner, tensor.box, tensor.element_strides, strict=True)
    axes = [range(start, start + size, step) for start, size, step in sides]
    return [index[::-1] for index in product(*axes[::-1])]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(boxes(), st.sampled_from([0, 128, 384]))
def test_a_box_is_loaded_swizzled_and_with_zeros_past_every_edge(box, start):
    assert_loads(tensor_load("sm_90a", *box, place=start), box[0], indices_of(*box), start)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(boxes())
def test_a_store_writes_the_chunks_of_its_box_that_begin_in_the_tensor_and_nothing_else(box):
    tensor, corner = box[0], tuple(map(abs, box[1]))
    row = tensor_store("sm_90a", tensor, corner)
    due = row.storages[2].copy()
    for byte, index in enumerate(indices_of(tensor, corner)):
        if (chunk := place_in_tensor(tensor, (index[0] // 16 * 16, *index[1:]))) is not None:
            due[chunk + index[0] % 16] = row.storages[1][0, place_in_tile(byte, tensor.swizzle)]
    np.testing.assert_array_equal(after(row)[2], due)


def test_im2col_goes_on_through_rows_and_images_and_past_the_last():
    tensor = described("uint8", (16, 7, 5, 2), Im2col((-1, -1), (-1, -2), 16, 20), 0, (1, 2, 2, 1))
    bases = list(product(range(4), range(-1, 3, 2), range(-1, 6, 2)))[6:26]
    indices = [(channel, x + 2, y + 1, image) for image, y, x in bases for channel in range(16)]
    assert_loads(tensor_load("sm_90a", tensor, (0, 3, 1, 0), (2, 1)), tensor, indices)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_other_fill_is_a_nan(dtype):
    row = tensor_load("sm_90a", described(dtype, (8, 1), (8, 2), fills_nan=True), (0, 0))
    assert np.isnan(after(row)[1].view(dtype)[8:16]).all()


def test_a_short_copy_is_padded_with_zeros():
    row = named(async_rows.copies, "16 src-size")
    source = row.storages[2][: 64 * 48].reshape(64, 48)[:, :16]
    due = np.where(np.arange(16) < np.arange(64)[:, None] % 17, source, 0)
    np.testing.assert_array_equal(after(row)[1][:1024].reshape(64, 16), due)


@pytest.mark.parametrize(
    ("name", "dtype", "rule"),
    [
        ("add.u64", "u8", lambda old, new: (old + new) % 2**64),
        ("min.s32", "i4", min),
        ("inc.u32", "u4", lambda old, new: 0 if old >= new else old + 1),
        ("dec.u32", "u4", lambda old, new: new if old == 0 or old > new else old - 1),
        ("add.noftz.f16", "f2", lambda old, new: np.float16(old + new)),
    ],
)
def test_a_bulk_reduction(name, dtype, rule):
    row = named(async_rows.bulk_copies, name)
    new, old = row.storages[1].view("u1")[0, 16:2016], row.storages[2].view("u1")[32:2032]
    due = list(map(rule, old.view(dtype).tolist(), new.view(dtype).tolist()))
    assert after(row)[2][32:2032].view(dtype).tolist() == due


@pytest.mark.parametrize(
    ("name", "parities"), [("arrive", "00111100"), ("drop", "001110"), ("bytes", "00001")]
)
def test_when_the_phases_of_an_mbarrier_end(name, parities):
    noted = int(after(named(async_rows.mbarriers, name))[0].view(np.uint32)[0])
    assert f"{noted:032b}"[-len(parities) :] == parities


def test_blocks_of_a_cluster_write_to_each_other():
    row = named(async_rows.clusters, "st.async")
    tiles = after(row)[1].view(np.uint32).reshape(2, -1, 4)
    np.testing.assert_array_equal(tiles[:, :64], row.storages[0][::-1])


def test_movmatrix_transposes_the_tile_of_each_warp():
    registers = after(named(matrix_rows.moves, "movmatrix"))[0].view(np.uint16).reshape(-1, 32, 4, 2)
    result, source = (registers[:, :, at].reshape(-1, 8, 8) for at in (0, 1))
    np.testing.assert_array_equal(result, source.swapaxes(1, 2))


@pytest.mark.parametrize("suffix", ["", ".satfinite"])
def test_a_product_of_nibbles_wraps_or_saturates(suffix):
    row = matrix_rows.mma("sm_80", "8.8.32", "s32.s4.u4", False, suffix)
    warps = row.storages[0].reshape(-1, 32, 4).astype(np.int64)
    a, b = ((warps[..., at, None] >> np.arange(0, 32, 4) & 15).reshape(-1, 8, 32) for at in (2, 3))
    exact = np.where(a > 7, a - 16, a) @ b.swapaxes(1, 2) + warps[..., :2].astype(np.int32).reshape(-1, 8, 8)
    assert exact.min() < -(2**31)
    due = (exact.clip(-(2**31), 2**31 - 1) if suffix else exact).astype(np.int32)
    np.testing.assert_array_equal(after(row)[0].view(np.int32).reshape(-1, 4)[:, :2].reshape(-1, 8, 8), due)


def test_the_harness_tells_a_wrong_sum_from_a_rounded_one():
    row = matrix_rows.mma("sm_80", "16.8.16", "f32.f16.f16", False)
    ours = after(row)
    for error, is_told in ((1e-6, False), (1e-3, True)):
        theirs = [each.copy() for each in ours]
        theirs[0].view(np.float32)[3] += error
        assert bool(row.difference(ours, theirs)) == is_told
