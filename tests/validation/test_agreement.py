import numpy as np
import pytest
from scipy import stats

from unhelix.validation import agreement

EDGES = [-np.inf, *np.linspace(-4, 4, 41), np.inf]


def rates(rng, shift=0.0):
    total = rng.poisson([[30], [300]], (2, 20))
    return agreement.rates_agree(rng.binomial(total, [[0.99], [0.99 - 0.2 * shift]]), total)


def outcomes(rng, shift=0.0):
    """The samples fill the slices, whose widths differ, in opposite proportions."""
    counts = [
        [
            np.histogram(rng.normal(0, w * scale, n), EDGES)[0]
            for w, n in zip((0.5, 1), sizes, strict=True)
        ]
        for scale, sizes in ((1, (900, 300)), (1 + shift, (300, 900)))
    ]
    return agreement.outcomes_agree(np.array(counts))


def spectra(rng, shift=0.0):
    """Tracks come in jets of eight."""
    a, b = (
        np.array([np.histogram(rng.normal(mean, 1, 20).repeat(8), EDGES)[0] for _ in range(12)])
        for mean in (0, 3 * shift)
    )
    return agreement.spectra_agree(a, b)


def numbers(rng, shift=0.0):
    a, b = (10 * rng.poisson(mean, 8) for mean in (200, 200 * (1 + shift)))
    return agreement.numbers_agree(a, b)


@pytest.mark.parametrize("p_value", [rates, outcomes, spectra, numbers])
def test_equal_samples_rarely_differ_and_a_change_shows(p_value):
    rng = np.random.default_rng(0)
    assert np.mean([p_value(rng) < 0.05 for _ in range(150)]) < 0.09
    assert p_value(rng, 0.35) < 1e-4


def test_few_entries_get_fishers_exact_test():
    exact = stats.fisher_exact([[2, 3], [0, 500]], alternative="greater").pvalue
    assert agreement.rates_agree(np.array([[2], [0]]), np.array([[5], [500]])) == pytest.approx(
        2 * exact
    )


def test_nothing_to_compare_agrees():
    assert agreement.rates_agree(np.zeros((2, 3)), np.array([[4, 0, 0], [0, 0, 4]])) == 1
    assert agreement.outcomes_agree(np.zeros((2, 2, 5))) == 1
    assert agreement.spectra_agree(np.ones((2, 5)), np.zeros((2, 5))) == 1
    assert agreement.numbers_agree(np.zeros(1), np.zeros(3)) == 1


@pytest.mark.parametrize("most", [10, 1000, 10**7])
def test_the_exact_test_has_the_hypergeometric_tails(most):
    rng = np.random.default_rng(most)
    for n_a, n_b in rng.integers(1, most, (20, 2)):
        a, b = rng.binomial([n_a, n_b], rng.random() ** 3)
        tails = stats.hypergeom.cdf([a, b], n_a + n_b, a + b, [n_a, n_b])
        assert agreement._fisher(a, b, n_a, n_b) == pytest.approx(2 * tails.min(), rel=1e-5)
