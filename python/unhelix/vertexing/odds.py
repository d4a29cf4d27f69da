"""The trained odds of the search for decays: logistic functions of the inputs in `terms`.

Their weights are in odds.json, which `python -m training.vertex_odds` remakes.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from unhelix.storage import modelfile
from unhelix.vertexing.tracks import Floats
from unhelix.vertexing.vertices import Columns

KIND, VERSION = "decay odds", 1
SHIPPED = Path(__file__).with_name("odds.json")

#: By the name of a question, the weight of each named input.
Weights = Mapping[str, Mapping[str, float]]


@cache
def shipped() -> dict[bool, Weights]:
    """The weights for tracks whose hits are known, and for those whose hits are not."""
    return modelfile.load(
        SHIPPED, KIND, VERSION, lambda c, _: {True: c["with_hits"], False: c["without_hits"]}
    )


def log_odds(weights: Mapping[str, float], terms: Columns) -> Floats:
    return np.asarray(sum(weight * terms[name] for name, weight in weights.items()))


def log_odds_of(probability: float) -> float:
    """Finite, even for 0 and 1."""
    return float(np.log((probability + 1e-9) / (1 - probability + 1e-9)))


def probability_of(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -50, 50))))
