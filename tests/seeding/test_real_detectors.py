"""What real trackers have: long strips, layers that are not whole, no field, and much noise."""

import numpy as np
import pytest

import unhelix
from toy_trackers import LENGTH, half_disc_event, half_discs, strip_event, strip_tracker
from toy_tracks import collision, crossings
from unhelix.validation import match

ODD, STRIPS = unhelix.detectors.odd(), strip_tracker()


def judged(tracks, particle):
    return match(tracks.offsets, tracks.hits, particle, particle.max() + 1)


def with_noise(hits, copies, rng):
    """The hits, and copies of them that are turned at random."""
    place = np.tile(hits.x + 1j * hits.y, copies)
    place = np.r_[hits.x + 1j * hits.y, place * np.exp(2j * np.pi * rng.random(len(place)))]
    particle = np.r_[hits.particle, np.full(copies * len(hits.x), -1)]
    return place.real, place.imag, np.tile(hits.z, copies + 1), particle


@pytest.fixture(scope="module")
def noisy_strips():
    return strip_event(150, 6000, np.random.default_rng(1))


def test_long_strips_join_their_tracks_on_cylinders_and_discs(noisy_strips):
    (*xyz, particle, _), true = noisy_strips
    tracks = unhelix.Seeder(STRIPS).search(*xyz, mass=0.14)
    verdict = judged(tracks, particle)
    assert verdict.found.mean() > 0.95
    assert verdict.fake.sum() <= 4
    rows = verdict.particle[verdict.particle >= 0]
    error = abs(tracks.pt[verdict.particle >= 0] / true["pt"][rows] - 1)
    assert np.quantile(error[abs(true["eta"][rows]) > 1.5], 0.9) < 0.03


def test_a_strip_is_one_degree_of_freedom():
    (*xyz, _, layer), _ = strip_event(20, 0, np.random.default_rng(2))
    tracks = unhelix.Seeder(STRIPS).search(*xyz, mass=0.14)
    coordinates = np.add.reduceat(np.where(layer[tracks.hits] < 3, 2, 1), tracks.offsets[:-1])
    assert len(tracks) == 20
    assert tracks.ndf.tolist() == (coordinates - 5).tolist()


@pytest.mark.parametrize("missing", range(3))
def test_two_pixel_hits_are_enough_amid_noise(noisy_strips, missing):
    (*xyz, particle, layer), true = noisy_strips
    holed = (np.arange(150) % 5 == 0) & (abs(true["eta"]) < 1.2)
    kept = ~(holed[particle] & (particle >= 0) & (layer == missing))
    tracks = unhelix.Seeder(STRIPS).search(*(axis[kept] for axis in xyz))
    assert judged(tracks, particle[kept]).found[holed].mean() > 0.8


def test_an_inferred_detector_learns_the_length_of_its_strips(noisy_strips):
    (*xyz, particle, layer), _ = noisy_strips
    detector = unhelix.detectors.from_hits(*xyz, 0 * layer, layer).with_field(3.8)
    lengths = [each.resolution[1] * 12**0.5 for each in detector.layers if each.r_min > 150]
    assert lengths == pytest.approx([LENGTH] * 17, rel=0.05)
    assert judged(unhelix.Seeder(detector).search(*xyz), particle).found.mean() > 0.9


def test_smeared_points_are_not_taken_for_long_strips():
    hits, _ = collision(ODD, 300, np.random.default_rng(3))
    detector = unhelix.detectors.from_hits(*hits[:3], hits.volume, hits.layer)
    assert max(each.resolution[1] for each in detector.layers) < 5


@pytest.mark.parametrize(("n", "events"), [(6, 40), (300, 2)])
def test_half_discs_without_a_field_give_straight_tracks(n, events):
    rng, seeder = np.random.default_rng(n), unhelix.Seeder(half_discs(), min_pt=0.3)
    found, fake, pulls = [], [], []
    for _ in range(events):
        (*xyz, particle), true = half_disc_event(n, rng)
        tracks = seeder.search(*xyz, mass=0.14)
        verdict = match(tracks.offsets, tracks.hits, particle, n)
        found.append(verdict.found[np.bincount(particle, minlength=n) >= 4])
        fake.append(verdict.fake | verdict.duplicate)
        good = verdict.particle >= 0
        error = tracks.z0[good] - true["z0"][verdict.particle[good]]
        pulls.append(error / np.sqrt(tracks.covariance[good, 1, 1]))
        assert np.isnan(tracks.pt).all()
        assert not tracks.charge.any()
    assert np.concatenate(found).mean() > 0.97
    assert np.concatenate(fake).mean() < 0.02
    assert 0.3 < np.std(np.concatenate(pulls)) < 1.2  # most scatter less than at min_pt


def test_small_half_discs_within_the_beam_region_are_inferred():
    (*xyz, particle), _ = half_disc_event(300, np.random.default_rng(11))
    layer = np.round((xyz[2] + 247) / 12.5).astype(int)
    detector = unhelix.detectors.from_hits(*xyz, 0 * layer, layer)
    assert {each.shape for each in detector.layers} == {"disc"}
    verdict = judged(unhelix.Seeder(detector, field=0, min_pt=0.3).search(*xyz), particle)
    assert verdict.found[np.bincount(particle) >= 4].mean() > 0.97


def _odd_event(rng):
    return ODD, with_noise(collision(ODD, 600, rng)[0], 8, rng)[:3]


def _half_disc_event(rng):
    return half_discs(), half_disc_event(500, rng)[0][:3]


def _strip_event(rng):
    return STRIPS, strip_event(300, 6000, rng)[0][:3]


