"""A small barrel full of noise, which nothing was tuned for, and its own simple simulation."""

import numpy as np

from benchmarks.seeding.contest.samples import Points
from unhelix.detectors import Detector, Layer, Material
from unhelix.species import GEV_PER_TESLA_MM, PION_MASS

RADII = (28, 55, 95, 160, 240, 330)  # mm; a layer is six times as long
FIELD = 1.4  # T
SIGMA = (0.02, 0.08)  # mm, in azimuth and along z
X0 = 0.008
PARTICLES, NOISE, EFFICIENCY = 200, 3000, 0.97  #: an event; a layer; of a sensor
LEAST_PT = 0.2  # GeV


def toy_detector() -> Detector:
    layers = (Layer("cylinder", r - 1, r + 1, -3 * r, 3 * r, "pixel", *SIGMA) for r in RADII)
    material = (Material("cylinder", r, (-3 * r, 3 * r), (X0,)) for r in RADII)
    return Detector("toy", tuple(layers), tuple(material), FIELD)


def toy_event(rng: np.random.Generator) -> Points:
    """Pions that scatter but lose no energy. Positions in the bending plane are complex."""
    pt, eta = LEAST_PT + rng.exponential(0.5, PARTICLES), rng.uniform(-1.4, 1.4, PARTICLES)
    bend = rng.choice([-1, 1], PARTICLES) * FIELD * GEV_PER_TESLA_MM / pt
    momentum = pt * np.cosh(eta)
    kick = 0.0136 * np.hypot(momentum, PION_MASS) / momentum**2
    place, z = np.zeros(PARTICLES, complex), np.full(PARTICLES, rng.normal(0, 20))
    phi, slope, hits = rng.uniform(-np.pi, np.pi, PARTICLES), np.sinh(eta), []
    for r in RADII:
        arc = r - np.abs(place)
        for _ in range(10):
            end = place + np.exp(1j * phi) * np.expm1(1j * bend * arc) / (1j * bend)
            arc += r - np.abs(end)
        place, z, phi = end, z + arc * slope, phi + bend * arc
        seen = np.flatnonzero((np.abs(z) < 3 * r) & (rng.random(PARTICLES) < EFFICIENCY))
        across, along = rng.normal(0, SIGMA, (len(seen), 2)).T
        azimuth = np.r_[np.angle(place[seen]) + across / r, rng.uniform(-np.pi, np.pi, NOISE)]
        heights = np.r_[z[seen] + along, rng.uniform(-3 * r, 3 * r, NOISE)]
        hits.append([r * np.cos(azimuth), r * np.sin(azimuth), heights, np.r_[seen, [-1] * NOISE]])
        secant = np.hypot(1, slope)
        crossed = X0 * secant / np.cos(phi - np.angle(place))
        angles = rng.normal(
            0, kick * np.sqrt(crossed) * (1 + 0.038 * np.log(crossed)), (2, PARTICLES)
        )
        phi, slope = phi + angles[0] * secant, slope + angles[1] * secant**2
    *xyz, owners = rng.permutation(np.hstack(hits), axis=1)
    return Points(np.array(xyz, np.float32), owners.astype(int), {"pt": pt, "eta": eta})
