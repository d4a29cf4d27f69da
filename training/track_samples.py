"""The events that the network behind `probability` learns from.

All are the ODD's. For variety they are cut down to some layers, thinned, drowned in noise, and
read out as older trackers were: with few pixels, long strips, and sensors that are not quite where
they are said to be.
"""

import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import geant4 as simulated
from benchmarks.seeding.contest.far_muons import amid, far_muons
from benchmarks.seeding.contest.jets import write_dijets
from benchmarks.seeding.contest.ours import fast
from benchmarks.seeding.contest.race import race
from benchmarks.seeding.contest.samples import FIELD, Fatras, Geant4, Points, odd_tracker
from unhelix import Seeder, detectors
from unhelix.acts import EventSettings
from unhelix.seeding.turning import turned
from unhelix.species import GEV_PER_TESLA_MM

SEED = 1000
PIXELS, SHORT_STRIPS = 200, 720  # mm: the radii within which they lie


class Case(NamedTuple):
    events: list[Points]
    settings: dict
    detector: detectors.Detector


def from_acts() -> dict[str, list[Points]]:
    """ACTS's space points, whose stereo points slide and have ghosts."""

    def points(sample: Fatras | Geant4, events: int) -> list[Points]:
        (result,) = race(sample, events, [fast(min_pt=100)]).values()
        return [found.points for (found,) in result.found]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "dijets.hepmc3")
        write_dijets(path, 121, SEED)
        return {
            "geant4": points(Geant4("displaced", SEED), 3),
            "fatras": points(Fatras(odd_tracker(), EventSettings(seed=SEED, llp="muons")), 4),
            "jets": points(Fatras(odd_tracker(), EventSettings(seed=SEED, hepmc=str(path))), 120),
        }


def within(events: list[Points], low: float, high: float, z: float = np.inf) -> list[Points]:
    def inside(xyz: np.ndarray) -> np.ndarray:
        r = np.hypot(*xyz[:2])
        return (low < r) & (r < high) & (np.abs(xyz[2]) < z)

    return [event.keep(inside(event.xyz)) for event in events]


def spoiled(
    events: list[Points], particles: float, noise: float, rng, *, by_collision: bool = False
) -> list[Points]:
    """Keep this share of the particles, less 3% of their hits. That share of all hits is noise."""
    result = []
    for event in events:
        count = len(event.owners)
        lots = np.arange(len(event.particles["vz"]))
        if by_collision:
            lots = np.unique(event.particles["vz"], return_inverse=True)[1]
        chosen = rng.random(len(lots))[lots] < particles
        kept = event.keep(chosen[event.owners] & (rng.random(count) > 0.03))
        x, y, z = event.xyz[:, rng.random(count) < noise]
        turned = (x + 1j * y) * np.exp(2j * np.pi * rng.random(len(x)))
        xyz = np.hstack([kept.xyz, [turned.real, turned.imag, z]]).astype(np.float32)
        result.append(Points(xyz, np.r_[kept.owners, np.full(len(x), -1)], event.particles))
    return result


def _along_the_beam(event: Points, rng) -> Points:
    """Each particle is moved along z by itself, and the soft ones are left out."""
    shift = np.r_[rng.normal(0, 20, len(event.particles["pt"])), 0][event.owners]
    moved = Points(
        (event.xyz + np.outer([0, 0, 1], shift)).astype(np.float32), event.owners, event.particles
    )
    return moved.keep(np.r_[event.particles["pt"] > 0.9, True][event.owners])


