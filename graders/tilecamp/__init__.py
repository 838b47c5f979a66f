"""tilecamp: a course on writing GPU kernels, and the grader behind it."""
