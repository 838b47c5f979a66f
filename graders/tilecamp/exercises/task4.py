"""Task 4: matrix multiplication in TileLang."""

from tilecamp.exercises.gemm import TL_GEMM
from tilecamp.exercises.gemm_variants import TL_GEMM_EPILOGUE, TL_GEMM_SHARED, TL_GEMM_TUNED

EXERCISES = (TL_GEMM_SHARED, TL_GEMM, TL_GEMM_EPILOGUE, TL_GEMM_TUNED)
