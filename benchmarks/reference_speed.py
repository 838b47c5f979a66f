"""The reference kernels beside their peers, against the speed that the course aims for. Needs a GPU.

Answers are captured, compiled, timed and checked by the code that gives speed marks. The exit status is 1
if a target is missed or an answer fails. Checking the results keeps one core busy for minutes.
"""

import argparse
import statistics
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from measuring import SOLUTIONS, fast_answer, reference

import tilecamp
from tilecamp.exercises import EXERCISES, attention_backward, decoding_stock
from tilecamp.exercises.attention import causal_cudnn
from tilecamp.exercises.cases import input_views, label, least_bytes
from tilecamp.exercises.copy import clone
from tilecamp.exercises.fp8 import scaled_mm
from tilecamp.exercises.int4 import unpacked_beforehand
from tilecamp.exercises.spec import Exercise
from tilecamp.judge.conditions import Conditions, conditions_for, versions
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.timing import time_case
from tilecamp.records.clues import Stop
from tilecamp.records.program import Program
from tilecamp.records.report import finding
from tilecamp.records.settings import Settings
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault

COMPILED_TOGETHER = 14
"""Exercises in a batch. Each answer has a worker of its own, which holds GPU memory until it is timed."""
CHECKED_TOGETHER = 3
"""Timings take turns on the GPU. Meanwhile the host checks the results of earlier ones."""


@dataclass(frozen=True)
class Peer:
    name: str
    target: float | None = None
    """The least speed, as a multiple of the peer's."""
    function: Callable[..., Any] | None = None
    """None stands for the exercise's own peer."""
    compiled: bool = False
    """Whether it runs under `torch.compile`."""


COMPILED = Peer("torch.compile", compiled=True)
"""For every row but a product of two matrices or an attention, where it only calls the row's library."""
MEMORY_BOUND = (Peer("copy", 0.92, clone), Peer("PyTorch", 1.0), COMPILED)
TARGETS = {
    **dict.fromkeys(("tl_softmax", "tl_rms_norm", "tl_transpose", "tl_swiglu", "tl_rope"), MEMORY_BOUND),
    "tl_gemm_tuned": (Peer("cuBLAS", 0.97),),
    "nt_gemm": (Peer("cuBLAS", 0.80),),
    "tl_gemm_int4": (COMPILED, Peer("cuBLAS float16", None, unpacked_beforehand)),
    "tl_gemm_fp8": (Peer("_scaled_mm", 0.9, scaled_mm),),
    "tl_gemm_hopper": (Peer("cuBLAS"),),
    "tl_causal_attention": (Peer("flash", 1.4), Peer("cuDNN", 1.0, causal_cudnn)),
    "tl_embedding_backward_deterministic": (Peer("index_add_", 1.5), COMPILED),
    "tr_softmax": (Peer("copy", None, clone), Peer("PyTorch"), COMPILED),
    "tr_gemm": (Peer("cuBLAS"),),
    "tl_warp_top_k": (Peer("topk"), COMPILED),
    "tl_layer_norm_backward": (replace(COMPILED, target=1.0),),
    "tl_cross_entropy": (replace(COMPILED, target=1.0),),
    "tl_attention_backward": (Peer("flash", 1.3), Peer("cuDNN", None, attention_backward.cudnn)),
    "tl_gemv": (Peer("cuBLAS", 1.1), COMPILED),
    "tl_decode_attention": (
        Peer("flash", 1.0),
        Peer("cuDNN", 1.0, decoding_stock.cudnn),
        Peer("copy", 0.8, clone),
    ),
}
CAPSTONE = "llama"
CAPSTONE_TARGET = 1.15


@dataclass(frozen=True)
class Speed:
    """The medians of the rounds. The spread is the highest ratio over the lowest, less one."""

    microseconds: float
    peer_microseconds: float
    ratio: float
    spread: float

    def __str__(self) -> str:
        times = f"{self.microseconds:.1f} / {self.peer_microseconds:.1f}"
        return f"{times} = {self.ratio:.3f} ({self.spread:.1%})"


