"""Kernels, right and wrong, that hold the simulator to the verdicts of a real GPU. See docs/corpus.md."""
