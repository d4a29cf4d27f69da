import pickle

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import uproot

from unhelix.io import HitFiles, events, parquet, root, text

SIZES = {7: 30, 3: 1, 2**53 + 1: 50, 11: 20}
rng = np.random.default_rng(5)
FLAT = {
    "event_id": np.repeat(np.array(list(SIZES), np.uint64), list(SIZES.values())),
    **{axis: rng.normal(0, 100, 101).round(3) for axis in "xyz"},
    "particle_id": rng.integers(1, 5, 101) + 2**60,
}
LISTS = {
    "event_id": np.array(list(SIZES), np.uint64),
    **{k: ak.unflatten(FLAT[k], list(SIZES.values())) for k in FLAT if k != "event_id"},
}
RECORDS = {
    "event_id": LISTS["event_id"],
    "pixels": ak.zip({k: v for k, v in LISTS.items() if k != "event_id"}),
}


def save(path, columns, kind="mktree"):
    path.parent.mkdir(exist_ok=True, parents=True)
    table = ak.zip(columns, depth_limit=1)
    if path.suffix == ".csv":
        pa.csv.write_csv(pa.table(columns), path)
    elif path.suffix == ".parquet":
        ak.to_parquet(table, path, row_group_size=len(table) // 2 + 1)
    else:
        with uproot.recreate(path) as file:
            half = len(table) // 2
            options = {"field_name": lambda a, b: f"{a}.{b}"} if kind == "mktree" else {}
            getattr(file, kind)("hits", {k: table[k][:half] for k in table.fields}, **options)
            file["hits"].extend({k: table[k][half:] for k in table.fields})
    return path


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 400)
    monkeypatch.setattr(parquet, "BATCH_VALUES", 16)
    monkeypatch.setattr(root, "BATCH_VALUES", 16)


def assert_is_the_sample(found):
    assert sorted(event.event_id for event in found) == sorted(SIZES)
    for event in found:
        mine = FLAT["event_id"] == event.event_id
        order, expected = np.argsort(event.x), np.argsort(FLAT["x"][mine])
        for axis in "xyz":
            assert getattr(event, axis)[order].tolist() == FLAT[axis][mine][expected].tolist()
        rows = np.unique(FLAT["particle_id"][mine], return_inverse=True)[1]
        assert event.truth.particle[order].tolist() == rows[expected].tolist()


@pytest.mark.parametrize("layout", [FLAT, LISTS, RECORDS], ids=["flat", "lists", "records"])
@pytest.mark.parametrize("kind", ["parquet", "mktree", "mkrntuple"])
def test_every_binary_layout_gives_the_same_events(tmp_path, layout, kind):
    files = HitFiles(
        save(tmp_path / ("a.parquet" if kind == "parquet" else "a.root"), layout, kind)
    )
    assert_is_the_sample(list(files))
    assert_is_the_sample(list(pickle.loads(pickle.dumps(files)).read([3, 1, 2, 0])))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.root"])
@pytest.mark.parametrize("order", [np.arange(101), rng.permutation(101)], ids=["sorted", "mixed"])
def test_rows_of_an_event_need_not_be_together(tmp_path, name, order):
    files = HitFiles(save(tmp_path / name, {key: values[order] for key, values in FLAT.items()}))
    assert_is_the_sample(list(files))
    assert_is_the_sample(list(files.read([2, 3, 0, 1])))


def test_column_names_and_units_can_be_mapped(tmp_path):
    path = save(tmp_path / "a.parquet", {"u": [1.0, 2], "v": [3, 4], "w": [5.0, 6], "n": [8, 9]})
    with pytest.raises(ValueError, match=r"no column 'x' \(it has: u, v, w, n\).*--columns"):
        HitFiles(path)
    files = HitFiles(path, columns={"x": "u", "y": "v", "z": "w", "event_id": "n"}, unit="cm")
    assert [(e.event_id, *e.x, *e.y, *e.z) for e in files] == [(8, 10, 30, 50), (9, 20, 40, 60)]


def test_true_position_does_not_stand_in_for_a_missing_column(tmp_path):
    with pytest.raises(ValueError, match="mixes the columns x, y, tz"):
        HitFiles(save(tmp_path / "a.csv", {"x": [1], "y": [1], "tz": [1]}))


def test_lists_of_unequal_length_are_refused(tmp_path):
    path = save(tmp_path / "a.parquet", {"x": [[1, 2]], "y": [[1, 2]], "z": [[1]]})
    with pytest.raises(ValueError, match="unequal lengths: 2 x, 2 y, 1 z"):
        list(HitFiles(path))


@pytest.mark.parametrize(
    ("name", "layout"), [("a.csv", FLAT), ("a.root", LISTS), ("a.csv", {a: FLAT[a] for a in "xyz"})]
)
def test_event_past_the_limit_is_refused(tmp_path, monkeypatch, name, layout):
    monkeypatch.setattr(events, "MAX_HITS", 40)
    with pytest.raises(ValueError, match="more than 40 hits"):
        list(HitFiles(save(tmp_path / name, layout)))


def test_clashing_event_ids_are_refused_or_renumbered(tmp_path):
    for name in ("a.root", "b.root"):
        save(tmp_path / name, FLAT)
    with pytest.raises(ValueError, match=r"event 7 is in .*a\.root and again in .*b\.root"):
        HitFiles(tmp_path)
    assert [event.event_id for event in HitFiles(tmp_path, renumber=True)] == list(range(8))


