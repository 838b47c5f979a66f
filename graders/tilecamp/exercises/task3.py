"""Task 3: reductions, stable and online softmax, and GEMM in NineToothed."""

from tilecamp.exercises.gemm import NT_GEMM
from tilecamp.exercises.reductions import NT_ROW_MAX, TL_ROW_SUM
from tilecamp.exercises.softmax import NT_SOFTMAX, TL_SOFTMAX

EXERCISES = (TL_ROW_SUM, NT_ROW_MAX, NT_SOFTMAX, TL_SOFTMAX, NT_GEMM)
