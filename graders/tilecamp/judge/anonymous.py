"""Programs without their author's names and line numbers, so that equal work becomes equal text.

The judge does this itself, on plain data, and it is the anonymous Programs that are replayed. So a shared
result depends on nothing but the text that it is kept under, and no worker has a say in what that text is.
Whatever is not recognised here stays as it was, which costs a replay and never a mark.
"""

import builtins
import json
import keyword
import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from tilecamp.clues import Clue, Site
from tilecamp.program import Kernel, Program, TileKernel, TritonKernel

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,99}")
ALIAS = re.compile(r"zq(\d{1,6})q")
FILE_AND_LINE = re.compile(r"(?<![\w./-])([\w./-]++):([1-9]\d{0,5})\b")
HANDLE = "_handle"
"""TileLang names the parameter behind a buffer by adding this."""
NAMED_NODES = ("tirx.Var", "tirx.SizeVar", "tirx.Buffer")
LITERAL_NODES = ("ir.Span", "ir.IntImm", "ir.FloatImm")
LITERAL_FIELDS = ("kind", "iter_type", "ndim")
"""Their numbers are values, where all others are positions of nodes."""
LAST_LINE = 10**6

RESERVED = frozenset({"triton", *dir(builtins), *keyword.kwlist})
STRING = r"""'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?"""
TOKEN = re.compile(rf"{STRING}|\.?\w++=?")
"""In source as `ast.unparse` prints it. An attribute and a keyword argument are tokens of their own."""
DOCSTRING = re.compile(rf"    (?:{STRING})")
BINDING = re.compile(r" *+(?:for ([\w, ()]{1,200}?) in |([\w, ()]{1,200}?) [-+*/]?= )")
UNREAD_STRING = re.compile(r"""'''|\"\"\"|\bf['"]""")


class Anonymous:
    """The Programs of one answer, and the way back from what is said about them."""

    def __init__(self, programs: Sequence[Program | None]) -> None:
        self._aliases: dict[str, str] = {}
        self._ranks: dict[Site, int] = {}
        for program in filter(None, programs):
            self._program(program, self._note)
        # Lines keep their order, since findings are sorted by it.
        self._sites = sorted(self._ranks, key=lambda site: (site.file, site.line))
        self._ranks = {site: rank for rank, site in enumerate(self._sites, start=1)}
        self.programs = [program and self._program(program, self._ranked) for program in programs]
        self._names = list(self._aliases)

    def site(self, site: Site | None) -> Site | None:
        """The author's line for a line of the anonymous Programs."""
        own = self._sites[site.line - 1] if site and site.line <= len(self._sites) else None
        return own if own and site and own.file == site.file else site

    def text(self, text: str) -> str:
        """A message with the author's names, and with their lines where it says `file:line`."""

        def line(found: re.Match[str]) -> str:
            site = self.site(Site(found[1], int(found[2])))
            return f"{found[1]}:{site.line}" if site else found[0]

        def name(found: re.Match[str]) -> str:
            return self._names[int(found[1])] if int(found[1]) < len(self._names) else found[0]

        return ALIAS.sub(name, FILE_AND_LINE.sub(line, text))

    def clue(self, seen: Clue) -> Clue:
        values = {name: self.text(value) for name, value in seen.values.items()}
        return Clue(seen.key, values, self.site(seen.site), self.text(seen.detail))

    def _note(self, site: Site) -> Site:
        self._ranks[site] = 0
        return site

    def _ranked(self, site: Site) -> Site:
        return Site(site.file, self._ranks[site])

    def _alias(self, name: str) -> str:
        stem = name.removesuffix(HANDLE)
        if not NAME.fullmatch(stem):
            return name
        return self._aliases.setdefault(stem, f"zq{len(self._aliases)}q") + name[len(stem) :]

    def _program(self, program: Program, moved: Callable[[Site], Site]) -> Program:
        return replace(
            program,
            kernels=tuple(self._kernel(kernel, moved) for kernel in program.kernels),
            steps=tuple(replace(step, site=step.site and moved(step.site)) for step in program.steps),
        )

    def _kernel(self, kernel: Kernel, moved: Callable[[Site], Site]) -> Kernel:
        if isinstance(kernel, TritonKernel):
            return self._triton(kernel, moved)
        try:
            return self._tile(kernel, moved)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # The guard will say what is wrong with it.
            return kernel

    def _tile(self, kernel: TileKernel, moved: Callable[[Site], Site]) -> TileKernel:
        """TVM's JSON is a list of nodes that refer to earlier ones by position, and equal strings are one."""
        document = json.loads(kernel.ir)
        nodes: list[dict[str, Any]] = document["nodes"]
        names, others = _strings(nodes)
        for position in sorted(names - others):
            nodes[position]["data"] = self._alias(nodes[position]["data"])
        for span in (node["data"] for node in nodes if node["type"] == "ir.Span"):
            source = nodes[span["source_name"]]
            if source["type"] == "ir.SourceName" and not source["data"].startswith("/"):
                for field in ("line", "end_line"):
                    if type(span[field]) is int and 0 < span[field] < LAST_LINE:
                        span[field] = moved(Site(source["data"], span[field])).line
        return replace(kernel, ir=json.dumps(document, separators=(",", ":")))

    def _triton(self, kernel: TritonKernel, moved: Callable[[Site], Site]) -> TritonKernel:
        lines = list(enumerate(kernel.source.split("\n"), start=1))
        bound: set[str] = set()
        if not UNREAD_STRING.search(kernel.source):
            before = ["", *(text for _, text in lines)]
            lines = [
                (number, text)
                for number, text in lines
                if not DOCSTRING.fullmatch(text) or before[number - 1].endswith(":")
            ]
            bound = _bound_names([text for _, text in lines], kernel.name)

        def renamed(found: re.Match[str]) -> str:
            return self._alias(found[0]) if found[0] in bound else found[0]

        sites = enumerate((kernel.sites.get(number) for number, _ in lines), start=1)
        return replace(
            kernel,
            name=self._alias(kernel.name) if kernel.name in bound else kernel.name,
            source=TOKEN.sub(renamed, "\n".join(text for _, text in lines)),
            sites={number: moved(site) for number, site in sites if site},
            tensor_names={pointer: self._alias(name) for pointer, name in kernel.tensor_names.items()},
        )


def _strings(nodes: list[dict[str, Any]]) -> tuple[set[int], set[int]]:
    """The positions of the strings that are names, and of those that may have another use."""
    names: set[int] = set()
    others: set[int] = set()
    for node in nodes:
        kind, fields = node["type"], node.get("data", ())
        if kind in NAMED_NODES:
            names.add(fields["name"])
        elif kind == "ffi.Map":
            for key, value in zip(fields[::2], fields[1::2], strict=True):
                others.add(key)
                (names if nodes[key].get("data") == "global_symbol" else others).add(value)
        elif kind == "ffi.Array":
            others.update(fields)
        elif isinstance(fields, dict) and kind not in LITERAL_NODES:
            others.update(value for name, value in fields.items() if name not in LITERAL_FIELDS)
    return {each for each in names if nodes[each]["type"] == "ffi.String"}, others


def _bound_names(lines: Sequence[str], entry: str) -> set[str]:
    """The kernel's name and its variables. Parameters stay, since a call may name them."""
    bound, parameters = {entry}, set()
    for text in lines:
        if text.startswith("def "):
            parameters.update(re.findall(r"\w+", text.partition("(")[2]))
        elif found := BINDING.match(text):
            bound.update(re.findall(r"\w+", found[1] or found[2]))
    return {name for name in bound - parameters - RESERVED if not name.startswith("ninetoothed")}
