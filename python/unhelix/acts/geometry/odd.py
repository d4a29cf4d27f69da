"""The Open Data Detector as an ACTS tracking geometry, with no need for DD4hep or ROOT."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import count, pairwise
from typing import Any

import acts
import numpy as np

from unhelix.acts.geometry.blueprint import (
    addLayerVolume,
    addStack,
    passiveSurfaces,
    sensorElements,
)
from unhelix.acts.geometry.configs import gaussianSmearing
from unhelix.acts.geometry.navigation import quickCopy
from unhelix.acts.wheel import registerRings
from unhelix.detectors.model import Material
from unhelix.detectors.odd_layout import (
    PIXELS,
    SYSTEMS,
    SensorLayer,
    System,
    odd,
    odd_passive,
    odd_sensor_layers,
    odd_sensors,
)

PIXEL_TIME = 25.0  # resolution, in ACTS's mm of light travel
#: Radii in mm between which lie the beam pipe, each system, and the tubes and cables outside each.
RADII = (0, 28, 185, 215, 711.5, 718.5, 1096, 1110)
BEAM_RADIUS = 20.0  # mm, of the empty volume inside the beam pipe
#: Matter this near to a disc, in mm along z, is part of the disc's volume.
DISC_REACH = 35.0
#: The volumes between the layers of a barrel start this far from the sensors, in mm.
SENSOR_MARGIN = 0.4
ENVELOPE = 0.2  # mm, around the surfaces of a volume
#: The world ends just beyond the beam pipe, in mm, so that no particle leaves a field map.
HALF_LENGTH = 3110.0
#: Thickness in mm of the empty tubes that line each system. ACTS aborts a run if a track meets
#: a system's tube within 0.1 um beyond its end, as it can when it has curved since ACTS chose the
#: next boundary along a straight line. Across so thin a tube that line is right.
SKIN = 1e-3
#: The ids that the full ODD gives to the volumes between its systems. ACTS's scripts list them.
SERVICE_VOLUMES = (2, 20, 26, 8)


def _inner_radius(shell: Material) -> float:
    return shell.position if shell.shape == "cylinder" else shell.edges[0]


def _carries(disc: SensorLayer, shell: Material) -> bool:
    return abs(shell.position - disc.sensors.centre[0, 2]) < DISC_REACH


def _between(shell: Material, spaces: Sequence[tuple[float, float]]) -> Material:
    """The shell at the nearest radius that lies within one of these spaces between layers."""
    places = (min(max(shell.position, low + ENVELOPE), high - ENVELOPE) for low, high in spaces)
    return replace(shell, position=min(places, key=lambda place: abs(place - shell.position)))


def _addEmpty(
    parent: Any, name: str, radii: Sequence[float], half: float = HALF_LENGTH, z: float = 0.0
) -> None:
    """A tube that reaches `half` to either side of `z`, unless ACTS stretches it."""
    bounds = acts.CylinderVolumeBounds(*radii, half)
    parent.addStaticVolume(acts.Transform3(acts.Vector3(0, 0, z)), bounds, name)


class _Builder:
    """Lays out the volumes: tubes nested in r, each system being a stack along z.

    As in the full ODD, all volumes of a barrel or an endcap, the gaps too, share its volume id.
    """

    def __init__(self, binned: bool) -> None:
        self.binned = binned
        self.elements: list[Any] = []
        self.spare_volume_ids = count(200)
        self.layer_ids: dict[str, int] = {}  #: of every volume but the world, by its name
        self.root = acts.Blueprint(envelope=acts.ExtentEnvelope(r=[0, 10], z=[10, 10]))
        tubes = addStack(self.root, "ODD", acts.AxisDirection.AxisR)
        zones: list[list[Material]] = [[] for _ in RADII[1:]]
        for shell, _ in odd_passive():
            zones[np.searchsorted(RADII, _inner_radius(shell)) - 1].append(shell)
        for zone, (shells, radii) in enumerate(zip(zones, pairwise(RADII), strict=True)):
            if zone % 2:
                self.add_system(tubes, SYSTEMS[zone // 2], shells, radii)
            else:
                self.add_services(tubes, SERVICE_VOLUMES[zone // 2], shells, radii)

    def add_stack(self, parent: Any, volume: int, axis: Any) -> Any:
        """A stack of volumes with this id. Those without sensors take the free layer ids."""
        taken = {layer.layer for layer in odd_sensor_layers() if layer.volume == volume}
        free = (number for number in count(1) if number not in taken)

        def layer_id(each: Any) -> int:
            if each.volumeName not in self.layer_ids:
                self.layer_ids[each.volumeName] = next(free)
            return self.layer_ids[each.volumeName]

        ids = parent.withGeometryIdentifier().setAllVolumeIdsTo(volume).incrementLayerIds(1)
        ids.sortBy(lambda one, other: layer_id(one) < layer_id(other))
        return addStack(ids, f"Volume{volume}", axis)

    def add_services(
        self, parent: Any, volume: int, shells: list[Material], radii: tuple[float, float]
    ) -> None:
        stack = self.add_stack(parent, volume, acts.AxisDirection.AxisR)
        low, high = radii
        inner, outer = low + SKIN if low else BEAM_RADIUS, high - SKIN
        _addEmpty(stack, f"Volume{volume}Inner", (low, inner))
        _addEmpty(stack, f"Volume{volume}Outer", (outer, high))
        self.add_tube(stack, shells, (inner, outer))

    def add_tube(self, parent: Any, shells: list[Material], radii: tuple[float, float]) -> None:
        """One volume between these radii, which holds these cylinders of matter."""
        (inner, outer), positions = radii, [shell.position for shell in shells]
        if not shells:
            _addEmpty(parent, f"Tube{inner:.0f}", radii, ENVELOPE)
            return
        margins = [min(positions) - inner, outer - max(positions)]
        self.add_layer(parent, shells).envelope = acts.ExtentEnvelope(r=margins, z=[ENVELOPE] * 2)

    def add_system(
        self, parent: Any, system: System, shells: list[Material], radii: tuple[float, float]
    ) -> None:
        along_z = addStack(parent, system.technology, acts.AxisDirection.AxisZ)
        # Barrel and endcaps meet, so that no gap is left without an id.
        along_z.attachmentStrategy = acts.VolumeAttachmentStrategy.Midpoint
        cylinders = [shell for shell in shells if shell.shape == "cylinder"]
        self.add_barrel(along_z, system.volume, cylinders, radii)
        for end in (-1, 1):
            discs = [each for each in shells if each.shape == "disc" and end * each.position > 0]
            self.add_endcap(along_z, system.volume + end, end, discs, radii)

    def add_barrel(
        self, parent: Any, volume: int, shells: list[Material], radii: tuple[float, float]
    ) -> None:
        """Layers that hold only sensors, as `quickCopy` needs, and tubes of matter between them."""
        stack = self.add_stack(parent, volume, acts.AxisDirection.AxisR)
        stack.attachmentStrategy = acts.VolumeAttachmentStrategy.Midpoint
        boxes = [box for box in odd().layers if box.volume == volume]
        faces = [r for box in boxes for r in (box.r_min - SENSOR_MARGIN, box.r_max + SENSOR_MARGIN)]
        spaces = list(pairwise([radii[0], *faces, radii[1]]))[::2]
        shells = [_between(shell, spaces) for shell in shells]
        for low, high in spaces:
            self.add_tube(stack, [s for s in shells if low < s.position < high], (low, high))
        for layer in odd_sensor_layers():
            if layer.volume == volume:
                self.add_layer(stack, [], layer)

    def add_endcap(
        self, parent: Any, volume: int, end: int, shells: list[Material], radii: tuple[float, float]
    ) -> None:
        stack = self.add_stack(parent, volume, acts.AxisDirection.AxisZ)
        _addEmpty(stack, f"Volume{volume}Lid", radii, ENVELOPE, end * (HALF_LENGTH - ENVELOPE))
        for layer in odd_sensor_layers():
            if layer.volume == volume:
                carried = [shell for shell in shells if _carries(layer, shell)]
                shells = [shell for shell in shells if shell not in carried]
                self.add_layer(stack, carried, layer)
        for shell in shells:
            self.add_layer(stack, [shell])

    def add_layer(
        self, parent: Any, shells: Sequence[Material], layer: SensorLayer | None = None
    ) -> Any:
        volume, number = (layer.volume, layer.layer) if layer else (next(self.spare_volume_ids), 2)
        surfaces = passiveSurfaces(shells, volume, number)
        if layer:
            elements = sensorElements(layer.sensors)
            self.elements += elements
            surfaces += [element.surface() for element in elements]
            self.layer_ids[f"Volume{volume}Layer{number}"] = number
        return addLayerVolume(
            parent,
            surfaces,
            (layer or shells[0]).shape,
            (volume, number),
            envelope=ENVELOPE,
            binned=layer is not None and self.binned,
            named=False,
        )


class OpenDataDetector:
    """The ODD's tracker. Use `getOpenDataDetector`, which keeps it for the life of the process."""

    def __init__(self, *, binned: bool = True) -> None:
        builder = _Builder(binned)
        # The geometry points into these without owning them.
        self._elements = builder.elements
        self._context = acts.GeometryContext.dangerouslyDefaultConstruct()
        options = acts.BlueprintOptions()
        self._geometry = builder.root.construct(options, self._context, acts.logging.WARNING)
        registerRings(self._geometry, odd_sensors().geometry_id, len(builder.layer_ids) + 1)

    def trackingGeometry(self) -> Any:
        return self._geometry

    @cached_property
    def _quick(self) -> Any:
        return quickCopy(self._geometry)

    def nominalGeometryContext(self) -> Any:
        return self._context

    def contextDecorators(self) -> list[Any]:
        return []

    def __enter__(self) -> "OpenDataDetector":
        return self

    def __exit__(self, *exception: object) -> None:
        """Nothing to release: ACTS scripts open the DD4hep detector in a `with` block."""


