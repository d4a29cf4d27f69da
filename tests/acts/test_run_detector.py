import json
from pathlib import Path

import numpy as np
import pytest

from unhelix import InputError
from unhelix.acts import Chain, ChainSettings
from unhelix.cli import main
from unhelix.studies.run import RunJob

LAYOUTS = Path(__file__).parents[2] / "benchmarks" / "run" / "layouts"
PIXELS = (LAYOUTS / "thin-pixels.toml").read_text()
MUONS = {"source": "gun", "gun_particles": 400, "gun_max_pt": 2, "gun_max_eta": 1, "pid": False}


def tracks(**settings):
    """The tracks that match a particle, with their relative error in pT."""
    events = []
    Chain(ChainSettings(**{"tracking": "fast"} | MUONS | settings)).run(1, events.append)
    found, particles = events[0].tracks, events[0].particles
    rows = found["particle"] >= 0
    assert rows.sum() > 0.95 * MUONS["gun_particles"]
    error = found["pt"][rows] / particles["pt"][found["particle"][rows]] - 1
    return {name: found[name][rows] for name in ("d0", "eta")} | {"error": error}


def test_forward_discs_are_simulated_and_judged_by_their_own_acceptance(tmp_path):
    options = "--source gun --gun-max-eta 4.5 --gun-particles 1500 --noise 0.01 --events 1 --quiet"
    detector = ["--detector", str(LAYOUTS / "forward-discs.toml"), "--out", str(tmp_path)]
    assert main(["run", *options.split(), "--tracking", "fast", *detector]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["counts"]["efficiency"]["total"] > 300
    assert summary["efficiency"] > 0.98
    assert summary["fake_rate"] < 0.01
    assert all(0.8 < width < 1.2 for width in summary["pull_width"].values())


def test_an_edit_of_the_file_changes_the_resolution_and_makes_another_run(tmp_path):
    path, widths, identities = tmp_path / "mine.toml", [], []
    for radii in ("23, 31, 39", "55, 63, 71"):
        path.write_text(PIXELS.replace("23, 31, 39", radii).replace("140", "300"))
        widths.append(tracks(detector=str(path))["d0"].std())
        identities.append(RunJob(detector=path).identity)
    assert widths[1] > 1.4 * widths[0]
    assert identities[0] != identities[1]


def test_the_kalman_filter_takes_the_short_tracks_of_a_small_detector(tmp_path):
    (tmp_path / "five.toml").write_text(PIXELS.replace("195, 245", "195").replace("345, ", ""))
    assert abs(np.median(tracks(detector=tmp_path / "five.toml", tracking="ckf")["error"])) < 0.01


@pytest.mark.parametrize("detector", ["odd", LAYOUTS / "thin-pixels.toml"])
def test_a_field_map_is_simulated_and_fitted(tmp_path, detector):
    r, z = (each.ravel() for each in np.mgrid[0:1300:50, -3200:3201:100])
    bz = 3 / (1 + (r / 600) ** 2)
    np.savetxt(tmp_path / "map.txt", np.column_stack([r, z, 0 * r, bz]))
    chosen = {"detector": detector, "field_map": tmp_path / "map.txt"}
    assert ChainSettings(**chosen).tesla == pytest.approx(3)
    assert ChainSettings(**chosen, field=1.5).tracker.field_at(600, 0)[0] == pytest.approx(0.75)
    assert abs(np.median(tracks(**chosen)["error"])) < 0.005


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"detector": "nowhere.toml"}, "detector must be odd, trackml or a file"),
        ({"detector": "trackml", "filter": True}, "filter is made for the ODD"),
        ({"noise": -1}, "noise .* got -1"),
        ({"misalign": 100}, "misalign .* mm, got 100"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        ChainSettings(**settings)
