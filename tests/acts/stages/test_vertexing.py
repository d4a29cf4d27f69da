import acts
import acts.arrow
import awkward as ak
import numpy as np
import pytest
import uproot

from unhelix import InputError, RunJob, Vertexer, batch, detectors, read_tracks
from unhelix.acts import (
    EventSettings,
    FunctionStage,
    addHelixTracking,
    addHelixVertexing,
    addSimulation,
    makeSequencer,
    readHandle,
    readVertices,
)
from unhelix.vertexing import invariant_mass


def tables(s, *keys):
    found = []
    stage = FunctionStage("read", lambda c: found.extend(readVertices(h(c.eventStore)) for h in on))
    on = [readHandle(stage, acts.arrow.ArrowTable, key) for key in keys]
    s.addAlgorithm(stage)
    s.run()
    return found


def test_table_and_container_give_the_same_collision_off_the_axis(geometry, field):
    s = makeSequencer(1)
    addSimulation(s, geometry, field, EventSettings(source="gun", gun_particles=40))
    addHelixTracking(s, geometry, field, outputTracks="tracks", beam_x=0.5)
    addHelixVertexing(s, decays=True)
    addHelixVertexing(s, geometry, field, tracks="tracks", prefix="acts_")
    ours, decays, theirs = tables(
        s, "primary_vertices", "secondary_vertices", "acts_primary_vertices"
    )
    assert (len(ours), len(decays)) == (1, 0)
    assert ours["n_tracks"][0] >= 37
    assert [ours["x"][0], ours["y"][0]] == pytest.approx([0, 0], abs=0.06)
    assert ours["tracks"].tolist() == theirs["tracks"].tolist()
    assert ours["z"] == pytest.approx(theirs["z"], abs=1e-4)


def test_an_empty_event_gives_empty_tables(geometry, field):
    s = makeSequencer(1)
    addSimulation(s, geometry, field, EventSettings(source="none", pileup=0))
    addHelixTracking(s, geometry, field, displaced=True)
    addHelixVertexing(s)
    assert [len(each) for each in tables(s, "primary_vertices", "secondary_vertices")] == [0, 0]


def test_without_tracking_the_geometry_is_asked_for():
    with pytest.raises(InputError, match="trackingGeometry and field"):
        addHelixVertexing(makeSequencer(1))


def test_run_writes_vertices_that_join_with_its_tracks(tmp_path):
    decays = {"llp": "decays", "llp_count": 30, "llp_mass": 10.0, "displaced": True}
    job = RunJob(
        2, source="gun", gun_particles=30, min_pt=2.0, pid=False, tracking="fast", **decays
    )
    figures = batch.run(job, tmp_path)["vertices"]
    assert figures["collision_efficiency"] == 1
    assert figures["long_lived_efficiency"] > 0.85
    with uproot.open(tmp_path / "tracks.root") as file:
        tracks, primary, secondary = (
            file[name].arrays() for name in ("tracks", "primary_vertices", "secondary_vertices")
        )
    assert np.median(invariant_mass(secondary, "muon")) == pytest.approx(10, abs=0.05)
    assert ak.all(tracks.charge[secondary.event_id][secondary.tracks] == secondary.track_charge)
    assert figures["hard_collision_first"] == 1
    error = tracks.sigma_qop * tracks.pt * np.cosh(tracks.eta)
    pt = (tracks.pt / (1 + 2 * error))[primary.event_id][primary.tracks]
    assert ak.sum(pt**2, axis=1).to_list() == pytest.approx(primary.sum_pt2.to_list(), rel=1e-4)
    assert ak.all(tracks.collision[primary.event_id][primary.tracks] == 0)
    pulls = ak.flatten((tracks.ip_xy / tracks.sigma_ip_xy)[primary.event_id][primary.tracks])
    assert np.std(pulls) == pytest.approx(1, abs=0.3)
    pairs = secondary[(secondary.event_id == 0) & (secondary.n_tracks == 2)]
    stored = read_tracks(tmp_path)
    again = Vertexer(detectors.odd(), **stored.attrs).fit(stored[0], pairs.tracks, "muon")
    peak = invariant_mass(pairs, masses="muon")
    assert again.mass.to_list() == pytest.approx(peak.mass.to_list(), rel=1e-3)
    assert again.sigma_mass.to_list() == pytest.approx(peak.sigma_mass.to_list(), rel=1e-2)
    assert "Efficiency for whole decays" in (tmp_path / "report.html").read_text()
