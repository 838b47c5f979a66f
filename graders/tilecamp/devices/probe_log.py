"""What a run's probes recorded, in one form for both devices and both languages."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from tilecamp.adapters import probes
from tilecamp.clues import Clue, Site, clue
from tilecamp.devices.simulator.machine import Machine
from tilecamp.dtypes import DTYPES
from tilecamp.program import Count
from tilecamp.records import Record


class Event(Record, frozen=True, kw_only=True):
    """One call of a probe."""

    kind: Literal["print", "dump", "assert"]
    site: Site | None
    launch: Count
    core: Count
    """The block's number, counted with the grid's first axis fastest."""
    block: str
    order: tuple[int, ...]
    """Sorts a block's events into the order of the kernel's text, with its loops unrolled."""
    who: str = ""
    """The thread or the iteration, as in `thread=5` or `i=3 j=0`. Empty for the block as a whole."""
    text: str = ""
    desc: Count = 0
    dtype: Annotated[str, Meta(pattern=f"^({'|'.join(DTYPES)})\\Z")] = "uint8"
    asked: Count = 0
    """The count in the call; zero for all."""
    found: Count = 0
    """How many of those elements the tensor has. `data` holds fewer if a limit cut it short."""
    data: bytes = b""
    unwritten: Count = 0
    """How many elements nothing had written. Only the simulator knows."""

    @property
    def key(self) -> tuple[Any, ...]:
        return self.launch, self.core, self.order, self.text

    @property
    def kept(self) -> int:
        return len(self.data) // DTYPES[self.dtype].itemsize


class Recording(Record, frozen=True):
    events: tuple[Event, ...] = ()
    lines_lost: bool = False
    dumps_lost: bool = False
    """Whether the limits for the whole run were passed, as against that of one core."""


class ProbeLog:
    """Holds the limits. Each core's dumps must come in the order in which it made them."""

    def __init__(self) -> None:
        self.lines_lost = False
        self.dumps_lost = False
        self._lines: dict[tuple[Any, ...], Event] = {}
        self._dumps: list[Event] = []
        self._used: Counter[int] = Counter()
        self._bytes = 0

    def add_line(self, event: Event) -> None:
        """An iteration that the compiler gives to several threads prints once."""
        if len(self._lines) < probes.MOST_LINES or event.key in self._lines:
            self._lines[event.key] = event
        else:
            self.lines_lost = True

    def takes_dumps(self, core: int) -> bool:
        return not self.dumps_lost and self._used[core] <= probes.CORE_BYTES

    def add_dump(self, event: Event) -> None:
        if not self.takes_dumps(event.core):
            return
        size = DTYPES[event.dtype].itemsize
        data = event.data[: (probes.CORE_BYTES - self._used[event.core]) // size * size]
        self._used[event.core] += event.found * size
        self._bytes += len(data)
        if len(self._dumps) >= probes.MOST_DUMPS or self._bytes > probes.ALL_BYTES:
            self.dumps_lost = True
        else:
            self._dumps.append(replace(event, data=data))

    def recording(self) -> Recording:
        events = sorted([*self._lines.values(), *self._dumps], key=lambda event: event.key)
        return Recording(tuple(events), self.lines_lost, self.dumps_lost)


class ProbedMachine(Machine):
    """A Machine on which probes act."""

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        self.probes = ProbeLog()


def failure(event: Event) -> Clue:
    key = "probe_failed_at" if event.who else "probe_failed"
    return clue(key, event.site, block=event.block, who=event.who, message=event.text or "device_assert")


def tile_event(spot: Any, fields: Sequence[int | float], data: bytes = b"", unwritten: int = 0) -> Event:
    """The Event of a TileLang probe, from the fields that its Spot describes."""
    loops, probe = len(spot.names), spot.probe
    launch, core, thread, *rest = (int(each) for each in fields[: 3 + spot.axes + loops])
    block, counters, values = rest[: spot.axes], rest[spot.axes :], fields[3 + spot.axes + loops :]
    steps = [number for pair in zip(spot.path, [*counters, thread], strict=True) for number in pair]
    indices = " ".join(f"{name}={value}" for name, value in zip(spot.names, counters, strict=True) if name)
    event = Event(
        kind=probe.kind,
        site=spot.site,
        launch=launch,
        core=core,
        block=str(block[0] if len(block) == 1 else tuple(block)),
        order=tuple(steps),
        who=f"thread={thread}" if spot.by_thread else indices,
    )
    if probe.kind != "dump":
        return replace(event, text=probes.formatted(probe.format, values))
    sizes = {"asked": probe.count, "found": int(values[0]), "unwritten": unwritten}
    return replace(event, desc=probe.desc, dtype=spot.dtypes[0], data=data, **sizes)
