"""Run several ways of finding tracks on the same events, and keep what each found and cost."""

import ctypes
import platform
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import acts
import acts.arrow
import acts.examples
import numpy as np

from benchmarks.seeding.contest.samples import Fatras, Geant4, Points, Tracker
from benchmarks.timing import timed
from unhelix import Seeder
from unhelix.acts.chain.clock import StageClock, TimedSequencer
from unhelix.acts.chain.readout import addTrackTable, fittedTracks, kalmanTracks
from unhelix.acts.chain.truth import Truth, TruthReader
from unhelix.acts.stages.handles import Columns, FunctionStage, readHandle
from unhelix.acts.stages.spacepoints import coordinates, measurementIndices
from unhelix.acts.tables import readCandidates
from unhelix.seeding.candidates import Candidates


@dataclass(frozen=True)
class Entrant:
    """`add(s, tracker, prefix)` adds stages that write the usual keys under `prefix`."""

    name: str
    add: Callable[[Any, Tracker, str], object]
    #: The key that holds its seeds: ACTS's "seeds", or our "helix_candidates" or "helix_tracks".
    output: str = "seeds"
    ckf: bool = False
    after: "Entrant | None" = None  #: for a second pass, the first, which must be in the race too

    @property
    def prefix(self) -> str:
        return f"{self.name}/"


@dataclass(frozen=True)
class Found:
    """One pass over one event."""

    offsets: Any
    hits: Any  #: of the seeds, as indices into the space points
    points: Points
    candidates: Candidates | None = None  #: None for seeds, which need only be pure
    tracks: Columns | None = None


@dataclass
class Result:
    found: list[list[Found]] = field(default_factory=list)  #: by event, then by pass
    ms: Counter[str] = field(default_factory=Counter)  #: CPU time an event, by stage


class _Reader:
    def __init__(self, stage: Any, s: Any, entrant: Entrant) -> None:
        table, prefix, self.output = acts.arrow.ArrowTable, entrant.prefix, entrant.output
        kinds = {"spacepoints": acts.SpacePointContainer}
        kinds[self.output] = acts.SeedContainer if self.output == "seeds" else table
        if entrant.ckf:
            addTrackTable(s, prefix, "ckf")
            kinds |= {"ckf_tracks": acts.examples.ConstTrackContainer, "track_table": table}
        self.handles = {key: readHandle(stage, kind, prefix + key) for key, kind in kinds.items()}

    def __call__(self, context: Any, truth: Truth, particles: Columns) -> Found:
        board = {key: handle(context.eventStore) for key, handle in self.handles.items()}
        links, candidates, tracks = measurementIndices(board["spacepoints"]), None, None
        if self.output == "seeds":
            seeds = [list(seed.spacePointIndices) for seed in board["seeds"]]
            offsets = np.cumsum([0, *map(len, seeds)])
            hits = np.fromiter(chain.from_iterable(seeds), np.int64)
        else:
            candidates = readCandidates(board[self.output])
            offsets, hits = candidates.offsets, candidates.hits
            if self.output == "helix_tracks":
                tracks = fittedTracks(candidates, links, truth)[0]
        if "ckf_tracks" in board:
            tracks = kalmanTracks(board["ckf_tracks"], board["track_table"].as_table())[0]
        xyz = np.array(coordinates(board["spacepoints"]))
        points = Points(xyz, truth.particle_of(links), particles)
        return Found(offsets, hits, points, candidates, tracks)


class _Timed(TimedSequencer):
    """Times ACTS's part of our track container apart from ours, which holds the GIL."""

    def addAlgorithm(self, algorithm: Any) -> None:
        super().addAlgorithm(algorithm)
        if getattr(getattr(algorithm, "config", None), "outputTracks", "").endswith("_links"):
            self._clock.mark(self.sequencer, self.label + "bare tracks")


def keep_freed_memory() -> None:
    """Tell glibc not to hand memory back, so that no stage's time is that of fetching pages.

    Otherwise GBTS takes up to half as long again, depending on its place in the sequencer.
    """
    trim_threshold, mmap_max = -1, -4  # the numbers of these options in malloc.h
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_max, 0)


def race(sample: Fatras | Geant4, events: int, entrants: Sequence[Entrant]) -> dict[str, Result]:
    """Run all entrants in one single-threaded sequencer, after one more event to warm up."""
    s, clock = sample.sequencer(events), StageClock()
    warm_up: dict[str, float] = {}
    clocked = _Timed(s, clock)
    results = {entrant.name: Result() for entrant in entrants}
    for entrant in entrants:
        clocked.label = entrant.prefix
        if not entrant.after:
            s.addWhiteboardAlias(f"{entrant.prefix}measurement_subset", "measurement_subset")
        entrant.add(clocked, sample.tracker, entrant.prefix)

    def read(context: Any) -> None:
        if context.eventNumber == 0:
            warm_up.update(clock.seconds)
            return
        truth = truth_reader(context)
        particles = sample.describe(context.eventNumber - 1, truth.particles)
        for entrant, reader in zip(entrants, readers, strict=True):
            earlier = results[entrant.after.name].found[-1] if entrant.after else []
            results[entrant.name].found.append([*earlier, reader(context, truth, particles)])

    stage = FunctionStage("read-out", read)
    truth_reader = TruthReader(stage, s)
    readers = [_Reader(stage, s, entrant) for entrant in entrants]
    s.addAlgorithm(stage)
    s.runOnce()
    for label, seconds in clock.seconds.items():
        name, stage_name = label.split("/", 1)
        results[name].ms[stage_name] = 1000 * (seconds - warm_up[label]) / events
    for entrant in entrants:
        if entrant.after:
            results[entrant.name].ms += results[entrant.after.name].ms
    return results


def search(seeder: Seeder, events: Sequence[Points], mass: float | None = None) -> Result:
    """Our seeder alone, on arrays."""
    result = Result()
    seeder.search(*events[0].xyz)  # to warm up
    for event in events:
        found, seconds = timed(lambda xyz: seeder.search(*xyz, mass=mass), event.xyz)
        result.found.append([Found(found.offsets, found.hits, event, found)])
        result.ms["helix seeding"] += 1000 * seconds / len(events)
    return result
