"""The files in a folder or an archive, as names and readers. Nothing here writes, and no link is followed."""

import contextlib
import gzip
import io
import itertools
import lzma
import os
import re
import stat
import struct
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tilecamp import limits
from tilecamp.capture.hand_in import SKIPPED_FOLDERS
from tilecamp.classroom.course import CourseError

SOURCE_FILES = 200_000
SOURCE_BYTES = 4 * limits.GIB
"""For all that one import reads, once it is unpacked."""
HAND_IN_BYTES = 64 * limits.MIB
"""For one student's files, and for each archive among them once it is unpacked."""
HAND_IN_FILES = 2000
NESTING = 2
PACKED = (".zip", ".tar", ".tar.gz", ".tgz")
UNREADABLE = (".rar", ".7z", ".tar.bz2", ".tar.xz", ".tar.zst", ".tbz2", ".txz", ".zipx")
JUNK = {*SKIPPED_FOLDERS, "Thumbs.db", "desktop.ini"}
UTF8_FLAG = 0x800
DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)
"""RuntimeError is a password, or a method that Python lacks. ValueError is a bad offset or name."""


@dataclass(frozen=True)
class Entry:
    parts: tuple[str, ...]
    size: int = 0
    read: Callable[[], bytes] = bytes
    """Raises CourseError."""
    refusal: str = ""
    """The message that says why it cannot be taken."""

    @property
    def name(self) -> str:
        return "/".join(self.parts)


def _is_junk(part: str) -> bool:
    """A student with one name may have a dot for the other, and Moodle begins their folder with it."""
    return part in JUNK or (part.startswith(".") and part != ".." and not part.startswith(". "))


def _decoded(raw: bytes) -> str:
    for encoding in ("utf-8", "gb18030"):
        try:
            return unicodedata.normalize("NFC", raw.decode(encoding))
        except UnicodeDecodeError:
            continue
    return raw.decode("cp437")


def _entry(name: str, size: int, read: Callable[[], bytes], regular: bool) -> Iterator[Entry]:
    name = "".join(" " if unicodedata.category(each) == "Zs" else each for each in name)
    parts = tuple(part for part in re.split(r"[/\\]", name) if part not in ("", "."))
    escapes = ".." in parts or re.match(r"[/\\]|[A-Za-z]:", name)
    odd = not name.isprintable() or any(len(part.encode(errors="replace")) > 200 for part in parts)
    if escapes or odd:
        yield Entry(parts, refusal="import_escapes" if escapes else "import_odd_name")
    elif parts and not any(map(_is_junk, parts)):
        yield Entry(parts, size, read, "" if regular else "import_not_regular")


def _in_zip(archive: zipfile.ZipFile) -> Iterator[Entry]:
    def read(member: zipfile.ZipInfo) -> bytes:
        try:
            with archive.open(member) as file:
                # The stated size is a limit: a member that holds more fails its checksum.
                return file.read(member.file_size + 1)
        except DAMAGE as error:
            raise CourseError("import_damaged", name=member.filename, reason=error) from None

    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & UTF8_FLAG:
            with contextlib.suppress(UnicodeEncodeError):
                name = _decoded(name.encode("cp437"))
        # The other methods unpack a whole block at once, however little is asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            yield Entry(tuple(name.split("/")), refusal="import_unknown_packing")
        elif not name.endswith(("/", "\\")):
            regular = stat.S_IFMT(member.external_attr >> 16) in (0, stat.S_IFREG)
            name = unicodedata.normalize("NFC", name)
            yield from _entry(name, member.file_size, partial(read, member), regular)


def _cut(data: bytes, part: slice) -> bytes:
    return data[part]


def _in_tar(data: bytes) -> Iterator[Entry]:
    if data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(HAND_IN_BYTES + 1)
    if len(data) > HAND_IN_BYTES:
        yield Entry((), len(data))
        return
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            if not member.isdir():
                contents = slice(member.offset_data, member.offset_data + member.size)
                regular = member.isreg() and not member.issparse()
                name = _decoded(os.fsencode(member.name))
                yield from _entry(name, member.size, partial(_cut, data, contents), regular)


def _in_folder(root: Path) -> Iterator[Entry]:
    def read(path: Path, size: int) -> bytes:
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                return file.read(size)
        except OSError as error:
            raise CourseError("import_damaged", name=path.name, reason=error.strerror) from None

    closed: list[OSError] = []
    for folder, inner, files in os.walk(root, onerror=closed.append):
        links = [name for name in inner if Path(folder, name).is_symlink()]
        inner[:] = sorted(name for name in inner if not _is_junk(name))
        for path in (Path(folder, name) for name in sorted([*files, *links])):
            status, name = path.lstat(), _decoded(os.fsencode(path.relative_to(root)))
            reader = partial(read, path, status.st_size)
            yield from _entry(name, status.st_size, reader, stat.S_ISREG(status.st_mode))
    for error in closed:
        if not (parts := Path(error.filename).relative_to(root).parts):
            raise CourseError("import_bad_source", path=root, reason=error.strerror)
        yield Entry((*parts, "*"), refusal="import_closed_folder")


@contextlib.contextmanager
def opened(source: Path) -> Iterator[list[Entry]]:
    """Raises CourseError if the source is neither a folder nor a zip, or is past the limits."""
    with contextlib.ExitStack() as stack:
        try:
            found = (
                _in_folder(source)
                if source.is_dir()
                else _in_zip(stack.enter_context(zipfile.ZipFile(source)))
            )
        except DAMAGE as error:
            raise CourseError("import_bad_source", path=source, reason=error) from None
        entries = list(itertools.islice(found, SOURCE_FILES + 1))
        # A file past one student's limit is never read, and must not cost the class its import.
        readable = sum(each.size for each in entries if each.size <= HAND_IN_BYTES)
        if len(entries) > SOURCE_FILES or readable > SOURCE_BYTES:
            limit = SOURCE_BYTES // limits.GIB
            raise CourseError("import_source_too_large", path=source, files=SOURCE_FILES, limit=limit)
        yield entries


def unpacked(entries: list[Entry]) -> list[Entry]:
    """One student's files, with each archive among them turned into a folder."""
    room = HAND_IN_BYTES

    def expand(entry: Entry, depth: int) -> list[Entry]:
        nonlocal room
        # Canvas and browsers number a second copy as `work.tar-1.gz`.
        name = re.sub(r"\.tar[-( \d)]+\.", ".tar.", entry.parts[-1].lower()) if entry.parts else ""
        if name.endswith(UNREADABLE):
            return [Entry(entry.parts, refusal="import_unknown_packing")]
        if entry.refusal or not name.endswith(PACKED):
            return [entry]
        if depth == NESTING or entry.size > room:
            return [Entry(entry.parts, refusal="import_too_large")]
        try:
            data = entry.read()
            found = _in_zip(zipfile.ZipFile(io.BytesIO(data))) if name.endswith(".zip") else _in_tar(data)
            inner = list(itertools.islice(found, HAND_IN_FILES + 1))
        except DAMAGE:
            return [Entry(entry.parts, refusal="import_bad_archive")]
        size = sum(each.size for each in inner)
        room -= max(entry.size, min(size, room))
        if size > HAND_IN_BYTES or len(inner) > HAND_IN_FILES:
            return [Entry(entry.parts, refusal="import_too_large")]
        placed = (replace(each, parts=(*entry.parts, *each.parts)) for each in inner)
        return [last for each in placed for last in expand(each, depth + 1)]

    return [each for entry in entries for each in expand(entry, 0)]
