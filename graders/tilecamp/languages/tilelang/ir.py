"""Between TileLang's functions and the TileKernel record."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import tilelang
from tilelang.ir import get_stmt_span
from tvm_ffi.serialization import from_json_graph_str

from tilecamp.languages.tilelang.guard import checked_json
from tilecamp.languages.tilelang.reading import parsed
from tilecamp.records.clues import Site, Stop, clue
from tilecamp.records.program import PassConfig, TileKernel

tvm = tilelang.tvm
tirx = tvm.tirx

TORCH_NAMES = {"float8_e4m3": "float8_e4m3fn", "custom[tfloat32]": "float32"}
PATH_BEFORE_LINE = re.compile(r"(?<=  at )/.+?(?=:\d+ in )")
MERGED_ATTRIBUTES = ("tilelang_out_idx", "tilelang_pass_configs", "tilelang_compile_flags")
DEBUG_OUTPUT = (
    "dump_ir",
    "ast_print",
    "visualization",
    "verbose",
    "pass_profile",
    "output_dir",
    "line_directives",
)
"""Pass configs that only print or write files. They are dropped."""


def save(
    function: Any,
    pass_configs: Mapping[Any, Any],
    compile_flags: Sequence[str],
    site_of: Callable[[str, int], Site | None] = lambda file, line: None,
) -> TileKernel:
    """Record a function, with the student's files under their relative names."""

    def relative(found: re.Match[str]) -> str:
        site = site_of(found[0], 1)
        return site.file if site else found[0]

    for name in MERGED_ATTRIBUTES:
        function = function.without_attr(name)
    document, as_text = parsed(tvm.ir.save_json(function))
    for node in document["nodes"]:
        if node["type"] == "ir.SourceName" and (site := site_of(node["data"], 1)):
            node["data"] = site.file
        elif node["type"] == "ffi.String":
            # An assertion's message names its file, whose folder is new in every capture.
            node["data"] = PATH_BEFORE_LINE.sub(relative, node["data"])
    configs = _plain(pass_configs)
    flags = configs.pop("tl.device_compile_flags", [])
    flags = [*([flags] if isinstance(flags, str) else flags), *compile_flags]
    return TileKernel(
        as_text(document),
        {
            key: _saved_config(value)
            for key, value in configs.items()
            if not any(word in key for word in DEBUG_OUTPUT)
        },
        tuple(word for flag in flags for word in str(flag).split()),
    )


def _plain(configs: Mapping[Any, Any]) -> dict[str, Any]:
    """Without TileLang's enums and TVM's wrappers."""
    return {str(getattr(key, "value", key)): getattr(value, "value", value) for key, value in configs.items()}


def _saved_config(value: Any) -> PassConfig:
    if isinstance(value, Mapping) and all(isinstance(each, int) for each in _plain(value).values()):
        return _plain(value)
    return value if isinstance(value, int) else str(value)


def load(kernel: TileKernel, for_compiler: bool = False) -> Any:
    """The kernel as a PrimFunc. Raises Stop if it holds more than kernel code."""
    return _checked(msgspec.json.encode(kernel), for_compiler)


@lru_cache(maxsize=32)
def _checked(record: bytes, for_compiler: bool) -> Any:
    return _load(checked_json(msgspec.json.decode(record, type=TileKernel), for_compiler))


@lru_cache(maxsize=16)
def _load(text: str) -> Any:
    try:
        # `tvm.ir.load_json` would first parse and indent the text in Python, which takes far longer.
        return from_json_graph_str(text)
    except Exception as error:
        raise Stop(clue("program_invalid", reason="TVM cannot read this IR", detail=str(error))) from None


def fingerprint(kernel: TileKernel) -> str:
    structure = tvm.ir.structural_hash(load(kernel).without_attr("global_symbol"), map_free_vars=True)
    return hashlib.sha256(
        repr((structure, sorted(kernel.pass_configs.items()), kernel.compile_flags)).encode()
    ).hexdigest()


def dtype_name(dtype: Any) -> str:
    """PyTorch's name for one of TileLang's dtypes."""
    return TORCH_NAMES.get(str(dtype), str(dtype))


def site_of_statement(statement: Any) -> Site | None:
    span = get_stmt_span(statement)
    if span is None or span.line < 1 or span.source_name.name.startswith("/"):
        return None
    return Site(str(span.source_name.name), int(span.line))


def nodes_in(root: Any, kind: Any = object) -> list[Any]:
    """Every node of this class in a statement or an expression, inner ones first."""
    found: list[Any] = []
    tirx.stmt_functor.post_order_visit(root, found.append)
    return [node for node in found if isinstance(node, kind)]


def statements(function: Any) -> list[Any]:
    return nodes_in(function.body, tirx.Stmt)


def is_parallel(node: Any) -> bool:
    return isinstance(node, tirx.For) and node.kind == tirx.ForKind.PARALLEL


def moved_as_vectors(loop: Any) -> set[Any]:
    """The buffers of which a T.vectorized loop with one store takes the next element in each trip."""
    is_fixed = all(isinstance(each, tirx.IntImm) for each in (loop.min, loop.extent)) and not loop.min.value
    if loop.kind != tirx.ForKind.VECTORIZED or not is_fixed or not isinstance(loop.body, tirx.BufferStore):
        return set()
    analyzer, later = tvm.arith.Analyzer(), {loop.loop_var: loop.loop_var + 1}

    def advances(access: Any) -> bool:
        steps = [analyzer.simplify(tirx.stmt_functor.substitute(at, later) - at) for at in access.indices]
        return [getattr(step, "value", None) for step in steps] == [0] * (len(steps) - 1) + [1]

    accesses = nodes_in(loop.body, (tirx.BufferLoad, tirx.BufferStore))
    return {each.buffer for each in accesses} - {each.buffer for each in accesses if not advances(each)}


def is_product(node: Any) -> bool:
    """Whether a statement is a `T.gemm`, in any of its forms."""
    return (
        isinstance(node, tirx.Evaluate) and isinstance(node.value, tirx.Call) and "gemm" in node.value.op.name
    )


def does_nothing(function: Any) -> bool:
    """Whether a function has no kernel, loop or store: a stub whose `raise` was only deleted."""
    working = tirx.For | tirx.BufferStore | tirx.While
    return not any(
        isinstance(node, working) or (isinstance(node, tirx.Evaluate) and isinstance(node.value, tirx.Call))
        for node in statements(function)
    )
