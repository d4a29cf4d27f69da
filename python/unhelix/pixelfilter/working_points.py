"""The cuts that a model stores, set as precisely as its samples allow.

Only a few per cent of real clusters lie above 2 GeV, so a small sample has too few of them to place
a cut in the tail of their scores. Softer clusters and the training sample then help.
"""

from dataclasses import dataclass, replace

import numpy as np

from unhelix.pixelfilter.device import AnalogueDevice
from unhelix.pixelfilter.machine import Floats, Machine
from unhelix.pixelfilter.metrics import effective_size, thresholds
from unhelix.pixelfilter.model import EFFICIENCIES
from unhelix.pixelfilter.spectrum import SIGNAL_PT, TRACKED
from unhelix.pixelfilter.training import SampleSet, TrainingSet, TrainingSettings

#: So many clusters above 2 GeV fix an efficiency of 90% to 0.7 points without any help.
ENOUGH_STIFF = 2000
#: Cross-validation splits the training sample into so many parts.
FOLDS = 4
#: Softer clusters help as long as bending changes their width by less than this share of a row.
MOST_BENDING = 0.25
#: Below this pT in GeV, a pion's cluster also changes because it ionises more.
LEAST_PT = 0.5
#: Each cluster of a small sample is scored so many times, to average over the device's noise.
NOISE_DRAWS = 16


@dataclass(frozen=True)
class WorkingPoints:
    cuts: Floats  #: one for each of `EFFICIENCIES`
    #: A plain sample of so many clusters above 2 GeV would have set them as precisely.
    effective_clusters: float


def scores_on(device: AnalogueDevice | None, machine: Machine, X: Floats, seed: int) -> Floats:
    """The scores on `device`, with its noise, or else in ideal arithmetic."""
    if device:
        return device.decision_function(machine, X, seed=seed)
    return machine.decision_function(X)


def signal_weights(pt: Floats) -> Floats:
    """Weights under which clusters of these pT stand for the spectrum above 2 GeV.

    The two charges bend in opposite ways, so the share that a cut keeps depends on the square of
    the curvature, at first linearly. These are the weights of a straight-line fit in 1 / pT^2, read
    off at the signal's mean. The softest clusters get negative ones.
    """
    x, signal = pt**-2.0, pt > SIGNAL_PT
    target = np.average(x[signal], weights=TRACKED.weights(pt[signal]))
    slope = (target - x.mean()) / x.var() if np.ptp(x) else 0.0
    return (1 + slope * (x - x.mean())) / len(x)


def _softest(samples: SampleSet) -> float:
    """The pT in GeV down to which `signal_weights` holds."""
    sensor, placement = samples.source.sensor, samples.source.placement
    bent = placement.least_pt * sensor.thickness / sensor.pitch_y / MOST_BENDING
    return float(np.clip(bent, LEAST_PT, SIGNAL_PT))


def working_points(
    samples: SampleSet,
    data: TrainingSet,
    machine: Machine,
    settings: TrainingSettings,
    device: AnalogueDevice | None,
) -> WorkingPoints:
    """The cuts for a `machine` that was trained on `data`. The test sample plays no part."""
    held_out, seed = samples.calibration, settings.seed + 1
    X, pt = data.features.of(held_out), np.abs(held_out.pt)
    cuts = thresholds(scores_on(device, machine, X, seed), pt, EFFICIENCIES)
    stiff = effective_size(TRACKED.weights(pt[pt > SIGNAL_PT]))
    if stiff >= ENOUGH_STIFF:
        return WorkingPoints(cuts, stiff)

    # Each training cluster is scored by a machine that has not seen its particle.
    judged = [(machine, X, pt)]
    fold = (samples.training.lots() * 2**20).astype(int) % FOLDS
    for left_out in (fold == each for each in range(FOLDS)):
        rest = replace(data, X=data.X[~left_out], y=data.y[~left_out])
        if rest.y.any() and not rest.y.all():
            unseen = data.X[left_out], np.abs(samples.training.pt[left_out])
            judged.append((rest.machine(settings, device), *unseen))

    softest, draws = _softest(samples), NOISE_DRAWS if device else 1
    weights = signal_weights(np.concatenate([pt[pt > softest] for _, _, pt in judged]))
    scores = np.concatenate(
        [
            scores_on(device, judge, X[pt > softest].repeat(draws, axis=0), seed + i)
            for i, (judge, X, pt) in enumerate(judged)
        ]
    )
    order = np.argsort(scores)
    lost = np.maximum.accumulate(weights.repeat(draws)[order].cumsum()) / draws
    return WorkingPoints(
        scores[order][lost.searchsorted(1 - EFFICIENCIES)], effective_size(weights)
    )
