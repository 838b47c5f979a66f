"""A TileLang launch as the CUDA driver would get it, compiled by NVRTC with the options of a stock build."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tilelang import env

from tilecamp.hardware.gpus import GPUS, compiler_arch
from tilecamp.languages import nvrtc
from tilecamp.languages.tilelang.compiler_options import nvrtc_options, tunes_assembler
from tilecamp.languages.tilelang.cuda_source import CudaSource, cuda_source, with_loops_kept
from tilecamp.languages.tilelang.headers import header_contents, header_name
from tilecamp.languages.tilelang.host import Host, KernelCall
from tilecamp.languages.tilelang.ir import load, nodes_in, tirx
from tilecamp.languages.tilelang.lowering import cuda_refusal, lowered
from tilecamp.languages.tilelang.refusals import kernel_site, refusals
from tilecamp.records.clues import Site, Stop, clue
from tilecamp.records.compiled import Allocator, CompiledLaunch, Pointer, TensorMap, number_bytes
from tilecamp.records.program import Candidate, TileKernel
from tilecamp.sandbox.policy import shared_file

NOT_IN_NVRTC = re.compile(r'[Cc]atastrophic error|namespace "(cuda::)?std" has no member|[Oo]ut of memory')
UNDEFINED = re.compile(r'identifier "(\w+)" is undefined')
LAUNCH_FLAG = re.compile("dependent_launch|cooperative")
"""The launch parameters that have no value."""


def compiled(
    kernel: TileKernel, candidate: Candidate, arch: str, site: Site | None, allocate: Allocator
) -> list[CompiledLaunch]:
    for refusal in refusals(kernel, candidate.arguments, arch, site):
        raise Stop(refusal)
    function, artifact = load(kernel), lowered(kernel, arch)
    site = kernel_site(function) or site
    if _loads_addresses(function):
        raise Stop(clue("launch_unknown", site, what="T.make_tensor"))
    source = cuda_source(str(artifact.kernel_source), function)
    text = with_loops_kept(source.text)
    code = _code(replace(source, text=text), arch, nvrtc_options(kernel), site)
    if text != source.text or tunes_assembler(kernel) or "l2_hit_ratio_map" in kernel.ir:
        # This is not what a stock build would run, so a GPU does not get it.
        code = nvrtc.DeviceCode(code.ptx, b"")
    devices = {str(each.attrs["global_symbol"]): each for each in artifact.device_mod.functions.values()}
    (host,) = artifact.host_mod.functions.values()
    calls = Host(host, candidate.arguments, allocate, site).calls()
    return [_launch(call, devices.get(call.name), code, source, arch, site) for call in calls]


def _loads_addresses(function: Any) -> bool:
    """Addresses that a tensor holds are the caller's, and name nothing in the emulator's memory."""
    return any(
        call.op.name == "tirx.reinterpret"
        and str(call.dtype) == "handle"
        and isinstance(call.args[0], tirx.BufferLoad)
        for call in nodes_in(function.body, tirx.Call)
    )


def header(kernel: TileKernel, arch: str) -> str:
    try:
        return header_name(str(lowered(kernel, arch).kernel_source), nvrtc_options(kernel))
    except Exception:
        # `compiled` says why the kernel cannot be lowered.
        return ""


def precompile(name: str, arch: str, path: str) -> None:
    device_code(name, "", arch, (*header_contents(name)[1], f"--create-pch={path}"))


def device_code(header: str, text: str, arch: str, options: Sequence[str]) -> nvrtc.DeviceCode:
    """Compile a source after the header of this name, which is read precompiled where it is at hand."""
    includes = [f"-I{each}" for each in (env.TILELANG_TEMPLATE_PATH, env.CUTLASS_INCLUDE_DIR)]
    # A 16-bit infinity is written with the C++ library, and CUTLASS has the same for NVRTC.
    text = text.replace("std::numeric_limits<", "cutlass::platform::numeric_limits<")
    whole = f'{header_contents(header)[0]}#pragma nv_hdrstop\n#line 1 "{nvrtc.SOURCE_NAME}"\n{text}'
    options = ["-std=c++20", *includes, *options]
    if ready := shared_file(f"{header}.{arch}.pch"):
        try:
            return nvrtc.compile_cuda(whole, compiler_arch(arch), [*options, f"--use-pch={ready}"])
        except nvrtc.CudaRefusal as refusal:
            if not NOT_IN_NVRTC.search(str(refusal)):
                raise
    return nvrtc.compile_cuda(whole, compiler_arch(arch), options)


@lru_cache(maxsize=16)
def _code_of(text: str, arch: str, options: tuple[str, ...]) -> nvrtc.DeviceCode:
    return device_code(header_name(text, options), text, arch, options)


def _code(source: CudaSource, arch: str, options: tuple[str, ...], site: Site | None) -> nvrtc.DeviceCode:
    try:
        return _code_of(source.text, arch, options)
    except nvrtc.CudaRefusal as refusal:
        log = str(refusal)
    refused = cuda_refusal(log, source, arch, site)
    if _nvcc_may_accept(refused.values["said"], source) or not _headers_compile(source, arch, options):
        raise Stop(clue("compiler_failed", said=refused.values["said"], detail=log))
    raise Stop(refused)


def _nvcc_may_accept(said: str, source: CudaSource) -> bool:
    """nvcc reads the host's C and C++ headers too, so it knows names that NVRTC does not."""
    undefined = UNDEFINED.search(said)
    return bool(NOT_IN_NVRTC.search(said) or (undefined and not source.is_students(undefined[1])))


