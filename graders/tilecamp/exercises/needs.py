"""An exercise may be about a feature that only some GPUs have. No one loses points for lacking it."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from tilecamp.exercises.spec import Exercise
from tilecamp.hardware.features import FEATURES, lacked_by
from tilecamp.hardware.gpus import GPUS
from tilecamp.records.settings import Settings

USUAL_ARCH = Settings().arch
SIMULATED = ("bf16", "fp8")
"""The features that the simulator has. A kernel that names any other is run by the emulator."""


def arch_with(features: Iterable[str]) -> Any:
    """A course's usual architecture if it has them all, or else the oldest that does, or else None."""
    return next((arch for arch in (USUAL_ARCH, *GPUS) if not lacked_by(arch, features)), None)


def is_met_somewhere(needs: object) -> bool:
    """Whether a spec's `needs` is a tuple of known features, which one architecture has together."""
    return isinstance(needs, tuple) and all(name in [*FEATURES] for name in needs) and bool(arch_with(needs))


def settings_for(exercise: Exercise, settings: Settings) -> Settings:
    """The course's settings, unless its architecture lacks something that the exercise needs.

    The exercise is then judged for one that has it. It gets no speed mark, since the course has no such GPU.
    """
    if not lacked_by(settings.arch, exercise.needs):
        return settings
    return replace(settings, arch=arch_with(exercise.needs), speed=False)


def is_emulated(exercise: Exercise) -> bool:
    """Whether, without a GPU, only the emulator can run a right answer."""
    return any(name not in SIMULATED for name in exercise.needs)
