import json

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import uproot

from unhelix import InputError, detectors, sensor
from unhelix.cli import main
from unhelix.io.charges import read_charged_tracks
from unhelix.io.tracks import recorded_events
from unhelix.species import GEV_PER_TESLA_MM
from unhelix.storage.modelfile import stamp
from unhelix.storage.output import root_file

GAINS, N = np.array([0.8, 1.25, 1.0, 1.1]) / 300, 4000


def simulate(kind):
    rng = np.random.default_rng(3)
    pdg, momentum = rng.choice([211, 321, 2212], N, p=[0.6, 0.2, 0.2]), rng.uniform(0.3, 1.2, N)
    charge = sensor.simulate(kind, pdg.repeat(4), momentum.repeat(4), cot_alpha=0.5, seed=4).charge
    lists = {
        "charge": charge.reshape(N, 4) * GAINS,
        "path": np.full((N, 4), sensor.get(kind).thickness * np.hypot(1, 0.5)),
        "layer": np.tile(np.arange(4), (N, 1)),
    }
    return {k: ak.from_regular(v) for k, v in lists.items()} | {"momentum": momentum, "pdg": pdg}


@pytest.fixture(scope="module")
def columns():
    return simulate("odd-pixel")


def test_score_fits_gains_and_its_fit_can_be_used_again(columns, tmp_path):
    with uproot.recreate(tmp_path / "in.root") as file:
        file["mine"] = columns
    command = ["pid", "score", str(tmp_path / "in.root"), "--out"]
    assert main([*command, str(tmp_path / "out")]) == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    gains = np.array([summary["gains"][str(layer)] for layer in range(4)])
    np.testing.assert_allclose(gains, GAINS, rtol=0.04)
    assert summary["closure"]["passed"]
    assert "Closure test" in (tmp_path / "out/report.html").read_text()
    stated = uproot.open(tmp_path / "out/tracks.root")["tracks/prob_kaon"].array(library="np")
    true = (columns["pdg"][stated > 0.5] == 321).mean()
    assert stated[stated > 0.5].mean() == pytest.approx(true, abs=0.04)

    earlier = ["--likelihood", str(tmp_path / "out/likelihood.json")]
    assert main([*command, str(tmp_path / "again.parquet"), *earlier]) == 0
    np.testing.assert_array_equal(ak.from_parquet(tmp_path / "again.parquet").prob_kaon, stated)


def hit_rows(path, event_column, momentum, order=slice(None), **more):
    """Three events of ten tracks with four hits. Track ids start again in each event."""
    track = np.arange(30).repeat(4)
    hits = {event_column: track // 10, "track_id": track % 10, "charge": 1e4 + track}
    hits |= {"path": np.full(120, 0.125), "momentum": np.resize(momentum, 30)[track]} | more
    pyarrow.parquet.write_table(pa.table({k: v[order] for k, v in hits.items()}), path)
    return path


@pytest.mark.parametrize("name", ["evt", "EventNumber", "event_nr"])
def test_the_event_column_has_the_names_that_find_knows(tmp_path, name):
    tracks = read_charged_tracks(hit_rows(tmp_path / "h.parquet", name, np.arange(1, 31)))
    assert tracks.sample.momentum.tolist() == list(range(1, 31))
    assert tracks.events.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("momentum", "more", "cause"),
    [
        (np.arange(1, 31), {}, "track 0 disagree about its momentum: 1 and 11"),
        (1, {"pdg": np.repeat([211, 321], 60)}, "disagree about its pdg"),
        (1, {}, "10 track ids come back in 30 separate groups"),
    ],
)
def test_tracks_of_different_events_are_never_joined(tmp_path, momentum, more, cause):
    path = hit_rows(tmp_path / "h.parquet", "spill", momentum, **more)
    with pytest.raises(InputError, match=f"{cause}.*--columns event_id=NAME"):
        read_charged_tracks(path)
    assert len(read_charged_tracks(path, {"event_id": "spill"}).sample) == 30


def test_hits_of_one_event_may_come_in_any_order(tmp_path):
    by_layer = np.arange(40).reshape(10, 4).T.ravel()
    path = hit_rows(tmp_path / "h.parquet", "spill", 1, by_layer)
    assert np.diff(read_charged_tracks(path).sample.offsets).tolist() == [4] * 10


@pytest.mark.parametrize("out", ["t.root", "t.parquet"])
def test_events_without_a_track_are_recorded(columns, tmp_path, out):
    tracks = ak.unflatten(ak.zip(columns, depth_limit=1)[:60], [20, 0, 40])
    ak.to_parquet(ak.zip({"evt": [7, 8, 9], "Tracks": tracks}, depth_limit=1), tmp_path / "in.pq")
    command = ["pid", "score", str(tmp_path / "in.pq"), "--out", str(tmp_path / out)]
    assert main(command) == 0
    assert recorded_events(tmp_path / out).tolist() == [7, 8, 9]


def test_a_url_is_read(tmp_path):
    path = hit_rows(tmp_path / "h.parquet", "event", np.arange(1, 31))
    assert len(read_charged_tracks(path.as_uri()).sample) == 30


@pytest.mark.parametrize(("kind", "command"), [("run tracks", "run"), ("tracks", "find")])
def test_our_own_tracks_are_said_to_be_identified_already(tmp_path, kind, command):
    with root_file(tmp_path / "tracks.root", stamp(kind, 1)) as file:
        file.mktree("tracks", {"pt": np.ones(2), "eta": np.ones(2), "charge": np.ones(2)})
    with pytest.raises(InputError, match=f"`unhelix {command}` identifies its tracks.*prob_kaon"):
        read_charged_tracks(tmp_path / "tracks.root")


