"""Runs an answer as plain Python, in the machine's own interpreter: `python child.py SOCKET STACKS`.

That interpreter may be as old as Python 3.8, and has no tilecamp. So this script imports only the standard
library and PyTorch. Each message, in either direction, is a JSON header and then as many buffers as it says.
After a crash or a hang, the file STACKS shows where each thread was.
"""

from __future__ import annotations

import ctypes
import faulthandler
import importlib
import importlib.util
import json
import os
import platform
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

ALLOCATIONS = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
WITHOUT_ARITHMETIC = {
    *("zeros", "zeros_like", "new_zeros", "ones", "ones_like", "new_ones", "full", "full_like", "new_full"),
    *("scalar_tensor", "zero_", "fill_", "copy_", "clone", "_to_copy", "constant_pad_nd", "cat"),
    *("_unsafe_view", "squeeze_", "unsqueeze_", "t_", "transpose_", "detach_", "is_same_size", "is_pinned"),
}
WARM_UP_RUNS = 5
FEWEST_SAMPLES = 5
SAMPLING_SECONDS = 10
FLUSH_ELEMENTS = 1 << 26
FLUSHES = 4
STARTED = "\0started\0"
"""Printed between what the libraries say as they load and what the answer says."""

torch: Any = None
"""Imported on the first request, so that a failure can be reported."""


class TorchComputed(BaseException):
    """The answer left its arithmetic to PyTorch. An `except Exception` in the answer does not catch it."""


def _is_called_from(folder: str) -> bool:
    """Whether the nearest caller outside PyTorch and this script is a file in that folder."""
    skipped = (os.path.dirname(torch.__file__) + os.sep, __file__)
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((file for file in files if not file.startswith(skipped)), "").startswith(folder)


def watching(folder: str, device: Any, poison: int) -> Any:
    """A context in which fresh memory is filled with `poison`, and the answer may not compute with PyTorch.

    A library may: an autotuner, for one, makes inputs of its own.
    """
    from torch.utils._python_dispatch import TorchDispatchMode

    class Watch(TorchDispatchMode):
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            # Skipping Dynamo means importing it, which takes seconds.
            return False

        def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            name = operation.overloadpacket.__name__
            computes = not (operation.is_view or name in ALLOCATIONS or name in WITHOUT_ARITHMETIC)
            if computes and operation.namespace == "aten" and _is_called_from(folder):
                on_device = (torch.is_tensor(each) and each.device.type == device.type for each in args)
                if any(on_device):
                    raise TorchComputed(name.strip("_"))
            result = operation(*args, **(kwargs or {}))
            if name in ALLOCATIONS and result.device.type == device.type:
                torch.empty(0, dtype=torch.uint8, device=result.device).set_(result.untyped_storage()).fill_(
                    poison
                )
            return result

    return Watch()


def host_bytes(tensor: Any) -> bytes:
    """A tensor's elements, row by row."""
    if tensor.dtype == torch.bool:
        # Copied as a bool, poison could turn into True.
        tensor = tensor.view(torch.uint8)
    packed = tensor.detach().cpu().contiguous()
    return ctypes.string_at(packed.data_ptr(), packed.numel() * packed.element_size())


def _accelerator() -> str:
    """Most vendors' builds of PyTorch call their GPU "cuda"."""
    if torch.cuda.is_available():
        return "cuda"
    if hasattr(torch, "accelerator") and torch.accelerator.is_available():
        return str(torch.accelerator.current_accelerator())
    raise RuntimeError(f"its PyTorch {torch.__version__} finds no accelerator")


