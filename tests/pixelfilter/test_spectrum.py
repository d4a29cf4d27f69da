import numpy as np
import pytest

from unhelix.pixelfilter.spectrum import EDGES, PYTHIA_PIONS, TRACKED, bin_of


def test_tracked_spectrum_is_the_published_one_with_its_classes_joined(shared):
    path = shared / "data/smartpixel-true-pt-spectrum/TestSetTruePT.csv.gz"
    pt = np.abs(np.loadtxt(path, skiprows=1))

    def density_at_the_join(low, high):
        counts, edges = np.histogram(pt, 20, (low, high))
        return np.polyfit(edges[1:] - np.diff(edges) / 2 - 0.2, counts / np.diff(edges), 2)[-1]

    factor = density_at_the_join(0.2, 0.26) / density_at_the_join(0.18, 0.2)
    counts = np.histogram(pt, EDGES, weights=np.where(pt < 0.2, factor, 1))[0]
    np.testing.assert_allclose(TRACKED.shares, counts / counts.sum(), rtol=0.03)


def test_pion_spectrum_is_pythias():
    pythia = pytest.importorskip("pythia8mc").Pythia("", False)
    for line in ("Beams:eCM = 14000", "SoftQCD:inelastic = on", "Print:quiet = on"):
        pythia.readString(line)
    pythia.init()
    pt = []
    for _ in range(300):
        pythia.next()
        pions = (p for p in pythia.event if p.idAbs() == 211 and p.isFinal())
        pt += [p.pT() for p in pions if abs(p.eta()) < 3]
    counts = np.histogram(pt, EDGES)[0]
    assert np.abs(np.cumsum(counts / counts.sum() - PYTHIA_PIONS.shares)).max() < 0.03


def test_weights_undo_an_enriched_sample():
    pt = TRACKED.with_bands(1, 1, 1).sample(50_000, np.random.default_rng(0))
    assert np.mean(np.abs(pt) > 2) == pytest.approx(1 / 3, abs=0.01)
    assert np.mean(pt > 0) == pytest.approx(0.5, abs=0.01)
    np.testing.assert_allclose(np.bincount(bin_of(pt), TRACKED.weights(pt)), TRACKED.shares)


def test_empty_bins_pass_their_share_to_the_same_side_of_two_gev():
    signal = TRACKED.shares[EDGES[:-1] >= 2].sum()
    np.testing.assert_allclose(TRACKED.weights([0.3, -40.0]), [1 - signal, signal])
    assert TRACKED.coverage([0.3, -40.0]) < 0.05
