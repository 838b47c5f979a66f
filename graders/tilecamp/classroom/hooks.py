"""The classes that nbgrader_config.py names. Every nbgrader command loads this, so it imports late."""

import html
from datetime import datetime
from pathlib import Path
from typing import Any

from nbconvert.preprocessors import Preprocessor
from nbgrader.plugins import ExportPlugin

from tilecamp.adapters.nbgrader import (
    FORMGRADER_NAMES,
    CarefulCollect,
    Command,
    Inbound,
    StandIn,
    read_timestamps_with,
)


def _handed_in_at(folder: Path) -> datetime | None:
    from tilecamp.classroom.submission import handed_in_at

    return handed_in_at(folder)


read_timestamps_with(_handed_in_at)


class Releaser(StandIn):
    @staticmethod
    def run(command: Command) -> bool:
        from tilecamp.classroom.release import generate_assignment

        return generate_assignment(command)


class Autograder(StandIn):
    @staticmethod
    def run(command: Command) -> bool:
        from tilecamp.classroom.autograde import autograde

        return autograde(command)


class FeedbackWriter(StandIn):
    @staticmethod
    def run(command: Command) -> bool:
        from tilecamp.classroom.feedback import generate_feedback

        return generate_feedback(command)


class Collector(CarefulCollect):
    def take(self, entries: list[Inbound], unreadable: list[str]) -> bool:
        from tilecamp.classroom.collect import collect

        return collect(self, entries, unreadable)


class CsvExporter(ExportPlugin):
    def export(self, gradebook: Any) -> None:
        from tilecamp.classroom.export import export

        export(self, self.parent.coursedir, gradebook)


class EscapeNames(Preprocessor):
    """Keeps a student's name as text on Formgrader's page."""

    def preprocess(self, nb: Any, resources: Any) -> tuple[Any, Any]:
        for key in FORMGRADER_NAMES:
            if isinstance(resources.get(key), str):
                resources[key] = html.escape(resources[key])
        return nb, resources
