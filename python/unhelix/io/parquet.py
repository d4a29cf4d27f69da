"""Parquet tables, flat or with one list for each event."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io.columns import BATCH_VALUES, Batch, Schema, Table, is_id
from unhelix.io.event_list import events_in_footer
from unhelix.io.location import Location, Url
from unhelix.storage.ownership import FORMAT

#: Reading through a buffer of this size keeps memory flat even if the file is one row group.
BUFFER_BYTES = 1 << 20


class ParquetTable(Table):
    def __init__(self, path: Location, schema: Schema) -> None:
        with _opened(path) as file:
            self._metadata = file.metadata
            self._leaves = {
                ".".join(filter(None, route)): (route, is_list)
                for field in file.schema_arrow
                for route, is_list in _leaves((field.name,), field.type, False)
            }
        super().__init__(path, list(self._leaves), schema)
        self.stamped = FORMAT.encode() in (self._metadata.metadata or {})
        self.event_ids = events_in_footer(self._metadata)
        self.n_rows = self._metadata.num_rows
        self.ragged = next((self._leaves[name][1] for name in self.columns.values()), False)

    def whole(self, key: str) -> Any:
        import awkward as ak

        top, *fields = self._leaves[self.columns[key]][0]
        with _opened(self.path) as file:
            array = ak.from_arrow(file.read([top], use_threads=False).column(top))
        for field in fields:
            array = array[field]
        return array

    def batches(self, keys: Sequence[str], start: int = 0) -> Iterator[tuple[int, Batch]]:
        routes = {key: self._leaves[self.columns[key]][0] for key in keys}
        fields = list({route[0] for route in routes.values()})
        end = 0
        with _opened(self.path) as file:
            for number in range(self._metadata.num_row_groups):
                group = self._metadata.row_group(number)
                row, end = end, end + group.num_rows
                if end <= max(start, row):
                    continue
                values = max(group.column(i).num_values for i in range(group.num_columns))
                size = max(1, BATCH_VALUES * group.num_rows // values)
                for batch in file.iter_batches(size, [number], fields, use_threads=False):
                    if row + len(batch) > start:
                        yield row, {key: self._column(key, batch, routes[key]) for key in keys}
                    row += len(batch)

    def _column(self, key: str, batch: pa.RecordBatch, route: Sequence[str]) -> NDArray[Any]:
        array, offsets, fields = batch.column(route[0]), None, list(route[1:])
        while True:
            if isinstance(array, pa.ExtensionArray):
                array = array.storage
            elif _is_list(array.type) and offsets is None:
                lengths = array.value_lengths().fill_null(0).to_numpy()
                array, offsets = array.flatten(), np.append(0, np.cumsum(lengths))
            elif fields:
                array = array.field(fields.pop(0))
            else:
                break
        if array.null_count and key in ("particle_id", "parent_id"):  # noise
            array = array.cast(pa.uint64(), safe=False).fill_null(2**64 - 1)
        if array.null_count and is_id(key):
            raise InputError(f"column {self.columns[key]!r} of {self.path} has missing values")
        values = array.to_numpy(zero_copy_only=False) if len(array) else np.empty(0)
        return self.typed(key, values, offsets)


@contextmanager
def _opened(path: Location) -> Iterator[pa.parquet.ParquetFile]:
    try:
        with ExitStack() as stack:
            source = stack.enter_context(path.open()) if isinstance(path, Url) else path
            file = pa.parquet.ParquetFile(source, buffer_size=BUFFER_BYTES, pre_buffer=False)
            yield stack.enter_context(file)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is truncated or is not Parquet: {error}") from None


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _leaves(
    route: tuple[str, ...], kind: pa.DataType, in_list: bool
) -> Iterator[tuple[tuple[str, ...], bool]]:
    """The field names that lead to each column within records, and whether it is in a list."""
    kind = getattr(kind, "storage_type", kind)
    if _is_list(kind):
        yield from _leaves(route, kind.value_type, True)
    elif isinstance(kind, pa.StructType):
        for field in kind:
            yield from _leaves((*route, field.name), field.type, in_list)
    else:
        yield route, in_list
