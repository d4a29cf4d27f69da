"""The list of all events in an output, which its rows cannot give: an event may have none."""

import base64
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.storage.output import PathLike

#: The tree that lists the events in a ROOT file of `unhelix find`.
TREE = "events"
#: The key in a Parquet file's footer. Its value is the differences of successive ids, as
#: little-endian 64-bit integers, compressed with zlib and written in base64.
KEY = b"unhelix.events"


def record_events(writer: Any, ids: ArrayLike) -> None:
    """Put the ids of all events into the footer of an open `pyarrow.parquet.ParquetWriter`."""
    steps = np.diff(np.asarray(ids, np.uint64), prepend=np.uint64(0)).astype("<u8")
    writer.add_key_value_metadata({KEY: base64.b64encode(zlib.compress(steps.tobytes()))})


def events_in_footer(metadata: Any) -> NDArray[np.uint64] | None:
    """What `record_events` put into this `pyarrow.parquet.FileMetaData`, if anything."""
    if (packed := (metadata.metadata or {}).get(KEY)) is None:
        return None
    return np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<u8").cumsum(dtype=np.uint64)


def recorded_events(path: PathLike) -> NDArray[np.uint64] | None:
    """The ids of all events in a tracks file of `find` or `run`, also of those without a track.

    Returns:
        The ids in the order of the file, or None if it has no such list, as in `find`'s files
        from before release 0.2.0. A CSV submission lists the events that have a hit.
    """
    from unhelix.io.tables import PARQUET_SUFFIXES, read_table

    path = Path(path)
    if path.suffix.lower() in PARQUET_SUFFIXES:
        import pyarrow.parquet

        return events_in_footer(pyarrow.parquet.read_metadata(path))
    if path.suffix.lower() != ".root":
        ids = read_table(path, ["event_id"])["event_id"]
        return ids[np.sort(np.unique(ids, return_index=True)[1])]
    import uproot

    with path.open("rb") as stream, uproot.open(stream) as file:
        for tree, branch in ((TREE, "event_id"), ("tracks", "event")):
            if tree in file and branch in file[tree]:
                return file[tree][branch].array(library="np").astype(np.uint64)
    return None
