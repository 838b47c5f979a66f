"""T.print, which writes to standard output up to a limit."""

import numpy as np

from tilecamp.adapters.probes import MARK
from tilecamp.adapters.tilelang.syntax import Call, Expression
from tilecamp.clues import printable
from tilecamp.devices.probe_log import ProbedMachine
from tilecamp.devices.simulator.tile.batch import Batch
from tilecamp.devices.simulator.tile.expressions import evaluate, literal, operation
from tilecamp.devices.simulator.tile.probing import run_probe
from tilecamp.devices.simulator.tile.values import THREAD_AXIS, UNIT, Value, at, joint_shape

MOST_LINES = 200
"""For one case, over all its launches."""
LABEL_CHARACTERS = 120


def _show(batch: Batch, label: str, value: Value | None, index: Value | None = None) -> None:
    """Print a line for each lane, or one for the block where its threads would all print the same."""
    machine = batch.machine
    if machine.printed > MOST_LINES:
        return
    arrays = [array for each in (value, index) if each is not None for array in each]
    shape = joint_shape(batch.blocks, batch.mask, batch.iterations, *arrays)
    printing = np.broadcast_to(batch.active(np.ones(UNIT, bool)), shape)
    for position in np.flatnonzero(printing)[: MOST_LINES + 1 - machine.printed]:
        machine.printed += 1
        if machine.printed > MOST_LINES:
            print(f"T.print: stopped after {MOST_LINES} lines")
            return
        lane = tuple(int(each) for each in np.unravel_index(position, shape))
        who = f"block {batch.block_name(lane)}"
        if batch.iterations is not None:
            who += f" iteration {at(batch.iterations, lane)}"
        elif shape[THREAD_AXIS] > 1:
            who += f" thread {lane[THREAD_AXIS]}"
        text = printable(label, LABEL_CHARACTERS) + ("" if index is None else f"[{at(index.data, lane)}]")
        if value is not None:
            unwritten = value.taint is not None and at(value.taint, lane)
            text += f" = {'(never written)' if unwritten else at(value.data, lane)!s}"
        print(f"{who}: {text}")


@operation("extern.debug_print_msg")
def print_message(batch: Batch, call: Call, message: Expression) -> None:
    _show(batch, literal(batch, message), None)


@operation("extern.debug_print_var")
def print_value(batch: Batch, call: Call, message: Expression, *operands: Expression) -> None:
    text = literal(batch, message)
    if isinstance(batch.machine, ProbedMachine) and text.startswith(MARK):
        run_probe(batch, batch.machine.probes, text, operands)
    elif len(operands) == 1:
        _show(batch, text, evaluate(batch, operands[0]))
    else:
        batch.refuse("a print of several values")


@operation("extern.debug_print_buffer_value")
def print_element(
    batch: Batch, call: Call, message: Expression, name: Expression, index: Expression, x: Expression
) -> None:
    text, buffer = literal(batch, message), literal(batch, name)
    label = buffer if not text or text.startswith("buffer<") else f"{text}: {buffer}"
    _show(batch, label, evaluate(batch, x), evaluate(batch, index))
