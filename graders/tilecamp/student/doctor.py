"""Examines this machine: what the course needs from it, and a fix for whatever is wrong."""

import ctypes
import os
import platform
import shutil
import sys
import sysconfig
import tempfile
import textwrap
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion

from tilecamp import limits
from tilecamp.gpu.discovery import DRIVER, Card, find_gpu
from tilecamp.hardware.gpus import GPUS, compiler_arch
from tilecamp.install.packages import requirements
from tilecamp.installed import CLASSROOM_PACKAGES, installed_version, kernel_libraries
from tilecamp.languages.interface import kernel_languages
from tilecamp.messages import Language, catalogue, fill, say
from tilecamp.records.clues import Clue, clue
from tilecamp.records.doctor_log import Status
from tilecamp.records.settings import Settings, SettingsError, find_settings
from tilecamp.sandbox.compilers import TRIAL_SECONDS, try_program
from tilecamp.sandbox.policy import IsolationError
from tilecamp.sandbox.pool import FREE_BYTES_NEEDED, Pool
from tilecamp.sandbox.worker import GraderFault
from tilecamp.version import __version__

ISOLATION_PACKAGES = ("py-landlock", "pyseccomp")
"""The check of isolation speaks for these."""
CUDA_TRIAL = "import torch; assert torch.ones(8, device='cuda').sum().item() == 8"
LINES = {"ok": "doctor_line_ok", "warning": "doctor_line_warning", "broken": "doctor_line_broken"}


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
    return Check(subject, status, clue(key, detail="", **values))


def _trouble(needed: bool) -> Status:
    return "broken" if needed else "warning"


def overview() -> list[Check]:
    """What setup_env.sh prints. It imports no kernel library and starts no worker, so it is quick."""
    untested = [check for check in packages(grading=False) if check.status != "ok"]
    return [*library_files(), python(), device(needed=False), *untested]


def examine(folder: Path) -> list[Check]:
    """Every check. More is needed in a folder that holds hand-ins than in a student's."""
    # Imported here: the judge loads NumPy, and `overview` must start quickly.
    from tilecamp.judge.conditions import Conditions
    from tilecamp.judge.grading import mismatches

    try:
        settings, unreadable = find_settings(folder), []
    except SettingsError as error:
        settings, unreadable = Settings(), [_check("course", "broken", "doctor_bad_settings", reason=error)]
    courses = [place for place in (folder, folder.resolve().parent) if (place / "submitted").is_dir()]
    grading = bool(courses)
    wanted = settings.device if grading else os.environ.get("TILECAMP_DEVICE")
    found = find_gpu()
    card = found if isinstance(found, Card) else None

    checks = [
        _check("tilecamp", "ok", "doctor_place", version=__version__, path=Path(__file__).parent.parent)
    ]
    checks += [python(), *packages(grading), *library_files(), *unreadable]
    checks += [Check("course", "warning", each) for each in mismatches(Conditions(settings, card))]
    if grading and settings.speed and not card:
        checks.append(_check("course", "warning", "doctor_speed_without_gpu"))
    checks.append(device(needed=wanted == "cuda"))
    compilers = []
    if card and wanted != "cpu":
        compilers = [nvcc(), c_compiler()]
        checks += [cuda_works(), *compilers]
    checks.append(room := scratch(runs_compiled_code=card is not None))
    if room.status != "broken":
        checks += workers(settings, grading)
        if card and compilers and all(check.status == "ok" for check in compilers):
            confined = any(check.clue.key == "doctor_isolated" for check in checks)
            checks.append(compilers_in_worker(card.arch, confined, courses))
    return checks


# Versions and files


def python() -> Check:
    return _check("python", "ok", "doctor_place", version=platform.python_version(), path=sys.executable)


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
    return requirements(lines or [])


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
            yield _check(
                name, _trouble(needed), "doctor_missing_classroom", name=name, requirement=requirement
            )
        elif version is None and name not in ISOLATION_PACKAGES:
            yield _check(name, "broken", "doctor_missing", name=name, requirement=requirement)
        elif version and not _is_tested(wanted, version):
            yield _check(
                name, "warning", "doctor_untested", name=name, version=version, requirement=requirement
            )
        elif name in (*kernel_libraries(), "torch", *CLASSROOM_PACKAGES):
            yield _check(name, "ok", "doctor_text", text=version)


def library_files() -> list[Check]:
    return [Check(*found) for each in kernel_languages().values() for found in each.installation_checks()]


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
        if found.arch not in GPUS:
            return _check("device", "warning", "doctor_gpu_unknown", name=found.name, arch=found.arch)
        return _check("device", "ok", "doctor_gpu", name=found.name, arch=found.arch)
    if _has_driver():
        return _check("device", _trouble(needed), "doctor_gpu_unusable", reason=found)
    if needed:
        return _check("device", "broken", "doctor_gpu_missing")
    return _check("device", "ok", "doctor_simulator")


def _telling_line(printed: str, word: str) -> str:
    lines = printed.splitlines() or [""]
    return next((line for line in reversed(lines) if word in line), lines[-1]).strip()


def cuda_works() -> Check:
    """A driver that is too old for this PyTorch still lists its GPU, so only a real launch tells."""
    worked, printed = try_program(sys.executable, "-P", "-c", CUDA_TRIAL)
    if worked:
        return _check("cuda", "ok", "doctor_cuda_works")
    return _check("cuda", "broken", "doctor_cuda_fails", reason=_telling_line(printed, "Error"))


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
    worked, printed = try_program(path, "--version")
    if not (worked and "release" in printed):
        return _check("nvcc", "broken", "doctor_no_nvcc", path=path)
    return _check(
        "nvcc", "ok", "doctor_place", version=_telling_line(printed, "release").split()[-1], path=path
    )


