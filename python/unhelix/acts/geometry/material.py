"""The matter of an ACTS tracking geometry, as thin shells averaged in azimuth."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import acts
import acts.examples.json
import acts.json
import numpy as np

from unhelix._core import survey
from unhelix.detectors.model import Material
from unhelix.errors import InputError

Json = dict[str, Any]
#: Radiation lengths, and g/cm2.
Slab = tuple[float, float]


class Bins(NamedTuple):
    """The matter of a surface. A placeholder, or a store that others share, has no slabs."""

    axes: list[tuple[str, list[float]]]  #: the direction and the edges of each
    slabs: list[Slab]  #: the first axis runs fastest

    @property
    def mean(self) -> Slab:
        x0, grams = np.mean(self.slabs or [(0, 0)], axis=0).tolist()
        return x0, grams


def _slab(thickness: float, radiationLength: float, atomicMass: float, moles: float) -> Slab:
    return thickness / float(radiationLength), 100 * thickness * moles * atomicMass


def _fromMaterialMap(material: Json) -> Bins:
    """From the format that ACTS has written since 48.1."""

    def slab(entry: Json) -> Slab:
        if (matter := entry["material"])["kind"] == "vacuum":
            return 0.0, 0.0
        names = ("radiation_length", "relative_atomic_mass", "molar_density")
        return _slab(entry["thickness"], *(matter[name] for name in names))

    def edges(axis: Json) -> list[float]:
        if axis["kind"] == "equidistant":
            return np.linspace(*axis["range"], axis["bins"] + 1).tolist()  # type: ignore[call-overload]
        return axis.get("edges", [])

    storage = material.get("storage", material)
    entries = [material["slab"]] if "slab" in material else storage.get("values", [])
    if "slabs" in storage:
        entries = [storage["slabs"][index] for index in storage["indices"]]
    axes = material.get("binning", {}).get("axes", [])
    return Bins([(axis.get("direction"), edges(axis)) for axis in axes], list(map(slab, entries)))


def _fromHierarchyMap(material: Json) -> Bins:
    """From the format of earlier releases."""

    def slab(entry: Json) -> Slab:
        matter = entry["material"]
        return _slab(entry["thickness"], *matter[::2]) if matter else (0.0, 0.0)

    def edges(axis: Json) -> list[float]:
        even = np.linspace(axis["min"], axis["max"], axis["bins"] + 1).tolist()
        return axis.get("boundaries", even)

    if "grid" in material["type"]:
        raise InputError("reading material on a grid needs ACTS 48.1: pass detector= instead")
    axes = material.get("binUtility", {}).get("binningdata", [])
    return Bins(
        [(axis["value"].removeprefix("Axis").lower(), edges(axis)) for axis in axes],
        [slab(entry) for row in material.get("data", []) for entry in row],
    )


def _described(surfaces: Sequence[Any]) -> list[Bins]:
    """Each surface's material. Python can see into it only through ACTS's JSON writers."""
    material: Any = {
        acts.GeometryIdentifier(sensitive=number): surface.surfaceMaterial
        for number, surface in enumerate(surfaces, 1)
    }
    if acts.__version__[0] < 48:
        maps: Any = material, {}
    else:
        maps = acts.TrackingGeometryMaterial()
        maps.surfaceMaterials = material
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "material.json")
        if converter := getattr(acts.json, "TrackingGeometryMaterialJsonConverter", None):
            converter().toFile(maps, path)
            entries = json.loads(path.read_text())["surfaces"]
            entries.sort(key=lambda entry: entry["target"]["geometry_id"]["sensitive"])
            return [_fromMaterialMap(entry["material"]) for entry in entries]
        acts.examples.json.JsonMaterialWriter(
            level=acts.logging.ERROR,
            fileName=str(path.with_suffix("")),
            writeFormat=acts.examples.json.JsonFormat.Json,
        ).writeMaterial(maps)
        entries = json.loads(path.read_text())["Surfaces"]["entries"]
    entries.sort(key=lambda entry: entry["sensitive"])
    return [_fromHierarchyMap(entry["value"]["material"]) for entry in entries]


def surfaceMatter(surface: Any) -> Slab:
    """The radiation lengths and g/cm2 of a surface, at normal incidence and on average."""
    return (0.0, 0.0) if surface.surfaceMaterial is None else _described([surface])[0].mean


def passiveMaterial(trackingGeometry: Any, context: Any) -> Iterator[Material]:
    """The cylinders and discs that hold matter and measure nothing."""
    surfaces = [
        surface
        for surface in dict.fromkeys(trackingGeometry.extractMaterialSurfaces())
        if not surface.geometryId.sensitive
        and surface.bounds.type in (acts.SurfaceBoundsType.Cylinder, acts.SurfaceBoundsType.Disc)
    ]
    for surface, bins in zip(surfaces, _described(surfaces), strict=True):
        first, second, *_ = surface.bounds.values()
        disc, z = surface.type != acts.SurfaceType.Cylinder, surface.center(context)[2]
        edges, alongFirst = [first if disc else -second, second], True
        for index, (direction, known) in enumerate(bins.axes):
            if direction == ("r" if disc else "z") and len(known) > 1:
                edges, alongFirst = known, index == 0
        if not disc:
            edges = [edge - (edges[0] + edges[-1]) / 2 + z for edge in edges]
        slabs = np.reshape(bins.slabs, (-1, 2))
        if shell := survey.average_material(disc, z if disc else first, edges, slabs, alongFirst):
            yield Material(*shell)


def sensorMaterial(
    surfaces: Sequence[Any], layers: Sequence[survey.ModuleLayer]
) -> Iterator[Material]:
    """Each layer's sensors, overlaps included, spread evenly over it."""
    for layer in layers:
        if shell := layer.material(*surfaceMatter(surfaces[layer.first])):
            yield Material(*shell)
