import dataclasses
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unhelix
from toy_tracks import collision, crossings
from unhelix._core import supported_isas
from unhelix.detectors import Detector, Layer, Material

ODD = unhelix.detectors.odd()
SEEDERS = {simd: unhelix.Seeder(ODD, simd=simd) for simd in supported_isas()}
RADII = (35, 70, 120, 180, 260, 360, 500, 660)
BARREL = Detector(
    "barrel",
    tuple(Layer("cylinder", r, r, -1500, 1500, sigma_u=0.02, sigma_v=0.05) for r in RADII),
    tuple(Material("cylinder", r + 0.5, (-1500, 1500), (0.02,), grams_per_x0=0) for r in RADII),
)
CURVATURE_PER_GEV = 2 * 0.299792458e-3


def wrapped(angle):
    return (angle + np.pi) % (2 * np.pi) - np.pi


def owners(tracks, particle):
    """The particle of each track, which must hold no other's hit."""
    held = ak.unflatten(particle[ak.to_numpy(ak.flatten(tracks.hits))], ak.num(tracks.hits))
    assert ak.all(held == held[:, 0])
    return ak.to_numpy(held[:, 0])


def through_barrel(pt, eta, phi, charge, d0, rng, *, start=0.0, scatter=False):
    """Step circles from cylinder to cylinder; a track leaves hits outside its `start` radius."""
    position, z, slope = 1j * d0 * np.exp(1j * phi), np.zeros(len(pt)), np.sinh(eta)
    p, hits = pt * np.cosh(eta), []
    for r in RADII:
        k = -charge * CURVATURE_PER_GEV * np.hypot(1, slope) / p
        centre, arc = position + 1j * np.exp(1j * phi) / k, np.zeros(len(pt))
        reached = abs(position) < r
        for step in 1000 / 2.0 ** np.arange(1, 35):  # bisection
            further = abs(centre + (position - centre) * np.exp(1j * k * (arc + step))) < r
            arc += step * (further & reached)
        position, phi = centre + (position - centre) * np.exp(1j * k * arc), phi + k * arc
        z = z + slope * arc
        seen = reached & (r > start)
        point = position * np.exp(1j * rng.normal(0, 0.02 / r, len(pt)))
        columns = (point.real, point.imag, z + rng.normal(0, 0.05, len(pt)), np.arange(len(pt)))
        hits.append([column[seen] for column in columns])
        if scatter:
            x0 = 0.02 * np.hypot(1, slope) / np.cos(phi - np.angle(position))
            beta = p / np.hypot(p, 0.13957)
            angle = 0.0136 / (beta * p) * np.sqrt(x0) * (1 + 0.038 * np.log(x0 / beta**2))
            phi = phi + rng.normal(0, angle) * np.hypot(1, slope)
            slope = np.tan(np.arctan(slope) + rng.normal(0, angle))
    return [np.concatenate(column) for column in zip(*hits, strict=True)]


@pytest.fixture(scope="module")
def busy():
    return collision(ODD, 1500, np.random.default_rng(1))


@pytest.mark.parametrize("simd", supported_isas())
@pytest.mark.parametrize("method", ["find", "fit"])
def test_each_width_recovers_the_particles_of_a_busy_event(busy, simd, method):
    hits, truth = busy
    tracks = getattr(SEEDERS[simd], method)(*hits[:3])
    majority = np.array([np.bincount(hits.particle[row]).argmax() for row in tracks.hits.tolist()])
    assert len(set(majority)) >= 0.998 * 1500
    assert len(tracks) <= 1503
    assert np.mean(tracks.charge == truth["charge"][majority]) > 0.998
    for name, error, limit in [
        ("pt", tracks.pt / truth["pt"][majority] - 1, 0.04),
        ("eta", tracks.eta - truth["eta"][majority], 0.003),
        ("phi", wrapped(tracks.phi - truth["phi"][majority]), 0.003),
        ("z0", tracks.z0 - truth["z0"][majority], 0.3),
        ("d0", tracks.d0, 0.1),
    ]:
        assert np.quantile(abs(ak.to_numpy(error)), 0.95) < limit, name
    used = ak.to_numpy(ak.flatten(tracks.hits))
    assert len(set(used)) == len(used)
    r = ak.unflatten(np.hypot(hits.x, hits.y)[used], ak.num(tracks.hits))
    assert ak.all(r[:, 0] < r[:, -1])


