"""Grids of cells from .xlsx and .csv files as people save them: under a title, with semicolons, in GBK."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tilecamp import limits
from tilecamp.files import decode_text
from tilecamp.tools.common import UsageError

LARGEST_FILE = 64 * limits.MIB
"""For a workbook, once it is unpacked."""
MOST_CELLS = 2_000_000
HEADING_ROWS = 30
DELIMITERS = (",", ";", "\t", "|")
NOT_DATA = ("# ", "```")
OLD_OR_LOCKED_EXCEL = b"\xd0\xcf\x11\xe0"
UNSAVED = "#FORMULA NOT COMPUTED"
"""Stands for a formula that a script wrote, and that no spreadsheet has given a value since."""
IN_BRACKETS = re.compile(r"\s*[(\[](.*)[)\]]$")

Cell = str | int | float | bool | None
Grid = Sequence[Sequence[Cell]]
FindHeading = Callable[[Grid], int | None]
"""Gives the number of the heading row among a grid's first rows, if there is one."""


def plain(text: str) -> str:
    """Text without its case, spacing, punctuation or full-width forms, to match names by."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def heading_key(heading: str) -> str:
    """A heading made plain, without a closing note in brackets."""
    return plain(IN_BRACKETS.sub("", unicodedata.normalize("NFKC", heading)))


def as_text(cell: Cell) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else re.sub("[\u200b\ufeff]", "", str(cell)).strip()


def read_grids(path: Path, find_heading: FindHeading) -> dict[str, Grid]:
    """Each visible sheet by its title. A text file is one sheet with none. Raises UsageError."""
    if not path.exists() or path.is_dir():
        raise UsageError("tool_no_file", path=path)
    with path.open("rb") as file:
        data = file.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise UsageError("sheet_too_large", path=path, limit=LARGEST_FILE // limits.MIB)
    if data.startswith(OLD_OR_LOCKED_EXCEL):
        raise UsageError("sheet_old_excel", path=path)
    return _workbook(path, data) if data.startswith(b"PK\3\4") else {"": _delimited(path, data, find_heading)}


def _delimited(path: Path, data: bytes, find_heading: FindHeading) -> Grid:
    """The delimiter is the one under which the heading has most columns."""
    text = decode_text(data)
    if "\0" in text:
        raise UsageError("sheet_unreadable", path=path, reason="it is neither text nor an .xlsx workbook")
    top = text.split("\n", HEADING_ROWS)[:HEADING_ROWS]

    def width(delimiter: str) -> int:
        grid = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in top]
        start = find_heading(grid)
        return 0 if start is None else len(grid[start])

    try:
        delimiter = max(DELIMITERS, key=width)
        return list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise UsageError("sheet_unreadable", path=path, reason=f"{error}; look for a stray quote") from None


def _value(cell: Any, written: Any) -> Cell:
    """A whole number that the sheet shows with leading zeros, as ids are, keeps them."""
    value = cell.value
    if value is None and cell.data_type == "n" and written.data_type == "f":
        return UNSAVED
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return f"{value:0{len(cell.number_format)}d}"
    return value if isinstance(value, int | float | None) else str(value)


def _workbook(path: Path, data: bytes) -> dict[str, Grid]:
    """A formula gives the value that was saved with it, and a merged cell's value fills its column."""
    import openpyxl

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if unpacked > LARGEST_FILE:
            raise UsageError("sheet_too_large", path=path, limit=LARGEST_FILE // limits.MIB)
        with warnings.catch_warnings(action="ignore"):
            book, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), data_only=only) for only in (True, False)
            )
    except UsageError:
        raise
    except Exception as error:
        # A damaged workbook fails in the zip reader, the XML parser or openpyxl, each in its own way.
        raise UsageError("sheet_unreadable", path=path, reason=error) from None
    grids: dict[str, Grid] = {}
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            continue
        if sheet.max_row * sheet.max_column > MOST_CELLS:
            raise UsageError("sheet_too_many_cells", path=path, sheet=sheet.title, limit=f"{MOST_CELLS:,}")
        written = formulas[sheet.title]
        grid = [[_value(cell, written[cell.coordinate]) for cell in row] for row in sheet.iter_rows()]
        for merged in sheet.merged_cells.ranges:
            for row in grid[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
        grids[sheet.title] = grid
    return grids
