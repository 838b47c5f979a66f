"""The fork servers of one grader, each started when it is first needed and then kept warm."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Self

from tilecamp.sandbox.channel import Channel, Closed
from tilecamp.sandbox.confine import missing_isolation
from tilecamp.sandbox.policy import SHARED_FOLDER, IsolationError, Policy, Powers, environment, readable_paths
from tilecamp.sandbox.server import READY, End, Start
from tilecamp.sandbox.worker import GraderFault, Worker, WorkerLost

START_SECONDS = 180
FREE_BYTES_NEEDED = 32 << 20
FREE_BYTES_TO_SHARE = 2 << 30


def preloads(server: str) -> tuple[str, ...]:
    """What a fork server calls before it forks. Its name is "gpu", "torch", "bare" or a kernel language's."""
    # CUDA does not survive a fork, so a GPU worker starts empty and imports for itself.
    if server in ("gpu", "bare"):
        return ()
    if server == "torch":
        return ("tilecamp.gpu.job:preload",)
    language = f"tilecamp.languages.{server}:LANGUAGE.preload"
    return "tilecamp.capture.child:preload", language, "tilecamp.languages.nvrtc:share_heap"


def _remove(folder: Path) -> None:
    """Remove a scratch folder, whatever modes and depth a worker left in it."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, "--", str(folder)], capture_output=True, check=False)


class _Server:
    def __init__(self, name: str) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="tilecamp-")).resolve()
        (self.root / SHARED_FOLDER).mkdir()
        self.shared: dict[str, threading.Event] = {}
        """For each file that was asked for, whether the attempt to make it is over."""
        self._lock = threading.Lock()
        self._used = False
        self._socket, theirs = socket.socketpair()
        self._channel = Channel(self._socket)
        command = [
            sys.executable,
            "-P",
            "-m",
            "tilecamp.sandbox.server",
            str(theirs.fileno()),
            str(self.root),
        ]
        with theirs, (self.root / "server.log").open("wb") as log:
            self._process = subprocess.Popen(
                [*command, *preloads(name)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.root,
                env=environment(self.root, with_gpu=name in ("gpu", "torch")),
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: Start | End, descriptors: Sequence[int] = ()) -> int:
        with self._lock:
            try:
                self._channel.send(request)
                if descriptors:
                    socket.send_fds(self._socket, [b"."], descriptors)
                reply = int(self._channel.receive(int)[0])
            except (Closed, OSError):
                log = self.root / "server.log"
                said = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
                raise GraderFault(f"a fork server stopped: {said[-1] if said else 'it was killed'}") from None
            except BaseException:
                # An interrupt leaves a reply in flight, which the next request must not take for its own.
                self._process.kill()
                self._process.wait()
                raise
            self._used = True
            return reply

    def close(self) -> None:
        # Closing alone would not wake a thread that waits for a reply.
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        if not self._used:
            self._process.kill()
        self._process.wait()
        _remove(self.root)


class Pool:
    """Starts workers. It is safe to use from several threads.

    `confined` is True to insist on isolation, False to go without, and None to use it where it exists.
    `private` names folders that workers must not read even if they lie among the system's libraries.
    """

    def __init__(self, confined: bool | None = None, private: Sequence[Path] = ()) -> None:
        problem = missing_isolation() if confined is not False else None
        if confined and problem:
            raise IsolationError(problem)
        self.confined = confined is not False and problem is None
        self.why_unconfined = problem
        """None if it is confined, or was asked not to be."""
        # Finding the compilers takes a while, so it waits for a worker that may run them.
        self._readable = cache(lambda powers: readable_paths(powers, private) if self.confined else ())
        # This raises IsolationError now, if the libraries and the private files cannot be told apart.
        self._readable("compute")
        self._servers: dict[str, _Server] = {}
        self._lock = threading.Lock()
        self._closed = False
        self._spares: dict[tuple[str, str, Powers], deque[Worker]] = {}
        self._spares_lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def warm(self, *servers: str) -> None:
        """Let these servers import side by side, ahead of their first job."""
        for name in servers:
            self._server(name)

    def is_importing(self, server: str) -> bool:
        """Whether a worker of this server would have to wait for its libraries. It starts no server."""
        home = self._servers.get(server)
        return home is not None and home.alive and not (home.root / READY).exists()

    def keep_ready(self, server: str, job: str, powers: Powers, count: int) -> None:
        """From now on, start such workers `count` ahead of need. Each still serves one client only."""
        with self._spares_lock, contextlib.suppress(GraderFault, OSError):
            spares = self._spares.setdefault((server, job, powers), deque())
            while len(spares) < count:
                spares.append(self._fork(self._server(server), job, powers))

    def start(self, server: str, job: str, powers: Powers) -> Worker:
        """Run `job`, a `module:function` that takes a Channel. Raises GraderFault if it cannot start."""
        try:
            worker = self._fork(self._server(server), job, powers)
        except OSError as error:
            raise GraderFault(f"a worker could not start: {error}") from None
        with self._spares_lock:
            if spares := self._spares.get((server, job, powers)):
                spares.append(worker)
                worker = spares.popleft()
        try:
            worker.receive(str, START_SECONDS)
        except WorkerLost as lost:
            said = worker.last_output.strip().splitlines()
            raise GraderFault(f"a worker could not start: {said[-1] if said else lost}") from None
        except BaseException:
            worker.close()
            raise
        return worker

    def share(self, server: str, name: str, make: Callable[[Path], None]) -> None:
        """Have `make` write a file that this server's `tools` workers can read, if there is ample room.

        It is tried once for each name. A thread that asks meanwhile waits for it.
        """
        home, mine = self._server(server), threading.Event()
        first = home.shared.setdefault(name, mine)
        if first is not mine:
            first.wait()
            return
        try:
            if shutil.disk_usage(home.root).free >= FREE_BYTES_TO_SHARE:
                make(home.root / SHARED_FOLDER / name)
        finally:
            mine.set()

    def require_room(self) -> None:
        """Raise GraderFault if the disk under the scratch folders is full."""
        folder = tempfile.gettempdir()
        if shutil.disk_usage(folder).free < FREE_BYTES_NEEDED:
            raise GraderFault(f"the disk under {folder} is full")

    def close(self) -> None:
        """End every worker. A thread that still wants one gets GraderFault."""
        with self._spares_lock:
            while self._spares:
                for worker in self._spares.popitem()[1]:
                    with contextlib.suppress(GraderFault):
                        worker.close()
        with self._lock:
            self._closed = True
            while self._servers:
                self._servers.popitem()[1].close()

    def _server(self, name: str) -> _Server:
        with self._lock:
            if self._closed:
                raise GraderFault("the grader is stopping")
            if name in self._servers and not self._servers[name].alive:
                self._servers.pop(name).close()
            if name not in self._servers:
                self._servers[name] = _Server(name)
            return self._servers[name]

    def _fork(self, server: _Server, job: str, powers: Powers) -> Worker:
        self.require_room()
        scratch = Path(tempfile.mkdtemp(dir=server.root))
        shared = (str(server.root / SHARED_FOLDER),) if powers == "tools" else ()
        policy = Policy(powers, str(scratch), (*self._readable(powers), *shared), self.confined)
        ours, theirs = socket.socketpair()
        output, printed = os.pipe()
        try:
            pid = server.ask(Start(job, policy), [theirs.fileno(), printed])
        except BaseException:
            ours.close()
            os.close(output)
            raise
        finally:
            theirs.close()
            os.close(printed)

        def end() -> int:
            try:
                return server.ask(End(pid))
            finally:
                _remove(scratch)

        return Worker(pid, ours, output, policy, end)
