"""Whether two histograms could be samples of one thing.

Every test compares two shares: of a rate's entries that passed, or of a distribution's entries
within some range. Each p-value allows for all the shares that were tried.
"""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[Any]

#: Ranges run between these quantiles of both samples: they show shifts, widths and tails.
_QUANTILES = (0.02, 0.16, 0.5, 0.84, 0.98)
#: Variances over those of independent entries. Tracks share jets and collisions, so their spectra
#: and their number vary far more than what becomes of each. The last two stand in where events are
#: too few to measure that.
_OUTCOME_EXCESS, _SPECTRUM_EXCESS, _NUMBER_EXCESS = 1.2, 4.0, 10.0
_LEAST_FREEDOM = 10


def _student_tail(score: Any, freedom: float) -> Any:
    # scipy.stats has this and Fisher's test, but takes longer to load than a comparison to run.
    from scipy.special import ndtr, stdtr

    return stdtr(freedom, -score) if np.isfinite(freedom) else ndtr(-score)


def _fisher(a: float, b: float, n_a: float, n_b: float) -> float:
    """Twice the lesser tail of Fisher's exact test, for `a` of `n_a` against `b` of `n_b`."""
    from scipy.special import gammaln, softmax

    both = a + b
    # Of very many entries, only the outcomes within 40 standard deviations have any chance.
    mean, reach = both * n_a / (n_a + n_b), 20 * np.ceil(np.sqrt(both)) + 100
    x = np.arange(max(both - n_b, 0, mean // 1 - reach), min(both, n_a, mean + reach) + 1)
    chance = softmax(-gammaln(1 + np.array([x, n_a - x, both - x, n_b - both + x])).sum(axis=0))
    return float(2 * min(chance[x <= a].sum(), chance[x >= a].sum()))


def _shares(inside: Counts, total: Counts, excess: Any, freedom: float = np.inf) -> Counts:
    """Two-sided p-values of equal shares, from arrays of the shape (2, tests, slices).

    It is Mantel and Haenszel's test, or Fisher's exact one where that is more cautious.
    """
    n, k = total.sum(axis=0), inside.sum(axis=0)
    weight = total[0] / np.maximum(n, 1)
    surplus = np.abs((inside[0] - weight * k).sum(axis=-1))
    variance = (weight * (1 - weight) * k * (n - k) / np.maximum(n - 1, 1)).sum(axis=-1)
    score = np.maximum(surplus - 0.5, 0) / np.sqrt(np.maximum(excess * variance, 1e-12))
    p = 2 * _student_tail(score, freedom)
    low = p < 0.05
    a, b, n_a, n_b = (each.sum(axis=-1)[low].round() for each in (*inside, *total))
    p[low] = np.maximum(p[low], list(map(_fisher, a, b, n_a, n_b)))
    return p


def _least(p: Counts) -> float:
    return float(min(1, p.size * p.min(initial=1))) if p.size else 1.0


def _together_and_apart(inside: Counts, total: Counts) -> float:
    """A change that all slices share, or one in a single slice."""
    used = (total[:, 0] > 0).all(axis=0)
    inside, total = inside[..., used], total[..., used]
    together = _least(_shares(inside, total, _OUTCOME_EXCESS))
    apart = _least(_shares(inside.reshape(2, -1, 1), total.reshape(2, -1, 1), _OUTCOME_EXCESS))
    return together if used.sum() < 2 else min(1, 2 * together, 2 * apart)


def _ranges(counts: Counts, pooled: Counts) -> tuple[Counts, Counts]:
    """Of `counts` (rows, slices, bins): the entries within each range, and all entries.

    `pooled` (slices, bins) sets the ranges. The results have the shape (rows, ranges, slices).
    """
    before = np.pad(pooled.cumsum(axis=-1), [(0, 0), (1, 0)])
    shares = before / np.maximum(before[:, -1:], 1)
    # The nearest edge that has entries on both sides, so that a rare value gets a range of its own.
    shares[(shares == 0) | (shares == 1)] = np.inf
    cuts = [np.zeros(len(pooled), int), *(np.abs(shares - q).argmin(axis=1) for q in _QUANTILES)]
    below = np.pad(counts.cumsum(axis=-1), [(0, 0), (0, 0), (1, 0)])
    at = [below[:, np.arange(len(pooled)), cut] for cut in np.unique(cuts, axis=0)]
    ranges = [high - low for low, high in combinations(at, 2)] or at
    inside = np.stack(ranges, axis=1)
    return inside, np.broadcast_to(below[:, None, :, -1], inside.shape)


def rates_agree(passed: Counts, total: Counts) -> float:
    """The p-value of two rates being equal in every bin. Both arrays have the shape (2, bins)."""
    return _together_and_apart(passed[:, None], total[:, None])


def outcomes_agree(counts: Counts) -> float:
    """The p-value of two distributions, such as residuals, being equal in every slice.

    `counts` has the shape (2, slices, bins). How many entries each slice has plays no part.
    """
    return _together_and_apart(*_ranges(counts, counts.sum(axis=0)))


def _excess(measured: Any, freedom: int, assumed: float) -> tuple[Any, int]:
    """An excess of variance and its degrees of freedom, given the sum of squares `measured`."""
    missing = max(_LEAST_FREEDOM - freedom, 0)
    excess = np.maximum((measured + missing * assumed) / (freedom + missing), 1)
    # Student's long tail comes from variances that are low by chance, which the floor of 1 bars.
    return excess, 2 * (freedom + missing)


def spectra_agree(a: Counts, b: Counts) -> float:
    """The p-value of two spectra having one shape, given how they vary from event to event.

    `a` and `b` have a row of bins for each event, or for each group of events.
    """
    a, b = (rows[rows.any(axis=1)] for rows in (a, b))
    if not (len(a) and len(b)):
        return 1.0
    pooled = (a.sum(axis=0) + b.sum(axis=0))[None]
    inside, total = zip(*(_ranges(rows[:, None], pooled) for rows in (a, b)), strict=True)
    sums, sizes = (np.stack([rows.sum(axis=0) for rows in each]) for each in (inside, total))
    share = sums.sum(axis=0) / sizes.sum(axis=0)
    squares = sum(
        # Weighted as in the variance of a ratio of sums, where large events count for more.
        ((k - n * k.sum(axis=0) / n.sum(axis=0)) ** 2).sum(axis=0) / n.mean(axis=0)
        for k, n in zip(inside, total, strict=True)
    ) / np.maximum(share * (1 - share), 1e-12)
    excess, freedom = _excess(squares[:, 0], len(a) + len(b) - 2, _SPECTRUM_EXCESS)
    return _least(_shares(sums, sizes, excess, freedom))


def numbers_agree(a: Counts, b: Counts) -> float:
    """The p-value of equal means, by Student's test, given a number for each event."""
    poisson = max(np.concatenate([a, b]).mean(), 1e-12)
    squares = (len(a) * a.var() + len(b) * b.var()) / poisson
    excess, freedom = _excess(squares, len(a) + len(b) - 2, _NUMBER_EXCESS)
    error = np.sqrt(poisson * excess * (1 / len(a) + 1 / len(b)))
    return float(2 * _student_tail(abs(a.mean() - b.mean()) / error, freedom))
