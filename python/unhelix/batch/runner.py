"""Run a job range by range, and merge what the ranges gave."""

import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import unhelix
from unhelix.batch.cluster import connect
from unhelix.batch.job import Job
from unhelix.batch.kept import KeptRanges
from unhelix.batch.tasks import count_workers, process_on
from unhelix.output import PathLike, refuse_existing, staged_folder

T = TypeVar("T")


def split(stretches: list[range], most: int, workers: int = 1) -> list[range]:
    """Cut into ranges of at most `most` events, which shrink so that workers end together."""
    ranges = []
    left = sum(map(len, stretches))
    for rest in stretches:
        while rest:
            size = most if workers == 1 else min(most, math.ceil(left / (2 * workers)))
            ranges.append(rest[:size])
            left -= len(rest[:size])
            rest = rest[size:]
    return ranges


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


def _merge(job: Job[T], kept: KeptRanges, folder: Path, overwrite: bool) -> T:
    # Merging among the kept ranges leaves nothing in `folder` even if the process is killed.
    with tempfile.TemporaryDirectory(dir=kept.folder) as merged:
        result = job.merge(kept.parts(), Path(merged))
        with staged_folder(folder, overwrite=overwrite) as staged:
            for entry in Path(merged).iterdir():
                entry.rename(staged / entry.name)
    return result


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

    The work is done in this process, unless one of these is given: `workers`, for a local Dask
    cluster of so many processes; the address of a `scheduler`; or a `distributed.Client`.
    Finished ranges stay in `folder` until the outputs are whole, and `resume` takes them up.
    """
    folder = Path(folder)
    cluster = connect(workers, scheduler, client)
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"out must be a folder, but {folder} is a file")
    refuse_existing(*(folder / name for name in job.outputs), overwrite=overwrite)
    is_new = not folder.exists()
    kept = KeptRanges(folder / f"{job.outputs[0]}.ranges")
    identity = {"events": job.n_events, "unhelix": unhelix.__version__, **job.identity}
    kept.open(identity, resume=resume, overwrite=overwrite)
    try:
        missing = kept.missing(job.n_events)
        done = job.n_events - sum(map(len, missing))
        with _progress(progress, done, job.n_events) as tick:
            if cluster is None:
                for events in split(missing, job.range_size):
                    kept.store(events, job.process(events, tick))
            elif missing:
                with cluster as connected:
                    ranges = split(missing, job.range_size, count_workers(connected))
                    for events, part in process_on(connected, job, ranges):
                        kept.store(events, part)
                        tick(len(events))
        result = _merge(job, kept, folder, overwrite)
    except BaseException as error:
        if done := sum(map(len, kept.finished())):
            error.add_note(f"{done} events are kept in {kept.folder}: go on with --resume")
        else:
            kept.remove()
            if is_new:
                with suppress(OSError):
                    folder.rmdir()
        raise
    kept.remove()
    return result
