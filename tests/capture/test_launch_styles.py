"""Every way to launch a TileLang kernel is captured, and the Program gives the right result."""

import pytest

from answers import EAGER, FACTORY, RIGHT, wrapping
from support import capture, explained, judge, kinds
from tilecamp.exercises.spec import Case
from tilecamp.records.program import Copy, Fill

CASE = Case({"N": 300}, {"BLOCK_N": 128})
TUNED = "@tilelang.autotune(configs=[{'BLOCK_N': 64}, {'BLOCK_N': 256}, {'BLOCK_N': 512}])"

STYLES = {
    "eager": wrapping(RIGHT),
    "eager, compiled first": wrapping("return add.compile(N=A.shape[0], BLOCK_N=BLOCK_N)(A, B)"),
    "lazy, in a cached factory": wrapping(
        "return cached(A.numel(), BLOCK_N)(A, B)",
        "import functools\ncached = functools.lru_cache(tilelang.jit(out_idx=[-1])(make))",
    ),
    "compile": wrapping("return tilelang.compile(make(len(A), BLOCK_N), out_idx=2, target='cuda')(A, B)"),
    "compile, own output": wrapping(
        "C = torch.empty_like(A)\ntilelang.compile(make(len(A), BLOCK_N))(A, B, C)\nreturn C"
    ),
    "par_compile": wrapping("return tilelang.par_compile([make(len(A), BLOCK_N)], out_idx=[2])[0](A, B)"),
    "JITKernel": wrapping("return tilelang.JITKernel(make(len(A), BLOCK_N), out_idx=[2])(A, B)"),
    "dynamic, compiled at import": wrapping(
        "return compiled(A, B)", "compiled = tilelang.compile(make(T.dynamic('n'), 128), out_idx=[2])"
    ),
    "options": wrapping(
        """
        configs = {tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True, "tl.enable_dump_ir": False}
        return tilelang.compile(make(len(A), BLOCK_N), 2, pass_configs=configs, compile_flags=["-O3"])(A, B)
        """
    ),
    "eager autotune": wrapping(
        "return add(A, B)", kernels=TUNED + EAGER.replace("BLOCK_N: int", "BLOCK_N: int = 64")
    ),
    "eager autotune, overridden": wrapping(RIGHT, kernels=TUNED + EAGER),
    "lazy autotune": wrapping(
        "return make(len(A))(A, B)",
        kernels=TUNED
        + "\n@tilelang.jit(out_idx=[-1])"
        + FACTORY.replace("BLOCK_N, threads=128", "BLOCK_N=64, threads=128"),
    ),
    "AutoTuner": wrapping(
        """
        from tilelang.autotuner import AutoTuner
        configs = [{"threads": 32}, {"threads": 64}]
        tuner = AutoTuner.from_kernel(lambda threads: make(len(A), BLOCK_N, threads), configs)
        return tuner.set_compile_args(out_idx=[2], target="auto").run().kernel(A, B)
        """
    ),
    "slices": wrapping(
        """
        C = A.new_empty(A.shape)
        for part in (slice(0, 128), slice(128, None)):
            tilelang.compile(make(len(A[part]), BLOCK_N))(A[part], B[part], C[part])
        return C
        """
    ),
    "reshapes and copies": wrapping(
        """
        A = A.view(3, 100).t().contiguous().t().reshape(-1).float().half()
        return add(A, B.clone()[None].squeeze(0).to("cuda").cuda(), BLOCK_N=BLOCK_N).detach()
        """
    ),
    "padding": wrapping(
        """
        extra = -len(A) % BLOCK_N
        wide = torch.nn.functional.pad(A, (0, extra)), torch.cat([B, B.new_zeros(extra)])
        return add(*wide, BLOCK_N=BLOCK_N)[: len(A)]
        """
    ),
    "asks about the device": wrapping(
        """
        assert A.is_cuda and A.device.type == "cuda" and A.device == B.device and torch.cuda.is_available()
        assert torch.cuda.get_device_capability(A.device) == (9, 0) and A.get_device() == 0
        assert torch.cuda.get_device_properties(0).multi_processor_count > 0
        with torch.cuda.device(A.device), torch.cuda.stream(torch.cuda.Stream()), torch.no_grad():
            C = torch.full(A.shape, 7.0, dtype=A.dtype, device=A.device)
            C[0] = 1
            tilelang.compile(make(len(A), BLOCK_N))(A, B, C)
        torch.cuda.synchronize()
        return C
        """
    ),
    "default device": wrapping(
        "C = torch.zeros(len(A)).half()\ntilelang.compile(make(len(A), BLOCK_N))(A, B, C)\nreturn C",
        "torch.set_default_device('cuda')",
    ),
    "autograd function": wrapping(
        "return Add.apply(A, B)",
        """
        class Add(torch.autograd.Function):
            @staticmethod
            def forward(context, A, B):
                return add(A, B, BLOCK_N=128)
        """,
    ),
    "reads its source": wrapping(
        """
        compiled = add.compile(N=len(A), BLOCK_N=BLOCK_N)
        assert "__global__" in compiled.get_kernel_source()
        return compiled(A, B)
        """
    ),
    "guarded self-test": wrapping(RIGHT, "if __name__ == '__main__':\n    print(torch.randn(3).cuda() + 1)"),
}


