"""Muons that pass far from the beam, stepped through a barrel and added to an event."""

import numpy as np

from benchmarks.seeding.contest.samples import Points
from unhelix.detectors import Detector
from unhelix.helix import curvature_of

D0, MAX_ETA, PT = (220, 280), 0.8, (1, 20)  #: in mm and GeV; pT is flat in its logarithm
LAST_START, Z0_SPREAD = 300, 100  #: mm; a muon starts anywhere from its perigee to this radius
X0 = 0.025  #: of each layer


def far_muons(detector: Detector, count: int, rng: np.random.Generator) -> Points:
    """They scatter but lose no energy. Positions in the bending plane are complex."""
    pt, eta = np.exp(rng.uniform(*np.log(PT), count)), rng.uniform(-MAX_ETA, MAX_ETA, count)
    d0, phi = rng.uniform(*D0, count), rng.uniform(-np.pi, np.pi, count)
    start = rng.uniform(d0, LAST_START)
    k = curvature_of(pt, rng.choice([-1, 1], count), detector.field)
    place = 1j * d0 * rng.choice([-1, 1], count) * np.exp(1j * phi)
    z, slope, hits = rng.normal(0, Z0_SPREAD, count), np.sinh(eta), []
    barrel = [layer for layer in detector.layers if layer.shape == "cylinder"]
    for layer in sorted(barrel, key=lambda each: each.r_min):
        r = rng.uniform(layer.r_min, layer.r_max, count)
        centre, arc = place + 1j * np.exp(1j * phi) / k, np.zeros(count)
        for step in 1000 / 2.0 ** np.arange(1, 25):
            further = np.abs(centre + (place - centre) * np.exp(1j * k * (arc + step))) < r
            arc += step * (further & (r > start))
        place = centre + (place - centre) * np.exp(1j * k * arc)
        z, phi = z + slope * arc, phi + k * arc
        seen = (r > start) & (layer.z_min < z) & (z < layer.z_max)
        point = place * np.exp(1j * rng.normal(0, layer.sigma_u / r))
        columns = point.real, point.imag, rng.normal(z, layer.sigma_v), np.arange(count)
        hits.append([column[seen] for column in columns])
        secant = np.hypot(1, slope)
        crossed = seen * X0 * secant / np.cos(phi - np.angle(place)).clip(0.1)
        angles = rng.normal(0, 0.0136 / (pt * secant) * np.sqrt(crossed), (2, count))
        phi, slope = phi + angles[0] * secant, slope + angles[1] * secant**2
    *xyz, owners = np.hstack(hits)
    return Points(np.array(xyz, np.float32), owners.astype(int), {"pt": pt, "d0": d0})


def amid(event: Points, muons: Points) -> Points:
    """Both sets of points. The column `far` marks the muons among the particles."""
    others = len(event.particles["pt"])
    far = np.arange(others + len(muons.particles["pt"])) >= others
    particles = {"pt": np.r_[event.particles["pt"], muons.particles["pt"]], "far": far}
    owners = np.r_[event.owners, muons.owners + others]
    return Points(np.hstack([event.xyz, muons.xyz]).astype(np.float32), owners, particles)
