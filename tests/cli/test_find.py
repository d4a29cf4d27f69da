import json

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import uproot

from toy_tracks import collision, crossings
from unhelix import cli, detectors
from unhelix.io import read_table
from unhelix.studies.find import job

ODD = detectors.odd()
FIRST_ID = 2**53 + 1


def hit_table(hits):
    table = {"hit_id": FIRST_ID + np.arange(len(hits.x)), "x": hits.x, "y": hits.y, "z": hits.z}
    return table | {"volume_id": hits.volume, "layer_id": hits.layer}


def save(folder, number, kind, columns):
    folder.mkdir(exist_ok=True)
    pa.csv.write_csv(pa.table(columns), folder / f"event{number:09d}-{kind}.csv")


@pytest.fixture
def events(tmp_path):
    """Events 5, 6 and 7 in TrackML's layout, with 20 particles each, and the hits of each."""
    rng, folder, found = np.random.default_rng(11), tmp_path / "events", {}
    for number in (5, 6, 7):
        hits, p = collision(ODD, 20, rng)
        table = hit_table(hits)
        save(folder, number, "hits", table)
        truth = {"hit_id": table["hit_id"], "particle_id": FIRST_ID + hits.particle}
        save(folder, number, "truth", truth)
        momentum = p["pt"] * [np.cos(p["phi"]), np.sin(p["phi"]), np.sinh(p["eta"])]
        particles = {"particle_id": FIRST_ID + np.arange(20), "q": p["charge"], "vz": p["z0"]}
        particles |= dict(zip(["px", "py", "pz"], momentum, strict=True))
        save(folder, number, "particles", particles | {"vx": [0.0] * 20, "vy": [0.0] * 20})
        found[number] = hits
    return found


