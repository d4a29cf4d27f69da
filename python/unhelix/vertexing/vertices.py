"""The vertices of one event, as flat numpy columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import awkward as ak

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Vertices:
    """`vertices["x"]` is a column. Vertex i has `offsets[i]:offsets[i + 1]` of `lists`."""

    columns: Columns  #: one entry a vertex
    offsets: NDArray[np.int32]
    lists: Columns  #: one entry for each track of each vertex; `tracks` is its row in the event
    #: With collisions, one entry for each track of the event: its collision, and its miss of that.
    of_tracks: Columns = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name] if name in self.columns else self.lists[name]

    @property
    def positions(self) -> NDArray[np.float64]:
        """(n, 3)."""
        return np.column_stack([self[axis] for axis in "xyz"])

    @property
    def rows(self) -> NDArray[np.intp]:
        """The vertex of each entry of `lists`."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def tracks_of(self, row: int) -> NDArray[Any]:
        """The tracks of one vertex."""
        return self["tracks"][self.offsets[row] : self.offsets[row + 1]]

    def with_columns(self, columns: Mapping[str, NDArray[Any]]) -> Self:
        """These vertices with further or other columns."""
        return replace(self, columns=self.columns | dict(columns))

    def without(self, *names: str) -> Self:
        """These vertices without some of their columns."""
        return replace(self, columns={k: v for k, v in self.columns.items() if k not in names})

    def where(self, kept: NDArray[np.bool_]) -> Self:
        """Some of the vertices."""
        return self.take(np.flatnonzero(kept))

    def take(self, rows: NDArray[np.intp]) -> Self:
        """These rows, in this order."""
        sizes = np.diff(self.offsets)[rows]
        offsets = np.append(0, np.cumsum(sizes)).astype(np.int32)
        entries = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], sizes)
        return type(self)(
            {name: column[rows] for name, column in self.columns.items()},
            offsets,
            {name: column[entries] for name, column in self.lists.items()},
        )

    def among(self, kept: NDArray[np.bool_]) -> Self:
        """With `tracks` as rows of the kept ones, which must include them."""
        rows = (np.cumsum(kept, dtype=np.int32) - 1)[self["tracks"]]
        of_tracks = {name: column[kept] for name, column in self.of_tracks.items()}
        return replace(self, lists=self.lists | {"tracks": rows}, of_tracks=of_tracks)

    def sum(self, entries: NDArray[Any]) -> NDArray[Any]:
        """For each vertex, the sum over its tracks of something laid out like `lists`."""
        return np.add.reduceat(entries, self.offsets[:-1], axis=-1)

    def to_awkward(self) -> "ak.Array":
        """One record a vertex."""
        return records([self])


def concatenated(parts: Sequence[Vertices]) -> Vertices:
    """The vertices of one or more parts, end to end."""
    columns, lists = (
        {name: np.concatenate([part[name] for part in parts]) for name in names}
        for names in (parts[0].columns, parts[0].lists)
    )
    sizes = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
    return Vertices(columns, sizes.cumsum().astype(np.int32), lists)


def records(events: Sequence[Vertices]) -> "ak.Array":
    """The vertices of one or more events, end to end, as awkward records."""
    import awkward as ak

    whole = concatenated(events)
    offsets = ak.index.Index64(whole.offsets.astype(np.int64))
    fields = [
        *map(ak.contents.NumpyArray, whole.columns.values()),
        *(
            ak.contents.ListOffsetArray(offsets, ak.contents.NumpyArray(each))
            for each in whole.lists.values()
        ),
    ]
    return ak.Array(ak.contents.RecordArray(fields, [*whole.columns, *whole.lists]))


def variance_along(vectors: NDArray[Any], covariance: NDArray[Any]) -> NDArray[Any]:
    """The variance along each of the (3, n) `vectors`, times its squared length."""
    # Not `einsum`, which computes with stray memory if n is 0, and so can trip ACTS's traps.
    return np.abs((vectors.T[:, :, None] * covariance * vectors.T[:, None, :]).sum(axis=(1, 2)))


def covariance_of(columns: Any, names: Sequence[str], prefix: str = "cov") -> NDArray[Any]:
    """The (n, k, k) matrices whose upper triangles are the columns `cov_<name>_<name>`."""
    indices = range(len(names))
    keys = [[f"{prefix}_{names[min(i, j)]}_{names[max(i, j)]}" for j in indices] for i in indices]
    return np.array([[np.asarray(columns[key]) for key in row] for row in keys]).transpose(2, 0, 1)


def from_kernel(found: Mapping[str, Any], lists: Columns) -> Vertices:
    """What collisions and decays have in common. Positions still count from the tracks' line."""
    position, covariance = found["position"].reshape(-1, 3), found["covariance"].reshape(-1, 3, 3)
    sigmas, n_tracks = np.sqrt(np.abs(covariance.reshape(-1, 9)[:, ::4])), np.diff(found["offsets"])
    columns = {
        **dict(zip("xyz", position.T.copy(), strict=True)),
        **dict(zip(("sigma_x", "sigma_y", "sigma_z"), sigmas.T.copy(), strict=True)),
        "covariance": covariance,
        "chi2": found["chi2"],
        "ndf": 2 * n_tracks - 3,
        "n_tracks": n_tracks,
    }
    return Vertices(columns, found["offsets"], {"tracks": found["tracks"]} | lists)
