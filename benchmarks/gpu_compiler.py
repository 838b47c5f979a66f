"""NVRTC in place of nvcc on a GPU: the kernels' speeds, a warm re-check and a class's rate.

python benchmarks/gpu_compiler.py kernels [ID...]   # the references' speeds under both compilers
python benchmarks/gpu_compiler.py code [ID...]      # without a GPU: how alike their machine code is
python benchmarks/gpu_compiler.py recheck OLD       # OLD is a whole checkout of commit 2373870
python benchmarks/gpu_compiler.py class OLD
"""

import argparse
import difflib
import os
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from measuring import SOLUTIONS, reference, show_ratio
from reference_speed import CHECKED_TOGETHER, compile_answer

from tilecamp.exercises import EXERCISES
from tilecamp.exercises.spec import Exercise
from tilecamp.gpu.client import COMPILER_VARIABLE
from tilecamp.judge.conditions import Conditions, conditions_for
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.timing import time_case
from tilecamp.records.clues import Stop
from tilecamp.records.program import Program
from tilecamp.records.settings import Settings
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault

COMPILERS = ("nvcc", "nvrtc")
TIMED = [each for each in EXERCISES.values() if each.benchmark and each.language == "tilelang"]
TOGETHER = 12
"""Exercises in a batch. Each has two workers, which hold GPU memory until they are timed."""
CLASS = 100
RECHECK = """
import pathlib, statistics, sys, time, tilecamp
folder, source, times = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]).read_text(), []
for edit in range(1 + int(sys.argv[3])):
    new = f"T.max(A[index] + B[index], T.float16({-40000 - 32 * edit}))"
    (folder / "solution.py").write_text(source.replace("A[index] + B[index]", new))
    started = time.perf_counter()
    (result,) = tilecamp.check(folder, ["tl_add"], device="cuda", show=False).exercises
    times.append(time.perf_counter() - started)
    assert result.verdict == "pass", result
print(statistics.median(times[1:]))
"""
"""Each check is of a new kernel. The first is cold, and does not count."""


def timed_pair(examiners: list[Examiner], programs: list[Program | Exception]) -> str:
    """The compilers take turns in the order A, B, B, A, so that a drifting clock costs both alike."""
    exercise, times = examiners[0].exercise, ([], [])
    with examiners[0], examiners[1]:
        try:
            for at in (0, 1, 1, 0):
                if isinstance(programs[at], Exception):
                    raise programs[at]
                benchmark = exercise.benchmark
                timing = time_case(examiners[at].gpu, exercise, benchmark, benchmark.speed_case, programs[at])
                times[at].append(timing.microseconds)
        except (Stop, GraderFault) as error:
            return f"{exercise.id:38}FAILED under {COMPILERS[at]}: {getattr(error, 'clue', error)}"
    stock, fast = map(statistics.mean, times)
    spread = max(max(each) / min(each) - 1 for each in times)
    remark = "" if examiners[1].gpu.adopted else "  FELL BACK TO NVCC"
    remark += "  OVER 1%" * (fast / stock > 1.01)
    return f"{exercise.id:38}{stock:10.1f}{fast:10.1f}{fast / stock:8.3f}{spread:8.1%}{remark}"


def kernels(exercises: list[Exercise]) -> None:
    conditions = conditions_for(Settings(speed=True), "cuda")
    if conditions.missing_gpu:
        sys.exit(f"this needs a GPU: {conditions.missing_gpu}")
    print(f"{conditions.device.name:38}{'nvcc, µs':>10}{'NVRTC':>10}{'ratio':>8}{'spread':>8}")

    def examiner(exercise: Exercise, compiler: str) -> Examiner:
        os.environ[COMPILER_VARIABLE] = compiler
        return stack.enter_context(Examiner(pool, exercise, reference(exercise), conditions))

    with Pool(confined=True) as pool, ExitStack() as stack:
        for start in range(0, len(exercises), TOGETHER):
            batch = exercises[start : start + TOGETHER]
            pairs = [[examiner(each, name) for name in COMPILERS] for each in batch]
            with ThreadPoolExecutor(2 * TOGETHER) as threads:
                started = [threads.map(compile_answer, pair) for pair in pairs]
            with ThreadPoolExecutor(CHECKED_TOGETHER) as threads:
                print(*threads.map(timed_pair, pairs, map(list, started)), sep="\n", flush=True)