@pytest.fixture
def find(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        try:
            returned = cli.main(["find", "--quiet", *line.split()])
        except SystemExit as stop:
            returned = stop.code
        output = capsys.readouterr()
        assert returned == status, output.err
        assert len(output.err.splitlines()) == (status != 0)
        return output.err or " ".join(output.out.split())

    return run


def test_all_three_outputs_hold_the_particles_hits(find, events, tmp_path):
    for name in ("t.root", "t.parquet", "t.csv.gz"):
        find(f"events --detector odd --no-report --out {name}")
    expected = {
        (number, frozenset((FIRST_ID + np.flatnonzero(hits.particle == particle)).tolist()))
        for number, hits in events.items()
        for particle in range(20)
    }
    with uproot.open(tmp_path / "t.root") as file:
        tree, about = file["tracks"].arrays().tolist(), json.loads(file["unhelix"])
    assert {(track["event_id"], frozenset(track["hit_ids"])) for track in tree} == expected
    assert [track["track_id"] for track in tree] == [*range(1, 21)] * 3
    table = pq.read_table(tmp_path / "t.parquet")
    np.testing.assert_equal(table.to_pylist(), tree)
    assert json.loads(table.schema.metadata[b"unhelix"]) == about
    assert (about["version"], about["provenance"]["seeder"]["field"]) == (1, 2)

    submission = read_table(tmp_path / "t.csv.gz", ["event_id", "hit_id", "track_id"])
    assert set(zip(*(column.tolist() for column in submission.values()), strict=True)) == {
        (track["event_id"], hit, track["track_id"]) for track in tree for hit in track["hit_ids"]
    }


def test_submission_gives_track_0_to_hits_on_no_track(find, tmp_path):
    (tmp_path / "event3.csv").write_text("hit_id,x,y,z\n4,70,0,0\n9,0,0,0\n")
    assert "hits on no layer 1" in find("event3.csv --field 2 --detector odd --out t.csv")
    assert (tmp_path / "t.csv").read_text() == "event_id,hit_id,track_id\n3,4,0\n3,9,0\n"


@pytest.mark.parametrize("with_particles", [True, False])
def test_truth_gives_a_report_and_a_score(find, events, tmp_path, with_particles):
    if not with_particles:
        for file in tmp_path.glob("events/*particles.csv"):
            file.unlink()
    # Half the hits of one track are now noise: it is a fake, and its particle has too few hits.
    hits = events[5]
    spoilt = np.flatnonzero(hits.particle == 0)[::2]
    ids = np.where(np.isin(np.arange(len(hits.x)), spoilt), 0, FIRST_ID + hits.particle)
    save(tmp_path / "events", 5, "truth", {"hit_id": hit_table(hits)["hit_id"], "particle_id": ids})
    assert "fake rate 1.67%, 1 of 60" in find("events --detector odd --field 2 --out t.csv")
    summary = json.loads((tmp_path / "t.summary.json").read_text())
    counted = sum((np.bincount(h.particle) >= 8).sum() for h in events.values()) - 1
    assert (summary["efficiency"], summary["counts"]["efficiency"]["total"]) == (1, counted)
    lost = (hits.particle == 0).sum() - len(spoilt)
    assert summary["trackml_score"] == pytest.approx(1 - lost / (ids != 0).sum() / 3)
    assert ("pt" in summary["resolution"]) == with_particles
    assert "TrackML score" in (tmp_path / "t.report.html").read_text()


@pytest.mark.parametrize("eta", [0, 0.8, -1.4, 1.9, -2.4, 2.9])
@pytest.mark.parametrize("n_tracks", [1, 3])
def test_few_hits_are_enough_to_infer_the_detector(find, tmp_path, eta, n_tracks):
    hits = crossings(ODD, pt=2, eta=eta * 0.6 ** np.arange(n_tracks), phi=np.arange(n_tracks))
    save(tmp_path, 0, "hits", hit_table(hits))
    assert f"no layer 0 tracks {n_tracks} " in find("event000000000-hits.csv --field 2 --out t.csv")


@pytest.mark.parametrize("rows", ["", "70,0,0,17,4\n"])
@pytest.mark.parametrize("name", ["t.root", "t.parquet"])
def test_too_few_hits_for_a_detector_give_an_empty_result(find, tmp_path, rows, name):
    (tmp_path / "a.csv").write_text("x,y,z,volume_id,layer_id\n" + rows)
    find(f"a.csv --out {name}")
    assert read_table(tmp_path / name, ["pt"])["pt"].size == 0


def test_file_of_no_events_gives_an_empty_result(find, tmp_path):
    ak.to_parquet(ak.Array([{"x": [1.0], "y": [1.0], "z": [1.0]}])[:0], tmp_path / "a.parquet")
    assert "events 0" in find("a.parquet --detector odd --out t.root")


def test_own_detector_file_sets_layers_and_field(find, tmp_path):
    (tmp_path / "d.toml").write_text(
        "field = -0.7\n[[barrel]]\nr = [25, 50, 90, 140, 200, 280]\nz = [-2000, 2000]\n"
    )
    hits, truth = collision(detectors.from_file(tmp_path / "d.toml"), 50, np.random.default_rng(1))
    pq.write_table(pa.table({"u": hits.x / 10, "v": hits.y / 10, "w": hits.z / 10}), "a.parquet")
    find("a.parquet --detector d.toml --columns x=u,y=v --columns z=w --unit cm --out t.parquet")
    tracks = ak.from_parquet(tmp_path / "t.parquet")
    rows = hits.particle[ak.to_numpy(tracks.hit_ids[:, 0])]
    assert sorted(rows) == list(range(50))
    assert np.median(
        (tracks.charge * tracks.pt).tolist() / (truth["charge"] * truth["pt"])[rows]
    ) == (pytest.approx(1, abs=0.05))


def test_workers_and_a_resumed_run_give_the_same_file(find, events, tmp_path, monkeypatch):
    line = "events --no-report --out "
    find(line + "one.csv")
    find(line + "two.csv --workers 2")
    monkeypatch.setattr(job, "RANGE_EVENTS", 1)
    process, done = job.FindJob.process, []

    def full_disk_once(self, events, tick):
        done.append(events.start)
        if done == [0, 1, 2]:
            raise OSError("No space left on device")
        return process(self, events, tick)

    monkeypatch.setattr(job.FindJob, "process", full_disk_once)
    find(line + "resumed.csv", status=1)
    assert "min_pt was 0.9" in find(line + "resumed.csv --resume --min-pt 2", status=1)
    find(line + "resumed.csv --resume")
    assert done == [0, 1, 2, 2]
    assert len({(tmp_path / f"{n}.csv").read_bytes() for n in ("one", "two", "resumed")}) == 1


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("nowhere --out t.csv", 1, "nowhere does not exist"),
        ("events --out t.txt", 1, "must end in .root"),
        ("events --out t.csv --detector atlas", 1, "must be odd, trackml or a file, got 'atlas'"),
        ("events --out t.csv --columns x", 2, "x=NAME"),
        ("events --out t.csv --columns r=x", 1, "got 'r'"),
        ("events --out t.csv --columns hit_id=n", 1, "no column 'n'"),
        ("events --out t.csv --min-pt 0", 1, "min_pt must be"),
        ("events --out t.csv --unit cm --detector odd", 1, "is --unit wrong"),
        ("bare.csv --out t.csv", 1, "name one with --detector"),
        ("bare.csv --out t.csv --detector bare.csv", 1, "no column 'volume_id'"),
        ("events --out bare.csv", 1, "already exists"),
        (
            "bare.csv --out bare.csv --field 2 --detector odd --overwrite",
            1,
            "both read and written",
        ),
    ],
)
def test_mistake_gets_one_line_and_changes_nothing(find, events, tmp_path, line, status, cause):
    (tmp_path / "bare.csv").write_text("x,y,z\n70,0,0\n")
    assert cause in find(line, status)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["bare.csv", "events"]
    assert (tmp_path / "bare.csv").read_text() == "x,y,z\n70,0,0\n"


