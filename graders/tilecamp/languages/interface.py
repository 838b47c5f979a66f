"""What the rest of tilecamp knows of a kernel language, and the listing of this folder that finds them all.

A language is a package here whose `__init__.py` defines `LANGUAGE` and imports no kernel library. Its other
modules have the names of Language's properties, and each is imported when it is first needed. Its
`library.toml` is read by tilecamp.installed. This module imports no NumPy, so `doctor` starts quickly.
"""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from tilecamp.records.clues import Clue, Site

if TYPE_CHECKING:
    from tilecamp.languages.launches import Chooser, LaunchSink
    from tilecamp.records.compiled import Allocator, CompiledLaunch
    from tilecamp.records.doctor_log import Status
    from tilecamp.records.program import Candidate, Kernel, KernelLanguage, Program
    from tilecamp.simulator.machine import Machine

FOLDER = Path(__file__).parent

Launcher = Callable[[Sequence[Any]], object]
"""Starts a compiled kernel on the current CUDA stream, given real tensors and Python values."""


class Hooks(Protocol):
    def install(self, sink: LaunchSink, arch: str, scratch: Path, /) -> None:
        """Send a worker's launches to the sink from now on. Generated files go into `scratch`."""


class Live(Protocol):
    def install(self, sink: LaunchSink, arch: str, scratch: Path, for_gpu: Chooser | None, /) -> None:
        """The same in a student's own process, where a real GPU keeps the launches that `for_gpu` chooses."""


class Errors(Protocol):
    def explain(self, error: BaseException, site: Site | None, line: str, /) -> Clue | None:
        """A sentence for an exception that the library often raises. `line` is the text at `site`."""


class Backend(Protocol):
    """Every function refuses a kernel that holds more than kernel code, by raising Stop."""

    SPECIALISES: bool
    """Whether a kernel is compiled anew for other arguments."""

    def fingerprint(self, kernel: Any) -> str:
        """A hash that is the same in every process, and ignores names, comments and line numbers."""

    def simulate(self, kernel: Any, candidate: Candidate, machine: Machine, site: Site | None) -> None:
        """Run one launch on the machine. `site` is the line that launched it."""

    def refusals(self, kernel: Any, candidate: Candidate, arch: str, site: Site | None) -> list[Clue]:
        """Why a GPU of this architecture would not compile or launch it. Needs no GPU."""

    def located(self, kernel: Any, arch: str, refusal: Clue) -> Clue:
        """One of those refusals, at the statement that causes it. This may compile the kernel many times."""

    def compiled(
        self, kernel: Any, candidate: Candidate, arch: str, site: Site | None, allocate: Allocator
    ) -> list[CompiledLaunch]:
        """What the driver would be given, for the emulator. Needs no GPU. A refusal is raised as Stop."""

    def header(self, kernel: Any, arch: str) -> str:
        """The name of a precompiled header that would make `compiled` quicker, or nothing."""

    def precompile(self, name: str, arch: str, path: str) -> None:
        """Write the header of that name to a file. Raises ValueError for a name that `header` never gives."""

    def build(self, kernel: Any, candidate: Candidate, site: Site | None) -> Launcher:
        """Compile for the GPU at hand. Several threads may call this at once."""

    def build_direct(self, kernel: Any, candidate: Candidate, site: Site | None) -> Launcher:
        """Like `build`, with as little Python in each call as the library allows."""


class Suspecting(Protocol):
    def suspects(self, kernel: Any, /) -> Iterable[tuple[Clue, Kernel]]:
        """What may make compiled code differ from its source: each cause, with the kernel that lacks it."""


class Probes(Protocol):
    def simulated(self, program: Program, /) -> Program:
        """The Program to replay for its probes to reach the Machine's observers."""


class GpuProbes(Protocol):
    CURSOR_BYTES: int
    LOG_BYTES: int

    def for_gpu(self, program: Program, /) -> tuple[Program, Any]:
        """A Program whose probes write to two more storages, cursors and a log, and the log's key."""

    def read_log(self, contents: Any, key: Any, /) -> tuple[Any, Any]:
        """The Recording that the log holds, and the first of the assertions that failed."""


class Debugging(Protocol):
    SYNCHRONISED_OPTIONS: Mapping[Any, int]
    """The options to launch a synchronised kernel with."""

    def name_of(self, kernel: Any) -> str: ...

    def generated(self, kernel: Any, arch: str) -> dict[str, str]:
        """What the kernel is translated into, by the endings of the files to save it in."""

    def translation(self, kernel: Any, arch: str, tidy: bool) -> str:
        """The one of those that a student would read. With `tidy`, it may be rewritten for that."""

    def synchronised(self, kernel: Any) -> tuple[Kernel, bool]:
        """The kernel with nothing left to overlap, and whether barriers could be added to it."""

    def first_block(self, kernel: Any) -> Kernel:
        """The kernel with any grid of its own cut to one block."""

    def build_with_lines(self, kernel: Any, candidate: Candidate, site: Site | None) -> Launcher:
        """Compile so that NVIDIA's tools name lines of source."""

    def lines(self, kernel: Any) -> dict[str, Site]:
        """The student's line for each `file:line` that those tools may name."""


