"""The base of all data that crosses a process or file boundary."""

import msgspec


class Record(msgspec.Struct, frozen=True):
    """Typed, immutable data, validated by msgspec when it is decoded."""


class Versioned(Record, frozen=True):
    """Just the format number of a stored document, to be read before the rest of it."""

    format: int