@pytest.mark.parametrize("event", [_odd_event, _half_disc_event, _strip_event])
def test_turned_layers_give_hardly_a_track(event):
    detector, xyz = event(np.random.default_rng(4))
    seeder = unhelix.Seeder(detector, min_pt=0.5)
    found = len(seeder.search(*xyz, mass=0.14))
    assert found > 250
    assert len(seeder.chance(*xyz, mass=0.14)) < 0.015 * found


def test_a_wedge_has_the_fakes_of_the_whole_event():
    rng = np.random.default_rng(5)
    x, y, z, particle = with_noise(collision(ODD, 1500, rng)[0], 12, rng)
    inside = abs(np.arctan2(y, x) - 1) < 0.2
    tracks = unhelix.Seeder(ODD).search(x[inside], y[inside], z[inside])
    assert len(tracks) > 70
    assert judged(tracks, particle[inside]).fake.sum() <= 3


def test_noise_gives_no_conditions():
    rng = np.random.default_rng(6)
    x, y, z, particle = with_noise(collision(ODD, 1000, rng)[0], 8, rng)
    kept = particle < 5
    found = unhelix.measure_conditions(ODD, x[kept], y[kept], z[kept])
    assert found.refusal
    assert found.settings == {}


def test_short_tracks_are_sought_along_the_whole_beam_region():
    crowd, _ = collision(ODD, 1500, np.random.default_rng(7))
    short = crossings(ODD, 2.0, np.linspace(-0.8, 0.8, 10), np.arange(10), z0=195.0)
    kept = np.hypot(short.x, short.y) < 400
    xyz = (np.r_[mine[kept], others] for mine, others in zip(short[:3], crowd, strict=False))
    particle = np.r_[short.particle[kept], crowd.particle + 10]
    assert judged(unhelix.Seeder(ODD).search(*xyz), particle).found[:10].all()


def test_the_limits_hold_for_the_fitted_track():
    rng = np.random.default_rng(8)
    pt, z0 = rng.uniform(0.8, 1.0, 400), rng.uniform(95, 105, 400)
    hits = crossings(ODD, pt, rng.uniform(-1, 1, 400), rng.uniform(-3, 3, 400), z0=z0, rng=rng)
    seeder = unhelix.Seeder(ODD, max_z0=100)
    tracks = seeder.search(*hits[:3], mass=0.14)
    sigma = np.sqrt(np.einsum("nii->in", tracks.covariance))
    assert np.all(tracks.z0 < 100 + 3.01 * sigma[1])
    assert np.all(1 / tracks.pt < 1 / 0.9 + 3.01 * sigma[4] * np.cosh(tracks.eta))
    assert judged(tracks, hits.particle).found[(pt > 0.9) & (z0 < 100)].all()


def test_a_pt_that_is_not_measured_is_not_hard():
    discs = (unhelix.detectors.Layer("disc", 20, 200, z - 1, z + 1) for z in (1300, 1400, 1500))
    detector, rng = (
        unhelix.detectors.Detector("short lever", tuple(discs)),
        np.random.default_rng(9),
    )
    hits = crossings(detector, 2.0, rng.uniform(4, 4.5, 200), rng.uniform(-3, 3, 200), rng=rng)
    lists = np.argsort(hits.particle, kind="stable").reshape(200, 3)
    assert max(unhelix.Seeder(detector).refit(*hits[:3], lists).pt) < 5


def close_pair(rng, merge):
    """Two stiff muons about a milliradian apart, whose pixel hits merge within `merge` mm."""
    r = np.array([32.2, 68.2, 114.2, 170.2, 260, 360, 500, 660, 820, 1020])
    bend = np.outer([3e-4, -3e-4] / rng.uniform(100, 300, 2), r)
    u = r * (rng.normal(0, 5e-4, (2, 1)) + bend)
    z = r * np.sinh(rng.uniform(-0.8, 0.8) + rng.normal(0, 5e-4, (2, 1)))
    one = (np.hypot(u[0] - u[1], z[0] - z[1]) < merge) & (r < 200)
    u[0, one], z[0, one] = u[:, one].mean(0), z[:, one].mean(0)
    u += rng.normal(0, np.repeat([0.015, 0.043, 0.072], [4, 4, 2]), (2, 10))
    z += rng.normal(0, np.repeat([0.015, 1.2, 2.5], [4, 4, 2]), (2, 10))
    place, kept = r * np.exp(1j * (u / r + rng.uniform(-3, 3))), np.array([r > 0, ~one])
    return place.real[kept], place.imag[kept], z[kept]


@pytest.mark.parametrize("merge", [0.0, 0.15])
def test_two_close_tracks_give_two_that_point_to_the_beam(merge):
    rng, seeder = np.random.default_rng(10), unhelix.Seeder(ODD)
    events = [seeder.search(*close_pair(rng, merge), mass=0.106) for _ in range(150)]
    assert np.mean([len(tracks) == 2 for tracks in events]) > 0.95
    pulls = np.concatenate([t.d0 / np.sqrt(t.covariance[:, 0, 0]) for t in events])
    assert np.mean(abs(pulls) > 3) < 0.05


def test_a_looper_is_fitted_on_its_way_out():
    radius, r = 0.2 / 0.6e-3, np.array([32.2, 68.2, 114.2, 170.2, 260, 360, 500, 660])
    out = 2 * np.arcsin(r / (2 * radius))
    turn = np.r_[out, 2 * np.pi - out[4:7]]
    xyz = radius * np.sin(turn), radius * (np.cos(turn) - 1), 0.2 * radius * turn
    whole, outward = unhelix.Seeder(ODD).refit(*xyz, [range(11), range(8)])
    assert (whole.pt, whole.charge, whole.n_outliers) == (outward.pt, 1, 3)
    assert sorted(whole.hits) == list(range(11))
