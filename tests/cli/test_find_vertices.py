import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from toy_tracks import crossings
from unhelix import InputError, Vertexer, cli, detectors, read_tracks

FIND = "find hits.parquet --detector odd --field 2 --quiet --out"


@pytest.fixture(autouse=True)
def hits(tmp_path, monkeypatch):
    """Event 4 has two collisions, event 7 a stray hit, and event 9 a decay at x = 20 mm too."""
    monkeypatch.chdir(tmp_path)
    rng, odd = np.random.default_rng(1), detectors.odd()

    def collision(z):
        angles = rng.uniform(-1, 1, 12), rng.uniform(-3, 3, 12)
        return np.array(crossings(odd, 3.0, *angles, z0=z, rng=rng)[:3])

    decay = crossings(odd, 8.0, [0.1, 0.5], [0.7, -0.4], [1, -1], 3.0, beam=(20, 0), rng=rng)
    events = {
        4: [collision(-20), collision(35)],
        7: [[[34], [0], [0]]],
        9: [collision(1), decay[:3]],
    }
    x, y, z = np.hstack([part for parts in events.values() for part in parts])
    ids = np.repeat(list(events), [np.hstack(parts).shape[1] for parts in events.values()])
    pq.write_table(pa.table({"event_id": ids, "x": x, "y": y, "z": z}), "hits.parquet")


def test_root_and_parquet_hold_the_same_vertices(tmp_path):
    for name in ("t.root", "t.parquet"):
        assert cli.main(f"{FIND} {name} --vertices --displaced".split()) == 0
    with uproot.open("t.root") as file:
        primary, secondary = (
            file[f"{kind}_vertices"].arrays() for kind in ("primary", "secondary")
        )
    assert primary.event_id.to_list() == [4, 4, 9]
    assert sorted(primary.z) == pytest.approx([-20, 1, 35], abs=0.05)
    (decay,) = secondary
    assert [decay.event_id, decay.x, decay.y, decay.z] == pytest.approx([9, 20, 0, 3], abs=0.2)
    assert pq.read_table("t.primary_vertices.parquet").to_pylist() == primary.to_list()
    assert pq.read_table("t.secondary_vertices.parquet").to_pylist() == secondary.to_list()

    assert cli.main(f"{FIND} t.parquet --overwrite".split()) == 0
    assert not list(tmp_path.glob("*vertices*"))


@pytest.mark.parametrize("name", ["t.root", "t.parquet"])
def test_stored_tracks_give_the_stored_collisions_again(name):
    assert cli.main(f"{FIND} {name} --vertices --beam-width 0.002".split()) == 0
    tracks = read_tracks(name)
    assert [set(event.event_id.to_list()) for event in tracks] == [{4}, set(), {9}]
    vertexer = Vertexer(detectors.odd(), **tracks.attrs)
    assert ak.all(vertexer.collisions(tracks).sigma_x < 0.0022)
    again = vertexer.impact_parameters(tracks)
    assert again.collision.to_list() == tracks.collision.to_list()
    assert ak.max(np.abs(again.ip_z - tracks.ip_z)) < 1e-4


def test_other_files_are_not_taken_for_tracks():
    assert cli.main(f"{FIND} t.parquet --vertices".split()) == 0
    for name in ("hits.parquet", "t.primary_vertices.parquet", "absent.root"):
        with pytest.raises(InputError, match=name):
            read_tracks(name)


def test_a_submission_has_no_room_for_vertices(capsys):
    assert cli.main(f"{FIND} t.csv --vertices".split()) != 0
    assert "ROOT or Parquet" in capsys.readouterr().err
