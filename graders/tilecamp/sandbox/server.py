"""A fork server: it imports the libraries once, and then forks a child for each job.

It has one thread, and never holds a seed, a reference result or a hand-in: a child gets its work over
a channel of its own, after it has confined itself. Run as `python -m tilecamp.sandbox.server FD ROOT`.
"""

import contextlib
import gc
import os
import pkgutil
import shutil
import signal
import socket
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NoReturn

from tilecamp.records.base import Record
from tilecamp.sandbox.channel import Channel, Closed
from tilecamp.sandbox.confine import confine, limit_resources, missing_isolation
from tilecamp.sandbox.policy import Policy

CHANNEL_FD = 3
READY = "ready"
"""What a confined child says first. A file of this name in a server's folder says that it has preloaded."""


class Start(Record, frozen=True, tag=True):
    """Fork a child. Its channel and its output pipe follow as file descriptors."""

    job: str
    policy: Policy


class End(Record, frozen=True, tag=True):
    """Kill a child with all that it started, and reply with its exit code."""

    pid: int


def _child(request: Start, channel_fd: int, output_fd: int) -> NoReturn:
    status = 1
    try:
        os.setsid()
        os.dup2(output_fd, 1)
        os.dup2(output_fd, 2)
        os.set_inheritable(os.dup2(channel_fd, CHANNEL_FD), False)
        os.closerange(CHANNEL_FD + 1, 1 << 16)
        scratch = request.policy.scratch
        os.chdir(scratch)
        os.environ.update(HOME=scratch, TMPDIR=scratch)
        tempfile.tempdir = scratch
        sys.dont_write_bytecode = True
        channel = Channel(socket.socket(fileno=CHANNEL_FD))
        limit_resources(request.policy)
        if request.policy.confined:
            confine(request.policy)
        job = pkgutil.resolve_name(request.job)
        channel.send(READY)
        with contextlib.suppress(Closed):
            job(channel)
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _end(pid: int) -> int:
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def serve(connection: socket.socket) -> None:
    channel = Channel(connection)
    children: set[int] = set()
    try:
        while True:
            request, _ = channel.receive(Start | End)
            if isinstance(request, End):
                children.remove(request.pid)
                channel.send(_end(request.pid))
                continue
            _, descriptors, _, _ = socket.recv_fds(connection, 1, 2)
            if not descriptors:
                return
            pid = os.fork()
            if pid == 0:
                _child(request, *descriptors)
            children.add(pid)
            for descriptor in descriptors:
                os.close(descriptor)
            channel.send(pid)
    except Closed:
        pass
    finally:
        for pid in children:
            _end(pid)


def main() -> NoReturn:
    descriptor, root, *preloads = sys.argv[1:]
    connection = socket.socket(fileno=int(descriptor))
    try:
        gc.disable()
        missing_isolation()
        for preload in preloads:
            pkgutil.resolve_name(preload)()
        gc.freeze()
        gc.enable()
        Path(root, READY).touch()
        serve(connection)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    # The grader may have been killed, so the server clears up after it.
    shutil.rmtree(root, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()
