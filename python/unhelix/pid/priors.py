"""How common each species is before its charge is looked at."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

HADRONS = ("pion", "kaon", "proton")

#: Abundances by name, or in the order of the species.
Priors = Mapping[str, ArrayLike] | Sequence[float]

# pT in GeV, then kaons and protons for each pion: Pythia 8, 14 TeV, ttbar + 200, |eta| < 3.
_COLLISIONS = np.array(
    [
        (0.18, 0.050, 0.014),
        (0.28, 0.075, 0.022),
        (0.35, 0.095, 0.032),
        (0.55, 0.130, 0.053),
        (0.89, 0.190, 0.093),
        (1.47, 0.246, 0.156),
        (2.00, 0.255, 0.190),
    ]
)


def collision_priors(pt: ArrayLike) -> dict[str, NDArray[np.float64]]:
    """The shares of pions, kaons and protons in LHC collisions, at this pT in GeV."""
    nodes, *ratios = _COLLISIONS.T
    kaon, proton = (np.interp(np.asarray(pt), nodes, ratio) for ratio in ratios)
    total = 1 + kaon + proton
    return {"pion": 1 / total, "kaon": kaon / total, "proton": proton / total}


def prior_table(priors: Priors | None, species: Sequence[str]) -> NDArray[Any]:
    """Checked abundances in the order of `species`, with a leading axis if they vary by track."""
    if priors is None:
        return np.ones(len(species))
    if not isinstance(priors, Mapping) and np.shape(priors) == (len(species),):
        priors = dict(zip(species, priors, strict=True))
    if not isinstance(priors, Mapping) or set(priors) != set(species):
        given = list(priors) if isinstance(priors, Mapping) else priors
        raise ValueError(f"priors must map each of {', '.join(species)} to a number, got {given}")
    columns = np.broadcast_arrays(*(np.asarray(priors[name], np.float64) for name in species))
    table, total = np.stack(columns, axis=-1), np.asarray(sum(columns))
    if not (np.isfinite(total).all() and (table >= 0).all() and (total > 0).all()):
        raise ValueError(f"priors must be finite, not negative and not all zero, got {priors}")
    return table / total[..., None]
