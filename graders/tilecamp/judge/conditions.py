"""The conditions that an answer is judged under."""

from dataclasses import dataclass, field, replace
from functools import cache
from platform import python_version

from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.exercises.needs import is_emulated, settings_for
from tilecamp.exercises.spec import Exercise
from tilecamp.gpu.discovery import NO_DEVICE, NO_DRIVER, Card, find_gpu
from tilecamp.hardware.features import lacked_by
from tilecamp.installed import installed_version, kernel_libraries
from tilecamp.records.clues import Clue, clue
from tilecamp.records.report import Device
from tilecamp.records.settings import DeviceChoice, Settings
from tilecamp.simulator.gaps import compiling_is_on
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
    unusable_gpu: str = ""
    """Why `auto` took the simulator on a machine that seems to have a GPU."""
    compiled: bool = field(default_factory=compiling_is_on)
    """Whether PTX is run: that of an answer that the simulator passes, or lacks something for."""
    hasty: bool = False
    """Whether the slow cases of an answer with a fault may be left out. It is never set for a mark."""

    @property
    def notices(self) -> list[Clue]:
        return [clue("gpu_passed_over", reason=self.unusable_gpu)] if self.unusable_gpu else []

    def suiting(self, exercise: Exercise) -> "Conditions":
        """For an exercise with `needs`: an architecture that has them, and no GPU that lacks them."""
        return replace(
            self,
            settings=settings_for(exercise, self.settings),
            card=None if self.card and lacked_by(self.card.arch, exercise.needs) else self.card,
            compiled=self.compiled or is_emulated(exercise),
        )

    def changes_for(self, exercise: Exercise) -> list[Clue]:
        """What a person is told of `suiting`."""
        found, course, card = [], self.settings.arch, self.card
        if lacked := lacked_by(course, exercise.needs):
            about: dict[str, str] = {"course": course, "arch": settings_for(exercise, self.settings).arch}
            found.append(
                clue("judged_for_other_arch", None, id=exercise.id, features=", ".join(lacked), **about)
            )
        if card and (lacked := lacked_by(card.arch, exercise.needs)):
            about = {"name": card.name, "here": card.arch}
            found.append(clue("gpu_lacks_feature", None, id=exercise.id, features=", ".join(lacked), **about))
        return found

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
    if found and device == "cuda":
        return Conditions(settings, missing_gpu=found, seed=seed, full=full)
    unusable = "" if found in (NO_DRIVER, NO_DEVICE) else found or ""
    return Conditions(settings, seed=seed, full=full, unusable_gpu=unusable)


@cache
def versions() -> dict[str, str]:
    libraries = {name: installed_version(name) or "unknown" for name in (*kernel_libraries(), "torch")}
    return {"tilecamp": __version__, "python": python_version(), **libraries}
