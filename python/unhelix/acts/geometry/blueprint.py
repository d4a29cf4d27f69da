"""The parts of an ACTS tracking geometry: surfaces, the volumes of layers, and stacks of those.

The wheel has no Python constructor for material or sensor thickness, so every surface is
described in ACTS's JSON form and read back.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import acts
import acts.json
import numpy as np

from unhelix.acts.geometry.configs import json_file
from unhelix.detectors.model import Material, Shape
from unhelix.detectors.odd_layout import OddSensors

Json = dict[str, Any]

#: X0 and L0 in mm, A, Z, mol/mm3.
SILICON = [93.7, 465.2, 28.0855, 14, 8.2925e-5]
#: Passive matter is the element, between these, that has its radiation length: X0 and L0 in
#: g/cm2, A and Z of copper, aluminium, carbon and beryllium.
ELEMENTS = np.array([[12.9, 140, 63.5, 29], [24, 108, 27, 13], [42.1, 77, 12, 6], [65.2, 73, 9, 4]])
PASSIVE_DENSITY = 2.0  # g/cm3; only the density effect on the energy loss sees it


def _slab(x0: float, grams_per_x0: float) -> Json:
    if x0 == 0:
        return {"material": None, "thickness": 0.0}
    grams_per_l0, a, z = (float(np.interp(grams_per_x0, ELEMENTS[:, 0], c)) for c in ELEMENTS.T[1:])
    length, nuclear = (10 * grams / PASSIVE_DENSITY for grams in (grams_per_x0, grams_per_l0))
    material = [length, nuclear, a, z, PASSIVE_DENSITY / a / 1000]
    return {"material": material, "thickness": x0 * length}


def _material(kind: str, slabs: list[Json], **more: Json) -> Json:
    return {"type": kind, "mapMaterial": True, "mappingType": "Default", "data": [slabs], **more}


def _passive_json(shell: Material, geometry_id: Json) -> Json:
    edges, low, high = list(shell.edges), shell.edges[0], shell.edges[-1]
    if shell.shape == "cylinder":
        kind, axis, z = "CylinderSurface", "AxisZ", (low + high) / 2
        bounds = {"type": "CylinderBounds", "values": [shell.position, high - z, np.pi, 0]}
        edges = [edge - z for edge in edges]
    else:
        kind, axis, z = "DiscSurface", "AxisR", shell.position
        bounds = {"type": "RadialBounds", "values": [low, high, np.pi, 0]}
    bins: Json = {"type": "arbitrary", "option": "open", "value": axis, "boundaries": edges}
    bins |= {"bins": len(shell.x0), "min": edges[0], "max": edges[-1]}
    slabs = [_slab(x0, shell.grams_per_x0) for x0 in shell.x0]
    return {
        "type": kind,
        "sensitive": False,
        "bounds": bounds,
        "transform": {"translation": [0, 0, z], "rotation": None},
        "geo_id": geometry_id,
        "material": _material("binned", slabs, binUtility={"binningdata": [bins]}),
    }


def _sensor_json(sensors: OddSensors) -> Iterator[Json]:
    thickness = float(sensors.thickness[0])
    silicon = _material("homogeneous", [{"material": SILICON, "thickness": thickness}])
    fields = ("volume", "layer", "sensitive", "extra")
    ids = np.column_stack([getattr(sensors, field) for field in fields])
    rotations = np.stack([sensors.u, sensors.v, sensors.normal], axis=2).reshape(-1, 9)
    columns = (sensors.centre, rotations, sensors.half_u, sensors.half_v, ids)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for centre, rotation, (narrow, wide), half_v, numbers in rows:
        if narrow == wide:
            bounds = {"type": "RectangleBounds", "values": [-wide, -half_v, wide, half_v]}
        else:
            bounds = {"type": "TrapezoidBounds", "values": [narrow, wide, half_v, 0]}
        yield {
            "type": "PlaneSurface",
            "sensitive": True,
            "bounds": bounds,
            "transform": {"translation": centre, "rotation": rotation},
            "geo_id": dict(zip(fields, numbers, strict=True)),
            "material": silicon,
        }


@contextmanager
def _surface_file(surfaces: list[Json]) -> Iterator[Any]:
    if acts.__version__[0] < 48:  # which names a shape and its bounds in one word, and has bevels
        for surface in surfaces:
            names = surface["type"].removesuffix("Surface"), surface["bounds"]["type"]
            surface["kind"] = "".join(names).removesuffix("Bounds")
            surface["bounds"]["values"] += [0, 0] * (surface["type"] == "CylinderSurface")
    options = acts.json.SurfaceJsonOptions()
    options.jsonEntryPath = ["surfaces"]
    with json_file({"surfaces": surfaces}) as options.inputFile:
        yield options


def sensorElements(sensors: OddSensors) -> list[Any]:
    """Silicon sensors of one thickness. Keep them as long as their surfaces are in use."""
    with _surface_file(list(_sensor_json(sensors))) as file:
        return acts.json.readDetectorElementsFromJson(file, sensors.thickness[0])


def passiveSurfaces(shells: Sequence[Material], volume: int, layer: int) -> list[Any]:
    """The shells of matter in one layer."""
    passive = [
        _passive_json(shell, {"volume": volume, "layer": layer, "approach": approach})
        for approach, shell in enumerate(shells, 1)
    ]
    with _surface_file(passive) as file:
        return acts.json.readSurfaceVectorFromJson(file)


def addStack(parent: Any, name: str, axis: Any) -> Any:
    """A row of volumes along r or z, with empty ones between them."""
    stack = parent.addCylinderContainer(name, axis)
    stack.attachmentStrategy = acts.VolumeAttachmentStrategy.Gap
    stack.resizeStrategies = (acts.VolumeResizeStrategy.Gap, acts.VolumeResizeStrategy.Gap)
    return stack


def addLayerVolume(
    parent: Any,
    surfaces: list[Any],
    shape: Shape,
    ids: tuple[int, int],
    *,
    envelope: float,
    binned: bool,
    named: bool = True,
) -> Any:
    """A volume that reaches `envelope` mm beyond these surfaces, and if `named` has these ids."""
    if named:
        parent = parent.withGeometryIdentifier().setAllVolumeIdsTo(ids[0]).setLayerIdTo(ids[1])
    node = parent.addLayer(f"Volume{ids[0]}Layer{ids[1]}")
    node.layerType = getattr(acts.LayerBlueprintNode.LayerType, shape.title())
    node.envelope = acts.ExtentEnvelope(r=[envelope] * 2, z=[envelope] * 2)
    node.surfaces = surfaces
    node.navigationPolicyFactory = _navigation(shape.title() if binned else None)
    return node


def _navigation(grid_kind: str | None) -> Any:
    """Try every portal and passive surface; look the sensors up in a grid of this kind."""
    rest = acts.TryAllNavigationPolicy.Config()
    rest.portals, rest.sensitives = True, grid_kind is None
    factory = acts.NavigationPolicyFactory.make().add(acts.TryAllNavigationPolicy, rest)
    if grid_kind is None:
        return factory
    grid = acts.SurfaceArrayNavigationPolicy.Config()
    grid.layerType = getattr(acts.SurfaceArrayNavigationPolicy.LayerType, grid_kind)
    grid.bins = (0, 0)  # one bin a module
    return factory.add(acts.SurfaceArrayNavigationPolicy, grid)
