"""Collisions and decays from fitted tracks, ours or ACTS's, as tables on the whiteboard."""

from typing import Any

import acts
import acts.arrow
import acts.examples
import numpy as np

from unhelix.acts.geometry.field import detectorInField
from unhelix.acts.geometry.layers import detectorFromGeometry
from unhelix.acts.stages.handles import Columns, readHandle, writeHandle
from unhelix.acts.stages.notes import notesOf
from unhelix.acts.stages.spacepoints import coordinates
from unhelix.acts.tables import arrowTable, momentumColumns, readCandidates
from unhelix.detectors.model import Detector
from unhelix.errors import InputError
from unhelix.vertexing.tracks import PARAMETERS
from unhelix.vertexing.vertexer import Vertexer
from unhelix.vertexing.vertices import Vertices

#: The key of the table of each track's collision and impact parameters, after its prefix.
IMPACTS = "track_impacts"
#: A time that ACTS has fitted no better than this many ns is only what the fit was started with.
_MAX_SIGMA_T = 0.25


def vertexTable(vertices: Vertices) -> Any:
    """One row a vertex."""
    lists = {name: (vertices.offsets, entries) for name, entries in vertices.lists.items()}
    return arrowTable(vertices.columns | lists)


def readVertices(table: Any) -> Vertices:
    """The vertices in a `primary_vertices` or `secondary_vertices` table, copied."""
    table = table.as_table() if isinstance(table, acts.arrow.ArrowTable) else table
    columns, lists = {}, {}
    for name in table.column_names:
        column = table[name].combine_chunks()
        if name == "covariance":
            columns[name] = np.array(column.values).reshape(-1, 3, 3)
        elif name.startswith("track"):
            lists[name] = np.array(column.values)
        else:
            columns[name] = np.array(column)
    return Vertices(columns, np.append(0, np.cumsum(columns["n_tracks"])).astype(np.int32), lists)


def perigeeColumns(container: Any) -> Columns:
    """pt, eta, phi, d0, z0, charge and covariance of ACTS's tracks; pt is 0 for an unfitted one."""
    d0, z0, phi, theta, q_over_p = np.nan_to_num(container.parameters).reshape(-1, 6).T[:5]
    momentum = momentumColumns(theta, q_over_p)
    return {
        "pt": momentum["pt"],
        "eta": momentum["eta"],
        "phi": phi,
        "d0": d0,
        "z0": z0,
        "charge": momentum["charge"].astype(np.int8),
        "covariance": np.array(container.covariance).reshape(-1, 6, 6)[:, :5, :5],
    }


def _timeColumns(container: Any) -> Columns:
    """t0 and sigma_t0 of ACTS's tracks, in ns. The error is 0 where no hit had a time."""
    t0 = np.nan_to_num(container.parameters).reshape(-1, 6)[:, 5] / acts.UnitConstants.ns
    variance = np.nan_to_num(container.covariance).reshape(-1, 6, 6)[:, 5, 5]
    sigma = np.sqrt(np.abs(variance)) / acts.UnitConstants.ns
    return {"t0": t0, "sigma_t0": np.where(sigma < _MAX_SIGMA_T, sigma, 0)}


def _tableColumns(table: Any, *, withHits: bool) -> dict[str, Any]:
    """Collisions need few of the columns, and take hardly longer to find than all take to read."""
    if withHits or not len(table):
        return vars(readCandidates(table))
    covariance = table["covariance"].chunk(0).values.to_numpy().reshape(-1, 5, 5)
    names = [name for name in (*PARAMETERS, "t0", "sigma_t0") if name in table.column_names]
    return {name: table[name].chunk(0).to_numpy() for name in names} | {"covariance": covariance}


