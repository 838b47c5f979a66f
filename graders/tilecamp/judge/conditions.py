"""The conditions that an answer is judged under."""

from dataclasses import dataclass
from platform import python_version

from tilecamp.devices.cuda.probe import Card, find_gpu
from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.installed import installed_version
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


def versions() -> dict[str, str]:
    libraries = {
        name: installed_version(name) or "unknown" for name in ("tilelang", "ninetoothed", "triton", "torch")
    }
    return {"tilecamp": __version__, "python": python_version(), **libraries}
