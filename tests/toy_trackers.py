"""Small trackers with the traits of real ones, and their hits, worked out without the package."""

import dataclasses

import numpy as np

from toy_tracks import crossings
from unhelix.detectors import Detector, Layer, Material

LENGTH = 120.0  # of a long strip, mm


def particles(n, rng, pt=(1, 10), eta=(-2.3, 2.3)):
    return {
        "pt": np.exp(rng.uniform(*np.log(pt), n)),
        "eta": rng.uniform(*eta, n),
        "phi": rng.uniform(-np.pi, np.pi, n),
        "charge": rng.choice([-1, 1], n),
        "z0": rng.choice(rng.normal(0, 40, 10), n),
    }


def _thin(layers, x0):
    return tuple(Material(each.shape, each.position, each.along, (x0,), 0.0) for each in layers)


def strip_tracker():
    """Three pixel layers, and long strips on cylinders and on discs."""
    strip = ("strip", 0.04, LENGTH / 12**0.5)
    layers = [
        Layer("cylinder", r - 1, r + 1, -500, 500, "pixel", 0.02, 0.04) for r in (44, 73, 102)
    ]
    layers += [
        Layer("cylinder", r - 1, r + 1, -720, 720, *strip) for r in (260, 340, 420, 500, 600)
    ]
    discs = np.outer([-1, 1], [850, 1000, 1200, 1400, 1600, 1850]).ravel()
    layers += [Layer("disc", 240, 840, z - 1, z + 1, *strip) for z in discs]
    layers = [dataclasses.replace(each, layer=n) for n, each in enumerate(layers)]
    return Detector("strips", tuple(layers), _thin(layers, 0.01), field=3.8)


def at_strip_centres(detector, x, y, z, layer):
    """The hits of the strip layers move along their strips to the centres."""
    strip = np.array([each.technology == "strip" for each in detector.layers])[layer]
    disc = np.array([each.shape == "disc" for each in detector.layers])[layer]

    def centre(v):
        return (np.floor(v / LENGTH) + 0.5) * LENGTH

    r = np.hypot(x, y)
    scale = np.where(strip & disc, centre(r) / r, 1)
    return x * scale, y * scale, np.where(strip & ~disc, centre(z), z)


def strip_event(n, noise, rng, **ranges):
    """x, y, z, particle and layer of the hits, and the particles. The noise comes in clumps."""
    detector, true = strip_tracker(), particles(n, rng, **ranges)
    x, y, z, particle, _, layer = crossings(detector, **true)
    noisy = rng.integers(len(detector.layers), size=noise)
    low, high = np.transpose([detector.layers[i].along for i in noisy]).reshape(2, -1)
    position = np.array([each.position for each in detector.layers])[noisy]
    disc, v = noisy >= 8, rng.uniform(low, high)
    clump = np.repeat(np.arange(noise), np.where(noisy < 3, 1, rng.geometric(0.5, noise)))
    r, height = np.where(disc, v, position)[clump], np.where(disc, position, v)[clump]
    place = r * np.exp(1j * (rng.uniform(-np.pi, np.pi, noise)[clump] + rng.normal(0, 4 / r)))
    place, layer = np.r_[x + 1j * y, place], np.r_[layer, noisy[clump]]
    place *= np.exp(1j * rng.normal(0, np.where(layer < 3, 0.02, 0.04) / abs(place)))
    z = np.r_[z, height] + rng.normal(0, 0.04 * (layer < 3))
    xyz = at_strip_centres(detector, place.real, place.imag, z, layer)
    return (*xyz, np.r_[particle, np.full(len(clump), -1)], layer), true


def half_discs():
    """Left and right halves in turn, which begin within the beam region. There is no field."""
    layers = [
        Layer("disc", 5, 45, z - 0.5, z + 0.5, "pixel", 0.012, 0.012)
        for z in np.arange(-250, 500, 12.5) + 3
    ]
    return Detector("half discs", tuple(layers), _thin(layers, 0.008), field=0.0)


def half_disc_event(n, rng):
    """x, y, z and particle of the hits of straight tracks that scatter, and the particles."""
    true = particles(n, rng, pt=(0.3, 3), eta=(2, 4.5))
    true["eta"] *= rng.choice([-1, 1], n)
    kick = 0.0136 * 0.008**0.5 * 0.82 / (true["pt"] * np.cosh(true["eta"]))
    stations, hits = [each.position for each in half_discs().layers], []
    for way in (1, -1):
        rows = np.flatnonzero(np.sign(true["eta"]) == way)
        slope = np.exp(1j * true["phi"][rows]) / np.sinh(abs(true["eta"][rows]))
        place, z = np.zeros(len(rows), complex), true["z0"][rows]
        for layer, station in list(enumerate(stations))[::way]:
            ahead = np.maximum(way * (station - z), 0)
            place, z = place + slope * ahead, z + way * ahead
            seen = (abs(place) > 5) & (abs(place) < 45) & ((place.real > 0) == layer % 2)
            seen &= ahead > 0
            slope = slope + seen * kick[rows] * (rng.normal(size=(len(rows), 2)) @ [1, 1j])
            hit = place + rng.normal(0, 0.012, (len(rows), 2)) @ [1, 1j]
            hits.append(np.array([hit.real, hit.imag, z, rows])[:, seen])
    x, y, z, particle = np.hstack(hits)
    return (x, y, z, particle.astype(int)), true
