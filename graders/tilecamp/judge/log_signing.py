"""Signing a log, and deciding what its signature is worth.

A signature covers the log's fields, among them the kernel's hash, and not the file's bytes. So line ends,
indents and the encoding may change. A student's machine has no key, and asks the server. If that cannot be
reached, an edited or stale log still fails, and any other is not graded.
"""

import hmac
import json
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from tilecamp.records.base import Record, json_document
from tilecamp.records.clues import Clue, clue, printable
from tilecamp.records.errors import UserError
from tilecamp.records.signature import FIELD, LogSignature, digest_of, read_signature


@dataclass(frozen=True)
class LogKey:
    secret: bytes = field(repr=False)

    def _code(self, *parts: str) -> str:
        return hmac.new(self.secret, json.dumps(parts).encode(), "sha256").hexdigest()

    @property
    def name(self) -> str:
        return self._code("name")[:16]

    def sign(self, log: Record, student: str) -> str:
        """The text of the log's file."""
        fields = msgspec.json.decode(msgspec.json.encode(log))
        digest = digest_of(fields)
        code = self._code("log", student, digest)
        signature = LogSignature(key=self.name, student=student, digest=digest, code=code)
        return json_document({**fields, FIELD: signature}).decode()

    def made(self, signature: LogSignature) -> bool:
        return hmac.compare_digest(signature.code, self._code("log", signature.student, signature.digest))


@dataclass(frozen=True)
class SignatureRules:
    """What the logs of one hand-in are held to."""

    required: bool = False
    key: LogKey | None = None
    """None on a student's machine."""
    students: tuple[str, ...] = ()
    """Those whose logs may be handed in: the student, and the others of their group."""
    was_ours: Callable[[str], bool] = lambda name: False
    """Whether the course may once have had the key of that name."""

    def problem(self, text: str, name: str, command: str) -> Clue | None:
        """`name` is the log's file, and `command` makes it."""
        try:
            signature = read_signature(text)
        except UserError:
            return clue("signed_log_edited", name=name, command=command)
        if signature is None:
            return clue("signed_log_needed", name=name, command=command) if self.required else None
        if self.key is None:
            return clue("signed_log_needs_server", name=name)
        if self.key.made(signature):
            if signature.student in self.students:
                return None
            owner = printable(signature.student, 128)
            return clue("signed_log_not_yours", name=name, owner=owner, command=command)
        if signature.key == self.key.name:
            return clue("signed_log_edited", name=name, command=command)
        if not self.was_ours(signature.key):
            return clue("signed_log_other_course", name=name, command=command)
        # Where an unsigned log would do, so does one whose signature can no longer be verified.
        return clue("signed_log_key_lost", name=name, command=command) if self.required else None