def test_rows_may_be_tracks_events_or_hits(columns, tmp_path):
    tracks = ak.zip(columns, depth_limit=1)[:60]
    ak.to_parquet(tracks, tmp_path / "tracks.parquet")
    events = ak.zip({"Tracks": ak.unflatten(tracks, [20, 0, 40])}, depth_limit=1)
    ak.to_parquet(events, tmp_path / "events.parquet")
    hits = {k.upper(): ak.to_numpy(ak.flatten(tracks[k])) for k in ("charge", "path", "layer")}
    hits["LAYER"] = pa.array(hits["LAYER"].astype(str)).dictionary_encode()
    hits |= {"qop": -1 / columns["momentum"][:60].repeat(4), "track_id": -np.arange(60).repeat(4)}
    pyarrow.parquet.write_table(pa.table(hits), tmp_path / "hits.parquet")
    for name in ("tracks", "events", "hits"):
        sample = read_charged_tracks(tmp_path / f"{name}.parquet").sample
        np.testing.assert_array_equal(sample.charge, ak.flatten(tracks.charge))
        np.testing.assert_array_equal(sample.group, ak.flatten(tracks.layer))
        np.testing.assert_allclose(sample.momentum, tracks.momentum)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: {"path": c["path"] / 100}, "path must be in mm"),
        (lambda c: {"momentum": c["momentum"] * 1000}, "MeV"),
        (lambda c: {"path": c["path"][:, 1:]}, "path must have one value for each hit"),
        (lambda c: {"charge": c["momentum"]}, "a list for each track"),
    ],
)
def test_bad_files_are_named_and_leave_nothing(columns, tmp_path, capsys, change, message):
    ak.to_parquet(ak.zip(columns | change(columns), depth_limit=1), tmp_path / "in.parquet")
    assert main(["pid", "score", str(tmp_path / "in.parquet"), "--out", str(tmp_path / "out")]) != 0
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out/*"))
    with pytest.raises(InputError, match="no column 'q'"):
        read_charged_tracks(tmp_path / "in.parquet", {"charge": "q"})


def scored(columns, folder):
    ak.to_parquet(ak.zip(columns, depth_limit=1), folder / "in.parquet")
    assert main(["pid", "score", str(folder / "in.parquet"), "--out", str(folder)]) == 0
    summary = json.loads((folder / "summary.json").read_text())
    return summary, ak.from_parquet(folder / "tracks.parquet")


def test_saturation_that_the_calibration_lacks_gives_no_probabilities(tmp_path, capsys):
    summary, tracks = scored(simulate("atlas-pixel"), tmp_path)
    assert not summary["closure"]["passed"]
    assert np.isnan(tracks.prob_kaon.to_numpy()).all()
    assert "`saturated`" in capsys.readouterr().err


def test_charges_that_pile_up_at_a_ceiling_count_as_saturated(columns, tmp_path):
    summary, tracks = scored(columns | {"charge": np.minimum(columns["charge"], 80)}, tmp_path)
    assert ak.mean(tracks.dedx_saturated_hits) > 0.3
    kaons = summary["tags"]["kaon"]
    assert kaons["stated_purity"] == pytest.approx(kaons["true_purity"], abs=0.05)


def test_find_identifies_tracks_by_their_deposits(tmp_path):
    rng, n = np.random.default_rng(8), 1200
    radii = np.array([k.position for k in detectors.odd().layers if k.shape == "cylinder"])[:8]
    pdg, pt = rng.choice([211, 2212], (n, 1), p=[0.8, 0.2]), rng.uniform(0.5, 0.8, (n, 1))
    phi, slope = rng.uniform(-np.pi, np.pi, (n, 1)), rng.uniform(-0.5, 0.5, (n, 1))
    curvature = rng.choice([-2, 2], (n, 1)) * GEV_PER_TESLA_MM / pt
    angle = np.arcsin(curvature * radii / 2)
    secant = np.hypot(1, slope) / np.cos(angle - 0.2)  # the staves are tilted
    crossing = {"cot_alpha": np.sqrt(secant**2 - 1).ravel(), "seed": 9}
    bare = sensor.Sensor(thickness=0.3, pitch_x=50, pitch_y=50, threshold=0, tot_bits=0)
    made = sensor.simulate(bare, pdg.repeat(8), (pt * np.hypot(1, slope)).repeat(8), **crossing)
    hits = {"x": radii * np.cos(phi + angle), "y": radii * np.sin(phi + angle)}
    hits |= {"z": slope * 2 * angle / curvature, "edep": 3.6e-3 * made.charge}
    hits["event_id"] = np.arange(8 * n) // 800
    pyarrow.parquet.write_table(
        pa.table({k: v.ravel() for k, v in hits.items()}), tmp_path / "h.pq"
    )
    command = [
        "find",
        str(tmp_path / "h.pq"),
        "--detector",
        "odd",
        "--field",
        "2",
        "--min-pt",
        "0.4",
    ]
    assert main([*command, "--out", str(tmp_path / "t.parquet")]) == 0
    found = ak.from_parquet(tmp_path / "t.parquet")
    row = (
        800 * ak.to_numpy(found.event_id).astype(int)
        + ak.to_numpy(found.hit_ids[:, 0]).astype(int) % 800
    )
    protons = pdg.ravel()[row // 8] == 2212
    assert len(found) > 0.9 * n
    assert np.mean((found.prob_proton > 0.5) == protons) > 0.98
    assert np.nanmedian(found.mass[protons].tolist()) == pytest.approx(0.938, rel=0.04)
    assert main([*command, "--no-pid", "--out", str(tmp_path / "bare.parquet")]) == 0
    assert "prob_proton" not in ak.from_parquet(tmp_path / "bare.parquet").fields
