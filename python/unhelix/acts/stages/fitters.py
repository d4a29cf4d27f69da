"""ACTS's own fitters on the hits of our tracks."""

from dataclasses import replace
from functools import cache
from typing import Any

import acts
import acts.examples
import numpy as np

from unhelix.acts.geometry.configs import json_file
from unhelix.acts.stages.container import FastTracks, TrackContainerStage
from unhelix.acts.stages.followers import followersOf
from unhelix.acts.stages.notes import notesOf
from unhelix.acts.wheel import checkFittable
from unhelix.errors import InputError

FITTERS = ("kf", "gsf", "gx2f")
#: A fitter starts from our fit with a covariance so much wider, lest the hits count twice.
COVARIANCE_SCALE = 400.0
#: Each component of the GSF's energy loss covers one stretch of the energy's share that is left.
SHARES_LEFT = (0.0, 0.3, 0.6, 0.85, 0.96, 0.995, 1.0)
#: In radiation lengths: below the first the loss is one Gaussian, above the second it stays as is.
THICKNESSES = (0.002, 0.2)


@cache
def betheHeitler() -> Any:
    """An electron's loss in a slab, as Gaussians. The wheel lacks the file that ACTS has for this.

    Behind t radiation lengths, minus the logarithm of the share left has a gamma distribution of
    shape t / ln 2. Each Gaussian has the weight, mean and variance of a stretch of that.
    """
    from scipy.special import gammaincc

    t = np.geomspace(*THICKNESSES, 50)
    shape, losses = t[:, None] / np.log(2), np.append(np.inf, -np.log(SHARES_LEFT[1:]))
    weight, first, second = (np.diff(gammaincc(shape, k * losses)) / k**shape for k in (1, 2, 3))
    mean = first / weight
    values = {"weight": weight, "mean": mean, "var": second / weight - mean**2}
    components = [
        {
            f"{name}_coeffs": np.polyfit(t, each[:, i], 5, w=1 / each[:, i]).tolist()
            for name, each in values.items()
        }
        for i in range(weight.shape[1])
    ]
    fitted = {"low_x0": 0, "high_x0": t[-1], "transform": False, "components": components}
    with json_file({"ranges": [fitted]}) as path:
        return acts.examples.loadBetheHeitlerApproxFromJson(path, True, 1e-4, t[0])


def _fitFunction(fitter: str, trackingGeometry: Any, field: Any, level: Any) -> Any:
    ex = acts.examples
    common = {"trackingGeometry": trackingGeometry, "magneticField": field, "level": level}
    if fitter == "gsf":
        return ex.makeGsfFitterFunction(
            betheHeitlerApprox=betheHeitler(),
            maxComponents=12,
            weightCutoff=1e-4,
            componentMergeMethod=ex.ComponentMergeMethod.maxWeight,
            mixtureReductionAlgorithm=ex.MixtureReductionAlgorithm.KLDistance,
            reverseFilteringCovarianceScaling=100.0,
            **common,
        )
    common |= {"multipleScattering": True, "energyLoss": True}
    common["freeToBoundCorrection"] = ex.FreeToBoundCorrection(False)
    if fitter == "gx2f":
        return ex.makeGlobalChiSquareFitterFunction(
            nUpdateMax=17, relChi2changeCutOff=1e-7, **common
        )
    return ex.makeKalmanFitterFunction(
        reverseFilteringMomThreshold=0.0,
        reverseFilteringCovarianceScaling=100.0,
        chi2Cut=np.inf,
        useJosephFormulation=False,
        **common,
    )


def fitterStages(
    fast: FastTracks, trackingGeometry: Any, field: Any, fitter: str, outputTracks: str, level: Any
) -> list[Any]:
    """The stages that lead from our linked tracks to those of one of ACTS's `FITTERS`."""
    checkFittable(trackingGeometry)
    ex = acts.examples
    start, hits, parameters = (f"{outputTracks}_{key}" for key in ("start", "hits", "parameters"))
    return [
        TrackContainerStage(fast, start, level, COVARIANCE_SCALE),
        ex.TracksToParameters(level=level, inputTracks=start, outputTrackParameters=parameters),
        ex.SeedsToProtoTracks(level=level, inputSeeds=fast.seeds, outputProtoTracks=hits),
        ex.TrackFittingAlgorithm(
            level=level,
            inputMeasurements="measurements",
            inputProtoTracks=hits,
            inputInitialTrackParameters=parameters,
            outputTracks=outputTracks,
            fit=_fitFunction(fitter, trackingGeometry, field, level),
            calibrator=ex.makePassThroughCalibrator(),
            linkForward=True,
        ),
    ]


def addActsFit(
    s: Any,
    trackingGeometry: Any,
    field: Any,
    fitter: str = "kf",
    *,
    particleHypothesis: Any = None,
    outputTracks: str | None = None,
    logLevel: Any = None,
) -> Any:
    """Fit the hits of the tracks of the last `addHelixTracking` with one of ACTS's fitters.

    The tracks have all their states, and take the alias `tracks`, as after `addKalmanTracks`.

    Args:
        s: the sequencer.
        trackingGeometry: as given to `addHelixTracking`.
        field: likewise.
        fitter: "kf", the Kalman filter; "gsf", the Gaussian-sum filter for electrons; or "gx2f",
            the global chi-square fit.
        particleHypothesis: by default that of `addHelixTracking`; for "gsf", the electron.
        outputTracks: by default "kf_tracks", "gsf_tracks" or "gx2f_tracks".
        logLevel: by default the sequencer's.

    Returns:
        The sequencer.
    """
    if fitter not in FITTERS:
        raise InputError(f"fitter must be one of {', '.join(FITTERS)}, got {fitter!r}")
    if (fast := notesOf(s).fastTracks) is None:
        raise InputError("addActsFit must come after addHelixTracking")
    level, outputTracks = (
        acts.examples.defaultLogging(s, logLevel)(),
        outputTracks or f"{fitter}_tracks",
    )
    fast.linked(s, trackingGeometry, level)
    usual = acts.ParticleHypothesis.electron if fitter == "gsf" else fast.hypothesis
    fast = replace(fast, hypothesis=particleHypothesis or usual)
    for stage in fitterStages(fast, trackingGeometry, field, fitter, outputTracks, level):
        s.addAlgorithm(stage)
    followersOf(s).follow(outputTracks)
    s.addWhiteboardAlias("tracks", outputTracks)
    return s