@pytest.mark.parametrize("profile", [(), ((0, 1.0), (1500, 0.99), (3000, 0.9))])
def test_result_is_the_same_at_every_width_and_number_of_threads(busy, profile):
    rng = np.random.default_rng(2)
    turned = busy[0].x + 1j * busy[0].y
    noise = turned * np.exp(1j * rng.uniform(0, 7, len(turned)))
    points = np.r_[turned.real, noise.real], np.r_[turned.imag, noise.imag], np.tile(busy[0].z, 2)
    detector = dataclasses.replace(ODD, field_profile=profile)
    variants = [{"simd": simd} for simd in supported_isas()] + [{"threads": 3}]
    first, *others = (unhelix.Seeder(detector, min_pt=0.5, **v).fit(*points) for v in variants)
    assert len(first) > 1450
    assert all(ak.array_equal(first, other) for other in others)


@given(
    pt=st.floats(0.95, 500),
    eta=st.floats(-3, 3),
    phi=st.floats(-np.pi, np.pi),
    charge=st.sampled_from([-1, 1]),
    z0=st.floats(-190, 190),
    simd=st.sampled_from(supported_isas()),
)
def test_lone_track_is_found_whole(pt, eta, phi, charge, z0, simd):
    hits = crossings(ODD, pt, eta, phi, charge, z0)
    (track,) = SEEDERS[simd].find(*hits[:3])
    assert len(track.hits) >= len(hits.x) - 1  # one may graze a layer's edge
    assert (track.charge, track.pt) == (charge, pytest.approx(pt, rel=0.1))
    assert abs(wrapped(track.phi - phi)) < 0.01


def test_order_of_the_points_does_not_matter(busy):
    hits, seeder = busy[0], unhelix.Seeder(ODD)
    order = np.random.default_rng(3).permutation(len(hits.x))
    shuffled = seeder.find(*(axis[order] for axis in hits[:3]))
    back = {tuple(order[row]) for row in shuffled.hits.tolist()}
    assert len(back ^ set(map(tuple, seeder.find(*hits[:3]).hits.tolist()))) <= 4


def test_reversing_the_field_reverses_the_charges(busy):
    up, down = (unhelix.Seeder(ODD, field).fit(*busy[0][:3]) for field in (2.0, -2.0))
    assert up.hits.tolist() == down.hits.tolist()
    assert ak.all(up.charge == -down.charge)


def test_tracks_below_the_least_pt_are_left_out_and_soft_ones_found_on_request():
    pt = np.array([0.22, 0.3, 0.5, 0.8, 1.0, 3.0])
    hits = crossings(ODD, pt, eta=0.4, phi=np.arange(6))
    for min_pt, expected in [(0.9, [4, 5]), (0.2, range(6))]:
        tracks = unhelix.Seeder(ODD, min_pt=min_pt).find(*hits[:3])
        assert sorted(owners(tracks, hits.particle)) == list(expected)


@pytest.mark.parametrize("missing", range(8))
def test_any_one_hit_may_be_missing_in_a_busy_event(missing):
    rng = np.random.default_rng(missing)
    n = 600
    eta, phi, charge = rng.uniform(-1, 1, n), rng.uniform(-3, 3, n), rng.choice([-1, 1], n)
    x, y, z, particle = through_barrel(np.full(n, 2.0), eta, phi, charge, np.zeros(n), rng)
    kept = (particle % 2 == 0) | (abs(np.hypot(x, y) - RADII[missing]) > 1)
    tracks = unhelix.Seeder(BARREL).find(x[kept], y[kept], z[kept])
    assert len(set(particle[kept][tracks.hits[:, 3]])) >= n - 2


def test_hits_in_overlapping_sensors_join_their_track_in_order():
    def shifted(step):
        layers = [
            dataclasses.replace(each, r_min=each.r_min + step[0], r_max=each.r_max + step[1])
            for each in BARREL.layers
        ]
        return dataclasses.replace(BARREL, layers=tuple(layers))

    outer, inner = (crossings(shifted((step, step)), 2.0, 0.5, 1.0) for step in (1, -1))
    x, y, z = (np.r_[a, b] for a, b in zip(outer[:3], inner[:3], strict=True))
    (track,) = unhelix.Seeder(shifted((-1.5, 1.5))).find(x, y, z)
    assert track.hits.tolist() == np.argsort(np.hypot(x, y)).tolist()


def test_stereo_points_count_whether_or_not_they_slid():
    hits = crossings(ODD, 1.5, 0.3, 0.0, charge=-1)
    r, stereo = np.hypot(hits.x, hits.y), hits.volume == 29
    slide = stereo * -165 * np.tan(np.arcsin(CURVATURE_PER_GEV / 1.5 * r / 2))
    point = (hits.x + 1j * hits.y) * np.exp(-0.02j * slide / r)
    for points in [hits[:3], (point.real, point.imag, hits.z + slide)]:
        (track,) = unhelix.Seeder(ODD).fit(*points)
        assert len(track.hits) == 10
        assert track.pt == pytest.approx(1.5, rel=0.02)