def _headers_compile(source: CudaSource, arch: str, options: tuple[str, ...]) -> bool:
    """A broken installation is never blamed on a student."""
    try:
        _code_of(source.text.partition('extern "C"')[0], arch, options)
    except nvrtc.CudaRefusal:
        return False
    return True


def _launch(
    call: KernelCall, device: Any, code: nvrtc.DeviceCode, source: CudaSource, arch: str, site: Site | None
) -> CompiledLaunch:
    if device is None:
        raise Stop(clue("launch_unknown", site, what=call.name))
    count = len(device.params)
    tags = [str(tag) for tag in device.attrs["tirx.kernel_launch_params"]]
    sizes = dict(zip((tag for tag in tags if not LAUNCH_FLAG.search(tag)), call.values[count:], strict=True))

    def triple(prefix: str) -> tuple[int, int, int]:
        x, y, z = (int(sizes.get(prefix + axis, 1)) for axis in "xyz")
        return x, y, z

    # Whether more blocks can all be resident depends on their registers, which only the driver knows.
    most = GPUS[arch].multiprocessors
    if any("cooperative" in tag for tag in tags) and math.prod(triple("blockIdx.")) > most:
        raise Stop(clue("launch_unknown", site, what=f"T.sync_grid in more than {most} blocks"))
    has_attributes = any(word in tag for tag in tags for word in ("dependent", "cluster", "cooperative"))
    return CompiledLaunch(
        ptx=code.ptx,
        cubin=b"" if has_attributes else code.cubin,
        entry=call.name,
        grid=triple("blockIdx."),
        block=triple("threadIdx."),
        cluster=triple("tir.cluster_dim_"),
        shared_bytes=int(sizes.get("tirx.use_dyn_shared_memory", 0)),
        arguments=_arguments(device.params, call.values[:count]),
        reorders_blocks="tl::rasterization" in source.text,
        lines={nvrtc.SOURCE_NAME: source.sites},
        site=site,
    )


def _arguments(parameters: Sequence[Any], values: Sequence[Any]) -> tuple[Pointer | TensorMap | bytes, ...]:
    return tuple(
        (bytes(8) if value is None else value)
        if str(parameter.dtype) == "handle"
        else number_bytes(value, str(parameter.dtype))
        for parameter, value in zip(parameters, values, strict=True)
    )
