"""An edit's verdict as a student's laptop gives it: the simulator, the compiler and the emulator."""

from collections.abc import Mapping

from tilecamp.judge.conditions import Conditions
from tilecamp.judge.grading import check_exercise
from tilecamp.records.settings import Arch, Settings
from tilecamp.sandbox.pool import Pool

from .choosing import few_cases, smallest_failed
from .generator import Edit
from .results import Result, result_of

QUICK_BYTES = 300_000


class LaptopJudge:
    def __init__(self, arch: Arch, cases: int | None, earlier: Mapping[str, Result] | None = None) -> None:
        """With a number of `cases`, only so many small ones are run, and no budget is applied.

        An edit that failed `earlier` runs only on the smallest case that did, which gives its first finding.
        """
        self._earlier = earlier or {}
        self._conditions = Conditions(Settings(arch=arch), compiled=True)
        self._cases = cases
        self._pool = Pool()

    def judge(self, edit: Edit) -> Result:
        cases = few_cases(edit, self._cases, QUICK_BYTES) if self._cases else None
        if edit.id in self._earlier:
            cases = smallest_failed(edit, self._earlier[edit.id].failed)
        judged = check_exercise(self._pool, edit.exercise, edit.hand_in, self._conditions, cases)
        return result_of(edit, "cpu", self._conditions.settings.arch, judged)

    def close(self) -> None:
        self._pool.close()
