"""The events in one table of hits: TrackML's, ACTS's, ColliderML's or a user's own."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.detectors.geometry_id import unpack
from unhelix.errors import InputError
from unhelix.io import measurements
from unhelix.io.columns import EVENT_ID, Batch, NotThisTable, Table, plain
from unhelix.io.detectors import sensor_frames
from unhelix.io.event import UNITS, Event, Reading, Wanted
from unhelix.io.events import EventTable, Span, rows_of
from unhelix.io.frames import Frames, names_sensors
from unhelix.io.hit_errors import OWN_COLUMNS, VARIANCES, HitErrors
from unhelix.io.location import Location
from unhelix.io.tables import open_table
from unhelix.io.truth import PARTICLE_ID, Companion, TruthFiles, TruthReader, has_particle_id

#: GeV in each unit that the name of a deposit may end in. Without one it is keV, as from Geant4.
_ENERGIES = {"ev": 1e-9, "kev": 1e-6, "mev": 1e-3, "gev": 1.0}
_UNITS_AFTER = ["", *(form.format(unit) for unit in _ENERGIES for form in ("_{}", "[{}]", "({})"))]
_AXIS_NAMES = ("{}", "global_{}", "rec_g{}", "clus_g{}", "sp_{}", "hit_{}", "t{}")
#: The columns that users can map to their own names.
COLUMNS = {
    **{axis: tuple(name.format(axis) for name in _AXIS_NAMES) for axis in "xyz"},
    "event_id": EVENT_ID,
    "hit_id": ("hit_id",),
    "volume_id": ("volume_id", "volume"),
    "layer_id": ("layer_id", "layer"),
    "geometry_id": ("geometry_id", "geometry_id_1"),
    **{key: (key,) for key in ("particle_id", "weight")},
    "edep": (*(name + unit for name in ("edep", "deposit") for unit in _UNITS_AFTER), "deltae"),
    **OWN_COLUMNS,
}
#: In place of a file's name for a column, this says to do without that column.
IGNORED = "none"
_ACTS_COLUMNS = {
    "measurement_id": ("measurement_id", "measurement_id_1", "cluster_id"),
    "second_measurement_id": ("measurement_id_2",),
    "second_geometry_id": ("geometry_id_2",),
    **{f"local{i}": (f"local{i}", f"rec_loc{i}") for i in "01"},
    **VARIANCES,
    **{key: (key,) for key in ("true_x", "true_y", "true_z", "surface_id", "extra_id")},
}
_CLUSTERS = {
    **{axis: (f"clus_g{axis}",) for axis in "xyz"},
    "hit_id": ("cluster_id",),
    "event_id": EVENT_ID,
}
#: Tables that have an x, y and z, but not of tracker hits, and a column that gives each away.
_IMPOSTORS = {
    "calorimeter hits": ("contrib_energies", "total_energy"),
    "seeds": ("bX",),
    "track states": ("t_eLOC0",),
}
_LABELS = {"volume_id", "layer_id", "geometry_id"}
_LOCAL = {"local0", "local1", "extra_id"}
_TRUE = {"true_x", "true_y", "true_z"}
_MAPPING_HINT = ": map your names with --columns x=NAME,y=NAME,z=NAME"
#: In ACTS's Parquet, so many simulated hits show how the detector was read out.
_READOUT_HITS = 20_000
#: A volume whose clusters typically lie further than this from their hits, in mm, measures one
#: coordinate. Macro-pixels and short strips stay under 3 mm; the shortest long strips give 12 mm.
_STRIP_OFFSET = 6.0


class Source(NamedTuple):
    """A hit file, and the files beside it that are read with it."""

    path: Location
    truth: TruthFiles = TruthFiles()
    clusters: Location | None = None  #: where ACTS 48 keeps the positions of its measurements
    sensors: Path | None = None  #: a `detectors.csv`, for local coordinates

    @property
    def files(self) -> list[Location]:
        return [file for file in (self.path, *self.truth, self.clusters, self.sensors) if file]


def open_hit_table(path: Location, reading: Reading) -> Table:
    """Any table, with those columns of a hit file that it has."""
    mapped = {key: (name,) for key, name in reading.columns.items()}
    schema = {**COLUMNS, **_ACTS_COLUMNS, **PARTICLE_ID, **mapped, **_IMPOSTORS}
    for key in (key for key in OWN_COLUMNS if reading.columns.get(key) == IGNORED):
        del schema[key]
    return open_table(path, schema, reading.tree)


def require_hits(table: Table, reading: Reading) -> None:
    """Raise `NotThisTable` unless the columns are those of hits."""
    found = table.columns
    if "x" not in reading.columns:
        if table.stamped and "hit_id" not in found:
            raise NotThisTable(f"{table.path} is a result of unhelix, and holds no hits")
        for kind in _IMPOSTORS.keys() & found.keys():
            if kind == "calorimeter hits" or plain(found.get("x", "")) == "tx":
                raise NotThisTable(f"{table.path} holds {kind}, not tracker hits{_MAPPING_HINT}")
    if not {"local0", "local1"} <= found.keys() or not _LABELS & found.keys():
        table.require(*"xyz", hint=_MAPPING_HINT)


class HitTable:
    """One open table of hits."""

    def __init__(self, table: Table, source: Source, reading: Reading, wanted: Wanted) -> None:
        self._table, self._source, self._wanted = table, source, wanted
        self._path, self._sensors, self._unit = source.path, reading.sensors, UNITS[reading.unit]
        table.require(*(key for key in reading.columns if key in table.schema))
        found = table.columns
        axes = {a: found[a] for a in "xyz" if a in found and a not in reading.columns}
        if len({plain(name)[:-1] for name in axes.values()}) > 1:
            mixed = ", ".join(axes.values())
            raise InputError(f"{self._path} mixes the columns {mixed}{_MAPPING_HINT}")
        table.rows_are_ids = "hit_id" not in found and "measurement_id" not in found

        self.has_truth = has_particle_id(found) or source.truth.by_hit is not None
        self.has_deposits = "edep" in found
        self._errors = HitErrors(found, table.names, reading)
        self.has_times = self._errors.has_times
        self._has_local = {"local0", "local1"} <= found.keys() and names_sensors(found)
        #: ACTS's Parquet lists simulated hits, each with the position of its cluster, if any.
        self._by_simulated_hit = table.ragged and found.keys() >= _TRUE and "variance0" not in found
        unused = set(_IMPOSTORS) | (set() if self._by_simulated_hit else _TRUE)
        unused |= self._errors.unused | (set() if self._has_local else _LOCAL)
        if not (self._has_local or self._by_simulated_hit or self._errors.has_variances):
            unused |= {"surface_id"} if wanted.labels else {"surface_id", *_LABELS}
        if not (wanted.truth and self.has_truth):
            unused |= {*PARTICLE_ID, "weight"}
        if not wanted.deposits:
            unused.add("edep")
        self._keys = [key for key in found if key not in unused]
        self._events = EventTable(table, self._keys)

    @property
    def spans(self) -> list[Span]:
        return self._events.spans

    @property
    def notes(self) -> list[str]:
        """What a user should know of how this file is read."""
        if self._by_simulated_hit and self._readout is None:
            return ["Positions: the true ones, since the files hold no clusters"]
        notes = ["Positions: from clusters.root"] * bool(self._source.clusters) + self._errors.notes
        strips = self._errors.has_variances or (self._by_simulated_hit and self._readout)
        if strips and not (self._sensors or self._source.sensors or "angle" in self._keys):
            notes.append(
                "Any single strips count for little, since their directions are unknown: "
                "pass ACTS's detectors.csv or odd as --detector"
            )
        return notes

    def read(self, event_id: int, span: Span) -> Event:
        hits = self._events.read(span)
        hit_id = self._ids(hits, event_id)
        if self._source.clusters and len(hit_id):
            hits |= self._at_clusters(span, event_id, hit_id)
        if self._by_simulated_hit and self._readout is None:
            hits |= {axis: hits[f"true_{axis}"] for axis in "xyz"}
        if self._has_local and not all(a in hits and np.isfinite(hits[a]).all() for a in "xyz"):
            if self._frames is None:
                raise InputError(
                    f"{self._path} has only local coordinates, which need clusters.root or the "
                    "sensors' places: pass ACTS's detectors.csv or odd as --detector"
                )
            hits |= self._frames.placed(hits, self._path)
        if "x" not in hits:
            if len(hit_id):
                raise InputError(f"{self._path} has no positions: put clusters.root beside it")
            hits |= dict.fromkeys("xyz", np.empty(0))

        left_out = hit_id[:0]
        if (unplaced := self._unplaced(hits)) is not None and unplaced.any():
            left_out, hit_id = hit_id[unplaced], hit_id[~unplaced]
            hits = {key: values[~unplaced] for key, values in hits.items()}
        x, y, z = positions(hits, hit_id, self._unit, self._path, event_id)
        volume, layer = _volume_and_layer(hits) if self._wanted.labels else (None, None)
        truth = deposit = None
        if self._wanted.truth and self.has_truth:
            truth = self._truth.read(span, event_id, hits, hit_id, self._unit)
        if "edep" in hits:
            deposit = hits["edep"] * _gev_per_unit(self._table.columns["edep"])
        strips = self._single_strips(hits)
        frames = self._frames if self._errors.has_variances or strips.any() else None
        measured = self._errors.read(hits, (x, y, z), strips, frames)
        own: Any = measurements.checked(measured, hit_id, f"{self._path}, event {event_id}")
        labels = left_out, volume, layer
        return Event(event_id, self._path, x, y, z, hit_id, *labels, truth, deposit, **own)

    def _ids(self, hits: Batch, event_id: int) -> NDArray[np.uint64]:
        ids = hits.get("hit_id", hits.get("measurement_id"))
        if "hit_id" not in hits and "second_measurement_id" in hits:
            ids = None  # one strip can be part of several space points, so its id will not do
        if ids is not None and not (ids[1:] > ids[:-1]).all():
            ordered = np.sort(ids)
            if (repeated := ordered[1:][ordered[1:] == ordered[:-1]]).size:
                if "hit_id" in hits or self._table.columns.get("x") != "sp_x":
                    raise InputError(
                        f"{self._path}, event {event_id}: the hit id {repeated[0]} is repeated. If "
                        "these are several events, number them apart in a column event_id"
                    )
                ids = None
        return np.arange(len(next(iter(hits.values()))), dtype=np.uint64) if ids is None else ids

    def _unplaced(self, hits: Batch) -> NDArray[np.bool_] | None:
        """Which rows have no position, in those files that list such hits too."""
        lists_all = self._table.stamped or "true_x" in self._table.columns
        if not (lists_all or self._errors.has_variances):
            return None
        unplaced = np.isnan(hits["x"]) & np.isnan(hits["y"]) & np.isnan(hits["z"])
        return unplaced & (lists_all | self._errors.single_strips(hits))

    def _single_strips(self, hits: Batch) -> NDArray[np.bool_]:
        """Which hits measure one coordinate only."""
        if not self._by_simulated_hit or (is_strip := self._readout) is None:
            return self._errors.single_strips(hits)
        volume = _volumes(hits)
        if not np.isin(volume, list(is_strip)).all():
            is_strip = _strip_volumes(hits, self._unit) | is_strip
        return np.isin(volume, [number for number in is_strip if is_strip[number]])

    @cached_property
    def _readout(self) -> dict[int, bool] | None:
        """Whether each volume has single strips, or None if the file has no clusters at all.

        ACTS's Parquet does not say which coordinates a cluster measures. It puts that of a strip at
        the strip's middle, which shows in how far the clusters of a volume lie from their hits.
        """
        keys = [key for key in self._keys if key in {*"xyz", *_TRUE, *_LABELS}]
        events, sample, count = EventTable(self._table, keys), [], 0
        for span in self.spans:
            sample.append(events.read(span))
            if (count := count + len(sample[-1]["x"])) > _READOUT_HITS:
                break
        if not count:
            return {}
        hits = {key: np.concatenate([each[key] for each in sample]) for key in keys}
        return None if np.isnan(hits["x"]).all() else _strip_volumes(hits, self._unit)

    @cached_property
    def _truth(self) -> TruthReader:
        return TruthReader(self._path, self._table.columns, self._source.truth)

    @cached_property
    def _clusters(self) -> Companion:
        assert self._source.clusters
        return Companion(self._source.clusters, _CLUSTERS, *"xyz", "hit_id")

    def _at_clusters(self, span: Span, event_id: int, ids: NDArray[Any]) -> Batch:
        clusters = self._clusters.read(span, event_id)
        rows = rows_of(ids, clusters["hit_id"])
        if len(rows) != len(clusters["hit_id"]) or (rows < 0).any():
            raise InputError(
                f"{self._clusters.path} does not have one cluster for each measurement of "
                f"{self._path}, event {event_id}: are they from the same run?"
            )
        return {axis: clusters[axis][rows] for axis in "xyz"}

    @cached_property
    def _frames(self) -> Frames | None:
        source = self._sensors or self._source.sensors
        return sensor_frames(source) if source else None


def positions(
    hits: Batch, hit_id: NDArray[np.uint64], unit: float, path: Location, event_id: int
) -> list[NDArray[Any]]:
    """x, y and z in mm, which must be finite."""
    for axis in "xyz":
        # On small events, counting takes a quarter of the time of `all`.
        if np.count_nonzero(finite := np.isfinite(hits[axis])) < len(finite):
            raise InputError(
                f"{path}, event {event_id}: coordinates must be finite, "
                f"but hit {hit_id[~finite][0]} has {axis} = {hits[axis][~finite][0]}"
            )
    return [hits[axis] if unit == 1 else hits[axis] * unit for axis in "xyz"]


def _gev_per_unit(name: str) -> float:
    if plain(name) == "deltae":  # ACTS's change of the particle's energy
        return -1.0
    unit = re.search(r"([kmg]?ev)\W*$", name.lower())
    return _ENERGIES[unit[1] if unit else "kev"]


def _strip_volumes(hits: Batch, unit: float) -> dict[int, bool]:
    offset = unit * np.sqrt(sum((hits[axis] - hits[f"true_{axis}"]) ** 2 for axis in "xyz"))
    volume, offset = (each[np.isfinite(offset)] for each in (_volumes(hits), offset))
    medians = {int(number): np.median(offset[volume == number]) for number in np.unique(volume)}
    return {number: bool(median > _STRIP_OFFSET) for number, median in medians.items()}


def _volumes(hits: Batch) -> NDArray[Any]:
    volume = _volume_and_layer(hits)[0]
    return np.zeros(len(hits["x"]), int) if volume is None else volume


def _volume_and_layer(hits: Batch) -> tuple[NDArray[Any] | None, NDArray[Any] | None]:
    if "layer_id" in hits:
        return hits.get("volume_id", np.zeros_like(hits["layer_id"])), hits["layer_id"]
    if "geometry_id" in hits:
        return unpack(hits["geometry_id"], "volume"), unpack(hits["geometry_id"], "layer")
    return None, None
