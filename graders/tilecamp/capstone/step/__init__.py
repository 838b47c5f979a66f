"""`tilecamp decode`: every launch of a decoding step on a student's kernels."""