class _Session:
    """Each public method serves the request of its name, and yields the replies."""

    def start(self, request: Any, buffers: Sequence[bytes]) -> Iterator[Any]:
        global torch
        torch = importlib.import_module("torch")
        # A vendor's library may be what tells PyTorch of the device.
        library = importlib.import_module(request["library"])
        self._device = torch.device(request["device"] or _accelerator())
        driver = getattr(torch, self._device.type)
        self._driver = driver if hasattr(driver, "get_device_name") else None
        if int(torch.ones(8, device=self._device).sum()) != 8:
            raise RuntimeError("its accelerator gives wrong results")
        name = self._driver.get_device_name(self._device) if self._driver else "CPU"
        if self._driver and self._device.index is not None:
            self._driver.set_device(self._device)
        versions = {"python": platform.python_version(), "torch": str(torch.__version__)}
        versions[request["library"]] = str(getattr(library, "__version__", "unknown"))
        sys.stdout.write(STARTED)
        yield {"name": name, "device": self._device.type, "versions": versions}, []

    def load(self, request: Any, buffers: Sequence[bytes]) -> Iterator[Any]:
        self._folder = os.getcwd() + os.sep
        sys.path.insert(0, self._folder)
        sys.argv = [request["file"]]
        name = os.path.splitext(os.path.basename(request["file"]))[0]
        spec: Any = importlib.util.spec_from_file_location(name, self._folder + request["file"])
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        self._function: Any = getattr(module, request["function"], None)
        yield {"found": callable(self._function)}, []

    def call(self, request: Any, buffers: Sequence[bytes]) -> Iterator[Any]:
        """One call. With no buffers, the inputs are random, and only the form of the results comes back."""
        inputs = self._allocate(request)
        if buffers:
            for tensor, data in zip(inputs, buffers):  # noqa: B905
                given = torch.frombuffer(bytearray(data), dtype=tensor.dtype)
                tensor.copy_(given.as_strided(tensor.shape, tensor.stride()))
        else:
            self._fill(inputs, request["bounds"], 0)
        originals = [tensor.clone() for tensor in inputs]
        with watching(self._folder, self._device, request["poison"]):
            returned = self._function(*inputs, *request["scalars"], **request["options"])
        self._wait()
        parts = self._parts(request, inputs, returned)
        reply = {
            "returned": [self._form(part, inputs) for part in parts],
            "changed": self._changed(request, inputs, originals),
        }
        wanted = buffers and all(map(torch.is_tensor, parts))
        yield reply, [host_bytes(each) for each in self._results(request, inputs, returned)] if wanted else []

    def time(self, request: Any, buffers: Sequence[bytes]) -> Iterator[Any]:
        """The answer and the peer take turns on fresh inputs. The buffers say which slices to send back."""
        names: dict[str, Any] = {}
        exec(request["peer_source"], names)
        inputs, scalars, bounds = self._allocate(request), request["scalars"], request["bounds"]
        originals = [torch.empty_like(tensor) for tensor in inputs]
        positions = [
            torch.frombuffer(bytearray(data), dtype=torch.int64).reshape(request["samples"], -1)
            for data in buffers
        ]
        flush = torch.zeros(1 if self._device.type == "cpu" else FLUSH_ELEMENTS, device=self._device)
        deadline = float("inf")

        def fill(tensors: Sequence[Any], seed: int) -> None:
            self._fill(tensors, bounds, seed)
            saved = names["saved"](*tensors, *scalars) if names["saved"] else ()
            for at, values in enumerate(saved, -len(saved)):
                tensors[at].copy_(values)

        for number in range(-WARM_UP_RUNS, request["samples"]):
            seed = request["seed"] + 2 * (number + WARM_UP_RUNS)
            fill(inputs, seed)
            theirs = self._timed(lambda: names["peer"](*inputs, *scalars), flush)[0]
            fill(inputs, seed + 1)
            ours, returned = self._timed(
                lambda: self._function(*inputs, *scalars, **request["options"]), flush
            )
            if number < 0:
                deadline = time.monotonic() + SAMPLING_SECONDS
                continue
            fill(originals, seed + 1)
            slices = []
            for at, tensor in enumerate([*originals, *self._results(request, inputs, returned)]):
                for axis, which in enumerate(request["spot_checked"][at]):
                    if which is not None:
                        tensor = tensor.index_select(axis, positions[which][number].to(self._device))
                slices.append(host_bytes(tensor))
            enough = number + 1 >= FEWEST_SAMPLES and time.monotonic() > deadline
            last = enough or number + 1 == request["samples"]
            yield {"microseconds": ours, "peer_microseconds": theirs, "last": last}, slices
            if last:
                return

    def _allocate(self, request: Any) -> list[Any]:
        return [
            torch.empty_strided(
                each["shape"], each["strides"], dtype=getattr(torch, each["dtype"]), device=self._device
            )
            for each in request["inputs"]
        ]

    def _fill(self, tensors: Sequence[Any], bounds: Any, seed: int) -> None:
        torch.manual_seed(seed)
        for number, tensor in enumerate(tensors):
            if str(number) in bounds:
                tensor.copy_(torch.empty_like(tensor, dtype=torch.int64).random_(*bounds[str(number)]))
            else:
                tensor.normal_()

    def _wait(self) -> None:
        if self._driver:
            self._driver.synchronize()

    def _timed(self, action: Callable[[], Any], flush: Any) -> tuple[float, Any]:
        """The microseconds that an action takes, and its result."""
        if not self._driver:
            started = time.perf_counter()
            result = action()
            return (time.perf_counter() - started) * 1e6, result
        start, end = (self._driver.Event(enable_timing=True) for _ in range(2))
        # These reads empty the cache, and keep the device busy while Python queues the action.
        for _ in range(FLUSHES):
            flush.sum()
        start.record()
        result = action()
        end.record()
        self._wait()
        return start.elapsed_time(end) * 1000, result

    @staticmethod
    def _updated(request: Any, inputs: Sequence[Any]) -> list[Any]:
        return [tensor for at, tensor in enumerate(inputs) if request["inputs"][at]["in_place"]]

    def _parts(self, request: Any, inputs: Sequence[Any], returned: Any) -> list[Any]:
        """What the function returned, less the inputs that it was asked to update."""
        updated = self._updated(request, inputs)
        if returned is None and updated:
            return []
        parts = returned if isinstance(returned, (tuple, list)) else [returned]
        return [part for part in parts if not any(part is tensor for tensor in updated)]

    def _results(self, request: Any, inputs: Sequence[Any], returned: Any) -> list[Any]:
        return self._parts(request, inputs, returned) + self._updated(request, inputs)

    def _form(self, part: Any, inputs: Sequence[Any]) -> dict[str, Any]:
        if not torch.is_tensor(part):
            return {"kind": type(part).__name__}
        storages = [tensor.untyped_storage().data_ptr() for tensor in inputs]
        storage = part.untyped_storage().data_ptr()
        return {
            "dtype": str(part.dtype).rpartition(".")[2],
            "shape": list(part.shape),
            "strides": list(part.stride()),
            "storage": storages.index(storage) if storage in storages else len(inputs),
            "on_device": part.device.type == self._device.type,
        }

    @staticmethod
    def _changed(request: Any, inputs: Sequence[Any], originals: Sequence[Any]) -> list[int]:
        """The inputs that should have been left alone, and were not. NaN counts as equal to itself."""
        return [
            at
            for at, (now, before) in enumerate(zip(inputs, originals))  # noqa: B905
            if not request["inputs"][at]["in_place"]
            and bool(((now != before) & ((now == now) | (before == before))).any())
        ]


