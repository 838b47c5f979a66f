"""Reading a student's folder: its Python files as text, and nothing through a link."""

import ast
import os
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tilecamp import limits
from tilecamp.files import decode_text
from tilecamp.records.clues import DETAIL_CHARACTERS, TEXT_CHARACTERS, Clue, Site, Stop, clue, printable
from tilecamp.records.report import Finding, finding

SKIPPED_FOLDERS = {"__pycache__", "__MACOSX", "venv", "node_modules"}
MOST_ENTRIES = 5000
READ_FLAGS = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
"""Windows lacks the last two. It never grades, so there only a student's own files are read."""
CODING_LINE = re.compile(r"\A((?:.*\n)??[ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+")


@dataclass(frozen=True)
class HandIn:
    sources: Mapping[str, str]
    """Each Python file by its relative path, with Unix line ends."""
    refused: Mapping[str, Clue] = field(default_factory=dict)
    """What was not read, and why. The empty name stands for the whole folder."""

    def line(self, site: Site | None) -> str:
        lines = self.sources.get(site.file, "").split("\n") if site else []
        return printable(lines[site.line - 1].strip(), 200) if site and site.line <= len(lines) else ""

    def missing(self, file: str) -> Clue | None:
        """Why this file is not among the sources, if it is not."""
        if file in self.sources:
            return None
        stem = file.removesuffix(".py").lower()
        alike = [name for name in self.sources if name.rpartition("/")[2].lower().startswith(stem)]
        missing = (
            clue("misnamed_file", name=file, found=alike[0]) if alike else clue("missing_file", name=file)
        )
        return self.refused.get(file) or self.refused.get("") or missing

    def end_of_block(self, site: Site) -> Site | None:
        """The last statement inside the `with` that starts on this line, if one does."""
        try:
            nodes = ast.walk(ast.parse(self.sources.get(site.file, "")))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
        for node in nodes:
            if isinstance(node, ast.With) and node.lineno == site.line:
                return Site(
                    site.file, max(each.lineno for each in ast.walk(node) if isinstance(each, ast.stmt))
                )
        return None

    def finding(self, seen: Clue, case: str = "", again: str = "") -> Finding:
        """A worker's Clue in words, with the text of its line. Neither its text nor its site is trusted."""
        values = {name: printable(text, TEXT_CHARACTERS) for name, text in seen.values.items()}
        site = seen.site if seen.site and seen.site.file in self.sources else None
        safe = Clue(seen.key, values, site, printable(seen.detail, DETAIL_CHARACTERS))
        return finding(safe, source=self.line(site), case=case, again=again)


def read_regular_file(path: Path, name: str, limit: int = limits.FILE_BYTES) -> bytes:
    """Raises Stop for a link, a special file or one past the limit, and OSError if it cannot be read."""
    mode = path.lstat().st_mode
    if not stat.S_ISREG(mode):
        raise Stop(clue("symlink" if stat.S_ISLNK(mode) else "special_file", name=name))
    with open(os.open(path, READ_FLAGS), "rb") as file:
        data = file.read(limit + 1) or b""
    if len(data) > limit:
        raise Stop(clue("file_too_large", name=name, limit=limit // limits.MIB))
    return data


def read_hand_in(folder: Path) -> HandIn:
    sources: dict[str, str] = {}
    refused: dict[str, Clue] = {}
    waiting, entries = [folder], 0
    while waiting:
        with os.scandir(waiting.pop(0)) as listing:
            for entry in listing:
                entries += 1
                if entries > MOST_ENTRIES or len(sources) + len(refused) > limits.HAND_IN_FILES:
                    return HandIn(
                        {}, {"": clue("too_many_files", limit=limits.HAND_IN_FILES, entries=MOST_ENTRIES)}
                    )
                relative = Path(entry.path).relative_to(folder)
                name = relative.as_posix()
                if (
                    entry.name.startswith(".")
                    or entry.name in SKIPPED_FOLDERS
                    or printable(name, 200) != name
                ):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    if len(relative.parts) < limits.HAND_IN_DEPTH:
                        waiting.append(Path(entry.path))
                elif name.endswith(".py") or not entry.is_file(follow_symlinks=False):
                    try:
                        text = decode_text(read_regular_file(Path(entry.path), name))
                        sources[name] = CODING_LINE.sub(r"\1utf-8", text)
                    except Stop as stop:
                        refused[name] = stop.clue
    return HandIn(dict(sorted(sources.items())), dict(sorted(refused.items())))
