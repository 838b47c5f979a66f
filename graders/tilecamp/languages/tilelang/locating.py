"""A refusal of the compiler, said again at its statement and with the names of its buffers.

One that a usual number of threads would cure is shown at T.Kernel.
"""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from tilecamp.languages.tilelang.culprits import OtherThreads, buffers_of, culprits
from tilecamp.languages.tilelang.ir import is_parallel, is_product, load, nodes_in, site_of_statement, tirx
from tilecamp.records.clues import Clue, Site, clue, file_and_line
from tilecamp.records.program import TileKernel

FRAGMENT = "local.fragment"
MEMORIES = {"shared.dyn": "shared", FRAGMENT: "fragment"}
DENSE_PRODUCTS = ("tl.tileop.gemm", "tl.tileop.wgmma_gemm")
TWO_INDICES = re.compile(r"is false: (?P<name>\w+): \((?P<second>.+?),?\) and \((?P<first>.+?),?\)$", re.M)
OPERATION = re.compile(r'"ir\.Op\(.*?name="tl\.tileop\.(\w+)".*')


def located(kernel: TileKernel, arch: str, refusal: Clue) -> Clue:
    """The refusal stays as it is if no statement is found."""
    function = load(kernel, for_compiler=True)
    found = culprits(function, dict(kernel.pass_configs), arch)
    sites = {node: site for node in found.statements if (site := site_of_statement(node))}
    if not sites:
        return refusal
    *others, last = sites
    if found.threads and (kernel_line := site_of_statement(found.threads.kernel)):
        return _of_threads(found.threads, kernel_line, sites, refusal)
    if found.about_layout and is_product(last) and not others:
        return _of_product(last, sites[last], refusal)
    loops = {node: _parallel_around(function, node) for node in sites}
    # Of all uses, one by single threads is the least likely to be meant.
    by_hand = [node for node in sites if isinstance(node, tirx.BufferStore) and loops[node] is None]
    fragment = _fragment_among(by_hand, refusal.detail) or _fragment_among(list(sites), refusal.detail)
    if found.about_layout and fragment:
        uses = {node: site for node, site in sites.items() if fragment in buffers_of(node)}
        return _of_fragment(str(fragment.name), uses, refusal)
    said = OPERATION.sub(r"T.\1.", refusal.values["said"]).removeprefix("[Tilelang Semantic Check] ")
    if "parallel loop" in said and loops[last] is not None and (loop := site_of_statement(loops[last])):
        other = file_and_line(sites[last])
        return clue("inside_parallel", loop, detail=refusal.detail, arch=arch, said=said, other=other)
    return clue("compile_error", sites[last], detail=refusal.detail, arch=arch, said=said)


def _parallel_around(function: Any, statement: Any) -> Any:
    """The outermost T.Parallel that holds it, or None."""
    loops = filter(is_parallel, reversed(nodes_in(function.body, tirx.For)))
    return next((loop for loop in loops if statement in set(nodes_in(loop.body, tirx.Stmt))), None)


def _of_threads(threads: OtherThreads, site: Site, uses: dict[Any, Site], refusal: Clue) -> Clue:
    other = ", ".join(map(file_and_line, dict.fromkeys(uses.values())))
    told = {**refusal.values, "threads": threads.given, "enough": threads.enough, "other": other}
    fragment = _fragment_among(list(uses), refusal.detail)
    if fragment is None or all(map(is_product, uses)):
        return clue("threads_for_gemm", site, detail=refusal.detail, **told)
    return clue("threads_for_fragment", site, detail=refusal.detail, name=fragment.name, **told)


def _of_product(product: Any, site: Site, refusal: Clue) -> Clue:
    if product.value.op.name not in DENSE_PRODUCTS:
        return replace(refusal, key="gemm_tile", site=site)
    arguments, text = product.value.args, refusal.detail
    # The last buffer that an argument names is its own, and any others are in its indices.
    a, b, c = buffers = [nodes_in(arguments[at], tirx.BufferLoad)[-1].buffer for at in range(3)]
    told = {**refusal.values, "first": a.name, "second": b.name, "result": c.name}
    types = {"first_type": a.dtype, "second_type": b.dtype, "result_type": c.dtype}
    if a.dtype != b.dtype and "type" in text.lower():
        return clue("gemm_operand_types", site, detail=text, **told, **types)
    places = [MEMORIES.get(each.scope(), each.scope()) for each in buffers]
    if {"local", "global"} & set(places) or places[2] != "fragment":
        listed = ", ".join(f"{each.name} ({place})" for each, place in zip(buffers, places, strict=True))
        return clue("gemm_memories", site, detail=text, listed=listed, **told)
    sizes = {"rows": arguments[5], "columns": arguments[6], "depth": arguments[7]}
    return clue("gemm_shape", site, detail=text, **told, **types, **sizes)


def _fragment_among(statements: Sequence[Any], text: str) -> Any:
    """The one that most of them use, and of equals the first that the compiler names."""
    used = [each for node in statements for each in buffers_of(node) if each.scope() == FRAGMENT]
    words = re.findall(r"\w+", text)

    def rank(fragment: Any) -> tuple[int, int]:
        return -used.count(fragment), [*words, fragment.name].index(fragment.name)

    return min(used, key=rank, default=None)


def _of_fragment(name: str, uses: dict[Any, Site], refusal: Clue) -> Clue:
    """A tile operation has little choice of layout, so a store that disagrees with one is shown first."""
    *others, site = dict.fromkeys(
        uses[node] for node in sorted(uses, key=lambda node: not isinstance(node, tirx.Evaluate))
    )
    text, values = refusal.detail, refusal.values
    if others:
        other = ", ".join(map(file_and_line, others))
        return clue("fragment_uses_disagree", site, detail=text, name=name, other=other, **values)
    if indices := TWO_INDICES.search(text):
        return clue("fragment_at_two_indices", site, detail=text, **indices.groupdict())
    return clue("fragment_use_refused", site, detail=text, name=name, **values)
