"""The tracker hits in an EDM4hep or EDM4eic file, and the particles that they are linked to.

podio, which writes both, stores each member of a collection as a branch `Collection.member`, and
each relation as `_Collection_name` (before 2023, `Collection#0`): pairs of an index and the id of
the collection that it points into.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io import measurements
from unhelix.io.columns import Batch, NotThisTable
from unhelix.io.event import NOISE, Event, Reading, Truth, Wanted
from unhelix.io.events import EventTable, Span, rows_of
from unhelix.io.hit_table import positions
from unhelix.io.podio import DEPOSITS, EVENT_NUMBER, collection_ids
from unhelix.io.podio_errors import error_members, errors_of
from unhelix.io.truth import joined

if TYPE_CHECKING:
    from unhelix.io.root import RootTable

Keys = NDArray[np.uint64]

_POSITION = {axis: f"position.{axis}" for axis in "xyz"}
#: Calorimeter hits, photons and drift circles have a position too.
_NOT_POINTS = {"energy", "npe", "distanceToWire", "rightDistance", "leftPosition.x"}
_PARTICLE = {
    **{f"p{axis}": f"momentum.{axis}" for axis in "xyz"},
    **{f"v{axis}": f"vertex.{axis}" for axis in "xyz"},
    "charge": "charge",
    "pdg": "PDG",
}
_TO_PARTICLE = ("_{}_particle", "_{}_MCParticle", "{}#0")
#: The two ends of a link from a reconstructed or raw hit to a simulated one, in each release.
_LINK_ENDS = (
    ("_{}_from", "_{}_to"),
    ("_{}_rec", "_{}_sim"),
    ("_{}_rawHit", "_{}_simHit"),
    ("{}#0", "{}#1"),
)
#: This bit of a simulated hit's `quality` says that it is not its particle's own, but that of a
#: descendant which the simulation did not keep.
_BY_SECONDARY = 1 << 30
#: Where the detector is not known, its hits are taken to lie within this r and |z|, in mm. A
#: tracker ends before that, and muon chambers and detectors along the beam line begin after it.
USUAL_EXTENT = 4000.0
#: A hit is outside a detector if its r or |z| is so many times the largest of any layer.
_BEYOND = 1.05


class PodioFile:
    """One open file. A hit's id is its row among the chosen collections, one after another."""

    def __init__(self, table: "RootTable", reading: Reading, wanted: Wanted) -> None:
        self._table, self._path, self._wanted = table, table.path, wanted
        self._members: dict[str, set[str]] = {}
        # In a file that went through uproot, each list has a counter.
        counters = {f"n{name}" for name in table.names}
        for name in table.names:
            if name not in counters:
                collection, _, member = name.partition(".")
                self._members.setdefault(collection, set()).add(member)
        hits = [name for name in self._members if self._holds_hits(name)]
        self._simulated = [name for name in hits if self._is_simulated(name)]
        self._all = hits
        self.collections = self._chosen(reading.collections)
        #: The collections whose hits are read; a subset may point into any of them.
        self._stored = self.collections if set(self.collections) <= set(hits) else hits
        self._links = list(self._link_collections())
        self._particles = [n for n, has in self._members.items() if has >= {*_PARTICLE.values()}]
        linked = bool(self._links) or not set(self._stored).isdisjoint(self._simulated)
        self.has_truth = linked and any(map(self._to_particle, self._simulated))
        self.has_deposits = all(map(self._deposit, self._stored))
        self._resolution = reading.time_resolution
        needed = {"time"} if self._resolution else {"time", "timeError"}
        self._timed = [name for name in self._stored if self._members[name] >= needed]
        self.has_times = bool(self._timed)
        self._errors = {
            name: error_members(self._members[name], name in self._timed) for name in self._stored
        }
        usual = np.inf if reading.collections else USUAL_EXTENT
        self._extent = _BEYOND * np.array(reading.extent) if reading.extent else (usual, usual)

    @cached_property
    def spans(self) -> list[Span]:
        """Events keep the numbers in their headers, unless those repeat."""
        rows = range(self._table.n_rows or 0)
        if EVENT_NUMBER in self._table.names:
            spans = EventTable(self._table.exactly({"event_id": EVENT_NUMBER}), []).spans
            if len({span.event_id for span in spans} - {None}) == len(rows):
                return spans
        return [Span(None, row, row + 1) for row in rows]

    @property
    def notes(self) -> list[str]:
        notes = [f"Collections: {', '.join(self.collections)}"]
        if others := [name for name in self._all if name not in self.collections]:
            notes.append(f"Collections left out: {', '.join(others)}")
        if not self.has_times and any("time" in self._members[name] for name in self._stored):
            notes.append(
                "The time of the hits is not used, since it has no error: give --time-resolution"
            )
        if self._particles and not self.has_truth:
            notes.append(f"Truth left out: no link leads from the hits to {self._particles[0]}")
        return notes

    def read(self, event_id: int, span: Span) -> Event:
        entry = self._entries.lists(span)

        def joined_over(members: Iterable[str]) -> NDArray[Any]:
            names = zip(self._stored, members, strict=True)
            return np.concatenate([entry[f"{name}.{member}"] for name, member in names])

        hits = {a: joined_over([member] * len(self._stored)) for a, member in _POSITION.items()}
        sizes = [len(entry[f"{name}.position.x"]) for name in self._stored]
        hits["volume"] = np.repeat([self._all.index(name) for name in self._stored], sizes)
        errors = [self._errors_of(entry, name) for name in self._stored]
        hits |= {key: np.concatenate([each[key] for each in errors]) for key in errors[0]}
        if self._wanted.deposits and self.has_deposits:
            hits["edep"] = joined_over(map(self._deposit, self._stored))
        with_truth = self._wanted.truth and self.has_truth
        if with_truth:
            hits["particle"] = self._particle_of_hits(entry)
        if self._stored is not self.collections:
            rows = self._rows_of_subsets(entry)
            hits = {key: values[rows] for key, values in hits.items()}

        outside = self._outside(hits)
        # A point that is made of two strips would count them twice.
        unused = np.isin(hits["volume"], outside) | (hits["composite"] & hits["strip"].any())
        hit_id = np.arange(len(unused), dtype=np.uint64)
        left_out, hit_id = hit_id[unused], hit_id[~unused]
        hits = {key: values[~unused] for key, values in hits.items()}
        x, y, z = positions(hits, hit_id, 1.0, self._path, event_id)
        truth = self._truth(entry, hits["particle"]) if with_truth else None
        measured = {key: hits[key] for key in measurements.KEYS}
        own: Any = measurements.checked(measured, hit_id, f"{self._path}, event {event_id}")
        own |= {"deposit": hits.get("edep"), "outside": tuple(self._all[i] for i in outside)}
        labels = left_out, hits["volume"], None
        return Event(event_id, self._path, x, y, z, hit_id, *labels, truth, **own)

    def _errors_of(self, entry: Batch, name: str) -> Batch:
        members = {member: entry[f"{name}.{member}"] for member in self._errors[name]}
        x, y = entry[f"{name}.position.x"], entry[f"{name}.position.y"]
        return errors_of(members, x, y, self._resolution)

    def _outside(self, hits: Batch) -> list[int]:
        """The collections that have hits in this event, but none within the detector's reach."""
        r, z = self._extent
        beyond = (np.hypot(hits["x"], hits["y"]) > r) | (np.abs(hits["z"]) > z)
        return np.setdiff1d(hits["volume"][beyond], hits["volume"][~beyond]).tolist()

    def _holds_hits(self, name: str) -> bool:
        has, kind = self._members[name], self._table.type_name(name)
        if not has >= {*_POSITION.values()} or has & _NOT_POINTS:
            return False
        return "TrackerHit" in kind if "Data>" in kind else bool(has & {"cellID", *DEPOSITS})

    def _is_simulated(self, name: str) -> bool:
        relations = (form.format(name) in self._members for form in _TO_PARTICLE[:2])
        return bool(self._members[name] & {"pathLength", "momentum.x"}) or any(relations)

    def _chosen(self, names: Iterable[str]) -> list[str]:
        if not self._all:
            raise NotThisTable(
                f"{self._path} is EDM4hep, but has no collection of tracker hits: "
                "keep those when the file is written"
            )
        for name in (names := list(dict.fromkeys(names))):
            if name not in self._all and f"{name}_objIdx" not in self._members:
                known = ", ".join(self._all)
                raise InputError(f"{self._path} has no tracker hits {name!r} (it has: {known})")
        return names or [name for name in self._all if name not in self._simulated] or self._all

    def _deposit(self, name: str) -> str:
        return next((member for member in DEPOSITS if member in self._members[name]), "")

    def _to_particle(self, name: str) -> str:
        relations = (form.format(name) for form in _TO_PARTICLE)
        return next((each for each in relations if each in self._members), "")

    def _link_collections(self) -> Iterable[tuple[str, str, str]]:
        """Each collection that may link hits, and the relations at its two ends."""
        for start, end in _LINK_ENDS:
            before, after = start.split("{}")
            for relation in self._members:
                name = relation.removeprefix(before).removesuffix(after)
                if start.format(name) != relation or end.format(name) not in self._members:
                    continue
                kind = self._table.type_name(name)
                is_link = self._members.get(name, set()) <= {"weight", ""}
                if is_link and ("Tracker" in kind or "edm4" not in kind):
                    yield name, relation, end.format(name)

    @cached_property
    def _entries(self) -> EventTable:
        names = [f"{name}.{member}" for name in self._stored for member in _POSITION.values()]
        names += [f"{name}.{member}" for name in self._stored for member in self._errors[name]]
        relations = [f"{name}_objIdx" for name in self.collections]
        if self._wanted.deposits:
            names += [f"{name}.{self._deposit(name)}" for name in self._stored]
        if self._wanted.truth and self.has_truth:
            names += [f"{name}.{each}" for name in self._particles for each in _PARTICLE.values()]
            names += [f"{n}.parents_{end}" for n in self._particles for end in ("begin", "end")]
            names += [f"{name}.weight" for name, _, _ in self._links]
            names += [f"{name}.quality" for name in self._simulated]
            relations += [each for _, *ends in self._links for each in ends]
            relations += map(self._to_particle, self._simulated)
            relations += [f"_{name}_rawHit" for name in self._stored]
            relations += [f"_{name}_parents" for name in self._particles]
        names += [f"{name}.{part}" for name in relations for part in ("index", "collectionID")]
        present = set(self._table.names)
        keys = [name for name in dict.fromkeys(names) if name in present]
        return EventTable(self._table.exactly({name: name for name in keys}), keys)

    @cached_property
    def _collection_ids(self) -> dict[str, int]:
        return collection_ids(self._table, self._members)

    def _keys(self, name: str, size: int) -> Keys:
        """One number for each object of a collection, as `_targets` gives for a pointer to it."""
        return np.arange(size, dtype=np.uint64) | np.uint64(self._collection_ids.get(name, 0) << 32)

    @staticmethod
    def _targets(entry: Batch, relation: str) -> Keys:
        index, collection = entry[f"{relation}.index"], entry[f"{relation}.collectionID"]
        keys = collection.astype(np.uint64) << np.uint64(32) | index.astype(np.uint64)
        return np.where(index < 0, NOISE, keys)

    def _stored_keys(self, entry: Batch, names: Iterable[str]) -> Keys:
        return np.concatenate([self._keys(n, len(entry[f"{n}.position.x"])) for n in names])

    def _rows_of_subsets(self, entry: Batch) -> NDArray[np.intp]:
        chosen = [
            self._stored_keys(entry, [n]) if n in self._all else self._targets(entry, f"{n}_objIdx")
            for n in self.collections
        ]
        rows = rows_of(np.concatenate(chosen), self._stored_keys(entry, self._stored))
        if (rows < 0).any():
            names = ", ".join(self.collections)
            raise InputError(f"{self._path}: {names} point to no tracker hits in this file")
        return rows[np.sort(np.unique(rows, return_index=True)[1])]

    def _particle_of_hits(self, entry: Batch) -> Keys:
        made_by = {
            name: self._targets(entry, relation)
            for name in self._simulated
            if (relation := self._to_particle(name))
        }
        if not made_by.keys() >= set(self._stored):
            self._require_known(np.concatenate(list(made_by.values())))
        for name, keys in made_by.items():
            if (quality := entry.get(f"{name}.quality")) is not None:
                keys[quality.astype(np.int64) & _BY_SECONDARY > 0] = NOISE
        simulated = np.concatenate([self._keys(name, len(each)) for name, each in made_by.items()])
        particle = np.concatenate([*made_by.values(), [NOISE]])
        # The links that end on a simulated hit, the heaviest first, and those to no particle last.
        starts, ends, weights = [simulated[:0]], [np.empty(0, np.intp)], [np.empty(0)]
        for name, start, end in self._links:
            rows = rows_of(self._targets(entry, end), simulated)
            starts.append(self._targets(entry, start)[rows >= 0])
            ends.append(rows[rows >= 0])
            weights.append(entry.get(f"{name}.weight", np.ones(len(rows)))[rows >= 0])
        order = np.lexsort([-np.concatenate(weights), particle[np.concatenate(ends)] == NOISE])
        linked, source = np.concatenate(starts)[order], np.append(np.concatenate(ends)[order], -1)

        found = []
        for name in self._stored:
            keys = self._stored_keys(entry, [name])
            if name in made_by:
                found.append(made_by[name])
                continue
            if f"_{name}_rawHit.index" in entry:  # EDM4eic links the raw hit
                keys = self._targets(entry, f"_{name}_rawHit")
            found.append(np.where(keys == NOISE, NOISE, particle[source[rows_of(keys, linked)]]))
        return np.concatenate(found)

    def _require_known(self, keys: Keys) -> None:
        """Links cannot be followed if not even the particles' collection can be told by its id."""
        ids = set(np.unique(keys[keys != NOISE] >> np.uint64(32)).tolist())
        if ids and self._particles and ids.isdisjoint(self._collection_ids.values()):
            raise InputError(
                f"{self._path} has lost its table of collection ids, so its hits cannot be linked "
                "to their particles: pass --no-report to do without truth"
            )

    def _truth(self, entry: Batch, keys: Keys) -> Truth:
        """A particle's id is its index, if the hits point into one collection, as is usual."""
        real = keys != NOISE
        used = np.unique(keys[real] >> np.uint64(32)).tolist()
        names = [name for name in self._particles if self._collection_ids.get(name) in used]
        if not names and len(self._particles) == 1 and len(used) <= 1:
            names = self._particles
        if not names:
            return joined(keys, real, keys[:0], {})
        table = {
            key: np.concatenate([entry[f"{name}.{member}"] for name in names])
            for key, member in _PARTICLE.items()
        }
        if len(used) > 1:
            listed = np.concatenate([self._keys(n, len(entry[f"{n}.PDG"])) for n in names])
            return joined(keys, real, listed, table)
        if (parents := entry.get(f"_{names[0]}_parents.index")) is not None:
            first, end = (entry[f"{names[0]}.parents_{each}"] for each in ("begin", "end"))
            rows = np.where((first < end) & (first < len(parents)), first.astype(np.int64), -1)
            table["parent_id"] = np.append(parents, -1)[rows].astype(np.uint64)
        listed = np.arange(len(table["px"]), dtype=np.uint64)
        return joined(keys & np.uint64(2**32 - 1), real, listed, table)
