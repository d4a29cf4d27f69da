import sys

import acts
import numpy as np
import pyarrow as pa
import pytest

from unhelix.acts import wheel
from unhelix.acts.tables import arrowTable


def test_both_ways_fill_seeds_alike():
    offsets, points = np.array([0, 3, 3, 10], np.int32), np.arange(50, 60, dtype=np.int32)
    assert (wheel.seedFiller() is not wheel._fillOneByOne) == (sys.platform == "linux")
    for fill in (wheel.seedFiller(), wheel._fillOneByOne):
        seeds = acts.SeedContainer()
        fill(seeds, offsets, points)
        found = [list(seed.spacePointIndices) for seed in seeds]
        assert found == [[50, 51, 52], [], list(range(53, 60))]
        fill(seeds, None, points[:6].reshape(2, 3))
        assert [list(seed.spacePointIndices) for seed in seeds][3:] == [[50, 51, 52], [53, 54, 55]]


@pytest.mark.parametrize("rows", [0, 1, 11])
def test_a_table_holds_its_own_copy_of_the_arrays_that_made_it(rows):
    rng = np.random.default_rng(rows)
    plain = {kind: rng.integers(0, 2, rows).astype(kind) for kind in ("?", "i1", "i4", "u8", "f4")}
    offsets = np.arange(rows + 1, dtype=np.int32) * 2
    items, matrices = rng.random(2 * rows) < 0.5, rng.random((rows, 2, 3))
    given = {name: each.copy() for name, each in (plain | {"matrices": matrices}).items()}
    table = arrowTable(given | {"lists": (offsets, items)}, {"count": 7})
    for each in given.values():
        each[:] = 0
    read = table.as_table()
    read.validate(full=True)
    assert read.schema.metadata == {b"count": b"7"}
    for name, values in plain.items():
        assert read[name].combine_chunks().equals(pa.array(values))
    assert read["lists"].to_pylist() == items.reshape(-1, 2).tolist()
    assert read["matrices"].to_pylist() == matrices.reshape(-1, 6).tolist()
