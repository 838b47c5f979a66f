"""Profiling: slow kernels to speed up, graded on simulated traffic."""

from tilecamp.exercises.speeding import (
    NT_SPEED_DECIBELS,
    TL_SPEED_DISTANCES,
    TL_SPEED_DRAWDOWN,
    TL_SPEED_POOL,
)

EXERCISES = (NT_SPEED_DECIBELS, TL_SPEED_POOL, TL_SPEED_DISTANCES, TL_SPEED_DRAWDOWN)
