"""`trace`: call a function on the simulator, and keep what its kernels did."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tilecamp.hardware.cost_model import chip_for, program_microseconds
from tilecamp.judge.patterns import never_written
from tilecamp.languages.interface import language_named, language_of
from tilecamp.messages import catalogue, preferred_language, say
from tilecamp.pytorch.stand_in import real_device
from tilecamp.pytorch.tensors import PoisonsEmpty, bytes_of, layout_of, storage_of, tensors_in
from tilecamp.records.clues import Clue
from tilecamp.records.counts import Counted
from tilecamp.records.dtypes import DTYPES, Array, is_float, is_poison
from tilecamp.records.errors import UsageError
from tilecamp.records.outcome import Outcome
from tilecamp.records.report import Finding
from tilecamp.show.text import aligned
from tilecamp.simulator.memory import window
from tilecamp.tools.trace.blocks import Block, block_number
from tilecamp.tools.trace.recording import MOST_ACCESSES, MOST_ELEMENTS, Access, TraceLog
from tilecamp.tools.trace.session import FAULTS, KernelFault, in_words, session

if TYPE_CHECKING:
    from tilecamp.show.tensors.canvas import Picture
    from tilecamp.tools.trace.tensor_picture import ShownLaunch
    from tilecamp.tools.watch.view import StepView

MOST_LAUNCHES = 6
"""In one picture."""


class Trace:
    """What the kernels of one call did. Counts cover all launches, and leave out PyTorch's work."""

    def __init__(
        self, result: Any, findings: Sequence[Finding], recording: TraceLog, clues: Sequence[Clue]
    ) -> None:
        self.result = result
        """What the function returned, or None if a fault stopped it."""
        self.findings = tuple(findings)
        self.launches = tuple(recording.launches)
        self.accesses = tuple(sorted(recording.accesses, key=lambda each: (each.launch, each.block)))
        """By launch and block, and then in the order in which the block made them."""
        self._kernels = [
            each for at, each in enumerate(recording.kernels) if each not in recording.kernels[:at]
        ]
        self._is_complete, self._kept = recording.is_complete, recording.kept
        self._clues = [*clues, *filter(None, [recording.stop])]
        self._arranged = {
            each.name for each in recording.meter.launches if language_named(each.language).arranges
        }
        counted = Counted(launches=tuple(recording.meter.launches))
        rows = [
            pair for each in counted.launches for pair in zip(each.operations, each.totals(), strict=True)
        ]

        def total(field: str, pipe: str = "") -> int:
            return sum(getattr(tally, field) for operation, tally in rows if pipe in ("", operation.pipe))

        self.blocks = sum(each.blocks for each in counted.launches)
        self.bytes_read = total("bytes", "LOAD") + total("bytes", "ATOMIC") // 2
        self.bytes_written = total("bytes", "STORE") + total("bytes", "ATOMIC") // 2
        self.coalescing = total("fewest_sectors") / total("sectors") if total("sectors") else 1.0
        """The fewest sectors that the warps' requests could touch, over those that they do."""
        self.bank_conflicts = total("conflicts")
        self._chip = chip_for(session().arch)
        self.microseconds = program_microseconds(counted, self._chip) if counted.launches else 0.0
        """The cost model's estimate for the course's GPU. Nothing was timed."""

    def __repr__(self) -> str:
        language = preferred_language()
        figures = {
            "direct_blocks": f"{self.blocks:,}",
            "direct_bytes_read": f"{self.bytes_read:,}",
            "direct_bytes_written": f"{self.bytes_written:,}",
            "direct_coalescing": f"{self.coalescing:.0%}",
            "direct_bank_conflicts": f"{self.bank_conflicts:,}",
            "direct_microseconds": f"{self.microseconds:.1f}",
        }
        gpu = self._chip.name(language)
        table = aligned([(say(key, language, gpu=gpu), text) for key, text in figures.items()])
        if not self.blocks:
            table = "" if self.findings else say("direct_no_launch", language)
        return "\n\n".join(filter(None, [table, in_words(self.findings)]))

    def picture(
        self, block: Block | None = None, *, counts: bool = False, launch: int | None = None
    ) -> "Picture":
        """Which block read or wrote each element, or all that one `block` did.

        With `counts`, how often each element was read or written. `launch` picks one, counting from 0.
        """
        from tilecamp.tools.trace.tensor_picture import draw

        return draw([self._shown(number, block) for number in self._chosen(launch, block)], counts)

    def warp_picture(self, block: Block = 0, warp: int = 0, *, launch: int | None = None) -> "Picture":
        """The addresses and 32-byte sectors of one warp's first request, for each access in the source."""
        from tilecamp.tools.trace.warp_picture import draw

        launches = [self._shown(number, block) for number in self._chosen(launch, block)]
        return draw(launches, warp, session().sources.text)

    def steps(self, block: Block | None = None, *, launch: int | None = None) -> "StepView":
        """Step through each block's statements. The view opens at `block`, or else at the fault."""
        from tilecamp.tools.watch.following import make_tape
        from tilecamp.tools.watch.run import WatchedRun, opening
        from tilecamp.tools.watch.view import StepView

        self._require_record()
        follow, source = partial(make_tape, self._kept.run_on, session().arch), session().sources.whole
        run = WatchedRun(self.launches, self.accesses, source, follow, self._arranged, self._clues)
        return StepView(run, opening(run, block, launch))

    def generated(self, *, tidy: bool = True) -> str:
        """The code that each kernel's library made of it: Triton for NineToothed, and CUDA for TileLang.

        `tidy` names the parts of NineToothed's long expressions, and leaves out tests that cannot fail.
        """
        if not self._kernels:
            raise KernelFault(self.findings) if self.findings else UsageError("direct_no_launch")
        arch = session().arch
        return "\n\n".join(
            language_of(each).debugging.translation(each, arch, tidy) for each in self._kernels
        )

    def _require_record(self) -> None:
        if not self._is_complete:
            raise UsageError("direct_too_long", elements=f"{MOST_ELEMENTS:,}", accesses=f"{MOST_ACCESSES:,}")
        if not self.launches:
            raise KernelFault(self.findings) if self.findings else UsageError("direct_no_launch")

    def _chosen(self, launch: int | None, block: Block | None) -> list[int]:
        self._require_record()
        count = len(self.launches)
        if launch not in range(-count, count) and (launch is not None or count > MOST_LAUNCHES):
            raise UsageError("direct_which_launch", count=count, last=count - 1)
        numbers = list(range(count)) if launch is None else [launch % count]
        if block is None:
            return numbers
        if having := [at for at in numbers if block_number(block, self.launches[at].grid) is not None]:
            return having
        raise UsageError("direct_no_block", block=block, grid=self.launches[numbers[0]].grid)

    def _shown(self, number: int, block: Block | None) -> "ShownLaunch":
        from tilecamp.tools.trace.tensor_picture import ShownLaunch

        launch = self.launches[number]
        chosen = None if block is None else block_number(block, launch.grid)
        accesses: list[Access] = [
            each for each in self.accesses if each.launch == number and chosen in (None, each.block)
        ]
        return ShownLaunch(launch, number if len(self.launches) > 1 else None, chosen, accesses)


