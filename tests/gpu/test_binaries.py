"""Kernels that NVRTC compiles apart, and that the GPU's worker only loads and starts."""

import ctypes
import shutil
import subprocess

import msgspec
import pytest

from support import capture, explained, hand_in, reference, spec
from tilecamp.exercises.cases import cases_for
from tilecamp.gpu import driver
from tilecamp.gpu.builders import build_all
from tilecamp.gpu.client import BINARIES_JOB, QuietCuda
from tilecamp.gpu.discovery import DRIVER, Card
from tilecamp.judge.conditions import Conditions, conditions_for
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.scoring import score
from tilecamp.records.compiled import Binary, CompiledLaunch, Pointer
from tilecamp.records.requests import Adopt
from tilecamp.records.settings import Settings
from tilecamp.sandbox.pool import Pool

# Its functions are declared as in cuda.h. It loads only cubins, and keeps what a launch was given.
STAND_IN = """
#include <string.h>
long long seen[11];
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuGetErrorName(int status, const char **name) { *name = "CUDA_ERROR_INVALID_IMAGE"; return 0; }
int cuModuleLoadData(void **module, const char *image) { return memcmp(image + 1, "ELF", 3) ? 200 : 0; }
int cuModuleGetFunction(void **function, void *module, const char *name) { return 0; }
int cuFuncSetAttribute(void *function, int which, int value) { seen[10] = which == 8 ? value : -1; return 0; }
int cuLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j, unsigned k,
                   unsigned shared, void *stream, void **given, void **extra) {
    long long all[] = {x, y, z, i, j, k, shared, (long long)stream, *(long long *)given[0], *(int *)given[1]};
    memcpy(seen, all, sizeof all);
    return 0;
}
"""


def stand_in(folder, version=13000):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    build = ["gcc", "-shared", "-fPIC", f"-DVERSION={version}", "-x", "c", "-", "-o", folder / DRIVER]
    subprocess.run(build, input=STAND_IN, text=True, check=True)
    return folder / DRIVER


def test_the_driver_gets_a_launchs_sizes_stream_and_arguments(tmp_path, monkeypatch):
    library = ctypes.CDLL(stand_in(tmp_path))
    monkeypatch.setattr(driver, "_library", lambda: library)
    launch = CompiledLaunch(
        ptx="",
        cubin=b"\x7fELF",
        entry="kernel",
        grid=(2, 3, 4),
        block=(32, 5, 6),
        shared_bytes=70_000,
        arguments=(Pointer(1, 16), (7).to_bytes(4, "little")),
    )
    kernel = driver.DriverKernel(launch)
    kernel.bind({1: 1 << 45})
    kernel.start(1 << 44)
    seen = (ctypes.c_longlong * 11).in_dll(library, "seen")
    assert list(seen) == [2, 3, 4, 32, 5, 6, 70_000, 1 << 44, (1 << 45) + 16, 7, 70_000]
    with pytest.raises(driver.DriverError, match="INVALID_IMAGE"):
        driver.DriverKernel(msgspec.structs.replace(launch, cubin=b"junk"))


def first_program(pool, exercise, source):
    return capture(pool, exercise, source, cases_for(spec(exercise), 0)[0]).program


@pytest.mark.slow
def test_a_binary_has_every_launch_and_options_for_the_assembler_are_left_to_nvcc(pool):
    two = "tl_kl_backward_deterministic"
    tuned = reference("tl_add").replace("@tilelang.jit", "@tilelang.jit(compile_flags=['-Xptxas=-O1'])")
    programs = [first_program(pool, two, reference(two)), first_program(pool, "tl_add", tuned)]
    (binary,), none = (
        msgspec.msgpack.decode(frame, type=list[Binary])
        for (frame,) in build_all(pool, "tilelang", "sm_90", programs)
    )
    assert [launch.cubin[:4] for launch in binary.launches] == [b"\x7fELF"] * 2
    assert binary.workspaces == {len(programs[0].storage_bytes): 16 * 32 * 4}
    assert none == []


@pytest.mark.slow
def test_the_gpus_worker_loads_binaries_unless_its_driver_is_too_old(pool, tmp_path, monkeypatch):
    program = first_program(pool, "tl_add", reference("tl_add"))
    (frames,) = build_all(pool, "tilelang", "sm_90", [program])
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    with Pool() as own:
        for version, loaded in ((13000, 1), (12080, 0)):
            stand_in(tmp_path, version)
            with QuietCuda(own, Card("A card", "sm_90", "0", 1, 1), "tilelang") as gpu:
                assert gpu.call(Adopt(), program, *frames, seconds=60).value == loaded


@pytest.mark.parametrize("timed", [False, True])
def test_nvrtc_builds_what_is_checked_and_not_what_is_timed(pool, timed):
    conditions = Conditions(card=Card("A card", "sm_90", "0", 1, 1))
    answer = hand_in("tl_add", reference("tl_add"))
    with Examiner(pool, spec("tl_add"), answer, conditions, timed=timed) as examiner:
        assert (examiner.gpu.job == BINARIES_JOB) != timed


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["tl_add", "tl_gemm_tuned", "tl_kl_backward_deterministic", "nt_add"])
def test_a_reference_passes_on_a_gpu_without_nvcc(pool, name):
    """Between them they have tensor maps, large shared memory, a workspace and a library's own launcher."""
    exercise, answer = spec(name), hand_in(name, reference(name))
    with Examiner(pool, exercise, answer, conditions_for(Settings(), "cuda")) as examiner:
        trials = examiner.examine(cases_for(exercise, 0)[:4])
        result = score(exercise, answer, trials)
        assert result.verdict == "pass", explained(result)
        assert (examiner.gpu.adopted >= len(trials)) == (exercise.language == "tilelang")
