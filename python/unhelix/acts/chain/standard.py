"""The standard chain, from collisions in the ODD to identified tracks, put together once."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import acts
import acts.arrow

from unhelix.acts.chain.clock import StageClock, TimedSequencer
from unhelix.acts.chain.readout import Event, EventReader, addTrackTable
from unhelix.acts.chain.sequencer import makeSequencer
from unhelix.acts.chain.simulation import addSimulation
from unhelix.acts.chain.truth import Truth, TruthReader
from unhelix.acts.geometry.odd import getOpenDataDetector
from unhelix.acts.geometry.provider import fieldProvider
from unhelix.acts.geometry.tracker import buildDetector
from unhelix.acts.settings import ChainSettings
from unhelix.acts.sources.events import EventSource
from unhelix.acts.stages.handles import FunctionStage, readHandle, tableColumns
from unhelix.acts.stages.identified import addIdentifiedFit
from unhelix.acts.stages.seeding import addHelixSeeding
from unhelix.acts.stages.stock import LEAST_ON_TRACK, addStockSeeding, addTrackFinding
from unhelix.acts.stages.tracking import addHelixTracking
from unhelix.acts.stages.vertexing import addHelixVertexing

#: With the filter on, the keys of the tracks that it leaves start with this.
FILTERED = "filtered_"
#: ACTS logs single particles that it gives up on as errors, though they only count as inefficiency,
#: and logs every exception before it passes it on.
QUIET = acts.logging.MAX


class Chain:
    """The detector and an event source, built once, and the stages that `settings` ask for.

    `trapFpes` is as for `makeSequencer`. It is off here, lest an underflow end a long run.

    | Field of an event | Holds |
    |---|---|
    | `number`, `hepmc_number`, `weight` | Which event it is |
    | `tracks`, `particles` | The columns of those trees, less `track_id`, `truth_*` and `found` |
    | `track_offsets`, `track_measurements` | Each track's measurements, outliers included |
    | `points` | `x, y, z, particle, measurement` of the seeder's space points |
    | `candidates` | The seeder's result |
    | `collisions`, `decays` | The vertices |
    | `filter`, `unfiltered` | The filter's decisions, and the event without it |
    """

    def __init__(self, settings: ChainSettings | None = None, *, trapFpes: bool = False) -> None:
        self.settings, self.trapFpes = settings or ChainSettings(), trapFpes
        tracker = self.settings.tracker
        self.source = EventSource(self.settings, self.settings.acceptance.max_eta)
        built = getOpenDataDetector() if self.settings.in_odd else buildDetector(tracker)
        self.geometry = built.trackingGeometry()
        self._field_in_z = tracker.field * acts.UnitConstants.T
        self.field = fieldProvider(tracker, self.geometry)

    def run(self, events: int | range, sink: Callable[[Event], object]) -> dict[str, float]:
        """Hand each of these events to `sink`, and return the CPU seconds of each stage.

        With several threads the events come in any order, but one at a time.
        """
        s = self._sequencer(events)
        clock = self._addStages(s, sink, container=False)
        s.runOnce()
        return clock.seconds

    def simulate(
        self,
        events: int | range,
        sink: Callable[[int, Truth], object],
        *,
        interactions: bool = True,
    ) -> None:
        """Hand the number and the truth of each event to `sink`, with no reconstruction."""
        s = self._sequencer(events)
        addSimulation(s, self.geometry, self.field, self.source, interactions=interactions)
        lock = threading.Lock()

        def hand_over(context: Any) -> None:
            with lock:
                sink(context.eventNumber, truth(context))

        stage = FunctionStage("read-out", hand_over)
        truth = TruthReader(stage, s)
        s.addAlgorithm(stage)
        s.runOnce()

    def addTo(self, s: Any, sink: Callable[[Event], object] | None = None) -> StageClock:
        """Add the whole chain to an empty sequencer; stages of your own may follow.

        They find ACTS's track container under the key "tracks".
        """
        return self._addStages(s, sink, container=True)

    def _addStages(
        self, s: Any, sink: Callable[[Event], object] | None, *, container: bool
    ) -> StageClock:
        clock = StageClock()
        addSimulation(s, self.geometry, self.field, self.source, clock=clock)
        timed = TimedSequencer(s, clock)
        prefixes = [""]
        if self.settings.filter:
            from unhelix.acts.stages.cluster_filter import addClusterFilter

            addClusterFilter(
                timed,
                self.geometry,
                self.field,
                signalEfficiency=self.settings.filter_efficiency,
                models=self.settings.filter_models,
                seed=self.settings.seed,
                outputSubset=f"{FILTERED}measurement_subset",
            )
            prefixes = [FILTERED, ""] if sink else [FILTERED]
        for prefix in prefixes:
            tracks = self._addTracking(timed, prefix, container)
            if sink and self.settings.tracking == "ckf":
                addTrackTable(timed, prefix)
                clock.mark(s, "read-out")
            if self.settings.pid:
                tracks = self._addPid(timed, prefix, tracks)
            if self.settings.vertices:
                self._addVertexing(timed, prefix, tracks)
            timed.label = "unfiltered "
        if sink:
            self._addReadout(s, clock, prefixes, sink)
        return clock

    def _sequencer(self, events: int | range) -> Any:
        threads = self.settings.threads
        return makeSequencer(events, numThreads=threads, logLevel=QUIET, trapFpes=self.trapFpes)

    def _addTracking(self, s: Any, prefix: str, container: bool) -> dict[str, str]:
        """Returns the keys of the tracks, as `addDedxPid` names them but without the prefix."""
        settings, detector = self.settings, (self.geometry, self.field)
        common: dict[str, Any] = {"minPt": settings.min_pt, "prefix": prefix}
        finder = {name: getattr(settings, name) for name in ("displaced", "method", "max_t0")}
        if settings.tracking == "fast":
            common["outputTracks"] = f"{prefix}tracks" if container else None
            addHelixTracking(s, self.geometry, self.field, **finder, **common)
            keys = {"tracks": "helix_tracks", "spacePoints": "spacepoints"}
        else:
            if settings.seeder == "helix":
                addHelixSeeding(s, self.geometry, self.field, electrons=True, **finder, **common)
            else:
                addStockSeeding(s, *detector, fieldInZ=self._field_in_z, **common)
            filtered = settings.filter  # for both sides of the comparison
            least, _ = settings.acceptance
            common["minMeasurements"] = min(LEAST_ON_TRACK, max(least - 1, 3))
            addTrackFinding(s, *detector, displaced=settings.displaced, filtered=filtered, **common)
            keys = {"tracks": "ambi_tracks"}
        return keys

    def _addPid(self, s: Any, prefix: str, tracks: dict[str, str]) -> dict[str, str]:
        """Returns the keys of the tracks that later stages are to read."""
        from unhelix.acts.stages.pid import addDedxPid

        keys = tracks | {"outputPid": "dedx_pid"}
        named: dict[str, Any] = {name: prefix + key for name, key in keys.items()}
        addDedxPid(s, self.geometry, self.field, seed=self.settings.seed, **named)
        if self.settings.tracking != "fast":
            return tracks
        addIdentifiedFit(s, pid=named["outputPid"], outputTable=f"{prefix}identified_tracks")
        return tracks | {"tracks": "identified_tracks"}

    def _addVertexing(self, s: Any, prefix: str, tracks: dict[str, str]) -> None:
        keys: dict[str, Any] = {name: prefix + key for name, key in tracks.items()}
        keys |= {"decays": self.settings.displaced, "minPt": self.settings.min_pt}
        keys["beam_width"] = self.source.beam_width
        addHelixVertexing(s, self.geometry, self.field, prefix=prefix, **keys)

    def _addReadout(
        self, s: Any, clock: StageClock, prefixes: list[str], sink: Callable[[Event], object]
    ) -> None:
        events: dict[int, Event] = {}
        lock = threading.Lock()

        def read(context: Any) -> None:
            truth = truth_reader(context)
            event, *unfiltered = (reader(context, truth) for reader in readers)
            if unfiltered:
                table = decisions(context.eventStore).as_table()
                event = replace(event, filter=tableColumns(table), unfiltered=unfiltered[0])
            events[context.eventNumber] = event

        def hand_over(context: Any) -> None:
            with lock:
                sink(events.pop(context.eventNumber))

        stage = FunctionStage("read-out", read)
        truth_reader = TruthReader(stage, s)
        readers = [EventReader(stage, s, self.settings, prefix) for prefix in prefixes]
        if self.settings.filter:
            decisions = readHandle(stage, acts.arrow.ArrowTable, "cluster_filter")
        s.addAlgorithm(stage)
        clock.mark(s, "read-out")
        s.addAlgorithm(FunctionStage("validation", hand_over))
        clock.mark(s, "validation")
