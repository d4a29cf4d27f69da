"""Generated particles as a structured array, and those of a generator's record that leave hits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.acts.settings import LEAST_PARTICLE_PT
from unhelix.acts.sources.species import charge_of, mass_of
from unhelix.species import is_heavy_flavour
from unhelix.validation.matching import MAX_ETA

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Particles = NDArray[np.void]

#: In GeV and mm.
PARTICLE = np.dtype(
    [
        ("pdg", "i4"),
        ("charge", "f8"),
        ("mass", "f8"),
        ("momentum", "f8", 3),
        ("position", "f8", 4),  # x, y, z, ct
        ("flight", "f8"),  # the path to its decay; infinite if it is stable
        ("origin", "f8", 3),  # where its collision was
        ("parent_pdg", "i4"),  # of its last ancestor that flew; 0 if none did
        ("parent", "i4"),  # a number for that ancestor, unique in the collision; -1 if none
        ("ancestor_pdg", "i4"),  # the same two of the first in its cascade: see `first_of_cascade`
        ("ancestor", "i4"),
    ]
)

#: A particle has flown if it decays this many mm from its start, as charm and beauty hadrons do.
LEAST_FLIGHT = 0.01
#: Over a shorter path, in mm, it cannot reach a sensor.
LEAST_TRACK = 1.0


class Reach(NamedTuple):
    """Collisions hand on their charged particles within these limits."""

    max_eta: float = MAX_ETA
    min_pt: float = LEAST_PARTICLE_PT  #: GeV


def blank_particles(count: int) -> Particles:
    """Stable particles with no parent, for the caller to fill in."""
    particles = np.zeros(count, PARTICLE)
    particles["flight"], particles["parent"], particles["ancestor"] = np.inf, -1, -1
    return particles


def make_particles(pdg: ArrayLike, momentum: Floats, position: ArrayLike = 0.0) -> Particles:
    """Stable particles with the charge and mass of their codes."""
    particles = blank_particles(len(momentum))
    particles["pdg"], particles["momentum"], particles["position"] = pdg, momentum, position
    for code in np.unique(particles["pdg"]).tolist():
        rows = particles["pdg"] == code
        particles["charge"][rows], particles["mass"][rows] = charge_of(code), mass_of(code)
    return particles


def moved(particles: Particles, vertex: Floats) -> Particles:
    """Shift them, in place, to a collision at (x, y, z, ct)."""
    particles["position"] += vertex
    particles["origin"] += vertex[:3]
    return particles


def in_acceptance(particles: Particles, reach: Reach) -> NDArray[np.bool_]:
    px, py, pz = particles["momentum"].T
    pt = np.hypot(px, py)
    within = (pt > reach.min_pt) & (np.abs(pz) < np.sinh(reach.max_eta) * pt)
    return within & (particles["charge"] != 0)


def last_flown(mother: Indices, flight: Floats) -> Indices:
    """The row of each particle's last ancestor that flew, or -1, given that of its mother."""
    # Each points up the record unless it flew. Every round doubles the steps taken.
    up = np.append(np.where(flight > LEAST_FLIGHT, np.arange(len(mother)), mother), -1)
    for _ in range(len(up).bit_length()):
        up, before = up[up], up
        if (up == before).all():
            break
    return up[mother]


def first_of_cascade(parent: Indices, pdg: NDArray[np.integer]) -> Indices:
    """The row of each particle's parent, or of what that came from if it is heavy flavour.

    A pion from a D from a B from a long-lived scalar gets the scalar, and one from a K0S the K0S.
    """
    heads = (parent < 0) | ~is_heavy_flavour(pdg)
    return last_flown(parent, np.where(heads, np.inf, 0))
