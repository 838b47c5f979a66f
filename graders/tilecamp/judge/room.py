"""Some cases dictate tiles that need more shared memory than a small GPU has. No answer fails for that."""

from tilecamp.exercises.spec import Exercise
from tilecamp.hardware.gpus import GPUS, KIB
from tilecamp.records.clues import Clue, clue

BENCHMARK_ROOM = GPUS["sm_90"].shared_bytes
"""The benchmarks' tiles were chosen for an H100."""
ATTENTION_ROOM = GPUS["sm_86"].shared_bytes
"""Heads of width 128 need more than sm_75 has."""
ATTENTIONS = (
    "tl_attention_backward",
    "tl_attention",
    "tl_flash_attention",
    "tl_causal_attention",
    "nt_attention",
)
NEEDED = {"too_much_shared": ("used", KIB), "nt_shared_memory": ("needed", 1)}
"""For each refusal of shared memory, the value that says how much was needed, and its unit."""


def room_for(exercise: Exercise, timed: bool) -> int:
    """The bytes of shared memory that a block may count on, whatever the course's architecture."""
    return BENCHMARK_ROOM if timed else ATTENTION_ROOM if exercise.id in ATTENTIONS else 0


def tolerated(refusal: Clue, arch: str, room: int) -> Clue:
    """The inspector's refusal, or a warning in its place if the block needs no more than `room`."""
    if refusal.key not in NEEDED:
        return refusal
    name, unit = NEEDED[refusal.key]
    said, limit = refusal.values.get(name, ""), GPUS[arch].shared_bytes
    if said.isdecimal() and limit < (needed := int(said) * unit) <= room:
        return clue("tiles_exceed_arch", refusal.site, used=-(-needed // KIB), limit=limit // KIB, arch=arch)
    return refusal
