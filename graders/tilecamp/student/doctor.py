"""Examines this machine: what the course needs from it, and a fix for whatever is wrong."""

import ctypes
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement
from packaging.version import InvalidVersion

from tilecamp import limits
from tilecamp.clues import Clue, clue
from tilecamp.devices.cuda.probe import DRIVER, Card, find_gpu
from tilecamp.installed import installed_version, tilelang_folder
from tilecamp.messages import Language, catalogue, fill, say
from tilecamp.settings import Settings, SettingsError, find_settings
from tilecamp.version import __version__
from tilecamp.workers.channel import Channel
from tilecamp.workers.policy import IsolationError
from tilecamp.workers.pool import FREE_BYTES_NEEDED, Pool
from tilecamp.workers.worker import GraderFault, WorkerLost

Status = Literal["ok", "warning", "broken"]

KERNEL_LIBRARIES = ("tilelang", "ninetoothed", "triton", "torch")
CLASSROOM_PACKAGES = ("nbgrader", "jupyterlab")
"""A host that only checks and benchmarks answers can do without these."""
ISOLATION_PACKAGES = ("py-landlock", "pyseccomp")
"""The check of isolation speaks for these."""
LANGUAGES = ("tilelang", "ninetoothed")
CUDA_TRIAL = "import torch; assert torch.ones(8, device='cuda').sum().item() == 8"
TRIAL_SECONDS = 120


@dataclass(frozen=True)
class Check:
    subject: str
    status: Status
    clue: Clue

    def message(self, language: Language) -> str:
        return say(self.clue.key, language, **self.clue.values)

    def fix(self, language: Language) -> str:
        return fill(getattr(catalogue()[self.clue.key], f"hint_{language}"), self.clue.values)


def _check(subject: str, status: Status, key: str, /, **values: object) -> Check:
    return Check(subject, status, clue(f"doctor_{key}", detail="", **values))


def _trouble(needed: bool) -> Status:
    return "broken" if needed else "warning"


def overview() -> list[Check]:
    """What setup_env.sh prints. It imports no kernel library and starts no worker, so it is quick."""
    untested = [check for check in packages(grading=False) if check.status != "ok"]
    return [*tilelang_files(), python(), device(needed=False), *untested]


def examine(folder: Path) -> list[Check]:
    """Every check. More is needed in a folder that holds hand-ins than in a student's."""
    # The judge brings NumPy with it, which `overview` has no time for.
    from tilecamp.judge.conditions import Conditions
    from tilecamp.judge.grading import mismatches

    try:
        settings, unreadable = find_settings(folder), []
    except SettingsError as error:
        settings, unreadable = Settings(), [_check("course", "broken", "bad_settings", reason=error)]
    grading = any((place / "submitted").is_dir() for place in (folder, folder.resolve().parent))
    wanted = settings.device if grading else os.environ.get("TILECAMP_DEVICE")
    found = find_gpu()
    card = found if isinstance(found, Card) else None

    checks = [_check("tilecamp", "ok", "place", version=__version__, path=Path(__file__).parent.parent)]
    checks += [python(), *packages(grading), *tilelang_files(), *unreadable]
    checks += [Check("course", "warning", each) for each in mismatches(Conditions(settings, card))]
    if grading and settings.speed and not card:
        checks.append(_check("course", "warning", "speed_without_gpu"))
    checks.append(device(needed=wanted == "cuda"))
    if card and wanted != "cpu":
        checks += [cuda_works(), nvcc(), c_compiler()]
    checks.append(room := scratch(runs_compiled_code=card is not None))
    if room.status != "broken":
        checks += workers(settings, grading)
    return checks


# Versions and files


def python() -> Check:
    return _check("python", "ok", "place", version=platform.python_version(), path=sys.executable)


def declared_requirements() -> list[Requirement]:
    """The tested versions. A checkout's pyproject.toml is fresher than what was recorded at install."""
    path = Path(__file__).parents[3] / "pyproject.toml"
    project = tomllib.loads(path.read_text(encoding="utf-8")).get("project", {}) if path.is_file() else {}
    try:
        lines = (
            project["dependencies"] if project.get("name") == "tilecamp" else metadata.requires("tilecamp")
        )
    except metadata.PackageNotFoundError:
        return []
    parsed = map(Requirement, lines or [])
    return [each for each in parsed if not each.marker or each.marker.evaluate({"extra": ""})]


