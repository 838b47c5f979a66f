"""TileLang's front-end IR as plain Python data. `nodes.py` builds it, and the simulator walks it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from tilecamp.records.clues import Site

Scope = Literal["global", "shared", "fragment", "local", "var", "reducer"]


class Node:
    """Nodes compare and hash by identity."""

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, each after the nodes that are evaluated before it."""
        for part in self.parts:
            yield from part.walk()
        yield self

    @cached_property
    def parts(self) -> tuple["Node", ...]:
        groups = [each if isinstance(each, tuple) else (each,) for each in list(vars(self).values())]
        return tuple(part for group in groups for part in group if isinstance(part, Expression | Statement))

    @cached_property
    def reads(self) -> frozenset["Memory"]:
        own = [self.buffer.memory] if isinstance(self, Load | Region) and self.is_read else []
        return frozenset(own).union(*(part.reads for part in self.parts))

    @cached_property
    def writes(self) -> frozenset["Memory"]:
        own = [self.buffer.memory] if isinstance(self, Store | Region) and self.is_written else []
        return frozenset(own).union(*(part.writes for part in self.parts))

    @cached_property
    def variables(self) -> frozenset["Variable"]:
        """The variables that it uses and does not define."""
        if isinstance(self, Variable):
            return frozenset([self])
        used = frozenset[Variable]().union(*(part.variables for part in self.parts))
        defined = [part.variable for part in self.parts if isinstance(part, Let)]
        if isinstance(self, Loop):
            defined.append(self.variable)
        if isinstance(self, Parallel):
            defined += self.axes
        return used.difference(defined)

    @cached_property
    def operations(self) -> frozenset[str]:
        own = [self.operation] if isinstance(self, Call) else []
        return frozenset(own).union(*(part.operations for part in self.parts))


@dataclass(eq=False)
class Memory:
    """An allocation, or a tensor parameter. Reshapes and views are further Buffers on one Memory."""

    name: str
    scope: Scope
    buffers: list["Buffer"] = field(default_factory=list, repr=False)
    """The first is the one that was allocated."""
    combine: str = ""
    """A reducer's operation."""


@dataclass(eq=False)
class Buffer:
    name: str
    memory: Memory
    dtype: str
    shape: tuple["Expression", ...]
    strides: tuple["Expression", ...]
    """Empty when it is contiguous."""


class Expression(Node):
    is_unguarded = False
    """Set on an index of a global buffer that the compiler does not test."""


@dataclass(eq=False)
class Constant(Expression):
    value: int | float | str
    dtype: str


@dataclass(eq=False)
class Variable(Expression):
    name: str
    dtype: str


@dataclass(eq=False)
class Call(Expression):
    """An operator such as "Add", or an intrinsic such as "exp" or "tileop.copy"."""

    operation: str
    dtype: str
    arguments: tuple[Expression, ...]


@dataclass(eq=False)
class Load(Expression):
    buffer: Buffer
    indices: tuple[Expression, ...]
    is_read = True


@dataclass(eq=False)
class Region(Expression):
    """A box of a buffer. With no extents, it is the address of one element."""

    buffer: Buffer
    starts: tuple[Expression, ...]
    extents: tuple[Expression, ...]
    is_read: bool
    is_written: bool


@dataclass(eq=False)
class Statement(Node):
    site: Site | None


Body = tuple[Statement, ...]


@dataclass(eq=False)
class Store(Statement):
    value: Expression
    buffer: Buffer
    indices: tuple[Expression, ...]
    is_wrapped: bool = False
    """Whether the compiler picks the threads that run it, because it uses a fragment outside T.Parallel."""
    is_written = True


@dataclass(eq=False)
class Let(Statement):
    value: Expression
    variable: Variable


@dataclass(eq=False)
class Evaluate(Statement):
    value: Expression


@dataclass(eq=False)
class If(Statement):
    condition: Expression
    then: Body
    otherwise: Body


@dataclass(eq=False)
class Loop(Statement):
    """A serial, unrolled, vectorised or pipelined loop."""

    variable: Variable
    start: Expression
    extent: Expression
    step: Expression
    body: Body
    has_stages: bool
    stages: int = 0
    vectors: tuple[Buffer, ...] = ()
    """For T.vectorized: the buffers whose accesses in all the trips join into one for each thread."""


@dataclass(eq=False)
class While(Statement):
    condition: Expression
    body: Body


@dataclass(eq=False)
class Parallel(Statement):
    """A nest of T.Parallel loops."""

    axes: tuple[Variable, ...]
    starts: tuple[Expression, ...]
    extents: tuple[Expression, ...]
    body: Body


@dataclass(frozen=True)
class SafeValues:
    """What a read past the edge of a tensor gives in one T.Kernel, where that is not zero."""

    of_copies: dict[Memory, Expression] = field(default_factory=dict)
    """For T.copy, a T.annotate_safe_value ends with its T.Kernel."""
    of_guards: dict[Memory, Expression] = field(default_factory=dict)
    """For any other read, it lasts into later kernels too."""


@dataclass(eq=False)
class Kernel(Statement):
    """One T.Kernel."""

    block_indices: tuple[Variable, ...]
    grid: tuple[Expression, ...]
    threads: tuple[int, ...]
    memories: tuple[Memory, ...]
    body: Body
    safe_values: SafeValues


@dataclass(eq=False)
class Function(Node):
    parameters: tuple[Buffer | Variable, ...]
    workspaces: tuple[Memory, ...]
    """Global memory that the function allocates for itself."""
    body: Body
    origins: dict[object, object]
    """TVM's own object for each Variable, Memory and wrapped Store, with which to question the compiler."""
