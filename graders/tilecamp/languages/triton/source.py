"""Turn a student's `@triton.jit` function into source that stands alone.

Whatever the function takes from its file is written into the text: imports become full paths,
constexpr globals become literals, and helpers are copied in. The guard checks the result later.

Any other global is a finding. `math.ceil`, `exp`, `floor`, `log`, `log2` and `sqrt` work on constants.
"""

import ast
import copy
import inspect
import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NoReturn

import triton
import triton.language as tl
from triton.runtime.jit import ConstexprFunction, JITFunction

from tilecamp.languages import probe_calls
from tilecamp.languages.launches import LaunchSink
from tilecamp.languages.triton import probe_marks, vocabulary
from tilecamp.languages.triton.generated import statements
from tilecamp.languages.triton.guard import CONSTEXPR, STRING_CHARACTERS, dotted, is_safe_string
from tilecamp.records.clues import Site, clue
from tilecamp.records.program import PlainTritonKernel

BLOCK_MAKERS = {"triton.language.make_block_ptr", "triton.language.make_tensor_descriptor"}
DESCRIPTOR_CLASS = "triton.language.tensor_descriptor"
BLOCK_FUNCTIONS = {
    **{
        f"triton.language.{name}": name
        for name in ("make_block_ptr", "make_tensor_descriptor", "advance", "load", "store")
    },
    "triton.language.load_tensor_descriptor": "load",
    "triton.language.store_tensor_descriptor": "store",
}
"""Triton's functions, and those of blocks.py that stand in for them."""


def _expression(text: str) -> Any:
    return ast.parse(text, mode="eval").body


@cache
def _known_paths() -> dict[int, str]:
    """The shortest path to each function and dtype that a kernel may name, by the object's id."""
    paths = {*vocabulary.CALLABLE_PATHS, *vocabulary.CONSTANT_PATHS, *BLOCK_FUNCTIONS, DESCRIPTOR_CLASS}
    ours = [path for path in paths if not path.startswith(vocabulary.LIBDEVICE_ALIAS)]
    longest_first = sorted(ours, key=lambda path: (-len(path), path))
    known = {id(found): path for path in longest_first if (found := vocabulary.find(path)) is not None}
    return known | {id(tl.pointer_type): vocabulary.POINTER_TYPE}


class Transcript:
    """One jit function and the helpers that it reaches."""

    def __init__(self, function: Any, sink: LaunchSink) -> None:
        self.sink = sink
        self.sites: dict[ast.stmt, Site | None] = {}
        self._names: dict[Any, str] = {}
        self._taken = {*vocabulary.BUILTINS, *vocabulary.MODULES}
        self._trees: dict[str, ast.FunctionDef] = {}
        self._kernels: dict[tuple[str, ...], PlainTritonKernel] = {}
        self._name = self._add(function)

    def kernel(self, parameters: Sequence[str], prologue: Sequence[str]) -> PlainTritonKernel:
        """The source, with these parameters for the kernel, and these statements before its own."""
        key = (", ".join(parameters), *prologue)
        if key not in self._kernels:
            written = self._trees[self._name]
            entry: Any = ast.parse(f"def {self._name}({key[0]}): {'; '.join(prologue) or 'pass'}").body[0]
            entry.body = [*entry.body[: len(prologue)], *written.body]
            self.sites[entry] = self.sites[written]
            module = ast.Module([*(tree for tree in self._trees.values() if tree is not written), entry], [])
            sites = [self.sites.get(each) for each in statements(module)]
            if any(dotted(node) in BLOCK_MAKERS for node in ast.walk(module) if isinstance(node, ast.expr)):
                module = _WithoutBlocks().visit(copy.deepcopy(module))
            source = ast.unparse(module) + "\n"
            pairs = zip(statements(ast.parse(source)), sites, strict=True)
            lines = {printed.lineno: site for printed, site in pairs if site}
            self._kernels[key] = PlainTritonKernel(self._name, source, lines)
        return self._kernels[key]

    def literal(self, value: Any) -> str | None:
        """Source for a value that is known at compile time, or None if a kernel cannot hold it."""
        value = value.value if isinstance(value, tl.constexpr) else value
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
        if value is None or type(value) in (bool, int, str):
            return repr(value)
        if isinstance(value, tuple | list | tl.tuple) and not hasattr(value, "_fields"):
            items = [self.literal(item) for item in value]
            return None if None in items else f"({''.join(f'{item}, ' for item in items)})"
        if path := _known_paths().get(id(value)):
            return path
        is_helper = isinstance(value, JITFunction) and not value.__module__.startswith("triton.")
        return self._add(value) if is_helper else None

    def _add(self, function: Any) -> str:
        if function.fn not in self._names:
            name = function.__name__
            while name in self._taken:
                name += "_"
            self._names[function.fn] = name
            self._taken |= {name, *function.fn.__code__.co_varnames}
            self._trees[name] = _Resolver(self, function).run(name)
        return self._names[function.fn]