def save_collision(folder, field, n=20, charges=True, far_share=1.0, outermost=0):
    hits, p = collision(ODD, n, np.random.default_rng(2), field=field)
    save(folder, 0, "hits", hit_table(hits) | {"particle_id": hits.particle + 1})
    momentum = p["pt"] * [np.cos(p["phi"]), np.sin(p["phi"]), np.sinh(p["eta"])]
    depth = np.array([np.mean(np.abs(hits.z[hits.particle == i])) for i in range(n)])
    far = depth > np.quantile(depth, 1 - outermost)
    momentum *= np.where(far, far_share, 1)  # the same curve in a weaker field
    particles = dict(zip(["px", "py", "pz"], momentum, strict=True))
    particles |= {"particle_id": np.arange(n) + 1} | ({"q": p["charge"]} if charges else {})
    save(folder, 0, "particles", particles)


@pytest.mark.parametrize("field", [3.8, 0.5, -2.0, 2.3])
@pytest.mark.parametrize("options", ["", "--field 2", "--no-report"])
def test_truth_that_contradicts_the_field_names_the_right_one(find, tmp_path, field, options):
    save_collision(tmp_path / "in", field)
    assert f"imply a field of {field} T" in find(f"in --detector odd --out t.csv {options}", 1)


@pytest.mark.parametrize("outermost", [0.4, 0.08])
def test_a_field_that_weakens_toward_the_ends_is_refused(find, tmp_path, outermost):
    save_collision(tmp_path / "in", 2.0, n=400, far_share=0.8, outermost=outermost)
    assert "is 20% weaker" in find("in --field 2 --detector odd --out t.csv", 1)
    save_collision(tmp_path / "in", 2.0, n=400)
    assert "confirmed" in find("in --no-report --detector odd --out t.csv")


