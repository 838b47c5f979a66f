"""The stages of grading as tasks on a Dask cluster. The seed, the cache and the gradebook stay here.

Captures run on any worker. A replay takes a share of a worker's GPU resource, and a timing takes all of it.
Work is left not graded if it goes to a worker that cannot isolate hand-ins, or to one that joined later
with other code or libraries.
"""

import asyncio
import logging
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tilecamp.capture.hand_in import HandIn
from tilecamp.classroom.course import CourseError, told
from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.exercises.placement import placement_of
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.hosts import is_loopback_url
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.identity import installation
from tilecamp.judge.stages import GPU_SHARERS, Captures, Replays, T
from tilecamp.judge.trial import Trial
from tilecamp.records.program import Program
from tilecamp.records.report import SpeedMark
from tilecamp.records.settings import Settings
from tilecamp.sandbox.worker import GraderFault

try:
    from distributed import Client

    from tilecamp.classroom.cluster import slurm
    from tilecamp.classroom.cluster import worker as cluster_worker
except ImportError as error:
    raise CourseError("scale_no_dask", name=error.name) from None

GPU = "GPU"
"""The Dask resource of a worker that has one."""
MOST_JOBS = 32
POLL_SECONDS = 5
JOIN_POLL_SECONDS = 0.2
PATIENCE_SECONDS = 120
QUEUE_SECONDS = 3600
"""How long to do without a worker: on a scheduler that runs by itself, and while Slurm jobs wait."""


