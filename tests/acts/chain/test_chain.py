import gc
from dataclasses import replace

import numpy as np
import pytest

from unhelix import Seeder
from unhelix.acts import Chain, ChainSettings
from unhelix.acts.settings import FOREIGN_STAGES
from unhelix.helix import perigee
from unhelix.validation import Matching

PIONS = ChainSettings(source="gun", gun_pdg=211, gun_particles=60, gun_min_pt=0.5, seed=3)


def run(settings, events):
    kept = {}
    seconds = Chain(settings, trapFpes=True).run(
        events, lambda event: kept.update({event.number: event})
    )
    return [kept[number] for number in sorted(kept)], seconds


def pooled(events, column):
    return np.concatenate([column(event) for event in events])


def found(event, wanted):
    return Matching.from_particles(event.tracks["particle"], len(wanted)).found[wanted]


def test_muons_with_stock_seeding_match_the_reference_of_the_odd():
    muons = ChainSettings(source="gun", gun_particles=50, seeder="triplet", min_pt=0.5, pid=False)
    events, _ = run(muons, 60)
    assert pooled(events, lambda e: e.tracks["n_hits"]).mean() == pytest.approx(13.2, abs=0.2)
    assert pooled(events, lambda e: found(e, e.particles["n_measurements"] >= 9)).mean() >= 0.992


