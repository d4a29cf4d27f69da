"""ACTS's own seeding and track finding, with the cuts that suit the ODD."""

from typing import Any

import acts
import acts.examples
from acts.examples import reconstruction as helpers

from unhelix.acts.geometry.configs import json_file
from unhelix.acts.geometry.odd import navigationGeometry
from unhelix.acts.geometry.tracker import builtDetectorOf
from unhelix.acts.stages.followers import followersOf
from unhelix.detectors.acceptance import acceptance
from unhelix.detectors.odd_layout import PIXELS, SHORT_STRIPS, odd

u = acts.UnitConstants

#: Wide enough that the seed's estimate does not pull the fit.
INITIAL_UNCERTAINTY: dict[str, Any] = {
    "initialSigmas": [1 * u.mm, 1 * u.mm, 1 * u.degree, 1 * u.degree, 0, 1 * u.ns],
    "initialSigmaQoverPt": 0.1 * u.e / u.GeV,
    "initialSigmaPtRel": 0.1,
    "initialVarInflation": [1.0] * 6,
}
LEAST_ON_TRACK = 7  # measurements
NO_WRITERS = {"writeTrackSummary": False, "writePerformance": False}
#: ACTS's stock selection for the ODD stops at the fourth pixel disc, at this |z| in mm.
STOCK_SEEDING_REACH = 1000.0


def helixSeedUncertainty(minPt: float) -> dict[str, Any]:
    """`INITIAL_UNCERTAINTY` for helix seeds, whose long lever arm gives a better direction.

    The CKF loses 0.6% of the tracks if it starts from a whole degree. The angles still have to be
    well above the scattering of the softest tracks, or the seed would pull their fit.
    """
    phi, theta = (min(max(degree_gev / minPt, 0.3), 1) * u.degree for degree_gev in (0.27, 0.12))
    return INITIAL_UNCERTAINTY | {"initialSigmas": [1 * u.mm, 1 * u.mm, phi, theta, 0, 1 * u.ns]}


def stockSeedingLayers() -> list[dict[str, int]]:
    """The pixel layers that ACTS's ODD scripts seed on, in the form of a selection file."""
    return [
        {"volume": layer.volume, "layer": layer.layer}
        for layer in odd().layers
        if layer.technology == "pixel" and abs(layer.z_min) < STOCK_SEEDING_REACH
    ]


def addStockSeeding(
    s: Any, trackingGeometry: Any, field: Any, *, minPt: float, fieldInZ: float, prefix: str = ""
) -> None:
    """ACTS's triplet seeding with its default cuts."""
    with json_file(stockSeedingLayers()) as selection:
        helpers.addSeeding(
            s,
            trackingGeometry,
            field,
            geoSelectionConfigFile=selection,
            seedFinderConfigArg=helpers.SeedFinderConfigArg(minPt=minPt),
            seedFinderOptionsArg=helpers.SeedFinderOptionsArg(bFieldInZ=abs(fieldInZ)),
            prefix=prefix,
            **INITIAL_UNCERTAINTY,
        )


def addTrackFinding(
    s: Any,
    trackingGeometry: Any,
    field: Any,
    *,
    minPt: float = 0.0,
    displaced: bool = False,
    filtered: bool = False,
    minMeasurements: int = LEAST_ON_TRACK,
    prefix: str = "",
) -> None:
    """The CKF and ambiguity resolution, each with ACTS's truth matching; writes `<prefix>tracks`.

    The cuts are those of ACTS's own ODD script: chi2 below 15 for a measurement and 25 for an
    outlier, two branches, |d0| < 4 mm, at least 7 measurements, and at most two holes and two
    outliers.

    Args:
        s: the sequencer.
        trackingGeometry: the tracker.
        field: ACTS's field provider.
        minPt: the least pT of a track, in GeV.
        displaced: lift the cut on d0, and take a measurement fewer.
        filtered: allow a hole on each layer of the pixel barrel, where a filter drops clusters.
        minMeasurements: the 7, for a detector of fewer layers.
        prefix: goes before every key.
    """
    dropped = len(PIXELS.barrel.radii) if filtered else 0
    least = minMeasurements - displaced
    pixels, strips = ([each.volume + end for end in (-1, 0, 1)] for each in (PIXELS, SHORT_STRIPS))
    if built := builtDetectorOf(trackingGeometry):
        least = min(least, acceptance(built.detector).least_hits)
        pixels, strips = [], []  # only the count of all holes is cut on
    selection = helpers.TrackSelectorConfig(
        pt=(minPt, None),
        loc0=(None, None) if displaced else (-4 * u.mm, 4 * u.mm),
        nMeasurementsMin=least,
        maxHoles=2 + dropped,
        maxOutliers=2 + dropped,
    )
    finding = helpers.CkfConfig(
        numMeasurementsCutOff=2,
        seedDeduplication=True,
        stayOnSeed=True,
        pixelVolumes=pixels,
        stripVolumes=strips,
        maxPixelHoles=1 + dropped,
        maxStripHoles=2,
        recordMaterialStates=False,  # the same tracks, a fifth sooner
    )
    followers, found = followersOf(s), f"{prefix}ckf_tracks"

    def giveStates() -> None:  # a refit sees only the material that has states
        followers.writers[found].recordMaterialStates = True

    followers.follow(found, giveStates)
    common = {"prefix": prefix, **NO_WRITERS}
    crossed = navigationGeometry(trackingGeometry)
    helpers.addCKFTracks(s, crossed, field, selection, finding, **common)
    sharing = helpers.AmbiguityResolutionConfig(
        maximumSharedHits=3, nMeasurementsMin=least, maximumIterations=1_000_000
    )
    helpers.addAmbiguityResolution(s, sharing, tracks=found, **common)
