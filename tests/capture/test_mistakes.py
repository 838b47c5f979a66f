"""Each common mistake gets its own short message, at the student's line."""

from dataclasses import replace

import pytest

from answers import GRID, RIGHT, STORE, kernel, wrapping
from support import explained, judge, kinds, reference, spec
from tilecamp.exercises.spec import Case
from tilecamp.exercises.taught import taught

CASE = Case({"N": 300}, {"BLOCK_N": 128})

# source, kind, the start of the line that is blamed, words in the message
MISTAKES = {
    "T.kernel": (kernel(("T.Kernel", "T.kernel")), "exception", "with T.kernel", "T.Kernel"),
    "T.Ceildiv": (kernel(("T.ceildiv", "T.Ceildiv")), "exception", "with T.Kernel", "T.ceildiv"),
    "syntax": (kernel(("(BLOCK_N):", "(BLOCK_N)：")), "syntax_error", "for i in", "U+FF1A"),
    "typo": (kernel(("T.Parallel", "T.paralel")), "exception", "for i in", "mean T.Parallel"),
    "float grid": (kernel((GRID, "N / BLOCK_N")), "exception", "with T.Kernel", "must be an integer"),
    "threads by position": (kernel(("threads=128", "128")), "exception", "at =", "list of indices"),
    "python max": (kernel(("A[at] + B[at]", "max(A[at], B[at])")), "exception", "C[at]", "cannot decide"),
    "python math": (
        "import math\n" + kernel(("B[at]", "math.exp(B[at])")),
        "exception",
        "C[at]",
        "Python function",
    ),
    "power": (kernel(("B[at]", "B[at] ** 2")), "exception", "C[at]", "plain numbers"),
    "size above the kernel": (
        kernel(("    with T.Kernel", "    width = tilelang.next_power_of_2(N)\n    with T.Kernel")),
        "exception",
        "width =",
        "was given a symbol",
    ),
    "own assertion": (wrapping("assert BLOCK_N == 1024"), "exception", "assert", "assertion in the answer"),
    "not returned": (kernel(("    return C\n", "")), "bad_output", "def tl_add_1d", "does not return"),
    "not called": (wrapping("return tilelang.compile(make(300, 128))"), "bad_output", "def", "did not call"),
    "name": (kernel(("B[at]", "D[at]")), "exception", "C[at]", "NameError"),
    "function": (kernel(("tl_add_1d", "my_add")), "missing_function", "", "tl_add_1d"),
    "signature": (kernel(("BLOCK_N", "BN")), "wrong_signature", "def tl_add_1d", "BLOCK_N=..."),
    "module": (wrapping(RIGHT, "import my_helpers"), "missing_module", "import my_helpers", "my_helpers"),
    "torch add": (wrapping("return A + B"), "torch_operation", "return A + B", "`add`"),
    "in place": (wrapping("A += B\nreturn A"), "torch_operation", "A += B", "`add`"),
    "item": (wrapping(f"A[0].item()\n{RIGHT}"), "value_read", "A[0].item()", "`item`"),
    "branch on a value": (wrapping(f"if A[0]:\n    pass\n{RIGHT}"), "value_read", "if A[0]", "`bool`"),
    "to the cpu": (wrapping("return A.to('cpu')"), "value_read", "return A.to", "`cpu`"),
    "table": (
        wrapping(f"torch.tensor([1, 2], device=A.device)\n{RIGHT}"),
        "torch_operation",
        "torch.tensor",
        "CPU",
    ),
    "self-test": (
        wrapping(RIGHT, "x = torch.randn(4, device='cuda')"),
        "torch_operation",
        "x = torch",
        "test",
    ),
    "no return": (wrapping("add(A, B, BLOCK_N=BLOCK_N)"), "bad_output", "def tl_add_1d", "None"),
    "no kernel": (
        wrapping("return torch.zeros_like(A)"),
        "no_kernel",
        "return torch.zeros_like",
        "without launching",
    ),
    "shape": (wrapping(f"{RIGHT}[1:]"), "bad_output", "return add", "(299,)"),
    "dtype": (wrapping(f"{RIGHT}.float()"), "bad_output", "return add", "float32"),
    "argument dtype": (
        wrapping("return add(A.float(), B, BLOCK_N=128)"),
        "bad_launch",
        "return add",
        "float32",
    ),
    "argument shape": (
        wrapping("return tilelang.compile(make(7, 128), 2)(A, B)"),
        "bad_launch",
        "return",
        "(7,)",
    ),
    "argument count": (
        wrapping("return tilelang.compile(make(300, 128))(A, B)"),
        "bad_launch",
        "return",
        "takes 3",
    ),
    "strided argument": (
        wrapping("return add(A[::2], B[::2], BLOCK_N=128)"),
        "bad_launch",
        "return add",
        "strides",
    ),
    "output on the cpu": (
        wrapping("tilelang.compile(make(300, 128))(A, B, torch.empty(300).half())"),
        "bad_launch",
        "tilelang.compile",
        "CPU",
    ),
    "immutable": (
        kernel((STORE, "v = A[at]\n            if v < 0:\n                v = -v\n            C[at] = v")),
        "immutable_variable",
        "C[at] = v",
        "v was assigned",
    ),
    "tail": (kernel((GRID, "N // BLOCK_N")), "unwritten", "with T.Kernel", "44 elements"),
    "changed input": (
        kernel((STORE, "A[at] = A[at] + B[at]\n            C[at] = A[at]")),
        "input_changed",
        "A[at] =",
        "A[0]",
    ),
    "threads": (kernel(("threads=128", "threads=2048")), "gpu_refuses", "with T.Kernel", "2048 threads"),
    "outside the kernel": (
        kernel(("    return C", "    C[0] = A[0]\n    return C")),
        "program_refused",
        "C[0]",
        "outside",
    ),
    "other language": (
        reference("nt_add") + "\ndef tl_add_1d(A, B, BLOCK_N):\n    return nt_add_1d(A, B)\n",
        "wrong_language",
        "",
        "TileLang",
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake_is_explained(pool, name):
    source, kind, line, words = MISTAKES[name]
    result = judge(pool, "tl_add", source, [CASE])
    assert (result.verdict, result.points, kinds(result)) == ("fail", 0, [kind]), explained(result)
    (found,) = result.findings
    assert found.source.startswith(line), explained(result)
    assert words in found.message
    assert "Traceback" not in found.message
    assert found.zh.message != found.message
    assert bool(found.lesson) == bool(found.line and kind not in taught().untaught)


def test_an_exercise_can_forbid_copies(pool):
    strict = replace(spec("tl_add"), permits_copies=False)
    assert judge(pool, strict, wrapping(RIGHT), [CASE]).verdict == "pass"
    assert kinds(judge(pool, strict, wrapping(f"{RIGHT}.clone()"), [CASE])) == ["torch_operation"]


def test_a_library_macro_is_blamed_on_the_line_that_called_it(pool):
    source = reference("tl_softmax").replace("        T.fill(row_max, -T.infinity(T.float32))\n", "")
    source = source.replace("            T.copy(row_max, old_max)\n", "            T.clear(old_max)\n")
    result = judge(pool, "tl_softmax", source, [Case({"N": 3, "M": 7}, {"BLOCK_N": 16, "BLOCK_M": 256})])
    assert result.findings[0].source.startswith("T.reduce_max"), explained(result)


def test_a_stub_without_its_raise_is_still_to_do(pool):
    source = kernel()
    result = judge(pool, "tl_add", source[: source.index("    with T.Kernel")] + "    return C\n")
    assert (result.verdict, kinds(result)) == ("not_implemented", ["not_implemented"])
    assert result.findings[0].source.startswith("def tl_add_1d")