class Cluster:
    """Stages, each as one task. Dask runs a task again if its worker dies."""

    def __init__(
        self, client: Any, settings: Settings, private: Sequence[Path], queued: slurm.Jobs | None
    ) -> None:
        self._client = client
        self._settings = settings
        self._private = tuple(private)
        self._queued = queued
        self._patience: float = QUEUE_SECONDS if queued else PATIENCE_SECONDS
        self._toolchain = ""
        self._last_seen = dict.fromkeys((False, True), time.monotonic())

    def workers(self, with_gpu: bool = False) -> dict[str, Any]:
        known = self._client.scheduler_info(n_workers=-1)["workers"]
        return {
            name: each for name, each in known.items() if not with_gpu or each["resources"].get(GPU, 0) >= 1
        }

    @property
    def jobs(self) -> int:
        if self._settings.jobs or self._queued:
            return self._settings.jobs or slurm.DEFAULT_JOBS
        return min(max(sum(each["nthreads"] for each in self.workers().values()), 1), MOST_JOBS)

    def is_lost(self) -> bool:
        """Whether the scheduler, or the last of the Slurm jobs, has gone for good."""
        return self._client.status == "closed" or bool(self._queued and self._queued.ended())

    def admit_workers(self) -> None:
        """Wait for the first worker, and refuse a cluster that would not grade as this machine does."""
        deadline = time.monotonic() + self._patience
        while not self.workers():
            if self._queued and self._queued.ended():
                raise CourseError("scale_slurm_ended", jobs=", ".join(self._queued.ids))
            if time.monotonic() > deadline:
                raise CourseError("scale_no_workers", seconds=self._patience)
            time.sleep(JOIN_POLL_SECONDS)
        for name, theirs in self._client.run(installation, on_error="return").items():
            found = (
                cluster_worker.differences(theirs, installation()) if type(theirs) is dict else repr(theirs)
            )
            if found:
                raise CourseError("scale_worker_differs", worker=name, differences=found)

    def conditions(self, seed: int) -> Conditions:
        settings = self._settings
        names = [] if settings.device == "cpu" else list(self.workers(with_gpu=True))
        if not names:
            missing = f"no Dask worker has the resource {GPU}=1" if settings.device == "cuda" else ""
            return Conditions(settings, missing_gpu=missing, seed=seed)
        found = self._client.run(cluster_worker.gpu, workers=names)
        for name, each in found.items():
            if isinstance(each, str):
                raise CourseError("scale_worker_without_gpu", worker=name, reason=each)
        if len({cluster_worker.kind_of(*each) for each in found.values()}) > 1:
            listed = ", ".join(f"{name} ({card.name})" for name, (card, _) in found.items())
            raise CourseError("scale_gpus_differ", workers=listed)
        card, self._toolchain = next(iter(found.values()))
        return Conditions(settings, card, seed=seed)

    def toolchain(self) -> str:
        return self._toolchain

    def capture(
        self,
        exercise: Exercise,
        conditions: Conditions,
        hand_in: HandIn,
        cases: Sequence[Case],
        vary_options: bool,
    ) -> Captures:
        return self._run(
            "capture", exercise, replace(conditions, card=None), (hand_in, cases, vary_options), 0
        )

    def replay(
        self,
        exercise: Exercise,
        conditions: Conditions,
        cases: Sequence[Case],
        programs: Sequence[Program | None],
    ) -> Replays:
        share = 1 / GPU_SHARERS if conditions.card else 0
        return self._run("replay", exercise, conditions, (cases, programs), share)

    def time(self, exercise: Exercise, conditions: Conditions, hand_in: HandIn, trial: Trial) -> SpeedMark:
        return self._run("time", exercise, conditions, (hand_in, trial), 1)

    def whole(self, exercise: Exercise, conditions: Conditions, job: Callable[..., T], *arguments: Any) -> T:
        share = 1 / GPU_SHARERS if conditions.card else 0
        return self._run("whole", exercise, conditions, (job, *arguments), share)

    def _run(
        self,
        stage: str,
        exercise: Exercise,
        conditions: Conditions,
        arguments: tuple[object, ...],
        gpus: float,
    ) -> Any:
        call = pickle.dumps(
            (self._private, self._toolchain, replace(conditions, seed=DEFAULT_SEED), arguments)
        )
        spec = (exercise.id, exercise.source, placement_of(exercise))
        task = (cluster_worker.run, installation(), stage, spec, call)
        try:
            self._require_worker(bool(gpus))
            future = self._client.submit(*task, pure=False, resources={GPU: gpus} if gpus else None)
            while True:
                try:
                    return future.result(timeout=POLL_SECONDS)
                except TimeoutError:
                    if future.status == "error":
                        raise
                self._require_worker(bool(gpus))
        except (CancelledError, asyncio.CancelledError):
            raise GraderFault("the connection to the Dask scheduler was lost") from None

    def _require_worker(self, with_gpu: bool) -> None:
        """Dask would wait for ever."""
        now = time.monotonic()
        if now - self._last_seen[with_gpu] <= POLL_SECONDS:
            return
        if self.workers(with_gpu):
            self._last_seen[with_gpu] = now
        elif self._queued and self._queued.ended():
            raise GraderFault(told("scale_slurm_ended", jobs=", ".join(self._queued.ids)))
        elif now - self._last_seen[with_gpu] > self._patience + POLL_SECONDS:
            raise GraderFault(f"the Dask cluster has had no worker for this task for {self._patience:g} s")


def in_the_open(address: str) -> bool:
    """Whether this address would send hand-ins and pickles across a network with no TLS."""
    return urlsplit(address).scheme != "tls" and not is_loopback_url(address)


@contextmanager
def open_cluster(settings: Settings, private: Sequence[Path], log: logging.Logger) -> Iterator[Cluster]:
    """Raises CourseError if the cluster cannot be reached, or should not be used."""
    with ExitStack() as opened:
        address, queued = settings.cluster, None
        if address.startswith(slurm.PREFIX):
            queued = opened.enter_context(slurm.scheduler(settings, log))
            address = queued.address
        elif in_the_open(address):
            raise CourseError("scale_needs_tls", address=address)
        try:
            client = Client(address, set_as_default=False)
        except (OSError, TypeError, ValueError, RuntimeError) as error:
            raise CourseError("scale_no_scheduler", address=address, reason=error) from None
        opened.callback(client.close)
        cluster = Cluster(client, settings, private, queued)
        log.info(told("scale_waiting", address=address))
        cluster.admit_workers()
        log.info(told("scale_cluster", workers=len(cluster.workers()), gpus=len(cluster.workers(True))))
        yield cluster
