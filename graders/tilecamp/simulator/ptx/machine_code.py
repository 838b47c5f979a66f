"""A fault of the assembler, which running the PTX cannot show.

Where a loop has a `wgmma` whose A stays in registers from before the loop, CUDA 13.0's assembler can give
those registers to the A of a later `wgmma` too. From the second trip on, the first reads the other's values.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from tilecamp.installed import disassembler
from tilecamp.simulator.ptx.accumulators import registers_in
from tilecamp.simulator.ptx.flow import jump_targets
from tilecamp.simulator.ptx.parser import Listing
from tilecamp.simulator.ptx.syntax import Statement

PRODUCT = re.compile(r"GMMA\S* R\d+, (R\d+),")
"""A `wgmma` in machine code that takes A from registers, and the first of them."""
LOOP_END = re.compile(r"@!?U?P\d BRA\S* `\((\S+)\)")


@lru_cache(maxsize=8)
def overwritten_operand(listing: Listing, cubin: bytes, entry: str) -> Statement | None:
    """The `wgmma` whose A is lost so. Nothing is found in code whose products cannot be paired up."""
    statements = listing.statements
    products = [
        at
        for at, each in enumerate(statements)
        if each.opcode.startswith("wgmma.mma_async") and isinstance(each.operands[1], list)
    ]
    kept = [number for number, at in enumerate(products) if _is_kept_through_a_loop(statements, at)]
    lines = _disassembled(cubin, entry) if cubin and kept else []
    assembled = [at for at, line in enumerate(lines) if PRODUCT.search(line)]
    if len(assembled) != len(products):
        return None
    sources = {line: statements[at] for line, at in zip(assembled, products, strict=True)}
    for at in (assembled[number] for number in kept):
        last = _last_use_around_a_loop(lines, at)
        if last in sources and sources[last].operands[1] != sources[at].operands[1]:
            return sources[at]
    return None


def _is_kept_through_a_loop(statements: Sequence[Statement], at: int) -> bool:
    operand = set(registers_in(statements[at], statements[at].operands[1:2]))
    loops = (
        statements[start:end]
        for end in range(at, len(statements))
        for start in jump_targets(statements[end]) or ()
        if start <= at
    )
    body = next(loops, [])
    return bool(body) and not any(
        operand.intersection(registers_in(each, each.operands[:1])) for each in body
    )


def _last_use_around_a_loop(lines: Sequence[str], at: int) -> int | None:
    """The last line of this product's loop that names its A, unless one before the product does."""
    register = re.compile(rf"\b{PRODUCT.findall(lines[at])[0]}\b")
    uses = [number for number in next(_loops_around(lines, at), ()) if register.search(lines[number])]
    return uses[-1] if uses[:1] == [at] else None


def _loops_around(lines: Sequence[str], at: int) -> Iterator[range]:
    for end in range(at, len(lines)):
        if (jump := LOOP_END.search(lines[end])) and (label := f"{jump[1]}:") in lines[:at]:
            yield range(lines.index(label), end)


def _disassembled(cubin: bytes, entry: str) -> list[str]:
    if not (program := disassembler()):
        return []
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        text = subprocess.run([program, "-c", file.name], capture_output=True, text=True).stdout
    return text.partition(f"\n.text.{entry}:")[2].partition("\n.text.")[0].splitlines()
