"""Let through Triton source that holds kernel code and nothing else.

A Program may be forged, and Triton's compiler evaluates whatever Python it finds in a kernel: it
follows attributes and calls functions. So source is parsed here and held against an allow-list
before anything else sees it. A module is never a value, only the start of a listed path.

Source may hold only undecorated functions made of assignments, arithmetic, `if`, `for`, `while` and calls of
the names in vocabulary.py. That leaves out imports, dunders, other attributes such as `.handle`, computed
calls, defaults that are not constants, and Triton's own block pointers and descriptors.

Casts between integers and pointers show only in types, so the simulator and the compiled IR are checked for
them. The guard does not bound time or memory: the worker's limits do.
"""

import ast
import hashlib
from dataclasses import dataclass
from functools import lru_cache
from typing import NoReturn

from tilecamp.languages.triton import vocabulary
from tilecamp.languages.triton.generated import statements
from tilecamp.records.clues import Clue, Site, Stop, clue
from tilecamp.records.program import TritonKernel

SOURCE_CHARACTERS = 1 << 20
STRING_CHARACTERS = 200
DEPTH = 250
"""The deepest expression. Triton's own compiler runs out of stack not far beyond it."""

CONSTEXPR = "triton.language.constexpr"
PASTED_VARIABLE = "ninetoothed_temporary_"
"""How NineToothed starts the names of a Python helper's variables when it pastes the helper in."""

PLAIN_NODES = (
    *(ast.Assign, ast.Return, ast.If, ast.While, ast.For, ast.Assert, ast.Pass, ast.Starred),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Tuple, ast.List, ast.Slice),
    *(ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)
"""Nodes that are harmless as long as their children are."""

# Python that a student may well try, and that Triton does not compile.
NOT_TRITON: dict[type, str] = {
    ast.Break: "break",
    ast.Continue: "continue",
    ast.Raise: "raise",
    ast.Try: "try",
    ast.Dict: "{...}",
    ast.Set: "{...}",
    ast.MatMult: "@",
    ast.In: "in",
    ast.NotIn: "not in",
}


@dataclass(frozen=True)
class Checked:
    """Source that has passed. Its trees are shared, and must not be changed."""

    kernel: TritonKernel
    functions: dict[str, ast.FunctionDef]

    @property
    def entry(self) -> ast.FunctionDef:
        return self.functions[self.kernel.name]

    @property
    def returning_line(self) -> int | None:
        """The line at which the kernel returns a value, if it does."""
        returns = (node for node in statements(self.entry) if isinstance(node, ast.Return))
        return next((node.lineno for node in returns if node.value), None)

    def site(self, line: int) -> Site | None:
        """The student's line for a line of the source, or else the line that defines the kernel."""
        return self.kernel.sites.get(line) or self.kernel.sites.get(self.entry.lineno)


class _Refusal(Exception):
    def __init__(self, key: str, line: int, **values: object) -> None:
        self.key, self.line, self.values = key, line, values

    def clue(self, site: Site | None) -> Clue:
        return clue(self.key, site, **self.values)  # type: ignore[arg-type]


def check(kernel: TritonKernel, site: Site | None = None) -> Checked:
    """Raises Stop for source that is anything but kernel code. `site` stands in for an unknown line."""
    try:
        functions = _functions(kernel.source)
        if kernel.name not in functions:
            raise _Refusal("nt_refused", 0, what="a kernel that its source does not define")
    except _Refusal as refusal:
        raise Stop(refusal.clue(kernel.sites.get(refusal.line, site))) from None
    return Checked(kernel, functions)


