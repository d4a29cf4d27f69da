"""The test of a likelihood that needs no labels.

Weighted by its probability, each species' n-sigma must be a standard normal variable at every
speed.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from unhelix.pid.model import Columns, Model
from unhelix.pid.sample import Floats

#: Each species is tested in these ranges of speed, as beta gamma.
SPEEDS = (0.0, 0.7, 1.2, 3.0, np.inf)
#: How far the mean and the width may be from 0 and 1, beyond three standard errors.
MEAN_TOLERANCE, WIDTH_TOLERANCE = 0.5, 0.3
#: Slow tracks lose speed from hit to hit, which widens bands that lie far apart anyway.
SLOW_WIDTH_TOLERANCE = 1.0
#: A range of speed with fewer tracks of a species is not tested.
LEAST_TRACKS = 30


def nsigma_tests(model: Model, momentum: Floats, found: Columns) -> Iterator[dict[str, Any]]:
    """The outcome for each species and range of speed, given the tracks' scores in `found`."""
    known = np.isfinite(found["dedx_pvalue"])
    for name, (mass, charge) in model.species.items():
        band = np.digitize(momentum * charge / mass, SPEEDS) - 1
        for index, speed in enumerate(SPEEDS[:-1]):
            rows = known & (band == index)
            weight, pull = found[f"prob_{name}"][rows], found[f"nsigma_{name}"][rows]
            count = float(weight.sum())
            # Saturated hits have no spread to show.
            saturated = weight @ found["dedx_saturated_hits"][rows]
            if count < LEAST_TRACKS or saturated > 0.1 * weight @ found["dedx_hits"][rows]:
                continue
            mean = float(weight @ pull / count)
            width, chance = float(np.sqrt(weight @ (pull - mean) ** 2 / count)), 3 / count**0.5
            slack = SLOW_WIDTH_TOLERANCE if speed < 1 else WIDTH_TOLERANCE
            passed = abs(mean) < MEAN_TOLERANCE + chance and abs(width - 1) < slack + chance
            which = {"species": name, "from_beta_gamma": speed, "tracks": round(count)}
            yield which | {"mean": mean, "width": width, "passed": passed}


def shows_saturation(tests: Iterable[Mapping[str, Any]]) -> bool:
    """Whether a band fails by lying too low, as it does if hits saturate unannounced."""
    return any(not test["passed"] and test["mean"] < 0 for test in tests)
