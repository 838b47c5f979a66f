"""Which libraries are installed, and in which versions. It imports none, so it works when one is broken."""

import importlib.util
import os
import sys
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

CLASSROOM_PACKAGES = ("nbgrader", "jupyterlab")
"""A host that only checks and benchmarks answers can do without these."""


@dataclass(frozen=True)
class Library:
    """The `library.toml` in a kernel language's package: what its library needs of the machine."""

    modules: Sequence[str]
    """The top-level modules that a worker must be able to read."""
    distributions: Sequence[str]
    """Those whose versions a result depends on."""
    kept_variables: Sequence[str] = ()
    """The user's environment variables that reach a worker."""
    worker_variables: Mapping[str, str] = field(default_factory=dict)
    runs_from_source: bool = False
    """Whether it may be imported from a source build, which has a VERSION file in place of metadata."""
    root_variable: str = ""
    """The environment variable that names such a build."""
    hooked_files: Sequence[str] = ()
    """Files of its package that tilecamp's hooks reach into."""
    native_variables: Mapping[str, str] = field(default_factory=dict)
    """For `--device native`, unless the user has set them."""
    grid_line: str = ""
    """A pattern for the line of an answer that starts a grid, for where no hook can tell."""
    disassembler: str = ""
    """Where its package has NVIDIA's nvdisasm."""

    def is_foreign(self, package: Path) -> bool:
        """Whether this folder holds a version of the library that the hooks do not fit."""
        return len({(package / name).is_file() for name in self.hooked_files}) > 1


@cache
def kernel_libraries() -> Mapping[str, Library]:
    paths = sorted(Path(__file__).parent.glob("languages/*/library.toml"))
    return {path.parent.name: Library(**tomllib.loads(path.read_text(encoding="utf-8"))) for path in paths}


def can_run_workers() -> bool:
    return sys.platform == "linux" and hasattr(os, "fork")


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def kernel_modules() -> list[str]:
    return [name for library in kernel_libraries().values() for name in library.modules]


@cache
def is_thin() -> bool:
    """Whether this is a thin client: one that runs no kernel, and leaves that to the course's server."""
    return not (can_run_workers() and any(map(_is_installed, kernel_modules())))


def package_folder(name: str) -> Path | None:
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


def disassembler() -> Path | None:
    for library in kernel_libraries().values():
        folder = package_folder(library.modules[0]) if library.disassembler else None
        if folder and (folder / library.disassembler).is_file():
            return folder / library.disassembler
    return None


def installed_version(name: str) -> str | None:
    """A source build has no metadata of its own, and hides any wheel that has."""
    library = kernel_libraries().get(name)
    folder = package_folder(name) if library and library.runs_from_source else None
    if folder and not any(folder.parent.glob(f"{name}-*.dist-info")):
        stated = folder.parent / "VERSION"
        return stated.read_text(errors="replace").strip() if stated.is_file() else "unknown"
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
