import json
import os
import signal
import subprocess
import sys
import time

import awkward as ak
import numpy as np
import pytest
import uproot

from full_disk import room_for
from unhelix.cli import main

OUTPUTS = ["histograms.root", "report.html", "summary.json", "tracks.root"]
BRANCHES = {"event", "pt", "eta", "phi", "d0", "z0", "charge", "n_hits", "chi2", "truth_pdg"}
BRANCHES |= {
    "truth_pt",
    "dedx_truncated",
    "dedx_hits",
    "prob_pion",
    "prob_kaon",
    "prob_proton",
    "mass",
}
PIONS = [
    "run",
    "--source=gun",
    "--gun-pdg=211",
    "--gun-particles=20",
    "--gun-min-pt=0.4",
    "--quiet",
]
LONG = [*PIONS, "--events", "40"]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def tracks(folder):
    with uproot.open(folder / "tracks.root") as file:
        return file["tracks"].arrays()


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def assert_same_result(folder, other):
    assert names(folder) == OUTPUTS
    assert ak.array_equal(tracks(folder), tracks(other), equal_nan=True)
    with uproot.open(folder / OUTPUTS[0]) as ours, uproot.open(other / OUTPUTS[0]) as theirs:
        assert ours.keys() == theirs.keys()
        for name in ours.keys(filter_classname="TH*"):
            np.testing.assert_array_equal(ours[name].values(True), theirs[name].values(True))
    unsteady = {"timing": None, "settings": None}
    assert summary(folder) | unsteady == summary(other) | unsteady


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a:b")
    assert main([*LONG, "--threads", "1", "--out", str(folder)]) == 0
    return folder


def test_a_run_writes_tracks_histograms_report_and_summary(unbroken):
    assert names(unbroken) == OUTPUTS
    tree, figures = tracks(unbroken), summary(unbroken)
    assert BRANCHES.issubset(tree.fields)
    assert tree.event.tolist() == list(range(40))
    matched = tree.truth_pdg != 0
    assert set(abs(ak.flatten(tree.truth_pdg[matched])).tolist()) == {211}
    assert np.median(abs(ak.flatten((tree.pt / tree.truth_pt - 1)[matched]))) < 0.03

    assert figures["tracks"] == ak.count(tree.pt)
    assert figures["efficiency"] > 0.97
    assert figures["seeding"]["efficiency"] > 0.97
    assert figures["settings"]["min_pt"] == 0.3
    assert all(0.8 < width < 1.2 for width in figures["pull_width"].values())
    with uproot.open(unbroken / "histograms.root") as file:
        found = file["efficiency_vs_eta_passed"].values().sum()
    assert found == figures["counts"]["efficiency"]["passed"]
    page = (unbroken / "report.html").read_text(encoding="utf-8")
    for words in ("Before unraveling", "Time per stage", "dE/dx against momentum"):
        assert words in page


def test_an_earlier_result_is_left_alone(unbroken, capsys):
    before = (unbroken / "tracks.root").read_bytes()
    assert main([*PIONS, "--out", str(unbroken)]) == 1
    assert "already exists" in capsys.readouterr().err
    assert (unbroken / "tracks.root").read_bytes() == before


def test_two_workers_that_share_the_pile_up_give_what_one_process_does(tmp_path, monkeypatch):
    monkeypatch.setattr("unhelix.studies.run.job.SHARE_SIZE", 8)
    command = [*PIONS, "--events", "12", "--pileup", "3", "--out"]
    assert main([*command, str(tmp_path / "one"), "--threads", "1"]) == 0
    assert main([*command, str(tmp_path / "two"), "--workers", "2"]) == 0
    assert_same_result(tmp_path / "two", tmp_path / "one")
    assert "Pythia" in summary(tmp_path / "two")["timing"]["seconds_per_event"]


def test_a_run_that_is_killed_and_then_fills_the_disk_resumes_to_an_unbroken_one(
    unbroken, tmp_path, capsys
):
    command = [*LONG, "--out", str(tmp_path)]
    with subprocess.Popen([sys.executable, "-m", "unhelix", *command, "--threads", "1"]) as process:
        while process.poll() is None and not any(tmp_path.glob("*.ranges/*.npz")):
            time.sleep(0.02)
        os.kill(process.pid, signal.SIGKILL)
    assert names(tmp_path) == ["tracks.root.ranges"]
    assert main([*command, "--resume", "--seed", "7"]) == 1
    assert "seed was 42 and is now 7" in capsys.readouterr().err
    with room_for(200_000):
        assert main([*command, "--resume", "--threads", "2"]) == 1
    assert "events are kept" in capsys.readouterr().err
    assert names(tmp_path) == ["tracks.root.ranges"]
    assert main([*command, "--resume"]) == 0
    assert_same_result(tmp_path, unbroken)


