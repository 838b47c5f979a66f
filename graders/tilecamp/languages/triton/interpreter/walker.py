"""Run a kernel's statements for a batch of blocks in step.

Where blocks disagree about a branch or the length of a loop, each side runs with only its own
blocks active, and the variables are merged afterwards.
"""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import triton.language as tl

from tilecamp.languages.triton import vocabulary
from tilecamp.languages.triton.guard import Checked
from tilecamp.languages.triton.interpreter import folds, following
from tilecamp.languages.triton.interpreter.builder import numpy_type
from tilecamp.languages.triton.interpreter.expressions import Expressions, Frame, Function, plain, wrapped
from tilecamp.languages.triton.interpreter.lanes import Host, Lanes, Unsupported, per_block, select
from tilecamp.languages.triton.operations import BY_NAME
from tilecamp.languages.triton.signature import Parameter
from tilecamp.records.dtypes import Array

CALL_DEPTH = 32


@dataclass(frozen=True)
class Returned:
    value: Any


class Walker(Expressions):
    def __init__(self, checked: Checked, host: Host) -> None:
        super().__init__(host)
        scope = dict(vocabulary.MODULES)
        scope |= {name: Function(tree, scope, is_students=True) for name, tree in checked.functions.items()}
        self._entry = scope[checked.kernel.name]
        self._depth = 0
        self.frame = Frame(self._entry, {})
        for name, row in BY_NAME.items():
            if row.fold:
                self.replacements[vocabulary.function(name)] = partial(getattr(folds, row.fold), self)

    def run(self, parameters: Sequence[Parameter], tensors: Mapping[str, Any]) -> None:
        """Run the host's current batch. `tensors` has what each pointer parameter points into."""
        arguments = []
        for each in parameters:
            if each.type is None:
                arguments.append(tl.constexpr(each.value))
            elif each.name in tensors:
                start = Lanes(np.array([each.value.offset], np.int64), tensor=tensors[each.name])
                arguments.append(tl.tensor(start, each.type))
            else:
                arguments.append(
                    tl.tensor(self.builder.constant(each.value, numpy_type(each.type)), each.type)
                )
        self.invoke(self._entry, arguments, {})

    def invoke(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if self._depth >= CALL_DEPTH:
            raise Unsupported(f"calls nested more than {CALL_DEPTH} deep")
        declared = function.tree.args
        names = [parameter.arg for parameter in declared.args]
        given = dict(zip(names, args, strict=False)) | dict(kwargs)
        names += [parameter.arg for parameter in declared.kwonlyargs]
        defaults = [None] * (len(declared.args) - len(declared.defaults)) + [
            *declared.defaults,
            *declared.kw_defaults,
        ]
        if len(given) != len(args) + len(kwargs) or not set(given) <= set(names):
            raise TypeError(f"the arguments do not fit {function.tree.name}")
        caller, line = self.frame, self.host.line
        self.frame = Frame(function, {})
        self._depth += 1
        for name, default in zip(names, defaults, strict=True):
            if default and name not in given:
                given[name] = self.evaluate(default)
        self.frame.variables = {name: wrapped(given[name]) for name in names}
        outcome = self._block(function.tree.body)
        # After an exception these stay as they are, so that the host knows the line.
        self.frame, self.host.line = caller, line
        self._depth -= 1
        return outcome.value if outcome else tl.constexpr(None)

    # Statements

    def _block(self, body: Sequence[ast.stmt]) -> Returned | None:
        for index, statement in enumerate(body):
            if self.frame.function.is_students:
                self.host.line = statement.lineno
                if self.host.flow:
                    self.host.flow.step += 1
            self.host.spend(0)
            if isinstance(statement, ast.If):
                if _returns(statement):
                    # Blocks that return must skip all that follows, so it joins both branches.
                    return self._If(statement, body[index + 1 :])
                outcome = self._If(statement, ())
            else:
                execute = getattr(self, f"_{type(statement).__name__}", None)
                if execute is None:
                    raise Unsupported(f"Python's {type(statement).__name__}")
                outcome = execute(statement)
            if outcome:
                return outcome
        return None

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _Assert(self, node: ast.Assert) -> None:
        """Triton compiles an assertion only when it is debugging."""

    def _Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _Return(self, node: ast.Return) -> Returned:
        return Returned(self.evaluate(node.value) if node.value else tl.constexpr(None))

    def _Assign(self, node: ast.Assign) -> None:
        (target,) = node.targets
        self._assign(target, self.evaluate(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        self._assign(
            node.target, self.operate(node.op, self.evaluate(node.target), self.evaluate(node.value))
        )

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is None or not isinstance(node.target, ast.Name):
            raise Unsupported("an annotation with no value")
        if self.evaluate(node.annotation) is tl.constexpr:
            self.frame.variables[node.target.id] = wrapped(self.evaluate(node.value))
        else:
            self._assign(node.target, self.evaluate(node.value))

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            value, flow = self._at_run_time(value), self.host.flow
            if flow and self.frame.function.is_students and isinstance(value, tl.tensor):
                before = self.frame.variables.get(target.id)
                old = before.handle if isinstance(before, tl.tensor) else None
                value = tl.tensor(following.named(self.host, flow, target.id, value.handle, old), value.type)
            self.frame.variables[target.id] = value
        elif isinstance(target, ast.Tuple):
            for name, item in zip(target.elts, value.values, strict=True):
                self._assign(name, item)
        else:
            raise Unsupported(f"an assignment to Python's {type(target).__name__}")

    def _at_run_time(self, value: Any) -> Any:
        """A plain assignment turns a number into a scalar of 32 bits, which is no longer a constant."""
        value = plain(value)
        if isinstance(value, tl.tuple):
            return tl.tuple([wrapped(self._at_run_time(item)) for item in value.values])
        return self.semantic.to_tensor(value) if isinstance(value, bool | int | float) else value

    # Branches

    def _truth(self, condition: Any) -> Array:
        """Whether a scalar holds, for each block."""
        if condition.numel.value != 1:
            raise TypeError("the truth of a tile with more than one element is ambiguous")
        self.host.use(condition.handle)
        return self.semantic.cast(condition, tl.int1).handle.data.ravel()

    def _among_active(self, blocks: Array) -> Array:
        return blocks if self.host.active is None else blocks & self.host.active

    def _merge(self, taken: Array, chosen: Any, otherwise: Any) -> Any:
        """The value of a variable after some blocks have given it one value and the rest another."""
        if chosen is otherwise or (plain(chosen) is None and plain(otherwise) is None):
            return chosen
        if isinstance(chosen, tl.tuple):
            pairs = zip(chosen.values, otherwise.values, strict=True)
            return tl.tuple([self._merge(taken, *pair) for pair in pairs])
        chosen, otherwise = self.semantic.to_tensor(chosen), self.semantic.to_tensor(otherwise)
        _check_same_type(chosen, otherwise)
        merged = select(per_block(taken, len(chosen.shape)), chosen.handle, otherwise.handle)
        self.host.spend(merged.data.size)
        return tl.tensor(merged, chosen.type)

    def _If(self, node: ast.If, rest: Sequence[ast.stmt]) -> Returned | None:
        condition = self.evaluate(node.test)
        branches = [*node.body, *rest], [*node.orelse, *rest]
        if not isinstance(condition, tl.tensor):
            return self._block(branches[0] if plain(condition) else branches[1])
        taken = self._truth(condition)
        following.noted(self.host, "if", Lanes(taken))
        sides = self._among_active(taken), self._among_active(~taken)
        if not sides[0].any() or not sides[1].any():
            return self._block(branches[0] if sides[0].any() else branches[1])
        before = self.frame.variables
        scopes, outcomes = [], []
        for blocks, branch in zip(sides, branches, strict=True):
            self.frame.variables = dict(before)
            with self.only(blocks):
                outcomes.append(self._block(branch))
            scopes.append(self.frame.variables)
        if any(outcomes):
            return Returned(self._merge(taken, *(outcome and outcome.value for outcome in outcomes)))
        self.frame.variables = {
            name: self._merge(taken, value, scopes[1][name])
            for name, value in scopes[0].items()
            if name in scopes[1]
        }
        return None

    def choose(self, condition: Any, chosen: ast.expr, otherwise: ast.expr) -> Any:
        taken = self._truth(condition)
        values = []
        for blocks, node in ((self._among_active(taken), chosen), (self._among_active(~taken), otherwise)):
            if blocks.any():
                with self.only(blocks):
                    values.append(self.semantic.to_tensor(self.evaluate(node)))
        return self._merge(taken, values[0], values[-1])

    # Loops

    def _iteration(self, body: Sequence[ast.stmt], running: Array, counter: Mapping[str, Any]) -> None:
        """Run a loop's body for some blocks. Variables that it creates do not outlive it."""
        before = self.frame.variables
        self.frame.variables = before | dict(counter)
        with self.only(running):
            if self._block(body):
                raise TypeError("a return inside a loop")
        after = self.frame.variables
        everyone = (running == self._among_active(np.ones(1, bool))).all()
        self.frame.variables = dict(before)
        for name, value in before.items():
            if name not in counter and after[name] is not value:
                _check_same_type(value, after[name])
                self.frame.variables[name] = (
                    after[name] if everyone else self._merge(running, after[name], value)
                )

    def _note_trip(self, node: ast.For, name: str, counter: Lanes, running: Array) -> None:
        if self.frame.function.is_students:
            self.host.line = node.lineno
            with self.only(running):
                following.noted(self.host, name, counter, is_trip=True)

    def _While(self, node: ast.While) -> None:
        running, line = self._among_active(np.ones(1, bool)), self.host.line
        while True:
            with self.only(running):
                running = running & self._truth(self.evaluate(node.test))
            if not running.any():
                return
            self.host.foresee_operations(0, line)
            self._iteration(node.body, running, {})

    def _For(self, node: ast.For) -> Returned | None:
        if not isinstance(node.iter, ast.Call) or not isinstance(node.target, ast.Name) or node.orelse:
            raise TypeError("a loop over something other than a range")
        kind = self.evaluate(node.iter.func)
        if kind not in (range, tl.range, tl.static_range):
            raise TypeError("a loop over something other than a range")
        args = [self.evaluate(argument) for argument in node.iter.args]
        kwargs = {str(keyword.arg): self.evaluate(keyword.value) for keyword in node.iter.keywords}
        loop = (tl.range if kind is range else kind)(*args, **kwargs)
        if kind is not tl.static_range:
            self._counted_loop(node, node.target.id, loop)
            return None
        for value in range(plain(loop.start), plain(loop.end), plain(loop.step)):
            self.frame.variables[node.target.id] = tl.constexpr(value)
            if outcome := self._block(node.body):
                return outcome
        return None

    def _counted_loop(self, node: ast.For, name: str, loop: Any) -> None:
        bounds = [self.semantic.to_tensor(each) for each in (loop.start, loop.end, loop.step)]
        dtype = bounds[0].dtype
        for bound in bounds:
            if bound.shape or not bound.dtype.is_int():
                raise TypeError("a loop whose bounds are not integers")
            self.host.use(bound.handle)
            dtype = self.semantic.integer_promote_impl(dtype, bound.dtype)
        start, end, step = (self.semantic.cast(bound, tl.int64).handle.data for bound in bounds)
        if self._among_active(step == 0 if not isinstance(loop.step, tl.tensor) else step <= 0).any():
            raise Unsupported("a loop whose step is zero, or negative and not a constant")
        trips = -((start - end) // np.where(step == 0, 1, step))
        most = int(np.where(self._among_active(trips > 0), trips, 0).max())
        self.host.begin_loop(most)
        line = self.host.line
        for trip in range(most):
            spent, operations = self.host.work, self.host.operations
            counter = tl.tensor(
                Lanes((start + trip * step).astype(numpy_type(dtype.to_ir(self.builder)))), dtype
            )
            running = self._among_active(trip < trips)
            if self.host.flow:
                self._note_trip(node, name, counter.handle, running)
            self._iteration(node.body, running, {name: counter})
            if trip == 1:  # The first trip also computes what the others remember.
                self.host.foresee((self.host.work - spent) * (most - 2))
                self.host.foresee_operations((self.host.operations - operations) * (most - 2), line)


def _returns(node: ast.stmt) -> bool:
    inside = (*getattr(node, "body", ()), *getattr(node, "orelse", ()))
    return isinstance(node, ast.Return) or any(map(_returns, inside))


def _check_same_type(before: Any, after: Any) -> None:
    if isinstance(before, tl.tensor) != isinstance(after, tl.tensor) or (
        isinstance(before, tl.tensor) and before.type != after.type
    ):
        raise TypeError("a variable that changes its type in a branch or a loop")