class VertexingStage(acts.examples.IAlgorithm):
    """Reads a table of fitted tracks if their `spacePoints` are named, else ACTS's container."""

    def __init__(
        self,
        vertexer: Vertexer,
        *,
        tracks: str,
        spacePoints: str | None,
        minPt: float,
        outputCollisions: str,
        outputImpacts: str,
        outputDecays: str | None,
        level: Any,
    ) -> None:
        super().__init__("vertexing", level)
        self.vertexer, self.minPt = vertexer, minPt
        kind = acts.arrow.ArrowTable if spacePoints else acts.examples.ConstTrackContainer
        self._tracks = readHandle(self, kind, tracks)
        self._points = spacePoints and readHandle(self, acts.SpacePointContainer, spacePoints)
        self._collisions = writeHandle(self, acts.arrow.ArrowTable, outputCollisions)
        self._impacts = writeHandle(self, acts.arrow.ArrowTable, outputImpacts)
        self._decays = outputDecays and writeHandle(self, acts.arrow.ArrowTable, outputDecays)

    def execute(self, context: Any) -> Any:
        given, points = self._tracks(context.eventStore), None
        if self._points:
            tracks = _tableColumns(given.as_table(), withHits=bool(self._decays))
            points = coordinates(self._points(context.eventStore)) if self._decays else None
        else:
            self._checkPerigee(given, context)
            tracks = perigeeColumns(given) | _timeColumns(given)
        # A track without momentum is left out, and the others keep their rows.
        tracks = {**tracks, "pt": tracks["pt"] * (tracks["pt"] >= np.float64(self.minPt))}
        collisions, decays = self.vertexer.search(tracks, decays=bool(self._decays), points=points)
        self._collisions(context, vertexTable(collisions))
        self._impacts(context, arrowTable(collisions.of_tracks))
        if self._decays and decays is not None:
            self._decays(context, vertexTable(decays))
        return acts.examples.ProcessCode.SUCCESS

    def _checkPerigee(self, container: Any, context: Any) -> None:
        if not len(container):
            return
        surface, settings = container[0].referenceSurface, self.vertexer.settings
        centre, line = surface.center(context.recoGeoContext), (settings.beam_x, settings.beam_y, 0)
        found = tuple(centre[axis] for axis in range(3))
        if surface.type != acts.SurfaceType.Perigee or not np.allclose(found, line, atol=1e-4):
            raise InputError(
                f"tracks must refer to the perigee at (beam_x, beam_y, 0) = {line} mm, "
                f"got a surface of type {surface.type.name} at {found}"
            )


def addHelixVertexing(
    s: Any,
    trackingGeometry: Any = None,
    field: Any = None,
    *,
    tracks: str | None = None,
    spacePoints: str | None = None,
    decays: bool | None = None,
    minPt: float = 0.0,
    detector: Detector | None = None,
    prefix: str = "",
    logLevel: Any = None,
    **settings: Any,
) -> Any:
    """Find collisions, and write the table `<prefix>primary_vertices`, with one row a vertex.

    `readVertices` makes arrays of it. The column `tracks` holds rows of the input. The table
    `<prefix>track_impacts` has a row for each of those, as `Vertexer.impact_parameters` gives it.

    Args:
        trackingGeometry, field, detector: as for `addHelixTracking`. After that they may be left
            out, and its own are used, with its beam position.
        tracks: the key of an ACTS track container; or, with the key of its `spacePoints`, that of
            a table of fitted tracks. By default the table of `addHelixTracking`, else "tracks".
        decays: also write `<prefix>secondary_vertices`. By default, if `addHelixTracking` looks
            for displaced tracks.
        minPt: tracks below it, in GeV, are left out.
        settings: the fields of `VertexSettings`.

    Returns:
        The sequencer.
    """
    if not 0 <= minPt < np.inf:
        raise InputError(f"minPt must be at least 0 GeV, got {minPt}")
    notes = notesOf(s)
    seeder = notes.fastTracks and notes.fastTracks.seeder
    if tracks is None:
        tracks, spacePoints = notes.defaultTracks
    if seeder:
        detector = detector or seeder.detector
        shared = ("field", "beam_x", "beam_y")
        settings = {name: getattr(seeder.settings, name) for name in shared} | settings
    elif field is not None and (detector or trackingGeometry is not None):
        detector = detectorInField(detector or detectorFromGeometry(trackingGeometry), field)
    else:
        raise InputError("trackingGeometry and field are needed without addHelixTracking")
    decays = bool(seeder and seeder.settings.displaced) if decays is None else decays
    stage = VertexingStage(
        Vertexer(detector, **settings),
        tracks=tracks,
        spacePoints=spacePoints,
        minPt=minPt,
        outputCollisions=f"{prefix}primary_vertices",
        outputImpacts=prefix + IMPACTS,
        outputDecays=f"{prefix}secondary_vertices" if decays else None,
        level=acts.examples.defaultLogging(s, logLevel)(),
    )
    s.addAlgorithm(stage)
    return s