def test_the_field_is_stated_or_confirmed_and_never_assumed(find, tmp_path):
    save_collision(tmp_path / "in", 2.0, n=1)
    line = "in --no-report --out t.csv --overwrite --detector "
    assert "confirmed by the true momenta" in find(line + "odd")
    save_collision(tmp_path / "in", -2.0, charges=False)
    assert "field is not known" in find(line + "odd", 1)
    layers = "[[barrel]]\nr = [500, 510, 520]\nz = [-3100, 3100]\ndepth = 990\n"
    (tmp_path / "d.toml").write_text(layers)
    assert "field is not known" in find(line + "d.toml", 1)


def test_tracks_join_up_with_the_particles_of_their_event(find, events, tmp_path, monkeypatch):
    monkeypatch.setattr(job.report, "write", lambda path, *_, **__: path.touch())
    printed = find("events --detector odd --min-hits 11 --out t.root")
    with uproot.open(tmp_path / "t.root") as file:
        tracks, particles = file["tracks"].arrays(), file["particles"].arrays()
    for track in tracks.tolist():
        mine = particles[particles.event_id == track["event_id"]][track["particle"]]
        made_by = events[track["event_id"]].particle[track["hit_ids"][0] - FIRST_ID]
        assert (mine.particle, mine.particle_id) == (track["particle"], FIRST_ID + made_by)
        assert mine.pt == track["truth_pt"] == pytest.approx(track["pt"], rel=0.1)
    assert ak.sum(particles.found) == len(tracks) == 60
    short = sum((np.bincount(hits.particle) < 11).sum() for hits in events.values())
    assert f"not counted {short} particles: {short} with under 11 hits" in printed


def test_no_report_outlives_its_tracks_and_no_other_file_goes(find, events, tmp_path):
    find("events --detector odd --out t.root")
    find("events --detector odd --no-report --out t.csv")
    assert (tmp_path / "t.report.html").exists()
    (tmp_path / "t.notes.html").write_text("my own")
    find("events --detector odd --no-report --overwrite --out t.root")
    assert sorted(p.name for p in tmp_path.glob("t.*")) == ["t.csv", "t.notes.html", "t.root"]
    truth = "events/event000000005-truth.csv"
    assert "both read" in find(f"{truth.replace('truth', 'hits')} --overwrite --out {truth}", 1)


@pytest.mark.parametrize("detector", ["", "--detector odd"])
def test_a_bad_file_costs_only_its_own_events(find, events, tmp_path, monkeypatch, detector):
    monkeypatch.setattr(job, "RANGE_EVENTS", 1)
    bad = tmp_path / "events/event000000008-hits.csv"
    bad.write_text("event_id,x,y,z\n8,1")
    line = f"events {detector} --field 2 --no-report --resume --out "
    assert "3 events are kept" in find(line + "t.csv", 1)
    bad.unlink()
    if detector:  # another file changes, too
        save(tmp_path / "events", 6, "hits", hit_table(events[5]))
    process, done = job.FindJob.process, []
    monkeypatch.setattr(job.FindJob, "process", lambda *a: done.extend(a[1]) or process(*a))
    find(line + "t.csv")
    assert done == ([1] if detector else [])
    find(line + "fresh.csv")
    assert (tmp_path / "t.csv").read_text() == (tmp_path / "fresh.csv").read_text()


@pytest.mark.parametrize("range_events", [1, 100])
@pytest.mark.parametrize(("strays", "status"), [(9, 0), (400, 1)])
def test_stray_hits_are_judged_over_all_events(
    find, events, tmp_path, monkeypatch, range_events, strays, status
):
    monkeypatch.setattr(job, "RANGE_EVENTS", range_events)
    save(tmp_path / "events", 8, "hits", {"x": [90] * strays, "y": [0] * strays, "z": [0] * strays})
    assert "on no layer" in find("events --detector odd --no-report --out t.csv", status)


def test_public_trackml_event(find, shared, tmp_path):
    folder = shared / "data/trackml-small-event-and-detectors"
    find(f"{folder} --detector trackml --min-hits 7 --out t.root")
    summary = json.loads((tmp_path / "t.summary.json").read_text())
    assert summary["hits_on_no_layer"] == 0
    assert summary["efficiency"] >= 0.98
    assert summary["fake_rate"] <= 0.02
