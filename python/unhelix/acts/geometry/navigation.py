"""A copy of a tracking geometry in which ACTS navigates more quickly.

Whenever a track enters a volume, ACTS's `TryAllNavigationPolicy` walks through all of the volume's
sensors in search of passive surfaces. In the ODD's barrels that is a third of FATRAS's time.
Python cannot switch the search off, but ACTS's own JSON form of a geometry can. That form has no
place for a sensor's thickness, which digitisation needs, and so it cannot replace the original.
"""

from typing import Any

import acts
import acts.json
import msgspec

from unhelix.acts.geometry.configs import json_file


def quickCopy(trackingGeometry: Any) -> Any:
    """The same volumes, surfaces and material, with no search in volumes that hold only sensors."""
    context = acts.GeometryContext.dangerouslyDefaultConstruct()
    converter = acts.json.TrackingGeometryJsonConverter(level=acts.logging.WARNING)
    options = acts.json.TrackingGeometryJsonConverter.Options()
    options.indentation, options.writeMaterial = 0, False
    described = msgspec.json.decode(converter.toJson(context, trackingGeometry, options))

    sensors = {surface["surface_id"] for surface in described["surfaces"] if surface["sensitive"]}
    for volume in described["volumes"]:
        for child in volume["navigation_policy"]["children"]:
            if (policy := child["navigation_policy"])["kind"] == "TryAll":
                policy["passives"] = not sensors.issuperset(volume["surface_id"])
    with json_file(described) as path:
        copy = converter.fromFile(context, path)

    # Sharing the material is quicker than writing it out and reading it back.
    material = acts.TrackingGeometryMaterial()
    material.surfaceMaterials = {
        surface.geometryId: surface.surfaceMaterial
        for surface in trackingGeometry.extractMaterialSurfaces()
    }
    material.apply(copy)
    return copy
