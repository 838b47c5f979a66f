import io
import json
import os
import pickle
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from matplotlib.image import imread

from doc_examples import run_page
from tilecamp.cli import main
from tilecamp.formats.tensor_files import open_tensor
from tilecamp.records.dtypes import DTYPES
from tilecamp.show.tensors.legend import UNWRITTEN, channels
from tilecamp.tools.compare.picture import _borders
from tilecamp.tools.compare.report import compare
from tilecamp.tools.compare.rule import CHUNK

NAN, INF = np.nan, np.inf


def off(size, count, factor):
    actual = np.full(size, 100.0)
    actual[:count] *= factor
    return compare(np.full(size, 100.0), actual)


def test_the_page(tmp_path):
    run_page("debug.md", tmp_path, "Accuracy report")
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")


def test_the_share_and_the_largest_error_each_decide():
    assert off(1000, 1000, 1.004).passed
    assert off(1000, 5, 1.05).passed
    assert not off(1000, 6, 1.05).passed
    assert not off(1000, 1, 1.11).passed
    assert "Error Line" not in str(off(1000, 5, 1.05))


def test_a_tensor_of_small_values_is_still_checked():
    assert not compare(np.full(100, 1e-6), np.zeros(100)).passed


@pytest.mark.parametrize(
    ("golden", "actual", "passes", "said"),
    [
        ([1, NAN, INF, -INF], [1, NAN, INF, -INF], True, "golden data has 1 NaN and 2 infinite"),
        ([1, 2], [1, NAN], False, "actual data has 1 NaN"),
        ([1, NAN], [1, 2], False, "golden data has 1 NaN"),
        ([1, INF], [1, -INF], False, "The worst is at [1]"),
        ([1, INF], [1, 1e308], False, "The worst is at [1]"),
        ([0, 0], [0, -0.0], True, "Zeros in the golden data: 2"),
        ([0, 1], [1e-6, 1], True, "Zeros in the golden data: 1"),
        ([0, 1], [0.01, 1], False, "from [0] to [0]"),
        (3.0, 4.0, False, "split_count: 1;"),
    ],
)
def test_special_values(golden, actual, passes, said):
    result = compare(golden, actual)
    assert (result.passed, said in str(result)) == (passes, True), result
    assert ("<img" in result._repr_html_()) != passes


def test_chunks_agree_with_one_plain_pass():
    generator = np.random.default_rng(0)
    golden = np.asfortranarray(1 + generator.random((3, CHUNK + 7)))
    actual = golden * (1 + 0.002 * generator.standard_normal(golden.shape))
    rates = (abs(actual - golden) / golden).reshape(-1)
    result = compare(golden, actual)
    assert result.accuracy.counts.wrong == (rates > 0.005).sum()
    assert [row.loop - 1 for row in result.accuracy.worst] == list(np.argsort(-rates)[:20])
    assert result.accuracy.actual_mean == pytest.approx(actual.mean())
    assert result.errors.cells.max() == rates.max()


def test_the_map_shows_one_wrong_element_in_its_place():
    actual = np.ones((2, 256, 1024))
    actual[1, 10, 701] = NAN
    errors = compare(np.ones_like(actual), actual).errors
    assert (errors.cell, np.argwhere(errors.cells).tolist()) == ((2, 2), [[133, 350]])


@pytest.mark.parametrize("shape", [(3,), (100_003,), (3, 300, 600)])
def test_the_picture_shows_a_single_nan_in_the_last_element(shape):
    def purple(last):
        actual = np.ones(shape, np.float32)
        actual.flat[0], actual.flat[-1] = 2, last
        pixels = imread(io.BytesIO(compare(np.ones(shape, np.float32), actual).picture))[..., :3]
        return ((pixels * 255).round() == channels(UNWRITTEN.colour)).all(axis=-1).sum()

    assert purple(NAN) > purple(1)


def test_tile_borders_start_afresh_in_each_matrix():
    assert _borders(30, 200, period=100, step=64) == [64, 100, 164]


