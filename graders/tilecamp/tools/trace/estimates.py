"""The clock of the stand-in GPU. Only kernels move it, each by the cost model's estimate."""

import math
from collections.abc import Callable

from tilecamp.hardware.cost_model import chip_for, program_microseconds
from tilecamp.languages.launches import LaunchSink
from tilecamp.records.clues import Stop, clue
from tilecamp.records.counts import Count
from tilecamp.records.program import Program, write_program
from tilecamp.simulator.counting.job import count

UNKNOWN = -1
"""Nothing has this hash."""


class Estimates:
    def __init__(self, sink: LaunchSink, arch: str) -> None:
        self._sink, self._arch = sink, arch
        self._is_running = False
        self._programs: dict[int, Program] = {}
        self._launches: list[int] = []
        """Keys of `_programs`, since a benchmark repeats one launch many times."""
        self._microseconds: dict[int, float] = {UNKNOWN: math.nan}

    def launched(self, program: Callable[[], Program] | None) -> None:
        """None for a launch that no Program describes."""
        if self._is_running and program is None:
            self._launches.append(UNKNOWN)
        elif self._is_running and program:
            made = program()
            self._launches.append(hash(write_program(made)))
            self._programs.setdefault(self._launches[-1], made)

    def now(self) -> int:
        self._is_running = True
        return len(self._launches)

    def milliseconds(self, start: int, end: int) -> float:
        """NaN if no kernel ran in between, or the model cannot follow one. The sink is told either way."""
        times = [self._estimate(key) for key in self._launches[start:end]]
        total = sum(times) / 1000 if times else math.nan
        site, gpu = self._sink.site(), chip_for(self._arch).gpu.card
        self._sink.notice(
            clue("run_not_timed", site) if math.isnan(total) else clue("run_estimate", site, gpu=gpu)
        )
        return total

    def _estimate(self, key: int) -> float:
        if key not in self._microseconds:
            try:
                counted = count(self._programs[key], (), Count(self._arch, 0, sampling=True))
                self._microseconds[key] = program_microseconds(counted, chip_for(self._arch))
            except Stop:
                self._microseconds[key] = math.nan
        return self._microseconds[key]
