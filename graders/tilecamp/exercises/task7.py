"""Debugging: broken kernels to mend with the accuracy report, dumps and the sync check."""

from tilecamp.exercises.mending import NT_MEND_NOISE, TL_MEND_BLUR, TL_MEND_EQUALISE, TL_MEND_PREFIX_SUM

EXERCISES = (TL_MEND_BLUR, NT_MEND_NOISE, TL_MEND_EQUALISE, TL_MEND_PREFIX_SUM)
