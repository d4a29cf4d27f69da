"""Event ranges as Dask tasks. Dask is imported only when a cluster is asked for."""

import logging
import numbers
import pickle
import tempfile
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from typing import Any

from unhelix.batch.job import Job, Part

MAX_LOCAL_WORKERS = 1024
CONNECT_SECONDS = 10
#: One at work and one waiting.
RANGES_PER_WORKER = 2

#: In a worker: the job that it is working on, by token, with all that the job has built.
_current: dict[str, Job[Any]] = {}
_one_at_a_time = threading.Lock()


def _process(token: str, pickled: bytes, start: int, stop: int) -> Part:
    # A job need not be thread-safe, so a worker's threads take turns.
    with _one_at_a_time:
        if token not in _current:
            _current.clear()
            _current[token] = pickle.loads(pickled)
        return _current[token].process(range(start, stop), lambda: None)


@contextmanager
def _local_cluster(workers: int) -> Iterator[Any]:
    import dask
    from distributed import Client, LocalCluster

    settings: dict[str, Any] = {
        # The sampling profiler costs time, and an import or a C++ call may hold the GIL for long.
        "distributed.worker.profile.enabled": False,
        "distributed.scheduler.worker-ttl": None,
        # Dask's own choice makes the allocator return every array to the system.
        "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    with (
        tempfile.TemporaryDirectory(prefix="unhelix-dask-") as scratch,
        dask.config.set(settings | {"temporary-directory": scratch}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # Dask always opens a port for status pages, by default on every interface.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=None,
            # Ctrl-C reaches the workers too, but it is this process that stops them.
            preload="import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _remote_cluster(address: str) -> Iterator[Any]:
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address!r}: {error}") from None
    with client:
        yield client


def connect(
    workers: int | None, scheduler: str | None, client: Any
) -> AbstractContextManager[Any] | None:
    """Check the choice of cluster. Entering the result gives a client; None means no cluster."""
    choices = {"workers": workers, "scheduler": scheduler, "client": client}
    given = [name for name, value in choices.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"give one of workers, scheduler and client, got {' and '.join(given)}")
    if workers is not None:
        if not isinstance(workers, numbers.Integral) or not 1 <= workers <= MAX_LOCAL_WORKERS:
            raise ValueError(f"workers must be between 1 and {MAX_LOCAL_WORKERS}, got {workers}")
        return _local_cluster(workers)
    if scheduler is not None:
        return _remote_cluster(scheduler)
    return None if client is None else nullcontext(client)


def count_workers(client: Any) -> int:
    """The workers that have joined so far, or 1 while they are all still queued."""
    return len(client.nthreads()) or 1


def process_on(client: Any, job: Job[Any], ranges: list[range]) -> Iterator[tuple[range, Part]]:
    """Yield each range with its result as it finishes. Dask redoes the work of a lost worker."""
    from distributed import KilledWorker, as_completed

    token = uuid.uuid4().hex
    # A task, not scattered data: it needs no worker yet, and survives the loss of any.
    pickled = client.submit(bytes, pickle.dumps(job), key=f"job-{token}")
    waiting, finishing = iter(ranges), as_completed(loop=client.loop)
    pending: dict[Any, range] = {}

    def top_up() -> None:
        # Given all at once, Dask would deal them out at the start, and some workers end early.
        room = RANGES_PER_WORKER * count_workers(client) - len(pending)
        for events in islice(waiting, max(room, 0)):
            key, ends = f"events-{token}-{events.start}", (events.start, events.stop)
            future = client.submit(_process, token, pickled, *ends, key=key, priority=-ends[0])
            pending[future] = events
            finishing.add(future)

    try:
        top_up()
        for future in finishing:
            events = pending.pop(future)
            try:
                part = future.result()
            except KilledWorker:
                raise ChildProcessError(
                    f"every worker that took events {events.start} to {events.stop - 1} died: "
                    "is there enough memory?"
                ) from None
            except CancelledError:
                raise ConnectionError("the Dask scheduler was lost or cancelled the work") from None
            future.release()
            top_up()
            yield events, part
    finally:
        for future in (*pending, pickled):
            future.release()
