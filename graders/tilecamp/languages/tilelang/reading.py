"""What the judge reads from a TileLang kernel's record, without TileLang."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from tilecamp.languages.tilelang.cuda_names import RESERVED
from tilecamp.languages.tilelang.interpreter.options import NO_BARRIERS
from tilecamp.records.clues import Site
from tilecamp.records.program import TileKernel

NO_ROLES = "tl.disable_warp_specialized"
HANDLE = "_handle"
"""TileLang names the parameter behind a buffer by adding this."""
NAMED_NODES = ("tirx.Var", "tirx.SizeVar", "tirx.Buffer")
LITERAL_NODES = ("ir.Span", "ir.IntImm", "ir.FloatImm")
LITERAL_FIELDS = ("kind", "iter_type", "ndim")
"""Their numbers are values, where all others are positions of nodes."""
LAST_LINE = 10**6


def text(kernel: TileKernel) -> str:
    return kernel.ir


def missing_barrier_setting(kernel: TileKernel) -> str:
    return "" if kernel.pass_configs.get(NO_BARRIERS) else NO_BARRIERS


def missing_role_setting(kernel: TileKernel) -> str:
    return "" if kernel.pass_configs.get(NO_ROLES) else NO_ROLES


def parsed(ir: str) -> tuple[Any, Callable[[Any], str]]:
    """TVM's JSON, and a function that writes it again. msgspec is the quicker, but has no infinity or NaN."""
    try:
        return msgspec.json.decode(ir.encode()), lambda document: msgspec.json.encode(document).decode()
    except (msgspec.DecodeError, ValueError):
        return json.loads(ir), partial(json.dumps, separators=(",", ":"))


def anonymous(kernel: TileKernel, alias: Callable[[str], str], moved: Callable[[Site], Site]) -> TileKernel:
    try:
        return _anonymous(kernel, alias, moved)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        # The guard will say what is wrong with it.
        return kernel


def _anonymous(kernel: TileKernel, alias: Callable[[str], str], moved: Callable[[Site], Site]) -> TileKernel:
    """TVM's JSON is a list of nodes that refer to earlier ones by position, and equal strings are one."""
    document, as_text = parsed(kernel.ir)
    nodes: list[dict[str, Any]] = document["nodes"]
    names, others = _strings(nodes)
    for position in sorted(names - others):
        name = nodes[position]["data"]
        stem = name.removesuffix(HANDLE)
        # Whether the kernel compiles depends on such a name.
        if stem not in RESERVED:
            nodes[position]["data"] = alias(stem) + name[len(stem) :]
    for span in (node["data"] for node in nodes if node["type"] == "ir.Span"):
        source = nodes[span["source_name"]]
        if source["type"] == "ir.SourceName" and not source["data"].startswith("/"):
            for field in ("line", "end_line"):
                if type(span[field]) is int and 0 < span[field] < LAST_LINE:
                    span[field] = moved(Site(source["data"], span[field])).line
    return replace(kernel, ir=as_text(document))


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
