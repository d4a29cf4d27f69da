"""ACTS's geometry identifier, which packs a surface's place in the detector into 64 bits."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

#: The lowest bit of each field that we use, and its width.
_FIELDS = {"volume": (56, 8), "layer": (36, 12), "sensitive": (8, 20), "extra": (0, 8)}


def pack(**fields: ArrayLike) -> NDArray[np.uint64]:
    parts = (np.asarray(values, np.uint64) << _FIELDS[name][0] for name, values in fields.items())
    return np.bitwise_or.reduce(np.broadcast_arrays(*parts))


def unpack(ids: NDArray[Any], field: str) -> NDArray[np.int64]:
    lowest, width = _FIELDS[field]
    return (ids >> lowest).astype(np.int64) & ((1 << width) - 1)
