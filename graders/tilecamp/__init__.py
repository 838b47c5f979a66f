"""tilecamp: a course on writing GPU kernels, and the grader behind it.

The names in `__all__` are the public API, with those of `tilecamp.probes`.
They are imported on first use, so that workers start fast.
"""

import importlib
from typing import Any

from tilecamp.version import __version__

_HOMES = {
    "check": "tilecamp.student.checking",
    "assert_passes": "tilecamp.student.testing",
    "benchmark": "tilecamp.student.benchmarking",
    "doctor": "tilecamp.student.doctor_log",
    "make_log": "tilecamp.student.logs",
    "check_log": "tilecamp.student.logs",
    "ready": "tilecamp.student.lab.readiness",
    "set_up": "tilecamp.student.hosted",
    "set_language": "tilecamp.student.preferences",
    "words": "tilecamp.show.fonts",
    "login": "tilecamp.student.logging_in",
    "submit": "tilecamp.student.submitting",
    "hint": "tilecamp.student.hints",
    "compare": "tilecamp.tools.compare.report",
    "debug": "tilecamp.tools.debug.session",
    "dump": "tilecamp.tools.dump.tool",
    "profile": "tilecamp.tools.profile.profiling",
    "determinism": "tilecamp.tools.determinism.tool",
    "enable_cpu": "tilecamp.tools.trace.session",
    "trace": "tilecamp.tools.trace.tracing",
    "watch": "tilecamp.tools.watch.watching",
    "llama": "tilecamp.student.llama",
    "decode": "tilecamp.student.decode",
    "load_exercises": "tilecamp.exercises.local",
    "Classroom": "tilecamp.classroom.staff.classroom",
    "Report": "tilecamp.records.report",
    "read_report": "tilecamp.records.report",
}
_NEED_LIBRARIES = ("debug", "decode", "dump", "profile", "determinism", "enable_cpu", "trace", "watch")
"""On a thin client, each of these only says so."""

__all__ = ["__version__", *_HOMES]  # noqa: F604


def load_ipython_extension(shell: object) -> None:
    """`%load_ext tilecamp` is `tilecamp.enable_cpu()`."""
    __getattr__("enable_cpu")()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tilecamp' has no attribute {name!r}")
    if name in _NEED_LIBRARIES and importlib.import_module("tilecamp.installed").is_thin():
        return importlib.import_module("tilecamp.student.thin").stand_in(name)
    return getattr(importlib.import_module(_HOMES[name]), name)
