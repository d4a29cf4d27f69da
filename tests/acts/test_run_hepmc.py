"""`unhelix run` on a user's own events."""

import json

import awkward as ak
import numpy as np
import pyhepmc
import pytest
import uproot

from unhelix import RunJob, batch
from unhelix.acts import Chain, ChainSettings
from unhelix.io.tracks import recorded_events
from unhelix.studies.compare import compare


def write_pions(path, events):
    """Each event is a weight and the pT of its pions."""
    rng = np.random.default_rng(0)
    with pyhepmc.open(path, "w") as file:
        for weight, pts in events:
            event, vertex = pyhepmc.GenEvent(), pyhepmc.GenVertex()
            event.weights = [weight]
            vertex.add_particle_in(pyhepmc.GenParticle((0, 0, 100, 100), 2212, 4))
            vertex.add_particle_out(pyhepmc.GenParticle((0, 0, 1, 1), 22, 1))
            for pt, phi, eta in zip(pts, *rng.uniform(-1, 1, (2, len(pts))), strict=True):
                p = pt * np.array([np.cos(3 * phi), np.sin(3 * phi), np.sinh(eta)])
                energy = np.sqrt(p @ p + 0.13957**2)
                vertex.add_particle_out(pyhepmc.GenParticle((*p, energy), 211, 1))
            event.add_vertex(vertex)
            file.write(event)
    return str(path)


def test_particles_are_simulated_and_followed_down_to_the_least_pt(tmp_path):
    path = write_pions(tmp_path / "soft.hepmc3", [(1, np.linspace(0.101, 0.11, 40))])
    kept = []
    for min_pt in (0.3, 0.1):
        chain = Chain(ChainSettings(hepmc=path, min_pt=min_pt, field=0.5))
        chain.simulate(1, lambda _, truth: kept.append(truth.particles["n_measurements"]))
    assert [len(each) for each in kept] == [0, 40]
    assert np.median(kept[1]) >= 9
    with pytest.raises(ValueError, match="particle_min_pt must not exceed the min_pt"):
        ChainSettings(particle_min_pt=0.5)


def test_histograms_and_figures_are_weighted_and_every_file_lists_every_event(tmp_path):
    # Some of the soft pions are measured below min_pt, and so are not found.
    hard, soft = np.linspace(2, 5, 30), np.full(30, 0.301)
    events = [(2e-9, hard), (7e-9, soft), (1e-9, []), (-1e-9, soft), (3e-9, hard), (1e-9, [])]
    path, weights = write_pions(tmp_path / "w.hepmc3", events), np.array([w for w, _ in events])
    job = RunJob(hepmc=path, write_hits=True, pid=False)
    job.range_size = 4
    summary = batch.run(job, out := tmp_path / "out")

    particles = uproot.open(out / "tracks.root")["particles"].arrays()
    counted = particles.n_measurements >= 9
    total, found = (
        ak.sum(rows, axis=1).to_numpy() for rows in (counted, counted & particles.found)
    )
    assert summary["efficiency_above_min_pt"] == pytest.approx(weights @ found / (weights @ total))
    assert summary["efficiency_above_min_pt"] < found.sum() / total.sum() - 0.002
    assert summary["events"] == 6
    assert summary["weights"]["sum"] == pytest.approx(weights.sum(), abs=0)
    assert json.loads((out / "summary.json").read_text())["weights"] == summary["weights"]
    stored = uproot.open(out / "histograms.root")["efficiency_vs_pt_total"]
    assert stored.values().sum() == pytest.approx(weights @ total, abs=0)
    assert stored.variances().sum() == pytest.approx(weights**2 @ total, abs=0)

    comparison = compare(out, out)
    assert comparison.agree
    for name in ("tracks.root", "hits.parquet", "particles.parquet"):
        assert recorded_events(out / name).tolist() == list(range(6))
