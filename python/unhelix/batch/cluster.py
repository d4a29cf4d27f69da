"""The Dask cluster that a user names. Dask is imported only when one is asked for."""

import logging
import numbers
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from unhelix.errors import InputError

MAX_LOCAL_WORKERS = 1024
CONNECT_SECONDS = 10

#: For a local cluster, whose scheduler shares the cores with the workers.
LOCAL_SETTINGS: dict[str, Any] = {
    # Watching itself costs a cluster 4% of two cores, and there is no dashboard to show it on.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "1 minute",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # An import or a C++ call may hold the GIL for long.
    "distributed.scheduler.worker-ttl": None,
    # Dask's own choice makes the allocator return every array to the system.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def _local_cluster(workers: int) -> Iterator[Any]:
    import dask
    from distributed import Client, LocalCluster

    with (
        tempfile.TemporaryDirectory(prefix="unhelix-dask-") as scratch,
        dask.config.set(LOCAL_SETTINGS | {"temporary-directory": scratch}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            # A worker runs any code that it is sent, and a machine may have other users.
            security=True,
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
        raise InputError(f"give one of workers, scheduler and client, got {' and '.join(given)}")
    if workers is not None:
        if not isinstance(workers, numbers.Integral) or not 1 <= workers <= MAX_LOCAL_WORKERS:
            raise InputError(f"workers must be between 1 and {MAX_LOCAL_WORKERS}, got {workers}")
        return _local_cluster(workers)
    if scheduler is not None:
        return _remote_cluster(scheduler)
    return None if client is None else nullcontext(client)
