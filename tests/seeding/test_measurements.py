"""Hits with their own errors, strip angles and times."""

import awkward as ak
import numpy as np
import pytest

import unhelix
from toy_barrel import RADII, SIGMA, barrel, shoot
from unhelix import InputError
from unhelix._core import supported_isas
from unhelix.validation import match

BARREL, LIGHT = barrel(), 299.792458


def width(values):
    return np.diff(np.percentile(values, [15.87, 84.13]))[0] / 2


def moved(x, y, z, u, v):
    r = np.hypot(x, y)
    return x - u * y / r, y + u * x / r, z + v


def test_each_hits_own_errors_give_unit_pulls():
    rng = np.random.default_rng(1)
    shot = shoot(BARREL, 1000, rng, pt=(5, 50))
    sigma = np.where(rng.random(9000) < 0.2, 10 * SIGMA, SIGMA)
    xyz = moved(*shot.flat, *rng.normal(0, np.sqrt(sigma**2 - SIGMA**2), (2, 9000)))
    tracks = unhelix.Seeder(BARREL).search(*xyz, mass=0.14, sigma_u=sigma, sigma_v=sigma)
    assert len(tracks) == pytest.approx(1000, abs=3)
    assert len(tracks.hits) > 0.99 * 9000
    assert np.std(tracks.d0 / np.sqrt(tracks.covariance[:, 0, 0])) == pytest.approx(1, abs=0.08)
    assert np.mean(tracks.chi2 / tracks.ndf) == pytest.approx(1, abs=0.08)


def test_the_layers_resolution_is_the_default():
    xyz, seeder = shoot(BARREL, 50, np.random.default_rng(2)).flat, unhelix.Seeder(BARREL)
    plain = seeder.fit(*xyz)
    assert (
        seeder.fit(*xyz, sigma_u=np.full(450, np.nan), sigma_v=SIGMA, t=None).hits.tolist()
        == plain.hits.tolist()
    )
    stated = seeder.fit(*xyz, sigma_u=SIGMA, sigma_v=np.nan)
    assert stated.chi2.tolist() == pytest.approx(plain.chi2.tolist(), rel=1e-4)


def crossed_strips(n, noise, rng, angle=0.02, length=100):
    """The outer five layers as stereo modules: two strips a crossing, each at its centre."""
    shot = shoot(BARREL, n, rng, pt=(1, 5), vertex=(0, 0, rng.normal(0, 40, n)))
    particle = np.repeat(np.arange(n), 9).reshape(n, 9)
    points, before = shot.points[:, :, 4:].reshape(3, -1), shot.points[:, :, 3:-1].reshape(3, -1)
    heading = (points - before) / np.linalg.norm(points - before, axis=0)
    spun = np.exp(2j * np.pi * rng.random((noise, 1)))
    copies = [(v[0] + 1j * v[1]) * np.r_[[[1]], spun] for v in (points, heading)]
    points, heading = (
        np.array([w.real.ravel(), w.imag.ravel(), np.tile(v[2], noise + 1)])
        for w, v in zip(copies, (points, heading), strict=True)
    )
    owner = np.r_[particle[:, 4:].ravel(), np.full(5 * n * noise, -1)]
    columns = [[*shot.points[:, :, :4].reshape(3, -1), particle[:, :4].ravel()]]
    columns[0] += [np.full(4 * n, np.nan)] * 2
    for side in (-1, 1):
        x, y, z = points + 0.2 * side * heading
        along = (np.floor(z / length) + 0.5) * length - z
        u = side * np.tan(angle) * along + rng.normal(0, SIGMA, len(z))
        strip = np.full(len(z), length / 12**0.5), np.full(len(z), side * angle)
        columns.append([*moved(x, y, z, u, along), owner, *strip])
    *xyz, owner, sigma_v, angles = np.hstack(columns)
    return xyz, owner.astype(int), {"sigma_v": sigma_v, "angle": angles}, shot.truth


