"""Open a table of numbers in any format: delimited text, Parquet or ROOT."""

from collections.abc import Iterable
from pathlib import Path

from unhelix.io.columns import Batch, Schema, Table, join
from unhelix.io.location import Url, location
from unhelix.storage.modelfile import refuse_lfs_pointer
from unhelix.storage.output import PathLike

PARQUET_SUFFIXES = (".parquet", ".pq")


def open_table(path: PathLike | Url, schema: Schema, tree: str | None = None) -> Table:
    """The table in `path`, by its extension. Each format's library loads only when needed."""
    path = location(path)
    if isinstance(path, Path):
        refuse_lfs_pointer(path)
    if path.suffix.lower() == ".root":
        from unhelix.io.root import RootTable

        return RootTable(path, schema, tree)
    if path.suffix.lower() in PARQUET_SUFFIXES:
        from unhelix.io.parquet import ParquetTable

        return ParquetTable(path, schema)
    from unhelix.io.text import TextTable

    return TextTable(path, schema)


def read_table(
    path: PathLike,
    required: Iterable[str | tuple[str, ...]],
    optional: Iterable[str | tuple[str, ...]] = (),
) -> Batch:
    """Whole columns as numpy arrays. A tuple lists one column's names; the first is its key.

    Columns whose key ends in `_id` are uint64, and never pass through a float.
    """
    needed, others = (
        {names[0]: names for names in ((e,) if isinstance(e, str) else e for e in entries)}
        for entries in (required, optional)
    )
    table = open_table(path, needed | others)
    table.require(*needed)
    keys = list(table.columns)
    return join([batch for _, batch in table.batches(keys)], keys)
