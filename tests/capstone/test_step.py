"""`tilecamp decode`: a whole step on a student's kernels."""

import json

import pytest
import torch

import tilecamp
from support import ROOT, edited, reference
from tilecamp.capstone.agreement import Stock
from tilecamp.capstone.decoding import Decoder
from tilecamp.capstone.models import RANDOM, random_model
from tilecamp.capstone.protocol import Generate
from tilecamp.capstone.step.generation import operators_of
from tilecamp.capstone.step.model import StageDecoder
from tilecamp.capstone.step.stages import stages_of
from tilecamp.classroom.authoring.stubs import without_answers
from tilecamp.cli import main
from tilecamp.exercises import of_task
from tilecamp.records.errors import UserError
from tilecamp.student import decode

QUICK = {"model": "random", "prompt": "GPU", "device": "cpu", "show": False, "save": False}
CLEAR, FAST = ROOT / "solutions" / "task15", ROOT / "benchmarks" / "fast" / "decoding"


@pytest.fixture(autouse=True)
def workers(pool, monkeypatch):
    monkeypatch.setattr(decode, "shared_pool", lambda: pool)


def stubs_but(folder, **edits):
    """Each exercise that is named gets its reference, with an (old, new) edit."""
    for each in of_task("task15"):
        stub = without_answers(reference(each), each.file)
        source = edited(reference(each), *edits[each.id]) if each.id in edits else stub
        (folder / each.file).write_text(source, "utf-8")
    return folder


def sources(run):
    return {stage.name: stage.source for stage in run.report.stages}


@pytest.mark.parametrize(("weights", "prompt"), [("bfloat16", (7,)), ("int4", (7, 1, 9))])
@torch.inference_mode()
def test_the_stock_stages_are_the_model(weights, prompt):
    model = random_model({**RANDOM["random"], "tie_word_embeddings": True}, "cpu")
    embeddings, request = model.model.embed_tokens.weight.clone(), Generate(prompt, 4, weights)
    decoder = StageDecoder(model, request)
    decoder.operators = operators_of(stages_of(model.config.to_dict(), request.cache_length, weights), {})
    forced = [3, 1, 4, 1]
    stock = Stock(Decoder(model, prompt, 4), forced)
    assert stock.agreement(decoder.decode(forced)).holds
    assert not stock.agreement(decoder.decode([2, 7, 1, 8])).holds
    assert torch.equal(model.model.embed_tokens.weight, embeddings)
    assert torch.equal(model.lm_head.weight, embeddings) == (weights == "bfloat16")


def test_a_step_must_move_each_weight_once():
    stages = stages_of(RANDOM["random-1b"], 64, "bfloat16").values()
    assert sum(stage.least_bytes for stage in stages) == pytest.approx(2 * 1.236e9, rel=0.003)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"mlp_bias": True}, "biases"),
        ({"head_dim": 48}, "widths of 32, 64, 128"),
        ({"intermediate_size": 200}, "rows of 200"),
        ({"rope_parameters": {"rope_type": "dynamic"}}, "dynamic"),
    ],
)
def test_a_model_that_the_kernels_cannot_run_is_refused(monkeypatch, tmp_path, change, words):
    monkeypatch.setitem(RANDOM, "random", RANDOM["random"] | change)
    with pytest.raises(UserError, match=words):
        tilecamp.decode(tmp_path, **QUICK)


@pytest.mark.parametrize("wrong", [{"weights": "int8"}, {"tokens": 1}, {"prompt": ""}, {"device": "remote"}])
def test_a_request_that_makes_no_sense_is_refused(tmp_path, wrong):
    with pytest.raises(UserError):
        tilecamp.decode(tmp_path, **QUICK | wrong)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "weights"),
    [
        (CLEAR, "bfloat16"),
        (CLEAR, "int4"),
        pytest.param(FAST, "bfloat16", marks=pytest.mark.thorough),
        pytest.param(FAST, "int4", marks=pytest.mark.thorough),
    ],
)
def test_every_stage_runs_on_the_answers(folder, weights):
    run = tilecamp.decode(folder, **QUICK, weights=weights)
    assert run.passed, run.text(details=True)
    assert {*sources(run).values()} == {"own"}
    assert all(stage.microseconds.ours < stage.microseconds.stock for stage in run.report.stages)
    assert run.report.speed is None
    assert "estimates" in str(run)


@pytest.mark.slow
def test_what_is_not_written_falls_to_a_named_stand_in(tmp_path, capfd):
    stubs_but(tmp_path, tl_gemv=("", ""), tl_gemv_residual=("", ""))
    (tmp_path / "next_token.py").unlink()
    assert main(["decode", str(tmp_path), "--model", "random", "--device", "cpu", "--json"]) == 0
    stages = {stage["name"]: stage for stage in json.loads(capfd.readouterr().out)["report"]["stages"]}
    found = [stage["source"] for stage in stages.values()]
    assert found == ["product", "stock", "own", "product", "own", "product", "stock"]
    assert stages["attention"]["stock"] == "sdpa"
    assert (tmp_path / "decode.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("exercise", "edit", "words"),
    [
        ("tl_qkv_rope", ("(R - G), now, feature] = low", "(R - G), now, feature] = high"), "values is off"),
        ("tl_next_token", ("position[only] += 1", "position[only] += 2"), "position is [4] in place of [3]"),
        ("tl_gemv", ("T.ceildiv(N, ROWS)", "T.ceildiv(N, ROWS) - 1"), "2 elements of y"),
        ("tl_norm_gemv", ("    return y", "    return y + 0.5"), "TypeError"),
    ],
)
def test_a_wrong_kernel_is_named_and_never_replaced(tmp_path, exercise, edit, words):
    run = tilecamp.decode(stubs_but(tmp_path, **{exercise: edit}), **QUICK | {"save": True})
    assert (run.exit_status, run.report, run.chart) == (1, None, None)
    ((about, found),) = run.findings
    assert about == exercise
    assert words in found.message
    assert f"--exercise {exercise}" in found.again


@pytest.mark.gpu
@pytest.mark.parametrize(("folder", "weights"), [(CLEAR, "bfloat16"), (FAST, "int4"), (None, "bfloat16")])
def test_on_a_gpu_the_step_is_a_graph_and_each_stage_is_timed(tmp_path, folder, weights):
    if folder == FAST and torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("the fast answers need sm_90")
    run = tilecamp.decode(folder or tmp_path, **QUICK | {"device": "cuda"}, tokens=8, weights=weights)
    assert run.passed, run.text(details=True)
    assert {*sources(run).values()} == {"own" if folder else "stock"}
    assert all(stage.microseconds.ours > 0 for stage in run.report.stages)
    assert "of a copy's bandwidth" in str(run)
