"""Run a job range by range, and merge what the ranges gave."""

import math
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from unhelix.batch.cluster import connect
from unhelix.batch.job import Job, Piecewise
from unhelix.batch.kept import KeptRanges
from unhelix.batch.tasks import count_workers, process_on
from unhelix.errors import VoidResult
from unhelix.storage import locks, ownership
from unhelix.storage.output import PathLike, check_replaceable, existing_files, move_into

T = TypeVar("T")


def split(stretches: list[range], most: int, workers: int = 1) -> Iterator[range]:
    """Cut into ranges of at most `most` events, which shrink so that workers end together."""
    left = sum(map(len, stretches))
    for rest in stretches:
        while rest:
            size = most if workers == 1 else min(most, math.ceil(left / (2 * workers)))
            yield rest[:size]
            left -= len(rest[:size])
            rest = rest[size:]


@contextmanager
def _progress(shown: bool, done: int, total: int) -> Iterator[Callable[..., object]]:
    if not shown:
        yield lambda events=1: None
        return
    from tqdm import tqdm

    # A terminal's bar goes when it is done. A log's starts only once there is progress, so
    # that in both an early error is the only line.
    style = {"leave": False} if sys.stderr.isatty() else {"delay": 0.5, "mininterval": 2}
    with tqdm(total=total, initial=done, unit="event", smoothing=0.05, **style) as bar:
        yield bar.update


def _process(job: Job[Any], kept: KeptRanges, cluster: Any, progress: bool) -> None:
    missing = kept.missing()
    with _progress(progress, sum(map(len, kept.done)), job.n_events) as tick:
        if cluster is None:
            for events in split(missing, job.range_size):
                kept.store(events, job.process(events, tick))
        elif missing:
            with cluster as connected:
                ranges = split(missing, job.range_size, count_workers(connected))
                for events, part in process_on(connected, job, missing, ranges):
                    kept.store(events, part)
                    tick(len(events))


def _merge(job: Job[T], kept: KeptRanges, folder: Path, overwrite: bool) -> T:
    # Merging among the kept ranges leaves nothing in `folder` even if the process is killed.
    with tempfile.TemporaryDirectory(prefix=ownership.SCRATCH, dir=kept.folder) as merged:
        result = job.merge(kept.parts(), Path(merged))
        move_into(Path(merged), folder, overwrite=overwrite, stale=_stale(job, folder))
    return result


def _stale(job: Job[Any], folder: Path) -> Iterable[str]:
    return job.stale(folder) if hasattr(job, "stale") else ()


def _files_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _files_in(item)


def run(
    job: Job[T],
    folder: PathLike,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> T:
    """Run `job`, put its outputs in `folder`, and return what its `merge` returns.

    While one process writes an output, another is refused with `FileExistsError`.

    Args:
        job: such as a `RunJob` or a `FindJob`. By default this process does its work.
        folder: gets the outputs. Finished ranges stay there until those are whole.
        workers: start a local Dask cluster of so many processes.
        scheduler: or use the cluster at this address.
        client: or this `distributed.Client`.
        resume: take up the finished ranges.
        overwrite: replace an earlier result.
        progress: show a bar.
    """
    folder = Path(folder)
    cluster = connect(workers, scheduler, client)
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"out must be a folder, but {folder} is a file")
    ranges = folder / f"{job.outputs[0]}.ranges"
    with ownership.command(), ExitStack() as stack:
        inputs = job.inputs_of(range(job.n_events)) if isinstance(job, Piecewise) else None
        ownership.protect(list(_files_in([job.identity, inputs])))
        stack.callback(locks.remove_if_empty, [ranges])
        stack.enter_context(locks.locked(ranges / "lock", folder / job.outputs[0]))
        earlier = existing_files(folder, _stale(job, folder))
        outputs = [folder / name for name in job.outputs]
        check_replaceable(*outputs, *earlier, overwrite=overwrite)
        kept = KeptRanges(ranges, job)
        kept.open(resume=resume, overwrite=overwrite)
        try:
            _process(job, kept, cluster, progress)
            result = _merge(job, kept, folder, overwrite)
        except BaseException as error:
            if (done := sum(map(len, kept.done))) and not isinstance(error, VoidResult):
                error.add_note(f"{done} events are kept in {kept.folder}: go on with --resume")
            else:
                kept.clear()
            raise
        kept.clear()
    return result
