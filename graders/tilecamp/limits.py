"""What one exercise of one hand-in may use. docs/security.md lists the main ones, and a test checks it."""

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

HAND_IN_FILES = 200
HAND_IN_DEPTH = 4
FILE_BYTES = 1 * MIB

PROGRAM_BYTES = 8 * MIB
LAUNCHES = 256
STEPS = 2048
CANDIDATES = 64
RANK = 8
DEVICE_BYTES = 16 * GIB
SIMULATED_BYTES = 512 * MIB
EMULATED_WORK = 6_000_000_000
"""For the PTX emulator, in one case. A unit is about one instruction of one thread."""

CAPTURE_SECONDS = 30
CAPTURE_TOTAL_FACTOR = 4
"""All of an exercise's cases together may take this many times the limit for one."""
SIMULATE_SECONDS = 240
COMPILE_SECONDS = 300
LOCATING_COMPILES = 20
"""Of parts of a kernel, to find the statements that a refusal is about. Those found so far are named."""
LOCATING_SECONDS = 30
"""For the same search. Past it, the refusal names only the kernel."""
FOLLOWED_VALUES = 4_000_000
"""In the one run that is followed, to find where a wrong element came from.

Past this or one of the next three, no line is named as the cause.
"""
FOLLOWED_OPERATIONS = 8000
FOLLOWED_BYTES = 16 * MIB
FOLLOWING_SECONDS = 10
REWORKED_VALUES = 6_000_000
"""For trying each kind of possible cause on those values. The rest are not tried."""
PROBED_VALUES = 6_000_000
"""For running the reference on changed inputs, to find which of them an element needs.

Past it, the inputs are not compared.
"""
EMULATE_SECONDS = 120
"""For compiling and emulating all of an exercise's cases."""
EMULATED_CASES = 3
EMULATED_CANDIDATES = 4
SUSPECTS = 8
GPU_RUN_SECONDS = 20

MEMORY_BYTES = 2 * GIB
GPU_HOST_MEMORY_BYTES = 32 * GIB
PROCESSES = 96
THREADS = 512
OUTPUT_BYTES = 1 * MIB
SCRATCH_FILE_BYTES = 64 * MIB
HEADER_BYTES = 512 * MIB
SCRATCH_BYTES = 1 * GIB
SCRATCH_FILES = 20_000

# What the course's server takes from one person. docs/server.md lists these.
REQUESTS_A_MINUTE = 600
HAND_INS_A_MINUTE = 10
REQUEST_BYTES = 32 * MIB
UPLOAD_BYTES = 22 * MIB
"""Of all the files of one request together. They grow by a third in JSON."""
UPLOAD_FILES = 2 * HAND_IN_FILES
QUEUED_JOBS = 100
QUEUED_BYTES = 64 * MIB
UPLOADS_AT_ONCE = 2
UPLOAD_SECONDS = 300
STORED_BYTES = 256 * MIB
