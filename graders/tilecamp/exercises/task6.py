"""Task 6: RMSNorm and RoPE; precision in bfloat16."""

from tilecamp.exercises.rms_norm import NT_RMS_NORM, TL_RMS_NORM
from tilecamp.exercises.rope import NT_ROPE, TL_ROPE

EXERCISES = (TL_RMS_NORM, NT_RMS_NORM, TL_ROPE, NT_ROPE)
