"""The main job: simulate and reconstruct events in the ODD, and write what came of it."""

import dataclasses
import hashlib
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unhelix.acts.settings import ChainSettings
from unhelix.acts.sources.events import drawn_collisions
from unhelix.acts.sources.hepmc import HepMCFile
from unhelix.errors import InputError
from unhelix.io.tracks import under, write_tracks
from unhelix.settings import Settings, setting
from unhelix.storage.modelfile import read_stamp, stamp
from unhelix.storage.output import write_summary
from unhelix.studies.run import output, report, resources
from unhelix.validation import Histograms
from unhelix.validation.report import write_report
from unhelix.validation.weighted import EventLog, WeightedHistograms

if TYPE_CHECKING:
    from unhelix.acts.chain.readout import Event
    from unhelix.acts.chain.standard import Chain

Arrays = Mapping[str, NDArray[Any]]

VERSION = 1
OUTPUTS = ("tracks.root", "histograms.root", "report.html", "summary.json")
DEFAULT_EVENTS = 10
#: Pile-up collisions that a worker makes for the others in one go: about a second's work.
SHARE_SIZE = 250


@dataclass(frozen=True)
class RunOptions(Settings):
    events: int | None = setting(
        None, f"events (default: {DEFAULT_EVENTS}, or all of a HepMC3 file)", within=(1, 10**8)
    )
    write_hits: bool = setting(False, "also write the hits and particles, for unhelix find")


def _count_events(events: int | None, hepmc: str | None) -> int:
    if hepmc is None:
        return int(events or DEFAULT_EVENTS)
    available = len(HepMCFile(hepmc))
    if (events or 1) > available:
        raise InputError(f"events must not exceed the {available} in {hepmc}, got {events or 1}")
    return int(events or available)


