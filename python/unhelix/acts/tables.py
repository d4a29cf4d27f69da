"""Candidates on the whiteboard, which takes no Python objects but does take Arrow tables."""

import math
from collections.abc import Mapping
from typing import Any

import acts.arrow
import acts.examples.arrow
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from unhelix.acts.stages.notes import notesOf
from unhelix.seeding.candidates import BY_HIT, COLUMNS, Candidates

_HIT = "hit_"
_COUNTS = ("n_off_layer", "n_capped")


def arrowTable(columns: Mapping[str, Any], metadata: Mapping[str, object] | None = None) -> Any:
    """A table for the whiteboard. A column is an array, or for lists their offsets and items."""
    about = {key: str(value) for key, value in (metadata or {}).items()}
    arrays = [_arrowArray(column) for column in columns.values()]
    batch = pa.RecordBatch.from_arrays(arrays, list(columns), metadata=about)
    # ACTS frees an event without the GIL, so the table must hold no memory of numpy's.
    return acts.arrow.ArrowTable.from_arrow(batch.copy_to(pa.default_cpu_memory_manager()))


def _arrowArray(column: Any) -> Any:
    if isinstance(column, tuple):
        offsets, items = column
        return pa.ListArray.from_arrays(np.asarray(offsets, np.int32), items.ravel())
    if column.ndim == 1:
        return pa.array(column)
    return pa.FixedSizeListArray.from_arrays(column.ravel(), math.prod(column.shape[1:]))


def candidateTable(fields: dict[str, Any], errors: Mapping[str, Any] | None = None) -> Any:
    """One row a track, from the fields of `Candidates` and any further columns.

    `errors` has the seeder's keywords, for all points. Those of the hits become `hit_<name>`.
    """
    columns = {name: column for name, column in fields.items() if column is not None}
    offsets = columns.pop("offsets")
    counts = {name: columns.pop(name) for name in _COUNTS}
    columns |= {name: (offsets, columns[name]) for name in ("hits", *BY_HIT) if name in columns}
    for name, values in (errors or {}).items():
        columns[_HIT + name] = offsets, values[fields["hits"]]
    return arrowTable(columns, counts)


def readCandidates(table: Any) -> Candidates:
    """The candidates in a `helix_candidates` or `helix_tracks` table from the whiteboard."""
    table = table.as_table() if isinstance(table, acts.arrow.ArrowTable) else table
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    covariance = columns.get("covariance")
    columns |= {name: columns[name].values for name in BY_HIT if name in columns}
    plain = (name for name in (*COLUMNS, *BY_HIT, "t0", "sigma_t0") if name in columns)
    return Candidates(
        offsets=columns["hits"].offsets.to_numpy() if len(table) else np.zeros(1, np.int32),
        hits=columns["hits"].values.to_numpy(),
        seeds=columns["seeds"].values.to_numpy().reshape(-1, 3),
        covariance=None if covariance is None else covariance.values.to_numpy().reshape(-1, 5, 5),
        **{name: columns[name].to_numpy(zero_copy_only=False) for name in plain},
        **{name: int(table.schema.metadata[name.encode()]) for name in _COUNTS},  # type: ignore[arg-type]
    )


def readErrors(table: Any, hits: NDArray[Any], count: int) -> dict[str, NDArray[np.float32]]:
    """The `errors` that `candidateTable` was given for `count` points; NaN off the tracks."""
    errors = {}
    for name in table.column_names:
        if name.startswith(_HIT):
            column = errors[name.removeprefix(_HIT)] = np.full(count, np.nan, np.float32)
            column[hits] = table[name].combine_chunks().values.to_numpy()
    return errors


def trackTableOf(s: Any, tracks: str, outputTable: str, **options: Any) -> str:
    """The key of ACTS's `tracks` as a table, which is written once however many stages ask.

    The first to ask gives the key, and the `options` of `ArrowTrackOutputConverter`.
    """
    tables = notesOf(s).trackTables
    if tracks not in tables:
        converter = acts.examples.arrow.ArrowTrackOutputConverter
        s.addAlgorithm(converter(inputTracks=tracks, outputTable=outputTable, **options))
        tables[tracks] = outputTable
    return tables[tracks]


def trackMeasurements(table: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The offsets and measurements of the tracks in such a table."""
    lists = table["measurement_ids"].chunk(0).values
    return lists.offsets.to_numpy().astype(np.int64), lists.values.to_numpy().astype(np.int64)


def momentumColumns(theta: NDArray[Any], q_over_p: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """pt, eta and charge from ACTS's parameters. A track without curvature gets pt = 0."""
    theta = theta.clip(1e-6, np.pi - 1e-6)
    return {
        "pt": np.sin(theta) / np.maximum(np.abs(q_over_p), 1e-9) * (q_over_p != 0),
        "eta": -np.log(np.tan(theta / 2)),
        "charge": np.sign(q_over_p),
    }
