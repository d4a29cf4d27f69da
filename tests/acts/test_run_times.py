"""Timed hits in `unhelix run`."""

import numpy as np
import pytest
import uproot

from unhelix.acts import Chain, ChainSettings
from unhelix.cli import main
from unhelix.studies.run import RunJob

TIMED = {"source": "gun", "gun_particles": 150, "time_resolution": 0.03}


def events(numbers, **settings):
    kept = []
    Chain(ChainSettings(**TIMED | settings), trapFpes=True).run(numbers, kept.append)
    return kept


@pytest.mark.parametrize(
    "settings",
    [
        {"tracking": "ckf"},
        {"gun_pdg": 2212, "gun_min_pt": 0.5, "gun_max_pt": 0.7, "gun_max_eta": 1},
    ],
    ids=["muons in the CKF", "slow protons"],
)
def test_tracks_have_the_time_of_their_collision(settings):
    (event,) = events(1, **settings)
    tracks = {name: each[event.tracks["particle"] >= 0] for name, each in event.tracks.items()}
    pulls = (tracks["t0"] - event.particles["vt"][tracks["particle"]]) / tracks["sigma_t0"]
    assert len(pulls) > 130
    assert np.median(tracks["sigma_t0"]) < 0.03
    assert np.percentile(np.abs(pulls), 68) == pytest.approx(1, abs=0.35)


def test_max_t0_drops_the_collisions_that_are_out_of_time():
    kept = events(8, gun_particles=20, max_t0=0.1, pid=False)
    time = np.abs([event.particles["vt"][0] for event in kept])
    found = np.array([len(event.tracks["t0"]) for event in kept])
    assert found[time < 0.07].min() >= 18
    assert found[time > 0.15].max() == 0
    with pytest.raises(ValueError, match="needs timed hits: give time_resolution"):
        RunJob(max_t0=1)


def test_the_outputs_hold_the_times_and_find_gives_them_again(tmp_path, capsys):
    options = ["--source=gun", "--events=3", "--time-resolution=0.03", "--write-hits", "--quiet"]
    assert main(["run", *options, "--out", str(tmp_path)]) == 0
    assert "t0 resolution" in capsys.readouterr().out
    pulls = uproot.open(tmp_path / "histograms.root")["pull_t0"].to_hist()
    spread = np.average(pulls.axes[0].centers ** 2, weights=pulls.values()) ** 0.5
    assert spread == pytest.approx(1, abs=0.15)

    found = tmp_path / "found" / "tracks.root"
    options = ["--detector=odd", "--quiet", "--out", str(found)]
    assert main(["find", str(tmp_path / "hits.parquet"), *options]) == 0
    again = uproot.open(found)["tracks"].arrays(["event_id", "t0"])
    true = uproot.open(tmp_path / "tracks.root")["particles"]["vt"].array()[:, 0]
    assert np.median(np.abs(again.t0 - true[again.event_id])) < 0.015
