"""Translate a PrimFunc into `syntax.py`'s plain data, refusing whatever has no known meaning."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NoReturn

from tilelang.ir import get_stmt_span

from tilecamp.languages.tilelang import syntax
from tilecamp.languages.tilelang.ir import dtype_name, is_parallel, moved_as_vectors, nodes_in, tvm
from tilecamp.languages.tilelang.syntax import Body, Buffer, Call, Constant, Expression, Memory, Variable
from tilecamp.records.clues import Site, Stop, clue
from tilecamp.records.dtypes import DTYPES

SCOPES: dict[str, syntax.Scope] = {
    "global": "global",
    "shared": "shared",
    "shared.dyn": "shared",
    "local.fragment": "fragment",
    "local": "local",
    "local.var": "var",
    "local.reducer": "reducer",
}
BINARY = frozenset({"Add", "Sub", "Mul", "Div", "Mod", "FloorDiv", "FloorMod", "Min", "Max"}).union(
    {"EQ", "NE", "LT", "LE", "GT", "GE", "And", "Or"}
)
GRID_AXES = ("blockIdx.x", "blockIdx.y", "blockIdx.z")
READ, WRITE = 1, 2
BLOCK_SETTINGS = frozenset({"tl.launch_threads", "safe_value_map", "tl.local_var_init", "reducer_info_v2"})
NAN_PROPAGATE = "nan_propagate"
INLINED_CALLS = ("tl.get_", "tirx.shift_", "tirx.bitwise_")
"""How the calls begin that the compiler puts in place of a name for them."""

# Hints choose how the compiler does a thing, and cannot change what comes out.
FUNCTION_HINTS = frozenset(
    {"global_symbol", "tilelang_out_idx", "tilelang_pass_configs", "tilelang_compile_flags"}
    | {"tir.noalias", "tirx.noalias", "target"}
)
BLOCK_HINTS = frozenset({"layout_map", "l2_hit_ratio_map", "tl.non_restrict_params"})
ATTRIBUTE_HINTS = frozenset(
    {"threadblock_swizzle_pattern", "tl.min_blocks_per_sm", "tl.assume", "tl.ws_op_id"}
)
LOOP_HINTS = frozenset(
    {"num_stages", "coalesced_width", "parallel_loop_layout", "parallel_prefer_async"}
    | {"pragma_unroll_explicit", "pragma_unroll_factor", "tl.ws_op_id"}
)
CALL_HINTS = frozenset(
    {"coalesced_width", "parallel_loop_layout", "eviction_policy", "disable_tma", "prefer_instruction"}
    | {"batch", "k_pack", "memory_order", "use_tma", "tl.ws_op_id", NAN_PROPAGATE}
)


def translate(function: Any, site: Site | None) -> syntax.Function:
    """`site` stands in for any statement whose own line is not in a student's file."""
    return _Translator(site).function(function)


def _may_be_negative(index: Expression, bound: Mapping[Variable, Expression]) -> bool:
    return any(
        (isinstance(part, Call) and part.operation == "Sub")
        or (isinstance(part, Constant) and not isinstance(part.value, str) and part.value < 0)
        or (part in bound and isinstance(part, Variable) and _may_be_negative(bound[part], {}))
        for part in index.walk()
    )


