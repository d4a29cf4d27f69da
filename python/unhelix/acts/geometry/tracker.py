"""The ACTS tracking geometry and the digitisation of any `Detector`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from unhelix.acts.geometry.blueprint import SILICON
from unhelix.acts.geometry.configs import gaussianSmearing
from unhelix.acts.geometry.partition import CLEARANCE, Part, nested, set_aside
from unhelix.acts.geometry.tiles import LEAST_EXTENT, tiles
from unhelix.acts.geometry.volumes import PASSIVE_VOLUME, Volumes
from unhelix.detectors.model import Detector, Layer, Material, Technology
from unhelix.detectors.odd_layout import OddSensors
from unhelix.detectors.shells import piece, sort_matter
from unhelix.errors import InputError

#: Of sensors, in mm, unless their layer has too little matter for that.
THICKNESS = {"pixel": 0.125, "strip": 0.25, "stereo": 0.25}
LEAST_THICKNESS = 0.005
#: Radiation lengths of a layer in a detector that states none, as the seeder assumes.
TYPICAL_X0 = 0.025

_built: dict[Any, "SimulatedDetector"] = {}


def _numbered(layers: Sequence[Layer]) -> list[Layer]:
    """The layers with their own ids if ACTS can use those, or else with new ones."""
    ids = {(layer.volume, layer.layer) for layer in layers}
    kinds = {(layer.volume, layer.technology) for layer in layers}
    distinct = len(ids) == len(layers) and len(kinds) == len(dict(kinds))
    if distinct and all(0 < volume < PASSIVE_VOLUME and 0 < n < 2**12 for volume, n in ids):
        return list(layers)
    numbered, seen = [], Counter[int]()
    for layer in layers:
        end = 0 if layer.shape == "cylinder" else int(np.sign(layer.position))
        volume = 10 * list(THICKNESS).index(layer.technology) + 12 + end
        seen[volume] += 2
        numbered.append(replace(layer, volume=volume, layer=seen[volume]))
    return numbered


def _silicon(layer: Layer, shell: Material | None) -> float:
    """The thickness of the sensors: they are part of the layer's matter, so no more than it."""
    within = shell and piece(shell, *layer.along)
    most = SILICON[0] * min(within.x0) if within else 0
    return round(max(min(THICKNESS[layer.technology], most), LEAST_THICKNESS), 4)


def _as_built(layer: Layer, sensors: OddSensors) -> Layer:
    """The tight box of the sensors. Each gives a point, so a stereo layer becomes one of strips."""
    across = sensors.half_u[:, ::-1, None] * sensors.u[:, None]
    along = (sensors.half_v[:, None] * sensors.v)[:, None] * [[1], [-1]]
    through = (sensors.thickness[:, None] / 2 * sensors.normal)[:, None]
    # The middles of the ends are nearest to the beam, and the corners are furthest.
    ends = np.concatenate([sensors.centre[:, None] + along + side for side in (-through, through)])
    r_min, r_max = (np.hypot(*points.T[:2]) for points in (ends, ends + np.tile(across, (2, 1, 1))))
    box = r_min.min(), r_max.max(), ends[..., 2].min(), ends[..., 2].max()
    technology: Technology = "pixel" if layer.technology == "pixel" else "strip"
    r0, r1, z0, z1 = map(float, box)
    return Layer(
        layer.shape, r0, r1, z0, z1, technology, *layer.resolution, layer.volume, layer.layer
    )


def _behind(layer: Layer, shell: Material, silicon: float) -> Material | None:
    """What is left of a layer's matter besides its sensors, moved to just behind them."""
    if (within := piece(shell, *layer.along)) is None:
        return None
    low, high = layer.across
    position = high + CLEARANCE / 5 if high > 0 else low - CLEARANCE / 5
    x0 = tuple(max(each - silicon / SILICON[0], 0) for each in within.x0)
    return replace(within, position=position, x0=x0) if any(x0) else None


def _parts(detector: Detector) -> tuple[list[Part], dict[Layer, OddSensors]]:
    layers, (shells, passive) = detector.layers, sort_matter(detector)
    own = {layer: _silicon(layer, shell) for layer, shell in zip(layers, shells, strict=True)}
    parts, sensors = [], {}
    for layer, shell in zip(layers, shells, strict=True):
        if np.ptp(layer.along) < LEAST_EXTENT:
            raise InputError(
                f"a layer must be {LEAST_EXTENT:g} mm wide to be simulated, got {layer.along} mm"
            )
        thickness = min(each for other, each in own.items() if other.volume == layer.volume)
        modules = tiles(layer, thickness)
        built = _as_built(layer, modules)
        sensors[built] = modules
        parts.append(Part(built, shell and _behind(built, shell, thickness)))
    for shell in passive:  # a disc must leave room for the volume on the axis
        if rest := piece(shell, 4 * CLEARANCE if shell.shape == "disc" else -np.inf, np.inf):
            parts.append(set_aside(rest, parts))
    return parts, sensors


class SimulatedDetector:
    """A `Detector` built in ACTS. Use `buildDetector`, which keeps it for the life of the process.

    Attributes:
        detector: The detector as it was built, with the ids and axes of its sensors.
    """

    def __init__(self, detector: Detector) -> None:
        typical = tuple(
            Material(layer.shape, layer.position, layer.along, (TYPICAL_X0,))
            for layer in detector.layers
            if not detector.material and np.ptp(layer.along)
        )
        layers = tuple(_numbered(detector.layers))
        detector = replace(detector, layers=layers, material=detector.material or typical)
        parts, sensors = _parts(detector)
        frames = [np.stack([s.centre, s.u, s.v], axis=1) for s in sensors.values()]
        material = tuple(shell for kind in sort_matter(detector) for shell in kind if shell)
        self.detector = replace(
            detector, layers=tuple(sensors), material=material, sensors=np.concatenate(frames)
        )
        self._volumes = Volumes(nested(parts), sensors)

    def trackingGeometry(self) -> Any:
        """The `acts.TrackingGeometry`."""
        return self._volumes.geometry

    def resolutions(self) -> dict[tuple[int, int], tuple[float, float]]:
        """By volume and layer id, the resolution in mm along u and along v."""
        return {(each.volume, each.layer): each.resolution for each in self.detector.layers}

    def digitization(self) -> Any:
        """The `digitizationConfigs` that smear hits by each layer's resolution."""
        return gaussianSmearing(self.resolutions())


@cache
def buildDetector(detector: Detector) -> SimulatedDetector:
    """Build any tracker of cylinders and discs for FATRAS and for ACTS's reconstruction.

    Args:
        detector: Each of its layers is covered with flat silicon modules that measure a point.

    Returns:
        An object with `trackingGeometry()` and `digitization()`. Our stages recognise that
        geometry, and so need no `detector`, nor `addSimulation` any `digitizationConfigs`.

    Raises:
        InputError: If layers cross one another.
    """
    built = SimulatedDetector(detector)
    _built[built.trackingGeometry()] = built
    return built


def builtDetectorOf(trackingGeometry: Any) -> SimulatedDetector | None:
    """What `buildDetector` returned with this geometry, if it made it."""
    return _built.get(trackingGeometry)
