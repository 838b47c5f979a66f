"""`tilecamp.llama`: run a Llama on a student's operators, and write the log."""

import os
import secrets
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tilecamp.capstone.answers import OperatorAnswer, read_answers, with_programs
from tilecamp.capstone.models import Llama, find_llama
from tilecamp.capstone.on_gpu import ModelOnGpu
from tilecamp.capstone.protocol import Generate, Generation
from tilecamp.capstone.result import LlamaRun
from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.exercises.llama import DEFAULT_MODEL, DEFAULT_PROMPT, LOG, OPERATORS
from tilecamp.files import write_whole
from tilecamp.installed import installed_version
from tilecamp.judge.answers import as_answered
from tilecamp.judge.conditions import Conditions, versions
from tilecamp.judge.grading import fault_clue
from tilecamp.judge.scoring import worded
from tilecamp.languages.interface import language_named
from tilecamp.records.base import json_document
from tilecamp.records.clues import Clue, clue, printable
from tilecamp.records.errors import UsageError
from tilecamp.records.llama_log import Agreement, LlamaLog, Operator, calls_needed
from tilecamp.records.report import Finding, finding
from tilecamp.records.settings import find_settings
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault
from tilecamp.tools.common import chosen_card, shared_pool

GPU_TOKENS = 64
FEWEST_TOKENS = 2
"""The first comes from the prompt's pass, so it takes two to decode at all."""
MOST_TOKENS = 512
"""For the prompt, and again for the text. All of their logits are kept."""


def llama(
    folder: str | os.PathLike[str] = ".",
    *,
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    prompt: str = DEFAULT_PROMPT,
    tokens: int | None = None,
    device: str | None = None,
    show: bool = True,
    save: bool = True,
) -> LlamaRun:
    """Generate text with the operators in a folder, check it against stock PyTorch, and save the log.

    `model` is a Llama's name or folder, or "random" or "random-1b", which need no download.
    An earlier log is replaced only by one that passed. Raises UserError for a request that makes no sense.
    """
    path = Path(folder)
    if not path.is_dir():
        raise UsageError("not_a_folder", folder=path)
    conditions = Conditions(find_settings(path), chosen_card(device))
    try:
        run = run_llama(shared_pool(), read_hand_in(path), conditions, os.fspath(model), prompt, tokens)
    except GraderFault as error:
        run = LlamaRun((("", finding(fault_clue(error))),))
    if save and run.log and run.passed:
        try:
            write_whole(path / LOG.file, json_document(run.log))
            run = replace(run, saved=path / LOG.file)
        except OSError as error:
            run = replace(run, findings=(*run.findings, ("", finding(fault_clue(error)))))
    if show:
        print(run)
    return run


def _languages(hand_in: HandIn) -> set[str]:
    return {as_answered(exercise, hand_in).language for exercise in OPERATORS.values()}


def _token_count(hand_in: HandIn, conditions: Conditions, tokens: int | None) -> int:
    if tokens is None:
        simulated = min(language_named(name).simulator_tokens for name in _languages(hand_in))
        return GPU_TOKENS if conditions.card else simulated
    return checked_count(tokens)


def checked_count(tokens: int) -> int:
    if not isinstance(tokens, int) or not FEWEST_TOKENS <= tokens <= MOST_TOKENS:
        raise UsageError("llama_bad_count", given=tokens, fewest=FEWEST_TOKENS, most=MOST_TOKENS)
    return tokens