def _is_tested(wanted: Requirement, version: str) -> bool:
    try:
        return wanted.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return False


def packages(grading: bool) -> Iterator[Check]:
    for wanted in declared_requirements():
        name, version = wanted.name, installed_version(wanted.name)
        requirement = f"{name}{wanted.specifier}"
        if version is None and name in CLASSROOM_PACKAGES:
            needed = grading and name == "nbgrader"
            yield _check(name, _trouble(needed), "missing_classroom", name=name, requirement=requirement)
        elif version is None and name not in ISOLATION_PACKAGES:
            yield _check(name, "broken", "missing", name=name, requirement=requirement)
        elif version and not _is_tested(wanted, version):
            yield _check(name, "warning", "untested", name=name, version=version, requirement=requirement)
        elif name in KERNEL_LIBRARIES + CLASSROOM_PACKAGES:
            yield _check(name, "ok", "text", text=version)


def tilelang_files() -> Iterator[Check]:
    if not (folder := tilelang_folder()):
        return
    named = os.environ.get("TILELANG_ROOT")
    if named and Path(named).expanduser().resolve() != folder.parent.resolve():
        yield _check("tilelang_source", "warning", "root_ignored", root=named, path=folder)
    else:
        yield _check("tilelang_source", "ok", "text", text=folder)
    # TileLang tells an installed package from a source tree in the same way.
    libraries = folder / "lib" if (folder / "3rdparty").exists() else folder.parent / "build" / "lib"
    if library := next(libraries.glob("libtilelang.*"), None):
        yield _check("tilelang_library", "ok", "text", text=library)
    else:
        yield _check("tilelang_library", "broken", "no_library", path=libraries)


# The GPU and its tools


def _has_driver() -> bool:
    try:
        ctypes.CDLL(DRIVER)
    except OSError:
        return False
    return True


def device(needed: bool) -> Check:
    found = find_gpu()
    if isinstance(found, Card):
        return _check("device", "ok", "gpu", name=found.name, arch=found.arch)
    if _has_driver():
        return _check("device", _trouble(needed), "gpu_unusable", reason=found)
    return _check("device", "broken", "gpu_missing") if needed else _check("device", "ok", "simulator")


def _run(*command: str | Path) -> tuple[bool, str]:
    """Whether a program succeeded, and what it printed."""
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=TRIAL_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return done.returncode == 0, (done.stdout + done.stderr).strip()


def _telling_line(printed: str, word: str) -> str:
    lines = printed.splitlines() or [""]
    return next((line for line in reversed(lines) if word in line), lines[-1]).strip()


def cuda_works() -> Check:
    """A driver that is too old for this PyTorch still lists its GPU, so only a real launch tells."""
    worked, printed = _run(sys.executable, "-P", "-c", CUDA_TRIAL)
    if worked:
        return _check("cuda", "ok", "cuda_works")
    return _check("cuda", "broken", "cuda_fails", reason=_telling_line(printed, "Error"))


def _find_nvcc() -> Path:
    """Where TileLang looks, in its order."""
    if home := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        return Path(home, "bin", "nvcc")
    if on_path := shutil.which("nvcc"):
        return Path(on_path)
    packaged = metadata.files("nvidia-cuda-nvcc") if installed_version("nvidia-cuda-nvcc") else None
    found = (Path(file.locate()) for file in packaged or [] if file.name == "nvcc")
    return next(found, Path("/usr/local/cuda/bin/nvcc"))


def nvcc() -> Check:
    path = _find_nvcc()
    worked, printed = _run(path, "--version")
    if not (worked and "release" in printed):
        return _check("nvcc", "broken", "no_nvcc", path=path)
    return _check("nvcc", "ok", "place", version=_telling_line(printed, "release").split()[-1], path=path)


