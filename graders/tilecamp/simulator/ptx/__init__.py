"""The PTX emulator: it runs what a compiler made of a kernel, on the CPU. See docs/emulator.md.

Every write is seen by all threads at once. Registers and memory start as bytes of 0xFF, which is NaN or -1.
Reading them is no fault, since compiled code may read a value and discard it. If the value is used, it shows
in the output.

A finding has the student's line, taken from `.loc` through any inlined calls.
"""
