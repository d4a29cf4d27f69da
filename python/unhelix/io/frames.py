"""The sensors of a detector, as far as they are needed to read ACTS's measurements."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.detectors.geometry_id import pack, unpack
from unhelix.detectors.sensors import Floats
from unhelix.errors import InputError
from unhelix.io.columns import Batch
from unhelix.io.events import rows_of

#: A single strip lies within this distance, in mm, of the line across the middle of its sensor.
ON_CENTRE_LINE = 0.2
#: It is on one of so many sensors, whose centres are the nearest to it.
NEAREST = 8
_PLACE = {"volume": "volume_id", "layer": "layer_id", "sensitive": "surface_id"}


def names_sensors(columns: Any) -> bool:
    """Whether a table with these columns says which sensor each hit is on."""
    return "geometry_id" in columns or all(key in columns for key in _PLACE.values())


@dataclass(frozen=True)
class Frames:
    """A row for each sensor, in mm. `centre`, `u` and `v` have shape (n, 3)."""

    source: str
    geometry_id: NDArray[np.uint64]
    centre: Floats
    u: Floats
    v: Floats
    half_u: Floats  #: NaN if the list gives no outline that can be read
    half_v: Floats

    def rows_by_id(self, hits: Batch) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
        """The sensor that each hit names, or -1, and the id by which it does so."""
        ids, wanted = self.geometry_id, hits.get("geometry_id")
        if wanted is None:
            wanted = pack(**{field: hits[key] for field, key in _PLACE.items()})
            ids = ids - unpack(ids, "extra").astype(np.uint64)
        return rows_of(wanted, ids), wanted

    def placed(self, hits: Batch, where: object) -> Batch:
        """x, y, z from local coordinates. A single strip stands at the middle of its length."""
        rows, wanted = self.rows_by_id(hits)
        if (rows < 0).any():
            unknown = wanted[rows < 0][0]
            raise InputError(f"{where} has a measurement on {unknown}, no sensor of {self.source}")
        u, v = (np.nan_to_num(hits[key])[:, None] for key in ("local0", "local1"))
        return dict(
            zip("xyz", (self.centre[rows] + u * self.u[rows] + v * self.v[rows]).T, strict=True)
        )

    def rows_of_hits(
        self, hits: Batch, points: Floats, strips: NDArray[np.bool_]
    ) -> NDArray[np.intp]:
        """Each hit's sensor, or -1. Single `strips` that name none are placed by their `points`."""
        rows = self.rows_by_id(hits)[0] if names_sensors(hits) else np.full(len(points), -1)
        # Another version of the detector may give the same id to a sensor elsewhere.
        height = np.einsum("ij,ij->i", points - self.centre[rows], self._normal[rows])
        rows[np.abs(height) > ON_CENTRE_LINE] = -1
        if len(lost := np.flatnonzero(strips & (rows < 0))):
            near = self._tree.query(points[lost], range(1, min(NEAREST, len(self.u)) + 1))[1]
            offset = points[lost, None] - self.centre[near]
            across = np.einsum("ijk,ijk->ij", offset, self.u[near])
            off_line = np.linalg.norm(offset - across[..., None] * self.u[near], axis=2)
            best = np.arange(len(lost)), off_line.argmin(axis=1)
            rows[lost] = np.where(off_line[best] < ON_CENTRE_LINE, near[best], -1)
        return rows

    @cached_property
    def _normal(self) -> Floats:
        return np.cross(self.u, self.v)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.centre)
