"""tilecamp: a course on writing GPU kernels, and the grader behind it.

The names in `__all__` are the public API. They are imported on first use, so that workers start fast.
"""

import importlib
from typing import Any

from tilecamp.version import __version__

_HOMES = {
    "check": "tilecamp.student.checking",
    "assert_passes": "tilecamp.student.testing",
    "benchmark": "tilecamp.student.benchmarking",
    "Report": "tilecamp.report",
    "read_report": "tilecamp.report",
}

__all__ = ["Report", "__version__", "assert_passes", "benchmark", "check", "read_report"]  # noqa: F822


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tilecamp' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
