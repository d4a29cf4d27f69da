"""Signal efficiency and rejection, at a fixed efficiency on a fixed spectrum."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unhelix.errors import InputError
from unhelix.pixelfilter.machine import Floats
from unhelix.pixelfilter.spectrum import LABEL_PT, PYTHIA_PIONS, SIGNAL_PT, TRACKED, Spectrum

PAPER_EFFICIENCY = 0.917
#: The paper's shares of tracked, untracked and single-pixel clusters in the data.
PAPER_SHARES = (0.40, 0.55, 0.05)
PT_BINS = (0.0, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0, 1.5, 2.0)


@dataclass(frozen=True)
class Performance:
    """What keeping the scores of at least `threshold` does."""

    threshold: float
    efficiency: float  #: share kept above 2 GeV
    rejection: float  #: share dropped below 2 GeV
    rejection_error: float  #: statistical, with that of placing the threshold
    rejection_pythia: float  #: the same threshold, on the spectrum of Pythia's pions


def _columns(score: ArrayLike, pt: ArrayLike) -> tuple[Floats, Floats]:
    scores, sizes = np.asarray(score, float), np.abs(np.asarray(pt, float))
    if scores.ndim != 1 or scores.shape != sizes.shape:
        raise InputError(f"need one pt per score, got shapes {sizes.shape} and {scores.shape}")
    if np.isnan(scores).any() or np.isnan(sizes).any():
        raise InputError("scores and pt must be numbers, got NaN")
    return scores, sizes


def effective_size(weights: Floats) -> float:
    """The size of an unweighted sample with the same statistical power."""
    return float(weights.sum() ** 2 / (weights @ weights))


def thresholds(
    score: ArrayLike, pt: ArrayLike, efficiency: ArrayLike, spectrum: Spectrum = TRACKED
) -> Floats:
    """The highest cut on the score that keeps at least each `efficiency` above 2 GeV."""
    scores, sizes = _columns(score, pt)
    wanted, signal = np.asarray(efficiency, float), sizes > SIGNAL_PT
    if not np.all((wanted > 0) & (wanted <= 1)):
        raise InputError(f"signal efficiency must be above 0 and at most 1, got {wanted}")
    if not signal.any():
        raise InputError(f"no cluster is above {SIGNAL_PT} GeV, so efficiency cannot be measured")
    weights = spectrum.weights(sizes[signal])
    return -np.quantile(-scores[signal], wanted, weights=weights, method="inverted_cdf")


def performance(
    score: ArrayLike,
    pt: ArrayLike,
    efficiency: float = PAPER_EFFICIENCY,
    spectrum: Spectrum = TRACKED,
) -> Performance:
    """Rejection at a signal `efficiency`, with the clusters reweighted to `spectrum`."""
    scores, sizes = _columns(score, pt)
    cut = float(thresholds(scores, sizes, efficiency, spectrum))
    signal = sizes > SIGNAL_PT
    if signal.all():
        raise InputError(f"no cluster is below {SIGNAL_PT} GeV, so rejection cannot be measured")
    weights, soft = spectrum.weights(sizes), scores[~signal]

    def dropped(below: float, by: Floats = weights) -> float:
        return float(np.average(soft < below, weights=by[~signal]))

    rejection = dropped(cut)
    spread = math.sqrt(efficiency * (1 - efficiency) / effective_size(weights[signal]))
    shifted = np.clip([efficiency - spread, efficiency + spread], 1e-9, 1)
    tight, loose = map(dropped, thresholds(scores, sizes, shifted, spectrum))
    counting = math.sqrt(rejection * (1 - rejection) / effective_size(weights[~signal]))
    return Performance(
        threshold=cut,
        efficiency=float(np.average(scores[signal] >= cut, weights=weights[signal])),
        rejection=rejection,
        rejection_error=math.hypot(counting, (tight - loose) / 2),
        rejection_pythia=dropped(cut, PYTHIA_PIONS.weights(sizes)),
    )


def at_threshold(score: ArrayLike, pt: ArrayLike, threshold: float) -> dict[str, float]:
    """The efficiency and the rejection of a given cut, each with its statistical error."""
    scores, sizes = _columns(score, pt)
    signal, weights, kept = sizes > SIGNAL_PT, TRACKED.weights(sizes), scores >= threshold
    found: dict[str, float] = {}
    for name, side, rows, right in (
        ("efficiency", "above", signal, kept),
        ("rejection", "below", ~signal, ~kept),
    ):
        if not rows.any():
            raise InputError(f"no cluster is {side} {SIGNAL_PT} GeV, so {name} cannot be measured")
        share, n = np.average(right[rows], weights=weights[rows]), effective_size(weights[rows])
        likely = (share * n + 1) / (n + 2)  # so that a share of 0 or 1 has an error too
        found |= {name: float(share), f"{name}_error": math.sqrt(likely * (1 - likely) / n)}
    return found


def classification(
    score: ArrayLike, pt: ArrayLike, threshold: float, label_pt: float = LABEL_PT
) -> dict[str, Any]:
    """The paper's accuracy, precision, recall and F1 for the class above `label_pt` GeV.

    They are on the tracked spectrum, and under `balanced` with both classes weighing the same, as
    in the public data set. Without clusters of both classes they are None.
    """
    scores, sizes = _columns(score, pt)
    weights, high, kept = TRACKED.weights(sizes), sizes > label_pt, scores >= threshold

    def figures(share: float) -> dict[str, float | None]:
        if high.all() or not high.any():
            return dict.fromkeys(("accuracy", "precision", "recall", "f1"))
        recall, leak = (float(np.average(kept[x], weights=weights[x])) for x in (high, ~high))
        right, wrong = share * recall, (1 - share) * leak
        return {
            "accuracy": right + 1 - share - wrong,
            "precision": right / (right + wrong) if right else 0.0,
            "recall": recall,
            "f1": 2 * right / (right + wrong + share),
        }

    return {**figures(float(np.average(high, weights=weights))), "balanced": figures(0.5)}


def rejection_by_pt(
    score: ArrayLike, pt: ArrayLike, threshold: float, spectrum: Spectrum = TRACKED
) -> list[dict[str, float]]:
    """The share dropped in each bin of |pT| below 2 GeV that holds a cluster."""
    scores, sizes = _columns(score, pt)
    weights, rows = spectrum.weights(sizes), []
    for low, high in pairwise(PT_BINS):
        if (inside := (sizes > low) & (sizes <= high)).any():
            share = float(np.average(scores[inside] < threshold, weights=weights[inside]))
            rows.append(
                {"low": low, "high": high, "clusters": int(inside.sum()), "rejection": share}
            )
    return rows


def overall_rejection(
    tracked: float, untracked: float, single_pixel: float = 1.0, shares: ArrayLike = PAPER_SHARES
) -> float:
    """The share of all data dropped, from the rejection of each of the three kinds of cluster."""
    return float(np.average([tracked, untracked, single_pixel], weights=np.asarray(shares)))
