"""A build hook. A wheel hands out assignments/ as it lies on disk, where someone may have worked in it."""

import re
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

REGION = re.compile(r"(?s)### BEGIN SOLUTION.*?(?:### STUDENTS GET[^\n]*(.*?))?### END SOLUTION")


def _code(source: str) -> list[str]:
    return [line for line in map(str.strip, source.splitlines()) if line and not line.startswith("#")]


def _given(region: re.Match[str]) -> str:
    return re.sub(r"(?m)^\s*#", "", region[1]) if region[1] else "raise NotImplementedError"


def filled_stubs(root: Path) -> list[str]:
    """The package cannot be imported during a build, so this reads the masters' markers itself."""
    filled = []
    for master in sorted(root.glob("solutions/*/*.py")):
        stub = root / "assignments" / master.relative_to(root / "solutions")
        expected = _code(REGION.sub(_given, master.read_text("utf-8")))
        if stub.is_file() and _code(stub.read_text("utf-8", errors="replace")) != expected:
            filled.append(stub.relative_to(root).as_posix())
    return filled


class RefuseFilledStubs(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable" and (filled := filled_stubs(Path(self.root))):
            raise ValueError(
                f"These differ from what solutions/ releases: {', '.join(filled)}. Move any work of yours "
                "elsewhere, and run: nbgrader generate_assignment 'task*' --force --no-db"
            )
