"""Record the launches of NineToothed kernels, and put NineToothed's exceptions into words."""

import ast
import importlib
import inspect
import operator
import re
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ninetoothed
import torch
import triton
from ninetoothed import generation, naming

from tilecamp.adapters import probes
from tilecamp.adapters.launches import Call, Chooser, LaunchSink
from tilecamp.adapters.triton import probe_marks
from tilecamp.adapters.triton.generated import Generated, normalise, statements
from tilecamp.adapters.triton.guard import dotted
from tilecamp.adapters.triton.hooks import Attempt, intercepted, replaced
from tilecamp.adapters.triton.signature import torch_dtype_name
from tilecamp.clues import Clue, Site, clue
from tilecamp.program import Scalar

JIT_MODULE = sys.modules["ninetoothed.jit"]  # The package hides it behind a function of the same name.
LIBRARY = Path(ninetoothed.__file__).parent

PRELOADED = (
    "ninetoothed.language",
    "sympy.assumptions.wrapper",
    "sympy.combinatorics",
    "sympy.sets.setexpr",
    "sympy.tensor.tensor",
    "tilecamp.adapters.triton.compiler",
    "tilecamp.adapters.triton.walker",
    "triton.compiler.code_generator",
)

_installed = ExitStack()
_expand = ninetoothed.Tensor.expand


def preload() -> None:
    """Import what a child would otherwise import on first use. Starts no thread and no process."""
    for name in PRELOADED:
        importlib.import_module(name)


def install(sink: LaunchSink, arch: str, cache: Path, for_gpu: Chooser | None = None) -> None:
    """Send this process's launches to the sink from now on, in place of any earlier sink."""
    _installed.close()
    _installed.enter_context(recording(sink, arch, cache, for_gpu))


@contextmanager
def recording(sink: LaunchSink, arch: str, cache: Path, for_gpu: Chooser | None = None) -> Iterator[None]:
    """Send launches to the sink for a while. NineToothed writes its generated modules into `cache`."""
    cache.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.enter_context(replaced(generation, "CACHE_DIR", cache))
        stack.enter_context(replaced(generation, "_Inliner", _Inliner))
        stack.enter_context(replaced(_Inliner, "probing", sink if probes.switched_on() else None))
        stack.enter_context(replaced(JIT_MODULE, "CodeGenerator", _Generator))
        stack.enter_context(replaced(ninetoothed.Tensor, "expand", _noting_expansions(sink)))
        stack.enter_context(intercepted(_Recorder(sink).launch, arch, for_gpu))
        yield


# Following the student's lines through code generation


@dataclass(frozen=True)
class _Origin:
    """Where a statement was written. It rides on the statement's node as `origin`."""

    path: str
    line: int


def _mark(nodes: list[Any], function: Any) -> None:
    """Give an origin to the statements, parsed from a function's source, that have none yet."""
    lines, first = inspect.getsourcelines(function)
    path = inspect.unwrap(function).__code__.co_filename
    for node in nodes:
        for statement in statements(node):
            # The only statement with no line is the one that stands for a helper's final `return`.
            line = first - 1 + getattr(statement, "lineno", len(lines))
            vars(statement).setdefault("origin", _Origin(path, line))


class _PastedTriton(Exception):
    """NineToothed has taken a function of Triton's for a helper, and pasted in what cannot compile."""


class _Inliner(generation._Inliner):
    """NineToothed pastes plain Python helpers into the application. This notes where they came from."""

    probing: LaunchSink | None = None
    """Set while probes are switched on."""

    def visit_Module(self, node: ast.Module) -> ast.AST:
        _mark(node.body, _Generator.application)
        self.generic_visit(node)
        probe_marks.fill_empty_bodies(node)
        return node

    def visit(self, node: ast.AST) -> Any:
        """A probe that is off goes, with any branch or loop that is there only for probes."""
        if not isinstance(node, ast.stmt):
            return super().visit(node)
        names = probe_marks.visible_names(self._globals, _Generator.application)
        if self.probing is None:
            return [] if probe_marks.only_probes(node, names) else super().visit(node)
        if function := probe_marks.called_probe(node, names):
            call: Any = node
            origin = getattr(node, "origin", None)
            site = self.probing.site_of(origin.path, origin.line) if origin else self.probing.site()
            call.value = probe_marks.marked_print(function, call.value, names, site)
        return super().visit(node)

    def _inline_call(self, node: ast.Call) -> tuple[Any, list[ast.stmt]]:
        called = dotted(node.func)
        if called == probe_marks.PRINT:
            return None, []
        value, pasted = super()._inline_call(node)
        if pasted:
            helper = operator.attrgetter(called)(SimpleNamespace(**self._globals))
            if helper.__module__.startswith("triton."):
                raise _PastedTriton(called)
            _mark(pasted, helper)
        return value, pasted


