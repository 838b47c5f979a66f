"""Which versions of the libraries are installed. It imports none, so it works when one is broken."""

import importlib.util
from importlib import metadata
from pathlib import Path


def tilelang_folder() -> Path | None:
    spec = importlib.util.find_spec("tilelang")
    return Path(spec.origin).parent if spec and spec.origin else None


def installed_version(name: str) -> str | None:
    """A source build of TileLang has no metadata of its own, and hides any wheel that has."""
    folder = tilelang_folder() if name == "tilelang" else None
    if folder and not any(folder.parent.glob("tilelang-*.dist-info")):
        stated = folder.parent / "VERSION"
        return stated.read_text(errors="replace").strip() if stated.is_file() else "unknown"
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