def test_one_of_several_trees_must_be_named(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mktree("pixels", {axis: np.ones(2) for axis in "xyz"})
        file.mktree("strips", {axis: np.ones(3) for axis in "xyz"})
    with pytest.raises(ValueError, match="pixels, strips"):
        HitFiles(tmp_path)
    assert [len(event.x) for event in HitFiles(tmp_path, tree="strips")] == [3]


@pytest.mark.parametrize("as_pattern", [False, True])
def test_trackml_truth_is_joined_by_hit_id(tmp_path, as_pattern):
    def table(kind, **columns):
        save(tmp_path / f"event000000042-{kind}.csv", columns)

    table("hits", hit_id=[5, 6, 9], x=[1, 2, 3], y=[0, 0, 0], z=[0, 0, 0])
    table("truth", hit_id=[9, 5, 6], particle_id=[2**53, 2**53 + 1, 0], weight=[0.7, 0.3, 0])
    table("particles", particle_id=[2**53 + 1, 8, 2**53], px=[1, 2, 3], py=[0] * 3, pz=[0] * 3)
    table("cells", hit_id=[5], ch0=[1])
    (event,) = HitFiles(sorted(tmp_path.iterdir()) if as_pattern else tmp_path)
    assert (event.event_id, event.hit_id.tolist()) == (42, [5, 6, 9])
    assert event.truth.particle[1] == -1
    assert event.truth.particles["px"][event.truth.particle[[0, 2]]].tolist() == [1, 3]
    assert event.truth.weight.tolist() == [0.3, 0, 0.7]


def test_particle_file_may_omit_only_events_of_noise(tmp_path):
    hits = {"event_id": [1, 2, 3], "particle_id": [4, 0, 4]} | {axis: [1] * 3 for axis in "xyz"}
    save(tmp_path / "hits.csv", hits)
    save(
        tmp_path / "particles.csv",
        {"event_id": [1], "particle_id": [4], "px": [1], "py": [1], "pz": [1]},
    )
    assert [event.truth.n_particles for event in HitFiles(tmp_path).read([0, 1])] == [1, 0]
    with pytest.raises(ValueError, match=r"particles\.csv has no event 3"):
        list(HitFiles(tmp_path))


def test_colliderml_particles_are_found_in_their_own_folder(tmp_path):
    nan, lost = np.nan, 2**64 - 1
    hits = {axis: [[1.0, nan, 2.0, 3.0], []] for axis in ("x", "y", "z", "true_x")}
    ids = pa.array([[0, 0, lost, 4], []], pa.list_(pa.uint64()))
    (tmp_path / "tt_tracker_hits").mkdir()
    path = tmp_path / "tt_tracker_hits" / "train-0.parquet"
    pq.write_table(pa.table({"event_id": [5, 6], "particle_id": ids, **hits}), path)
    momenta = {name: [[], [10.0, 20.0]] for name in ("px", "py", "pz")}
    particles = {"event_id": [6, 5], "particle_id": [[], [4, 0]], **momenta}
    save(tmp_path / "tt_particles" / "train-0.parquet", particles)
    full, empty = HitFiles(tmp_path)
    assert (full.hit_id.tolist(), full.left_out.tolist(), len(empty.x)) == ([0, 2, 3], [1], 0)
    assert full.truth.particle.tolist() == [0, -1, 1]
    assert full.truth.particles["px"].tolist() == [20, 10]


BARCODE = ["vertex_primary", "vertex_secondary", "particle", "generation", "sub_particle"]


@pytest.mark.parametrize("tree", ["hits", "measurements"])
def test_acts_root_trees_are_joined_to_their_particles(tmp_path, tree):
    codes = np.array([[1, 0, 7, 0, 0], [1, 0, 7, 1, 0], [2, 0, 7, 0, 0], [2, 0, 7, 0, 0]]).T
    if tree == "hits":
        columns = {"event_id": [1, 1, 0, 0], "geometry_id": [17 << 56 | 4 << 36 | 9 << 8] * 4}
        columns |= {f"t{axis}": [1.0, 2, 3, 4] for axis in "xyz"}
        columns |= {f"barcode_{name}": code for name, code in zip(BARCODE, codes, strict=True)}
    else:
        columns = {"event_nr": [1, 1, 0, 0], "volume_id": [17] * 4, "layer_id": [4] * 4}
        columns |= {f"rec_g{axis}": [1.0, 2, 3, 4] for axis in "xyz"}
        for name, code in zip(BARCODE, codes, strict=True):
            columns[f"particles_{name}"] = ak.unflatten(code, 1).tolist()
    save(tmp_path / f"{tree}.root", columns)
    particles = {n: [[c[2]], [c[1], c[0]]] for n, c in zip(BARCODE, codes, strict=True)}
    particles |= {name: [[5.0], [6.0, 7.0]] for name in ("px", "py", "pz")}
    save(tmp_path / "particles_simulation.root", {"event_id": [0, 1], **particles})
    found = {e.event_id: e for e in HitFiles(tmp_path)}
    momenta = {n: e.truth.particles["px"][e.truth.particle].tolist() for n, e in found.items()}
    assert momenta == {1: [7, 6], 0: [5, 5]}
    assert (found[0].volume.tolist(), found[0].layer.tolist()) == ([17, 17], [4, 4])