@pytest.mark.parametrize("tracking", ["ckf", "fast"])
def test_tracks_do_not_depend_on_threads_or_on_the_range(tracking, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    settings = replace(PIONS, tracking=tracking, llp="decays", llp_count=10, displaced=True)
    whole, _ = run(settings, 6)
    threaded, _ = run(replace(settings, threads=2), range(2, 6))
    assert [event.number for event in threaded] == [2, 3, 4, 5]
    for one, other in zip(whole[2:], threaded, strict=True):
        assert len(one.tracks["pt"]) > 50
        np.testing.assert_equal(one.tracks, other.tracks)
        np.testing.assert_equal(one.track_measurements, other.track_measurements)
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("field", [2.0, -3.0])
@pytest.mark.parametrize("tracking", ["ckf", "fast"])
def test_tracks_are_read_out_beside_their_particles(tracking, field):
    (event,), seconds = run(replace(PIONS, tracking=tracking, field=field, gun_particles=300), 1)
    assert found(event, event.particles["n_measurements"] >= 9).mean() > 0.97
    matched = event.tracks["particle"] >= 0
    tracks = {name: column[matched] for name, column in event.tracks.items()}
    true = {name: column[tracks["particle"]] for name, column in event.particles.items()}
    np.testing.assert_array_equal(tracks["charge"], true["charge"])
    assert np.median(np.abs(tracks["pt"] / true["pt"] - 1)) < 0.02
    assert np.median(np.abs(tracks["eta"] - true["eta"])) < 0.002
    for name in ("d0", "z0"):
        pulls = (tracks[name] - perigee(true, field)[name]) / tracks[f"sigma_{name}"]
        assert np.percentile(np.abs(pulls), 68) == pytest.approx(1, abs=0.3)
    assert np.median(tracks["dedx_hits"]) >= 4
    assert (np.diff(event.track_offsets) >= event.tracks["n_hits"]).all()
    assert {"FATRAS", "space points"} <= FOREIGN_STAGES & set(seconds)
    assert min(seconds.values()) > 0


@pytest.mark.parametrize("tracking", ["ckf", "fast"])
def test_displaced_tracks_are_fitted_and_flagged(tracking):
    (event,), _ = run(replace(PIONS, tracking=tracking, displaced=True, min_pt=0.9, pid=False), 1)
    wanted = event.particles["displaced"] & (event.particles["n_space_points"] >= 6)
    assert found(event, wanted).mean() > 0.8
    far = np.abs(event.tracks["d0"]) > 20
    assert far.sum() > 80
    assert event.tracks["displaced"][far].mean() > 0.95
    assert not event.tracks["displaced"][np.abs(event.tracks["d0"]) < 0.1].any()


@pytest.mark.parametrize("tracking", ["ckf", "fast"])
def test_an_empty_event_gives_no_tracks(tracking):
    (event,), _ = run(ChainSettings(source="none", pileup=0, tracking=tracking), 1)
    assert {len(column) for column in (*event.tracks.values(), *event.points.values())} == {0}


@pytest.mark.parametrize("tracking", ["ckf", "fast"])
def test_the_scan_seeds_either_tracking(tracking, monkeypatch):
    methods, search = [], Seeder.search

    def watched(seeder, *hits, **options):
        methods.append(seeder.settings.method)
        return search(seeder, *hits, **options)

    monkeypatch.setattr(Seeder, "search", watched)
    (event,), _ = run(replace(PIONS, tracking=tracking, method="scan", pid=False), 1)
    assert set(methods) == {"scan"}
    assert found(event, event.particles["n_measurements"] >= 9).mean() > 0.95
    with pytest.raises(ValueError, match="method = 'scan' needs seeder = 'helix'"):
        ChainSettings(method="scan", seeder="triplet")


def test_hits_lie_on_helices_only_without_material():
    def worst_kink(interactions):
        kept = []
        Chain(PIONS).simulate(1, lambda _, truth: kept.append(truth), interactions=interactions)
        hits, particles = kept[0].hits, kept[0].particles
        own = {name: column[hits["particle"]] for name, column in particles.items()}
        radius = own["pt"] / (0.299792458e-3 * 2)
        axis = own["vx"] + 1j * own["vy"] - 1j * own["charge"] * radius * np.exp(1j * own["phi"])
        return np.abs(np.abs(hits["x"] + 1j * hits["y"] - axis) - radius).max()

    assert worst_kink(False) < 0.01 < 1 < worst_kink(True)


def test_a_finished_run_frees_its_stages():
    def seeders():
        gc.collect()
        return sum(type(each) is Seeder for each in gc.get_objects())

    before = seeders()
    run(replace(PIONS, tracking="fast"), 1)
    assert seeders() <= before


def test_soft_protons_are_refitted_as_protons():
    protons = replace(PIONS, gun_pdg=2212, gun_particles=300, gun_max_pt=0.6, gun_max_eta=1)

    def pull_width(pid):
        (event,), _ = run(replace(protons, pid=pid), 1)
        tracks, row = event.tracks, event.tracks["particle"]
        assert np.median(tracks["fit_mass"]) == pytest.approx(0.938 if pid else 0.14, abs=1e-3)
        true = event.particles["pt"][row] * np.cosh(event.particles["eta"][row])
        pulls = (1 / (tracks["pt"] * np.cosh(tracks["eta"])) - 1 / true) / tracks["sigma_qop"]
        return np.percentile(np.abs(pulls[row >= 0]), 68)

    assert pull_width(True) == pytest.approx(1, abs=0.2)
    assert pull_width(False) > 1.5


@pytest.mark.parametrize(
    "particles",
    [{"gun_pdg": 11}, {"gun_pdg": 1000015, "gun_min_pt": 150, "gun_max_pt": 200, "gun_max_eta": 1}],
    ids=["electrons", "slow staus"],
)
def test_the_ckf_keeps_what_is_unlike_a_pion(particles):
    settings = replace(PIONS, tracking="ckf", pid=False, gun_particles=200, gun_min_pt=1)
    (event,), _ = run(replace(settings, **particles), 1)
    wanted = (event.particles["n_measurements"] >= 9) & (event.particles["pt"] > 1)
    assert wanted.sum() > 150
    assert found(event, wanted).mean() > 0.94
    assert Matching.from_particles(event.tracks["particle"], len(wanted)).duplicate.sum() < 4
    assert len(event.track_hits) == event.tracks["n_hits"].sum()