class _Generator(generation.CodeGenerator):
    application: Any = None
    """The function that is being turned into a kernel."""
    by_file: dict[str, "_Generator"] = {}

    def __call__(self, function: Any, *settings: Any) -> str:
        _Generator.application = self.function = function
        # The last setting asks for prettier source, which takes a process that capture may not start.
        path = super().__call__(function, *settings[:-1], False)
        _Generator.by_file[path] = self
        return path

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        """An assignment to a tensor comes back as a new statement, which stores it."""
        result = super().visit_Assign(node)
        result.origin = getattr(node, "origin", None)
        return result


# Axes that `expand` repeats


@dataclass(frozen=True)
class _Expansion:
    """An axis that was given a size. These ride on the source tensor as `expansions`."""

    axis: int
    length: str
    """What its length was before, in terms of the kernel's parameters."""
    site: Site | None

    def loses_entries(self, arguments: dict[str, Any]) -> bool:
        """NineToothed repeats the first entry whatever the length, where PyTorch would keep the axis."""
        with suppress(NameError, TypeError, ZeroDivisionError):
            return bool(eval(self.length, {"__builtins__": {}}, arguments) > 1)
        return False


def _noting_expansions(sink: LaunchSink) -> Callable[..., Any]:
    def expand(tensor: Any, shape: Any) -> Any:
        expanded = _expand(tensor, shape)
        vars(tensor.source).setdefault("expansions", []).extend(
            _Expansion(axis, str(length), sink.site())
            for axis, (length, size) in enumerate(zip(tensor.shape, shape, strict=False))
            if size != -1
        )
        return expanded

    return expand


# Recording


class _Recorder:
    def __init__(self, sink: LaunchSink) -> None:
        self._sink = sink
        self._kernels: dict[_Generator, Generated] = {}

    def launch(self, function: Any, attempts: Callable[[], list[Attempt]]) -> None:
        while not inspect.isfunction(function):
            function = function.fn
        path = function.__code__.co_filename
        generator = _Generator.by_file.get(path)
        if generator is None:
            self._sink.refuse(clue("nt_plain_triton", self._sink.site(), name=function.__name__))
        if generator not in self._kernels:
            self._check_implemented(generator)
            self._kernels[generator] = self._describe(generator, Path(path))
        candidates = attempts()
        calls = [self._call(self._kernels[generator], attempt) for attempt in candidates]
        for tensor in generator._context.values():
            for each in getattr(tensor.source, "expansions", ()):
                if any(each.loses_entries(dict(attempt.arguments)) for attempt in candidates):
                    self._sink.notice(clue("nt_expanded_long_axis", each.site, axis=each.axis))
        self._sink.launch(calls)

    def _site(self, statement: ast.stmt) -> Site | None:
        origin = getattr(statement, "origin", None)
        return origin and self._sink.site_of(origin.path, origin.line)

    def _check_implemented(self, generator: _Generator) -> None:
        """An application's body never runs as Python, so the `raise` of a stub has to be looked for."""
        for statement in statements(generator.kernel_func):
            if isinstance(statement, ast.Raise) and "NotImplementedError" in ast.unparse(statement):
                name = generator.function.__name__
                self._sink.refuse(clue("not_implemented", self._site(statement), name=name))

    def _describe(self, generator: _Generator, path: Path) -> Generated:
        module = ast.parse(path.read_text(encoding="utf-8"))
        entry, *others = (node for node in module.body if isinstance(node, ast.FunctionDef))
        pairs = zip(statements(entry), statements(generator.kernel_func), strict=True)
        sites = {printed: self._site(original) for printed, original in pairs}
        helpers = {
            value.__name__: value.fn
            for value in generator.function.__globals__.values()
            if isinstance(value, triton.JITFunction)
        }
        for printed in others:
            if printed.name in helpers:
                written = ast.parse(textwrap.dedent(inspect.getsource(helpers[printed.name])))
                _mark(written.body, helpers[printed.name])
                sites |= zip(statements(printed), map(self._site, statements(written)), strict=False)
                probe_marks.settle_helper(printed, helpers[printed.name], sites if _Inliner.probing else None)
        sources = {name: tensor.source for name, tensor in generator._context.items()}
        known_as = {
            source.pointer_string() if source.ndim else source.name: name for name, source in sources.items()
        }
        return normalise(module, entry.name, sites, known_as)

    def _call(self, generated: Generated, attempt: Attempt) -> Call:
        arguments = [
            self._argument(attempt.arguments[name], generated.plain_name(name), naming.is_constexpr(name))
            for name in generated.parameters
        ]
        tensors = {
            name: value for name, value in attempt.arguments.items() if isinstance(value, torch.Tensor)
        }
        on_cpu = [generated.plain_name(name) for name, tensor in tensors.items() if not tensor.is_cuda]
        # With every tensor on the CPU the sink decides: a notebook without a GPU simulates that launch.
        if 0 < len(on_cpu) < len(tensors):
            self._sink.refuse(clue("argument_on_cpu", self._sink.site(), name=on_cpu[0]))
        for name, value in attempt.options.items():
            if not isinstance(value, int) or not 0 <= value < 1 << 16:
                self._sink.refuse(clue("nt_bad_option", self._sink.site(), name=name, value=value))
        # Triton starts nothing for a grid that is empty or negative.
        grid = tuple(max(operator.index(size), 0) for size in attempt.grid)
        label = ", ".join(f"{generated.plain_name(name)}={value}" for name, value in attempt.tuned.items())
        return Call(generated.kernel, arguments, grid, attempt.options, label)

    def _argument(self, value: Any, name: str, constexpr: bool) -> Any:
        """Make the checks that Triton makes of an argument."""
        if isinstance(value, torch.Tensor) and not constexpr:
            return value
        if isinstance(value, triton.language.constexpr):
            value = value.value
        if value is None or isinstance(value, bool | int | float):
            return value
        if constexpr and isinstance(value, str):
            return Scalar("str", value)
        if constexpr and isinstance(value, triton.language.dtype) and torch_dtype_name(value):
            return Scalar("dtype", torch_dtype_name(value))
        return self._sink.refuse(
            clue("nt_bad_argument", self._sink.site(), name=name, type=type(value).__name__)
        )


