"""Hits of ideal helices on any detector's layers, worked out without the package."""

from typing import NamedTuple

import numpy as np


class Hits(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    particle: np.ndarray
    volume: np.ndarray
    layer: np.ndarray


def crossings(detector, pt, eta, phi, charge=1, z0=0.0, *, field=None, beam=(0, 0), rng=None):
    """Where tracks from the beam cross the middle of each layer; smeared if there is an `rng`."""
    pt, eta, phi, charge, z0 = np.broadcast_arrays(*map(np.atleast_1d, (pt, eta, phi, charge, z0)))
    bend = -charge * (field or detector.field) * 0.299792458e-3 / pt
    slope, found = np.sinh(eta), []

    def at(arc):
        chord = 2 * np.sin(bend * arc / 2) / bend
        return complex(*beam) + chord * np.exp(1j * (phi + bend * arc / 2))

    for layer in detector.layers:
        with np.errstate(invalid="ignore", divide="ignore"):
            if layer.shape == "disc":
                arc = ((layer.z_min + layer.z_max) / 2 - z0) / slope
            else:
                radius = chord = (layer.r_min + layer.r_max) / 2
                for _ in range(8):
                    arc = 2 * np.arcsin(bend * chord / 2) / bend
                    chord = chord + radius - abs(at(arc))
            point, z = at(arc), z0 + arc * slope
        inside = (arc > 0) & (abs(bend * arc) < 2) & (layer.z_min <= z) & (z <= layer.z_max)
        inside &= (layer.r_min - 1e-3 <= abs(point)) & (abs(point) <= layer.r_max + 1e-3)
        point, z = point[inside], z[inside]
        if rng is not None:
            u, v = rng.normal(0, layer.resolution, (len(z), 2)).T
            point = point + point / abs(point) * (1j * u + v * (layer.shape == "disc"))
            z = z + v * (layer.shape != "disc")
        ids = (np.full(len(z), number) for number in (layer.volume, layer.layer))
        found.append((point.real, point.imag, z, np.flatnonzero(inside), *ids))
    return Hits(*map(np.concatenate, zip(*found, strict=True)))


def collision(detector, n, rng, **options):
    """The hits of `n` particles between 1 and 10 GeV, and those particles."""
    particles = {
        "pt": 10 ** rng.uniform(0.01, 1, n),
        "eta": rng.uniform(-2.5, 2.5, n),
        "phi": rng.uniform(-np.pi, np.pi, n),
        "charge": rng.choice([-1, 1], n),
        "z0": rng.normal(0, 50, n),
    }
    return crossings(detector, **particles, rng=rng, **options), particles
