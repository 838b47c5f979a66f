"""The capture child: the only code that imports an answer. Nothing that it sends is trusted."""

import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tilecamp import limits
from tilecamp.adapters.gpus import GPUS
from tilecamp.adapters.pytorch import ClaimsCuda, Operations, claim_gpu
from tilecamp.capture.calls import call_as_spelled
from tilecamp.capture.errors import explain
from tilecamp.capture.operator_package import PACKAGE, OperatorPackage, is_member
from tilecamp.capture.protocol import Invocation, Reply, Request
from tilecamp.capture.recorder import Recorder
from tilecamp.capture.torch_steps import TorchSteps
from tilecamp.capture.unpacking import write_sources
from tilecamp.clues import Clue, Site, Stop, clue
from tilecamp.program import write_program
from tilecamp.workers.channel import Channel, decode

SELF_TEST_SIGNS = ("torch_operation", "copy_not_permitted", "value_read", "values_from_cpu")


def preload() -> None:
    # A forked child hangs in PyTorch if its parent ever started a thread pool.
    torch.set_num_threads(1)


def run(channel: Channel) -> None:
    request, (packed,) = channel.receive(Request)
    sources = decode(packed, dict[str, str])
    folder = Path.cwd() / "answer"
    write_sources(folder, sources)
    os.environ.update(request.environment)
    recorder = Recorder(folder)
    steps = TorchSteps(recorder, request.permits_copies)
    _install_hooks(recorder, request, sources)
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.argv = [request.file]
    channel.send(Reply())
    defined = _definition(request, sources[request.file])

    def attempt(action: Callable[[], Any]) -> tuple[Any, Clue | None]:
        try:
            return action(), recorder.refusal
        except BaseException as error:
            return None, recorder.refusal or explain(error, recorder, request.function, defined)

    with (
        ClaimsCuda(steps.refuse_read, lambda: recorder.notice(clue("tensor_printed", recorder.site()))),
        Operations(steps),
    ):
        function, failure = attempt(partial(_import, folder, request, sources, recorder))
        if failure and failure.key in SELF_TEST_SIGNS:
            failure = clue("self_test", failure.site, name=failure.values.get("name", "tensor"))
        channel.send(Reply(failure, tuple(recorder.warnings)))
        if failure:
            return
        for invocation in request.invocations:
            program, failure = attempt(partial(_call, function, invocation, recorder, request, defined))
            channel.send(Reply(failure, tuple(recorder.warnings)), *([] if failure else [program]))


def _install_hooks(recorder: Recorder, request: Request, sources: dict[str, str]) -> None:
    """Hook the exercise's language, and the other one too if the answer file imports it."""
    imported = re.findall(r"^\s*(?:import|from)\s+(\w+)", sources[request.file], re.MULTILINE)
    if "tilelang" in (request.language, *imported):
        from tilecamp.adapters.tilelang import hooks

        hooks.install(recorder, request.arch)
    if {"ninetoothed", "triton"} & {request.language, *imported}:
        from tilecamp.adapters import ninetoothed

        ninetoothed.install(recorder, request.arch, Path.cwd() / "ninetoothed")
    claim_gpu(GPUS[request.arch])


def _import(folder: Path, request: Request, sources: dict[str, str], recorder: Recorder) -> Any:
    path, package = folder / request.file, None
    if is_member(request.file, sources):
        package = OperatorPackage(path.parent, request.language, recorder)
    spec = importlib.util.spec_from_file_location(f"{PACKAGE}.{path.stem}" if package else path.stem, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    function = (package and package.operator(request.function)) or getattr(module, request.function, None)
    if not callable(function) and type(function).__name__ != "PrimFunc":
        raise Stop(clue("missing_function", name=request.function, file=request.file))
    return function


def _definition(request: Request, source: str) -> Site | None:
    found = re.search(rf"^(def\s+)?{re.escape(request.function)}\b", source, re.MULTILINE)
    return Site(request.file, source.count("\n", 0, found.start()) + 1) if found else None


def _call(
    function: Any, invocation: Invocation, recorder: Recorder, request: Request, site: Site | None
) -> bytes:
    tensors = recorder.begin(invocation.inputs)
    if invocation.arguments is None:
        _check_signature(function, tensors, invocation, request, site)
        result = function(*tensors, *invocation.scalars, **invocation.options)
    else:
        result = call_as_spelled(function, tensors, invocation.arguments, invocation.build)
    data = write_program(recorder.finish(result, site))
    if len(data) > limits.PROGRAM_BYTES:
        raise Stop(clue("program_too_large", site, limit=limits.PROGRAM_BYTES // limits.MIB))
    return data


def _check_signature(
    function: Any, tensors: list[Any], invocation: Invocation, request: Request, site: Site | None
) -> None:
    signature = getattr(function, "signature", None) or (
        inspect.isfunction(function) and inspect.signature(function)
    )
    try:
        if isinstance(signature, inspect.Signature):
            signature.bind(*tensors, *invocation.scalars, **invocation.options)
    except TypeError as error:
        spelled = [
            *(given.name for given in invocation.inputs),
            *map(str, invocation.scalars),
            *(f"{name}=..." for name in invocation.options),
        ]
        raise Stop(
            clue("wrong_signature", site, call=f"{request.function}({', '.join(spelled)})", said=error)
        ) from None
