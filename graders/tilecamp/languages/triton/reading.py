"""What the judge reads from the record of a kernel in Triton source, without Triton."""

import builtins
import keyword
import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from tilecamp.records.clues import Site
from tilecamp.records.program import TritonKernel

RESERVED = frozenset({"triton", *dir(builtins), *keyword.kwlist})
STRING = r"""'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?"""
TOKEN = re.compile(rf"{STRING}|\.?\w++=?")
"""In source as `ast.unparse` prints it. An attribute and a keyword argument are tokens of their own."""
DOCSTRING = re.compile(rf"    (?:{STRING})")
BINDING = re.compile(r" *+(?:for ([\w, ()]{1,200}?) in |([\w, ()]{1,200}?) [-+*/]?= )")
UNREAD_STRING = re.compile(r"""'''|\"\"\"|\bf['"]""")


def text(kernel: TritonKernel) -> str:
    return kernel.source


def missing_barrier_setting(kernel: TritonKernel) -> str:
    """Triton always places the barriers itself."""
    return ""


def missing_role_setting(kernel: TritonKernel) -> str:
    """Triton gives warps roles only in a loop that asks for it."""
    return ""


def anonymous(
    kernel: TritonKernel, alias: Callable[[str], str], moved: Callable[[Site], Site]
) -> TritonKernel:
    lines = list(enumerate(kernel.source.split("\n"), start=1))
    bound: set[str] = set()
    if not UNREAD_STRING.search(kernel.source):
        before = ["", *(text for _, text in lines)]
        lines = [
            (number, text)
            for number, text in lines
            if not DOCSTRING.fullmatch(text) or before[number - 1].endswith(":")
        ]
        bound = _bound_names([text for _, text in lines], kernel.name)

    def renamed(found: re.Match[str]) -> str:
        return alias(found[0]) if found[0] in bound else found[0]

    sites = enumerate((kernel.sites.get(number) for number, _ in lines), start=1)
    return replace(
        kernel,
        name=alias(kernel.name) if kernel.name in bound else kernel.name,
        source=TOKEN.sub(renamed, "\n".join(text for _, text in lines)),
        sites={number: moved(site) for number, site in sites if site},
        tensor_names={pointer: alias(name) for pointer, name in kernel.tensor_names.items()},
    )


def _bound_names(lines: Sequence[str], entry: str) -> set[str]:
    """The kernel's name and its variables. Parameters stay, since a call may name them."""
    bound, parameters = {entry}, set()
    for text in lines:
        if text.startswith("def "):
            parameters.update(re.findall(r"\w+", text.partition("(")[2]))
        elif found := BINDING.match(text):
            bound.update(re.findall(r"\w+", found[1] or found[2]))
    return {name for name in bound - parameters - RESERVED if not name.startswith("ninetoothed")}
