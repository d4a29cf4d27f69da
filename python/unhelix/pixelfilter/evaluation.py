"""What a trained cluster filter achieves, beside other classifiers and on the analogue device."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from unhelix.pixelfilter import metrics
from unhelix.pixelfilter.clusters import Clusters
from unhelix.pixelfilter.device import AnalogueDevice
from unhelix.pixelfilter.machine import Floats
from unhelix.pixelfilter.model import ClusterFilter
from unhelix.pixelfilter.spectrum import LABEL_PT, PYTHIA_PIONS, SIGNAL_PT, TRACKED
from unhelix.pixelfilter.training import SampleSet, TrainingSet
from unhelix.settings import Settings, setting
from unhelix.storage.modelfile import stamp
from unhelix.storage.output import PathLike, staged_folder, write_summary

OUTPUTS = ("summary.json", "report.html")
#: From `unhelix filter tune --kernel ... --clusters 80000 --trials 20`, as for the mixed kernel.
PURE_KERNELS: dict[str, dict[str, Any]] = {
    "Gaussian kernel": {"r": 1.0, "gamma": 0.49, "C": 0.24},
    "sigmoid kernel": {"r": 0.0, "k": 0.217, "delta": 0.391, "C": 8.3},
}
BUDGETS = (8, 16, 32, 64, 128, 256, 512)
EXACT_CLUSTERS = 12_000
EFFICIENCIES = (0.8, 0.85, 0.9, 0.917, 0.933, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999)


@dataclass(frozen=True)
class EvaluationSettings(Settings):
    efficiency: float = setting(
        metrics.PAPER_EFFICIENCY, "signal efficiency at which to quote", within=(0.01, 1)
    )
    compare: bool = setting(
        True, "also train other kernels, a neural network, and machines of other sizes"
    )


def _overall(scores: Floats, clusters: Clusters, found: metrics.Performance) -> dict[str, Any]:
    """Rejection of tracked, untracked and single-pixel clusters, and of all together."""
    dropped, single = scores < found.threshold, clusters.size == 1

    def share(rows: Any, weights: Floats | None = None) -> float | None:
        by = None if weights is None else weights[rows]
        return float(np.average(dropped[rows], weights=by)) if rows.any() else None

    measured = {}
    if clusters.tracked is None:  # single particles: the softest stand in for the untracked
        soft = np.abs(clusters.pt) < LABEL_PT
        tracked: float | None = found.rejection
        untracked = share(soft, PYTHIA_PIONS.weights(clusters.pt))
    else:
        kinds = (clusters.tracked & ~single, ~clusters.tracked & ~single, single)
        tracked, untracked = share(kinds[0] & (np.abs(clusters.pt) <= SIGNAL_PT)), share(kinds[1])
        measured = {"shares": [float(k.mean()) for k in kinds], "dropped": float(dropped.mean())}
    known = tracked is not None and untracked is not None
    return {
        "tracked": tracked,
        "untracked": untracked,
        "single_pixel": share(single),
        "paper_rule": metrics.overall_rejection(tracked or 0, untracked or 0) if known else None,
        **measured,
    }


def _measure(scores: Floats, clusters: Clusters, efficiency: float) -> dict[str, Any]:
    found = metrics.performance(scores, clusters.pt, efficiency)
    curve = [metrics.performance(scores, clusters.pt, each) for each in EFFICIENCIES]
    return asdict(found) | {
        "overall": _overall(scores, clusters, found),
        "curve": [asdict(point) for point in curve],
    }


def _comparisons(
    samples: SampleSet, test: Clusters, efficiency: float, device: AnalogueDevice
) -> dict[str, Any]:
    """Other classifiers, all trained on `samples.training` and given the same features."""
    settings = samples.settings
    data = TrainingSet.of(samples.training, settings)
    X = data.features.of(test)

    def point(scores: Floats, **more: float) -> dict[str, float]:
        return asdict(metrics.performance(scores, test.pt, efficiency)) | more

    others = {
        name: data.machine(replace(settings, **kernel)).decision_function(X)
        for name, kernel in PURE_KERNELS.items()
    }
    others["neural network"] = data.network(settings.seed).predict_proba(X)[:, 1]
    sizes, analogue = [], []
    for budget in (b for b in BUDGETS if b <= len(data.y) / 4):
        sized = replace(settings, support_vectors=budget)
        machine = data.machine(sized)
        sizes.append(point(machine.decision_function(X), support_vectors=len(machine.support)))
        machine = data.machine(sized, device)
        scores = device.decision_function(machine, X, seed=settings.seed)
        analogue.append(point(scores, support_vectors=budget, power=device.power(machine)))

    whole = replace(settings, support_vectors=0, soft_weight=None)
    few = TrainingSet.of(samples.training[:EXACT_CLUSTERS], whole)
    exact = few.machine(whole)
    scores = exact.decision_function(few.features.of(test))
    return {
        "classifiers": {name: _measure(each, test, efficiency) for name, each in others.items()},
        "support_vectors": sizes,
        "exact": point(scores, support_vectors=len(exact.support), clusters=len(few.y)),
        "power": analogue,
    }


def evaluate(
    model: ClusterFilter,
    test: Clusters,
    peers: SampleSet,
    kind: str,
    folder: PathLike,
    settings: EvaluationSettings | None = None,
    device: AnalogueDevice | None = None,
    *,
    varied: Mapping[str, float] | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Measure `model` on `test`, clusters of this `kind` of source that it has not seen.

    The other classifiers are trained on `peers`. `varied` names the conditions in which `test`
    differs from what all were trained for. Writes the summary and the report.
    """
    from unhelix.pixelfilter.plots import evaluation_sections
    from unhelix.validation.report import write_report

    settings, device = settings or EvaluationSettings(), device or model.device or AnalogueDevice()
    efficiency, scores = settings.efficiency, model.score(test.profile, test.y0, test.slices)
    summary = stamp("filter evaluation", 1) | _measure(scores, test, efficiency)
    summary |= metrics.classification(
        scores, test.pt, summary["threshold"], peers.settings.label_pt
    )
    X, stored = model.features.of(test), model.threshold(efficiency)
    on_device = device.decision_function(model.machine, X, seed=peers.settings.seed)
    summary |= {
        "source": kind,
        "varied": dict(varied or {}),
        "label_pt": peers.settings.label_pt,
        "clusters": len(test),
        "signal_clusters": int(np.sum(np.abs(test.pt) > SIGNAL_PT)),
        "spectrum_covered": TRACKED.coverage(test.pt),
        "model_support_vectors": len(model.machine.support),
        "at_model_threshold": metrics.at_threshold(scores, test.pt, stored),
        "rejection_by_pt": metrics.rejection_by_pt(scores, test.pt, summary["threshold"]),
        "device": asdict(device)
        | asdict(metrics.performance(on_device, test.pt, efficiency))
        | {"power": device.power(model.machine), "trained_for": model.device == device}
        | {"at_model_threshold": metrics.at_threshold(on_device, test.pt, stored)},
    }
    if settings.compare:
        summary |= _comparisons(peers, test, efficiency, device)
    with staged_folder(folder, overwrite=overwrite) as scratch:
        write_summary(scratch / "summary.json", summary, indent=1)
        sections = evaluation_sections(summary, test.pt, scores >= summary["threshold"])
        write_report(scratch / "report.html", "Cluster filter", sections)
    return summary