def test_crossed_strips_are_paired_along_their_tracks():
    xyz, particle, own, truth = crossed_strips(200, 10, np.random.default_rng(3))
    first, *others = (
        unhelix.Seeder(BARREL, simd=simd).search(*xyz, mass=0.14, **own)
        for simd in supported_isas()
    )
    verdict = match(first.offsets, first.hits, particle, 200)
    assert verdict.found.mean() > 0.98
    assert np.mean(particle[first.hits] >= 0) > 0.99
    assert len(first.hits) > 0.95 * 14 * 200
    good = verdict.particle >= 0
    q_over_p = (first.charge / (first.pt * np.cosh(first.eta)))[good]
    pulls = (q_over_p - truth[verdict.particle[good], 4]) / np.sqrt(first.covariance[good, 4, 4])
    assert width(pulls) == pytest.approx(1, abs=0.2)
    assert all(np.array_equal(first.pt, other.pt) for other in others)


def timed(n, mass, t0, rng):
    """Points, and their times with an error of 30 ps."""
    shot = shoot(BARREL, n, rng, pt=(1, 2))
    theta, p = shot.truth[:, 3:4], 1 / abs(shot.truth[:, 4:5])
    radius = p * np.sin(theta) / (2 * 0.299792458e-3)
    path = 2 * radius * np.arcsin(np.array(RADII) / (2 * radius)) / np.sin(theta)
    t = t0[:, None] + path * np.hypot(1, mass / p) / LIGHT
    return shot.flat, rng.normal(t, 0.03).ravel()


@pytest.mark.parametrize("mass", [0.13957, 0.938])
def test_t0_allows_for_the_flight_time_of_the_mass(mass):
    rng = np.random.default_rng(4)
    t0 = rng.normal(0, 0.2, 600)
    xyz, t = timed(600, mass, t0, rng)
    t[4::90] += 3  # a hit of another particle's
    tracks = unhelix.Seeder(BARREL).search(*xyz, mass=mass, t=t, sigma_t=0.03)
    pulls = (tracks.t0 - t0[tracks.hits[tracks.offsets[:-1]] // 9]) / tracks.sigma_t0
    assert (np.mean(pulls), np.std(pulls)) == pytest.approx((0, 1), abs=0.12)


@pytest.mark.parametrize("timed_layers", [range(9), range(4), [8]], ids=["all", "inner", "last"])
def test_max_t0_drops_the_tracks_of_another_crossing(timed_layers):
    rng = np.random.default_rng(5)
    xyz, t = timed(100, 0.14, 25.0 * (np.arange(100) % 2), rng)
    t[~np.isin(np.arange(900) % 9, timed_layers)] = np.nan
    tracks = unhelix.Seeder(BARREL, max_t0=1).find(*xyz, t=t, sigma_t=0.03)
    assert sorted(tracks.hits[:, 0] // 9) == list(range(0, 100, 2))


def test_columns_are_nested_as_the_points_are():
    rng = np.random.default_rng(6)
    events = [timed(n, 0.14, np.full(n, 2.0), rng) for n in (3, 5)]
    x, y, z = (ak.Array([xyz[axis] for xyz, _ in events] + [[]]) for axis in range(3))
    t, seeder = ak.Array([t for _, t in events] + [[]]), unhelix.Seeder(BARREL)
    tracks = seeder.fit(x, y, z, t=t, sigma_t=0.03)
    assert ak.num(tracks).tolist() == [3, 5, 0]
    again = seeder.refit(x, y, z, tracks.hits, t=t, sigma_t=0.03)
    assert ak.flatten(again.t0).tolist() == pytest.approx([2] * 8, abs=0.05)


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"sigma_u": 0.0}, "sigma_u must be positive"),
        ({"sigma_v": [1.0, 2.0]}, "sigma_v must have length 9"),
        ({"angle": 90.0}, "angle must be in radians"),
        ({"t": np.inf}, "t must be finite"),
        ({"sigma_t": 1.0}, "needs the times"),
    ],
)
def test_bad_columns_are_named(own, cause):
    xyz = shoot(BARREL, 1, np.random.default_rng(7)).flat
    with pytest.raises((InputError, ValueError), match=cause):
        unhelix.Seeder(BARREL).find(*xyz, **own)
