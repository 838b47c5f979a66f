"""`enable_cpu`: from then on, this process runs on the simulator the launches that no GPU takes."""

import sys
import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import torch
from msgspec.structs import replace

from tilecamp.capture.errors import explain
from tilecamp.hardware.gpus import GPUS
from tilecamp.installed import kernel_modules
from tilecamp.languages.importing import when_imported
from tilecamp.languages.inspection import refusals
from tilecamp.languages.interface import Language, kernel_languages
from tilecamp.languages.launches import CandidateCall
from tilecamp.messages import catalogue, preferred_language
from tilecamp.messages.advice import in_notebook
from tilecamp.pytorch import stand_in
from tilecamp.pytorch.events import offer_events
from tilecamp.pytorch.graphs import Graph, offer_graphs
from tilecamp.pytorch.tensors import bytes_of, describe_gpu, storage_of
from tilecamp.records.clues import Clue, Site, Stop, clue
from tilecamp.records.dtypes import Array
from tilecamp.records.errors import UserError
from tilecamp.records.program import write_program
from tilecamp.records.report import Finding, finding
from tilecamp.records.settings import find_settings
from tilecamp.show.text import findings_text
from tilecamp.simulator.gaps import compiling_is_on
from tilecamp.simulator.job import why_not
from tilecamp.simulator.observers import Observer
from tilecamp.tools.trace.estimates import Estimates
from tilecamp.tools.trace.launching import LiveLaunch
from tilecamp.tools.trace.mistakes import is_about_a_kernel, show_in_place_of_tracebacks
from tilecamp.tools.trace.one_launch import as_program, distinct_tensors
from tilecamp.tools.trace.recording import TraceLog
from tilecamp.tools.trace.sources import Sources

__tracebackhide__ = True
"""pytest leaves this module out of a student's traceback."""
FAULTS = ("error", "not_graded")


def is_fault(seen: Clue) -> bool:
    return catalogue()[seen.key].severity in FAULTS


def in_words(findings: Sequence[Finding]) -> str:
    return Session.current.in_words(findings) if Session.current else _brief(findings)


def _brief(findings: Sequence[Finding]) -> str:
    """Outside a notebook, there is no way to ask for a finding's full text."""
    shown = findings if in_notebook() else [replace(each, detail="") for each in findings]
    return findings_text(shown, "", preferred_language())


