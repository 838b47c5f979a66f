"""From a hand-in to its Mark. Nothing here writes, so hand-ins can be judged in any order and anywhere."""

import hashlib
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from tilecamp.classroom.marks import Mark
from tilecamp.classroom.submission import Submission
from tilecamp.classroom.tasks import Part, Task
from tilecamp.clues import clue
from tilecamp.exercises import of_task
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.grading import check_folder
from tilecamp.report import Finding, Report, finding
from tilecamp.version import __version__
from tilecamp.workers.pool import Pool


@dataclass(frozen=True)
class Judge:
    pool: Pool
    conditions: Conditions
    task: Task

    @property
    def digest(self) -> str:
        """Of all that the course decides and that can change a mark. The machine is not part of it."""
        settings = self.conditions.settings
        decided = (__version__, self.conditions.seed, settings.arch, settings.speed, settings.capture_seconds)
        points = [(part.cell, part.max_points) for part in self.task.parts]
        return hashlib.sha256(repr((decided, points)).encode()).hexdigest()

    def has_work(self, submission: Submission, earlier: Mark, unsettled: list[str]) -> bool:
        """Whether judging again could give another result."""
        if (earlier.hand_in, earlier.conditions) != (submission.digest, self.digest):
            return True
        no_gpu = self.conditions.card is None
        return any(not (no_gpu and earlier.waiting[cell].kind == "speed_needs_gpu") for cell in unsettled)

    def mark(self, student: str, submission: Submission, earlier: Mark | None) -> Mark:
        """Raises OSError if the folder cannot be read."""
        report = self._report(submission.folder)
        waiting = {part.cell: _why(part, report) for part in self.task.parts if part.points(report) is None}
        if earlier and earlier.hand_in == submission.digest:
            graded = {part.cell for part in self.task.parts if part.points(earlier.report) is not None}
            if graded & waiting.keys():
                # The same work was graded before, and a failure of ours takes nothing away.
                return replace(earlier, conditions=self.digest, waiting=waiting)
        return Mark(
            student=student,
            task=self.task.name,
            hand_in=submission.digest,
            conditions=self.digest,
            judged=datetime.now(UTC).isoformat(timespec="seconds"),
            report=report,
            paper=submission.paper,
            waiting=waiting,
            same_log=earlier.same_log if earlier else {},
        )

    def _report(self, folder: Path | None) -> Report:
        if folder is None:
            with tempfile.TemporaryDirectory() as nothing:
                return self._report(Path(nothing))
        return check_folder(self.pool, folder, of_task(self.task.name), self.conditions, for_marks=True)


def _why(part: Part, report: Report) -> Finding:
    result = part.result(report)
    reasons = (each for each in (result.findings if result else ()) if each.severity == "not_graded")
    return next(reasons, finding(clue("note_no_result")))