# Explaining exceptions

# For each message: a function of NineToothed's that the exception passed through, and how it starts.
EXPLANATIONS = {
    "nt_tile_shape": ("tile", r"TypeError: '\w+' object is not iterable"),
    "nt_shared_tensor": ("import_from_path", r"SyntaxError: duplicate argument"),
    "nt_slice_assigned": ("import_from_path", r"SyntaxError: invalid syntax"),
    "nt_helper_import": ("import_from_path", r"NameError: name '(?P<name>\w+)' is not defined"),
    "nt_no_configuration": ("_generate_autotune", r"ValueError: Failed to generate auto-tuning"),
    "nt_tile_not_constant": ("_generate_autotune", r"AttributeError: 'Symbol' .* '\w+_bound'"),
    "nt_scalar_first": ("_generate_grid", r"TypeError: reduce\(\) of empty"),
    "nt_no_source": ("_get_tree", r"OSError"),
    "nt_triton_alias": ("_get_tree", r"_PastedTriton: (?P<name>.*)"),
    "nt_tile_method": ("visit_Attribute", r"AttributeError: 'Tensor' .* '(?P<name>\w+)'"),
    "nt_not_arranged": (
        "visit_FunctionDef",
        r"AttributeError: '(?P<type>\w+)' .* '(names|ndim|source|dtype)'",
    ),
    "nt_arithmetic_in_arrangement": ("make", r"TypeError: unsupported operand type.*'Tensor'"),
    "nt_arrangement_parameters": ("make", r"TypeError: (?!Tensor\.).*positional argument"),
    "nt_launch_arguments": ("__call__", r"TypeError: launch_\w+\(\) (?P<reason>.*)"),
    "nt_too_few_dimensions": ("__call__", r"IndexError: [Dd]imension (out of range|specified)"),
    "nt_not_a_tensor": ("__call__", r"AttributeError: '(?P<type>\w+)' .* '(size|stride)'"),
    "nt_language_outside": (None, r"AttributeError: module 'ninetoothed.language' .* '(?P<name>\w+)'"),
}


def explain(error: BaseException) -> Clue | None:
    """A sentence for an exception that NineToothed often raises. The caller adds the student's line."""
    summary = f"{type(error).__name__}: {error}"
    frames = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    passed = {code.co_name for code in frames if Path(code.co_filename).is_relative_to(LIBRARY)}
    for key, (function, pattern) in EXPLANATIONS.items():
        if function in (None, *passed) and (found := re.match(pattern, summary)):
            return clue(key, detail=summary, **found.groupdict())
    return None
