"""Layers from a list of flat sensors, with shape, extent and technology inferred."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unhelix._core import survey
from unhelix._core.survey import guessed_readout as guessed_readout
from unhelix.detectors.model import Layer

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Sensors:
    """Flat sensors, one row each, in mm. `center`, `u` and `v` have shape (n, 3)."""

    volume: NDArray[np.integer]
    layer: NDArray[np.integer]
    center: Floats
    u: Floats  #: unit vector of the first local coordinate
    v: Floats
    half_u: Floats  #: of a trapezoid, at its wide end
    half_v: Floats
    pitch: Floats | None = None  #: shape (n, 2), where the cell size is known


def group_sensors(sensors: Sensors) -> list[tuple[Layer, survey.ModuleLayer]]:
    """Each layer of `layers_from_sensors`, and what the kernel knows of its sensors."""
    s = sensors
    rectangles = np.column_stack([s.center, s.u, s.v, s.half_u, s.half_v])
    pitch = np.zeros(2 * len(rectangles)) if s.pitch is None else s.pitch.ravel()

    def layer(found: survey.ModuleLayer) -> Layer:
        details = found.readout()
        details.update(volume=int(s.volume[found.first]), layer=int(s.layer[found.first]))
        return Layer("disc" if found.disc else "cylinder", *found.box(), **details)

    # An experiment's ids may not fit the kernel's 32 bits, but their ranks do.
    volumes, layers = (np.unique(ids, return_inverse=True)[1] for ids in (s.volume, s.layer))
    found = survey.group_modules(volumes, layers, rectangles, pitch)
    return [(layer(each), each) for each in found]


def layers_from_sensors(sensors: Sensors) -> tuple[Layer, ...]:
    """One `Layer` for each barrel layer and each disc, in order of volume and layer id."""
    return tuple(layer for layer, _ in group_sensors(sensors))


def groups(*keys: NDArray[np.generic]) -> Iterator[Indices]:
    """The rows that share each combination of `keys`, in rising order of the keys."""
    order = np.lexsort(keys[::-1])
    changes = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    if len(order):
        yield from np.split(order, np.flatnonzero(changes) + 1)
