"""An edit's verdict on a GPU, built in TileLang's stock way: plain Python and nvcc, with none of our hooks.

That is what the native device does. It poisons fresh memory, and outlives a fault or a hang.

An edit runs on a few cases of at most 8 MB, until one fails. They are cases that failed without a GPU, if
`--known` has any. Nothing runs unless a reference answer passes first.
"""

import os
import threading
from collections.abc import Mapping, Sequence

from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.judge.scoring import score
from tilecamp.native.examiner import NativeExaminer
from tilecamp.native.machine import SECONDS_VARIABLE
from tilecamp.native.process import NativeProcess
from tilecamp.native.running import WAIT_AT_EACH_LAUNCH
from tilecamp.records.report import ExerciseResult

from .choosing import by_size, failed_cases, few_cases
from .forking import ForkedProcess
from .generator import Edit, reference_text
from .results import Result, result_of

MOST_BYTES = 8_000_000
CONTROL = EXERCISES["tl_add"]
VARIABLES = {
    # Without this, asking whether there is a GPU starts the driver, which does not survive a fork.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    "TILELANG_DISABLE_CACHE": "1",
    "OMP_NUM_THREADS": "1",
    SECONDS_VARIABLE: "60",
}


class StockJudge:
    def __init__(self, known: Mapping[str, Result], cases: int) -> None:
        """`known` are verdicts without a GPU. An edit runs on at most `cases`, until one fails."""
        for name, value in VARIABLES.items():
            os.environ.setdefault(name, value)
        self.kind: type[NativeProcess] = ForkedProcess
        self._known, self._cases = known, cases
        self._running: set[NativeProcess] = set()
        self._lock = threading.Lock()
        self._closed = False

    def check_machine(self) -> str:
        """Why no verdict from this machine could be trusted, or nothing if it passes a reference answer.

        If only a forked process fails, every edit gets a new interpreter, which is slower.
        """
        hand_in = HandIn({CONTROL.file: reference_text(CONTROL)})
        for kind in (ForkedProcess, NativeProcess):
            self.kind = kind
            result = self._examine(CONTROL, hand_in, by_size(CONTROL)[:1])[1]
            if result.verdict == "pass":
                return ""
        return result.findings[0].message

    def judge(self, edit: Edit) -> Result:
        known = self._known.get(edit.id)
        failed = failed_cases(edit, known.failed, self._cases) if known else []
        cases = failed or few_cases(edit, self._cases, MOST_BYTES)
        return result_of(edit, "gpu", *self._examine(edit.exercise, edit.hand_in, cases))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._running:
                process.kill()

    def _examine(
        self, exercise: Exercise, hand_in: HandIn, cases: Sequence[Case]
    ) -> tuple[str, ExerciseResult]:
        """With the name of the device."""
        trials, mine = [], set()

        def start(hand_in: HandIn, variables: Mapping[str, str]) -> NativeProcess:
            with self._lock:
                if self._closed:
                    raise TimeoutError
                mine.add(process := self.kind(hand_in, variables))
                self._running.add(process)
            return process

        with NativeExaminer(exercise, hand_in, WAIT_AT_EACH_LAUNCH, start) as examiner:
            try:
                for case in cases:
                    trials += examiner.examine([case])
                    if trials[-1].verdict != "pass":
                        break
            finally:
                with self._lock:
                    self._running -= mine
        return examiner.device.name, score(exercise, hand_in, trials)
