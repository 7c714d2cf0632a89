"""Running a job on Dask: on a cluster that is started here, or on one that exists."""

import logging
import pickle
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from modalfw.base.errors import ClusterError, InputError, ModalError, describe
from modalfw.base.threads import limited_threads
from modalfw.fleet.batches import Batches, run_batch
from modalfw.fleet.job import Job, Outcome, Task

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_S, _NO_WORKERS_S = 10, 60
_LOOPBACK = "127.0.0.1"
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"  # the command stops its workers
_AGAIN = "Finished results are kept; run the command again for the rest."
_ANY_CLUSTER = {"distributed.admin.large-graph-warning-threshold": "1GB"}  # a model's weights go with each batch
_OWN_CLUSTER = {
    "distributed.scheduler.allowed-failures": 0,  # `Batches` finds the record to blame
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.deploy.lost-worker-timeout": "1h",  # a dead worker's restart may be slow
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,  # it makes every array fault its pages in
    # Dask's own measurements, which take CPU time and grow with the run.
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.log-length": 10,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.low-level-log-length": 10,
    "distributed.admin.log-length": 10,
}


@dataclass(frozen=True)
class OnCluster:
    """A runner with a number of `workers` of its own, or the address of a `scheduler`."""

    workers: int | None
    scheduler: str | None
    records: int
    warn: Callable[[str], None]

    def __post_init__(self) -> None:
        if not (find_spec("distributed") and (self.scheduler or find_spec("cryptography"))):
            raise InputError(
                '--workers and --scheduler need Dask and cryptography; install the extra with pip install ".[cluster]".'
            )

    def __call__(self, job: Job, tasks: Iterator[Task]) -> Generator[Outcome, None, None]:
        packed = pickle.dumps(replace(job, threads=job.threads or 1))
        if batches := Batches(tasks, self.records, len(packed)):
            with self._client() as client:
                yield from _outcomes(client, packed, batches, _Capacity(client, self.warn))

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """As the built-in `map`. Only two items for each of the workers' threads are out at a time."""
        packed, running = pickle.dumps(function), deque[Future]()
        with self._client() as client:
            executor, capacity = client.get_executor(pure=False), _Capacity(client, self.warn)

            def finished(most: int) -> Iterator[Any]:
                while len(running) > most:
                    if not wait([running[0]], timeout=1).done:
                        capacity.slots()  # gives up on a cluster without workers
                        continue
                    with _cluster_faults():
                        outcome = running.popleft().result()
                    yield outcome

            for item in items:
                with _cluster_faults():
                    running.append(executor.submit(_call, packed, item))
                yield from finished(2 * capacity.slots())
            yield from finished(0)

    @contextmanager
    def _client(self) -> Iterator["Client"]:
        import dask.config
        from distributed import Client, LocalCluster

        with ExitStack() as stack:
            stack.enter_context(dask.config.set(_ANY_CLUSTER | ({} if self.scheduler else _OWN_CLUSTER)))
            stack.callback(logging.disable, logging.root.manager.disable)
            logging.disable()  # what goes wrong is told in one line instead
            try:
                cluster = self.scheduler or stack.enter_context(
                    LocalCluster(
                        n_workers=min(self.workers or 1, self.records),
                        threads_per_worker=1,
                        host=_LOOPBACK,
                        security=True,  # TLS with a key of this run's own, since other users share loopback
                        dashboard_address=None,
                        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
                        memory_limit=0,  # so a large record is never paused, and nothing is spilled to disk
                        local_directory=stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)),
                        preload=[_IGNORE_CTRL_C],
                        silence_logs=logging.CRITICAL + 1,
                    )
                )
                client = stack.enter_context(Client(cluster, timeout=_CONNECT_S, set_as_default=False))
            except Exception as error:  # Dask raises many types for an address that is wrong
                what = f"reach a Dask scheduler at {self.scheduler}" if self.scheduler else "start the workers"
                raise ClusterError(f"Cannot {what}: {describe(error)[:200]}") from error
            yield client


def _call(packed: bytes, item: Any) -> Any:
    function = _unpacked(packed)
    with limited_threads(1):
        return function(item)


_unpacked = lru_cache(maxsize=1)(pickle.loads)


def _outcomes(client: "Client", packed_job: bytes, batches: Batches, capacity: "_Capacity") -> Iterator[Outcome]:
    """Only two batches for each of the workers' threads are out at a time, so memory stays flat."""
    from distributed import KilledWorker

    executor = client.get_executor(pure=False)
    running: dict[Future, list[Task]] = {}
    while batches or running:
        slots = capacity.slots()
        while batch := batches.take(list(running.values()), slots):
            with _cluster_faults():
                running[executor.submit(run_batch, packed_job, batch)] = batch
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            batch = running.pop(future)
            if not future.cancelled() and isinstance(future.exception(), KilledWorker):
                yield from batches.lost(batch)
                continue
            with _cluster_faults():
                outcomes, seconds = future.result()
            batches.finished(batch, seconds)
            yield from outcomes


class _Capacity:
    """The workers' threads, which come and go."""

    def __init__(self, client: "Client", warn: Callable[[str], None]) -> None:
        self._client, self._warn = client, warn
        self._threads, self._asked_at = 0, -float("inf")
        self._none_since: float | None = None

    def slots(self) -> int:
        """At least one: a cluster that scales itself starts workers only when it has tasks."""
        if (now := time.monotonic()) - self._asked_at > 1:
            with _cluster_faults():
                self._threads = sum(self._client.nthreads(callback_timeout=3 * _CONNECT_S).values())
            if self._threads:
                self._none_since = None
            elif self._none_since is None:
                self._none_since = now
                self._warn(f"The cluster has no worker; waiting up to {_NO_WORKERS_S} s for one.")
            elif now - self._none_since > _NO_WORKERS_S:
                raise ClusterError(f"The cluster has had no worker for {_NO_WORKERS_S} s. {_AGAIN}")
            self._asked_at = now
        return self._threads or 1


@contextmanager
def _cluster_faults() -> Iterator[None]:
    try:
        yield
    except ModalError:
        raise
    except (CancelledError, OSError) as error:
        raise ClusterError(f"The connection to the scheduler was lost. {_AGAIN}") from error
    except Exception as error:
        raise ClusterError(
            f"The cluster failed ({describe(error)[:200]}); its scheduler and workers need this modalfw. {_AGAIN}"
        ) from error