class _Translator:
    def __init__(self, site: Site | None) -> None:
        self.site = site
        self.variables: dict[Any, Variable] = {}
        self.bound: dict[Variable, Expression] = {}
        self.memories: dict[Any, Memory] = {}
        self.buffers: dict[Any, Buffer] = {}
        self.allocated: list[Memory] = []
        self.threads: tuple[int, ...] = ()
        self.fixed: set[Variable] = set()
        """Variables that the compiler may fold to a constant, such as the index of a grid of one block."""
        self.tile_loops = 0
        self.thread_variables: list[Any] = []
        self.thread_indices: set[Variable] = set()
        self.origins: dict[object, object] = {}
        self.ranges: dict[Any, Any] = {}
        self.conditions: list[Any] = []
        self.safe_values = syntax.SafeValues()

    def refuse(self, construct: str) -> NoReturn:
        raise Stop(clue("unsupported_construct", self.site, construct=construct))

    def accept(self, annotations: Any, known: frozenset[str]) -> None:
        for name in map(str, (annotations or {}).keys()):
            if name not in known:
                self.refuse(name)

    def function(self, node: Any) -> syntax.Function:
        self.accept(node.attrs, FUNCTION_HINTS)
        tensors = node.buffer_map
        parameters = tuple(
            self.declare(tensors[each]) if each in tensors else self.variable(each) for each in node.params
        )
        body = self.statement(node.body)
        for memory in self.allocated:
            if memory.scope != "global":
                self.refuse(f"{memory.name} outside T.Kernel")
        return syntax.Function(parameters, tuple(self.allocated), body, self.origins)

    def dtype(self, node: Any) -> str:
        name = dtype_name(node.dtype)
        if name not in DTYPES and name not in ("handle", "", "void"):
            self.refuse(name)
        return name

    def declare(self, node: Any) -> Buffer:
        if node.scope() not in SCOPES:
            self.refuse(node.scope())
        self.memories[node.data] = Memory(str(node.name), SCOPES[node.scope()])
        self.origins[self.memories[node.data]] = node.data
        return self.buffer(node)

    def buffer(self, node: Any) -> Buffer:
        if node not in self.buffers:
            if node.data not in self.memories:
                self.refuse(f"{node.name} = T.make_tensor(...)")
            if not isinstance(node.elem_offset, tvm.tirx.IntImm) or node.elem_offset.value:
                self.refuse("elem_offset")
            if self.dtype(node) not in DTYPES:
                self.refuse(f"{node.name}: {node.dtype}")
            memory = self.memories[node.data]
            shape, strides = self.expressions(node.shape), self.expressions(node.strides)
            # A view that was never given to a variable has no name of its own.
            self.buffers[node] = Buffer(
                str(node.name) or memory.name, memory, self.dtype(node), shape, strides
            )
            memory.buffers.append(self.buffers[node])
        return self.buffers[node]

    # Expressions

    def expressions(self, nodes: Any) -> tuple[Expression, ...]:
        return tuple(map(self.expression, nodes))

    def expression(self, node: Any) -> Expression:
        kind = type(node).__name__
        if kind in BINARY:
            return Call(kind, self.dtype(node), self.expressions((node.a, node.b)))
        if kind not in EXPRESSIONS:
            self.refuse(f"T.{kind}")
        return EXPRESSIONS[kind](self, node)

    def variable(self, node: Any) -> Variable:
        if node not in self.variables:
            self.variables[node] = Variable(str(node.name), self.dtype(node))
            self.origins[self.variables[node]] = node
        return self.variables[node]

    def cast(self, node: Any) -> Expression:
        self.accept(getattr(node, "annotations", None), frozenset())
        return Call("Cast", self.dtype(node), (self.expression(node.value),))

    def load(self, node: Any) -> Expression:
        return syntax.Load(self.buffer(node.buffer), self.indices(node))

    def indices(self, access: Any) -> tuple[Expression, ...]:
        """As in Python, an index counts from the end, but only if the compiler can prove it negative."""
        if access.predicate is not None:
            self.refuse("predicate")
        indices = []
        for node, length in zip(access.indices, access.buffer.shape, strict=True):
            index = self.expression(node)
            if _may_be_negative(index, self.bound) and self.proves(node < 0):
                node = length + node
                index = self.expression(node)
            if not isinstance(index, Constant) and not index.reads and index.variables <= self.fixed:
                folded = self.expression(self.analyzer().simplify(node))
                index = folded if isinstance(folded, Constant) else index
            if self.buffer(access.buffer).memory.scope == "global":
                index.is_unguarded = self.is_unguarded(index, node)
            indices.append(index)
        return tuple(indices)

    def is_unguarded(self, index: Expression, node: Any) -> bool:
        """The compiler tests an index only if a variable or a load is left in it, once it is simplified.

        A lane's or a warp's number is neither. A name for a shuffle's result stays a variable.
        """
        if index.reads or not index.variables:
            return not index.reads
        simple = self.analyzer().simplify(node)
        return not tvm.tirx.analysis.undefined_vars(simple) and all(
            call.op.name.startswith(INLINED_CALLS) for call in nodes_in(simple, tvm.tirx.Call)
        )

    def analyzer(self) -> Any:
        """TVM's prover, told the range of each index that is in scope."""
        analyzer = tvm.arith.Analyzer()
        for variable, count in zip(self.thread_variables[-3:], self.threads, strict=False):
            analyzer.bind(variable, tvm.ir.Range(0, count))
        for variable, known in self.ranges.items():
            analyzer.bind(variable, known)
        return analyzer

    def proves(self, claim: Any) -> bool:
        analyzer = self.analyzer()
        with ExitStack() as stack:
            for condition in self.conditions:
                stack.enter_context(analyzer.constraint_scope(condition))
            return bool(analyzer.can_prove(claim))

    def call(self, node: Any) -> Expression:
        if not isinstance(node.op, tvm.ir.Op):
            self.refuse(f"{node.op}(...)")
        name = str(node.op.name).partition(".")[2]
        arguments = list(node.args)
        if name == "region":
            extents = [
                tvm.arith.Analyzer().simplify(n) if type(n).__name__ in BINARY else n for n in arguments[2:]
            ]
            return self.region(arguments[0], arguments[1].value, self.expressions(extents))
        if name == "access_ptr":
            return self.region(arguments[0], arguments[2].value, ())
        if name == "reducer_update":
            target = self.region(arguments[0], READ | WRITE, ())
            return Call(name, "handle", (target, self.expression(arguments[1])))
        if name in ("call_extern", "call_pure_extern"):
            name = f"extern.{arguments.pop(0).value}"
        if name == "infinity":
            return Constant(float("inf"), self.dtype(node))
        self.accept(node.annotations, CALL_HINTS)
        call = Call(name, self.dtype(node), self.expressions(arguments))
        if name == "tileop.reduce":
            keeps_nan = (node.annotations or {}).get(NAN_PROPAGATE, False)
            flag = Constant(bool(getattr(keeps_nan, "value", keeps_nan)), "bool")
            return Call(name, call.dtype, (*call.arguments, flag))
        if name == "if_then_else" and call.dtype.endswith(("int8", "int16")):
            # The chosen side passes through a variable, which undoes C's promotion to 32 bits.
            return Call("Cast", call.dtype, (call,))
        return call

    def region(self, first: Any, access: int, extents: tuple[Expression, ...]) -> Expression:
        if not isinstance(first, tvm.tirx.BufferLoad):
            self.refuse("T.access_ptr")
        buffer = self.buffer(first.buffer)
        return syntax.Region(buffer, self.indices(first), extents, bool(access & READ), bool(access & WRITE))

    # Statements

    def statement(self, node: Any) -> Body:
        if node is None:
            return ()
        enclosing = self.site
        span = get_stmt_span(node)
        if span is not None and span.source_name is not None and span.line > 0:
            file = str(span.source_name.name)
            if not os.path.isabs(file):
                self.site = Site(file, span.line)
        kind = type(node).__name__
        if kind not in STATEMENTS:
            self.refuse(f"T.{kind}")
        body = STATEMENTS[kind](self, node)
        self.site = enclosing
        return body

    def sequence(self, node: Any) -> Body:
        body: list[syntax.Statement] = []
        for statement in (each for part in node.seq for each in self.statement(part)):
            # T.Persistent names its coordinates just before the loop on whose counter they depend.
            if isinstance(statement, syntax.Loop):
                first = len(body)
                for at in reversed(range(len(body))):
                    if not isinstance(body[at], syntax.Let):
                        break
                    first = at if statement.variable in body[at].variables else first
                if first < len(body):
                    statement = replace(statement, body=(*body[first:], *statement.body))
                    del body[first:]
            body.append(statement)
        return tuple(body)

    def store(self, node: Any) -> Body:
        value = self.expression(node.value)
        store = syntax.Store(self.site, value, self.buffer(node.buffer), self.indices(node))
        uses_fragment = any(memory.scope == "fragment" for memory in store.reads | store.writes)
        if uses_fragment and not self.tile_loops and not store.variables & self.thread_indices:
            store.is_wrapped = True
            self.origins[store] = node
        return (store,)

    def bind(self, node: Any) -> Body:
        if isinstance(node.value, tvm.tirx.BufferLoad) and node.value.dtype.lanes > 1:
            # A name for a slice. Tile operations have already put the slice itself in its place.
            return ()
        variable, value = self.variable(node.var), self.expression(node.value)
        if isinstance(value, Call) and value.operation == "launch_thread_idx":
            self.thread_indices.add(variable)
            self.thread_variables.append(node.var)
        elif variable.dtype.startswith("int") and not value.reads:
            self.ranges[node.var] = node.value
            self.bound[variable] = value
            if value.variables <= self.fixed:
                self.fixed.add(variable)
        return (syntax.Let(self.site, value, variable),)

    def evaluate(self, node: Any) -> Body:
        value = self.expression(node.value)
        return () if isinstance(value, Constant) else (syntax.Evaluate(self.site, value),)

    def assertion(self, node: Any) -> Body:
        message = Constant("".join(part.value for part in node.message_parts), "str")
        check = Call("device_assert_with_msg", "", (self.expression(node.condition), message))
        return (syntax.Evaluate(self.site, check),)

    @contextmanager
    def assuming(self, condition: Any) -> Iterator[None]:
        self.conditions.append(condition)
        yield
        self.conditions.pop()

    def branch(self, node: Any) -> Body:
        condition = self.expression(node.condition)
        with self.assuming(node.condition):
            then = self.statement(node.then_case)
        with self.assuming(tvm.tirx.Not(node.condition)):
            otherwise = self.statement(node.else_case)
        return (syntax.If(self.site, condition, then, otherwise),)

    def repeat(self, node: Any) -> Body:
        return (syntax.While(self.site, self.expression(node.condition), self.statement(node.body)),)

    def attribute(self, node: Any) -> Body:
        if node.attr_key not in ATTRIBUTE_HINTS:
            self.refuse(str(node.attr_key))
        return self.statement(node.body)

    def counter(self, loop: Any) -> Variable:
        self.accept(loop.annotations, LOOP_HINTS)
        self.ranges[loop.loop_var] = tvm.ir.Range.from_min_extent(loop.min, loop.extent)
        if (
            all(isinstance(each, tvm.tirx.IntImm) for each in (loop.min, loop.extent))
            and loop.extent.value == 1
        ):
            self.fixed.add(self.variable(loop.loop_var))
        return self.variable(loop.loop_var)

    def loop(self, node: Any) -> Body:
        if node.thread_binding is not None:
            return self.kernel(node)
        if is_parallel(node):
            return self.parallel(node)
        variable = self.counter(node)
        step = Constant(1, variable.dtype) if node.step is None else self.expression(node.step)
        start, extent = self.expressions((node.min, node.extent))
        has_stages = "num_stages" in node.annotations
        body = self.tile_loop_body(node) if has_stages else self.statement(node.body)
        stages = int(node.annotations["num_stages"]) if has_stages else 0
        vectors = tuple(map(self.buffer, moved_as_vectors(node)))
        return (syntax.Loop(self.site, variable, start, extent, step, body, has_stages, stages, vectors),)

    def tile_loop_body(self, loop: Any) -> Body:
        self.tile_loops += 1
        body = self.statement(loop.body)
        self.tile_loops -= 1
        return body

    def parallel(self, node: Any) -> Body:
        nest = [node]
        while is_parallel(nest[-1].body):
            nest.append(nest[-1].body)
        if any(loop.step is not None for loop in nest):
            self.refuse("T.parallel(step=...)")
        axes = tuple(map(self.counter, nest))
        starts = self.expressions(loop.min for loop in nest)
        extents = self.expressions(loop.extent for loop in nest)
        if any(extent.variables.intersection(axes) for extent in starts + extents):
            self.refuse("a T.Parallel whose length depends on another's index")
        return (syntax.Parallel(self.site, axes, starts, extents, self.tile_loop_body(nest[-1])),)

    def kernel(self, node: Any) -> Body:
        nest = [node]
        while isinstance(nest[-1].body, tvm.tirx.For) and nest[-1].body.thread_binding is not None:
            nest.append(nest[-1].body)
        if tuple(str(loop.thread_binding.thread_tag) for loop in nest) != GRID_AXES[: len(nest)]:
            self.refuse("T.thread_binding")
        indices = tuple(map(self.counter, nest))
        grid = self.expressions(loop.extent for loop in nest)
        outside, self.allocated, self.threads = self.allocated, [], (128, 1, 1)
        before = self.safe_values
        self.safe_values = own = syntax.SafeValues(dict(before.of_copies), dict(before.of_guards))
        body = self.statement(nest[-1].body)
        self.safe_values = syntax.SafeValues(before.of_copies, dict(own.of_guards))
        memories = tuple(memory for memory in self.allocated if memory.scope != "global")
        self.allocated = outside + [memory for memory in self.allocated if memory.scope == "global"]
        return (syntax.Kernel(self.site, indices, grid, self.threads, memories, body, own),)

    def block(self, node: Any) -> Body:
        block = node.block
        always = isinstance(node.predicate, tvm.tirx.IntImm) and node.predicate.value
        if not always or block.iter_vars or block.match_buffers or block.init is not None:
            self.refuse("T.sblock")
        self.allocated += [self.declare(buffer).memory for buffer in block.alloc_buffers]
        notes = block.annotations
        self.accept(notes, BLOCK_HINTS | BLOCK_SETTINGS)
        for data, settings in notes.get("reducer_info_v2", {}).items():
            self.memory(data).combine = str(getattr(settings["op"], "value", settings["op"]))
        if "tl.launch_threads" in notes:
            if not all(isinstance(n, int | tvm.tirx.IntImm) for n in notes["tl.launch_threads"]):
                self.refuse("T.Kernel(threads=<variable>)")
            self.threads = tuple(int(n) for n in notes["tl.launch_threads"])
        for data, value in notes.get("safe_value_map", {}).items():
            safe, memory = self.safe_values, self.memory(data)
            safe.of_copies[memory] = safe.of_guards[memory] = self.expression(tvm.runtime.convert(value))
        first_values = tuple(
            syntax.Store(
                self.site, self.expression(value), self.memory(data).buffers[0], (Constant(0, "int32"),)
            )
            for data, value in notes.get("tl.local_var_init", {}).items()
        )
        return first_values + self.statement(block.body)

    def memory(self, data: Any) -> Memory:
        if data not in self.memories:
            self.refuse(str(data))
        return self.memories[data]