def peers_of(exercise: Exercise) -> tuple[Peer, ...]:
    """One that has no row in the table is timed as for its speed mark."""
    return TARGETS.get(exercise.id, (COMPILED if exercise.benchmark.compiled else Peer("PyTorch"),))


def work_ratio(exercise: Exercise, peer: Peer) -> float:
    """A copy moves its largest input twice, so it is compared by bandwidth. Other peers do the same work."""
    if peer.function is not clone:
        return 1
    case = exercise.benchmark.speed_case
    return least_bytes(exercise, case) / (2 * max(each.view.end_byte for each in input_views(exercise, case)))


def compile_answer(examiner: Examiner) -> Program | Exception:
    try:
        (trial,) = examiner.capture([examiner.exercise.benchmark.speed_case])
        if trial.program is None:
            return Stop(trial.clues[0])
        examiner.gpu.prepare([trial.program])
        if any(peer.compiled for peer in peers_of(examiner.exercise)):
            examiner.gpu.load_compiler()
    except GraderFault as fault:
        return fault
    return trial.program


def time_beside(examiner: Examiner, program: Program, peer: Peer, count: int) -> Speed:
    exercise = examiner.exercise
    function = peer.function or exercise.benchmark.peer
    benchmark = replace(exercise.benchmark, peer=function, compiled=peer.compiled)
    rounds = [
        time_case(examiner.gpu, exercise, benchmark, benchmark.speed_case, program) for _ in range(count)
    ]
    ratios = [work_ratio(exercise, peer) * each.peer_microseconds / each.microseconds for each in rounds]
    return Speed(
        statistics.median(each.microseconds for each in rounds),
        statistics.median(each.peer_microseconds for each in rounds),
        statistics.median(ratios),
        max(ratios) / min(ratios) - 1,
    )


def time_answer(examiner: Examiner, program: Program | Exception, rounds: int) -> list[Speed] | str:
    """The answer's speed beside each of its peers, or why it has none."""
    with examiner:
        try:
            if isinstance(program, Exception):
                raise program
            return [time_beside(examiner, program, peer, rounds) for peer in peers_of(examiner.exercise)]
        except Stop as stop:
            return finding(stop.clue).message
        except GraderFault as fault:
            return str(fault)


def measure(
    pool: Pool, conditions: Conditions, exercises: Sequence[Exercise], rounds: int
) -> dict[str, dict[str, list[Speed] | str]]:
    """For each exercise, the result of its clear answer and of any fast one."""
    answers = [
        (exercise, kind, hand_in)
        for exercise in exercises
        for kind, hand_in in (("clear", reference(exercise)), ("fast", fast_answer(exercise)))
        if hand_in
    ]
    results = {exercise.id: {} for exercise in exercises}
    with ExitStack() as stack:
        examiners = [
            stack.enter_context(Examiner(pool, exercise, hand_in, conditions, timed=True))
            for exercise, _, hand_in in answers
        ]
        # Nothing is timed until the compilers are done: a busy host would be late with its launches.
        with ThreadPoolExecutor(len(answers)) as threads:
            programs = list(threads.map(compile_answer, examiners))
        with ThreadPoolExecutor(CHECKED_TOGETHER) as threads:
            timed = threads.map(partial(time_answer, rounds=rounds), examiners, programs)
            for (exercise, kind, _), result in zip(answers, timed, strict=True):
                results[exercise.id][kind] = result
    return results


def show_row(peer: str, clear: object, fast: object, remark: str) -> None:
    print(f"  {peer:15}{clear!s:34}{fast!s:34}{remark}".rstrip(), flush=True)


def against(target: float, ratio: float) -> str:
    return f"{target:.2f} {'holds' if ratio >= target else 'MISSED'}"


