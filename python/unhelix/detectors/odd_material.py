"""The Open Data Detector's matter, averaged in azimuth onto thin cylinders and discs.

Lengths are in mm. The tables give thickness at normal incidence in thousandths of a radiation
length. Air and the solenoid, which lies behind the last sensor, are left out.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from unhelix.detectors.model import Material, Shape

# Radiation lengths in g/cm2.
BERYLLIUM, CARBON, SILICON, COPPER = 65.2, 42.1, 21.8, 13.0
CARBON_PER_MM = 3.56

Numbers = Sequence[float]
Positions = tuple[Numbers, Numbers]  #: the radii of a system's barrels and the z of its discs


class Shell(NamedTuple):
    """Passive matter, and the average radiation lengths of the sensors that it carries."""

    passive: Material
    silicon: float = 0.0

    def with_silicon(self) -> Material:
        if not self.silicon:
            return self.passive
        shell, mean = self.passive, float(np.mean(self.passive.x0))
        grams = (mean * shell.grams_per_x0 + self.silicon * SILICON) / (mean + self.silicon)
        x0 = tuple(round(value + self.silicon, 6) for value in shell.x0)
        return Material(shell.shape, shell.position, shell.edges, x0, round(grams, 1))


def _shell(
    shape: Shape, at: float, edges: Numbers, thickness: Numbers, grams: float, silicon: float = 0
) -> Shell:
    x0 = tuple(round(float(value) / 1000, 6) for value in thickness)
    bins = tuple(round(float(edge), 2) for edge in edges)
    return Shell(Material(shape, float(at), bins, x0, grams), silicon / 1000)


def _cylinder(r: float, edges: Numbers, thickness: Numbers, grams: float) -> Shell:
    """A cylinder from its half at positive z. If that starts after z = 0 the middle is empty."""
    both = [-z for z in edges[::-1] if z > 0] + list(edges)
    middle = [0.0] if edges[0] > 0 else []
    return _shell("cylinder", r, both, [*thickness[::-1], *middle, *thickness], grams)


def _staves(r: float, half: float, profile: Numbers, grams: float, silicon: float) -> Shell:
    """Cables gather toward the ends: `profile` is the thickness at z = 0, halfway and the end."""
    edges = np.linspace(0, half, 8)
    thickness = np.interp((edges[1:] + edges[:-1]) / 2, (0, half / 2, half), profile)
    shell = _cylinder(r, edges.tolist(), thickness.tolist(), grams)
    return shell._replace(silicon=silicon / 1000)


def _discs(
    z: Numbers, edges: Numbers, thickness: Numbers, grams: float, silicon: float = 0
) -> Iterator[Shell]:
    for position in (end * each for each in z for end in (-1, 1)):
        yield _shell("disc", position, edges, thickness, grams, silicon)


def _rings(r: float, z: Numbers, width: float, depth: float) -> Shell:
    """Carbon support rings, each spread over the shadow that its depth in r casts along z."""
    shadows = np.hypot(width, depth * np.array(z) / r)
    edges = np.column_stack([z - shadows / 2, z + shadows / 2]).ravel()
    thickness = np.column_stack([CARBON_PER_MM * depth * width / shadows, 0 * shadows]).ravel()
    return _cylinder(r, edges.tolist(), thickness[:-1].tolist(), CARBON)


def _cables(r: float, edges: Numbers, per_disc: float) -> Shell:
    """An end cap's cables, which each disc adds to on their way out."""
    return _cylinder(r, edges, [per_disc * n for n in range(1, len(edges))], COPPER)


def _pixels(radii: Numbers, z: Numbers) -> Iterator[Shell]:
    for r in radii:
        yield _staves(r + 2.3, 514, (11.0, 14.4, 17.9), 32, silicon=1.65)
    yield from _discs([530], (34, 70, 182), (4.8, 5.8), COPPER)
    yield from _discs(z, (36, 46, 106, 136, 176), (14.9, 18.1, 17.4, 18.0), 38, silicon=1.5)
    yield from _discs([1950], (40, 182), [35.6], CARBON)
    yield _cables(188.3, (*z, 1950), 1.28)
    yield _rings(195, (200, 530, 990, 1480, 1970), width=20, depth=9.6)
    yield _cylinder(203, (0, 2000), [7.1], CARBON)


def _short_strips(radii: Numbers, z: Numbers) -> Iterator[Shell]:
    for r, tube in zip(radii, (229, 335, 475, 635), strict=True):
        yield _cylinder(tube, (0, 1000), [7.1], CARBON)
        yield _staves(r - 3.7, 1139, (7.0, 11.4, 18.5), 22, silicon=2.5)
    yield from _discs([1149], (260, 360, 500, 660), (4.7, 8.2, 9.7), COPPER)
    # A carbon ring carries each edge of a ring of modules.
    edges = (220, 272, 367, 436, 506, 575, 663, 710)
    thickness = (15.2, 2.6, 15.0, 2.4, 15.0, 2.3, 13.4)
    yield from _discs([at - 3.7 for at in z], edges, thickness, 36, silicon=2.7)
    yield _cables(207.3, z, 20.05)
    yield _rings(713, [1163], width=40, depth=20)
    yield _cables(717, z, 5.8)


def _long_strips(radii: Numbers, z: Numbers) -> Iterator[Shell]:
    for r, overlap in zip(radii, (1, 1.073), strict=True):
        yield _rings(r - 17.5, (300, 1000), width=100, depth=15)
        profile = [overlap * value for value in (22.6, 24.7, 27.7)]
        yield _staves(r + 0.4, 1141, profile, 37, silicon=5.9 * overlap)
    yield from _discs([1162], (820, 1020, 1082), (27.2, 38.4), COPPER)
    edges = (720, 895, 920, 1070, 1094)
    yield from _discs(z, edges, (17.3, 33.3, 17.4, 22.1), CARBON, silicon=5.5)
    yield _rings(1098, [1166], width=50, depth=15)
    yield _cables(1101, z, 15.6)


def odd_shells(pixels: Positions, short: Positions, long: Positions) -> tuple[Shell, ...]:
    """The beam pipe, and the staves, discs, supports and services of the three systems."""
    beam_pipe = _cylinder(24, (0, 3100), [2.27], BERYLLIUM)
    return (beam_pipe, *_pixels(*pixels), *_short_strips(*short), *_long_strips(*long))