EXPRESSIONS: dict[str, Callable[[_Translator, Any], Expression]] = {
    "Var": _Translator.variable,
    "SizeVar": _Translator.variable,
    "IntImm": lambda self, node: Constant(node.value, self.dtype(node)),
    "FloatImm": lambda self, node: Constant(node.value, self.dtype(node)),
    "StringImm": lambda self, node: Constant(str(node.value), "str"),
    "int": lambda self, node: Constant(node, "int64"),
    "float": lambda self, node: Constant(node, "float64"),
    "Not": lambda self, node: Call("Not", "bool", (self.expression(node.a),)),
    "Cast": _Translator.cast,
    "Select": lambda self, node: Call(
        "if_then_else",
        self.dtype(node),
        self.expressions((node.condition, node.true_value, node.false_value)),
    ),
    "BufferLoad": _Translator.load,
    "Call": _Translator.call,
}
STATEMENTS: dict[str, Callable[[_Translator, Any], Body]] = {
    "SeqStmt": _Translator.sequence,
    "BufferStore": _Translator.store,
    "Bind": _Translator.bind,
    "Evaluate": _Translator.evaluate,
    "AssertStmt": _Translator.assertion,
    "IfThenElse": _Translator.branch,
    "While": _Translator.repeat,
    "AttrStmt": _Translator.attribute,
    "For": _Translator.loop,
    "SBlockRealize": _Translator.block,
}