def safetensors(path, **tensors):
    header, data = {"__metadata__": {}}, b""
    for name, (dtype, array) in tensors.items():
        header[name] = {
            "dtype": dtype,
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def test_every_layout_gives_the_same_values(tmp_path):
    values = np.arange(12.0).reshape(3, 4)
    brain = values.astype(DTYPES["bfloat16"])
    for name, array in {
        "fortran": np.asfortranarray(values),
        "big": values.astype(">f4"),
        "brain": brain,
    }.items():
        np.save(tmp_path / f"{name}.npy", array)
    brain.tofile(tmp_path / "raw.BIN")
    safetensors(tmp_path / "two.safetensors", first=("I8", np.ones(3, np.int8)), x=("BF16", brain))
    for path in tmp_path.iterdir():
        for pair in ((values, path), (path, values)):
            assert compare(*pair, dtype="bf16", key="x", diff_thd=0, pct_thd=100).passed, path


@pytest.mark.slow
def test_files_that_pytorch_saves(tmp_path):
    import torch

    base = torch.arange(24.0).reshape(4, 6)
    tensors = {name: base.to(getattr(torch, name)) for name in DTYPES}
    tensors |= {"view": base.T[1:, ::2], "parameter": torch.nn.Parameter(base), "scalar": base[2, 3]}
    torch.save({"step": 3, "model": tensors}, tmp_path / "all.pt")
    for name, tensor in tensors.items():
        array = open_tensor(tmp_path / "all.pt", key=f"model.{name}")
        assert (array.astype(float).tolist(), f"torch.{array.dtype}") == (tensor.tolist(), str(tensor.dtype))
    layer = torch.nn.Linear(3, 2, bias=False).bfloat16()
    torch.save(layer.state_dict(), tmp_path / "layer.pth")
    assert compare(layer.weight, tmp_path / "layer.pth", diff_thd=0).passed


def test_a_pt_file_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with zipfile.ZipFile(tmp_path / "trap.pt", "w") as archive:
        archive.writestr("trap/data.pkl", pickle.dumps(Trap()))
    with pytest.raises(ValueError, match="more than plain tensors"):
        open_tensor(tmp_path / "trap.pt")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("a.npy absent.npy", "absent.npy is not a file"),
        ("a.npy empty.bin --dtype float32", "empty.bin is empty"),
        ("none.npy none.npy", "nothing to compare"),
        ("a.npy turned.npy", "golden data is [3, 4], and the actual data is [4, 3]"),
        ("a.npy turned.npy --shape 3,4", "one of the tensors is [4, 3]"),
        ("a.npy a.bin", "its dtype must be given"),
        ("a.npy a.bin --dtype float16", "has 48 bytes, and float16 of shape [3, 4] takes 24"),
        ("a.npy a.bin --dtype complex64", "not supported"),
        ("a.npy cut.npy", "cut short"),
        ("a.npy cut.safetensors", "cut short"),
        ("a.npy text.pt", "not a .pt file"),
        ("a.npy objects.npy", "not supported"),
        ("a.npy two.safetensors", "It holds: x, y"),
        ("a.npy a.npy --pct-thd 0.995", "such as 99.5"),
        ("a.npy a.npy --diff-thd nan", "finite"),
        ("a.npy a.npy --picture a.npy", "must end in .png"),
    ],
)
def test_what_cannot_be_compared_is_named(tmp_path, monkeypatch, capsys, arguments, said):
    monkeypatch.chdir(tmp_path)
    values = np.ones((3, 4), np.float32)
    for name, array in {"a": values, "turned": values.T, "none": values[:0], "objects": [None]}.items():
        np.save(name, array)
    safetensors(tmp_path / "two.safetensors", x=("F32", values), y=("F32", values))
    safetensors(tmp_path / "one.safetensors", x=("F32", values))
    for name, data in {
        "a.bin": values.tobytes(),
        "empty.bin": b"",
        "text.pt": b"version https://git-lfs",
        "cut.npy": (tmp_path / "a.npy").read_bytes()[:-4],
        "cut.safetensors": (tmp_path / "one.safetensors").read_bytes()[:-4],
    }.items():
        (tmp_path / name).write_bytes(data)
    assert main(["compare", *arguments.split()]) == 2
    assert said in capsys.readouterr().err


@pytest.mark.slow
def test_a_hundred_million_elements_fit_in_little_memory(tmp_path):
    for name in ("golden", "actual"):
        with (tmp_path / f"{name}.bin").open("wb") as file:
            file.seek(4 * (10**8 - 1))
            file.write(np.float32(name == "actual").tobytes())
    script = "import sys, tilecamp.cli as c; c.main(sys.argv[1:]); print(open('/proc/self/status').read())"
    arguments = ["compare", "golden.bin", "actual.bin", "--dtype", "float32", "--shape", "10000,10000"]
    said = subprocess.check_output([sys.executable, "-c", script, *arguments], cwd=tmp_path, text=True)
    assert "1 of 100000000 elements, from [9999, 9999]" in said
    assert int(said.split("VmHWM:")[1].split()[0]) < 150_000