def _unscattered(noise: int, rng) -> Points:
    """Helices through three pixel layers with even noise, as where the material is overstated."""
    r, count = np.array([[32.2], [68.2], [114.2]]), 500
    pt, phi = rng.uniform(0.9, 3, count), rng.uniform(-np.pi, np.pi, count)
    half_turn = np.arcsin(r * GEV_PER_TESLA_MM * FIELD / (2 * pt))
    z = rng.normal(0, 50, count) + rng.uniform(-1.5, 1.5, count) * r * half_turn / np.sin(half_turn)
    phi = phi + rng.choice([-1, 1], count) * half_turn
    phi = np.c_[phi, rng.uniform(-np.pi, np.pi, (3, noise))]
    z = np.c_[z, rng.uniform(-1, 1, (3, noise)) * (150 + 1.5 * r)]
    xyz = np.reshape([r * np.cos(phi), r * np.sin(phi), z], (3, -1))
    return Points(xyz, np.tile(np.r_[np.arange(count), np.full(noise, -1)], 3), {"pt": pt})


def _blurred(event: Points, spread: float, rng) -> Points:
    """Coarser sensors, so that their resolution outweighs the scattering. `spread` is in mm."""
    x, y, z = event.xyz
    place = (x + 1j * y) * np.exp(1j * rng.normal(0, spread / np.hypot(x, y)))
    xyz = np.array([place.real, place.imag, rng.normal(z, spread)], np.float32)
    return Points(xyz, event.owners, event.particles)


def _nominal(acts: dict[str, list[Points]]) -> Iterator[tuple[list[Points], dict]]:
    """Events and settings for the ODD as it is."""
    rng, geant4 = np.random.default_rng(SEED), Geant4("displaced", SEED).points
    soft, displaced = {"min_pt": 0.2}, {"displaced": True}
    yield Geant4("electrons", SEED).points[:200], {}
    yield acts["jets"], {}
    yield [amid(e, far_muons(detectors.odd(), 100, rng)) for e in geant4], displaced
    yield geant4, displaced
    yield (
        [event.keep(abs(np.arctan2(event.xyz[1], event.xyz[0])) < 0.5) for event in geant4],
        displaced,
    )
    yield geant4[:2], displaced | {"method": "scan"}
    yield within(geant4[:2], 0, PIXELS), {"method": "scan"}
    yield geant4[:2], displaced | {"min_pt": 0.5}
    yield acts["geant4"], displaced
    yield acts["fatras"], displaced
    yield within(geant4, 0, SHORT_STRIPS), {}
    yield within(geant4, 0, PIXELS), {}
    yield geant4[2:], soft
    for events in (geant4[:2], acts["fatras"][:2]):
        yield events, soft
        yield within(events, 0, PIXELS), soft
        yield within(events[:1], 0, SHORT_STRIPS, 510), soft
        yield within(events[:1], PIXELS, SHORT_STRIPS), {"min_pt": 0.5}
    for particles, noise in ((0.15, 0.5), (0.03, 0.2), (0.03, 0.03), (0.003, 0.05), (0, 0.3)):
        events = spoiled(acts["fatras"], particles, noise, rng)
        yield within(events, 0, PIXELS), soft
        yield within(events, 50, 400), soft
        yield within(events, 0, 130, 510), soft
        yield within(events, 100, 300, 510), {}
        yield events[:2], soft | displaced if noise < 0.1 else displaced
    for particles, noise in ((0.01, 0.15), (0.02, 0.4), (0.1, 0.3)):
        events = spoiled(acts["fatras"] * 4, particles, noise, rng, by_collision=True)
        yield within(events, 0, PIXELS, 510), soft
        yield within(events, 0, 130, 510), {}
        yield within(events, 50, 400, 1100), soft
    yield within(spoiled(acts["fatras"], 1, 0.7, rng), 0, 130, 510), {}
    # Bare triplets amid noise, with no sure track to mark a collision.
    for noise in (0.5, 1.0):
        events = spoiled(acts["fatras"] * 2, 0.5, noise, rng)
        yield within([_along_the_beam(event, rng) for event in events], 0, 130, 510), {}
    for spread, particles, noise in ((0.06, 0.5, 0.5), (0.1, 0.5, 0.2), (0.1, 0.25, 0.1)):
        events = spoiled(acts["fatras"] * 4, particles, noise, rng)
        events = [_blurred(_along_the_beam(event, rng), spread, rng) for event in events]
        yield within(events, 0, 130, 510), {"alignment": spread}
        yield within(events[:4], 0, PIXELS, 510), {"alignment": spread}
    for spread, noise in ((0.04, 4000), (0.08, 3000)):
        events = [_blurred(_unscattered(noise, rng), spread, rng) for _ in range(12)]
        yield events, {"alignment": spread}


