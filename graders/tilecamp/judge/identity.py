"""What a result depends on besides the Programs and the cases: this installation, the GPU and the spec."""

import dataclasses
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path

from tilecamp import limits
from tilecamp.exercises.spec import Exercise
from tilecamp.installed import installed_version, kernel_libraries
from tilecamp.languages import nvrtc
from tilecamp.version import __version__

PACKAGE = Path(__file__).parent.parent
LIBRARIES = (
    *(name for each in kernel_libraries().values() for name in each.distributions),
    *("torch", "numpy", "ml_dtypes", "sympy"),
    *nvrtc.WHEELS,
)
DRIVER = Path("/proc/driver/nvidia/version")

_reading = threading.Lock()


def installation() -> dict[str, str]:
    """What two machines must share to grade alike. The CPU and CUDA builds of a release count as one."""
    # A class's first hand-ins all ask at once, and each would read the whole package.
    with _reading:
        return _installation()


@cache
def _installation() -> dict[str, str]:
    code = hashlib.sha256()
    for path in sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".toml")):
        name = path.relative_to(PACKAGE).as_posix()
        if not name.startswith("classroom/kit/"):
            code.update(repr((name, path.read_bytes())).encode())
    return {
        "tilecamp": __version__,
        "tilecamp's code": code.hexdigest()[:32],
        "python": "{}.{}".format(*sys.version_info),
        "processor": platform.machine(),
        **{name: (installed_version(name) or "none").partition("+")[0] for name in LIBRARIES},
    }


@cache
def toolchain() -> str:
    """The driver and the compilers of this machine's GPU."""
    wheels = sorted(
        f"{each.name} {each.version}"
        for each in metadata.distributions()
        if str(each.name).lower().startswith(("nvidia", "cuda", "torch", *kernel_libraries()))
    )
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    compilers = [shutil.which("nvcc"), *(shutil.which(f"{home}/bin/nvcc") for home in homes if home)]
    said = [
        subprocess.run([each, "--version"], capture_output=True, text=True, check=False).stdout
        for each in dict.fromkeys(filter(None, compilers))
    ]
    return repr((DRIVER.read_text() if DRIVER.exists() else "", wheels, said))


def current_limits() -> dict[str, object]:
    return {name: value for name, value in vars(limits).items() if name.isupper()}


def described(value: object) -> object:
    """An Exercise, or a part of one, as plain data.

    A function is known by its name. Its text is in tilecamp's code, or in the Exercise's `source`.
    """
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value) if field.compare)
        return {name: described(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return [(str(key), described(each)) for key, each in value.items()]
    if isinstance(value, tuple | list):
        return [described(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return getattr(value, "__qualname__", type(value).__name__) if callable(value) else repr(value)


def spec_digest(exercise: Exercise) -> str:
    return hashlib.sha256(repr(described(exercise)).encode()).hexdigest()