def fingerprint(checked: Checked, with_type_params: bool = False) -> str:
    """Hash the code, with each name that it defines replaced by the order in which it first appears.

    From Python 3.12, a function's tree ends with an empty list of type parameters. `with_type_params` puts
    it into the hash, whichever Python runs this.
    """
    numbers: dict[str, int] = {}
    fixed = vocabulary.BUILTINS.union(vocabulary.MODULES)

    def describe(node: object, renamed: bool = False) -> object:
        if isinstance(node, list):
            return [describe(item, renamed) for item in node if not _is_docstring(item)]
        if isinstance(node, str) and renamed and node not in fixed:
            return numbers.setdefault(node, len(numbers))
        if not isinstance(node, ast.AST):
            return repr(node)
        # Keywords name a helper's parameters, except in calls of Triton's own functions.
        own_call = (
            isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id not in fixed
        )
        naming = isinstance(node, ast.Name | ast.arg | ast.FunctionDef) or own_call
        naming = naming or (renamed and isinstance(node, ast.keyword))
        values = [value for name, value in ast.iter_fields(node) if name != "type_params" or value]
        values += [[]] * (with_type_params and isinstance(node, ast.FunctionDef))
        return [type(node).__name__, *[describe(value, naming) for value in values]]

    shape = [describe(list(checked.functions.values())), numbers.get(checked.kernel.name)]
    return hashlib.sha256(repr(shape).encode()).hexdigest()


def dotted(node: ast.expr) -> str:
    """The text of a chain such as `a.b.c`, or "" for any other expression."""
    if isinstance(node, ast.Attribute):
        start = dotted(node.value)
        return start and f"{start}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def is_safe_string(text: str) -> bool:
    """A string can become the format of a printf on the GPU."""
    return len(text) <= STRING_CHARACTERS and "%" not in text and text.replace("\n", "").isprintable()


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@lru_cache(maxsize=32)
def _functions(source: str) -> dict[str, ast.FunctionDef]:
    if len(source) > SOURCE_CHARACTERS:
        raise _Refusal("nt_refused", 0, what="more than a million characters of source")
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _Refusal("nt_refused", 0, what="source that is not Python") from None
    _check_depth(module)
    functions: dict[str, ast.FunctionDef] = {}
    for node in module.body:
        if not isinstance(node, ast.FunctionDef) or node.name in functions:
            raise _Refusal("nt_refused", node.lineno, what="code outside its functions")
        functions[node.name] = node
    for function in functions.values():
        _FunctionCheck(function, set(functions)).run()
    return functions