class Reading(Protocol):
    """What the judge does to a kernel's record itself. This module imports no kernel library."""

    def anonymous(self, kernel: Any, alias: Callable[[str], str], moved: Callable[[Site], Site]) -> Kernel:
        """The same kernel with other names and lines. What is not recognised stays as it was."""

    def text(self, kernel: Any) -> str:
        """Its code, to search in."""

    def missing_barrier_setting(self, kernel: Any) -> str:
        """The setting that would stop the compiler from adding barriers, if there is one still to set."""

    def missing_role_setting(self, kernel: Any) -> str:
        """Likewise, the one that would stop it from splitting the warps into producers and consumers."""


@dataclass(frozen=True, kw_only=True)
class Language:
    name: KernelLanguage
    """Also the name of its package here and of its library, and the tag of its kernels in a Program."""
    title: str
    position: int
    """Its place in lists. The first is the default, and each comes before any that it is built on."""
    prefix: str
    """What the ids of its exercises start with."""
    sign: str
    """A pattern for the start of a line that shows that a file holds such a kernel."""
    padding_message: str
    """The key of the message that blames a wrong result on the zeros beyond a tensor's edge."""
    simulator_tokens: int
    """How many tokens of the capstone's default model the simulator gets through in about a minute."""
    built_on: str = ""
    """The language that its kernels are translated into. That one supplies the modules that it lacks."""
    arranges: bool = False
    """Whether an arrangement decides what each block gets, so that a student writes no offsets."""
    gives_cubins: bool = False
    """Whether its backend's `compiled` gives code that a GPU's worker can launch without the library."""
    template_options: str = "{}"
    """The keyword arguments that the answer in its template.py.txt takes, as Python."""
    autotune_variable: str = ""
    """The environment variable that asks the course's answers to autotune."""
    compilers: tuple[tuple[str, str], ...] = ()
    """Each class of kernel that cannot be called as it is, and the `module:function` that compiles one."""
    former_fingerprint: str = ""
    """The `module:function` of another hash that logs from an earlier release may hold for its kernels."""
    preloaded: tuple[str, ...] = ()
    """Modules that each worker would otherwise import on first use. None may start a thread or a process."""

    @property
    def hooks(self) -> Hooks:
        return self._module("hooks")

    @property
    def live(self) -> Live:
        return self._module("live")

    @property
    def errors(self) -> Errors:
        return self._module("errors")

    @property
    def backend(self) -> Backend:
        return self._module("backend")

    @property
    def suspects(self) -> Suspecting:
        return self._module("suspects")

    @property
    def probes(self) -> Probes:
        return self._module("probes")

    @property
    def has_gpu_probes(self) -> bool:
        """Otherwise its probes act on the simulator alone."""
        return importlib.util.find_spec(self._path("gpu_probes")) is not None

    @property
    def gpu_probes(self) -> GpuProbes:
        return self._module("gpu_probes")

    @property
    def debugging(self) -> Debugging:
        return self._module("debugging")

    @property
    def reading(self) -> Reading:
        return self._module("reading")

    def installation_checks(self) -> Iterable[tuple[str, Status, Clue]]:
        """What `tilecamp doctor` says of the library's files: `checks()` of an optional `installation.py`."""
        found = (FOLDER / self.name / "installation.py").exists()
        return self._module("installation").checks() if found else ()

    @property
    def template(self) -> Path:
        """The answer that `tilecamp new` starts from."""
        return FOLDER / self.name / "template.py.txt"

    def preload(self) -> None:
        """Import, in a fork server, what all of its workers need."""
        for path in (self._path("hooks"), self._path("backend"), *self.preloaded):
            importlib.import_module(path)

    def _path(self, module: str) -> str:
        inherited = self.built_on and not (FOLDER / self.name / f"{module}.py").exists()
        return f"{__package__}.{self.built_on if inherited else self.name}.{module}"

    @cache  # noqa: B019 (languages last as long as the process)
    def _module(self, module: str) -> Any:
        return importlib.import_module(self._path(module))


@cache
def kernel_languages() -> Mapping[str, Language]:
    """Every language by its name, in the order of their positions."""
    packages = (f"{__package__}.{each.name}" for each in pkgutil.iter_modules([str(FOLDER)]) if each.ispkg)
    found = [each.LANGUAGE for each in map(importlib.import_module, packages) if hasattr(each, "LANGUAGE")]
    return {each.name: each for each in sorted(found, key=lambda each: each.position)}


def language_named(name: str) -> Language:
    return kernel_languages()[name]


def language_of(kernel: Kernel) -> Language:
    return language_named(str(kernel.__struct_config__.tag))


def compiler_of(kernel: object) -> Callable[[Any], Any] | None:
    """The library's function that makes this object callable, if it is a kernel that needs one."""
    compilers = dict(pair for each in kernel_languages().values() for pair in each.compilers)
    name = compilers.get(type(kernel).__name__)
    return pkgutil.resolve_name(name) if name else None


def backend(kernel: Kernel) -> Backend:
    return language_of(kernel).backend
