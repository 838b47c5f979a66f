"""`tilecamp.decode`: a Llama's whole decoding step on a student's kernels."""

import os
from dataclasses import replace
from typing import cast, get_args

from tilecamp.capstone.protocol import Weights
from tilecamp.capstone.step.chart import chart_of
from tilecamp.capstone.step.result import DecodeRun
from tilecamp.capstone.step.tool import run_decode
from tilecamp.capture.hand_in import read_hand_in
from tilecamp.exercises.llama import DEFAULT_MODEL, DEFAULT_PROMPT
from tilecamp.files import write_whole
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.grading import fault_clue
from tilecamp.records.errors import UsageError
from tilecamp.records.report import finding
from tilecamp.records.settings import find_settings
from tilecamp.sandbox.worker import GraderFault
from tilecamp.show.plots import PIXELS
from tilecamp.student.checking import existing_folder
from tilecamp.student.notebook import in_notebook, print_text, without_traceback
from tilecamp.tools.common import chosen_card, shared_pool

CHART = "decode.png"


@without_traceback()
def decode(
    folder: str | os.PathLike[str] = ".",
    *,
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    prompt: str = DEFAULT_PROMPT,
    tokens: int | None = None,
    weights: str = "bfloat16",
    device: str | None = None,
    show: bool = True,
    save: bool = True,
) -> DecodeRun:
    """Generate text with the decoding kernels in a folder, check it, and chart where a step's time goes.

    `model` is a Llama's name or folder, or "random" or "random-1b", which need no download. `weights` is
    "bfloat16" or "int4". Raises UserError for a request that makes no sense.
    """
    path = existing_folder(folder)
    if weights not in get_args(Weights):
        raise UsageError("decode_bad_weights", given=weights, known=", ".join(get_args(Weights)))
    conditions = Conditions(find_settings(path), chosen_card(device))
    asked = os.fspath(model), prompt, tokens, cast(Weights, weights)
    try:
        run = run_decode(shared_pool(), read_hand_in(path), conditions, *asked)
    except GraderFault as error:
        run = DecodeRun((("", finding(fault_clue(error))),))
    png = chart_of(run.report) if run.report and run.passed and (save or show) else None
    if png and save:
        try:
            write_whole(path / CHART, png)
            run = replace(run, chart=path / CHART)
        except OSError as error:
            run = replace(run, findings=(*run.findings, ("", finding(fault_clue(error)))))
    if show:
        print_text(str(run))
        if png and in_notebook():
            from IPython.display import Image, display

            display(Image(png, width=PIXELS))
    return run
