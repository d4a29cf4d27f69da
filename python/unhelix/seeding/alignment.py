"""How much more each layer's hits spread about their tracks than its resolution allows."""

from typing import Any

import numpy as np

from unhelix.seeding.beam_spot import Numbers
from unhelix.seeding.hit_lists import Indices
from unhelix.seeding.points import Hits
from unhelix.seeding.seeder import Seeder
from unhelix.species import ELECTRON_MASS, PION_MASS

#: A squared pull counts as no more than CAP, so that wrong hits and kinks weigh little. For a
#: Gaussian it then has the mean CAPPED_MEAN, which grows by CAPPED_SLOPE with the variance.
CAP, CAPPED_MEAN, CAPPED_SLOPE = 4.0, 0.9205, 0.7385
#: A layer's spread also shows in its neighbours' residuals, which about doubles each step's effect.
DAMPING = 0.5
#: A track that fits so many times worse than the median one has a flaw of its own, and is left out.
FLAWED = 4
#: The rounds end when each layer's step is under SETTLED of its residuals' variance, or under
#: NEGLIGIBLE standard deviations.
ROUNDS, SETTLED, NEGLIGIBLE = 20, 0.02, 0.5
#: The cap makes a large spread creep up, so steps that go on rising by CREEPING of the residuals'
#: variance are doubled, to at most LONGEST times their own length.
CREEPING, LONGEST = 0.1, 8.0
#: A spread is believed if it is so many standard deviations from none, and adds this share to
#: the residuals' variance. Less than that is as well explained by the material.
SIGNIFICANT, LEAST_SHARE = 4.0, 0.4


def extra_spread(
    seeder: Seeder, points: Hits, offsets: Indices, hits: Indices, guess: Numbers
) -> Numbers:
    """For each layer, in mm, by maximum likelihood on these tracks' unbiased residuals.

    A layer whose own hits say little gets the spread of the others. A good `guess` saves time.
    """
    spread, variance = _likeliest(seeder, points, offsets, hits, PION_MASS, guess**2)
    # Electrons that radiate would pass for misaligned outer layers.
    if spread.any():
        spread *= _likeliest(seeder, points, offsets, hits, ELECTRON_MASS, variance)[0] > 0
    return spread


def _likeliest(
    seeder: Seeder, points: Hits, offsets: Indices, hits: Indices, mass: float, variance: Numbers
) -> tuple[Numbers, Numbers]:
    """The spreads that are significant, and all variances, which start from `variance`."""
    count, sizes = len(seeder.detector.layers), 2 * np.diff(offsets)
    assumed = np.broadcast_to(np.square(seeder.settings.alignment), count)
    resolution2 = np.square([layer.resolution[0] for layer in seeder.detector.layers])

    def evidence(variance: Numbers) -> tuple[Any, Any, Any]:
        """By layer: twice the slope and curvature of the log likelihood, and a typical weight."""
        found = seeder._kernel.residuals(
            *points[:3], offsets, hits, mass, variance - assumed, **points.own
        )
        layer, values = np.repeat(found["layers"], 2), found["residuals"].reshape(-1, 2, 2)
        weight = np.maximum(values[:, 1].ravel(), 1e-12, dtype=np.float64)
        pull2 = values[:, 0].ravel() ** 2 / weight
        misfit = np.add.reduceat(pull2, 2 * offsets[:-1]) / sizes
        weight *= np.repeat(misfit < FLAWED * np.median(misfit), sizes)
        pull2 = np.minimum(pull2, CAP)
        slope = np.bincount(layer, weight * (pull2 - CAPPED_MEAN), count) / CAPPED_SLOPE
        squares, cubes = (np.bincount(layer, weight**2 * each, count) for each in (1, weight))
        return slope, squares + 1e-30, cubes / (squares + 1e-30)

    slope, information, weight = evidence(np.zeros(count))
    # How sharply the tracks would tell a spread from none.
    error, weight_if_none = np.sqrt(2 / information), weight + 1e-30
    # A few kinked tracks can drive up the spread of a layer that has hardly any hits.
    excess = slope * error / 2 > SIGNIFICANT
    if variance.any():
        slope, information, weight = evidence(variance)
    stride = np.ones(count)
    for _ in range(ROUNDS):
        own = variance + DAMPING * slope / information
        common = max(float(np.average(own, weights=information)), 0.0)
        # A layer is taken to differ from the rest by about as much as the larger variance.
        prior = 1 / (np.maximum(common, own) + resolution2) ** 2
        step = DAMPING * (slope + prior * (common - variance)) / (information + prior)
        step = np.maximum(step, -variance)
        creeps = step * weight > CREEPING
        variance = variance + step * np.where(creeps, stride, 1)
        stride = np.where(creeps, np.minimum(2 * stride, LONGEST), 1)
        small = np.maximum(SETTLED / (weight + 1e-30), NEGLIGIBLE * np.sqrt(2 / information))
        if (abs(step) < small).all():
            break
        slope, information, weight = evidence(variance)
    # One of many layers stands out more easily by chance.
    shows = variance > 2 * np.maximum(SIGNIFICANT * error, LEAST_SHARE / weight_if_none)
    all_show = common > max(
        SIGNIFICANT / np.linalg.norm(1 / error),
        LEAST_SHARE / np.average(weight_if_none, weights=error**-2),
    )
    measured = excess & (variance * np.sqrt(information / 2) > SIGNIFICANT / 2)
    if all_show:
        return np.sqrt(np.where(measured, variance, common)), variance
    return np.sqrt(variance * (shows & measured)), variance
