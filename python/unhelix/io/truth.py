"""The truth in a hit file or beside it: each hit's particle, and the particles themselves."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io.columns import BARCODE, EVENT_ID, Batch, Schema, barcode_key
from unhelix.io.event import NOISE, Truth
from unhelix.io.events import EventTable, Span, rows_of
from unhelix.io.location import Location
from unhelix.io.naming import Neighbours
from unhelix.io.tables import open_table

#: The five parts of ACTS's barcode, as its CSV and its ROOT writers name them.
_PARTS = {
    f"{part}_part_id": (f"particle_id_{short}", f"barcode_{part}", f"particles_{part}", part)
    for part, short in {
        "vertex_primary": "pv",
        "vertex_secondary": "sv",
        "particle": "part",
        "generation": "gen",
        "sub_particle": "subpart",
    }.items()
}
PARTICLE_ID: Schema = {"particle_id": ("particle_id",), **_PARTS, BARCODE: ("barcode", "particles")}
_EVENT: Schema = {"event_id": EVENT_ID}
_HIT_TRUTH = {
    # The first column tells a row for each hit from a row for each event. ACTS's measurements
    # list their particles, so those must not come first.
    "layer_id": ("layer_id",),
    "hit_id": ("hit_id", "measurement_id"),
    **PARTICLE_ID,
    **_EVENT,
    "weight": ("weight",),
}
_LINKS = {"measurement_id": ("measurement_id",), "hit_id": ("hit_id",), **_EVENT}
#: These only describe a particle, so a file that gives them as words does without.
_DESCRIPTIONS = {
    "pdg": ("pdg", "pdg_id", "particle_type", "pdg_code"),
    "parent_id": ("parent_id",),
    "parent_pdg": ("parent_pdg", "parent_type"),
}
_PARTICLES = {
    **{key: (key,) for key in ("px", "py", "pz", "vx", "vy", "vz")},
    "charge": ("q", "charge"),
    **PARTICLE_ID,
    **_EVENT,
    **_DESCRIPTIONS,
}
_PARTICLE_FILES = ("particles_initial", "particles_simulated", "particles_simulation", "particles")
_WITHOUT = ": pass --no-report to do without truth"


class TruthFiles(NamedTuple):
    """The files beside a hit file that hold its truth."""

    by_hit: Location | None = None  #: each hit's particle, unless the hit file says so itself
    links: Location | None = None  #: which simulated hit of `by_hit` each measurement comes from
    particles: Location | None = None

    @classmethod
    def beside(cls, path: Location, columns: Collection[str], near: Neighbours) -> "TruthFiles":
        """Those of the hit file `path`, which has these `columns`."""
        by_hit = links = None
        if not has_particle_id(columns):
            by_hit = near.companion(path, ["truth"])
            if not by_hit and "measurement_id" in columns:
                links = near.companion(path, ["measurement-simhit-map"])
                by_hit = near.companion(path, ["hits", "simhits"] if links else ["measurements"])
            if by_hit is None or by_hit == path:
                return cls()
            if not has_particle_id(open_table(by_hit, _HIT_TRUTH).columns):
                return cls()
        return cls(by_hit, links, near.companion(path, _PARTICLE_FILES))


class Companion:
    """A table beside the hits, whose events are found by their id, or else by their row."""

    def __init__(self, path: Location, schema: Schema, *required: str, hint: str = "") -> None:
        self.path, self._hint = path, hint
        self._table = open_table(path, schema)
        self._table.require(*required, hint=hint)
        self.columns = self._table.columns
        own_id = "particle_id" if "px" in required else "hit_id"
        self._table.rows_are_ids = own_id not in self.columns
        self._events = EventTable(self._table, [key for key in self.columns if key != "layer_id"])
        self._spans: dict[tuple[str, int | None], Span] = {}

    def read(self, hits: Span, event_id: int | None = None, needed: bool = True) -> Batch:
        """The rows that go with the hits in `hits`. `event_id` is the number in their name."""
        numbered = "event_id" in self.columns
        if hits.stop is None and not (numbered or self._table.ragged):
            return self._read(hits)
        if not self._spans:
            for span in self._events.spans:
                self._spans["id", span.event_id] = self._spans["row", span.start] = span
        spans = self._events.spans
        if len(spans) == 1 and (hits.stop is None or (spans[0].stop is None and not hits.start)):
            return self._read(spans[0])
        event_id = event_id if hits.stop is None else hits.event_id
        by_id = event_id is not None and numbered
        found = self._spans.get(("id", event_id) if by_id else ("row", hits.start))
        if found is None and not needed:
            return {}
        if found is None:
            name = f"event {event_id}" if by_id else f"event at row {hits.start}"
            raise InputError(f"{self.path} has no {name}{self._hint}")
        return self._read(found)

    def _read(self, span: Span) -> Batch:
        try:
            return self._events.read(span)
        except InputError:
            if not self._events.drop(_DESCRIPTIONS):
                raise
            return self._events.read(span)


class TruthReader:
    """Reads the truth of one hit file, whose table has the columns `columns`."""

    def __init__(self, path: Location, columns: Collection[str], files: TruthFiles) -> None:
        self._path = path
        by_hit, links, particles = files
        self._by_hit = _opened(by_hit, _HIT_TRUTH)
        self._links = _opened(links, _LINKS, "measurement_id", "hit_id")
        self._particles = _opened(particles, _PARTICLES, "px", "py", "pz")
        self._by_measurement = "measurement_id" in columns and "hit_id" not in columns

    def read(
        self, span: Span, event_id: int, hits: Batch, hit_id: NDArray[np.uint64], unit: float
    ) -> Truth:
        ids, weight = self._particle_of_hits(span, event_id, hits, hit_id)
        table: Batch = {}
        real = (ids != NOISE) & (ids != 0)
        if self._particles:
            table = self._particles.read(span, event_id, needed=bool(np.count_nonzero(real)))
        listed = _particle_id(table) if table else ids[:0]
        # TrackML's noise has the id 0, which elsewhere is a particle like any other.
        if np.count_nonzero(listed) < len(listed):
            real = ids != NOISE
        return joined(ids, real, listed, table, weight, unit)

    def _particle_of_hits(
        self, span: Span, event_id: int, hits: Batch, hit_id: NDArray[np.uint64]
    ) -> tuple[NDArray[np.uint64], NDArray[Any] | None]:
        if self._by_hit is None:
            return _particle_id(hits), hits.get("weight")
        if not len(hit_id):
            return hit_id, None
        table = self._by_hit.read(span, event_id)
        ids = np.append(_particle_id(table), NOISE)
        known = table.get("hit_id", np.arange(len(ids) - 1, dtype=np.uint64))
        links = self._links.read(span, event_id) if self._links else None

        def rows_for(wanted: NDArray[np.uint64]) -> NDArray[np.intp]:
            if links is not None:
                link = rows_of(wanted, links["measurement_id"])
                wanted = np.append(links["hit_id"], NOISE)[link]
            return rows_of(wanted, known)

        rows = rows_for(hits["measurement_id"] if self._by_measurement else hit_id)
        if (rows < 0).mean() > 0.5:
            raise InputError(f"{self._by_hit.path} lacks most hits of {self._path}{_WITHOUT}")
        particle = ids[rows]
        if "second_measurement_id" in hits:  # a strip pair from two particles is noise
            other = rows_for(hits["second_measurement_id"])
            # ACTS writes zeros for the partner that a pixel does not have.
            paired = hits.get("second_geometry_id", hits["second_measurement_id"]) != 0
            particle[paired & (other >= 0) & (ids[other] != particle)] = NOISE
        return particle, np.pad(table["weight"], (0, 1))[rows] if "weight" in table else None


def _opened(path: Location | None, schema: Schema, *required: str) -> Companion | None:
    return Companion(path, schema, *required, hint=_WITHOUT) if path else None


def joined(
    ids: NDArray[np.uint64],
    real: NDArray[np.bool_],
    listed: NDArray[np.uint64],
    table: Batch,
    weight: NDArray[Any] | None = None,
    unit: float = 1.0,
) -> Truth:
    """The truth of hits of the particles `ids`, where `real`. `table` describes those `listed`."""
    present = _distinct(ids[real])
    particle = rows_of(ids, present)
    particle[~real] = -1
    if not table:
        return Truth(particle, len(present), {}, weight, present)
    rows = rows_of(present, listed)
    keys = [key for key in table if not key.endswith("_id")]
    values = np.array([table[key] for key in keys], np.float64)
    if np.count_nonzero(rows < 0):
        values = np.column_stack([values, np.full(len(keys), np.nan)])
    particles = dict(zip(keys, values.take(rows, axis=1), strict=True))
    if unit != 1:
        particles |= {key: particles[key] * unit for key in keys if key.startswith("v")}
    parent = np.append(table["parent_id"], NOISE)[rows] if "parent_id" in table else None
    return Truth(particle, len(present), particles, weight, present, parent)


def _distinct(ids: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """`np.unique`, in a third of its time. It sorts `ids` in place."""
    ids.sort()
    return np.concatenate((ids[:1], ids[1:][ids[1:] != ids[:-1]]))


def has_particle_id(columns: Collection[str]) -> bool:
    return "particle_id" in columns or BARCODE in columns or all(key in columns for key in _PARTS)


def _particle_id(table: Batch) -> NDArray[np.uint64]:
    """One number for each row's particle; the row itself in a particle list without ids."""
    if "particle_id" in table:
        return table["particle_id"]
    if all(key in table for key in _PARTS):
        return barcode_key([table[key] for key in _PARTS])
    return table[BARCODE] if BARCODE in table else np.arange(len(table["px"]), dtype=np.uint64)