def c_compiler() -> Check:
    """Triton builds its launcher against Python's headers, and nvcc hands its host code to g++."""
    compiler = shutil.which("gcc") or shutil.which("clang")
    if not compiler or not shutil.which("g++"):
        return _check("compiler", "broken", "no_compiler", name="g++" if compiler else "gcc")
    headers = f"-I{sysconfig.get_path('include')}"
    worked, printed = _run(compiler, "-fsyntax-only", headers, "-include", "Python.h", "-x", "c", os.devnull)
    if not worked:
        return _check(
            "compiler", "broken", "compiler_fails", path=compiler, reason=_telling_line(printed, "error")
        )
    return _check("compiler", "ok", "text", text=compiler)


# Workers


def scratch(runs_compiled_code: bool) -> Check:
    try:
        folder = tempfile.gettempdir()
        with tempfile.TemporaryFile(buffering=0) as file:
            file.write(b".")
        free = shutil.disk_usage(folder).free
    except OSError as error:
        return _check("scratch", "broken", "scratch_unwritable", reason=error)
    if runs_compiled_code and os.statvfs(folder).f_flag & os.ST_NOEXEC:
        return _check("scratch", "broken", "scratch_noexec", path=folder)
    if free < limits.SCRATCH_BYTES:
        sizes = {"free": free // limits.MIB, "wanted": limits.SCRATCH_BYTES // limits.MIB}
        return _check("scratch", _trouble(free < FREE_BYTES_NEEDED), "scratch_low", path=folder, **sizes)
    return _check("scratch", "ok", "scratch", path=folder, free=f"{free / limits.GIB:.1f}")


def read_file(channel: Channel) -> None:
    """A worker's job: say whether it may read a file."""
    path, _ = channel.receive(str)
    try:
        Path(path).read_bytes()
    except PermissionError:
        channel.send(False)
    else:
        channel.send(True)


def _can_read(pool: Pool, server: str, path: str) -> bool:
    with pool.start(server, f"{__name__}:read_file", "compute") as worker:
        worker.send(path)
        return bool(worker.receive(bool, TRIAL_SECONDS)[0])


def workers(settings: Settings, grading: bool) -> list[Check]:
    """Start real workers: a bare one to try its confinement, then one with each kernel library."""
    with tempfile.NamedTemporaryFile(prefix="tilecamp-doctor-") as private:
        switched_off = grading and settings.isolation == "off"
        checks = [
            _check("isolation", "warning", "isolation_off")
            if switched_off
            else isolation(private.name, grading)
        ]
        with Pool(confined=checks[0].status == "ok") as pool:
            pool.warm(*LANGUAGES)
            for language in LANGUAGES:
                try:
                    _can_read(pool, language, private.name)
                except (GraderFault, WorkerLost) as error:
                    checks.append(_check("workers", "broken", "worker_fails", name=language, reason=error))
                else:
                    checks.append(_check("workers", "ok", "worker_starts", name=language))
    return checks


def isolation(private: str, needed: bool) -> Check:
    try:
        with Pool(confined=True) as pool:
            leaked = _can_read(pool, "bare", private)
    except IsolationError as error:
        return _check("isolation", _trouble(needed), "no_isolation", reason=error)
    except (GraderFault, WorkerLost) as error:
        return _check("isolation", "broken", "isolation_fails", reason=error)
    if leaked:
        return _check("isolation", "broken", "isolation_leaks", path=private)
    return _check("isolation", "ok", "isolated")


# Showing the checks


def _label(subject: str, language: Language) -> str:
    key = f"doctor_label_{subject}"
    return say(key, language) if key in catalogue() else subject


def checks_text(checks: Sequence[Check], language: Language) -> str:
    """One line a check. A problem is flagged, and has its fix beneath it."""
    lines = []
    for check in checks:
        label, message = _label(check.subject, language), check.message(language)
        lines.append(say(f"doctor_line_{check.status}", language, label=label, message=message))
        if fix := check.fix(language):
            lines.append(textwrap.indent(fix, "    "))
    return "\n".join(lines)


def checks_document(checks: Sequence[Check], language: Language) -> dict[str, object]:
    rows = [
        {
            "subject": check.subject,
            "status": check.status,
            "kind": check.clue.key.removeprefix("doctor_"),
            "message": check.message(language),
            "fix": check.fix(language),
        }
        for check in checks
    ]
    return {"format": 1, "ready": all(check.status != "broken" for check in checks), "checks": rows}
