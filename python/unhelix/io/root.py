"""ROOT TTrees and RNTuples, flat or with one list for each event."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from typing import Any

import awkward as ak
import numpy as np
import uproot
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io.columns import (
    BARCODE,
    BATCH_VALUES,
    Batch,
    NotThisTable,
    Schema,
    Table,
    match_columns,
)
from unhelix.io.location import Location, Unreachable, Url
from unhelix.storage.ownership import FORMAT

TABLE_CLASSES = ["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"]


class RootTable(Table):
    """The tree called `tree`, or else the one that holds the first column of `schema`."""

    def __init__(self, path: Location, schema: Schema, tree: str | None = None) -> None:
        with _reading(path):
            # Given a name, uproot would take a colon in it for the start of an object's path.
            source = path.open() if isinstance(path, Url) else {path: None}
            handler = (
                uproot.ObjectSource if isinstance(path, Url) else uproot.MultithreadedFileSource
            )
            file = uproot.open(source, handler=handler, use_threads=False, array_cache=None)
            names = file.keys(filter_classname=TABLE_CLASSES, cycle=False)
            trees = {name: _leaves(file[name]) for name in names}
            classes = set(file.classnames().values())
        if "ROOT::Experimental::RNTuple" in classes:
            raise InputError(f"{path} is an RNTuple from before ROOT 6.34: write it anew")
        if not trees:
            refusal = NotThisTable if classes else InputError
            raise refusal(f"{path} holds no TTree or RNTuple: was it closed after writing?")
        self._file, self.trees, self._flat_cells = file, trees, False
        stamped = FORMAT in file
        tree = _choose(path, trees, schema, tree, stamped)
        self._tree, self._leaves = file[tree], trees[tree]
        super().__init__(path, list(self._leaves), schema)
        self.stamped = stamped
        self.n_rows = int(self._tree.num_entries)
        if self.columns:
            with _reading(path):
                first = self._leaves[next(iter(self.columns.values()))]
                self.ragged = first.array(entry_stop=0).ndim > 1

    def exactly(self, branches: Mapping[str, str]) -> "RootTable":
        """The same open tree, as a ragged table of these branches under these keys.

        A member that is an array of a fixed size, such as a covariance, comes end to end.
        """
        table = copy.copy(self)
        table.columns, table.ragged, table._flat_cells = dict(branches), True, True
        return table

    def type_name(self, branch: str) -> str:
        """The C++ type of a branch at the top of the tree, if there is one."""
        return self._type_names.get(branch, "")

    def first_entry(self, tree: str, ending: str) -> list[Any]:
        """The list in the first entry of a branch of another tree that ends so, for `events`."""
        leaves = self.trees.get(tree, {})
        if not leaves:
            return []
        with _reading(self.path):
            for name, leaf in self._file[tree].items(recursive=True):
                if name.endswith(ending) and name.startswith(("events_", "CollectionIDs")):
                    if leaf.keys():
                        continue
                    return ak.flatten(leaf.array(entry_stop=1)).tolist()
        return []

    @cached_property
    def _type_names(self) -> dict[str, str]:
        branches = self._tree.items(recursive=False)
        if not isinstance(self._tree, uproot.TTree):
            return {name: field.typename for name, field in branches}
        # `typename` would work out how to read each of a file's thousands of branches.
        return {
            name: str(each.member("fClassName", none_if_missing=True)) for name, each in branches
        }

    def _is_nested(self, key: str) -> bool:
        with _reading(self.path):
            return self._leaves[self.columns[key]].array(entry_stop=0).ndim > 2

    def whole(self, key: str) -> Any:
        with _reading(self.path):
            return self._leaves[self.columns[key]].array()

    def batches(self, keys: Sequence[str], start: int = 0) -> Iterator[tuple[int, Batch]]:
        leaves = {key: self._leaves[self.columns[key]] for key in keys}
        largest = max(leaves.values(), key=lambda leaf: getattr(leaf, "uncompressed_bytes", 0))
        for first, stop in pairwise(self._edges(largest if self.ragged else leaves[keys[0]])):
            if stop > start:
                with _reading(self.path):
                    arrays = {
                        key: leaf.array(entry_start=first, entry_stop=stop)
                        for key, leaf in leaves.items()
                    }
                yield first, {key: self._column(key, array) for key, array in arrays.items()}

    def _edges(self, leaf: Any) -> list[int]:
        """Entries at which to cut batches: whole baskets or clusters, which are unpacked whole."""
        if isinstance(self._tree, uproot.TTree):
            baskets = np.array(leaf.entry_offsets[:-1], dtype=np.int64)
            values = self._tree.num_entries
            if self.ragged:
                values = leaf.uncompressed_bytes // 4
            step = max(1, BATCH_VALUES * self._tree.num_entries // max(values, 1))
            starts = baskets[np.unique(baskets // step, return_index=True)[1]].tolist()
        else:
            starts = [cluster.num_first_entry for cluster in self._tree.cluster_summaries]
        return [*starts, self._tree.num_entries]

    def _column(self, key: str, array: ak.Array) -> NDArray[Any]:
        offsets = None
        if key == BARCODE and array.ndim > 2 and not self.ragged:  # the first of a hit's particles
            array = ak.flatten(array[:, :1], axis=2)
        if self._flat_cells and array.ndim > 2:
            array = ak.flatten(array, axis=2)
        if array.ndim > 1:
            offsets = np.append(0, np.cumsum(ak.to_numpy(ak.num(array))))
            array = ak.flatten(array)
        if array.ndim > 1:
            raise InputError(f"column {self.columns[key]!r} of {self.path} holds lists of lists")
        return self.typed(key, np.asarray(array), offsets)


@contextmanager
def _reading(path: Location) -> Iterator[None]:
    try:
        yield
    except (MemoryError, Unreachable):
        raise
    except Exception as error:  # a damaged file can fail anywhere in uproot or a decompressor
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{path} is truncated or is not a ROOT file: {cause}") from None


def _leaves(tree: Any) -> dict[str, Any]:
    return {
        name.rpartition("/")[2]: leaf
        for name, leaf in tree.items(recursive=True)
        if not leaf.keys()
    }


def _choose(
    path: Location,
    trees: dict[str, dict[str, Any]],
    schema: Schema,
    wanted: str | None,
    stamped: bool,
) -> str:
    if wanted is not None:
        if wanted not in trees:
            raise NotThisTable(f"{path} has no tree {wanted!r} (it has: {', '.join(trees)})")
        return wanted
    if stamped and "tracks" in trees:
        return "tracks"
    key = next(iter(schema))
    fitting = [name for name in trees if key in match_columns(list(trees[name]), schema)]
    if len(fitting) > 1:
        raise InputError(f"{path} has several trees ({', '.join(fitting)}): name one with --tree")
    return (fitting or sorted(trees, key=lambda name: name != "events"))[0]
