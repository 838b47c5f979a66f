"""The limits of the GPU architectures that a course can pin, from NVIDIA's programming guide."""

from dataclasses import dataclass

MAX_THREADS = 1024
MAX_GRID = (2**31 - 1, 65535, 65535)


@dataclass(frozen=True)
class Gpu:
    """An architecture, with a typical card standing for it when an answer asks about the device."""

    name: str
    capability: tuple[int, int]
    shared_bytes: int
    """The most shared memory that one block may ask for."""
    multiprocessors: int
    memory_gib: int


GPUS = {
    "sm_75": Gpu("NVIDIA T4", (7, 5), 64 * 1024, 40, 16),
    "sm_80": Gpu("NVIDIA A100", (8, 0), 163 * 1024, 108, 40),
    "sm_86": Gpu("NVIDIA GeForce RTX 3090", (8, 6), 99 * 1024, 82, 24),
    "sm_89": Gpu("NVIDIA GeForce RTX 4090", (8, 9), 99 * 1024, 128, 24),
    "sm_90": Gpu("NVIDIA H100", (9, 0), 227 * 1024, 132, 80),
}
