import json

import numpy as np
import pytest

from debug_support import KERNELS, write_case
from doc_examples import run_page
from support import ROOT
from tilecamp.simulator.client import Simulator
from tilecamp.tools.common import shared_pool
from tilecamp.tools.failures import KernelFailed
from tilecamp.tools.subject import load_subject

VECTOR = {"shape": [40], "dtype": "float32"}


def simulated(path):
    pool = shared_pool()
    subject = load_subject(path)
    program = subject.capture(pool)
    with Simulator(pool, subject.language, subject.arch) as simulator:
        replayed = simulator.replay(program, subject.inputs)
    assert replayed.outcome.clues == ()
    return {
        each.name: values.tolist()
        for each, values in zip(subject.outputs(program), replayed.outputs, strict=True)
    }


def test_the_page(tmp_path):
    run_page("debug.md", tmp_path, "Case files")


def test_an_inout_tensor_starts_with_its_values(tmp_path):
    arguments = [{**VECTOR, "name": "Total", "role": "inout", "values": 2}, {**VECTOR, "values": "arange"}]
    assert simulated(write_case(tmp_path, "add_into", arguments)) == {"Total": list(range(2, 42))}


def test_a_function_that_builds_a_kernel_with_a_scalar_parameter(tmp_path):
    arguments = [{**VECTOR, "values": 3}, -np.inf, {**VECTOR, "role": "out"}]
    case = write_case(tmp_path, "make_scale", arguments, build={"n": 40, "dtype": {"torch_dtype": "fp32"}})
    assert simulated(case) == {"output": [-np.inf] * 40}


@pytest.mark.slow
def test_a_bare_ninetoothed_kernel(tmp_path):
    arguments = [{**VECTOR, "values": "arange"}, {**VECTOR, "values": 1}, {**VECTOR, "role": "out"}]
    case = write_case(tmp_path, "kernel", arguments, ROOT / "solutions/task2/ninetoothed_add.py")
    assert simulated(case) == {"output": list(range(1, 41))}


def test_a_missing_function_is_a_finding(tmp_path):
    with pytest.raises(KernelFailed) as failed:
        load_subject(write_case(tmp_path, "absent", [])).capture(shared_pool())
    assert [found.kind for found in failed.value.findings] == ["missing_function"]


def test_inputs_follow_their_description(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(6.0).reshape(2, 3))
    indices = {"shape": [500], "dtype": "int32", "range": [3, 6]}
    arguments = [{"file": ".\\a.npy", "dtype": "half", "transposed": True}, indices, indices]
    turned, one, other = load_subject(write_case(tmp_path, "f", arguments)).inputs
    assert np.frombuffer(turned, np.float16).tolist() == [0, 3, 1, 4, 2, 5]
    assert set(np.frombuffer(one, np.int32)) == {3, 4, 5}
    assert other != one == load_subject(tmp_path / "case.json").inputs[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_encodings(tmp_path, encoding):
    text = json.dumps({"file": str(KERNELS), "function": "f", "name": "加法"}, ensure_ascii=False)
    (tmp_path / "case.json").write_bytes(text.encode(encoding))
    assert load_subject(tmp_path / "case.json").name == "加法"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"format": 2}, "reads format 1"),
        ({"inputs": []}, "unknown field `inputs`"),
        ({"name": "../up"}, "goes into file names"),
        ({"outputs": [{"name": "a/b"}]}, "goes into file names"),
        ({"outputs": [{"golden": "absent.npy"}]}, "absent.npy is not a file"),
        ({"arguments": [1, {"shape": [3]}]}, r'arguments\[1\]: a tensor needs "shape" and "dtype"'),
        ({"arguments": [{**VECTOR, "shape": [-1]}]}, ">= 0"),
        ({"arguments": [{**VECTOR, "shape": [10**6, 10**6]}]}, "may hold"),
        ({"arguments": [{**VECTOR, "values": "random"}]}, "one of normal"),
        ({"arguments": [{**VECTOR, "dtype": "int32", "range": [0.2, 0.8]}]}, "no whole number"),
        ({"arguments": [{**VECTOR, "dtype": "int8", "range": [0, 1000]}]}, "does not fit"),
        ({"arguments": [{**VECTOR, "dtype": "int8", "values": 300}]}, "does not fit"),
        ({"keywords": {"out": {**VECTOR, "role": "out", "values": 0}}}, 'keywords.out: .* "inout"'),
    ],
)
def test_a_wrong_case_file_is_named(tmp_path, fields, said):
    with pytest.raises(ValueError, match=said):
        load_subject(write_case(tmp_path, "f", **{"arguments": [], **fields}))
