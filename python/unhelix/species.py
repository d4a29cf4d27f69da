"""Masses and charges of particles, by name or by PDG code, and how a field bends them."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.errors import InputError

Species = str | int | ArrayLike

#: The pT of a unit charge on a circle of 1 mm in 1 T.
GEV_PER_TESLA_MM = 0.299792458e-3
#: In GeV. The `particle` package takes longer to load than an event takes to fit.
ELECTRON_MASS, PION_MASS = 0.000510999, 0.13957

PDG_CODES = {
    "electron": 11,
    "muon": 13,
    "pion": 211,
    "kaon": 321,
    "proton": 2212,
    "deuteron": 1000010020,
}


def is_heavy_flavour(pdg: ArrayLike) -> NDArray[np.bool_]:
    """Which PDG codes are of a charm hadron, a beauty hadron or a tau."""
    code = np.abs(pdg)
    heaviest_quark = np.maximum(code // 1000 % 10, code // 100 % 10)
    return np.asarray((code == 15) | (np.isin(heaviest_quark, (4, 5)) & (code < 10**6)))


#: Their masses and charges, so that a job which needs no others does not load `particle`.
_USUAL = {
    11: (0.00051099895069, -1.0),
    13: (0.1056583755, -1.0),
    211: (0.13957039, 1.0),
    321: (0.493677, 1.0),
    2212: (0.93827208943, 1.0),
    1000010020: (1.8761239303, 1.0),
}


def mass_and_charge(species: Species) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Mass in GeV and charge of one species, or of each in an array."""
    kinds, which = np.unique(np.asarray(species), return_inverse=True)
    table = np.array([_look_up(kind) for kind in kinds.tolist()]).reshape(-1, 2)
    return table[which, 0], table[which, 1]


@cache
def _look_up(species: Any) -> tuple[float, float]:
    code = PDG_CODES.get(species.lower(), 0) if isinstance(species, str) else species
    if code in _USUAL:
        return _USUAL[code]
    from particle import InvalidParticle, Particle, ParticleNotFound

    try:
        found = Particle.from_pdgid(code)
        if found.pdgid == code and found.mass and found.charge:
            return found.mass / 1000, float(found.charge)
    except (InvalidParticle, ParticleNotFound):
        pass
    raise InputError(
        f"species must be one of {', '.join(PDG_CODES)} or the PDG code of a charged particle, "
        f"got {species!r}"
    )
