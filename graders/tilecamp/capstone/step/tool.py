"""Runs a Llama's whole decoding step on the kernels in a hand-in, with stock PyTorch for those it lacks."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from msgspec.structs import replace

from tilecamp.capstone.answers import OperatorAnswer, captured
from tilecamp.capstone.models import Llama, find_llama
from tilecamp.capstone.on_gpu import ModelOnGpu
from tilecamp.capstone.protocol import Generate, Generation, Weights
from tilecamp.capstone.step.result import DecodeRun, StageReport, StepReport
from tilecamp.capstone.step.stages import PRODUCT, StepStage, head_width, product_key, stages_of
from tilecamp.capstone.tool import (
    FEWEST_TOKENS,
    GPU_TOKENS,
    checked_count,
    progress_bar,
    request_for,
    worded_remarks,
)
from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.decoding import GROUP
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.hardware.cost_model import chip_for
from tilecamp.hardware.features import lacked_by
from tilecamp.judge.conditions import Conditions
from tilecamp.records.clues import clue, printable
from tilecamp.records.errors import UsageError
from tilecamp.records.report import Finding, finding
from tilecamp.sandbox.pool import Pool

HEAD_WIDTHS = (32, 64, 128)
MOST_SHARING = 16
"""Queries for each key. These two are what the exercise on attention promises."""
UNWRITTEN = ("not_implemented", "missing_file")


class StepOnGpu(ModelOnGpu):
    job = "tilecamp.capstone.step.gpu_job:run"


def run_decode(
    pool: Pool,
    hand_in: HandIn,
    conditions: Conditions,
    name: str,
    prompt: str,
    tokens: int | None,
    weights: Weights,
) -> DecodeRun:
    """`name` is the model's. Raises UsageError for a request that makes no sense, and GraderFault."""
    usual = GPU_TOKENS if conditions.card else FEWEST_TOKENS
    count = checked_count(usual if tokens is None else tokens)
    pool.warm(PRODUCT.language)
    with ExitStack() as stack:
        gpu = stack.enter_context(StepOnGpu(pool, conditions.card)) if conditions.card else None
        # The GPU's worker imports its libraries meanwhile.
        starting = stack.enter_context(ThreadPoolExecutor(1)).submit(lambda: gpu and gpu.worker())
        model = find_llama(name)
        _require_fit(model)
        request = replace(request_for(model, prompt, count), weights=weights)
        stages = stages_of(model.config, request.cache_length, weights)
        answers = dict(_written(pool, hand_in, conditions, stages))
        if failures := _once(
            (each.exercise.id, found) for each in answers.values() for found in each.findings
        ):
            return DecodeRun(failures)
        starting.result()
        if gpu:
            generated = gpu.generate(model, answers, request)
        else:
            generated = _simulate(pool, conditions.settings.arch, model, stages, answers, request)
    findings = _once(worded_remarks(generated, answers, hand_in))
    if generated.agreement is None:
        return DecodeRun(findings)
    report = StepReport(
        device=conditions.device,
        model=printable(model.name, 200),
        layers=model.config["num_hidden_layers"],
        weights=weights,
        prompt=printable(prompt, len(prompt)),
        text=model.spell(generated.tokens),
        stock_text=model.spell(generated.stock_tokens),
        stages=tuple(_stage_report(*each, generated) for each in stages.items()),
        agreement=generated.agreement,
        speed=next(iter(generated.speeds), None),
        copy_gbps=generated.copy_gbps,
    )
    disagreement = () if report.agreement.holds else (("", finding(clue("llama_disagrees"))),)
    return DecodeRun((*findings, *disagreement), report)


def _require_fit(model: Llama) -> None:
    """Raises UsageError for a model that the exercises' kernels need not be able to run."""
    config, name = model.config, model.name
    queries, width = config["num_attention_heads"], head_width(config)
    scaling = (config.get("rope_parameters") or config.get("rope_scaling") or {}).get("rope_type", "")
    if config.get("attention_bias") or config.get("mlp_bias"):
        raise UsageError("decode_has_biases", name=name)
    if "dynamic" in scaling or scaling == "longrope":
        raise UsageError("decode_rope_changes", name=name, kind=scaling)
    if width not in HEAD_WIDTHS or queries // config["num_key_value_heads"] > MOST_SHARING:
        raise UsageError(
            "decode_odd_heads", name=name, widths=", ".join(map(str, HEAD_WIDTHS)), most=MOST_SHARING
        )
    for row in (config["hidden_size"], config["intermediate_size"], queries * width):
        if row % GROUP:
            raise UsageError("decode_odd_rows", name=name, length=row, multiple=GROUP)


def _written(
    pool: Pool, hand_in: HandIn, conditions: Conditions, stages: Mapping[str, StepStage]
) -> Iterator[tuple[str, OperatorAnswer]]:
    """What the student has for each stage, right or wrong: its own kernel, or else a plain product."""
    card, settings = conditions.card, conditions.settings
    # An answer that this GPU cannot run is passed over too.
    unwritten = {
        each.exercise for each in stages.values() if card and lacked_by(card.arch, each.exercise.needs)
    }
    for name, stage in stages.items():
        options: dict[str, tuple[Exercise, Case | None]] = {
            name: (stage.exercise, stage.case),
            product_key(name): (PRODUCT, stage.product_case),
        }
        for key, (exercise, case) in options.items():
            if case is None or exercise in unwritten:
                continue
            answer = captured(pool, hand_in, settings, OperatorAnswer(exercise), [case])
            # A student may have deleted the stub of a function that earns no points.
            absent = UNWRITTEN if exercise.id in EXERCISES else (*UNWRITTEN, "missing_function")
            if not any(found.kind in absent for found in answer.findings):
                yield key, answer
                break
            unwritten.add(exercise)


def _once(findings: Iterable[tuple[str, Finding]]) -> tuple[tuple[str, Finding], ...]:
    """One function may serve several stages. `tilecamp check` cannot run those that are no exercise."""
    first: dict[object, tuple[str, Finding]] = {}
    for about, found in findings:
        shown = found if about in EXERCISES else replace(found, again="")
        first.setdefault((found.kind, found.file, found.line), (about, shown))
    return tuple(first.values())


def _simulate(
    pool: Pool,
    arch: str,
    model: Llama,
    stages: Mapping[str, StepStage],
    answers: Mapping[str, OperatorAnswer],
    request: Generate,
) -> Generation:
    import torch

    from tilecamp.capstone.on_simulator import simulators
    from tilecamp.capstone.step.estimates import estimated_times
    from tilecamp.capstone.step.generation import CheckedStep

    loaded, programs = model.load(), {name: answer.programs[0] for name, answer in answers.items()}
    calls = sum(stage.calls for name, stage in stages.items() if {name, product_key(name)} & {*answers})
    with (
        progress_bar(calls * request.count) as bar,
        simulators(pool, arch, bar.update) as start,
        torch.inference_mode(),
    ):
        step = CheckedStep(loaded, request, programs, start(PRODUCT.language))
        generated, _ = step.generate()
        if generated.agreement and generated.agreement.holds:
            return replace(generated, times=estimated_times(step, programs, chip_for(arch)))
    return generated


def _stage_report(name: str, stage: StepStage, generated: Generation) -> StageReport:
    used = generated.usage
    return StageReport(
        name=name,
        source="own" if name in used else "product" if product_key(name) in used else "stock",
        function=stage.exercise.function,
        stock=stage.stock_name,
        calls=stage.calls,
        least_bytes=stage.least_bytes,
        microseconds=generated.times.get(name),
    )
