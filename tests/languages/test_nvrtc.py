import os
import subprocess
import sys

COMPILE = """
from tilecamp.languages import nvrtc
nvrtc.share_heap()
print(nvrtc.compile_cuda('extern "C" __global__ void nothing() {}', "sm_80", []).ptx)
"""


def test_the_compiler_never_looks_for_the_gpus_driver():
    """It runs in a fork server and in its children, where a driver that was started would crash."""
    variables = {**os.environ, "LD_DEBUG": "libs"}
    done = subprocess.run([sys.executable, "-c", COMPILE], env=variables, capture_output=True, text=True)
    assert ".entry nothing" in done.stdout
    assert "libnvrtc" in done.stderr
    assert "libcuda.so" not in done.stderr