def described(error: BaseException) -> dict[str, Any]:
    """An exception's classes, its words and its lines, the innermost last."""
    lines = [(each.f_code.co_filename, number) for each, number in traceback.walk_tb(error.__traceback__)]
    said = str(error)
    if isinstance(error, SyntaxError):
        lines, said = [*lines, (error.filename or "", error.lineno or 1)], error.msg
    return {
        "classes": [each.__name__ for each in type(error).__mro__],
        "said": said.encode(errors="replace").decode(),
        "lines": lines,
        "module": error.name or "" if isinstance(error, ModuleNotFoundError) else "",
    }


def main(descriptor: int, stacks_path: str) -> None:
    if os.path.dirname(os.path.realpath(__file__)) in sys.path[:1]:
        del sys.path[0]
    os.set_inheritable(descriptor, False)
    connection, runner = Connection(descriptor), _Session()
    stacks = os.open(stacks_path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)

    def send(header: dict[str, Any], buffers: Sequence[bytes]) -> None:
        sys.stdout.flush()
        for data in (json.dumps({**header, "buffers": len(buffers)}).encode(), *buffers):
            connection.send_bytes(data)

    while True:
        try:
            request = json.loads(connection.recv_bytes())
        except EOFError:
            os._exit(0)
        buffers = [connection.recv_bytes() for _ in range(request["buffers"])]
        # A library may have set a handler of its own since the last request.
        faulthandler.disable()
        faulthandler.enable(stacks)
        # This ends a hang even inside a library, and even if the parent has gone.
        faulthandler.dump_traceback_later(request["seconds"], exit=True, file=stacks)
        try:
            for header, results in getattr(runner, request["do"])(request, buffers):
                send(header, results)
        except BaseException as error:
            send({"error": described(error)}, [])
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