def _check_depth(module: ast.Module) -> None:
    level: list[ast.AST] = [module]
    for _ in range(DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise _Refusal("nt_refused", 0, what=f"an expression nested more than {DEPTH} deep")


class _FunctionCheck(ast.NodeVisitor):
    def __init__(self, function: ast.FunctionDef, helpers: set[str]) -> None:
        self.function = function
        self.helpers = helpers
        self.line = function.lineno
        updated = {id(node.target) for node in statements(function) if isinstance(node, ast.AugAssign)}
        self.parameters = {parameter.arg for parameter in function.args.args}
        self.variables = self.parameters | {
            node.id
            for node in ast.walk(function)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and id(node) not in updated
        }

    def run(self) -> None:
        function, arguments = self.function, self.function.args
        if function.decorator_list:
            self.refuse("a decorator")
        if function.returns or getattr(function, "type_params", None):
            self.refuse("an annotation of a function")
        if arguments.posonlyargs or arguments.kwonlyargs or arguments.vararg or arguments.kwarg:
            self.refuse("parameters that are not plain")
        if len(self.parameters) != len(arguments.args) or function.name in vocabulary.BUILTINS:
            self.refuse("a name that is defined twice")
        for name in (function.name, *sorted(self.parameters)):
            self.name(name)
        for parameter in arguments.args:
            self.annotation(parameter.annotation)
        for default in arguments.defaults:
            self.default(default)
        for statement in function.body:
            self.visit(statement)

    def refuse(self, what: str) -> NoReturn:
        raise _Refusal("nt_refused", self.line, what=what)

    def name(self, name: str) -> None:
        if name.startswith("__") or name in vocabulary.MODULES:
            self.refuse(f"the name {name}")

    def annotation(self, node: ast.expr | None) -> None:
        if node is not None and dotted(node) != CONSTEXPR:
            self.refuse("an annotation other than constexpr")

    def default(self, node: ast.expr) -> None:
        """Python itself evaluates a default, so it may only be a constant."""
        value = node.operand if isinstance(node, ast.UnaryOp) else node
        if not isinstance(value, ast.Constant) and dotted(value) not in vocabulary.CONSTANT_PATHS:
            self.refuse("a default that is not a constant")
        self.visit(node)

    def visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.stmt):
            self.line = node.lineno
        if type(node) in NOT_TRITON:
            raise _Refusal("nt_not_triton", self.line, what=NOT_TRITON[type(node)])
        if isinstance(node, PLAIN_NODES):
            for child in ast.iter_child_nodes(node):
                self.visit(child)
        else:
            getattr(self, f"visit_{type(node).__name__}", self.generic_visit)(node)

    def generic_visit(self, node: ast.AST) -> None:
        self.refuse(f"Python's {type(node).__name__}")

    def visit_Expr(self, node: ast.Expr) -> None:
        if not _is_docstring(node):
            self.visit(node.value)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name) and node.target.id not in self.variables:
            raise _Refusal("nt_updated_in_place", self.line, name=node.target.id)
        for child in ast.iter_child_nodes(node):
            self.visit(child)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        """Triton evaluates the annotation like any other expression, and heeds only constexpr."""
        for child in ast.iter_child_nodes(node):
            self.visit(child)

    def visit_Constant(self, node: ast.Constant) -> None:
        value = node.value
        if isinstance(value, str):
            if not is_safe_string(value):
                self.refuse(f"the string {value[:40]!r}")
        elif value is not None and not isinstance(value, int | float):
            self.refuse(f"the constant {value!r}")

    def visit_Name(self, node: ast.Name) -> None:
        self.name(node.id)
        if node.id not in self.variables and node.id not in self.helpers | vocabulary.BUILTINS:
            lost = node.id.startswith(PASTED_VARIABLE)
            raise _Refusal("nt_helper_lost" if lost else "nt_unknown_name", self.line, name=node.id)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        if not isinstance(node.ctx, ast.Load):
            raise _Refusal("nt_element_assigned", self.line)
        self.visit(node.value)
        self.visit(node.slice)

    def visit_Attribute(self, node: ast.Attribute, called: bool = False) -> None:
        if not isinstance(node.ctx, ast.Load):
            self.refuse("an assignment to an attribute")
        path = dotted(node)
        if path.partition(".")[0] in vocabulary.MODULES:
            self.path(path, called)
            return
        self.visit(node.value)
        if node.attr not in (vocabulary.VALUE_METHODS if called else vocabulary.VALUE_ATTRIBUTES):
            raise _Refusal("nt_unknown_attribute", self.line, name=node.attr)

    def path(self, path: str, called: bool) -> None:
        """A listed name in Triton, perhaps followed by what any value has, as in `float16.is_int()`."""
        start, _, last = path.rpartition(".")
        on_constant = start in vocabulary.CONSTANT_PATHS and last in (
            vocabulary.VALUE_METHODS if called else vocabulary.VALUE_ATTRIBUTES
        )
        listed = path in vocabulary.CALLABLE_PATHS or (path in vocabulary.CONSTANT_PATHS and not called)
        attributes = path.split(".")[1:]
        if any(name.startswith("_") for name in attributes):
            self.refuse(path)
        if (len(attributes) <= 2 or listed) and vocabulary.find(path) is None:
            shown = path.replace("triton.language", "ntl").replace(vocabulary.LIBDEVICE_ALIAS, "libdevice")
            raise _Refusal("nt_unknown_function", self.line, name=shown.replace("triton.", "ninetoothed."))
        if not listed and not on_constant:
            self.refuse(path)

    def visit_Call(self, node: ast.Call) -> None:
        if isinstance(node.func, ast.Attribute):
            self.visit_Attribute(node.func, called=True)
        elif isinstance(node.func, ast.Name):
            self.visit(node.func)
        else:
            self.refuse("a call of a computed value")
        for argument in node.args:
            self.visit(argument)
        for keyword in node.keywords:
            if keyword.arg is None or keyword.arg.startswith("_"):
                self.refuse(f"the keyword {keyword.arg or '**'}")
            self.visit(keyword.value)