def output(checkout: Path, *arguments: object) -> str:
    """Of Python with that checkout's tilecamp. The older one does not know the variable."""
    search = os.pathsep.join(filter(None, [str(checkout / "graders"), os.environ.get("PYTHONPATH")]))
    variables = {**os.environ, "PYTHONPATH": search, COMPILER_VARIABLE: COMPILERS[1]}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=variables, cwd=checkout, text=True)


def recheck(old: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        now, before = (
            float(output(checkout, "-c", RECHECK, folder, SOLUTIONS / "task2" / "solution.py", rounds))
            for checkout, rounds in ((SOLUTIONS.parent.resolve(), 3), (old, 1))
        )
    show_ratio("warm re-check of a changed tl_add against the older checkout (target 0.25)", now, before)


def class_rate(old: Path) -> None:
    def rate(checkout: Path) -> float:
        said = output(checkout, "benchmarks/class_speed.py", "--gpu", "--class", CLASS).splitlines()[-1]
        print(said, flush=True)
        return float(re.search(r"([\d.]+) a minute;", said)[1])

    now, before = rate(SOLUTIONS.parent.resolve()), rate(old)
    print(
        f"a class of {CLASS}: {now:.1f} a minute against {before:.1f}, ratio {now / before:.2f} (target 2.5)"
    )


def disassembled(cubin: bytes) -> tuple[list[str], str]:
    """The instructions, and the registers of each kernel. Triton brings NVIDIA's tools."""
    from triton import knobs

    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        text = subprocess.check_output([knobs.nvidia.nvdisasm.path, "-c", file.name], text=True)
        used = subprocess.check_output([knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    return re.findall(r"/\*[0-9a-f]{4,}\*/\s+(.*?) ?;", text), "+".join(re.findall(r"REG:(\d+)", used))


def code(exercises: list[Exercise], arch: str = "sm_90") -> None:
    import tilelang

    from tilecamp.languages.tilelang import compiling, lowering

    stock_compile = tilelang.tvm.get_global_func("tilelang_callback_cuda_compile")
    tilelang.disable_cache()
    with Pool() as pool:
        for exercise in exercises:
            with Examiner(pool, exercise, reference(exercise), Conditions()) as examiner:
                (trial,) = examiner.capture([exercise.benchmark.speed_case])
            candidate = trial.program.launches[-1].pick(0)
            kernel = trial.program.kernels[candidate.kernel]
            source = lowering.lower(lowering.load(kernel, for_compiler=True), kernel.pass_configs, arch)
            stock = stock_compile(source.kernel_source, lowering.cuda_target(arch), kernel.pass_configs)
            fast = compiling.compiled(kernel, candidate, arch, None, lambda _: 0)[0].cubin
            (one, registers), (other, ours) = disassembled(bytes(stock)), disassembled(fast)
            opcodes = ([re.sub(r"^@\S+ ", "", each).split()[0] for each in side] for side in (one, other))
            alike = difflib.SequenceMatcher(None, *opcodes, autojunk=False).ratio()
            likeness = "identical" if one == other else f"opcodes {alike:.1%} alike"
            print(
                f"{exercise.id}: {len(one)} instructions and {registers} registers from nvcc,",
                f"{len(other)} and {ours} from NVRTC; {likeness}",
                flush=True,
            )


def timed_exercise(name: str) -> Exercise:
    if EXERCISES.get(name) not in TIMED:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(each.id for each in TIMED)}")
    return EXERCISES[name]


def old_checkout(folder: str) -> Path:
    if not Path(folder, "benchmarks", "class_speed.py").exists():
        raise argparse.ArgumentTypeError("give a folder that holds a whole checkout of commit 2373870")
    return Path(folder).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="part", required=True)
    for name in ("kernels", "code"):
        commands.add_parser(name).add_argument("of", nargs="*", metavar="ID", type=timed_exercise)
    for name in ("recheck", "class"):
        commands.add_parser(name).add_argument("of", metavar="OLD", type=old_checkout)
    options = parser.parse_args()
    parts = {"kernels": kernels, "code": code, "recheck": recheck, "class": class_rate}
    parts[options.part](options.of or TIMED)


if __name__ == "__main__":
    main()