def _returned(recording: TraceLog, result: Any) -> Iterator[tuple[Array, Array]]:
    """The values of each tensor in a result, and which of them nothing has written."""
    for tensor in tensors_in(result):
        view = layout_of(tensor)
        if real_device(tensor) == "cpu" and view.dtype in DTYPES and view.size:
            values = window(bytes_of(tensor).view(DTYPES[view.dtype]), view)
            unwritten = is_poison(values)
            if not is_float(view.dtype):
                # An unwritten integer reads as -1, which a kernel may also store. The marks tell which.
                storage = recording.storages.get(storage_of(tensor)[0])
                unwritten = unwritten & (window(storage.marks(view.dtype), view) == 0 if storage else False)
            yield values, np.atleast_1d(unwritten)


def _clues(recording: TraceLog, result: Any) -> list[Clue]:
    """An overflow that leaves the result finite is no fault, and a fault makes its symptoms needless."""
    returned, machine = list(_returned(recording, result)), recording.machine
    is_finite = all(np.isfinite(values).all() for values, _ in returned)
    entries = [(seen, catalogue()[seen.key]) for seen in recording.clues]
    clues = [seen for seen, entry in entries if entry.kind != "overflow" or not is_finite]
    if machine is None or not recording.meter.launches or any(each.severity in FAULTS for _, each in entries):
        return clues
    stores = [each.last_write for each in machine.storages if each.last_write]
    outcome = Outcome(
        finished=True, launches=tuple(machine.launches), output_site=stores[-1] if stores else None
    )
    arranged = language_named(recording.meter.launches[-1].language).arranges
    return [*(never_written(mask, outcome, arranged) for _, mask in returned if mask.any()), *clues]


def trace(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Trace:
    """Call `function` on CPU tensors, with its kernels on the simulator. Their faults become findings."""
    if any(real_device(each) == "cuda" for each in tensors_in((args, kwargs))):
        raise UsageError("direct_trace_on_gpu")
    active, recording = session(), TraceLog()
    outer, active.recording = active.recording, recording
    result, stopped = None, tuple[Finding, ...]()
    try:
        with PoisonsEmpty():
            result = function(*args, **kwargs)
    except Exception as error:
        if not (stopped := active.mistake(error)):
            raise
    finally:
        active.recording = outer
    clues = _clues(recording, result)
    return Trace(result, [*active.findings(clues), *stopped], recording, clues)