def show(exercise: Exercise, results: dict[str, list[Speed] | str]) -> bool:
    """Print an exercise's rows. It is good if no answer failed, and one meets all of its targets."""
    benchmark, peers = exercise.benchmark, peers_of(exercise)
    bands = ", ".join(f"{least:g}" for least, _ in benchmark.bands)
    marks = f"bands start at {bands}" if bands else "no bands"
    print(f"{exercise.id}  {label(benchmark.speed_case)}  ({marks})")
    timed = {kind: result for kind, result in results.items() if not isinstance(result, str)}
    for kind in results.keys() - timed.keys():
        print(f"  The {kind} answer FAILED: {results[kind]}")
    if not timed:
        return False
    best = max(timed.values(), key=lambda speeds: speeds[0].ratio)
    for number, peer in enumerate(peers):
        remarks = [against(peer.target, best[number].ratio)] if peer.target else []
        if peer.function is clone:
            copied = least_bytes(exercise, benchmark.speed_case) / work_ratio(exercise, peer)
            remarks.append(f"the copy moves {copied / best[number].peer_microseconds / 1000:.0f} GB/s")
        clear, fast = (timed[kind][number] if kind in timed else "" for kind in ("clear", "fast"))
        show_row(peer.name, clear, fast, "; ".join(remarks))
    holds = all(speed.ratio >= (peer.target or 0) for peer, speed in zip(peers, best, strict=True))
    return holds and len(timed) == len(results)


def show_capstone() -> bool:
    """Decoding at Llama-3.2-1B's sizes. Both sides run without CUDA graphs, and then both with them."""
    run = tilecamp.llama(
        SOLUTIONS / "task11", model="random-1b", device="cuda", tokens=64, show=False, save=False
    )
    print(f"{CAPSTONE}  random-1b, in tokens a second")
    if not run.passed:
        print("  The answer FAILED: `tilecamp llama` says why.")
        return False
    for speed in run.log.speeds:
        figures = f"{speed.tokens_per_second:.1f} / {speed.stock_tokens_per_second:.1f} = {speed.ratio:.3f}"
        show_row(speed.mode, figures, "", against(CAPSTONE_TARGET, speed.ratio))
    return min((speed.ratio for speed in run.log.speeds), default=0) >= CAPSTONE_TARGET


def main() -> int:
    timed = [name for name, exercise in EXERCISES.items() if exercise.benchmark]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", metavar="ID", help=f"an exercise with a benchmark, or {CAPSTONE}")
    parser.add_argument("--all", action="store_true", help="every exercise with a benchmark, to set bands")
    parser.add_argument("--rounds", type=int, default=3, help="the median of this many is shown")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.ids if name not in (*timed, CAPSTONE)]:
        parser.error(f"nothing to time for {', '.join(unknown)}; choose from {', '.join(timed)}, {CAPSTONE}")
    names = [*(timed if arguments.all else ()), *arguments.ids] or [*TARGETS, CAPSTONE]

    conditions = conditions_for(Settings(speed=True), "cuda")
    if conditions.missing_gpu:
        parser.error(f"this needs a GPU: {conditions.missing_gpu}")
    print(conditions.device.name, *(f"{name} {version}" for name, version in versions().items()), sep=", ")
    print(f"Each cell: our µs / the peer's µs = speed (spread), from {arguments.rounds} rounds.")
    show_row("peer", "clear answer", "fast answer", "target")

    exercises = [EXERCISES[name] for name in dict.fromkeys(names) if name != CAPSTONE]
    good = []
    with Pool(confined=True) as pool:
        for start in range(0, len(exercises), COMPILED_TOGETHER):
            batch = exercises[start : start + COMPILED_TOGETHER]
            results = measure(pool, conditions, batch, arguments.rounds)
            good += [show(exercise, results[exercise.id]) for exercise in batch]
    if CAPSTONE in names:
        good.append(show_capstone())
    return 0 if all(good) else 1


if __name__ == "__main__":
    sys.exit(main())
