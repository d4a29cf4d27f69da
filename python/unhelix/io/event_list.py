"""The list of all events in an output, which its rows cannot give: an event may have none."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
