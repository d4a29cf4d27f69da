import numpy as np
import pytest
import uproot

from unhelix.validation.histograms import Histograms, axis
from unhelix.validation.weighted import EventLog, WeightedHistograms

X = axis("x", np.linspace(0, 1, 5))


def events(count, seed=0):
    rng = np.random.default_rng(seed)
    return [(x, rng.random(len(x)) < 0.7) for x in np.split(rng.random(20 * count), count)]


def merged(sample, weights, size=1000):
    total, counts = WeightedHistograms(), Histograms()
    for first in range(0, len(sample), size):
        part = Histograms()
        log = EventLog(part)
        for (x, passed), weight in zip(sample[first : first + size], weights[first:], strict=False):
            if x[0] > 0.5:  # so that it first appears in the middle of some ranges
                part.fill("residual_pt_vs_pt", (X, x), (X, x))
            part.fill_rate("found", (X, x), passed)
            part.count("events")
            log.end_event(weight)
        total.add_arrays(log.to_arrays())
        counts += part
    return total, counts


def test_bins_hold_the_sums_of_weights_to_the_bit_however_the_run_is_split(tmp_path):
    sample, weights = events(30), np.random.default_rng(1).normal(1e-9, 1e-9, 30)
    whole, _ = merged(sample, weights)
    for size in (1, 7):
        for name, histogram in merged(sample, weights, size)[0].items():
            np.testing.assert_array_equal(histogram.view(True), whole[name].view(True))

    whole.write(tmp_path / "h.root")
    x, each = np.concatenate([x for x, _ in sample]), weights.repeat(20)
    with uproot.open(tmp_path / "h.root") as file:
        total, even, wide = (file[n] for n in ("found_total", *RESIDUALS))
        np.testing.assert_allclose(total.values(), np.histogram(x, X.edges, weights=each)[0])
        np.testing.assert_allclose(total.variances(), np.histogram(x, X.edges, weights=each**2)[0])
        np.testing.assert_allclose(even.values(True).sum(), wide.values(True).sum())
        np.testing.assert_allclose(even.variances(True).sum(), wide.variances(True).sum())


RESIDUALS = ("residual_pt_vs_pt", "residual_pt_vs_pt_wide")


@pytest.mark.parametrize("weight", [3e-12, 5e4, -2.0])
def test_equal_weights_give_the_figures_of_no_weights(weight):
    weighted, counts = merged(events(9), [weight] * 9)
    normalised = weighted.normalised("events")
    assert normalised.rate("found") == counts.rate("found")
    assert normalised.total("events") == 9
    np.testing.assert_allclose(
        normalised.ratio("found").variances(), counts.ratio("found").variances()
    )


def test_the_interval_of_a_weighted_rate_covers_the_truth_as_often_as_it_says():
    rng = np.random.default_rng(2)

    def covers(seed):
        low, high = merged(events(12, seed), rng.lognormal(0, 1, 12))[0].rate("found").interval
        return low < 0.7 < high

    assert 0.62 < np.mean([covers(seed) for seed in range(150)]) < 0.85


def test_negative_weights_leave_a_rate_between_0_and_1():
    x = np.full(4, 0.1)
    weighted, _ = merged([(x, x > 0), (x, x < 0)], [2, -1])
    assert weighted.normalised("events").rate("found").value == 1
    assert np.isfinite(weighted.ratio("found").variances()).all()
