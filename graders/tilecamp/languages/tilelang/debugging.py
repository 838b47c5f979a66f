"""Versions of a TileLang kernel for debugging: fully synchronised, cut to one block, or with line numbers."""

import re
from collections.abc import Callable
from typing import Any

import tilelang

from tilecamp.languages.interface import Launcher
from tilecamp.languages.tilelang import ir
from tilecamp.languages.tilelang.barriers import BARRIER
from tilecamp.languages.tilelang.guard import NOT_A_WORD
from tilecamp.languages.tilelang.ir import nodes_in, tirx
from tilecamp.languages.tilelang.lowering import arch_at_hand, cuda_target, linked, lower
from tilecamp.records.clues import Site
from tilecamp.records.program import Candidate, TileKernel

SYNCHRONISED_OPTIONS: dict[str, int] = {}
IN_ORDER = {
    "tl.disable_warp_specialized": True,
    "tl.disable_tma_lower": True,
    "tl.enable_async_copy": False,
    "tl.disable_thread_storage_sync": False,
    "tl.enable_aggressive_shared_memory_merge": False,
}
OVERLAP = re.compile(r"num_stages|pipeline|prefer_async|prefer_instruction")
"""The annotations of loops and copies that ask for work to overlap."""
WAITING_FORM = {"tl.tileop.async_copy": "tl.tileop.copy", "tl.tileop.wgmma_gemm": "tl.tileop.gemm"}
RAW_ASYNC_COPY = {"tl.ptx_cp_async", "tirx.ptx_cp_async"}
OWN_PROTOCOL = re.compile(r"barrier|tma_copy|thread_return|\.ret$")
"""With these, warps wait for each other or leave at different places, and one more barrier could hang."""
JUMPS = {"tl.loop_break", "tirx.break_loop", "tirx.continue_loop"}
SAME_IN_EVERY_THREAD = re.compile(r"tirx\.(if_then_else|likely|shift_\w+|bitwise_\w+|ceil|floor|log2|fabs)")


def _operations(root: Any) -> set[str]:
    return {call.op.name for call in nodes_in(root, tirx.Call)}


def _evaluate(name: str, *arguments: Any, beside: Any) -> Any:
    return tirx.Evaluate(tirx.call_intrin("int32", name, *arguments), ir.get_stmt_span(beside))


def _without_overlap(annotations: Any) -> dict[str, Any]:
    return {str(key): value for key, value in (annotations or {}).items() if not OVERLAP.search(str(key))}


def _loop_like(loop: Any, **changes: Any) -> Any:
    fields = ("loop_var", "min", "extent", "kind", "body", "thread_binding", "annotations", "step")
    return tirx.For(**{name: getattr(loop, name) for name in fields} | changes, span=ir.get_stmt_span(loop))


def _rewritten(body: Any, change: Callable[[Any], Any], *kinds: str) -> Any:
    return tirx.stmt_functor.ir_transform(body, None, change, [f"tirx.{kind}" for kind in kinds])


def _in_order(node: Any) -> Any:
    """A loop without its pipeline, or an operation in the form that waits for its own result."""
    if isinstance(node, tirx.For):
        return _loop_like(node, annotations=_without_overlap(node.annotations))
    call = node.value
    name = call.op.name if isinstance(call, tirx.Call) else ""
    if name in RAW_ASYNC_COPY:
        commit = _evaluate("tirx.ptx_commit_group", beside=node)
        return tirx.SeqStmt([node, commit, _evaluate("tirx.ptx_wait_group", 0, beside=node)])
    if name not in (*WAITING_FORM, *WAITING_FORM.values()):
        return None
    operation = ir.tvm.ir.Op.get(WAITING_FORM.get(name, name))
    waiting = tirx.Call(call.dtype, operation, list(call.args), _without_overlap(call.annotations))
    return tirx.Evaluate(waiting, ir.get_stmt_span(node))


