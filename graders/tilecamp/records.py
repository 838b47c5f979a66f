"""The base of all data that crosses a process or file boundary."""

from typing import TypeVar

import msgspec

T = TypeVar("T")


class Record(msgspec.Struct, frozen=True):
    """Typed, immutable data, validated by msgspec when it is decoded."""


class Versioned(Record, frozen=True):
    """Just the format number of a stored document, to be read before the rest of it."""

    format: int


def read_stored(data: bytes | str, kind: type[T], readable: int) -> T:
    """Decode a stored document. Raises ValueError if it is damaged, or has a format other than `readable`."""
    try:
        stored = msgspec.json.decode(data, type=Versioned).format
        if stored != readable:
            raise ValueError(f"it has format {stored}, and this tilecamp reads format {readable}")
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def json_document(value: object) -> bytes:
    """Indented JSON with a closing line end, as stored files and `--json` have it."""
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"
