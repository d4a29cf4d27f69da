"""The tracks of any file that unhelix wrote, read back as the records that `Vertexer` takes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from unhelix.errors import InputError
from unhelix.io.tracks import VERSION, recorded_events
from unhelix.storage.modelfile import check_version, read_stamp, refuse_lfs_pointer
from unhelix.storage.output import PathLike
from unhelix.vertexing.tracks import FITTED
from unhelix.vertexing.vertices import covariance_of

if TYPE_CHECKING:
    import awkward as ak

_KINDS = ("tracks", "run tracks")


def read_tracks(path: PathLike) -> "ak.Array":
    """The tracks that `unhelix find` or `unhelix run` wrote, with one list for each event.

    Args:
        path: A ROOT or Parquet file, or the output folder of `run`.

    Returns:
        Records of the file's columns, with `event_id`, and with `covariance` as 5 by 5 matrices. An
        event without tracks has an empty list. The array's `attrs` hold the field and the beam that
        the tracks were found with, so `Vertexer(detector, **tracks.attrs)` suits them.

    Raises:
        InputError: If the file is not one of these.
    """
    import awkward as ak

    path = Path(path)
    path = path / "tracks.root" if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    refuse_lfs_pointer(path)
    stamp = read_stamp(path)
    if stamp.get("kind") not in _KINDS:
        raise InputError(f"{path} is not a whole ROOT or Parquet file of tracks that unhelix wrote")
    check_version(path, stamp.get("version"), VERSION)
    if path.suffix.lower() == ".root":
        import uproot

        with path.open("rb") as stream, uproot.open(stream) as file:
            table = file["tracks"].arrays()
    else:
        import pyarrow.parquet

        table = ak.from_arrow(pyarrow.parquet.read_table(path))
        table = ak.zip({k: ak.drop_none(table[k]) for k in table.fields}, depth_limit=1)
    if "pt" not in table.fields:
        raise InputError(f"{path} holds no tracks, but the columns {', '.join(table.fields)}")
    columns, counts = _by_event(table) if stamp["kind"] == "run tracks" else _by_track(table, path)
    if "cov_qop_qop" in columns:
        columns["covariance"] = np.ascontiguousarray(covariance_of(columns, FITTED))
    tracks = ak.unflatten(ak.zip(columns, depth_limit=1), counts)
    return ak.Array(tracks, attrs=_conditions(stamp.get("provenance", {})))


def _by_event(table: "ak.Array") -> tuple[dict[str, Any], Any]:
    """The columns of all tracks and the count of each event, from `run`'s entry an event."""
    import awkward as ak

    counts = np.asarray(ak.num(table["pt"]))
    columns = {name: ak.flatten(table[name]) for name in table.fields if table[name].ndim == 2}
    if "hit_ids" in columns:
        columns["hit_ids"] = ak.unflatten(columns["hit_ids"], columns["n_hits"])
    return {"event_id": np.repeat(np.asarray(table["event"]), counts)} | columns, counts


def _by_track(table: "ak.Array", path: Path) -> tuple[dict[str, Any], Any]:
    """The same from `find`'s row a track. The tracks of an event lie together."""
    ids = np.asarray(table["event_id"])
    present, first, sizes = np.unique(ids, return_index=True, return_counts=True)
    events = recorded_events(path)
    size_of = dict(zip(present.tolist(), sizes.tolist(), strict=True))
    order = (ids[np.sort(first)] if events is None else events).tolist()
    counts = np.array([size_of.get(event, 0) for event in order], dtype=np.int64)
    return {name: table[name] for name in table.fields}, counts


def _conditions(provenance: dict[str, Any]) -> dict[str, float]:
    """Keywords for `Vertexer`. `find` records its seeder, and `run` its settings."""
    used = provenance.get("seeder") or provenance.get("settings") or {}
    found = {
        name: used[name] for name in ("field", "beam_x", "beam_y") if used.get(name) is not None
    }
    return found | provenance.get("vertex_beam", {})