class _Resolver(ast.NodeTransformer):
    """Replaces every global that one function mentions."""

    def __init__(self, transcript: Transcript, function: Any) -> None:
        self._transcript, self._function = transcript, function
        self._globals = probe_marks.visible_names(
            {"triton": triton, **function.get_capture_scope()}, function.fn
        )
        self._site: Site | None = None

    def run(self, name: str) -> ast.FunctionDef:
        function, sink, sites = self._function, self._transcript.sink, self._transcript.sites
        tree: Any = ast.parse(function.src).body[0]
        # Triton's copy of the source starts at `def`, after the decorators.
        before = function.starting_line_number - 1 + len(function.raw_src) - len(function.src.splitlines())
        path = function.fn.__code__.co_filename
        sites |= {each: sink.site_of(path, before + each.lineno) for each in statements(tree)}
        probe_marks.settle_helper(tree, function.fn, sites if probe_calls.switched_on() else None)
        tree.name, tree.returns, self._site = name, None, sites[tree]
        declared = {each.name: each for each in function.params}
        for parameter in tree.args.args:
            parameter.annotation = _expression(CONSTEXPR) if declared[parameter.arg].is_constexpr else None
        with_defaults = tree.args.args[len(tree.args.args) - len(tree.args.defaults) :]
        tree.args.defaults = [self._literal(declared[each.arg].default, each.arg) for each in with_defaults]
        tree.body = [self.visit(statement) for statement in tree.body]
        return tree

    def _refuse(self, key: str, name: str) -> NoReturn:
        self._transcript.sink.refuse(clue(key, self._site or self._transcript.sink.site(), name=name))

    def _literal(self, value: Any, name: str) -> Any:
        if (text := self._transcript.literal(value)) is None:
            is_python = inspect.isfunction(value) or isinstance(value, ConstexprFunction)
            self._refuse("tr_python_function" if is_python else "tr_foreign_value", name)
        return _expression(text)

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.stmt):
            self._site = self._transcript.sites.get(node)
        return super().visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        """A kernel's body never runs as Python, so the `raise` of a stub has to be looked for."""
        if "NotImplementedError" in ast.unparse(node):
            self._refuse("not_implemented", self._function.__name__)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        """Triton heeds no annotation but constexpr."""
        if "constexpr" not in ast.unparse(node.annotation):
            node.annotation = ast.Constant(None)
        return self.generic_visit(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        """An f-string can only be a message, so its own text will do."""
        return self.visit_Constant(ast.Constant(ast.unparse(node)[2:-1]))

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        """Mend a message that the guard would refuse."""
        if isinstance(node.value, str) and not is_safe_string(node.value):
            return ast.Constant(" ".join(node.value.replace("%", "mod").split())[:STRING_CHARACTERS])
        return node

    def visit_Name(self, node: ast.Name | ast.Attribute) -> Any:
        written = dotted(node)
        first, *rest = written.split(".")
        if first not in self._globals:
            return self.generic_visit(node)
        value, path = self._globals[first], ""
        if isinstance(value, int | float | str | tuple | list):
            self._refuse("tr_plain_global", first)
        while inspect.ismodule(value) and rest:
            path = f"{value.__name__}.{rest[0]}"
            if path in BLOCK_FUNCTIONS:
                return _expression(path)
            if not hasattr(value, rest[0]):
                self._refuse("tr_unknown_function", written)
            value = getattr(value, rest.pop(0))
        if isinstance(value, tl.constexpr) and rest[:1] == ["value"]:
            del rest[0]
        # The guard has the last word on a name of Triton's that is not in the vocabulary.
        is_unlisted = path.startswith("triton.") and id(value) not in _known_paths()
        resolved = _expression(path) if is_unlisted else self._literal(value, written)
        for name in rest:
            resolved = ast.Attribute(resolved, name, ast.Load())
        return resolved

    visit_Attribute = visit_Name


class _WithoutBlocks(ast.NodeTransformer):
    """Sends whatever may meet a block pointer or a descriptor to blocks.py."""

    def _call(self, name: str, args: Sequence[Any], keywords: Sequence[Any] = ()) -> ast.Call:
        return ast.Call(_expression(f"{vocabulary.BLOCKS_ALIAS}.{name}"), [*args], [*keywords])

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        called = node.func
        if dotted(called) in BLOCK_FUNCTIONS:
            return self._call(BLOCK_FUNCTIONS[dotted(called)], node.args, node.keywords)
        if isinstance(called, ast.Attribute) and called.attr in ("advance", "load", "store"):
            return self._call(called.attr, [called.value, *node.args], node.keywords)
        if dotted(called) == "isinstance" and [*map(dotted, node.args[1:])] == [DESCRIPTOR_CLASS]:
            return self._call("is_descriptor", node.args[:1])
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr in ("dtype", "type") and isinstance(node.value, ast.Name):
            return ast.Attribute(self._call("typed", [node.value]), node.attr, ast.Load())
        return self.generic_visit(node)
