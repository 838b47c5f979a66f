"""The capstone: a student's own operators inside a real Llama."""

from tilecamp.exercises.llama import LLAMA_RMS_NORM, LLAMA_ROPE, LLAMA_SWIGLU, LOG

EXERCISES = (LLAMA_RMS_NORM, LLAMA_ROPE, LLAMA_SWIGLU)
LOGS = (LOG,)
