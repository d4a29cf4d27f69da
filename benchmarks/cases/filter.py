"""The pixel-cluster filter."""

from benchmarks.cases import Case
from unhelix.pixelfilter import ClusterFilter, MixedKernelSVC
from unhelix.studies.filter_samples import TRAINING_SPECTRUM, simulate_clusters


def stage(events, pileup):
    from benchmarks.pixelfilter.tracking import measure
    from unhelix.acts import ChainSettings
    from unhelix.acts.stages.cluster_filter import DEFAULT_EFFICIENCY

    options = {"pileup": pileup} if pileup else {"source": "gun", "gun_pdg": 211}
    settings = ChainSettings(tracking="fast", pid=False, vertices=False, seed=77, **options)
    return measure(settings, events, [DEFAULT_EFFICIENCY])[1][DEFAULT_EFFICIENCY]["ClusterFilter"]


def cases(size, folder):
    large = size == "large"
    n = 200_000 if large else 2000
    clusters, model = (
        simulate_clusters(n, spectrum=TRAINING_SPECTRUM, seed=77),
        ClusterFilter.load(),
    )
    X, y = model.features.of(clusters), abs(clusters.pt) > 0.2
    svc = MixedKernelSVC(max_support_vectors=256 if large else None)

    yield Case("MixedKernelSVC.fit", "array", lambda: svc.fit(X, y), n, "clusters")
    yield Case(
        "filter scores", "array", lambda: model.score(clusters.profile, clusters.y0), n, "clusters"
    )
    n = 50_000 if large else 2000
    commands = {
        "train": [],
        "tune": ["--trials", 2],
        "evaluate": ["--no-compare"],
    }
    for name, options in commands.items():
        command = ["filter", name, "--clusters", n, *options, "--out", folder / name]
        yield Case(f"filter {name}", "command", command, n, "clusters")
    pileup = 200 if large else 0
    yield Case("addClusterFilter", "stage", lambda: stage(2, pileup), 2, "events", self_timed=True)