def test_the_ckf_on_displaced_particles_has_the_same_outputs(unbroken, tmp_path):
    options = ["--tracking", "ckf", "--displaced", "--llp-count", "50", "--events", "2"]
    assert main([*PIONS, *options, "--out", str(tmp_path)]) == 0
    tree = tracks(tmp_path)
    assert set(tree.fields) == set(tracks(unbroken).fields)
    assert set(abs(ak.flatten(tree.truth_pdg[tree.displaced])).tolist()) >= {13}
    assert summary(tmp_path)["displaced_efficiency"] > 0.8
    assert "against production radius" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_tracks_join_their_particles_and_hits_and_find_gives_them_again(tmp_path):
    assert main([*PIONS, "--events=3", "--seed=5", "--write-hits", "--out", str(tmp_path)]) == 0
    found = tmp_path / "found" / "tracks.root"
    options = ["--detector=odd", "--min-pt=0.3", "--quiet", "--out", str(found)]
    assert main(["find", str(tmp_path / "hits.parquet"), *options]) == 0
    with uproot.open(tmp_path / "tracks.root") as file, uproot.open(found) as other:
        ours, particles, again = (
            tree.arrays() for tree in (file["tracks"], file["particles"], other["tracks"])
        )
    assert (ours.seed.tolist(), ours.hepmc_number.tolist()) == ([5] * 3, [0, 1, 2])
    assert set(again.fields) - set(ours.fields) == {"event_id"}
    assert ak.all(particles.pt[ours.particle] == ours.truth_pt)
    assert ak.sum(particles.found) == ak.count(ours.pt) == len(again)
    assert ak.all(abs(ours.cov_qop_qop / ours.sigma_qop**2 - 1) < 1e-5)

    hits = ak.from_parquet(tmp_path / "hits.parquet")
    for event in ours:
        own = hits[hits.event_id == event.event]
        ids = ak.unflatten(event.hit_ids, event.n_hits)
        assert ak.all(ak.unflatten(own.particle_id[event.hit_ids], event.n_hits) == event.particle)
        theirs = {
            each.hit_ids[0]: set(each.hit_ids) for each in again[again.event_id == event.event]
        }
        assert all(theirs[each[0]] <= set(each) for each in ids)

    assert main([*PIONS, "--events=1", "--overwrite", "--out", str(tmp_path)]) == 0
    assert names(tmp_path) == ["found", *OUTPUTS]


def test_triplet_seeding_implies_the_ckf(tmp_path, unbroken):
    assert main([*PIONS, "--events=1", "--seeder=triplet", "--out", str(tmp_path)]) == 0
    ways = [summary(each)["settings"]["tracking"] for each in (tmp_path, unbroken)]
    assert ways == ["ckf", "fast"]


def test_without_a_field_tracks_are_straight_and_the_ckf_is_refused(tmp_path, capsys):
    command = [*PIONS, "--events=3", "--field=0", "--out", str(tmp_path)]
    assert main([*command, "--tracking=ckf"]) == 1
    assert "needs a magnetic field" in capsys.readouterr().err
    assert main(command) == 0
    assert summary(tmp_path)["efficiency"] > 0.95
    assert np.isnan(ak.flatten(tracks(tmp_path).pt).to_numpy()).all()


def test_events_without_any_track_still_give_a_result(tmp_path):
    assert main(["run", "--source", "none", "--pileup", "0", "--out", str(tmp_path)]) == 0
    assert tracks(tmp_path).pt.tolist() == [[]] * 10
    assert summary(tmp_path)["efficiency"] is None


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("events", "0"),
        ("pileup", "-1"),
        ("min-pt", "nan"),
        ("field", "0.01"),
        ("threads", "0"),
        ("workers", "-2"),
    ],
)
def test_a_bad_setting_gets_one_line_and_leaves_nothing(option, value, tmp_path, capsys):
    assert main(["run", f"--{option}", value, "--out", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert option.replace("-", "_") in line
    assert f"got {value}" in line
    assert names(tmp_path) == []


def test_tev_muons_fit_on_the_axes_and_the_report_says_what_they_are(tmp_path):
    """Some are so straight that dE/dx gives them a mass beyond the fit's range."""
    line = "run --events 2 --source gun --gun-min-pt 100 --gun-max-pt 1500 --quiet --out"
    assert main([*line.split(), str(tmp_path)]) == 0
    top = (tmp_path / "report.html").read_text().split("Summary</h2>")[0]
    assert "pT from 100 to 1500 GeV" in top
    for name in ("efficiency_vs_pt_total", "pid_measured_vs_p_total"):
        counts = uproot.open(tmp_path / "histograms.root")[name].values(flow=True)
        assert counts[-1] < 0.1 * counts.sum()