@pytest.mark.parametrize("style", STYLES)
def test_style_passes(pool, style):
    result = judge(pool, "tl_add", STYLES[style], [CASE])
    assert (result.verdict, result.findings) == ("pass", ()), explained(result)


@pytest.mark.parametrize(("style", "count"), [("eager autotune", 3), ("lazy autotune", 3), ("AutoTuner", 2)])
def test_every_autotune_candidate_is_recorded(pool, style, count):
    program = capture(pool, "tl_add", STYLES[style], CASE).program
    assert program.choices == len(program.kernels) == count


def test_a_wrong_autotune_candidate_fails_and_is_named(pool):
    source = STYLES["eager autotune"].replace(
        "C[at] = A[at] + B[at]", "C[at] = A[at] + B[at] * (2 if BLOCK_N == 256 else 1)"
    )
    result = judge(pool, "tl_add", source, [CASE])
    assert result.verdict == "fail"
    assert "BLOCK_N=256" in next(each.message for each in result.findings if each.kind == "candidate")


def test_a_candidate_that_no_gpu_takes_is_passed_over(pool):
    result = judge(pool, "tl_add", STYLES["AutoTuner"].replace('"threads": 32', '"threads": 2048'), [CASE])
    assert result.verdict == "pass", explained(result)
    assert [each.severity for each in result.findings] == ["warning"]


def test_torch_steps_are_recorded_and_counted(pool):
    steps = capture(pool, "tl_add", STYLES["padding"], CASE).program.steps
    assert [type(step) for step in steps if isinstance(step, Fill | Copy)] == [Fill, Copy, Fill, Copy, Copy]


def test_a_folder_of_helpers_comes_before_an_installed_package_of_its_name(pool):
    helpers = {"nbgrader/add.py": wrapping(RIGHT)}
    assert (
        judge(pool, "tl_add", "from nbgrader.add import tl_add_1d", [CASE], helpers=helpers).verdict == "pass"
    )


def test_a_helper_file_is_imported_and_its_lines_are_kept(pool):
    helpers = {"kernels/add.py": wrapping(RIGHT).replace("A[at] + B[at]", "A[at] + B[0]")}
    result = judge(pool, "tl_add", "from kernels.add import tl_add_1d", [CASE], helpers=helpers)
    (found,) = result.findings
    assert (found.file, found.source) == ("kernels/add.py", "C[at] = A[at] + B[0]")


def test_a_constant_made_at_import_keeps_its_value(pool):
    source = wrapping(
        "return add(add(A, ZEROS, BLOCK_N=128), B, BLOCK_N=128)",
        "ZEROS = torch.zeros(300, dtype=torch.half, device='cuda')",
    )
    assert judge(pool, "tl_add", source, [CASE]).verdict == "pass"


def test_the_profiler_and_printing_a_tensor_only_warn(pool):
    source = wrapping(
        """
        compiled = add.compile(N=len(A), BLOCK_N=BLOCK_N)
        print(f"took {compiled.get_profiler().do_bench():.2f}", A)
        return compiled(A, B)
        """
    )
    result = judge(pool, "tl_add", source, [CASE])
    assert (result.verdict, kinds(result)) == ("pass", ["profiler_skipped", "value_read"])
    assert result.output.startswith("took nan tensor(...")
