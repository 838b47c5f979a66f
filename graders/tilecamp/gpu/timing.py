"""Times a Program beside PyTorch on the GPU's own clock.

The two take turns. Every run has fresh inputs and an L2 cache that holds none of them. PyTorch never
runs on the inputs that the kernel gets, so the right answer is nowhere in memory.
"""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from tilecamp.gpu.peers import peer_of, saved_of
from tilecamp.gpu.replay import Loaded, host_bytes
from tilecamp.pytorch.tensors import keep_gpu_busy
from tilecamp.records.clues import Stop, clue
from tilecamp.records.dtypes import Array
from tilecamp.records.requests import Sample, Time

WARM_UP_RUNS = 5
TUNING_RUNS = 7
FEWEST_SAMPLES = 5
SAMPLING_SECONDS = 10
HEAD_START_CYCLES = 400_000
"""For each step: the GPU waits while the host queues the run, so that no launch delay is timed."""
LONGEST_WAIT_CYCLES = 16_000_000
"""The most that is added to that for a host that is late, as with a compiled peer on a busy machine."""

Actions = Sequence[Callable[[], object]]


class Stopwatch:
    def __init__(
        self,
        loaded: Loaded,
        bounds: Mapping[int, tuple[int, int]] | None = None,
        saved: Callable[[Sequence[Any]], Sequence[Any]] = lambda inputs: (),
    ) -> None:
        self._saved = saved
        self._added_cycles = 0
        self._loaded = loaded
        self._bounds = bounds or {}
        self._generator = torch.Generator("cuda")
        cache = torch.cuda.get_device_properties(0).L2_cache_size
        self._flush = torch.zeros(cache, dtype=torch.float32, device="cuda")

    def fill(self, tensors: Sequence[Any], seed: int) -> None:
        self._generator.manual_seed(seed)
        for number, tensor in enumerate(tensors):
            if number in self._bounds:
                drawn = torch.empty_like(tensor, dtype=torch.int64)
                tensor.copy_(drawn.random_(*self._bounds[number], generator=self._generator))
            elif tensor.element_size() == 1:
                # PyTorch draws no 8-bit floats.
                tensor.copy_(torch.empty_like(tensor, dtype=torch.float32).normal_(generator=self._generator))
            else:
                tensor.normal_(generator=self._generator)
        saved = self._saved(tensors)
        for number, values in enumerate(saved, -len(saved)):
            tensors[number].copy_(values)

    def microseconds(self, actions: Actions, seed: int) -> float:
        self.fill(self._loaded.inputs, seed)
        return self.elapsed(actions)

    def elapsed(self, actions: Actions) -> float:
        """One run on the inputs as they were given, in microseconds."""
        self._loaded.restore()
        self._loaded.poison()
        # Reading, unlike writing, leaves no dirty lines for the timed run to write back.
        self._flush.sum()
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        keep_gpu_busy(HEAD_START_CYCLES * (len(actions) + 1) + self._added_cycles)
        start.record()
        for action in actions:
            action()
        end.record()
        if start.query():
            # This run is not made again, since a kernel could remember its result. The next waits longer.
            self._added_cycles = min(2 * self._added_cycles + HEAD_START_CYCLES, LONGEST_WAIT_CYCLES)
        end.synchronize()
        return float(start.elapsed_time(end)) * 1000


def fastest(loaded: Loaded, measure: Callable[[Actions], float]) -> Actions:
    """The Program's steps, with the autotune candidates that take least time."""
    options = [loaded.run_checked(choice) for choice in range(loaded.program.choices)]
    if len(options) == 1:
        return options[0]
    return min(options, key=lambda steps: statistics.median(measure(steps) for _ in range(TUNING_RUNS)))


def _require_same_bits(watch: Stopwatch, loaded: Loaded, actions: Actions, seed: int) -> None:
    """The first results wait in the host's memory, where the second run cannot read them."""
    first = [*map(host_bytes, loaded.outputs)]
    watch.microseconds(actions, seed)
    if not all(map(np.array_equal, first, map(host_bytes, loaded.outputs))):
        raise Stop(clue("timed_bits_differ", loaded.program.launches[-1].site))


def _require_written(loaded: Loaded, missing: Iterable[Any]) -> None:
    """`missing` has a mask for each output."""
    if count := sum(int(mask.sum()) for mask in missing):
        raise Stop(clue("timed_output_missing", loaded.program.launches[-1].site, count=count))


def compile_peer(loaded: Loaded, request: Time) -> None:
    """Its first call compiles and tunes it. None of the Program's kernels runs."""
    Stopwatch(loaded, request.bounds).fill(loaded.inputs, request.seed)
    peer_of(request)(*loaded.inputs, *request.scalars)
    torch.cuda.synchronize()


def sample(loaded: Loaded, request: Time, positions: Sequence[Array]) -> Iterator[tuple[Sample, list[Array]]]:
    """Each timed run, with the slices of its inputs and results that the judge will check."""
    function = peer_of(request)
    peer = [lambda: function(*loaded.inputs, *request.scalars)]
    watch = Stopwatch(loaded, request.bounds, saved_of(request))
    generator = np.random.default_rng(request.seed)

    def fresh() -> int:
        return int(generator.integers(1 << 62))

    watch.fill(loaded.inputs, fresh())
    actions = fastest(loaded, lambda steps: watch.microseconds(steps, fresh()))
    for steps in (actions, peer) * WARM_UP_RUNS:
        watch.microseconds(steps, fresh())
    # Finding an unwritten integer takes a second run, so it is done once, and not for each sample.
    run = partial(watch.microseconds, actions, fresh())
    run()
    _require_written(loaded, loaded.unwritten(run).values())

    originals = [torch.empty_like(tensor) for tensor in loaded.inputs]
    deadline = time.monotonic() + SAMPLING_SECONDS
    for number in range(request.samples):
        theirs = watch.microseconds(peer, fresh())
        seed = fresh()
        ours = watch.microseconds(actions, seed)
        # The inputs are made again from their seed, since the kernel could have rewritten them to suit.
        watch.fill(originals, seed)
        for given, original, used in zip(loaded.program.inputs, originals, loaded.inputs, strict=True):
            if not given.in_place and not torch.equal(original, used):
                raise Stop(clue("input_changed_by_torch", loaded.program.launches[-1].site, name=given.name))
        _require_written(loaded, (each.isnan() for each in loaded.outputs if each.is_floating_point()))
        if request.deterministic:
            _require_same_bits(watch, loaded, actions, seed)
        slices = []
        for tensor, spot_checked in zip([*originals, *loaded.outputs], request.spot_checked, strict=True):
            for axis, which in enumerate(spot_checked):
                if which is not None:
                    tensor = tensor.index_select(axis, torch.from_numpy(positions[which][number]).cuda())
            slices.append(host_bytes(tensor))
        last = number + 1 == request.samples or (number + 1 >= FEWEST_SAMPLES and time.monotonic() > deadline)
        yield Sample(ours, theirs, last=last), slices
        if last:
            return
