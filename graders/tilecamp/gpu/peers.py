"""PyTorch's side of a timing: a benchmark's peer, as it is written or under `torch.compile`."""

import pkgutil
import sys
from collections.abc import Callable, Sequence
from functools import cache
from types import ModuleType
from typing import Any

import torch

from tilecamp.records.requests import Time

Peer = Callable[..., Any]


def peer_of(request: Time) -> Peer:
    return (_compiled if request.compiled else _written)(request.peer, request.spec)


def saved_of(request: Time) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """What works out the last inputs of a backward pass from the others. Most exercises have none."""
    function = _written(request.saved, request.spec) if request.saved else lambda *arguments: ()
    return lambda inputs: function(*inputs, *request.scalars)


def load_compiler() -> None:
    """Importing it takes seconds, and needs no GPU."""
    pkgutil.resolve_name("torch._inductor.compile_fx")


def _written(name: str, spec: str) -> Any:
    module, _, function = name.partition(":")
    if not spec or module != "spec":
        return pkgutil.resolve_name(name)
    # The compiler finds a function's globals through its module, so the spec gets a real one.
    sys.modules[module] = loaded = ModuleType(module)
    exec(spec, vars(loaded))
    return getattr(loaded, function)


@cache
def _compiled(name: str, spec: str) -> Peer:
    """For fixed shapes, as our kernels are. What cannot be compiled whole is an error, and never eager."""
    # A pool of compilers would pass the worker's limit on processes.
    return torch.compile(_written(name, spec), fullgraph=True, dynamic=False, options={"compile_threads": 1})
