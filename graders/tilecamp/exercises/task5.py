"""Task 5: broadcasting, fusion, views and coalescing."""

from tilecamp.exercises.broadcast import NT_BROADCAST
from tilecamp.exercises.swiglu import NT_SWIGLU_PACKED, TL_SWIGLU
from tilecamp.exercises.transpose import TL_TRANSPOSE

EXERCISES = (NT_BROADCAST, TL_SWIGLU, NT_SWIGLU_PACKED, TL_TRANSPOSE)
