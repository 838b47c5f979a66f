"""The conditions that an answer is judged under."""

import importlib.util
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from platform import python_version

from tilecamp.devices.cuda.probe import Card, find_gpu
from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.report import Device
from tilecamp.settings import DeviceChoice, Settings
from tilecamp.version import __version__


@dataclass(frozen=True)
class Conditions:
    settings: Settings = Settings()
    card: Card | None = None
    """The GPU to replay on, or None for the simulator."""
    missing_gpu: str = ""
    """Why there is no GPU, when one was asked for by name."""
    seed: int = DEFAULT_SEED
    full: bool = False

    @property
    def device(self) -> Device:
        if self.card:
            return Device("cuda", self.card.name, self.card.arch, self.card.peak_gbps)
        return (
            Device("cuda", "none", self.settings.arch)
            if self.missing_gpu
            else Device("cpu", "simulator", self.settings.arch)
        )


def conditions_for(
    settings: Settings, device: DeviceChoice, seed: int = DEFAULT_SEED, full: bool = False
) -> Conditions:
    found = None if device == "cpu" else find_gpu()
    if isinstance(found, Card):
        return Conditions(settings, found, seed=seed, full=full)
    return Conditions(settings, missing_gpu=found if found and device == "cuda" else "", seed=seed, full=full)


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


def versions() -> dict[str, str]:
    libraries = {
        name: installed_version(name) or "unknown" for name in ("tilelang", "ninetoothed", "triton", "torch")
    }
    return {"tilecamp": __version__, "python": python_version(), **libraries}