def test_displaced_tracks_are_found_and_flagged_beside_prompt_ones():
    rng = np.random.default_rng(5)
    n = 200
    late = np.arange(n) < 60
    d0 = late * rng.uniform(20, 200, n) * rng.choice([-1, 1], n)
    pt, eta, phi = rng.uniform(1.2, 10, n), rng.uniform(-1, 1, n), rng.uniform(-3, 3, n)
    *points, particle = through_barrel(
        pt, eta, phi, rng.choice([-1, 1], n), d0, rng, start=1.25 * abs(d0)
    )
    prompt = unhelix.Seeder(BARREL).find(*points)
    assert sorted(owners(prompt, particle)) == list(range(60, n))
    tracks = unhelix.Seeder(BARREL, displaced=True).fit(*points)
    found = owners(tracks, particle)
    assert sorted(found) == list(range(n))
    assert tracks.displaced.tolist() == late[found].tolist()
    assert ak.to_numpy(tracks.d0) == pytest.approx(d0[found], abs=1)


def test_fit_covariance_describes_its_errors():
    rng = np.random.default_rng(6)
    n = 1500
    pt, eta, phi = rng.uniform(0.6, 4, n), rng.uniform(-1.3, 1.3, n), rng.uniform(-3, 3, n)
    charge, d0 = rng.choice([-1, 1], n), rng.normal(0, 0.1, n)
    *points, particle = through_barrel(pt, eta, phi, charge, d0, rng, scatter=True)
    tracks = unhelix.Seeder(BARREL, min_pt=0.5).fit(*points)
    i = particle[tracks.hits[:, 3]]

    def parameters(d0, z0, phi, eta, pt, charge):
        return np.c_[d0, z0, phi, 2 * np.arctan(np.exp(-eta)), charge / (pt * np.cosh(eta))]

    names = ("d0", "z0", "phi", "eta", "pt", "charge")
    fitted = parameters(*(ak.to_numpy(tracks[name]).astype(float) for name in names))
    error = fitted - parameters(d0[i], 0 * d0[i], phi[i], eta[i], pt[i], charge[i])
    # Whitening by the whole matrix also tests the correlations and their signs.
    root = np.linalg.cholesky(ak.to_numpy(tracks.covariance).astype(float))
    pulls = np.linalg.solve(root, error[..., None])[..., 0]
    assert len(i) > 0.99 * n
    assert np.diff(np.percentile(pulls, [15.87, 84.13], axis=0), axis=0)[0] / 2 == pytest.approx(
        np.ones(5), abs=0.1
    )
    assert np.median(pulls, axis=0) == pytest.approx(np.zeros(5), abs=0.12)
    assert np.mean(tracks.chi2 / tracks.ndf) == pytest.approx(1, abs=0.1)


def test_heavier_hypothesis_gives_back_more_energy():
    hits = crossings(ODD, 0.5, 0.2, 1.0)
    seeder = unhelix.Seeder(ODD, min_pt=0.3)
    pion, proton = (seeder.fit(*hits[:3], mass=mass).pt[0] for mass in (0.1396, 0.938))
    # The share lost goes as 1 / beta^3, less a logarithm: about six times the pion's.
    assert pion > 0.5
    assert 4 < (proton - 0.5) / (pion - 0.5) < 10


def test_many_events_give_one_list_each(busy):
    seeder, lone = unhelix.Seeder(ODD), crossings(ODD, 2.0, 1.0, 0.5)
    events = [ak.Array([lone[axis], [], busy[0][axis]]) for axis in range(3)]
    tracks = seeder.find(*events)
    assert ak.num(tracks).tolist()[:2] == [1, 0]
    assert tracks[2].tolist() == seeder.find(*busy[0][:3]).tolist()
    assert len(seeder.find(*(axis[:0] for axis in events))) == 0
    with pytest.raises(ValueError, match="same length"):
        seeder.find(events[0], events[1][:, 1:], events[2])


def test_one_seeder_serves_several_threads_and_survives_pickling(busy):
    seeder, start = unhelix.Seeder(ODD, min_pt=0.7), threading.Barrier(4)

    def search(_):
        start.wait()
        return seeder.search(*busy[0][:3]).hits.tolist()

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(search, range(8)))
    assert results == [pickle.loads(pickle.dumps(seeder)).search(*busy[0][:3]).hits.tolist()] * 8


@pytest.mark.parametrize(
    ("name", "value"), [("field", 0.01), ("min_pt", -1), ("max_d0", np.nan), ("threads", 1.5)]
)
def test_bad_setting_is_named_with_its_value(name, value):
    with pytest.raises(ValueError, match=f"{name} must .* got {value}"):
        unhelix.Seeder(ODD, **{name: value})
