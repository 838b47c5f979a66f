"""The Triton that NineToothed generates, rewritten for a person to read. It computes the same.

The generator writes a load with its addresses and its mask as one expression, often thousands of characters
long. Here the parts get names, and the conditions that always hold are left out.
"""

import ast
import re
from collections.abc import Iterator
from functools import reduce

from tilecamp.languages.triton.generated import PREFIXES
from tilecamp.languages.triton.index_algebra import parsed, simplified
from tilecamp.records.program import TritonKernel

INDEX = re.compile(r"\w+_index_\d+")
ARANGE = r"tl\.arange\(0, (\w+)\)(?:\[[^]]*\])?"
OFFSETS = re.compile(rf"(\w+)_index_(\d+)(?: \* \w+)? \+ {ARANGE}")
"""The positions of one tile along one axis."""
INSIDE = re.compile(rf"(\w+)(?: \* (\w+))? \+ {ARANGE} < (\w+)")
ALWAYS = re.compile(rf"True|0 < [1-9]\d*|{ARANGE} < \1")
NEVER_NEGATIVE = re.compile(
    rf"{ARANGE}|(?<=_index_\d) \* \w+|\w+_(?:index|size)_\d+|tl\.cdiv|\b\d+\b|[ +*(),]"
)
WIDTH = 100


def readable(kernel: TritonKernel) -> str:
    module = ast.parse(_plain_names(kernel))
    for function in module.body:
        assert isinstance(function, ast.FunctionDef)
        function.body = _Namer(function).block(function.body)
        function.decorator_list = [parsed("triton.jit")]
    return "".join(f"{_wrapped(line)}\n" for line in ast.unparse(module).split("\n"))


def _plain_names(kernel: TritonKernel) -> str:
    """Tensors get the names that the application has for them."""
    text = re.sub(r"next_power_of_2_prefix_(\w+)", r"\1_POWER_OF_2", kernel.source)
    text = re.sub(rf"{PREFIXES.pattern}|(?:meta|constexpr)_prefix_", "", text)
    for pointer, name in kernel.tensor_names.items():
        text = text.replace(PREFIXES.sub("", pointer).removesuffix("pointer"), f"{name}_")
    text = re.sub(r"(?m)^ +(\w+)_pointers = \1_pointer\n", "", text)
    for name in kernel.tensor_names.values():
        text = re.sub(rf"\b{name}_pointers\b", f"{name}_pointer", text)
    text = re.sub(r"(arange\(0, \w+\))\[::?,\]", r"\1", text)
    return text.replace("triton.language.", "tl.").replace(", other=None", "")


def _conditions(mask: ast.expr) -> Iterator[str]:
    if isinstance(mask, ast.BinOp) and isinstance(mask.op, ast.BitAnd):
        yield from _conditions(mask.left)
        yield from _conditions(mask.right)
    else:
        yield ast.unparse(simplified(mask))


def _needed(mask: ast.expr) -> ast.expr:
    conditions = [*dict.fromkeys(_conditions(mask))]
    # A tile with positions inside a tensor is one of its tiles, so that needs no test of its own.
    implied = {
        f"{index} < tl.cdiv({size}, {step})" if step else f"{index} < {size}"
        for index, step, _, size in (found.groups() for found in map(INSIDE.fullmatch, conditions) if found)
    }
    kept = [
        parsed(each)
        for each in conditions
        if each not in implied and not ALWAYS.fullmatch(each) and NEVER_NEGATIVE.sub("", each) != ">="
    ]
    return reduce(lambda left, right: ast.BinOp(left, ast.BitAnd(), right), kept or [ast.Constant(None)])


class _Namer(ast.NodeTransformer):
    """Moves the parts of each load and store into statements of their own, just before it."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self._taken = {*re.findall(r"\w+", ast.unparse(function))}
        self._statements: list[ast.stmt] = []
        self._offsets: dict[str, str] = {}
        """The names of those that are in scope, by their text."""

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        outer = self._statements, self._offsets
        self._statements, self._offsets = [], dict(self._offsets)
        for statement in statements:
            match statement:
                case ast.Expr(value=ast.Constant(value=str())) if len(statements) > 1:
                    continue
                case ast.Assign(targets=[ast.Name(id=name)]) if INDEX.fullmatch(name):
                    statement.value = simplified(statement.value)
                case ast.For() | ast.While() | ast.If():
                    if isinstance(statement, ast.For) and isinstance(statement.iter, ast.Call):
                        statement.iter.args = [*map(simplified, statement.iter.args)]
                    statement.body = self.block(statement.body)
                    statement.orelse = self.block(statement.orelse)
                case _:
                    self.visit(statement)
            self._statements.append(statement)
        block = self._statements
        self._statements, self._offsets = outer
        return block

    def _named(self, wanted: str, value: ast.expr) -> ast.Name:
        name, count = wanted, 1
        while name in self._taken:
            count += 1
            name = f"{wanted}_{count}"
        self._taken.add(name)
        self._statements.append(ast.Assign([ast.Name(name, ast.Store())], value, lineno=0))
        return ast.Name(name, ast.Load())

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        """Only one of its sides runs, so nothing may move out of it."""
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        text = ast.unparse(node)
        if not (found := OFFSETS.fullmatch(text)):
            return self.generic_visit(node)
        if text not in self._offsets:
            self._offsets[text] = self._named(f"{found[1]}_offsets_{found[2]}", node).id
        return ast.Name(self._offsets[text], ast.Load())

    def visit_Call(self, node: ast.Call) -> ast.AST:
        called = ast.unparse(node.func)
        tensor = called in ("tl.load", "tl.store") and re.match(r"(\w+)_pointer\b", ast.unparse(node.args[0]))
        if not tensor:
            return self.generic_visit(node)
        # What is stored is worked out first, as a person would write it.
        node.args[1:] = map(self.visit, node.args[1:])
        node.args[0] = self._named(f"{tensor[1]}_addresses", self.visit(_address(node.args[0])))
        for keyword in node.keywords:
            if keyword.arg == "mask":
                keyword.value = self._named(f"{tensor[1]}_mask", self.visit(_needed(keyword.value)))
        return self._named(f"{tensor[1]}_tile", node) if called == "tl.load" else node


def _address(node: ast.expr) -> ast.expr:
    """A term that is zero may be all that gives the addresses their shape, so one with a tile stays."""
    shorter = simplified(node)
    has_all_axes = ast.unparse(shorter).count("arange") == ast.unparse(node).count("arange")
    return shorter if has_all_axes else node


def _wrapped(line: str) -> str:
    """A long list of parameters gets a line for each tensor."""
    if not (heading := re.fullmatch(r"(def \w+\()(.*)\):", line)) or len(line) <= WIDTH:
        return line
    return heading[1] + "\n    " + re.sub(r", (?=\w+_pointer\b)", ",\n    ", heading[2]) + ",\n):"
