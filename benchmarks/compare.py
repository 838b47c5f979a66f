"""`tilecamp compare` on 100 million float32 elements, beside loading both files and calling np.isclose."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import interleaved, show_ratio

PEAK = "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
OURS = "import tilecamp.cli; tilecamp.cli.main(['compare', 'golden.npy', 'actual.npy'])"
PEER = "import numpy as np; np.isclose(np.load('actual.npy'), np.load('golden.npy'), rtol=0.005).mean()"


def main() -> None:
    peaks: dict[str, int] = {}
    with tempfile.TemporaryDirectory() as folder:
        values = np.random.default_rng(0).random((10_000, 10_000), np.float32)
        np.save(Path(folder, "golden.npy"), values)
        values[:, -16:] *= 2
        np.save(Path(folder, "actual.npy"), values)
        del values

        def run(script: str) -> None:
            printed = subprocess.check_output([sys.executable, "-c", script + PEAK], cwd=folder)
            peaks[script] = int(printed.split()[-1]) // 1024

        show_ratio("compare", *interleaved(lambda: run(OURS), lambda: run(PEER), rounds=3))
    print(f"peak memory: {peaks[OURS]} MiB against {peaks[PEER]} MiB")


if __name__ == "__main__":
    main()
