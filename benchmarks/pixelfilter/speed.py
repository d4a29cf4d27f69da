"""`MixedKernelSVC` beside scikit-learn's RBF `SVC`, and training on a million clusters.

python -m benchmarks.pixelfilter.speed [PIXELAV_FOLDER] [--million]
"""

import argparse
import resource
import sys

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel, sigmoid_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.timing import timed
from unhelix.io.clusters import read_clusters
from unhelix.pixelfilter import MixedKernelSVC, performance
from unhelix.pixelfilter.machine import Machine
from unhelix.pixelfilter.training import TrainingSet, TrainingSettings
from unhelix.storage.output import format_table
from unhelix.studies.filter_samples import (
    MEASURING_SPECTRUM,
    TRAINING_SPECTRUM,
    simulate_clusters,
)

TRAINED, SCORED = 8000, 4000


def precomputed(kernel, X, y, other):
    def gram(a):
        r, k, delta, gamma = kernel
        return (1 - r) * sigmoid_kernel(a, X, k, -delta) + r * rbf_kernel(a, X, gamma)

    return SVC(kernel="precomputed").fit(gram(X), y).decision_function(gram(other))


def compare(clusters):
    """Both on their defaults, on the plain standardised profile and y0."""
    clusters = clusters[np.argsort(clusters.lots())[: TRAINED + SCORED]]
    features = scale(np.column_stack([clusters.profile, clusters.y0]))
    X, other = features[:TRAINED], features[TRAINED:]
    rows = []
    for cut in (0.2, 0.5):
        y, truth = np.split(np.abs(clusters.pt) > cut, [TRAINED])
        peer, ours, peer_time = SVC(), MixedKernelSVC(), None
        for svc in (peer, ours):
            fitting = timed(svc.fit, X, y)[1]
            scores, scoring = timed(svc.decision_function, other, repeats=3)
            peer_time = peer_time or scoring
            machine = f"{cut} GeV", type(svc).__name__, len(svc.support_vectors_)
            times, auc = (f"{fitting:.2f}", f"{1000 * scoring:.1f}"), roc_auc_score(truth, scores)
            rows.append([*machine, *times, f"{auc:.3f}", f"{peer_time / scoring:.0f}x"])
    headers = ["labels split at", "machine", "support vectors", "fit, s", "score, ms", "AUC"]
    print(format_table(rows, [*headers, "faster"]))
    twin = Machine(ours.machine_.kernel, peer.support_vectors_, peer.dual_coef_[0], 0.0)
    ratio = peer_time / timed(twin.decision_function, other, repeats=3)[1]
    print(f"with the same {len(twin.support)} support vectors: {ratio:.0f}x faster")
    gap = np.abs(scores - precomputed(ours.machine_.kernel, X, y, other)).max()
    print(f"largest difference from the precomputed-kernel SVC: {gap:.1e}")


def million():
    settings = TrainingSettings()
    data = TrainingSet.of(simulate_clusters(10**6, spectrum=TRAINING_SPECTRUM, seed=5), settings)
    machine, seconds = timed(data.machine, settings)
    test = simulate_clusters(200_000, spectrum=MEASURING_SPECTRUM, seed=6)
    scores, scoring = timed(machine.decision_function, data.features.of(test))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"a million clusters, {len(machine.support)} support vectors: {seconds:.0f} s, "
        f"{peak / (1e9 if sys.platform == 'darwin' else 1e6):.2f} GB at most; "
        f"rejection {performance(scores, test.pt).rejection:.1%}; "
        f"scores {len(test) / scoring / 1e6:.1f} million clusters a second"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="Parquet pairs (default: our own simulation)")
    parser.add_argument("--million", action="store_true", help="time the training instead")
    args = parser.parse_args()
    if args.million:
        million()
    else:
        compare(read_clusters(args.files) if args.files else simulate_clusters(TRAINED + SCORED))


if __name__ == "__main__":
    main()
