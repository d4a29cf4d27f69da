"""Hit files of every format as one sequence of events."""

import copy
import dataclasses
import heapq
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from unhelix import detectors
from unhelix.detectors.labelled_hits import layers_by_gaps
from unhelix.errors import InputError
from unhelix.io import naming
from unhelix.io.columns import Table
from unhelix.io.event import UNITS, Reading, Wanted
from unhelix.io.event import Event as Event
from unhelix.io.events import Span
from unhelix.io.hit_table import COLUMNS, open_hit_table
from unhelix.io.location import Location, Url
from unhelix.io.selection import HitFile, Selection, open_hits, some_of
from unhelix.storage.output import PathLike

#: So many hits, from events all through the input, outline a detector.
SAMPLE_HITS = 300_000


class _Entry(NamedTuple):
    file: int
    event_id: int
    span: Span


class _Open(NamedTuple):
    table: Table
    how: tuple[Reading, Wanted] | None
    file: HitFile | None


class HitFiles:
    """The events in hit files and folders, which are read one at a time.

    Args:
        paths: files, URLs of files, and folders whose files are chosen by their columns.
        columns: maps our column names to the file's.
        tree: picks one of several ROOT trees.
        unit: of positions: mm, cm or m.
        sensors: "odd" or a `detectors.csv`, to place measurements that have only local coordinates.
        renumber: counts events from 0, whatever ids the files give them.
        collections: the tracker hits of an EDM4hep or EDM4eic file. By default all reconstructed
            ones, or else all simulated ones.
        time_resolution: in ns, of those hits that have a time but no error for it.

    Attributes:
        files: the hit files.
        notes: lines that say how they are read, and which files are left out.
    """

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        columns: Mapping[str, str] | None = None,
        tree: str | None = None,
        unit: str = "mm",
        sensors: PathLike | None = None,
        renumber: bool = False,
        collections: str | Sequence[str] = (),
        time_resolution: float | None = None,
    ) -> None:
        names = (collections,) if isinstance(collections, str) else tuple(collections)
        self.reading = Reading(dict(columns or {}), tree, unit, sensors, names, time_resolution)
        self.renumber = renumber
        if unknown := sorted(self.reading.columns.keys() - COLUMNS.keys()):
            raise InputError(f"columns can map {', '.join(COLUMNS)}, got {unknown[0]!r}")
        if unit not in UNITS:
            raise InputError(f"unit must be one of {', '.join(UNITS)}, got {unit!r}")
        if time_resolution is not None and not 0 < time_resolution < np.inf:
            raise InputError(f"time_resolution must be positive, got {time_resolution} ns")
        selection = Selection(
            [paths] if isinstance(paths, str | os.PathLike) else paths, self.reading
        )
        self._indexed, self.notes = selection.files, selection.notes
        self.files = [file.source.path for file in self._indexed]
        self._entries = self._index()
        # One file stays open, by process and number: a forked process must open its own.
        self._kept: dict[tuple[int, int], _Open] = {}
        if selection.first_table:
            self._kept[os.getpid(), 0] = _Open(selection.first_table, None, None)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Event]:
        return self.read(range(len(self)), deposits=True)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}}

    def read(
        self,
        positions: Iterable[int],
        *,
        labels: bool = True,
        truth: bool = True,
        deposits: bool = False,
    ) -> Iterator[Event]:
        """The events at `positions`, with the `labels` of their layers, `truth` and `deposits`."""
        wanted = Wanted(labels, truth, deposits)
        for position in positions:
            entry = self._entries[position]
            indexed = self._indexed[entry.file]
            if indexed.fault:
                raise InputError(indexed.fault)
            # The last file stays open for the next event. Taking it out keeps threads apart.
            key, how = (os.getpid(), entry.file), (self.reading, wanted)
            kept = self._kept.pop(key, None)
            table = kept.table if kept else open_hit_table(indexed.source.path, self.reading)
            file = kept.file if kept and kept.how == how else None
            file = file or open_hits(indexed.source, *how, table)
            event = file.read(entry.event_id, entry.span)
            self._kept = {key: _Open(table, how, file)}
            yield event

    def within(self, detector: detectors.Detector) -> "HitFiles":
        """The same events, less the EDM4hep collections that lie wholly outside this detector."""
        other = copy.copy(self)
        other.reading = dataclasses.replace(self.reading, extent=detector.extent)
        other._kept, self._kept = self._kept, {}
        return other

    def has_truth(self) -> bool:
        """Whether any file says which particle left each hit."""
        return any(file.has_truth for file in self._indexed)

    def has_deposits(self) -> bool:
        """Whether all files give the energy of each hit."""
        return all(file.has_deposits for file in self._indexed)

    def has_times(self) -> bool:
        """Whether any file gives times together with their errors."""
        return any(file.has_times for file in self._indexed)

    def with_truth(self) -> Iterator[int]:
        """The positions of the events that have truth."""
        return (i for i, each in enumerate(self._entries) if self._indexed[each.file].has_truth)

    def truth_notes(self) -> list[str]:
        """Lines that say which truth there is."""
        if not self.has_truth():
            return ["Truth: none, as no hit has a particle id"]
        known = [file.source for file in self._indexed if file.has_truth]
        parts = [some_of([source.truth.by_hit or source.path for source in known], 1)]
        if listed := [source.truth.particles for source in known if source.truth.particles]:
            parts.append(f"with the particles in {some_of(listed, 1)}")
        notes = [f"Truth: {'; '.join(parts)}"]
        lacking = {
            "truth": [file.source.path for file in self._indexed if not file.has_truth],
            "a particle file": [each.path for each in known if listed and not each.truth.particles],
        }
        return notes + [f"Without {what}: {some_of(on)}" for what, on in lacking.items() if on]

    def inputs_of(self, positions: range) -> list[Any]:
        """All that decides these events: for each of their files, its companions and event ids."""
        ids: dict[int, list[int]] = {}
        for entry in self._entries[positions.start : positions.stop]:
            ids.setdefault(entry.file, []).append(entry.event_id)
        return [
            [
                [
                    f.identity() if isinstance(f, Url) else f
                    for f in self._indexed[file].source.files
                ],
                zlib.crc32(np.array(each, np.uint64).tobytes()),
            ]
            for file, each in ids.items()
        ]

    def detector(self) -> detectors.Detector:
        """The detector that the hits' own volume and layer ids, or their collections, outline."""
        sample = list(self.read(range(min(1, len(self))), truth=False))
        wanted = SAMPLE_HITS // max(sum(len(event.x) for event in sample), 100)
        hits = 0
        for event in self.read(self._spread(max(wanted, 2) - 1), truth=False):
            sample.append(event)
            if (hits := hits + len(event.x)) > 10 * SAMPLE_HITS:
                break
        for event in sample:
            if event.volume is None:
                raise InputError(
                    f"{event.path} has no layer_id or geometry_id column to infer a detector "
                    "from: name one with --detector"
                )

        def joined(name: str) -> Any:
            return np.concatenate([getattr(event, name) for event in sample] or [[]])

        x, y, z, volume = map(joined, ("x", "y", "z", "volume"))
        labelled = all(event.layer is not None for event in sample)
        layer = joined("layer") if labelled else layers_by_gaps(x, y, z, volume)
        return detectors.from_hits(x, y, z, volume, layer)

    def _spread(self, count: int) -> list[int]:
        """Positions after the first, drawn so that removing another file leaves them the same."""

        def lot(position: int) -> int:
            entry = self._entries[position]
            return zlib.crc32(f"{self.files[entry.file].name} {entry.span.start}".encode())

        sound = (i for i in range(1, len(self)) if not self._indexed[self._entries[i].file].fault)
        return sorted(heapq.nsmallest(count, sound, key=lot))

    def _index(self) -> list[_Entry]:
        entries: list[_Entry] = []
        holder: dict[int, Location] = {}
        for number, (path, file) in enumerate(zip(self.files, self._indexed, strict=True)):
            for span in file.spans:
                event_id = naming.event_number(path) if span.stop is None else span.event_id
                if event_id is None or self.renumber:
                    event_id = len(entries)
                if event_id in holder:
                    raise InputError(
                        f"event {event_id} is in {holder[event_id]} and again in {path}: "
                        "pass --renumber to count the events from 0"
                    )
                holder[event_id] = path
                entries.append(_Entry(number, event_id, span))
        return entries
