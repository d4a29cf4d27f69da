"""Helix seeding in an ACTS sequencer."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import acts
import acts.examples

from unhelix.acts.geometry.layers import detectorFromGeometry
from unhelix.acts.stages.finder import Finder, addFinder, makeSeeder
from unhelix.acts.stages.followers import followersOf
from unhelix.acts.stages.retries import addRetries
from unhelix.acts.stages.stock import helixSeedUncertainty
from unhelix.detectors.model import Detector
from unhelix.errors import InputError
from unhelix.seeding.seeder import Seeder
from unhelix.seeding.settings import SeederSettings


def seedFinder(seeder: Seeder, outputSeeds: str, level: Any) -> Finder:
    """Writes one three-point seed for each candidate, and the whole candidates as a table."""
    table = outputSeeds.removesuffix("seeds") + "helix_candidates"
    return Finder("helix seeding", seeder, table, outputSeeds, level)


def helixSeeder(
    s: Any,
    spacePoints: str,
    outputSeeds: str,
    trackingGeometry: Any,
    logLevel: Any,
    config: Mapping[str, Any],
    **unused: Any,
) -> str:
    """The `customSeeder` of ACTS's `addSeeding`, with `SeedingAlgorithm.PythonCallable`.

    `customSeederConfig` holds the arguments of `Seeder`. It needs `field`, in tesla, because
    `addSeeding` does not pass the field on.
    """
    if config.get("field") is None:
        raise InputError('customSeederConfig needs the field in tesla, such as {"field": 2.0}')
    settings = dict(config)
    detector = settings.pop("detector", None) or detectorFromGeometry(trackingGeometry)
    finder = seedFinder(Seeder(detector, **settings), outputSeeds, logLevel)
    addFinder(s, trackingGeometry, finder, spacePoints, "", stereo=True)
    return outputSeeds


def addHelixSeeding(
    s: Any,
    trackingGeometry: Any,
    field: Any,
    *,
    minPt: float = SeederSettings.min_pt,
    minProbability: float = SeederSettings.min_probability,
    displaced: bool = False,
    method: str = SeederSettings.method,
    electrons: bool = False,
    detector: Detector | None = None,
    spacePoints: str | None = None,
    particleHypothesis: Any = acts.ParticleHypothesis.pion,
    prefix: str = "",
    logLevel: Any = None,
    **settings: Any,
) -> Any:
    """Space points, helix seeds and their parameters, under the keys that `addCKFTracks` reads.

    A CKF with `seedDeduplication` also gets each candidate's other hits, and a second seed to
    fall back on.

    Args:
        s: the sequencer.
        trackingGeometry: any Gen1 or Gen3 tracker of cylinders and discs.
        field: ACTS's field provider.
        minPt: the least pT, in GeV.
        minProbability: keep the tracks that are at least this likely to be one particle's.
        displaced: also find tracks that start far from the beam.
        method: where the finder's seeds come from: "triplets" of hits, or the paper's "scan".
        electrons: let the CKF try the candidates that it has lost once more, as electrons.
        detector: the layers and matter, if not as `detectorFromGeometry` reads them.
        spacePoints: the key of the points. By default they are made here, from pixels and short
            strips, and from stereo strips too if `displaced`.
        particleHypothesis: that of the CKF's tracks.
        prefix: goes before every key.
        logLevel: by default the sequencer's.
        settings: further fields of `SeederSettings`.

    Returns:
        The sequencer.
    """
    cuts: dict[str, Any] = {
        "min_pt": minPt,
        "min_probability": minProbability,
        "displaced": displaced,
    }
    cuts |= {"method": method, **settings}
    seeder = makeSeeder(trackingGeometry, field, detector, **cuts)
    if not seeder.field:
        raise InputError(
            "ACTS estimates a seed's momentum in a field: use addHelixTracking without"
        )
    level = acts.examples.defaultLogging(s, logLevel)()
    finder = seedFinder(seeder, f"{prefix}seeds", level)
    spacePoints, _ = addFinder(s, trackingGeometry, finder, spacePoints, prefix, stereo=displaced)

    def estimation(seeds: str, outputs: str) -> Any:
        return acts.examples.TrackParamsEstimationAlgorithm(
            level=level,
            inputSeeds=seeds,
            outputTrackParameters=f"{outputs}estimatedparameters",
            outputSeeds=f"{outputs}estimatedseeds",
            trackingGeometry=trackingGeometry,
            magneticField=field,
            bFieldMin=0.01 * acts.UnitConstants.T,  # its default drops every seed below 0.1 T
            particleHypothesis=particleHypothesis,
            **helixSeedUncertainty(seeder.settings.min_pt),
        )

    s.addAlgorithm(estimation(f"{prefix}seeds", prefix))
    options = {"hypothesis": particleHypothesis, "electrons": electrons, "level": level}
    retries = partial(addRetries, spacePoints=spacePoints, estimation=estimation, prefix=prefix)
    if acts.__version__[0] >= 48:  # an earlier CKF takes only three points in a seed
        followersOf(s).beforeDeduplication(
            f"{prefix}estimatedparameters", partial(retries, **options)
        )
    return s
