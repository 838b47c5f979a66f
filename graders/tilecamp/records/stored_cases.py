"""ID.cases.json: all that students get of a private exercise. It is plain data, and nothing in it is run."""

from typing import Annotated

from msgspec import Meta

from tilecamp import limits
from tilecamp.records.base import Record
from tilecamp.records.program import KernelLanguage

FORMAT = 1
LARGEST_BYTES = 32 * limits.MIB

FileName = Annotated[str, Meta(pattern=r"^(\w[\w-]*/)*\w[\w.-]*\.py\Z")]
"""Logs are written beside these files, so none may lead out of its folder."""
Setting = int | float | bool | str | None
Fields = dict[str, Setting | tuple[str, ...]]
"""Those of an Operand or a Budget, by name."""


class ArrayData(Record, frozen=True):
    dtype: str
    shape: tuple[int, ...]
    data: bytes
    """Row by row, with the lowest byte first."""


class CaseEntry(Record, frozen=True, kw_only=True):
    sizes: dict[str, Annotated[int, Meta(ge=0)]]
    options: dict[str, Setting]
    values: str
    transposed: tuple[str, ...]
    group: str
    scalars: dict[str, int | float]
    budget: Fields | None = None


class ResultsEntry(Record, frozen=True):
    case: CaseEntry
    inputs: tuple[ArrayData, ...]
    expected: tuple[ArrayData, ...]
    allowed: tuple[ArrayData, ...]


class BenchmarkEntry(Record, frozen=True, kw_only=True):
    script: FileName
    rows: Annotated[tuple[CaseEntry, ...], Meta(min_length=1)]
    speed_case: CaseEntry
    bands: tuple[tuple[float, float], ...]
    log_points: float
    speed_points: float


class CasesFile(Record, frozen=True, kw_only=True):
    format: int = FORMAT
    id: str
    task: str
    file: FileName
    other_files: tuple[FileName, ...]
    function: Annotated[str, Meta(pattern=r"^\w+\Z")]
    language: KernelLanguage
    inputs: tuple[Fields, ...]
    outputs: tuple[Fields, ...]
    groups: dict[str, Annotated[float, Meta(ge=0)]]
    hints: tuple[str, ...]
    switches: tuple[str, ...]
    """The Exercise's fields that are True."""
    has_ties: bool
    listed: Annotated[tuple[CaseEntry, ...], Meta(min_length=1)]
    benchmark: BenchmarkEntry | None
    results: tuple[ResultsEntry, ...]
    needs: tuple[str, ...] = ()
