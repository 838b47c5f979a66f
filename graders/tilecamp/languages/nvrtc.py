"""NVIDIA's CUDA compiler as a library, from its wheels. It needs no GPU, driver, toolkit or host compiler.

NVIDIA's own binding is not used, since each release of PyTorch pins another version of it.
"""

import ctypes
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from tilecamp.records.clues import Stop, clue

MAJOR = 13
WHEELS = ("nvidia-cuda-nvrtc", "nvidia-cuda-cccl", "nvidia-cuda-crt", "nvidia-cuda-runtime")
"""The library, and the headers that kernels include."""
SOURCE_NAME = "/kernel.cu"
"""What errors and line tables call the text that was compiled. A relative name would be expanded."""
ALWAYS = ("-default-device", "-lineinfo", "-w", f"-D__CUDACC_VER_MAJOR__={MAJOR}", "--no-cache")
"""For its cache NVRTC would start the GPU's driver, where there is one, and that does not survive a fork."""
COMPILATION_FAILED = 6
HEAP_BYTES = 384 << 20
"""Addresses that are set aside for a precompiled header. Only what a header needs is ever touched."""


class CudaRefusal(Exception):
    """The compiler or the assembler objects to the source. The text is its log."""


@dataclass(frozen=True)
class DeviceCode:
    ptx: str
    cubin: bytes


def _folder() -> Path:
    """The wheels of one major version share a folder."""
    for wheel in WHEELS:
        if not metadata.version(wheel).startswith(f"{MAJOR}."):
            raise OSError(f"{wheel} is not of version {MAJOR}")
    return Path(str(metadata.distribution(WHEELS[0]).locate_file(f"nvidia/cu{MAJOR}")))


@cache
def _library() -> tuple[ctypes.CDLL, Path]:
    try:
        folder = _folder()
        # The compiler opens its second part by name, and would not find it in a wheel's folder.
        for builtins in (folder / "lib").glob("libnvrtc-builtins.so.*"):
            ctypes.CDLL(str(builtins))
        library = ctypes.CDLL(str(folder / "lib" / f"libnvrtc.so.{MAJOR}"))
    except (OSError, metadata.PackageNotFoundError) as error:
        raise Stop(clue("compiler_missing", reason=error, wheels=" ".join(WHEELS))) from None
    library.nvrtcGetErrorString.restype = ctypes.c_char_p
    return library, folder / "include"


def share_heap() -> None:
    """Call this before forking, so that one child can use a header that another has precompiled.

    A precompiled header is an image of the compiler's heap, and is valid only at the same address.
    """
    with suppress(Stop, CudaRefusal):
        _library()[0].nvrtcSetPCHHeapSize(ctypes.c_size_t(HEAP_BYTES))
        # The heap gets its address when a header is first asked for, even one that does not exist.
        compile_cuda("", "sm_80", [f"--use-pch={SOURCE_NAME}.pch"])


def compile_cuda(source: str, arch: str, options: Sequence[str]) -> DeviceCode:
    """Compile and assemble. Raises CudaRefusal for a fault of the source, and Stop for any other."""
    library, headers = _library()
    own = (*ALWAYS, f"-arch={arch}")
    words = [each.encode() for each in (*own, f"-I{headers}", f"-I{headers / 'cccl'}", *options)]
    program = ctypes.c_void_p()

    def result(name: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(library, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        getattr(library, f"nvrtcGet{name}")(program, buffer)
        return buffer.raw[: size.value]

    def text(name: str) -> str:
        return result(name).rstrip(b"\0").decode(errors="replace")

    name = SOURCE_NAME.encode()
    status = library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), name, 0, None, None)
    try:
        status = status or library.nvrtcCompileProgram(
            program, len(words), (ctypes.c_char_p * len(words))(*words)
        )
        if status == COMPILATION_FAILED:
            raise CudaRefusal(text("ProgramLog"))
        if status:
            said = library.nvrtcGetErrorString(status).decode()
            raise Stop(clue("compiler_failed", said=said, detail=text("ProgramLog")))
        return DeviceCode(text("PTX"), result("CUBIN"))
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))
