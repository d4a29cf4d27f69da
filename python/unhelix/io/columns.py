"""What all table formats share: finding columns by name, and their types."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io.location import Location

#: Our name for each column, and the names that files give it, the preferred one first.
Schema = Mapping[str, Sequence[str]]
#: Rows of a table. In a ragged table a list column is an object array with one array a row.
Batch = dict[str, NDArray[Any]]

#: The names of the column that numbers the events, in the input of every command.
EVENT_ID = (
    *(stem + end for stem in ("event", "evt") for end in ("_id", "", "_nr", "_number", "_num")),
    *("event_no", "evt_no", "event_index", "event_idx", "ievent", "ievt"),
)
#: About as many values of each column are read at a time.
BATCH_VALUES = 1 << 17
#: In these columns an empty cell is no fault, and is read as NaN.
MAY_BE_EMPTY = {"sigma_u", "sigma_v", "angle", "t", "sigma_t"}
#: The key of a particle id that may be a list of the five parts of ACTS's barcode.
BARCODE = "barcode_id"


class NotThisTable(InputError):
    """The file is sound, but holds something else."""


class Table(ABC):
    """An open file. The first column of `schema` that it holds says whether it is ragged."""

    def __init__(self, path: Location, names: Sequence[str], schema: Schema) -> None:
        self.path = path
        self.names = names
        self.schema = schema
        self.columns = match_columns(names, schema)  #: our name -> the file's
        self.ragged = False  #: a row is an event, and holds lists
        self.n_rows: int | None = None  #: if the file states it
        self.stamped = False  #: unhelix wrote the file
        self.event_ids: NDArray[np.uint64] | None = None  #: if it lists them, empty ones included
        self.rows_are_ids = False  #: so a row without values cannot just be skipped
        if plain(self.columns.get(BARCODE, "")) == "particles" and not self._is_nested(BARCODE):
            del self.columns[BARCODE]  # a user's count, not ACTS's list of barcodes
        for name in self.columns.values():
            if names.count(name) > 1:
                raise InputError(f"{path} has two columns named {name!r}")

    @abstractmethod
    def batches(self, keys: Sequence[str], start: int = 0) -> Iterator[tuple[int, Batch]]:
        """(First row, columns `keys`) of successive batches, from row `start` or before it."""

    def whole(self, key: str) -> Any:
        """A column of a binary table as one awkward array, of any depth and type."""
        raise NotImplementedError

    def _is_nested(self, key: str) -> bool:
        """Whether each row of this column holds a list of lists."""
        return False

    def require(self, *keys: str, hint: str = "") -> None:
        for key in keys:
            if key not in self.columns:
                found = ", ".join(self.names)
                found = found if len(found) < 300 else found[:300] + "..."
                raise NotThisTable(
                    f"{self.path} has no column {self.schema[key][0]!r} (it has: {found}){hint}"
                )

    def typed(self, key: str, values: NDArray[Any], offsets: NDArray[Any] | None) -> NDArray[Any]:
        """Check a binary column, given as flat `values` and, if it holds lists, their `offsets`."""
        where = f"column {self.columns[key]!r} of {self.path}"
        if values.dtype.kind not in "iuf":
            raise InputError(f"{where} must hold numbers, not {values.dtype}")
        if is_id(key):
            values = _as_ids(values, where)
        if offsets is None:
            return values
        if key == BARCODE and not self.ragged and (np.diff(offsets) == 5).any():
            starts = np.where(np.diff(offsets) == 5, offsets[:-1], len(values))
            return barcode_key([np.pad(values, (0, 5))[starts + i] for i in range(5)])
        if not self.ragged:  # such as the particles of one measurement: take the first
            return np.append(values, values.dtype.type(0))[
                np.where(np.diff(offsets) > 0, offsets[:-1], -1)
            ]
        return np.fromiter((values[a:b] for a, b in pairwise(offsets.tolist())), object)


def barcode_key(parts: Sequence[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """One id from parts that take over 64 bits. All zero, ACTS's "none", stays zero."""
    key = np.zeros_like(parts[0])
    for part in parts:
        key = key * np.uint64(0x9E3779B97F4A7C15) + part
    return key


def is_id(key: str) -> bool:
    """Ids are read as uint64, never through a float. A negative one wraps round."""
    return key.endswith("_id")


@lru_cache(maxsize=1 << 14)
def plain(name: str) -> str:
    """`name` without letter case, punctuation between words, or one of our own units."""
    return re.sub(r"[\s_-]+", "", re.sub(r"[\[(](mm|ns|rad|gev|gev/c)[\])]\s*$", "", name.lower()))


def match_columns(names: Sequence[str], schema: Schema) -> dict[str, str]:
    """The file's name for each column of `schema` that it holds. `hits.x` will do for `x`."""
    leaves = [plain(name.rpartition(".")[2]) for name in names]
    uses = Counter(leaves)
    known = {leaf: name for leaf, name in zip(leaves, names, strict=True) if uses[leaf] == 1}
    known |= {plain(name): name for name in reversed(names)}
    found, exact = {}, set(names)
    for key, aliases in schema.items():
        for alias in aliases:
            if alias in exact or plain(alias) in known:
                found[key] = alias if alias in exact else known[plain(alias)]
                break
    return found


def join(batches: Sequence[Batch], keys: Sequence[str]) -> Batch:
    """The rows of all `batches` together."""
    if len(batches) == 1:
        return batches[0]
    if not batches:
        return {key: np.empty(0, np.uint64 if is_id(key) else np.float64) for key in keys}
    return {key: np.concatenate([batch[key] for batch in batches]) for key in keys}


def _as_ids(values: NDArray[Any], where: str) -> NDArray[np.uint64]:
    if values.dtype.kind == "f":
        limit = 2.0 ** (np.finfo(values.dtype).nmant + 1)
        exact = (np.abs(values) < limit) & (values == np.floor(values))
        if not exact.all():
            raise InputError(
                f"{where} holds the id {values[~exact][0]}, which is not an exact whole number: "
                "save ids as integers"
            )
        values = values.astype(np.int64)
    return (
        values.view(np.uint64) if values.dtype == np.int64 else values.astype(np.uint64, copy=False)
    )
