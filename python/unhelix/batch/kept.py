"""The finished ranges of an unfinished job, on disk."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from itertools import zip_longest
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import unhelix
from unhelix.batch.job import Job, Part, Piecewise
from unhelix.errors import InputError
from unhelix.storage import modelfile
from unhelix.storage.ownership import SCRATCH

_KIND, _VERSION = "kept ranges", 2
_DIGEST = "unhelix.digest"


def _plain(value: Any) -> Any:
    """What stands in JSON for an input file, or for a numpy value."""
    if not isinstance(value, Path):
        return value.tolist()
    if not value.exists():
        return {"path": str(value.resolve())}
    status = value.stat()
    return {"path": str(value.resolve()), "size": status.st_size, "time": status.st_mtime_ns}


def _difference(kept: Any, now: Any, name: str = "") -> str | None:
    """Name the first value that differs between two JSON values."""
    if kept == now:
        return None
    inner: Iterator[str | None] = iter(())
    if isinstance(kept, dict) and isinstance(now, dict):
        inner = (_difference(kept.get(k), now.get(k), f"{name} {k}") for k in kept | now)
    elif isinstance(kept, list) and isinstance(now, list):
        pairs = enumerate(zip_longest(kept, now))
        inner = (_difference(a, b, f"{name} {i + 1}") for i, (a, b) in pairs)
    before, after = ("not set" if value is None else repr(value) for value in (kept, now))
    return next(filter(None, inner), f"{name.strip()} was {before} and is now {after}")


class KeptRanges:
    """A folder with the job's identity, and one whole file for each finished range.

    Each file carries a digest of that identity and of the range's own inputs, so that the work of
    another command, or on a file that has changed since, is never taken for this job's.
    """

    def __init__(self, folder: Path, job: Job[Any]) -> None:
        self.folder, self._job = folder, job
        self._manifest = folder / "job.json"
        identity = {"events": job.n_events, "unhelix": unhelix.__version__, **job.identity}
        if isinstance(job, Piecewise):
            del identity["events"]
        self._identity = json.loads(json.dumps(identity, default=_plain))
        self._hash = hashlib.sha256(json.dumps(self._identity, sort_keys=True).encode())
        self.done: list[range] = []

    def open(self, *, resume: bool, overwrite: bool) -> None:
        """Take over the sound ranges of the same job if `resume`, or else start with none."""
        found = self._on_disk()
        if found and resume:
            kept = modelfile.load(self._manifest, _KIND, _VERSION, lambda content, _: dict(content))
            if (release := kept.get("unhelix")) != unhelix.__version__:
                raise InputError(
                    f"{self.folder} was begun by unhelix {release}, whose results may differ from "
                    f"those of {unhelix.__version__}: finish it with that release, or pass "
                    "--overwrite in place of --resume to start again"
                )
            if change := _difference(kept, self._identity):
                raise InputError(f"cannot resume from {self.folder} with other settings: {change}")
            for events in found:
                free = not self.done or self.done[-1].stop <= events.start
                if free and self._load(events) is not None:
                    self.done.append(events)
                else:
                    self._path(events).unlink()
            return
        if found and not overwrite:
            raise FileExistsError(
                f"{self.folder} holds an unfinished run: pass --resume to go on with it, "
                "or --overwrite to start again"
            )
        self.clear()
        modelfile.save(self._manifest, _KIND, _VERSION, self._identity, provenance={})

    def missing(self) -> list[range]:
        """The stretches of events that no finished range covers."""
        done = sorted(self.done, key=attrgetter("start"))
        starts = [0, *(events.stop for events in done)]
        stops = [*(events.start for events in done), self._job.n_events]
        return [gap for gap in map(range, starts, stops) if gap]

    def store(self, events: range, part: Part) -> None:
        scratch = self._path(events).with_suffix(".partial")
        try:
            with scratch.open("wb") as file:
                np.savez(file, allow_pickle=False, **part, **{_DIGEST: self._digest(events)})
            scratch.replace(self._path(events))
        finally:
            scratch.unlink(missing_ok=True)
        self.done.append(events)

    def parts(self) -> Iterator[Part]:
        """The results of all events, in order. Raises `InputError` if any have been lost."""
        if gaps := self.missing():
            raise InputError(f"events {gaps[0][0]} to {gaps[0][-1]} were never processed")
        for events in sorted(self.done, key=attrgetter("start")):
            if (part := self._load(events)) is None:
                self.done = [each for each in self.done if self._load(each) is not None]
                raise InputError(
                    f"events {events[0]} to {events[-1]} must be redone: {self._path(events)} "
                    "was removed or damaged, or their input changed, during the run"
                )
            yield part

    def clear(self) -> None:
        """Remove what a job puts here, and nothing else."""
        for path in (*map(self._path, self._on_disk()), self._manifest):
            path.unlink(missing_ok=True)
        for path in self.folder.glob("[0-9]*-[0-9]*.partial"):
            path.unlink()
        for path in self.folder.glob(f"{SCRATCH}*"):
            shutil.rmtree(path)
        self.done = []

    def _path(self, events: range) -> Path:
        return self.folder / f"{events.start:09d}-{events.stop:09d}.npz"

    def _on_disk(self) -> list[range]:
        names = (re.fullmatch(r"(\d{9,})-(\d{9,})\.npz", p.name) for p in self.folder.glob("*"))
        found = (range(int(name[1]), int(name[2])) for name in names if name)
        return sorted(found, key=attrgetter("start"))

    def _digest(self, events: range) -> NDArray[np.uint8]:
        inputs = self._job.inputs_of(events) if isinstance(self._job, Piecewise) else None
        digest = self._hash.copy()
        digest.update(json.dumps([events.start, events.stop, inputs], default=_plain).encode())
        return np.frombuffer(digest.digest(), np.uint8)

    def _load(self, events: range) -> Part | None:
        """None for a file that is gone, fails its checksums, or is not of these inputs."""
        if events.stop > self._job.n_events:
            return None
        try:
            with self._path(events).open("rb") as stream, np.load(stream) as file:
                part = dict(file)
        except MemoryError:
            raise
        except Exception:  # damage can show anywhere in zipfile, or in numpy's parser of headers
            return None
        return part if np.array_equal(part.pop(_DIGEST, ()), self._digest(events)) else None