class _Barriers:
    """Puts a barrier after each statement that all the threads of a block are sure to reach together."""

    def __init__(self) -> None:
        self._varying: set[Any] = set()

    def added_to(self, statement: Any, inside: bool = False) -> Any:
        def again(part: Any) -> Any:
            return self.added_to(part, inside)

        span = ir.get_stmt_span(statement)
        match statement:
            case tirx.SeqStmt():
                return tirx.SeqStmt([each for part in statement.seq for each in _flat(again(part))], span)
            case tirx.SBlockRealize():
                block = statement.block
                body = self.added_to(block.body, inside or "tl.launch_threads" in block.annotations)
                parts = (block.iter_vars, block.reads, block.writes, block.name_hint, body, block.init)
                rest = (block.alloc_buffers, block.match_buffers, block.annotations, ir.get_stmt_span(block))
                return tirx.SBlockRealize(
                    statement.iter_values, statement.predicate, tirx.SBlock(*parts, *rest), span
                )
            case tirx.AttrStmt() if statement.attr_key != "warp_specialize":
                if statement.attr_key == "thread_extent" and "threadIdx" in statement.node.thread_tag:
                    self._varying.add(statement.node.var)
                return tirx.AttrStmt(
                    statement.node, statement.attr_key, statement.value, again(statement.body), span
                )
            case tirx.For() if self._in_step(statement):
                return _loop_like(statement, body=again(statement.body))
            case tirx.IfThenElse() if self._uniform(statement.condition):
                otherwise = None if statement.else_case is None else again(statement.else_case)
                return tirx.IfThenElse(statement.condition, again(statement.then_case), otherwise, span)
            case tirx.Bind() if not self._uniform(statement.value):
                self._varying.add(statement.var)
        if inside and _uses_common_memory(statement):
            return tirx.SeqStmt([statement, _evaluate(BARRIER, "shared", beside=statement)])
        return statement

    def _in_step(self, loop: Any) -> bool:
        if loop.thread_binding is not None:
            return "blockIdx" in loop.thread_binding.thread_tag
        return (
            loop.kind in (tirx.ForKind.SERIAL, tirx.ForKind.UNROLLED)
            and all(self._uniform(each) for each in (loop.min, loop.extent, loop.step) if each is not None)
            and not _operations(loop.body) & JUMPS
        )

    def _uniform(self, expression: Any) -> bool:
        return (
            not any(name in self._varying for name in nodes_in(expression, tirx.Var))
            and all(load.buffer.scope() == "global" for load in nodes_in(expression, tirx.BufferLoad))
            and all(map(SAME_IN_EVERY_THREAD.fullmatch, _operations(expression)))
        )


def _flat(statement: Any) -> list[Any]:
    return list(statement.seq) if isinstance(statement, tirx.SeqStmt) else [statement]


def _uses_common_memory(statement: Any) -> bool:
    accesses = nodes_in(statement, (tirx.BufferLoad, tirx.BufferStore))
    return any(not access.buffer.scope().startswith("local") for access in accesses)


def synchronised(kernel: TileKernel) -> tuple[TileKernel, bool]:
    """The kernel with nothing left to overlap, and whether barriers could be added to it.

    Pipelined loops run in order, asynchronous operations become the forms that wait, and the compiler's own
    overlapping is off. A barrier follows each statement that uses shared or global memory, except in a
    T.Parallel, or in a branch or loop that threads may take differently.
    """
    function = ir.load(kernel)
    calls = nodes_in(function.body, tirx.Call)
    own_protocol = any(
        OWN_PROTOCOL.search(call.op.name) or (call.op.name == BARRIER and len(call.args) > 1)
        for call in calls
    )
    body = _rewritten(function.body, _in_order, "For", "Evaluate")
    if not own_protocol:
        body = _Barriers().added_to(body)
    calm = ir.save(function.with_body(body), {**kernel.pass_configs, **IN_ORDER}, kernel.compile_flags)
    return calm, not own_protocol


def first_block(kernel: TileKernel) -> TileKernel:
    def once(loop: Any) -> Any:
        if loop.thread_binding is None or "blockIdx" not in loop.thread_binding.thread_tag:
            return None
        return _loop_like(loop, extent=tirx.const(1, loop.extent.dtype))

    function = ir.load(kernel)
    body = _rewritten(function.body, once, "For")
    return ir.save(function.with_body(body), kernel.pass_configs, kernel.compile_flags)


def name_of(kernel: TileKernel) -> str:
    return str(ir.load(kernel).attrs.get("global_symbol", "kernel"))


def generated(kernel: TileKernel, arch: str) -> dict[str, str]:
    """The kernel's IR before and after lowering, and its CUDA source, by the endings of their file names."""
    texts = {".tir": str(ir.load(kernel).script())}
    function = ir.load(kernel, for_compiler=True)
    try:
        lowered = lower(function, kernel.pass_configs, arch)
    except Exception:
        # The inspection of the kernel says why the compiler refuses it.
        return texts
    return texts | {".cu": str(lowered.kernel_source), ".lowered.tir": str(lowered.device_mod.script())}


def translation(kernel: TileKernel, arch: str, tidy: bool) -> str:
    """Its CUDA source, or its IR if the compiler refuses it."""
    texts = generated(kernel, arch)
    return texts.get(".cu", texts[".tir"])


def build_with_lines(kernel: TileKernel, candidate: Candidate, site: Site | None) -> Launcher:
    """Compile so that NVIDIA's tools name lines of the Python file."""
    compiled = tilelang.compile(
        ir.load(kernel, for_compiler=True),
        target=cuda_target(arch_at_hand()),
        pass_configs={**kernel.pass_configs, "tl.emit_line_directives": 2},
        compile_flags=list(kernel.compile_flags) or None,
    )
    linked(compiled)
    return lambda arguments: compiled(*arguments)


def lines(kernel: TileKernel) -> dict[str, Site]:
    """The student's line for each `file:line` that those tools may name."""
    function = ir.load(kernel)
    sites = [site for site in map(ir.site_of_statement, ir.statements(function)) if site]
    # Code that the compiler rewrites, as it does barriers, gets the line that defines the function.
    if (span := function.span) and span.line > 0 and not span.source_name.name.startswith("/"):
        sites.append(Site(str(span.source_name.name), int(span.line)))
    return {f"{NOT_A_WORD.sub('_', site.file)}:{site.line}": site for site in sites}