def _find_c_compiler() -> str | None:
    """Where Triton looks, in its order."""
    return shutil.which("gcc") or shutil.which("clang")


def c_compiler() -> Check:
    """Triton builds its launcher against Python's headers, and nvcc hands its host code to g++."""
    compiler = _find_c_compiler()
    if not compiler or not shutil.which("g++"):
        return _check("compiler", "broken", "doctor_no_compiler", name="g++" if compiler else "gcc")
    headers = f"-I{sysconfig.get_path('include')}"
    worked, printed = try_program(
        compiler, "-fsyntax-only", headers, "-include", "Python.h", "-x", "c", os.devnull
    )
    if not worked:
        reason = _telling_line(printed, "error")
        return _check("compiler", "broken", "doctor_compiler_fails", path=compiler, reason=reason)
    return _check("compiler", "ok", "doctor_text", text=compiler)


# Workers


def scratch(runs_compiled_code: bool) -> Check:
    try:
        folder = tempfile.gettempdir()
        with tempfile.TemporaryFile(buffering=0) as file:
            file.write(b".")
        free = shutil.disk_usage(folder).free
    except OSError as error:
        return _check("scratch", "broken", "doctor_scratch_unwritable", reason=error)
    if runs_compiled_code and os.statvfs(folder).f_flag & os.ST_NOEXEC:
        return _check("scratch", "broken", "doctor_scratch_noexec", path=folder)
    if free < limits.SCRATCH_BYTES:
        sizes = {"free": free // limits.MIB, "wanted": limits.SCRATCH_BYTES // limits.MIB}
        return _check(
            "scratch", _trouble(free < FREE_BYTES_NEEDED), "doctor_scratch_low", path=folder, **sizes
        )
    return _check("scratch", "ok", "doctor_scratch", path=folder, free=f"{free / limits.GIB:.1f}")


def _can_read(pool: Pool, server: str, path: str) -> bool:
    from tilecamp.student.doctor_job import CanRead, client

    with client(pool, server, "compute") as worker:
        return worker.call(CanRead(path), seconds=TRIAL_SECONDS).value


def workers(settings: Settings, grading: bool) -> list[Check]:
    """Start real workers: a bare one to try its confinement, then one with each kernel library."""
    with tempfile.NamedTemporaryFile(prefix="tilecamp-doctor-") as private:
        switched_off = grading and settings.isolation == "off"
        checks = [
            _check("isolation", "warning", "doctor_isolation_off")
            if switched_off
            else isolation(private.name, grading)
        ]
        with Pool(confined=checks[0].status == "ok") as pool:
            pool.warm(*kernel_languages())
            for language in kernel_languages():
                try:
                    _can_read(pool, language, private.name)
                except GraderFault as error:
                    checks.append(
                        _check("workers", "broken", "doctor_worker_fails", name=language, reason=error)
                    )
                else:
                    checks.append(_check("workers", "ok", "doctor_worker_starts", name=language))
    return checks


def compilers_in_worker(arch: str, confined: bool, private: Sequence[Path]) -> Check:
    """A compiler that runs in this shell may still need files or variables that a worker is not given."""
    from tilecamp.student.doctor_job import RunCommand, client

    headers = f"-I{sysconfig.get_path('include')}"
    library = ("-shared", "-fPIC", "-o", "trial.so", os.devnull)
    kernel = ("--cubin", "-std=c++20", f"-arch={compiler_arch(arch)}", "-o", "trial.cubin", os.devnull)
    commands = [
        [str(_find_c_compiler()), headers, "-include", "Python.h", "-x", "c", *library],
        [str(shutil.which("g++")), "-include", "cstdint", "-x", "c++", *library],
        [str(_find_nvcc()), f"-ccbin={shutil.which('g++')}", "-x", "cu", *kernel],
    ]
    try:
        with Pool(confined, private) as pool, client(pool, "gpu", "gpu") as worker:
            for command in commands:
                worked, printed = worker.call(RunCommand(command), seconds=2 * TRIAL_SECONDS).value
                if not worked:
                    said = {"path": command[0], "reason": _telling_line(printed, "error:")}
                    return _check("worker_compilers", "broken", "doctor_worker_cannot_compile", **said)
    except (IsolationError, GraderFault) as error:
        return _check("worker_compilers", "broken", "doctor_isolation_fails", reason=error)
    return _check("worker_compilers", "ok", "doctor_worker_compiles", arch=arch)


def isolation(private: str, needed: bool) -> Check:
    try:
        with Pool(confined=True) as pool:
            leaked = _can_read(pool, "bare", private)
    except IsolationError as error:
        return _check("isolation", _trouble(needed), "doctor_no_isolation", reason=error)
    except GraderFault as error:
        return _check("isolation", "broken", "doctor_isolation_fails", reason=error)
    if leaked:
        return _check("isolation", "broken", "doctor_isolation_leaks", path=private)
    return _check("isolation", "ok", "doctor_isolated")


# Showing the checks


def _label(subject: str, language: Language) -> str:
    key = f"doctor_label_{subject}"
    return say(key, language) if key in catalogue() else subject


def checks_text(checks: Sequence[Check], language: Language) -> str:
    """One line a check. A problem is flagged, and has its fix beneath it."""
    lines = []
    for check in checks:
        label, message = _label(check.subject, language), check.message(language)
        lines.append(say(LINES[check.status], language, label=label, message=message))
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