def run_llama(
    pool: Pool, hand_in: HandIn, conditions: Conditions, name: str, prompt: str, tokens: int | None
) -> LlamaRun:
    """`name` is the model's. Raises UsageError for a request that makes no sense, and GraderFault."""
    count, settings = _token_count(hand_in, conditions, tokens), conditions.settings
    pool.warm(*_languages(hand_in))
    with ExitStack() as stack:
        gpu = stack.enter_context(ModelOnGpu(pool, conditions.card)) if conditions.card else None
        # The GPU's worker imports its libraries meanwhile.
        starting = stack.enter_context(ThreadPoolExecutor(1)).submit(lambda: gpu and gpu.worker())
        model = find_llama(name)
        request = request_for(model, prompt, count)
        answers = read_answers(pool, hand_in, settings)
        if not _capture_findings(answers):
            answers = {
                operator: with_programs(pool, hand_in, settings, answer, model.config, len(request.prompt))
                for operator, answer in answers.items()
            }
        if findings := _capture_findings(answers):
            return LlamaRun(findings)
        starting.result()
        if gpu:
            generated = gpu.generate(model, answers, request)
        else:
            from tilecamp.capstone.on_simulator import run_on_simulator

            loaded = model.load()
            calls = sum(calls_needed(model.config["num_hidden_layers"], count).values())
            with progress_bar(calls) as bar:
                generated = run_on_simulator(pool, settings.arch, loaded, answers, request, bar.update)
    findings = tuple(worded_remarks(generated, answers, hand_in))
    if generated.agreement is None:
        return LlamaRun(findings)
    log = _log(generated, generated.agreement, answers, model, prompt, conditions)
    return LlamaRun((*findings, *(("", finding(seen)) for seen in _disagreements(log))), log)


def progress_bar(calls: int) -> Any:
    style = "llama {n}/{total} |{bar:20}| {remaining}"
    return tqdm(total=calls, leave=False, disable=None, bar_format=style, mininterval=1)


def request_for(model: Llama, prompt: str, count: int) -> Generate:
    tokens = model.encode(prompt)
    most = min(MOST_TOKENS, model.config["max_position_embeddings"] - count)
    if most < 1:
        raise UsageError("llama_bad_count", given=count, fewest=FEWEST_TOKENS, most=count + most - 1)
    if not 1 <= len(tokens) <= most:
        raise UsageError("llama_bad_prompt", given=len(tokens), most=most)
    return Generate(tokens, count)


def _capture_findings(answers: Mapping[str, OperatorAnswer]) -> tuple[tuple[str, Finding], ...]:
    return tuple((answer.exercise.id, found) for answer in answers.values() for found in answer.findings)


def worded_remarks(
    generated: Generation, answers: Mapping[str, OperatorAnswer], hand_in: HandIn
) -> Iterator[tuple[str, Finding]]:
    for remark in generated.remarks:
        if answer := answers.get(remark.operator):
            case = answer.case_of(remark.shape)
            yield answer.exercise.id, worded(remark.clue, answer.exercise, hand_in, case)
        else:
            yield "", finding(remark.clue)


def _disagreements(log: LlamaLog) -> Iterator[Clue]:
    if not log.agreement.holds:
        yield clue("llama_disagrees")
    for each in log.operators:
        if (needed := log.calls_needed[each.name]) != each.usage.calls:
            yield clue("llama_calls_missed", name=each.name, calls=each.usage.calls, needed=needed)


def _log(
    generated: Generation,
    agreement: Agreement,
    answers: Mapping[str, OperatorAnswer],
    model: Llama,
    prompt: str,
    conditions: Conditions,
) -> LlamaLog:
    return LlamaLog(
        run=secrets.token_hex(12),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        device=conditions.device,
        versions={**versions(), "transformers": installed_version("transformers") or "unknown"},
        model=printable(model.name, 200),
        layers=model.config["num_hidden_layers"],
        prompt=printable(prompt, len(prompt)),
        tokens=len(generated.tokens),
        text=model.spell(generated.tokens),
        stock_text=model.spell(generated.stock_tokens),
        operators=tuple(
            Operator(
                name=name,
                language=answer.exercise.language,
                kernel_hash=answer.kernel_hash,
                usage=generated.usage[name],
            )
            for name, answer in answers.items()
        ),
        agreement=agreement,
        speeds=generated.speeds,
    )
