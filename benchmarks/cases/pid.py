"""The sensor simulation and dE/dx identification."""

import awkward as ak
import numpy as np

from benchmarks.cases import Case
from unhelix import pid, sensor


def stages(events, pileup):
    from benchmarks.pid.odd import reconstruct

    options = {"pileup": pileup} if pileup else {"source": "gun", "gun_pdg": 211}
    return reconstruct(events, tracking="fast", seed=77, **options)[1]["both stages"]


def cases(size, folder):
    large = size == "large"
    n, rng = 1_000_000 if large else 10_000, np.random.default_rng(77)
    counts, momentum = rng.integers(3, 8, n), rng.uniform(0.3, 3, n)
    slope = np.sinh(rng.uniform(-2, 2, n)).repeat(counts)
    species = rng.choice([211, 321, 2212], n).repeat(counts)
    crossings = {"momentum": momentum.repeat(counts), "cot_alpha": slope, "field": 2.0}
    likelihood, made = pid.Likelihood(), []

    def simulate():
        made.append(sensor.simulate("odd-pixel", species, **crossings))

    yield Case("sensor response", "array", simulate, len(slope), "clusters")
    clusters = made[0] if made else sensor.simulate("odd-pixel", species, **crossings)
    flat = (clusters.charge, 0.125 * np.hypot(1, slope), clusters.saturated)
    charge, path, saturated = (ak.unflatten(column, counts) for column in flat)
    dedx = pid.dedx(charge, path)

    def score():
        likelihood.score(charge, path, momentum, saturated=saturated)

    yield Case("truncated mean", "array", lambda: pid.truncated_mean(dedx), n, "tracks")
    yield Case("dE/dx likelihood", "array", score, n, "tracks")

    tracks = {"charge": charge, "path": path, "saturated": saturated, "momentum": momentum}
    ak.to_parquet(ak.zip(tracks, depth_limit=1), folder / "charges.parquet")
    yield Case("pid score", "command", ["pid", "score", "charges.parquet"], n, "tracks")

    each = 5000 if large else 500
    command = ["pid", "calibrate", "--clusters", each, "--out", folder / "calibration.json"]
    yield Case("pid calibrate", "command", command, each, "clusters a cell")
    command = ["pid", "study", "--momenta", 0.7, "--tracks", each, "--training", each]
    yield Case("pid study", "command", [*command, "--out", folder / "study"], each, "tracks")
    pileup = 200 if large else 0
    yield Case("addDedxPid", "stage", lambda: stages(2, pileup), 2, "events", self_timed=True)
