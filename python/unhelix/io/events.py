"""A table read one event at a time."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io.columns import Batch, Table, join
from unhelix.seeding.settings import MAX_HITS

#: Ids are looked up in a table with a cell for every number, which is ten times as quick as a
#: search, if there are over `_MANY` to look up and that table has under so many cells for each.
_MANY, _TABLE_SIZE = 200, 32


class Span(NamedTuple):
    """The rows from an event's first to its last."""

    event_id: int | None = None  #: None if the table has no such column
    start: int = 0
    stop: int | None = None  #: None for a table that is one event
    mixed: bool = False  #: rows of other events lie between


class EventTable:
    """Reads forward through a table, and holds only the batches that the present event needs."""

    def __init__(self, table: Table, keys: Sequence[str]) -> None:
        self.table = table
        self._keys = [key for key in keys if key != "event_id"]
        self._stream: Iterator[tuple[int, Batch]] = iter(())
        self._held: list[tuple[int, int, Batch]] = []  # first row, end, columns

    @cached_property
    def spans(self) -> list[Span]:
        """Every event, in the order of the file."""
        table = self.table
        if "event_id" not in table.columns:
            rows = range(table.n_rows or 0)
            return [Span(None, row, row + 1) for row in rows] if table.ragged else [Span()]
        batches = ((row, batch["event_id"]) for row, batch in table.batches(["event_id"]))
        if table.ragged:
            return [
                Span(int(np.ravel(value)[0]) if np.size(value) else None, row, row + 1)
                for first, ids in batches
                for row, value in enumerate(ids, first)
            ]
        spans = self._flat_spans(batches)
        if table.event_ids is not None:
            listed = {event_id: Span(event_id, 0, 0) for event_id in table.event_ids.tolist()}
            return list((listed | {span.event_id: span for span in spans}).values())
        return spans or [Span()]

    def read(self, span: Span) -> Batch:
        """One event's columns, flat."""
        if span.stop is None:
            return self._whole()
        if span.stop == span.start:
            return join([], self._keys)
        if span.mixed and "event_id" not in self._keys:
            self._keys, self._held = [*self._keys, "event_id"], []
        if self.table.ragged:
            return self._unpacked(self.lists(span), span)
        self._hold(span.start, span.stop)
        pieces = []
        for first, end, batch in self._held:
            if span.start < end and first < span.stop:
                rows: Any = slice(max(span.start - first, 0), span.stop - first)
                if span.mixed:
                    rows = np.flatnonzero(batch["event_id"] == span.event_id)
                pieces.append({key: values[rows] for key, values in batch.items()})
        return join(pieces, self._keys)

    def lists(self, span: Span) -> Batch:
        """The cells in one row of a ragged table, whatever their lengths."""
        self._hold(span.start, span.start + 1)
        first, batch = next((a, batch) for a, end, batch in self._held if a <= span.start < end)
        return {key: values[span.start - first] for key, values in batch.items()}

    def drop(self, keys: Collection[str]) -> bool:
        """Stop reading these columns, and say whether any was read."""
        before, self._held = self._keys, []
        self._keys = [key for key in before if key not in keys]
        return self._keys != before

    def _flat_spans(self, batches: Iterator[tuple[int, NDArray[np.uint64]]]) -> list[Span]:
        found: dict[int, list[int]] = {}
        for first, ids in batches:
            starts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))[: len(ids)]
            edges = (first + np.append(starts, len(ids))).tolist()
            for event_id, start, stop in zip(ids[starts].tolist(), edges, edges[1:], strict=False):
                entry = found.setdefault(event_id, [start, stop, 0])
                entry[1:] = stop, entry[2] + stop - start
                self._check_size(entry[2])
        return [
            Span(event_id, start, stop, n < stop - start)
            for event_id, (start, stop, n) in found.items()
        ]

    def _whole(self) -> Batch:
        self._check_size(self.table.n_rows or 0)
        batches = []
        for first, batch in self.table.batches(self._keys):
            self._check_size(first + len(batch[self._keys[0]]))
            batches.append(batch)
        return join(batches, self._keys)

    def _hold(self, start: int, stop: int) -> None:
        """Have the batches with rows `start` to `stop` in hand, and no earlier ones."""
        held = self._held
        # A table that knows its length can also jump ahead.
        far_ahead = held and self.table.n_rows and start > 2 * held[-1][1] - held[-1][0]
        if not held or start < held[0][0] or far_ahead:
            self._stream, held = self.table.batches(self._keys, start), []
        while not held or held[-1][1] < stop:
            first, batch = next(self._stream, (0, {}))
            if not batch:
                raise InputError(f"{self.table.path} changed while it was being read")
            held = [entry for entry in held if entry[1] > start]
            held.append((first, first + len(batch[self._keys[0]]), batch))
        self._held = held

    def _unpacked(self, cells: Batch, span: Span) -> Batch:
        """The lists in one row. A single number stands for a list of equal ones."""
        lengths = {key: len(cell) for key, cell in cells.items() if cell.ndim}
        if len(set(lengths.values())) > 1:
            found = ", ".join(f"{n} {self.table.columns[key]}" for key, n in lengths.items())
            raise InputError(f"{self.table.path}, entry {span.start}: unequal lengths: {found}")
        length = max(lengths.values(), default=1)
        self._check_size(length)
        return {key: c if c.ndim else np.full(length, c) for key, c in cells.items()}

    def _check_size(self, rows: int) -> None:
        if rows > MAX_HITS:
            raise InputError(
                f"{self.table.path} has an event of more than {MAX_HITS:,} hits, which is the "
                "limit. If it holds many events, name the column that numbers them: "
                "--columns event_id=NAME"
            )


def rows_of(wanted: NDArray[np.uint64], ids: NDArray[np.uint64]) -> NDArray[np.intp]:
    """For each of `wanted`, its first row in `ids`, or -1."""
    if not len(ids):
        return np.full(len(wanted), -1)
    if len(wanted) > _MANY and ids.max() < _TABLE_SIZE * len(wanted):
        table = np.full(int(ids.max()) + 2, -1, np.int32)
        table[ids[::-1].astype(np.intp)] = np.arange(len(ids))[::-1]  # the last write stays
        return table[np.minimum(wanted, len(table) - 1).astype(np.intp)].astype(np.intp)
    order = ids.argsort(kind="stable")
    rows = order.take(ids[order].searchsorted(wanted), mode="clip")
    rows[ids[rows] != wanted] = -1
    return rows
