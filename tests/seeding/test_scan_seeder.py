"""`Seeder(method="scan")`: it finds what the triplets do, on any detector and with no tuning."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toy_barrel
from benchmarks.seeding.contest import toy
from benchmarks.seeding.contest.far_muons import far_muons
from toy_tracks import collision, crossings
from unhelix import InputError, Seeder, detectors
from unhelix._core import supported_isas
from unhelix.detectors import Detector, Layer
from unhelix.seeding.display import EventView
from unhelix.seeding.trial import BINS, trial_histogram
from unhelix.validation import match

ODD = detectors.odd()
SCAN = Seeder(ODD, method="scan")
PIXELS = tuple(layer for layer in ODD.layers if layer.technology == "pixel")
DISCS = [Layer("disc", 20, 900, z, z + 1) for side in (-1, 1) for z in side * np.arange(1, 8) * 150]
DETECTORS = {
    "odd": ODD,
    "trackml": detectors.trackml(),
    "pixels": dataclasses.replace(ODD, layers=PIXELS),
    "barrel": toy_barrel.barrel(),
    "long strips": toy_barrel.barrel(strip_sigma=20.0),
    "small barrel": toy.toy_detector(),
    "three layers": dataclasses.replace(toy.toy_detector(), layers=toy.toy_detector().layers[:3]),
    "discs": Detector("discs", tuple(DISCS), field=-3.0),
}


def judged(seeder, xyz, particle):
    tracks = seeder.search(*xyz)
    return match(tracks.offsets, tracks.hits, particle, particle.max() + 1)


def with_noise(xyz, particle, copies, rng):
    """Add copies of the hits, each turned about the beam at random."""
    place = np.tile(xyz[0] + 1j * xyz[1], copies)
    place *= np.exp(2j * np.pi * rng.random(len(place)))
    noise = place.real, place.imag, np.tile(xyz[2], copies)
    return np.hstack([xyz, noise]), np.r_[particle, np.full(len(place), -1)]


def test_a_method_must_be_known():
    with pytest.raises(InputError, match="method must be one of triplets, scan, got 'hough'"):
        Seeder(ODD, method="hough")


def test_only_the_scan_scans_and_its_bins_shrink_as_the_rings_fill():
    rng = np.random.default_rng(1)
    few, many = (collision(ODD, n, rng)[0][:3] for n in (300, 10_000))
    assert Seeder(ODD)._kernel.scanned(*few) == 0
    assert 0 < 2 * SCAN._kernel.scanned(*few) < SCAN._kernel.scanned(*many)


@given(
    pt=st.floats(0.95, 500),
    eta=st.floats(-3, 3),
    phi=st.floats(-np.pi, np.pi),
    charge=st.sampled_from([-1, 1]),
    z0=st.floats(-190, 190),
)
def test_no_lone_track_falls_between_the_trials(pt, eta, phi, charge, z0):
    hits = crossings(ODD, pt, eta, phi, charge, z0)
    tracks = SCAN.search(*hits[:3])
    assert tracks.pt.tolist() == pytest.approx([pt], rel=0.1)
    assert len(tracks.hits) >= len(hits.x) - 1


@pytest.mark.parametrize("name", DETECTORS)
def test_any_detector_down_to_300_mev(name):
    detector, rng, n = DETECTORS[name], np.random.default_rng(2), 600
    pt, eta = 0.31 * 10 ** rng.uniform(0, 1.3, n), rng.uniform(-2.5, 2.5, n)
    phi, charge, z0 = rng.uniform(-np.pi, np.pi, n), rng.choice([-1, 1], n), rng.normal(0, 40, n)
    hits = crossings(detector, pt, eta, phi, charge, z0, rng=rng)
    event = with_noise(hits[:3], hits.particle, 1, rng)
    triplets, scan = (
        judged(Seeder(detector, min_pt=0.3, method=method), *event)
        for method in ("triplets", "scan")
    )
    assert triplets.found.sum() > 250
    assert scan.found.sum() >= 0.98 * triplets.found.sum()
    assert scan.fake.sum() <= triplets.fake.sum() + 5


def test_tracks_that_scatter_in_an_uneven_field():
    def field(r, z):  # Bz and Br without divergence
        return 2 * (1 - (z / 2500) ** 2), 2 * r * z / 2500**2

    profile = tuple((z, 1 - (z / 2500) ** 2) for z in np.linspace(0, 2400, 25).tolist())
    detector = dataclasses.replace(toy_barrel.barrel(), field_profile=profile)
    rng = np.random.default_rng(3)
    shot = toy_barrel.shoot(detector, 1500, rng, pt=(0.6, 2), eta=1.6, field=field)
    event = with_noise(shot.flat, np.repeat(np.arange(1500), len(toy_barrel.RADII)), 4, rng)
    assert judged(Seeder(detector, min_pt=0.5, method="scan"), *event).found.mean() > 0.99


@pytest.mark.parametrize(
    ("place", "settings"),
    [
        ({"beam": (3, -2)}, {"beam_x": 3, "beam_y": -2}),
        ({"beam": (2, 0)}, {}),
        ({"beam": (0, 15)}, {"max_d0": 20}),
        ({"z0": 420}, {"beam_z": 400}),
        ({"z0": 420}, {"max_z0": 1e6}),
        ({}, {"max_d0": 0, "max_z0": 0}),
    ],
)
def test_the_trials_follow_the_beam_and_the_limits(place, settings):
    rng, n = np.random.default_rng(4), 500
    pt, eta, phi = rng.uniform(1, 5, n), rng.uniform(-2, 2, n), rng.uniform(-np.pi, np.pi, n)
    hits = crossings(ODD, pt, eta, phi, rng.choice([-1, 1], n), **place)
    event = with_noise(hits[:3], hits.particle, 4, rng)
    assert judged(Seeder(ODD, method="scan", **settings), *event).found.mean() > 0.98


def test_a_crowded_event_with_holes():
    rng = np.random.default_rng(5)
    hits, _ = collision(ODD, 4000, rng)
    kept = rng.random(len(hits.x)) > 0.03
    verdict = judged(SCAN, *with_noise(np.array(hits[:3])[:, kept], hits.particle[kept], 4, rng))
    assert verdict.found.mean() > 0.98
    assert verdict.fake.mean() < 0.005


@pytest.mark.parametrize("count", [5, 2000])
def test_layers_that_cover_half_the_azimuth_in_turn(count):
    rng = np.random.default_rng(6)
    radii = range(30, 400, 30)
    halves = Detector("halves", tuple(Layer("cylinder", r, r + 1, -900, 900) for r in radii), (), 2)
    hits, _ = collision(halves, count, rng)
    kept = (np.hypot(hits.x, hits.y).round(-1) / 30 % 2 == 0) == (hits.x > 0)
    event = np.array(hits[:3])[:, kept], hits.particle[kept]
    long = np.bincount(event[1], minlength=count) >= 6
    assert judged(Seeder(halves, method="scan"), *event).found[long].mean() > 0.95


def test_straight_tracks_without_a_field():
    rng, n = np.random.default_rng(11), 1000
    eta, phi, z0 = rng.uniform(-2.5, 2.5, n), rng.uniform(-np.pi, np.pi, n), rng.normal(0, 50, n)
    hits = crossings(ODD, 1e7, eta, phi, 1, z0, rng=rng)
    assert judged(Seeder(ODD, 0, method="scan"), hits[:3], hits.particle).found.mean() > 0.99


def test_a_dense_jet_ends_and_the_cap_is_reported():
    rng = np.random.default_rng(7)
    eta, phi = rng.normal(0.5, 0.001, (2, 1000))
    jet = crossings(ODD, np.r_[5, [500] * 1000], np.r_[0.4, eta], np.r_[2, phi], rng=rng)
    tracks = SCAN.search(*jet[:3])
    assert tracks.n_capped > 0
    assert match(tracks.offsets, tracks.hits, jet.particle, 1001).found[0]


@pytest.mark.parametrize("method", ["triplets", "scan"])
def test_muons_far_from_the_beam_in_a_crowded_event(method):
    rng = np.random.default_rng(8)
    muons, (hits, _) = far_muons(ODD, 100, rng), collision(ODD, 3000, rng)
    xyz, particle = with_noise(hits[:3], hits.particle + 100, 4, rng)
    event = np.hstack([xyz, muons.xyz]), np.r_[particle, muons.owners]
    verdict = judged(Seeder(ODD, displaced=True, method=method, min_probability=0), *event)
    assert verdict.found[:100].mean() > 0.85


def test_result_is_the_same_at_every_width_and_number_of_threads():
    rng = np.random.default_rng(9)
    hits, _ = collision(ODD, 1000, rng)
    xyz = np.hstack([with_noise(hits[:3], hits.particle, 1, rng)[0], far_muons(ODD, 30, rng).xyz])
    detector = dataclasses.replace(ODD, field_profile=((0, 1.0), (1500, 0.99), (3000, 0.9)))
    first, *others = (
        Seeder(detector, min_pt=1.5, displaced=True, method="scan", **variant).search(*xyz)
        for variant in [*({"simd": simd} for simd in supported_isas()), {"threads": 3}]
    )
    assert len(first) > 800
    assert first.displaced.sum() > 15
    for other in others:
        for name in ("hits", "pt", "d0", "probability"):
            assert np.array_equal(getattr(first, name), getattr(other, name)), name


@pytest.mark.parametrize("charge", [-1, 1])
def test_the_reports_trial_has_its_peak_at_the_tracks_azimuth(charge):
    own = crossings(ODD, 1.2, 0.7, 2.0, charge, z0=30.0)
    others, _ = collision(ODD, 2000, np.random.default_rng(10))
    track = {"pt": [1.2], "eta": [0.7], "phi": [2.0], "d0": [0.0], "charge": [charge]}
    hits = np.arange(len(own.x))
    event = EventView(*np.hstack([own[:3], others[:3]]), np.array([0, len(hits)]), hits, track, 2.0)
    counts, peak = trial_histogram(event, 0)
    assert (peak / BINS - 0.5) * 2 * np.pi == pytest.approx(2.0, abs=0.007)
    assert counts[peak] == counts.max() >= len(hits)
    assert counts.sum() > 100