class RunJob:
    """What `unhelix run` does, for `unhelix.batch.run`, which returns the summary.

    The keywords are the fields of `ChainSettings`: `RunJob(100, pileup=60, tracking="ckf")`.
    `write_hits` adds the files that `unhelix find` reads.
    """

    def __init__(
        self, events: int | None = None, write_hits: bool = False, **settings: Any
    ) -> None:
        self.write_hits = RunOptions(events, write_hits).write_hits
        self.outputs = OUTPUTS + output.HIT_FILES * self.write_hits
        for name in ("hepmc", "filter_models"):  # workers may have another working directory
            if settings.get(name) is not None:
                settings[name] = str(Path(settings[name]).absolute())
        self.settings = ChainSettings(**settings)
        self.n_events = _count_events(events, self.settings.hepmc)
        self.range_size = resources.range_size(self.settings, self.n_events)
        self._shared_seconds = Counter[str]()

    def spread(self) -> int | None:
        """Fit the job to this machine: set its threads, and return the local workers to start."""
        workers, threads = resources.fitted(self.settings, self.n_events)
        self.settings = dataclasses.replace(self.settings, threads=threads)
        self.range_size = resources.range_size(self.settings, self.n_events)
        return workers

    def stale(self, folder: Path) -> tuple[str, ...]:
        """An earlier run's hits. A user's own files may have the same common names."""
        return tuple(name for name in output.HIT_FILES if read_stamp(folder / name))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_chain"}

    @property
    def _all_settings(self) -> dict[str, Any]:
        resolved: dict[str, Any] = {"pileup": self.settings.n_pileup, "llp": self.settings.llp_kind}
        resolved["field"] = self.settings.tesla
        return {"events": self.n_events} | dataclasses.asdict(self.settings) | resolved

    @property
    def identity(self) -> dict[str, Any]:
        hepmc, models = self.settings.hepmc, self.settings.filter_models
        identity = self._all_settings | {
            "write_hits": self.write_hits,
            "hepmc": hepmc and Path(hepmc),
            "filter_models": models and sorted(Path(models).glob("*.json")),
        }
        del identity["threads"], identity["field_map"]
        # By content, so that an edited detector file is another run.
        content = dataclasses.astuple(dataclasses.replace(self.settings.tracker, sensors=None))
        identity["detector"] = hashlib.sha256(repr(content).encode()).hexdigest()[:16]
        return identity

    @cached_property
    def _chain(self) -> "Chain":
        from unhelix.acts import Chain

        return Chain(self.settings)

    def shares(self, ranges: Sequence[range]) -> list[list[int]]:
        drawn = drawn_collisions(self.settings, chain.from_iterable(ranges))
        return [drawn[first : first + SHARE_SIZE] for first in range(0, len(drawn), SHARE_SIZE)]

    def make_share(self, share: list[int]) -> Arrays:
        collisions, seconds = self._chain.source.collisions(share)
        return collisions | _packed(seconds)

    def take_share(self, part: Arrays) -> None:
        self._chain.source.pool.add_arrays(part)
        self._shared_seconds.update(_seconds(part))

    def process(self, events: range, tick: Callable[[], object]) -> Arrays:
        done: list[Event] = []

        def keep(event: "Event") -> None:
            done.append(event)
            tick()

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*cap on work")  # the summary gives the total
            seconds = self._chain.run(events, keep)

        # Outside the sequencer, where a NaN in a histogram trips no floating-point trap.
        start = time.thread_time()
        done.sort(key=lambda event: event.number)
        histograms = Histograms()
        log = EventLog(histograms) if self.settings.hepmc else None  # only a file has weights
        for event in done:
            report.fill(histograms, event, self.settings)
            if log:
                log.end_event(event.weight)
        part = output.track_arrays(done, self.settings.seed) | histograms.to_arrays()
        if log:
            part |= log.to_arrays()
        if self.write_hits:
            part |= output.hit_arrays(done)
        if events.start == 0:
            part |= report.display_arrays(done[0])
        seconds["validation"] += time.thread_time() - start
        # Every worker has taken every share, so one range alone answers for their time.
        spent = self._shared_seconds.copy() if events.start == 0 else Counter[str]()
        spent.update(seconds)
        return part | _packed(spent)

    def merge(self, parts: Iterator[Arrays], folder: Path) -> dict[str, Any]:
        tracks_file, histograms_file, report_file, summary_file = (folder / n for n in OUTPUTS)
        about = {"settings": self._all_settings, "versions": report.versions()}
        counts, weighted, seconds = Histograms(), WeightedHistograms(), Counter[str]()
        has_weights = False
        display: dict[str, NDArray[Any]] = {}
        if self.write_hits:
            parts = output.writing_hits(parts, folder, about)

        def tracks() -> Iterator[Arrays]:
            nonlocal has_weights
            for part in parts:
                counts.add_arrays(part)
                if self.settings.hepmc:
                    weighted.add_arrays(part)
                    has_weights |= bool((part["tracks.event.weight"] != 1).any())
                seconds.update(_seconds(part))
                display.update(under("display.", part))
                yield under("tracks.", part)

        write_tracks(tracks_file, tracks(), about, by_event=True)
        (weighted if has_weights else counts).write(histograms_file)
        histograms = weighted.normalised("events") if has_weights else counts

        summary = stamp("run summary", VERSION)
        summary |= report.summary(histograms, counts, seconds, self.settings)
        summary |= (report.weight_summary(weighted) if has_weights else {}) | about
        sections = report.sections(histograms, seconds, display, summary, self.settings)
        write_report(report_file, "unhelix run", sections)
        return write_summary(summary_file, summary)


def _packed(seconds: Mapping[str, float]) -> dict[str, NDArray[Any]]:
    return {"stages": np.array([*seconds]), "seconds": np.array([*seconds.values()])}


def _seconds(part: Arrays) -> dict[str, float]:
    return dict(zip(part["stages"].tolist(), part["seconds"].tolist(), strict=True))
