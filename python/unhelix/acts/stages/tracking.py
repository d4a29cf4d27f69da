"""Whole fitted tracks straight from the measurements, in place of seeding and the CKF."""

from typing import Any

import acts
import acts.examples

from unhelix.acts.stages.container import FastTracks, TrackContainerStage
from unhelix.acts.stages.finder import Finder, addFinder, makeSeeder
from unhelix.acts.stages.fitters import fitterStages
from unhelix.acts.stages.followers import followersOf
from unhelix.acts.stages.notes import notesOf
from unhelix.detectors.model import Detector
from unhelix.seeding.settings import SeederSettings


def addHelixTracking(
    s: Any,
    trackingGeometry: Any,
    field: Any,
    *,
    minPt: float = SeederSettings.min_pt,
    minProbability: float = SeederSettings.min_probability,
    displaced: bool = False,
    method: str = SeederSettings.method,
    outputTracks: str | None = None,
    states: bool = False,
    detector: Detector | None = None,
    spacePoints: str | None = None,
    particleHypothesis: Any = acts.ParticleHypothesis.pion,
    prefix: str = "",
    logLevel: Any = None,
    **settings: Any,
) -> Any:
    """Space points on all layers, then fitted tracks in the table `<prefix>helix_tracks`.

    Args:
        outputTracks: the key under which to write ACTS's track container too, as ACTS's later
            stages need; they expect "tracks". Its rows are the table's.
        states: give those tracks the states of ACTS's Kalman filter, with their residuals and
            material, at about the cost of the CKF. It comes on by itself when one of ACTS's
            stages that read states is added, such as `RefittingAlgorithm`.
        particleHypothesis: gives the fit its mass.

    The other arguments, and the result, are those of `addHelixSeeding`.
    """
    cuts: dict[str, Any] = {
        "min_pt": minPt,
        "min_probability": minProbability,
        "displaced": displaced,
    }
    cuts |= {"method": method, **settings}
    seeder = makeSeeder(trackingGeometry, field, detector, **cuts)
    level = acts.examples.defaultLogging(s, logLevel)()
    keys = f"{prefix}helix_tracks", f"{prefix}helix_track_seeds"
    finder = Finder("helix tracking", seeder, *keys, level, particleHypothesis)
    spacePoints, native = addFinder(
        s, trackingGeometry, finder, spacePoints, prefix, stereo=True, outputTracks=outputTracks
    )
    fast = notesOf(s).fastTracks = FastTracks(seeder, particleHypothesis, spacePoints, *keys)
    if outputTracks is None:
        return s
    if native is None:
        fast.linked(s, trackingGeometry, level)
    container = TrackContainerStage(fast, outputTracks, level, native=native)
    s.addAlgorithm(container)

    def giveStates() -> None:
        if not container.fitters:
            linked, fitted = container.linked(), f"{fast.table}_states"
            container.takeStates(fitterStages(linked, trackingGeometry, field, "kf", fitted, level))

    if states:
        giveStates()
    followersOf(s).follow(outputTracks, giveStates)
    return s