def _with_long_strips(length: float, pixel_radius: float) -> detectors.Detector:
    """The ODD without its pixel barrels beyond a radius, and with plain strips of this length."""
    odd = detectors.odd()
    layers = (
        layer
        if layer.technology == "pixel"
        else dataclasses.replace(
            layer, technology="strip", sigma_v=length / 12**0.5, stereo_shift=0, stereo_angle=0
        )
        for layer in odd.layers
        if not pixel_radius < layer.r_min < PIXELS
    )
    return dataclasses.replace(odd, layers=tuple(layers), sensors=None)


def _read_out(
    event: Points, detector: detectors.Detector, spread: float, rng, *, halves: bool
) -> Points:
    """95% of the hits, at their strips' centres. They are off by `spread` mm, pixels by a fifth."""
    layer = Seeder(detector).layers_of(*event.xyz)
    seen = (layer >= 0) & (rng.random(len(layer)) > 0.05)
    if halves:
        seen &= (event.xyz[0] > 0) == layer % 2
    event, layer = event.keep(seen), layer[seen]
    length = np.array([(x.technology != "pixel") * x.resolution[1] for x in detector.layers])
    length = 12**0.5 * length[layer]
    disc = np.array([x.shape == "disc" for x in detector.layers])[layer]
    x, y, z = event.xyz
    r, phi = np.hypot(x, y), np.arctan2(y, x)
    v = np.where(disc, r, z)
    v = np.where(length > 0, (np.floor(v / np.maximum(length, 1)) + 0.5) * length, v)
    phi = phi + rng.normal(0, np.where(length > 0, spread, spread / 5)) / r
    r, z = np.where(disc, v, r), np.where(disc, z, v)
    xyz = np.array([r * np.cos(phi), r * np.sin(phi), z], np.float32)
    return Points(xyz, event.owners, event.particles)


def _older_trackers() -> Iterator[Case]:
    """Some of a Geant4 event's collisions, and the same with each layer turned."""
    rng, whole = np.random.default_rng(SEED), Geant4("ttbar", SEED).points
    collisions = [particles["collision"] for _, particles in simulated.events("ttbar", SEED)]
    for share, length, pixel_radius, spread, stated, halves in (
        (0.03, 120, 150, 0.25, 0.1, False),
        (0.08, 120, 150, 0.25, 0.2, False),
        (0.08, 180, 100, 0.1, 0.1, False),
        (0.15, 80, 150, 0.0, 0.0, False),
        (0.15, 150, 150, 0.3, 0.3, False),
        (0.05, 3, 200, 0.0, 0.0, True),
    ):
        detector, events = _with_long_strips(length, pixel_radius), []
        for event, collision in 2 * list(zip(whole, collisions, strict=True)):
            chosen = rng.random(collision.max() + 1) < share
            events.append(
                _read_out(
                    event.keep(chosen[collision[event.owners]]),
                    detector,
                    spread,
                    rng,
                    halves=halves,
                )
            )
        for event in events[:3]:
            x, y, z = event.xyz
            xyz = np.array([*turned(x, y, Seeder(detector).layers_of(x, y, z)), z])
            events.append(Points(xyz, np.full(len(x), -1), event.particles))
        alignment = [stated / (5 if x.technology == "pixel" else 1) for x in detector.layers]
        yield Case(events, {"min_pt": 0.3, "alignment": alignment}, detector)


def cases(acts: dict[str, list[Points]]) -> Iterator[Case]:
    """All of them. `acts` is what `from_acts` gives."""
    for events, settings in _nominal(acts):
        yield Case(events, settings, detectors.odd())
    yield from _older_trackers()
