"""Gives ACTS's stages that follow ours what they need, and spends nothing where none does.

Truth matching takes longer than finding the tracks, and needs truth, which real data lacks; track
states take a Kalman filter; further seeds would double the tracks of a CKF that skips none. So each
is made only when its reader is added. A sequencer tells nobody of its stages, hence the wrapping of
its methods.
"""

from collections.abc import Callable
from itertools import count
from typing import Any

import acts.examples

from unhelix.acts.stages.notes import sequencerOf

#: ACTS's stages that read no more of a track's states than which measurements they hold. Any other
#: stage with `inputTracks` is given full states, since that is slow but never wrong.
READ_NO_STATES = frozenset(
    {
        "ArrowTrackOutputConverter",
        "CsvTrackParameterWriter",
        "CsvTrackWriter",
        "GreedyAmbiguityResolutionAlgorithm",
        "MeasurementFilterAlgorithm",
        "PythonPatternRecognitionPerformanceWriter",
        "PythonTrackParameterPerformanceWriter",
        "RootPatternRecognitionPerformanceWriter",
        "RootTrackFinderNTupleWriter",
        "RootVertexNTupleWriter",
        "TrackSelectorAlgorithm",
        "TrackTruthMatcher",
        "TracksToParameters",
        "TruthVertexFinder",
        "VertexTruthMatcher",
    }
)
_MATCHINGS = ("TrackParticleMatching", "ParticleTrackMatching")
#: The settings of the matcher that `addCKFTracks` adds.
_MATCHER = {
    "inputParticles": "particles",
    "inputMeasurementParticlesMap": "measurement_particles_map",
    "doubleMatching": True,
    "matchingRatio": 0.5,
}


class Followers:
    """Watches what is added to a sequencer."""

    def __init__(self, s: Any) -> None:
        #: The keys of our tracks, and of selections of them; and what gives those their states.
        self._ours: dict[str, Callable[[], object]] = {}
        self._sources: dict[str, str] = {}  #: the key that each alias now stands for
        self._matched: dict[str, str] = {}  #: the tracks that each truth matching describes
        self._matchers: dict[str, dict[str, Any]] = {}  #: by tracks: their last matcher's settings
        self._retries: dict[str, Callable[[Any], object]] = {}  #: by the key of the parameters
        self._offers: dict[str, Callable[[], object]] = {}  #: by the key of the table
        self._numbers = count()
        self.writers: dict[str, Any] = {}  #: the configuration of the stage behind each container
        self._s, self._add, self._alias = s, s.addAlgorithm, s.addWhiteboardAlias
        s.addAlgorithm, s.addWriter = self._watched(s.addAlgorithm), self._watched(s.addWriter)
        s.addWhiteboardAlias = self._addAlias

    def follow(self, tracks: str, giveStates: Callable[[], object] = lambda: None) -> None:
        """Serve the stages that read this container from now on."""
        self._ours[tracks] = giveStates

    def beforeDeduplication(self, parameters: str, addStages: Callable[[Any], object]) -> None:
        """Call `addStages(s)` before a CKF that starts from these and skips duplicate seeds."""
        self._retries[parameters] = addStages

    def offer(self, table: str, addStages: Callable[[], object]) -> None:
        """Call `addStages()` before the first `readHandle` or writer of this table."""
        self._offers[table] = addStages

    def _source(self, key: str) -> str:
        return self._sources.get(key, key)

    def _addAlias(self, aliasName: str, objectName: str) -> None:
        self._sources[aliasName] = self._source(objectName)
        self._alias(aliasName, objectName)

    def _watched(self, add: Callable[[Any], None]) -> Callable[[Any], None]:
        def watched(stage: Any) -> None:
            config: Any = getattr(stage, "config", None)
            for key in (*getattr(stage, "keysRead", ()), *getattr(config, "collections", ())):
                if key in self._offers:
                    self._offers.pop(key)()
            if getattr(config, "seedDeduplication", False):
                start = config.inputInitialTrackParameters
                if start in self._retries and start not in self._sources:
                    self._retries[start](self._s)
            tracks = self._source(getattr(config, "inputTracks", ""))
            if tracks in self._ours:
                self._serve(type(stage).__name__, config, tracks)
            add(stage)
            if isinstance(stage, acts.examples.TrackTruthMatcher):
                self._matchers[tracks] = {name: getattr(config, name) for name in _MATCHER}
                for kind in _MATCHINGS:
                    self._matched[getattr(config, f"output{kind}")] = tracks
            self.writers[getattr(config, "outputTracks", "")] = config

        return watched

    def _serve(self, kind: str, config: Any, tracks: str) -> None:
        if kind not in READ_NO_STATES:
            self._ours[tracks]()
        if selected := getattr(config, "outputTracks", ""):
            self._ours[selected] = self._ours[tracks]
        keys = {name: getattr(config, f"input{name}", "") for name in _MATCHINGS}
        keys = {name: key for name, key in keys.items() if key}
        if any(self._matched.get(self._source(key)) != tracks for key in keys.values()):
            self._match(tracks, keys)

    def _match(self, tracks: str, keys: dict[str, str]) -> None:
        """Make these keys describe these tracks.

        An alias takes the object that was written last, so going back to earlier tracks needs a
        new matcher too. It has the settings of their last one, or of the last one for these keys.
        """
        before = self._matched.get(self._source(next(iter(keys.values()))), "")
        settings = self._matchers.get(tracks) or self._matchers.get(before, _MATCHER)
        number = next(self._numbers)
        outputs = {f"output{kind}": f"{tracks}_{kind}_{number}" for kind in _MATCHINGS}
        level = self._s.config.logLevel
        self._s.addAlgorithm(
            acts.examples.TrackTruthMatcher(level=level, inputTracks=tracks, **settings, **outputs)
        )
        for kind, key in keys.items():
            self._addAlias(key, outputs[f"output{kind}"])


def followersOf(s: Any) -> Followers:
    """The one that watches this sequencer."""
    s = sequencerOf(s)
    if "_unhelixFollowers" not in vars(s):
        s._unhelixFollowers = Followers(s)
    return s._unhelixFollowers
