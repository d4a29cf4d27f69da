import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from unhelix import cli
from unhelix.io import HitFiles
from unhelix.io.event_list import record_events
from unhelix.io.tracks import recorded_events

RADII = [32.0, 68, 114, 170, 260, 360, 500, 660]
IDS = [2**63 + 5, 3, 4]


@pytest.mark.parametrize("name", ["t.root", "t.parquet", "t.csv"])
def test_output_lists_the_events_without_a_track(tmp_path, name):
    x = ak.Array([RADII[:1], RADII, []])  # one hit, one straight track, and nothing
    hits = {"evtNum": np.array(IDS, np.uint64), "x": x, "y": 0 * x, "z": x / 2}
    ak.to_parquet(ak.Array(hits), tmp_path / "hits.parquet")
    line = f"find {tmp_path}/hits.parquet --detector odd --field 2 --out {tmp_path / name}"
    assert cli.main(line.split()) == 0
    assert recorded_events(tmp_path / name).tolist() == (IDS[:2] if name == "t.csv" else IDS)
    if name == "t.root":
        with uproot.open(tmp_path / name) as file:
            assert file["events/n_tracks"].array().tolist() == [0, 1, 0]
            assert file["events/n_hits"].array().tolist() == [1, 8, 0]
            assert file["tracks/charge"].typename == "int32_t"  # PyROOT takes a byte for text


def test_hit_file_that_lists_its_events_yields_the_empty_ones(tmp_path):
    table = pa.table({"event_id": [3, 3], **{axis: [1.0, 2.0] for axis in "xyz"}})
    with pq.ParquetWriter(tmp_path / "hits.parquet", table.schema) as writer:
        writer.write_table(table)
        record_events(writer, IDS)
    events = HitFiles(tmp_path / "hits.parquet")
    assert [(e.event_id, len(e.x)) for e in events] == [(IDS[0], 0), (3, 2), (4, 0)]