@cache
def getOpenDataDetector() -> OpenDataDetector:
    """The ODD's tracker, with its true geometry ids and its material. It is built once."""
    return OpenDataDetector()


def isOpenDataDetector(trackingGeometry: Any) -> bool:
    """Whether this is the geometry of `getOpenDataDetector`."""
    built = getOpenDataDetector.cache_info().currsize > 0
    return built and trackingGeometry is getOpenDataDetector().trackingGeometry()


def navigationGeometry(trackingGeometry: Any) -> Any:
    """The geometry to give to ACTS's `addFatras` and `addCKFTracks` in place of this one.

    For our ODD that is a copy with the same surfaces, ids and material, which ACTS crosses 1.4
    times as fast. Its sensors have no thickness, so digitise and fit with the original.
    Any other geometry is returned as it is.
    """
    if isOpenDataDetector(trackingGeometry):
        return getOpenDataDetector()._quick
    return trackingGeometry


def oddResolutions() -> dict[int, tuple[float | None, ...]]:
    """By volume id, the resolution in mm along u and along v, which long strips do not measure."""
    return {each.volume + end: (*each.smearing, None)[:2] for each in SYSTEMS for end in (-1, 0, 1)}


def oddDigitization(*, time: bool = True) -> Any:
    """The `digitizationConfigs` of the ODD's Gaussian smearing.

    Args:
        time: whether the pixels measure it. ACTS's CKF then expects each hit when a pion would
            arrive, and loses slow heavy particles.
    """
    widths = {
        volume: (*sigmas, PIXEL_TIME if time and abs(volume - PIXELS.volume) <= 1 else None)
        for volume, sigmas in oddResolutions().items()
    }
    return gaussianSmearing(widths)
