"""Collisions and decays as they are stored: a tree or a Parquet file each, one row a vertex."""

from collections.abc import Mapping
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from unhelix.vertexing.vertices import Vertices

Arrays = dict[str, NDArray[Any]]

TREES = ("primary_vertices", "secondary_vertices")


def vertex_columns(
    event_id: np.integer[Any], collisions: Vertices | None, decays: Vertices | None
) -> Arrays:
    """One event's vertices as further columns of a part for `write_tracks`."""
    return {
        f"{tree}.{name}": column
        for tree, vertices in zip(TREES, (collisions, decays), strict=True)
        if vertices is not None
        for name, column in _stored(event_id, vertices).items()
    }


def impact_columns(collisions: Vertices) -> Arrays:
    """The columns that one event's tracks gain from its collisions."""
    return _single(collisions.of_tracks)


def _single(columns: Arrays) -> Arrays:
    return {k: v.astype(np.float32) if v.dtype.kind == "f" else v for k, v in columns.items()}


def _stored(event_id: np.integer[Any], vertices: Vertices) -> Arrays:
    columns = vertices.columns | vertices.lists | {"track_ids": vertices["tracks"] + 1}
    covariance = columns.pop("covariance")
    for (i, a), (j, b) in combinations_with_replacement(enumerate("xyz"), 2):
        columns[f"cov_{a}_{b}"] = covariance[:, i, j]
    return {"event_id": np.full(len(vertices), event_id)} | _single(columns)


def with_lists(columns: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """A tree's columns for ROOT, which itself writes `n_tracks`, the length of the lists."""
    import awkward as ak

    sizes = columns["n_tracks"]
    return {
        name: ak.unflatten(each, sizes) if name.startswith("track") else each
        for name, each in columns.items()
        if name != "n_tracks"
    }


def arrow_columns(columns: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """A tree's columns for Parquet."""
    offsets = np.append(0, np.cumsum(columns["n_tracks"])).astype(np.int32)
    return {
        name: pa.ListArray.from_arrays(offsets, each) if name.startswith("track") else each
        for name, each in columns.items()
    }


def parquet_path(tracks: Path, tree: str) -> Path:
    """Where a tree goes whose tracks go to this Parquet file: tracks.primary_vertices.parquet."""
    return tracks.with_name(f"{tracks.stem}.{tree}{tracks.suffix}")