class KernelFault(UserError):
    """A kernel did something that has no defined result on a GPU, or that the simulator cannot follow."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = tuple(findings)

    def __str__(self) -> str:
        return in_words(self.findings)


class Session:
    """The sink of every language's hooks."""

    current: ClassVar["Session | None"] = None

    def __init__(self, arch: str | None = None, root: Path | None = None) -> None:
        """Files under `root` are named by their paths from there."""
        self.arch = arch or find_settings(Path.cwd()).arch
        self.recording: TraceLog | None = None
        """Set while a trace runs. It takes the faults that let a launch run to its end."""
        self.has_gpu = False
        self.expects_cpu_tensors = False
        """Whether the user's code has called `enable_cpu`."""
        self._scratch = tempfile.TemporaryDirectory(prefix="tilecamp-")
        self.sources = Sources(Path(self._scratch.name), root)
        self._estimates = Estimates(self, self.arch)
        self._warned: set[tuple[str, Site | None]] = set()
        self._refusals: dict[int, list[Clue]] = {}

    def start(self, has_gpu: bool) -> None:
        """Take over this process for good. Without a GPU, the course's stands in for one."""
        Session.current, self.has_gpu = self, has_gpu
        if not has_gpu:
            describe_gpu(GPUS[self.arch])
            stand_in.start(told_the_truth={"torch", "transformers", "tilecamp", *kernel_modules()})
            offer_events(self._estimates)
            offer_graphs()
        # In reverse, so that a language's hooks go on top of those of the language that it is built on.
        for language in reversed([*kernel_languages().values()]):
            when_imported(language.name, partial(self.hook, language))

    def hook(self, language: Language) -> None:
        for_gpu = self.is_for_gpu if self.has_gpu else None
        language.live.install(self, self.arch, Path(self._scratch.name), for_gpu)

    def is_for_gpu(self, arguments: Sequence[Any]) -> bool:
        """A launch that is given no tensor is the GPU's too, unless it is being traced."""
        tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
        return any(each.is_cuda for each in tensors) if tensors else self.recording is None

    def launch(self, calls: Sequence[CandidateCall]) -> None:
        """Nothing is timed, so an autotuner's first candidate stands for them all."""
        site, arguments = self.site(), calls[0].arguments
        if any(map(stand_in.stands_in, arguments)):
            for at, each in enumerate(arguments):
                if isinstance(each, torch.Tensor) and not stand_in.stands_in(each):
                    self.refuse(clue("argument_on_cpu", site, name=f"#{at + 1}"))
        Graph.noting(partial(self.perform, calls, site), arguments)

    def simulate(
        self, call: CandidateCall, site: Site | None, observers: Sequence[Observer] = ()
    ) -> tuple[LiveLaunch, Clue | None]:
        """Run one launch in place. The Clue says what stopped it early."""
        recording = self.recording
        watching = [recording, recording.meter] if recording else observers
        live = LiveLaunch(self.arch, watching, self._bytes_of)
        if recording:
            recording.begin(live.machine, call.label)
            recording.kernels.append(call.kernel)
        try:
            live.run(call, site, recording.kept if recording else None)
        except Exception as error:
            return live, why_not(error)
        return live, None

    def perform(self, calls: Sequence[CandidateCall], site: Site | None) -> None:
        """Simulate a launch, and raise or report what was found."""
        live, stopped = self.simulate(calls[0], site)
        clues = [*live.machine.clues, *([stopped] if stopped else [])]
        # A kernel that the compiler refuses may stop the simulator in words that hide the cause.
        is_unexplained = stopped and catalogue()[stopped.key].severity == "not_graded"
        asks = not live.follows_addresses and (is_unexplained or (compiling_is_on() and not stopped))
        refused = self._refused(calls, site) if asks else []
        if stopped and refused:
            stopped, clues = refused[0], refused[:1]
        elif refused:
            self._warn(clue("run_would_be_refused", refused[0].site, because=refused[0].key), refused[0])
        if recording := self.recording:
            recording.end(live.machine.clues)
            keys = (storage_of(each)[0] for each in distinct_tensors(calls[:1]))
            recording.storages |= zip(keys, live.machine.storages, strict=False)
            if stopped:
                recording.stop = stopped
                self.refuse(stopped)
        elif faults := list(filter(is_fault, clues)):
            self.fail(faults)
        else:
            for seen in clues:
                self.notice(seen)
        self._estimates.launched(None if live.follows_addresses else partial(as_program, calls[:1], site))

    def _refused(self, calls: Sequence[CandidateCall], site: Site | None) -> list[Clue]:
        """Why a GPU would not compile or start this launch. The compiler is asked once for each."""
        try:
            program = as_program(calls, site)
            if (key := hash(write_program(program))) not in self._refusals:
                found = [
                    replace(each, site=self.sources.restored(each.site))
                    for each in refusals(program, self.arch)
                ]
                self._refusals[key] = [each for each in found if catalogue()[each.key].severity == "error"]
        except (Stop, OSError, MemoryError):
            return []
        return self._refusals[key]

    def mistake(self, error: BaseException) -> tuple[Finding, ...]:
        """What a check would say of an exception, or nothing if it has no part in a kernel."""
        if isinstance(error, KernelFault):
            return error.findings
        if isinstance(error, UserError) or not is_about_a_kernel(error):
            return ()
        return tuple(self.findings([explain(error, self, "kernel", None)]))

    def findings(self, clues: Iterable[Clue]) -> list[Finding]:
        return [finding(seen, source=self.sources.text(seen.site)) for seen in clues]

    def in_words(self, findings: Sequence[Finding]) -> str:
        return _brief(findings)

    def site(self) -> Site | None:
        return self.sources.site()

    def site_of(self, path: str, line: int) -> Site | None:
        return self.sources.site_of(path, line)

    def notice(self, seen: Clue) -> None:
        if catalogue()[seen.key].severity == "warning":
            self._warn(seen, seen)

    def _warn(self, seen: Clue, cause: Clue) -> None:
        """Once for each line. The cause supplies the values, the hint and the full text."""
        if (cause.key, cause.site) not in self._warned:
            self._warned.add((cause.key, cause.site))
            warning, about = self.findings([replace(seen, values=cause.values | seen.values), cause])
            shown = replace(about, severity="warning", message=warning.message)
            shown = replace(shown, zh=replace(about.zh, message=warning.zh.message))
            print(self.in_words([shown]), file=sys.stderr)

    def refuse(self, reason: Clue) -> NoReturn:
        self.fail([reason])

    def fail(self, faults: Sequence[Clue]) -> NoReturn:
        raise KernelFault(self.findings(faults)) from None

    def _bytes_of(self, tensor: Any, name: str) -> Array:
        if stand_in.real_device(tensor) != "cpu":
            raise Stop(clue("direct_not_on_cpu", self.site(), name=name, device=tensor.device))
        return bytes_of(tensor)


def session() -> Session:
    if Session.current:
        return Session.current
    started = Session()
    started.start(torch.cuda.is_available())

    def words(error: BaseException) -> str:
        if findings := started.mistake(error):
            vars(error)["findings"] = findings
        return started.in_words(findings)

    show_in_place_of_tracebacks(words)
    return started


def enable_cpu() -> None:
    """Let kernels be called on CPU tensors, from now on in this process.

    They run on the simulator, and a fault raises a ValueError. A GPU keeps its CUDA tensors and their
    launches. Without one, code that was written for a GPU runs too, as it does under `tilecamp run`.
    `TRITON_INTERPRET` has no effect on the kernels that are simulated.
    """
    session().expects_cpu_tensors = True
